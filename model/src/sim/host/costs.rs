//! Models what the driver adds to the price of a call.

use crate::{Host, Time, sim::job::Activity};

/// What it costs to order work behind unfinished work of its stream, which may be on another engine.
///
/// `back_to_back` says that the thread's last call gave work to the same stream.
#[inline]
pub(super) fn engine_change(
    unfinished: Option<Activity>,
    next: Activity,
    back_to_back: bool,
    costs: &Host,
) -> Time {
    let Some(before) = unfinished.filter(|&before| before != next) else { return Time::ZERO };
    let change = if back_to_back { costs.engine_change } else { Time::ZERO };
    match (before, next) {
        (Activity::Compute, Activity::Input) | (Activity::Output, Activity::Compute) => {
            change + costs.engine_return
        }
        _ => change,
    }
}
