//! Works out the host's own time for a chunk: issuing it, and staging its data.

use lanecast_model::{Bytes, Profile, Time};

use super::{
    choices::{Buffering, Order},
    parts::{Route, Side, bytes_of, is_staged},
    pipeline::Pipeline,
    plan::Plan,
    samples::{self, Sample},
};

/// The slots with which staging is sampled.
const SAMPLED_SLOTS: u64 = 3;

impl Pipeline {
    /// The copies that are made for each chunk.
    pub(super) fn copies(&self, memory: Buffering) -> u64 {
        let parts = self.all_parts(self.divided(), memory);
        parts.filter(|part| part.route != Route::Uncopied).count() as u64
    }

    /// The least that one chunk's CUDA calls cost the host.
    pub(super) fn bare_calls(&self, memory: Buffering, profile: &Profile) -> Time {
        profile.host.copy * self.copies(memory) + profile.host.kernel * self.launches()
    }

    /// The part of the issue time that is not spent in CUDA's calls. A graph has none.
    pub(super) fn issue_work(&self, plan: &Plan, profile: &Profile) -> Time {
        if plan.graph {
            return Time::ZERO;
        }
        let changes = if plan.order == Order::Depth { self.copies(plan.memory).min(2) } else { 0 };
        self.issue_time
            - self.bare_calls(plan.memory, profile)
            - profile.host.engine_change * changes
    }

    /// The chunk that is sampled with as much in all its slots as the plan has. The host's caches
    /// then hold the same share of the buffers.
    fn sampled_like(&self, plan: &Plan) -> Bytes {
        let largest = self.samples.iter().map(|sample| sample.input).max().unwrap_or_default();
        Bytes::new((plan.chunk_bytes * plan.slots()).get() / SAMPLED_SLOTS).min(largest)
    }

    /// How many times as long the GPU's copies take for the host's staging.
    pub(super) fn copy_slowdown(&self, side: Side, plan: &Plan) -> f64 {
        let slowdown =
            |sample: &Sample| sample.copy_slowdown.map_or(1.0, |both| both[side as usize]);
        match samples::interpolate(&self.samples, self.sampled_like(plan), slowdown) {
            Some(factor) if plan.threads > 0 => factor.max(1.0),
            Some(_) | None => 1.0,
        }
    }

    /// How many times as long the host stages for a ring that is longer than the sampled one.
    pub(super) fn staging_slowdown(&self, side: Side, plan: &Plan) -> f64 {
        let time_for_a_byte = |bytes: Bytes| {
            let time =
                samples::interpolate(&self.samples, bytes, |sample| staging_micros(sample, side));
            time.filter(|&time| time > 0.0).map(|time| time / bytes.get() as f64)
        };
        let like = self.sampled_like(plan).max(plan.chunk_bytes);
        match (time_for_a_byte(like), time_for_a_byte(plan.chunk_bytes)) {
            (Some(in_ring), Some(as_sampled)) => (in_ring / as_sampled).max(1.0),
            _ => 1.0,
        }
    }

    /// The time to fill the pinned buffers of a chunk of `bytes`, or to empty them.
    pub(super) fn staging_time(
        &self,
        side: Side,
        bytes: Bytes,
        memory: Buffering,
        profile: &Profile,
    ) -> Time {
        let staged_by = |memory| bytes_of(self.parts(side, bytes, memory), is_staged);
        let staged = staged_by(memory);
        if staged.is_zero() {
            return Time::ZERO;
        }
        match samples::interpolate(&self.samples, bytes, |sample| staging_micros(sample, side)) {
            // A sample stages all that can be, and a plan may have pinned some of that.
            Some(all) => Time::from_micros(all)
                .scaled(staged.get() as f64 / staged_by(Buffering::Staged).get() as f64),
            None => profile.staging.setup + staged / profile.staging.threaded(),
        }
    }
}

fn staging_micros(sample: &Sample, side: Side) -> f64 {
    [sample.read_time, sample.write_time][side as usize].micros()
}
