//! Tracks how busy one direction of a link has lately been.

use crate::Time;

/// The window over which load is averaged, in picoseconds. Copies jitter by about as much, so what a
/// packet meets does not depend on whether another copy is moving at that very moment.
const MEMORY: f64 = 30e6;
/// After so many, under a thousandth is left of a change.
const WINDOWS_TO_SETTLE: f64 = 8.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    active_routes: u32,
    level: f64,
    /// When `level` held, in picoseconds. Skipped turns can put that before the clock's start.
    since: i64,
}

impl Load {
    pub(super) fn change(&mut self, becomes_active: bool, now: Time) {
        self.level = self.congestion(now);
        self.since = signed(now);
        if becomes_active { self.active_routes += 1 } else { self.active_routes -= 1 }
    }

    /// The share of the full delay that a packet meets.
    pub(super) fn congestion(&self, now: Time) -> f64 {
        let age = signed(now).wrapping_sub(self.since);
        if age == 0 {
            return self.level;
        }
        let target = if self.active_routes > 0 { 1.0 } else { 0.0 };
        let elapsed = age as f64 * (1.0 / MEMORY);
        // The series of the exponential, to the second order.
        target + (self.level - target) / (1.0 + elapsed + 0.5 * elapsed * elapsed)
    }

    /// Whether it has followed what has gone on `since` then, for that `long`, to its lasting level.
    pub(super) fn has_settled(&self, since: Time, long: Time) -> bool {
        !self.has_changed(since) || long.as_f64() >= WINDOWS_TO_SETTLE * MEMORY
    }

    /// Lets `time` pass without the clock, in which it does as it has done `since` then.
    pub(super) fn skip(&mut self, since: Time, time: Time) {
        if !self.has_changed(since) {
            self.since = self.since.saturating_sub_unsigned(time.picos());
        }
    }

    fn has_changed(&self, since: Time) -> bool {
        self.since > signed(since)
    }
}

/// The limit of simulated time fits.
fn signed(time: Time) -> i64 {
    time.picos().cast_signed()
}
