//! Takes each rank of a job from its recording to its part of the draft.

use std::collections::BTreeSet;

use lanecast_model::{Bytes, Time};
use rayon::prelude::*;

use super::{
    causes::Reading,
    caveats,
    device_ops::DeviceOps,
    draft::Draft,
    first_calls,
    host_time::HostClock,
    memory,
    origins::Origins,
    overhead::Ledger,
    overlaps,
    pauses::Pauses,
    selection::Selection,
    steps::{self, Part, Window},
    threads, timing, waits,
};
use crate::{
    Error,
    job::Member,
    recording::{Pause, Recording},
};

/// What was chosen of a member, whose recording keeps only the work of that.
pub(super) struct Chosen {
    /// Its place among the job's members.
    pub(super) member: usize,
    pub(super) part: Part,
    pub(super) device_memory: Option<Bytes>,
    /// The time without the profiler that its file gives, if the whole of it was chosen.
    pub(super) wall_time: Option<Time>,
    pub(super) warnings: Vec<String>,
}

/// Of those members that have work in the chosen part. By default, that leaves out each one's calls before `from`.
pub(super) fn choose(
    members: &mut [Member],
    selection: &Selection,
    from: &[Option<i64>],
) -> Result<Vec<Chosen>, Error> {
    let recordings = Vec::from_iter(members.iter().map(|member| &member.recording));
    if let Some(device) = selection.device {
        let work = recordings.iter().flat_map(|recording| &recording.activities);
        let devices = BTreeSet::from_iter(work.map(|work| work.stream.device));
        if !devices.contains(&device) {
            return Err(Error::NothingToModel(format!(
                "the trace has no activity on device {device}, only on {devices:?}"
            )));
        }
    }
    let all: usize = recordings.iter().map(|recording| recording.activities.len()).sum();
    let windows = Window::of_each(&recordings, selection, from)?;
    let each = members.par_iter_mut().zip(windows).enumerate();
    let chosen: Vec<Chosen> = each
        .filter_map(|(index, (member, window))| {
            choose_of(index, &mut member.recording, selection, &window)
        })
        .collect();
    if chosen.is_empty() {
        return Err(Error::NothingToModel(format!(
            "the chosen part has no GPU activity; the whole trace has {all} operations"
        )));
    }
    Ok(chosen)
}

fn choose_of(
    member: usize,
    recording: &mut Recording,
    selection: &Selection,
    window: &Window,
) -> Option<Chosen> {
    let lacks_start = "Its first collectives come before a partner's trace shows any, so it is taken from after those.";
    let mut warnings = Vec::from_iter(window.lacks_start.then(|| lacks_start.into()));
    let is_whole = selection.takes_all_of(recording) && !window.lacks_start;
    let wall_time = recording.wall_time.filter(|_| is_whole);
    recording.locate_syncs();
    let device_memory = memory::peak(recording, selection.device);
    let mut part = steps::select(recording, selection, window, &mut warnings)?;
    first_calls::mark(recording, &part.steps);
    overlaps::settle(recording);
    waits::resolve(recording, &mut part.steps, &mut warnings);
    Some(Chosen { member, part, device_memory, wall_time, warnings })
}

impl Chosen {
    pub(super) fn write(
        &mut self,
        ops: &DeviceOps,
        start_up: Option<&Pause>,
        reading: Reading,
    ) -> Draft {
        let (recording, part) = (ops.recording, &self.part);
        let pauses = Pauses::of(recording, part, start_up);
        let timings = timing::of(ops, &part.steps, &pauses, reading);
        self.warnings.extend(caveats::counted(recording, &part.steps, &timings));

        let origins = Origins::of(recording, part);
        let clock = HostClock { origins, pauses, ledger: Ledger::of(recording, &part.steps) };
        let mut draft = threads::write(ops, part, &timings, clock);
        draft.frame.device_memory = self.device_memory;
        draft
    }
}
