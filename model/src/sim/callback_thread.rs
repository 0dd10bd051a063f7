//! The driver has one thread for callbacks. The longer it has had nothing to do, the deeper it sleeps.

use crate::{Callbacks, Time};

/// After this long, waking takes half of the extra for a deep sleep.
const DOZE: Time = Time::from_nanos(400_000);

/// Its times include those of skipped turns, through which it may have slept.
#[derive(Default)]
pub(super) struct CallbackThread {
    last_start: Option<Time>,
    idle_since: Time,
}

impl CallbackThread {
    /// How long it takes to learn of a callback that is ready now.
    pub(super) fn wake_up(&self, now: Time, costs: &Callbacks) -> Time {
        let idle = now - self.idle_since;
        costs.wake + costs.deep_sleep.scaled(idle.ratio(idle + DOZE))
    }

    /// Keeps it busy for `time`, which it gives back.
    pub(super) fn run(&mut self, now: Time, time: Time) -> Time {
        (self.last_start, self.idle_since) = (Some(now), now + time);
        time
    }

    /// Lets `time` pass in which it does as it has done `since` then.
    pub(super) fn skip(&mut self, since: Time, time: Time) {
        if let Some(start) = self.last_start.as_mut().filter(|start| **start >= since) {
            *start += time;
            self.idle_since += time;
        }
    }
}
