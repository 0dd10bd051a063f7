//! Chooses which chunks to sample, and predicts the plans from those samples.

use lanecast_model::{Error, Time};

use super::{
    conditions::{Conditions, Data},
    deadline::{Budget, Deadline},
    job::{Cut, Job, Measurement},
    sizes::{Shape, Sizes},
    trial::{AMPLE_RUNS, Choice, Trial},
};
use crate::tune::{Buffering, Candidate, Order, Pipeline, Sample, Search, Tuning, Wait, tune};

const MOST_BUFFERS: u32 = 4;
/// Chunks this many times smaller than any sample are slow to simulate, and wait for a nearer one.
const FARTHEST: u64 = 8;
const CALLS_IN_A_SAMPLE: u64 = 5;
/// From this many samples on, up to the longest reserve is kept for the trial.
const ENOUGH_SAMPLES: usize = 3;
const LONGEST_RESERVE: Time = Time::from_nanos(500_000_000);
/// A framework's calls take longer between copies than in the tight loop of a sample, and vary more.
const ISSUE_DEVIATION: f64 = 0.25;

pub struct Planner {
    sizes: Sizes,
    /// The numbers of chunks and of streams and the orders, where the user has chosen them.
    wishes: Search,
}

impl Planner {
    /// Takes the first sample.
    pub fn new<J: Job>(job: &mut J, shape: Shape, wishes: Search) -> Result<Self, J::Error> {
        let mut sizes = Sizes::new(shape, &wishes.chunks)?;
        sizes.sample_first(job)?;
        Ok(Self { sizes, wishes })
    }

    /// Samples further sizes and times the close plans, within the `budget`.
    pub fn choose<J: Job>(
        &mut self,
        job: &mut J,
        conditions: &Conditions,
        budget: Budget,
    ) -> Result<Choice, J::Error> {
        let mut deadline = Deadline::new(budget);
        self.sizes.look_around(job, budget.length)?;
        self.sample_more(job, conditions, &mut deadline)?;
        let between = |cut| self.between(cut, conditions);
        Trial::new(job, deadline).fastest(
            &self.plans(conditions)?,
            between,
            budget.start_up,
            self.sizes.setup(),
        )
    }

    /// The plans of the sampled sizes with their predicted times, the best first.
    pub fn plans(&self, conditions: &Conditions) -> Result<Vec<(Cut, Time)>, Error> {
        let sizes: Vec<u64> =
            self.sizes.sampled().filter(|&rows| rows <= self.most_rows()).collect();
        let mut tuning = self.tune(&sizes, (1..=MOST_BUFFERS).collect(), conditions)?;
        tuning
            .candidates
            .sort_by_key(|candidate| (candidate.plan != tuning.best.plan, candidate.total));
        let mut plans =
            Vec::from_iter(tuning.candidates.iter().map(|each| (self.cut(each), each.total)));
        // If none fits, the caps still hold: the smallest is staged in ordinary memory, or fails.
        let smallest =
            plans.iter().copied().min_by_key(|(cut, _)| cut.rows * u64::from(cut.buffers));
        plans.retain(|&(cut, _)| self.sizes.fits(cut, conditions.data.is_staged()));
        Ok(if plans.is_empty() { Vec::from_iter(smallest) } else { plans })
    }

    /// The rows of the largest chunk that the GPU is expected to have room for.
    pub fn most_rows(&self) -> u64 {
        self.sizes.most_rows()
    }

    /// The job as it was sampled.
    pub fn pipeline(&self, data: &Data) -> Pipeline {
        let Sizes { shape, samples, survey, .. } = &self.sizes;
        let (input, output) = (shape.row * shape.rows, self.sizes.output_row() * shape.rows);
        let mut pipeline = Pipeline::new(input, output, Time::ZERO);
        pipeline.align = shape.row;
        pipeline.inputs.clone_from(&data.inputs);
        pipeline.outputs.clone_from(&data.outputs);
        pipeline.work.clone_from(&survey.work);
        let sample = |&(rows, measured): &(u64, Measurement)| Sample {
            waits: measured.waits.then_some(Wait::Stream),
            after_waits: if measured.waits { measured.kernels - measured.host } else { Time::ZERO },
            read_time: data.read_time * rows,
            write_time: data.write_time * rows,
            ..Sample::new(shape.row * rows, measured.kernels)
        };
        pipeline.samples = samples.iter().map(sample).collect();
        let issues =
            samples.iter().filter(|(_, sample)| !sample.waits).map(|(_, sample)| sample.host);
        pipeline.issue_time = issues.min().unwrap_or_default() + data.overhead;
        pipeline.issue_uncertainty = ISSUE_DEVIATION;
        pipeline.serial_kernels = true;
        pipeline.device_memory = Some(shape.gpu_memory);
        pipeline
    }

    /// Samples the predicted best size and its neighbours, while there is time.
    fn sample_more<J: Job>(
        &mut self,
        job: &mut J,
        conditions: &Conditions,
        deadline: &mut Deadline,
    ) -> Result<(), J::Error> {
        while let Some(rows) = self.next_size(conditions)?
            && deadline.allows(job, self.time_to_sample(rows), self.sizes.setup())?
        {
            if let Some(sample) = self.sizes.sample(job, rows)? {
                deadline.excuse(sample.setup);
            }
        }
        Ok(())
    }

    /// It includes the time for a trial among the sizes so far, which is worth more than a further size.
    fn time_to_sample(&self, rows: u64) -> Time {
        let Sizes { shape, samples, .. } = &self.sizes;
        let kernels_for = |rows: u64| {
            samples
                .iter()
                .map(move |(known, sample)| sample.kernels.scaled(rows as f64 / *known as f64))
        };
        let host = samples.last().map_or(Time::ZERO, |(_, sample)| sample.host);
        let calls = (kernels_for(rows).next_back().unwrap_or_default() + host) * CALLS_IN_A_SAMPLE;
        if samples.len() < ENOUGH_SAMPLES {
            return calls;
        }
        calls
            + (kernels_for(shape.rows).min().unwrap_or_default() * AMPLE_RUNS).min(LONGEST_RESERVE)
    }

    fn next_size(&self, conditions: &Conditions) -> Result<Option<u64>, Error> {
        let mut sizes = self.sizes.all.clone();
        sizes.retain(|&rows| {
            rows <= self.most_rows() && self.sizes.sampled().any(|known| known <= rows * FARTHEST)
        });
        if conditions.data.is_staged() {
            sizes.truncate(sizes.partition_point(|&rows| self.sizes.can_stage(rows, 2)).max(1));
        }
        if sizes.is_empty() {
            return Ok(None);
        }
        let best = self.cut(&self.tune(&sizes, vec![1, MOST_BUFFERS], conditions)?.best).rows;
        let larger = sizes.iter().copied().find(|&rows| rows > best);
        let smaller = sizes.iter().copied().rfind(|&rows| rows < best);
        let mut near = [Some(best), larger, smaller].into_iter().flatten();
        Ok(near.find(|&rows| self.sizes.sampled().all(|known| known != rows)))
    }

    /// The plans whose chunks lie between those of `cut` and the sizes on either side.
    fn between(&self, cut: Cut, conditions: &Conditions) -> Vec<Cut> {
        if !self.wishes.chunks.is_empty() {
            return Vec::new();
        }
        let rows = self.sizes.shape.rows;
        let counts =
            [0.75, 1.5].map(|factor| (factor * rows as f64 / cut.rows as f64).round() as u64);
        let cuts = counts.into_iter().map(|chunks| Cut { rows: rows.div_ceil(chunks), ..cut });
        let has_ring = |cut: &Cut| cut.rows < rows || cut.order != Order::Skewed;
        cuts.filter(has_ring)
            .filter(|&cut| self.sizes.fits(cut, conditions.data.is_staged()))
            .collect()
    }

    fn tune(
        &self,
        sizes: &[u64],
        usual_streams: Vec<u32>,
        conditions: &Conditions,
    ) -> Result<Tuning, Error> {
        let Search { streams, orders, .. } = self.wishes.clone();
        let memory =
            if conditions.data.is_staged() { Buffering::Staged } else { Buffering::Pinned };
        let is_usable = |order: &Order| memory == Buffering::Pinned || *order != Order::Breadth;
        let mut orders = Vec::from_iter(orders.into_iter().filter(is_usable));
        if orders.is_empty() {
            let waits = self.sizes.samples.iter().any(|(_, sample)| sample.waits);
            orders = [Order::Stages].into_iter().chain(waits.then_some(Order::Skewed)).collect();
        }
        let search = Search {
            chunk_sizes: sizes.iter().map(|&rows| self.sizes.shape.row * rows).collect(),
            streams: if streams.is_empty() { usual_streams } else { streams },
            orders,
            memory: vec![memory],
            ..Search::default()
        };
        tune(&self.pipeline(&conditions.data), &search, &conditions.profile)
    }

    fn cut(&self, Candidate { plan, .. }: &Candidate) -> Cut {
        Cut {
            rows: plan.chunk_bytes.get() / self.sizes.shape.row.get(),
            buffers: plan.chunks.min(plan.buffers.into()) as u32,
            order: plan.order,
        }
    }
}
