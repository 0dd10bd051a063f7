//! A trace counts nanoseconds. These say how near two of its times must be to mean something.

use lanecast_model::Time;

/// Work that starts within this of another's end was evidently waiting for it.
pub(super) const LONGEST_HANDOFF: i64 = 12_000;
/// A delay up to this is the machine's latency. A longer one has a cause of its own.
pub(super) const LONGEST_LATENCY: i64 = 12_000;
/// The host's clock and a GPU's agree to about this.
pub(super) const HOST_SKEW: i64 = 12_000;
/// The clocks of different engines agree to about this.
pub(super) const ENGINE_SKEW: i64 = 1_000;

/// A length in nanoseconds, of which a negative one is none.
pub(super) fn duration(nanos: i64) -> Time {
    Time::from_nanos(nanos.max(0) as u64)
}

pub(super) fn nanos(time: Time) -> i64 {
    (time.picos() / 1000) as i64
}
