//! Finds the layouts that are worth simulating under a cap.
//!
//! Each size and number of buffers gets a first layout, whose copies are spread evenly over the pass.
//! The best of those are then changed at random, and keep what does no harm.

use std::collections::BTreeSet;

use lanecast_model::Bytes;
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

use super::{choices::Choices, estimate::Estimator, layout::Layout, pass::Pass};

const BUFFER_COUNTS: [u32; 12] = [1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64];
const MOST_BUFFER_SIZES: usize = 6;
const FINALISTS: usize = 4;
/// The steps of the estimator that each finalist may spend on its changes.
const BUDGET: usize = 250_000;
/// A layout is judged on a link that is this much slower, so that it has some slack.
const MARGIN: f64 = 1.02;
/// It is also judged on a host that takes this share of its time. Hosts wander by that much, and a slow
/// one would hide a lack of buffers.
const QUICK_HOST: f64 = 0.6;
/// Of two layouts that are as fast, that which copies less is better. This is its gain, in
/// microseconds for each byte: about a thousandth of the copy's time.
const THRIFT: f64 = 2e-8;
const BISECTIONS: usize = 16;

pub(super) struct Search<'a> {
    pass: &'a Pass,
    estimator: Estimator<'a>,
    choices: &'a Choices,
    smallest: &'a Layout,
    cap: Bytes,
}

impl<'a> Search<'a> {
    /// The `smallest` layout that the choices allow must fit the cap.
    pub(super) fn new(
        estimator: Estimator<'a>,
        choices: &'a Choices,
        smallest: &'a Layout,
        cap: Bytes,
    ) -> Self {
        let mut estimator = estimator;
        estimator.link = MARGIN;
        Self { pass: estimator.pass, estimator, choices, smallest, cap }
    }

    /// The most promising first.
    pub(super) fn finalists(&self) -> Vec<Layout> {
        let all_resident = Layout::all_resident(self.pass);
        let is_free = self.choices.resident.is_none();
        if *self.smallest == all_resident || is_free && self.fits(&all_resident) {
            return vec![all_resident];
        }
        let mut layouts = vec![self.smallest.clone()];
        if !is_free {
            let with = |buffers| Layout { buffers, ..self.smallest.clone() };
            layouts.extend(self.buffer_counts().map(with).filter(|layout| self.fits(layout)));
            return self.best_of(layouts);
        }
        for size in self.buffer_sizes() {
            for buffers in self.buffer_counts() {
                // A small layer takes up a whole buffer, so it may be better left on the GPU.
                for least in [Bytes::ZERO, Bytes::new(size.get() / 2)] {
                    layouts.extend(self.spread(least, size, buffers));
                }
            }
        }
        self.best_of(
            self.best_of(layouts).into_iter().map(|layout| self.improved(layout)).collect(),
        )
    }

    fn fits(&self, layout: &Layout) -> bool {
        layout.device_bytes(self.pass) <= self.cap
    }

    fn score(&self, layout: &Layout) -> f64 {
        let mut quick_host = self.estimator;
        quick_host.host = QUICK_HOST;
        let times = [self.estimator, quick_host].map(|machine| machine.time(layout));
        times[0].midpoint(times[1]) + THRIFT * layout.pinned_bytes(self.pass).get() as f64
    }

    fn best_of(&self, layouts: Vec<Layout>) -> Vec<Layout> {
        let mut scored =
            Vec::from_iter(layouts.into_iter().map(|layout| (self.score(&layout), layout)));
        scored.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.buffers.cmp(&b.1.buffers)));
        scored.dedup_by(|a, b| a.1 == b.1);
        scored.into_iter().take(FINALISTS).map(|(_, layout)| layout).collect()
    }

    fn buffer_counts(&self) -> impl Iterator<Item = u32> {
        let usual = BUFFER_COUNTS.into_iter().filter(|&count| {
            self.choices.buffers.is_none() && count as usize <= self.pass.layers.len()
        });
        usual.chain(self.choices.buffers)
    }

    /// Sizes of layers that leave room for all larger ones to stay.
    fn buffer_sizes(&self) -> Vec<Bytes> {
        let mut sizes = Vec::from_iter(self.pass.owners().map(|(_, size)| size));
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        let mut needed = self.pass.activations;
        let fitting = sizes.into_iter().take_while(|&size| {
            needed = needed + size;
            needed <= self.cap
        });
        let distinct: BTreeSet<Bytes> = fitting.collect();
        let stride = distinct.len().div_ceil(MOST_BUFFER_SIZES).max(1);
        distinct.into_iter().rev().step_by(stride).collect()
    }

    /// Streams layers of over `least` and up to `size` bytes, at the lowest steady rate that fits.
    fn spread(&self, least: Bytes, size: Bytes, buffers: u32) -> Option<Layout> {
        let mut fitting = Layout::of(self.pass, buffers, |_, own| least < own && own <= size);
        if !self.fits(&fitting) {
            return None;
        }
        let pace = |number: usize| {
            let step = self.pass.layers[number].step?;
            Some(step.time.when(self.estimator.throttled).max(step.issue).max(1.0))
        };
        let paces = Vec::from_iter((0..self.pass.layers.len()).map(pace));
        let (full, candidates) = (size.get() as f64, fitting.clone());
        // The rate is in buffers for each microsecond, from one in a day to one for every layer.
        let (mut low, mut high) = (1e-11_f64, 1.0);
        for _ in 0..BISECTIONS {
            let (rate, mut layout, mut due) = ((low * high).sqrt(), candidates.clone(), 0.0_f64);
            for ((layer, pace), streams) in
                self.pass.layers.iter().zip(&paces).zip(&mut layout.streamed)
            {
                // A layer that is skipped streams for nothing.
                let Some(pace) = pace else { continue };
                // The link gets no further ahead than the buffers hold.
                due = (due + rate * pace).min(f64::from(buffers) + 1.0);
                *streams &= due >= 1.0;
                if *streams {
                    due -= layer.weights.get() as f64 / full;
                }
            }
            if self.fits(&layout) { (high, fitting) = (rate, layout) } else { low = rate }
        }
        Some(fitting)
    }

    fn improved(&self, mut layout: Layout) -> Layout {
        let owners = Vec::from_iter(self.pass.owners().map(|(number, _)| number));
        let (mut random, mut score) = (ChaCha8Rng::seed_from_u64(0), self.score(&layout));
        for _ in 0..BUDGET / self.estimator.effort() {
            let Some(changed) = self.changed(&layout, &owners, &mut random) else { continue };
            let changed_score = self.score(&changed);
            if changed_score <= score {
                (layout, score) = (changed, changed_score);
            }
        }
        layout
    }

    /// With a few other layers resident, or another number of buffers. Others then make room.
    fn changed(
        &self,
        layout: &Layout,
        owners: &[usize],
        random: &mut ChaCha8Rng,
    ) -> Option<Layout> {
        const TRIES_FOR_ROOM: usize = 8;
        let mut changed = layout.clone();
        if self.choices.buffers.is_none() && random.random_ratio(1, 5) {
            let step = if random.random() { 1 } else { -1 };
            changed.buffers = changed.buffers.saturating_add_signed(step).max(1);
        }
        for _ in 0..random.random_range(1..=3) {
            changed.streamed[*owners.choose(random)?] ^= true;
        }
        for _ in 0..TRIES_FOR_ROOM {
            if self.fits(&changed) {
                return Some(changed);
            }
            changed.streamed[*owners.choose(random)?] = true;
        }
        None
    }
}
