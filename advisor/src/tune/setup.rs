//! Prices what a plan costs only once: its buffers, its threads, its graph and registering.

use lanecast_model::{
    Action, Buffer, BufferAction, BufferCall, Bytes, Location, Op, Profile, Schedule, Time,
    simulate,
};

use super::{
    arrays::Place,
    choices::Buffering,
    parts::{Part, Route, bytes_of, is_staged},
    pipeline::Pipeline,
    plan::Plan,
};

/// Capturing a graph issues all of its calls, and instantiating it takes about as long again.
const ISSUES_FOR_A_GRAPH: u64 = 2;

impl Pipeline {
    /// The time to make all that `plan` needs, and to free it again.
    pub(super) fn setup_of(&self, plan: &Plan, profile: &Profile) -> Time {
        let issue = self.issue_time.max(self.bare_calls(plan.memory, profile));
        let graph =
            if plan.graph { issue * (plan.chunks * ISSUES_FOR_A_GRAPH) } else { Time::ZERO };
        let threads = profile.staging.thread_start * plan.threads.saturating_sub(1).into();
        self.setup_time + graph + threads + time_to_make(self.buffers_of(plan), profile)
    }

    /// Each run's share of that, if the job says how often it runs.
    pub(super) fn setup_share(&self, plan: &Plan, profile: &Profile) -> Time {
        self.runs.map_or(Time::ZERO, |runs| self.setup_of(plan, profile).scaled(1.0 / runs as f64))
    }

    fn buffers_of(&self, plan: &Plan) -> Vec<(Bytes, Location)> {
        let parts = || self.all_parts(plan.chunk_bytes, plan.memory);
        let has_buffer = |part: &Part| part.route != Route::Uncopied;
        let on_device = parts().filter(has_buffer).map(|part| (part.array.bytes, Location::Device));
        let pinned = (bytes_of(parts(), is_staged), Location::Pinned);
        let mut buffers = Vec::from_iter(on_device.chain([pinned])).repeat(plan.slots() as usize);
        if plan.memory == Buffering::Registered {
            let mut arrays = Vec::from_iter(self.all_parts(self.divided(), plan.memory));
            arrays.retain(|part| part.array.memory == Place::Ordinary);
            buffers.extend(arrays.iter().map(|part| (part.array.bytes, Location::Pageable)));
        }
        buffers.retain(|(bytes, _)| !bytes.is_zero());
        buffers
    }
}

/// Pageable buffers are there already, and are pinned.
fn time_to_make(buffers: Vec<(Bytes, Location)>, profile: &Profile) -> Time {
    let declare = |(index, (bytes, location)): (usize, (Bytes, Location))| {
        Buffer::new(format!("buffer{index}"), bytes).located(location)
    };
    let buffers = Vec::from_iter(buffers.into_iter().enumerate().map(declare));
    let calls = |of_new, of_old| {
        buffers.iter().map(move |buffer| {
            let action = if buffer.location == Location::Pageable { of_old } else { of_new };
            Op::from(Action::Manage(BufferCall::new(action, &buffer.name)))
        })
    };
    let making = calls(BufferAction::Allocate, BufferAction::Pin);
    let mut schedule = Schedule::new(making.chain(calls(BufferAction::Free, BufferAction::Unpin)));
    schedule.buffers = buffers;
    simulate(&schedule, profile).map_or(Time::ZERO, |run| run.total)
}
