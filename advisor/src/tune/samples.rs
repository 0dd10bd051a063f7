//! Measured kernel times, and the checks that they can all be true.

use std::{fmt, str::FromStr};

use lanecast_model::{Bytes, Error, Time, UnitError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::choices::Wait;

/// Two timings of the same work differ by less than this factor.
pub(super) const NOISE: f64 = 1.15;
/// A library's poor algorithm is slower than its good one by less than this factor.
const LARGEST_JUMP: f64 = 100.0;
const LARGEST_SLOWDOWN: f64 = 1000.0;

/// What one chunk takes. Its kernels are timed with nothing else running.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    /// The chunk's own input, without its halo. In a pipeline with no input, its output.
    pub input: Bytes,
    /// The time of its kernels.
    pub kernel_time: Time,
    /// What the function that issues them waits for, if it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waits: Option<Wait>,
    /// The part of the kernels' time between its first wait and its last.
    #[serde(default, skip_serializing_if = "is_no_time")]
    pub between_waits: Time,
    /// The part that is left when it returns.
    #[serde(default, skip_serializing_if = "is_no_time")]
    pub after_waits: Time,
    /// The host's time to fill the chunk's pinned buffers, from all inputs that are not pinned.
    #[serde(default, skip_serializing_if = "is_no_time")]
    pub read_time: Time,
    /// The host's time to empty them, into all such outputs.
    #[serde(default, skip_serializing_if = "is_no_time")]
    pub write_time: Time,
    /// How many times as long the GPU's copies in and out take, while the host stages through three
    /// slots of this size. Their buffers then lie in the caches of its cores.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy_slowdown: Option<[f64; 2]>,
    /// The device memory that it needs besides its input and its output.
    #[serde(default, skip_serializing_if = "Bytes::is_zero")]
    pub scratch: Bytes,
}

fn is_no_time(time: &Time) -> bool {
    *time == Time::ZERO
}

impl Sample {
    pub fn new(input: Bytes, kernel_time: Time) -> Self {
        let none = Time::ZERO;
        Self {
            input,
            kernel_time,
            waits: None,
            between_waits: none,
            after_waits: none,
            copy_slowdown: None,
            read_time: none,
            write_time: none,
            scratch: Bytes::ZERO,
        }
    }

    /// Its parts keep their shares.
    pub(super) fn set_kernel_time(&mut self, time: Time) {
        let factor = time.ratio(self.kernel_time);
        self.between_waits = self.between_waits.scaled(factor);
        self.after_waits = self.after_waits.scaled(factor);
        self.kernel_time = time;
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

/// A figure for a chunk of `size`, on the line between the nearest samples that have one. Beyond the
/// largest it grows in proportion, and below the smallest it keeps what that line leaves at no size.
pub(super) fn interpolate(
    samples: &[Sample],
    size: Bytes,
    figure: impl Fn(&Sample) -> f64,
) -> Option<f64> {
    let mut known = Vec::from_iter(samples.iter().filter(|sample| figure(sample) > 0.0));
    known.sort_by_key(|sample| sample.input);
    known.dedup_by_key(|sample| sample.input);
    let point = |sample: &Sample| (sample.input.get() as f64, figure(sample));
    let next = known.partition_point(|sample| sample.input < size).max(1);
    let (size, (near_size, near)) = (size.get() as f64, point(known.get(next - 1)?));
    let proportional = near * size / near_size;
    let Some((far_size, far)) = known.get(next).copied().map(point) else {
        return Some(proportional);
    };
    let on_line = near + (far - near) * (size - near_size) / (far_size - near_size);
    Some(if size < near_size { on_line.clamp(proportional.min(near), near) } else { on_line })
}

/// The smallest sample of at least `size`, or else the largest.
pub(super) fn at_least(samples: &[Sample], size: Bytes) -> Option<&Sample> {
    let larger = samples.iter().filter(|sample| sample.input >= size);
    larger
        .min_by_key(|sample| sample.input)
        .or_else(|| samples.iter().max_by_key(|sample| sample.input))
}

/// Checks `samples` against each other, and against the time of the `whole` input if there is one.
pub(super) fn check(samples: &[Sample], whole: Option<Sample>) -> Result<(), Error> {
    let place = |index: usize| format!("samples[{index}]");
    let is_empty = |sample: &Sample| sample.input.is_zero() || sample.kernel_time == Time::ZERO;
    if let Some(index) = samples.iter().position(is_empty) {
        return Err(Error::new("a sample needs an input and a time above 0").at(place(index)));
    }
    for (index, sample) in samples.iter().enumerate() {
        let mut slowdowns = sample.copy_slowdown.iter().flatten();
        if !slowdowns.all(|factor| (1.0..=LARGEST_SLOWDOWN).contains(factor)) {
            let mistake = format!("`copy_slowdown` must be from 1 to {LARGEST_SLOWDOWN}");
            return Err(Error::new(mistake).at(place(index)));
        }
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
