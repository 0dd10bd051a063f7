//! Estimates the kernel time of a chunk of any size, from the sizes whose time is known.
//!
//! On one algorithm the curve is convex: a floor while a chunk does not fill the GPU, and then a
//! line. Where a library changes algorithm, it jumps. Sizes are in bytes and times in microseconds.

use super::samples::{NOISE, Sample};
use lanecast_model::Estimate;

/// Whole waves can make a time this many times what the line gives. Any more is a jump.
const MOST_FROM_WAVES: f64 = 2.0;
/// The time for each byte may rise this much with each doubling, as caches stop holding a chunk.
const MOST_FROM_CACHES: f64 = 1.25;

#[derive(Clone, Copy)]
struct Timed {
    size: f64,
    time: f64,
}

impl Timed {
    fn pace(self) -> f64 {
        self.time / self.size
    }

    fn slope_to(self, other: Self) -> f64 {
        (other.time - self.time) / (other.size - self.size)
    }

    /// The line through this point. No kernel gets faster with its size, or has a negative floor.
    fn along(self, slope: f64, size: f64) -> f64 {
        self.time + slope.clamp(0.0, self.pace()) * (size - self.size)
    }
}

/// What a size's time would be in proportion to, by the grids of the kernels, if these are known.
pub(super) type Shape<'a> = Option<&'a dyn Fn(f64) -> f64>;

pub(super) struct Curve {
    /// One or more, by size.
    points: Vec<Timed>,
    /// For each point but the last, whether the algorithm changes before the next.
    pub(super) jumps: Vec<bool>,
    /// The time below which the kernels may stop shrinking, if no sample shows where they do.
    highest_floor: f64,
}

impl Curve {
    /// A chunk of `filling_size` is sure to fill the GPU, and `least_floor` is what launches take.
    pub(super) fn new(samples: &[Sample], filling_size: f64, least_floor: f64) -> Self {
        let mut samples = samples.to_vec();
        samples.sort_by_key(|sample| sample.input);
        let mean = |alike: &[Sample]| Timed {
            size: alike[0].input.get() as f64,
            time: alike.iter().map(|sample| sample.kernel_time.micros()).sum::<f64>()
                / alike.len() as f64,
        };
        let points: Vec<Timed> = samples.chunk_by(|a, b| a.input == b.input).map(mean).collect();
        let highest_floor = (points[0].pace() * filling_size).max(least_floor).min(points[0].time);
        let jumps = (1..points.len()).map(|next| jumps_after(&points, next - 1)).collect();
        Self { points, jumps, highest_floor }
    }

    pub(super) fn at(&self, size: f64, shape: Shape) -> Estimate {
        let next = self.points.partition_point(|point| point.size < size);
        match self.points.get(next) {
            Some(point) if point.size == size => Estimate::exactly(point.time),
            Some(_) if next == 0 => self.below(size, shape),
            Some(_) if self.jumps[next - 1] => self.across_jump(next - 1, size),
            Some(_) => self.between(next - 1, size, shape),
            None => self.above(size, shape),
        }
    }

    /// The time that `size` would take at the best pace of its algorithm.
    pub(super) fn at_full_pace(&self, size: f64) -> f64 {
        let last = self.points.len() - 1;
        let first = self.points.partition_point(|point| point.size <= size).saturating_sub(1);
        let end = (first..last).find(|&index| self.jumps[index]).unwrap_or(last);
        size * self.points[first..=end].iter().map(|point| point.pace()).fold(f64::MAX, f64::min)
    }

    /// The sizes on each side of each jump.
    pub(super) fn jumps(&self) -> impl Iterator<Item = [f64; 2]> {
        let jumps = (0..self.points.len() - 1).filter(|&index| self.jumps[index]);
        jumps.map(|index| [self.points[index].size, self.points[index + 1].size])
    }

    /// The slope from the point at `index` to the next, if both are of one algorithm.
    fn slope_after(&self, index: usize) -> Option<f64> {
        let next = *self.points.get(index + 1)?;
        (!self.jumps[index]).then(|| self.points[index].slope_to(next))
    }

    fn slope_before(&self, index: usize) -> Option<f64> {
        self.slope_after(index.checked_sub(1)?)
    }

    /// The point at `index`, carried to a smaller size.
    fn shrunk(&self, index: usize, size: f64) -> f64 {
        let point = self.points[index];
        point.along(self.slope_after(index).unwrap_or(point.pace()), size)
    }

    /// The point at `index`, carried to a larger size.
    fn grown(&self, index: usize, size: f64) -> f64 {
        let point = self.points[index];
        point.along(self.slope_before(index).unwrap_or(point.pace()), size)
    }

    fn below(&self, size: f64, shape: Shape) -> Estimate {
        let smallest = self.points[0];
        let share = size / smallest.size;
        let likely = match shape {
            Some(shape) => smallest.time * shape(size) / shape(smallest.size),
            None => self.shrunk(0, size),
        };
        let proportional = smallest.time * share;
        let floored = proportional + (1.0 - share) * self.highest_floor;
        Estimate::exactly(likely).or((likely * proportional).sqrt()).or(floored)
    }

    fn above(&self, size: f64, shape: Shape) -> Estimate {
        let last = self.points.len() - 1;
        let largest = self.points[last];
        let likely = match shape {
            Some(shape) => largest.time * shape(size) / shape(largest.size),
            None => self.grown(last, size),
        };
        // A lone sample may be nearly all floor.
        let without_floor = largest.time - self.highest_floor * f64::from(last == 0);
        let least = likely.min(largest.along(without_floor / largest.size, size));
        let drift = MOST_FROM_CACHES.powf((size / largest.size).log2().sqrt());
        Estimate::exactly(likely).or(least / drift).or(largest.pace() * size * drift)
    }

    /// Where the jump lies is unknown, so the slower algorithm is assumed.
    fn across_jump(&self, index: usize, size: f64) -> Estimate {
        let sides = [self.grown(index, size), self.shrunk(index + 1, size)];
        Estimate::exactly(sides[0].max(sides[1])).or(sides[0].min(sides[1]))
    }

    /// A convex curve lies under its chord, and over the lines that its neighbours continue.
    fn between(&self, index: usize, size: f64, shape: Shape) -> Estimate {
        let (smaller, larger) = (self.points[index], self.points[index + 1]);
        let slope = smaller.slope_to(larger);
        let chord = smaller.time + slope * (size - smaller.size);
        let slope_before = self.slope_before(index);
        let from_below = smaller.along(slope_before.unwrap_or(0.0), size);
        let least = from_below.max(self.shrunk(index + 1, size)).min(chord);

        let steps = shape.map(|shape| [smaller.size, size, larger.size].map(shape));
        let likely = match (steps, slope_before) {
            (Some([start, here, end]), _) if end > start => {
                smaller.time + (larger.time - smaller.time) * (here - start) / (end - start)
            }
            // Flat before means a floor that goes on, and a slope like the chord's means a line.
            (_, Some(before)) if slope > 0.0 => {
                least + (chord - least) * (before / slope).clamp(0.0, 1.0)
            }
            _ => (least * chord).sqrt(),
        };
        Estimate::exactly(likely).or(least).or(chord)
    }
}

fn jumps_after(points: &[Timed], index: usize) -> bool {
    let (smaller, larger) = (points[index], points[index + 1]);
    let doublings = (larger.size / smaller.size).log2();
    let falls = smaller.time > larger.time * NOISE;
    let rises = larger.pace() > smaller.pace() * MOST_FROM_WAVES * MOST_FROM_CACHES.powf(doublings);
    let stalls = index.checked_sub(1).is_some_and(|before| {
        let before = points[before];
        let slope = before.slope_to(smaller);
        let was_a_line = slope <= smaller.pace() * NOISE;
        was_a_line && smaller.along(slope, larger.size) > larger.time * MOST_FROM_WAVES
    });
    falls || rises || stalls
}
