//! Tells the host's time to dispatch work, which a graph removes, from its own work, which stays.
//!
//! A written schedule declares its host time as work, unless it puts that in an operator. A trace has
//! host time between all its calls, and most of that is dispatching.

use crate::fix::{is_first_use, is_loading_data};
use lanecast_model::{Framework, Op, Schedule, Time};

/// Longer host work between launches is the program's own.
const LONGEST: Time = Time::from_nanos(200_000);
/// In a recorded program a few dispatches take this long, with cold caches or a busy profiler.
const LONGEST_SLOW: Time = Time::from_nanos(1_000_000);
/// Long gaps that are more common than one in this many are part of the program's pattern.
const GAPS_PER_SLOW_ONE: usize = 20;
/// On average, the Python around a framework's operators takes up to this long for each launch.
const AROUND_OPERATORS: Time = Time::from_nanos(60_000);
/// The same for a library that is called from C++.
const AROUND_CALLS: Time = Time::from_nanos(25_000);
/// The gaps of dispatching thin out towards this length. If more lie beyond it, those are other work.
const TAIL: Time = Time::from_nanos(100_000);

pub(super) struct Dispatch {
    longest: Time,
    longest_outside_operators: Time,
}

impl Dispatch {
    pub(super) fn of(schedule: &Schedule) -> Self {
        let gaps = || schedule.written_ops().filter_map(|op| Some((op, op.host_time()?)));
        let long_gaps = gaps().filter(|&(_, time)| time > LONGEST).count();
        let longest =
            if long_gaps * GAPS_PER_SLOW_ONE <= gaps().count() { LONGEST_SLOW } else { LONGEST };
        if !schedule.is_traced() {
            return Self { longest, longest_outside_operators: Time::ZERO };
        }

        let allowed =
            if schedule.framework() == Framework::Cuda { AROUND_CALLS } else { AROUND_OPERATORS };
        let is_outside = |&(op, time): &(&Op, Time)| {
            op.operator().is_none() && time <= longest && !is_own_work(op)
        };
        let outside = || gaps().filter(is_outside).map(|(_, time)| time);
        let launches = schedule.written_ops().filter_map(Op::work).count() as u64;
        let middling = outside().filter(|time| (allowed.scaled(0.5)..TAIL).contains(time)).count();
        let thins_out = outside().filter(|&time| time >= TAIL).count() <= middling;
        let is_usual = thins_out && outside().sum::<Time>() <= allowed * launches;
        Self { longest, longest_outside_operators: if is_usual { longest } else { allowed } }
    }

    pub(super) fn includes(&self, op: &Op) -> bool {
        let longest =
            if op.operator().is_some() { self.longest } else { self.longest_outside_operators };
        op.host_time().is_some_and(|time| time <= longest) && !is_own_work(op)
    }
}

fn is_own_work(op: &Op) -> bool {
    op.origin.as_ref().is_some_and(|origin| origin.own_work)
        || is_loading_data(op)
        || is_first_use(op)
}
