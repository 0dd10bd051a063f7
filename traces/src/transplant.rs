//! Fits a recorded program to another machine.

use lanecast_model::{Profile, Reference, Schedule};

/// Readies a schedule that was recorded on one GPU to run on the machine of `profile`.
///
/// Each kernel's time is scaled by what bounds it, and what cannot be told widens the schedule's
/// [uncertainty](Schedule::uncertainty). A kernel whose blocks do not fit the other GPU fills it.
/// Gives a note on all that, if the GPUs differ.
pub fn transplant(schedule: &mut Schedule, profile: &Profile) -> Option<String> {
    transplant_from(&Reference::of_schedule(schedule, profile), schedule, profile)
}

/// As [`transplant`], but every kernel keeps its time.
pub fn transplant_keeping_times(schedule: &mut Schedule, profile: &Profile) -> Option<String> {
    transplant_from(&Reference::Unnamed, schedule, profile)
}

fn transplant_from(from: &Reference, schedule: &mut Schedule, to: &Profile) -> Option<String> {
    let note = from.note(schedule.recorded_on.as_ref()?, to);
    let misfits = from.carry(schedule, to);
    if misfits == 0 {
        return note;
    }
    let model = &to.gpu.model;
    Some(format!(
        "{} The blocks of {misfits} kernels would not fit {model}, so these are taken to fill it.",
        note?
    ))
}
