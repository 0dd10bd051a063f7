//! Shades the cells of a heat map.

use crate::{
    chart::{HeatMap, Timed},
    text::micros,
};

/// Text stays legible on a shade of this many percent.
const DARKEST: f64 = 55.0;

impl HeatMap {
    /// Each cell's text, and how dark it is in percent: from the fastest to the slowest, by ratio.
    pub(super) fn shaded_rows(&self) -> Vec<(&str, Vec<(String, u32)>)> {
        let log = |time: f64| time.max(1e-6).ln();
        let logs =
            || self.rows.iter().flat_map(|(_, times)| times).flatten().map(|&(time, _)| log(time));
        let least = logs().fold(f64::INFINITY, f64::min);
        let most = logs().fold(f64::NEG_INFINITY, f64::max);
        let shade = |timed: &Timed| match *timed {
            Ok((time, _)) => {
                (micros(time), ((log(time) - least) / (most - least) * DARKEST) as u32)
            }
            Err(why) => (why.into(), 0),
        };
        self.rows.iter().map(|(name, times)| (&**name, times.iter().map(shade).collect())).collect()
    }
}
