//! Holds charts as plain data. Times are in microseconds.

use lanecast_model::{Interval, Time};

/// A time with the ends of its interval, or why a machine has none.
pub(crate) type Timed = Result<(f64, [f64; 2]), &'static str>;

pub(crate) fn timed(time: Time, interval: Interval) -> Timed {
    Ok((time.micros(), [interval.low.micros(), interval.high.micros()]))
}

/// A named bar for each point, all on one scale.
pub(crate) struct Bars {
    /// Heads the points' names.
    pub(crate) key: String,
    pub(crate) groups: Vec<BarGroup>,
}

pub(crate) struct BarGroup {
    /// Empty if it is the only one.
    pub(crate) name: String,
    pub(crate) points: Vec<BarPoint>,
}

pub(crate) struct BarPoint {
    pub(crate) name: String,
    pub(crate) time: Timed,
    pub(crate) measured: Option<f64>,
    /// A word that singles it out, such as `best`.
    pub(crate) mark: Option<&'static str>,
    /// What pointing at it adds.
    pub(crate) detail: String,
}

/// Each case's error against its measured time. They are in the order of the rows of a table.
pub(crate) struct Scatter {
    pub(crate) cases: Vec<ScatterCase>,
}

pub(crate) struct ScatterCase {
    pub(crate) name: String,
    pub(crate) measured: f64,
    pub(crate) error_percent: f64,
    /// The errors against its quicker and its slower runs.
    pub(crate) error_spread: [f64; 2],
    pub(crate) detail: String,
}

pub(crate) struct HeatMap {
    pub(crate) corner: String,
    pub(crate) columns: Vec<String>,
    pub(crate) rows: Vec<(String, Vec<Timed>)>,
}

impl Bars {
    pub(crate) fn points(&self) -> impl Iterator<Item = &BarPoint> {
        self.groups.iter().flat_map(|group| &group.points)
    }
}

impl BarPoint {
    pub(crate) fn new(name: String, time: Time, interval: Interval) -> Self {
        let time = timed(time, interval);
        Self { name, time, measured: None, mark: None, detail: String::new() }
    }
}
