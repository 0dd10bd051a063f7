//! Knows the sizes of chunk that a job may have, which of them were sampled, and which fit.

use lanecast_model::{Bytes, Error, Time};

use super::{
    job::{Cut, Job, Measurement},
    survey::Survey,
};

/// Where the first sample lies, as most jobs are best near there.
const FIRST_CHUNKS: u64 = 16;
const FIRST_SIZE: Bytes = Bytes::mib(32);
/// A chunk smaller than this is all overhead, and is tried only if no larger one fits.
const SMALLEST_SIZE: Bytes = Bytes::kib(256);
const MOST_CHUNKS: u64 = 4096;
/// The allocator rounds up, and splits its blocks.
const USABLE_SHARE: f64 = 0.7;
/// With the loading of libraries, a first call takes at least four times as long as later ones.
const LATER_SETUP_SHARE: f64 = 0.25;

/// The survey may take this share of the time for sampling, and always looks at a few stretches.
const SURVEY_SHARE: f64 = 0.15;
const FEWEST_STRETCHES: u64 = 4;

/// A job's input, and the memory that the job may use.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub rows: u64,
    pub row: Bytes,
    /// The GPU's memory, and the part of it that is the job's.
    pub gpu_memory: Bytes,
    pub free_memory: Bytes,
    /// The pinned memory for staging, which is taken in powers of two.
    pub staging_room: Bytes,
}

pub(super) struct Sizes {
    pub(super) shape: Shape,
    /// The rows of the chunks to choose from, the fewest first.
    pub(super) all: Vec<u64>,
    /// By their rows, in the order of sampling, and for data of the usual work.
    pub(super) samples: Vec<(u64, Measurement)>,
    pub(super) survey: Survey,
    /// The fewest rows that ran out of memory.
    too_large: u64,
}

impl Sizes {
    /// Without numbers of `chunks`, those are the powers of two.
    pub(super) fn new(shape: Shape, chunks: &[u64]) -> Result<Self, Error> {
        if chunks.contains(&0) {
            return Err(Error::new("give whole numbers from 1").at("chunks"));
        }
        let smallest = (SMALLEST_SIZE.get() / shape.row.get()).clamp(1, shape.rows);
        let halvings = (0..=MOST_CHUNKS.ilog2()).map(|power| 1 << power);
        let usual: Vec<u64> = halvings.filter(|count| shape.rows / count >= smallest).collect();
        let counts = if chunks.is_empty() { &usual } else { chunks };
        let mut all: Vec<u64> = counts.iter().map(|&count| shape.rows.div_ceil(count)).collect();
        all.sort_unstable();
        all.dedup();
        Ok(Self { shape, all, samples: Vec::new(), survey: Survey::default(), too_large: u64::MAX })
    }

    /// Samples a size of the usual kind, or else the largest below it that fits.
    pub(super) fn sample_first<J: Job>(&mut self, job: &mut J) -> Result<(), J::Error> {
        let Shape { rows, row, staging_room, free_memory, .. } = self.shape;
        let room = self.room().min(staging_room.max(SMALLEST_SIZE * FIRST_CHUNKS).get() as f64);
        let size = (room / FIRST_CHUNKS as f64).min(FIRST_SIZE.get() as f64);
        let usual = (rows as f64 / FIRST_CHUNKS as f64).min(size / row.get() as f64);
        let distance = |rows: u64| (rows as f64 / usual).ln().abs();
        let nearest = self.all.iter().copied().min_by(|&a, &b| distance(a).total_cmp(&distance(b)));

        let smallest = self.all[0];
        for rows in self.all.clone().into_iter().rev().filter(|&rows| Some(rows) <= nearest) {
            if rows <= self.most_rows() || rows == smallest {
                self.sample(job, rows)?;
            }
            if self.sampled().any(|rows| rows <= self.most_rows()) {
                return Ok(());
            }
        }
        let need = if self.samples.is_empty() {
            "more".into()
        } else {
            Bytes::new((self.device_bytes(smallest, 1) / USABLE_SHARE) as u64).to_string()
        };
        Err(Error::new(format!(
            "no chunk fits in the GPU's memory: there is {free_memory}, and one of {smallest} rows needs {need}"
        )))?
    }

    pub(super) fn sample<J: Job>(
        &mut self,
        job: &mut J,
        rows: u64,
    ) -> Result<Option<Measurement>, J::Error> {
        let place = self.survey.place_for(rows, self.shape.rows);
        let sample = job.sample(place.clone())?.map(|sample| Measurement {
            kernels: self.survey.usual(sample.kernels, &place, self.shape.rows),
            ..sample
        });
        match sample {
            Some(sample) => self.samples.push((rows, sample)),
            None => self.too_large = rows,
        }
        Ok(sample)
    }

    /// Looks all over the data with the size that was sampled last.
    pub(super) fn look_around<J: Job>(&mut self, job: &mut J, time: Time) -> Result<(), J::Error> {
        let Some((rows, sample)) = self.samples.last_mut() else { return Ok(()) };
        let affordable = time.scaled(SURVEY_SHARE).ratio(sample.kernels + sample.host) as u64;
        self.survey = Survey::of(job, *rows, self.shape.rows, affordable.max(FEWEST_STRETCHES))?;
        if let work @ [_, ..] = &self.survey.work[..] {
            sample.kernels = Time::from_micros(work.iter().sum::<f64>() / work.len() as f64);
        }
        Ok(())
    }

    pub(super) fn sampled(&self) -> impl Iterator<Item = u64> {
        self.samples.iter().map(|&(rows, _)| rows)
    }

    /// What a new size may take to get ready. The first also loaded the libraries.
    pub(super) fn setup(&self) -> Time {
        let mut setups = self.samples.iter().map(|(_, sample)| sample.setup);
        let first = setups.next().unwrap_or_default();
        setups.max().unwrap_or(first.scaled(LATER_SETUP_SHARE))
    }

    pub(super) fn output_row(&self) -> Bytes {
        let sampled = self.samples.last().map(|(_, sample)| sample.output_row);
        self.survey.output_row.or(sampled).unwrap_or_default()
    }

    /// The rows of the largest chunk that the GPU is expected to have room for.
    pub(super) fn most_rows(&self) -> u64 {
        let expected = (self.room() / self.device_bytes(1, 1)) as u64;
        expected.min(self.too_large - 1)
    }

    pub(super) fn fits(&self, cut: Cut, is_staged: bool) -> bool {
        cut.rows < self.too_large
            && self.device_bytes(cut.rows, cut.buffers) <= self.room()
            && (!is_staged || self.can_stage(cut.rows, cut.buffers))
    }

    pub(super) fn can_stage(&self, rows: u64, buffers: u32) -> bool {
        let copied = [self.shape.row, self.output_row()].into_iter().filter(|row| !row.is_zero());
        let blocks: u64 = copied.map(|row| (row * rows).get().next_power_of_two()).sum();
        Bytes::new(blocks) * buffers.into() <= self.shape.staging_room
    }

    fn room(&self) -> f64 {
        USABLE_SHARE * self.shape.free_memory.get() as f64
    }

    /// The function works on one chunk at a time, and its peak includes that chunk's input. Before
    /// the first sample, nothing is known to be needed.
    fn device_bytes(&self, rows: u64, buffers: u32) -> f64 {
        let Some((sampled, largest)) = self.samples.iter().max_by_key(|(rows, _)| rows) else {
            return 0.0;
        };
        let slots = (self.shape.row + largest.output_row) * buffers.into() - self.shape.row;
        rows as f64 * (largest.peak.get() as f64 / *sampled as f64 + slots.get() as f64)
    }
}
