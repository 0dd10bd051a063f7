//! How busy one direction of a link has lately been.

use crate::Time;

/// The window over which load is averaged, in picoseconds. Copies jitter by about as much, so what a
/// packet meets does not depend on whether another copy is moving at that very moment.
const MEMORY: f64 = 30e6;

#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    active_routes: u32,
    level: f64,
    since: Time,
}

impl Load {
    pub(super) fn change(&mut self, becomes_active: bool, now: Time) {
        self.level = self.congestion(now);
        self.since = now;
        if becomes_active { self.active_routes += 1 } else { self.active_routes -= 1 }
    }

    /// The share of the full delay that a packet meets.
    pub(super) fn congestion(&self, now: Time) -> f64 {
        let target = if self.active_routes > 0 { 1.0 } else { 0.0 };
        let elapsed = (now - self.since).as_f64() * (1.0 / MEMORY);
        // The series of the exponential, to the second order.
        target + (self.level - target) / (1.0 + elapsed + 0.5 * elapsed * elapsed)
    }
}
