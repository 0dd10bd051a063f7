//! Measured kernel times, and the checks that they can all be true.

use std::{fmt, str::FromStr};

use lanecast_model::{Bytes, Error, Time, UnitError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Two timings of the same work differ by less than this factor.
pub(super) const NOISE: f64 = 1.15;
/// A library's poor algorithm is slower than its good one by less than this factor.
const LARGEST_JUMP: f64 = 100.0;

/// The GPU's time for all of one chunk's kernels, with nothing else running.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    /// The chunk's own input, without its halo. In a pipeline with no input, its output.
    pub input: Bytes,
    /// The time of its kernels.
    pub kernel_time: Time,
}

impl Sample {
    pub fn new(input: Bytes, kernel_time: Time) -> Self {
        Self { input, kernel_time }
    }
}

/// Reads `8MiB=192us`.
impl FromStr for Sample {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let Some((input, kernel_time)) = text.split_once('=') else {
            return Err(Error::new(format!(
                "`{text}` is not a sample; write it like `8MiB=192us`"
            )));
        };
        let mistaken = |error: UnitError| Error::new(error.to_string());
        Ok(Self::new(input.parse().map_err(mistaken)?, kernel_time.parse().map_err(mistaken)?))
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.input, self.kernel_time)
    }
}

/// Checks `samples` against each other, and against the time of the `whole` input if there is one.
pub(super) fn check(samples: &[Sample], whole: Option<Sample>) -> Result<(), Error> {
    let place = |index: usize| format!("samples[{index}]");
    let is_empty = |sample: &Sample| sample.input.is_zero() || sample.kernel_time == Time::ZERO;
    if let Some(index) = samples.iter().position(is_empty) {
        return Err(Error::new("a sample needs an input and a time above 0").at(place(index)));
    }
    for (index, sample) in samples.iter().enumerate() {
        let mut earlier = whole.iter().chain(&samples[..index]);
        if let Some(mistake) = earlier.find_map(|other| contradiction(other, sample)) {
            return Err(Error::new(mistake).at(place(index)));
        }
    }
    Ok(())
}

fn contradiction(first: &Sample, second: &Sample) -> Option<String> {
    let (smaller, larger) =
        if first.input <= second.input { (first, second) } else { (second, first) };
    let slowdown = smaller.kernel_time.ratio(larger.kernel_time);
    let why = if smaller.input == larger.input && !(1.0 / NOISE..=NOISE).contains(&slowdown) {
        "one size has two times; keep the one that was taken after a warm-up"
    } else if slowdown > LARGEST_JUMP {
        "the smaller chunk takes over 100 times as long; check the units"
    } else {
        return None;
    };
    Some(format!("the samples {first} and {second} contradict each other: {why}"))
}
