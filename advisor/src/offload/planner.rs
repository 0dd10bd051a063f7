//! Simulates layouts, and picks the best under a cap.

use lanecast_model::{
    Account, Bytes, Error, ErrorSource, Interval, Profile, Schedule, StreamId, Time, TimedOn,
    simulate_timeline,
};

use super::{
    build::{Builder, COMPUTE},
    choices::Choices,
    estimate::{Estimator, passes_for},
    layers::Layers,
    layout::Layout,
    pass::Pass,
    placement::{Bound, Placement},
    search::Search,
};
use crate::Variant;

/// About this many steps are averaged in a simulation.
const SIMULATED_STEPS: usize = 1200;
/// Enough to show the ring run on from one pass into the next.
pub(super) const PASSES_SHOWN: usize = 4;
/// Plans within this factor of the fastest count as tied, and the search's own order decides.
const TIED: f64 = 1.01;
/// A part that is busy for this share of a pass bounds it.
const BOUNDING: f64 = 0.95;
/// Layers differ in the power that they draw, so the clock may fall this many times as far.
const MOST_THROTTLED: f64 = 1.6;

pub(crate) struct Planner {
    pub(super) pass: Pass,
    pub(super) cap: Bytes,
    profile: Profile,
    choices: Choices,
    smallest: Layout,
}

impl Planner {
    /// For checked `layers` that were timed on `from`, on the machine of `variant`.
    pub(crate) fn new(
        layers: &Layers,
        choices: &Choices,
        variant: &Variant,
        from: &TimedOn,
    ) -> Result<Self, Error> {
        let (pass, profile) = (layers.pass_on(variant, from)?, variant.machine());
        let (cap, smallest) = (choices.cap(&profile), choices.smallest(&pass)?);
        Ok(Self { pass, cap, profile, choices: choices.clone(), smallest })
    }

    pub(super) fn least_bytes(&self) -> Bytes {
        self.smallest.device_bytes(&self.pass)
    }

    /// The best plan under the cap that was asked for.
    pub(crate) fn best(&self) -> Result<Placement, Error> {
        if self.cap < self.least_bytes() {
            return Err(self.too_small());
        }
        self.within(self.cap)
    }

    fn too_small(&self) -> Error {
        let (pass, smallest, cap) = (&self.pass, &self.smallest, self.cap);
        let limit = if Some(cap) == self.choices.device_memory {
            format!("the cap of {cap}")
        } else {
            format!("the GPU's {cap}")
        };
        let parts = [
            (pass.activations, "activations"),
            (smallest.resident_bytes(pass), "resident layers"),
            (smallest.buffer_bytes(pass) * smallest.buffers.into(), "layers that stream"),
        ];
        let parts = parts.iter().filter(|(size, _)| !size.is_zero());
        let parts =
            Vec::from_iter(parts.map(|(size, part)| format!("{size} for {part}"))).join(", ");
        let least = self.least_bytes().whole_mib();
        Error::new(format!("{limit} is too small; the least that would do is {least} MiB: {parts}"))
            .of_machine()
    }

    /// `cap` must not be under the [least](Self::least_bytes).
    pub(super) fn within(&self, cap: Bytes) -> Result<Placement, Error> {
        let estimator = self.estimator(&Layout::all_resident(&self.pass));
        let finalists = Search::new(estimator, &self.choices, &self.smallest, cap).finalists();
        let times: Vec<Time> =
            finalists.iter().map(|layout| self.simulated(layout)).collect::<Result<_, _>>()?;
        let fastest = times.iter().copied().min().unwrap_or_default();
        let best = times.iter().position(|&time| time <= fastest.scaled(TIED)).unwrap_or(0);
        Ok(self.placement(&finalists[best], times[best]))
    }

    fn estimator(&self, layout: &Layout) -> Estimator<'_> {
        let at_rest = Estimator::new(&self.pass, &self.profile);
        if self.pass.is_from_rest { at_rest.at_power_limit(layout) } else { at_rest }
    }

    /// A few passes of it, from empty buffers on.
    pub(crate) fn schedule(&self, placement: &Placement) -> Schedule {
        let streams = |number, _| placement.resident.binary_search(&number).is_err();
        self.schedule_of(&Layout::of(&self.pass, placement.buffers, streams), PASSES_SHOWN)
    }

    fn schedule_of(&self, layout: &Layout, passes: usize) -> Schedule {
        Builder::new(&self.pass, layout, &self.profile, self.estimator(layout).throttled)
            .schedule(passes)
    }

    /// The time from the end of one pass to the end of the next, once the ring has settled.
    pub(super) fn simulated(&self, layout: &Layout) -> Result<Time, Error> {
        let [settling, averaged] = passes_for(&self.pass, SIMULATED_STEPS);
        let timeline =
            simulate_timeline(&self.schedule_of(layout, settling + averaged), &self.profile)?;
        let kernels = timeline.spans.iter().filter(|span| span.stream == StreamId(COMPUTE));
        let (ends, steps) =
            (Vec::from_iter(kernels.map(|span| span.end)), self.pass.steps().count());
        let end_of = |passes: usize| ends[passes * steps - 1];
        let time = (end_of(settling + averaged) - end_of(settling)).scaled(1.0 / averaged as f64);
        Ok(time.max(self.link_time(layout.copied_bytes(&self.pass))))
    }

    pub(super) fn link_time(&self, bytes: Bytes) -> Time {
        bytes / self.profile.link.h2d()
    }

    fn placement(&self, layout: &Layout, time: Time) -> Placement {
        let layers = self.pass.layers.iter().enumerate();
        let resident =
            layers.filter(|(_, layer)| !layer.weights.is_zero() && !layout.streamed[layer.owner]);
        let estimator = self.estimator(layout);
        Placement {
            resident: resident.map(|(number, _)| number).collect(),
            buffers: layout.buffers,
            buffer_bytes: layout.buffer_bytes(&self.pass),
            pass: time,
            interval: self.interval(layout, estimator, time),
            device_bytes: layout.device_bytes(&self.pass),
            pinned_bytes: layout.pinned_bytes(&self.pass),
            streamed_bytes: layout.copied_bytes(&self.pass),
            bound: self.bound(layout, estimator, time),
        }
    }

    fn bound(&self, layout: &Layout, estimator: Estimator, time: Time) -> Bound {
        let busy = [
            (Bound::Link, self.link_time(layout.copied_bytes(&self.pass)).micros()),
            (Bound::Host, estimator.host_time(layout)),
            (Bound::Gpu, estimator.gpu_time()),
        ];
        let (busiest, _) = busy.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or(busy[0]);
        // The host and the GPU may also wait for each other, which no buffer changes.
        let without_buffers = estimator.time(&Layout::all_resident(&self.pass));
        let explained = busy.iter().map(|(_, time)| *time).fold(without_buffers, f64::max);
        if explained >= BOUNDING * time.micros() { busiest } else { Bound::Buffers }
    }

    fn interval(&self, layout: &Layout, usual: Estimator, time: Time) -> Interval {
        let estimate = usual.time(layout);
        let time_by = |changed: Estimator| time.scaled(changed.time(layout) / estimate);
        let time_with = |source: ErrorSource, factor: f64| {
            let mut changed = usual;
            if source == ErrorSource::Link {
                changed.link = factor;
            } else if source == ErrorSource::Kernels {
                changed.gpu = factor;
            } else if source == ErrorSource::HostWork {
                changed.host = factor;
            } else {
                return time.scaled(factor);
            }
            time_by(changed)
        };
        let mut account = Account::exact(time);
        for source in
            [ErrorSource::Link, ErrorSource::Kernels, ErrorSource::HostWork, ErrorSource::Residual]
        {
            let [quicker, slower] =
                self.pass.uncertainty.reach_with(&self.profile.uncertainty, source);
            account.add(source, [-quicker, slower].map(|reach| time_with(source, reach.exp())));
        }
        let (mut rested, mut hot) = (usual, usual.at_power_limit(layout));
        rested.throttled = 0.0;
        hot.throttled *= MOST_THROTTLED;
        account.add(ErrorSource::Kernels, [rested, hot].map(time_by));
        account.interval()
    }
}
