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

    /// How many times as long the GPU's copies take for the host's staging. That depends on how much
    /// of all the slots' buffers the caches hold.
    pub(super) fn copy_slowdown(&self, side: Side, plan: &Plan) -> f64 {
        let like_ring = Bytes::new((plan.chunk_bytes * plan.slots()).get() / SAMPLED_SLOTS);
        let largest = self.samples.iter().map(|sample| sample.input).max().unwrap_or_default();
        let slowdown =
            |sample: &Sample| sample.copy_slowdown.map_or(1.0, |both| both[side as usize]);
        match samples::interpolate(&self.samples, like_ring.min(largest), slowdown) {
            Some(factor) if plan.threads > 0 => factor.max(1.0),
            Some(_) | None => 1.0,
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
        let time_of =
            |sample: &Sample| [sample.read_time, sample.write_time][side as usize].micros();
        match samples::interpolate(&self.samples, bytes, time_of) {
            // A sample stages all that can be, and a plan may have pinned some of that.
            Some(all) => Time::from_micros(all)
                .scaled(staged.get() as f64 / staged_by(Buffering::Staged).get() as f64),
            None => profile.staging.setup + staged / profile.staging.threaded(),
        }
    }
}
