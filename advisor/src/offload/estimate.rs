//! Estimates the time of a pass by following three clocks: the host's, the GPU's and the link's.
//!
//! This is much quicker than a simulation. So it guides the search and spreads the interval,
//! and the simulator gives every time that is reported.

use lanecast_model::Profile;

use super::{build::calls_of_a_copy, layout::Layout, pass::Pass};

/// A ring can repeat only every few passes, and the fewer the layers, the more that shows. So passes are
/// averaged in the first of these numbers that keeps to a budget of steps.
const AVERAGED_PASSES: [usize; 4] = [12, 6, 2, 1];
const BUDGET: usize = 150;
/// The clock and the idle time agree closely after this many rounds.
const POWER_ROUNDS: usize = 8;

/// A pass on a machine whose parts may be slower or quicker than its profile says. Times are in microseconds.
#[derive(Clone, Copy)]
pub(super) struct Estimator<'a> {
    pub(super) pass: &'a Pass,
    profile: &'a Profile,
    /// How far the power limit has lowered the clock, from 0 to 1.
    pub(super) throttled: f64,
    /// Factors on the times of these parts.
    pub(super) link: f64,
    pub(super) gpu: f64,
    pub(super) host: f64,
}

/// The passes to let a ring settle, and those to average after them, within about `budget` steps.
pub(super) fn passes_for(pass: &Pass, budget: usize) -> [usize; 2] {
    let fits = |passes: &usize| passes * pass.layers.len() <= budget;
    let averaged = AVERAGED_PASSES.into_iter().find(fits).unwrap_or(1);
    [averaged.div_ceil(2), averaged]
}

impl<'a> Estimator<'a> {
    pub(super) fn new(pass: &'a Pass, profile: &'a Profile) -> Self {
        Self { pass, profile, throttled: 0.0, link: 1.0, gpu: 1.0, host: 1.0 }
    }

    /// The steps that one estimate follows.
    pub(super) fn effort(&self) -> usize {
        self.pass.layers.len() * passes_for(self.pass, BUDGET).iter().sum::<usize>()
    }

    /// With the clock as low as `layout` makes it. A GPU that often waits draws less power.
    pub(super) fn at_power_limit(self, layout: &Layout) -> Self {
        let rested = Self { throttled: 0.0, ..self }.gpu_time();
        let with_idle =
            |idle: f64| Self { throttled: self.pass.load.throttled(rested + idle), ..self };
        // A higher clock leaves more idle time, which raises the clock again.
        (0..POWER_ROUNDS)
            .fold(with_idle(0.0), |last, _| with_idle(last.time(layout) - last.gpu_time()))
    }

    pub(super) fn gpu_time(&self) -> f64 {
        self.pass.steps().map(|(_, step)| step.time.when(self.throttled) * self.gpu).sum()
    }

    pub(super) fn host_time(&self, layout: &Layout) -> f64 {
        let layers: f64 = self.pass.steps().map(|(_, step)| self.issue_of(step.issue)).sum();
        layers + self.copy_issue() * self.pass.fills(&layout.streamed).len() as f64
    }

    fn issue_of(&self, layer: f64) -> f64 {
        layer.max(self.profile.host.kernel.micros()) * self.host
    }

    fn copy_issue(&self) -> f64 {
        self.pass.copy_issue.max(calls_of_a_copy(self.profile).micros()) * self.host
    }

    pub(super) fn time(&self, layout: &Layout) -> f64 {
        let Profile { link, copy, queues, .. } = self.profile;
        let (layers, fills) = (&self.pass.layers, self.pass.fills(&layout.streamed));
        let (startup, handoff) = (copy.h2d_startup.micros(), queues.copy_handoff.micros());
        let per_byte = self.link * 1e6 / link.h2d().bytes_per_second();
        let copies: Vec<f64> = fills
            .iter()
            .map(|fill| startup + layers[fill.first].weights.get() as f64 * per_byte)
            .collect();
        let mut next_copies = copies.iter().cycle();

        let (mut host, mut gpu, mut link) = (0.0, 0.0_f64, 0.0);
        let mut filled_at: Vec<f64> = Vec::with_capacity(layout.buffers as usize);
        for copy in next_copies.by_ref().take(layout.buffers as usize) {
            link += copy;
            filled_at.push(link);
        }
        let ([settling, averaged], copy_issue) = (passes_for(self.pass, BUDGET), self.copy_issue());
        let (mut buffer, mut settled_at) = (0, 0.0);
        for turn in 1..=settling + averaged {
            let mut fills = fills.iter().peekable();
            for (number, step) in self.pass.steps() {
                if step.waits {
                    host = gpu.max(host);
                }
                let fill = fills.peek();
                if fill.is_some_and(|fill| fill.first == number) {
                    gpu = gpu.max(filled_at[buffer] + handoff);
                }
                gpu = gpu.max(host) + step.time.when(self.throttled) * self.gpu;
                host += self.issue_of(step.issue);
                if fills.next_if(|fill| fill.last == number).is_some() {
                    host += copy_issue;
                    link = link.max(gpu + handoff).max(host) + next_copies.next().unwrap_or(&0.0);
                    filled_at[buffer] = link;
                    buffer = if buffer + 1 == filled_at.len() { 0 } else { buffer + 1 };
                }
            }
            if turn == settling {
                settled_at = gpu;
            }
        }
        // A ring that is still draining must not pass for a faster link.
        ((gpu - settled_at) / averaged as f64).max(copies.iter().sum())
    }
}
