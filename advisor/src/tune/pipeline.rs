//! A pipeline describes the job that is to be cut into chunks.

mod check;

use lanecast_model::{Bytes, Error, Format, RecordedMachine, Time, Version};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{arrays::Array, choices::Order, samples::Sample, traced::Traced};

const MOST_KERNELS: u32 = 1024;

/// Data that is copied to the GPU, computed on and copied back, and that can be cut anywhere.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pipeline {
    /// The JSON Schema that an editor should check this file against.
    #[serde(rename = "$schema", default, skip_serializing_if = "Option::is_none")]
    schema: Option<String>,
    /// The version of the file format.
    version: Version,
    /// What tells this job from others. A saved plan carries it, and runs no other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    /// All the data that goes in.
    pub input: Bytes,
    /// All the data that comes out.
    pub output: Bytes,
    /// The arrays that the input lies in. Left out, it is one, and lies where the plan wants it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Array>,
    /// The same for the output.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<Array>,
    /// What every chunk also sends back, whatever its size, for the host to combine.
    #[serde(default, skip_serializing_if = "Bytes::is_zero")]
    pub reduced: Bytes,
    /// The time of one kernel over the whole input. With `samples` it may be left out, or 0.
    #[serde(default)]
    pub kernel_time: Time,
    /// The time of all of one chunk's kernels, at any number of sizes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<Sample>,
    /// The kernels' work on each of some equal stretches of the data, in any unit, if it is uneven.
    /// The samples are then averages.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub work: Vec<f64>,
    /// The kernels with their grids, from a trace. They count as one more sample.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traced: Option<Traced>,
    /// The GPU on which those times were taken. On another they are scaled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded_on: Option<String>,
    /// That GPU's size and rates. Left out, they are those of the built-in profile of its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded_machine: Option<Box<RecordedMachine>>,
    /// What scaling has added to the deviation of the kernels' times: towards quicker, and slower.
    #[serde(skip)]
    pub(super) kernel_deviations: [f64; 2],
    /// Between which timed sizes the algorithm changed, on the GPU that they have been scaled from.
    #[serde(skip)]
    pub(super) measured_jumps: Option<Vec<bool>>,
    /// What each launched kernel takes on top, however small its chunk.
    #[serde(default)]
    pub kernel_fixed: Time,
    /// The kernels that run on each chunk, one after another. Each has the whole `kernel_time`,
    /// or an equal part of a sample.
    #[serde(default = "one")]
    pub kernels: u32,
    /// The blocks of the kernel over the whole input, which chunks divide among them. Without it,
    /// the kernel of every chunk fills the GPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocks: Option<u64>,
    /// The threads in each of those blocks.
    #[serde(default = "usual_threads")]
    pub threads: u32,
    /// The host's whole time to issue one chunk, its CUDA calls included; 0 for those calls alone.
    #[serde(default)]
    pub issue_time: Time,
    /// The standard deviation of the logarithm of `issue_time`.
    #[serde(default = "measured_issue_uncertainty")]
    pub issue_uncertainty: f64,
    /// Input that each chunk copies beyond its own share, on both sides together.
    #[serde(default)]
    pub halo: Bytes,
    /// The host's own work before each chunk, on top of issuing it.
    #[serde(default)]
    pub host_time: Time,
    /// The threads that staged the samples; by default the profile's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staging_threads: Option<u32>,
    /// How often the job runs on the same arrays. Each run then pays its share of the plan's set-up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runs: Option<u64>,
    /// What any plan costs once, besides its buffers and threads.
    #[serde(default)]
    pub setup_time: Time,
    /// A buffer that is copied to each GPU first, and that all streams read.
    #[serde(default)]
    pub resident: Bytes,
    /// Every chunk but the last is a multiple of this.
    #[serde(default = "one_byte")]
    pub align: Bytes,
    /// An order that is tried beside the usual ones, and that wins a tie.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefer: Option<Order>,
    /// Whether each chunk's kernels wait for those of the chunk before, whatever their streams.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub serial_kernels: bool,
    /// The most memory to use on each GPU; by default all of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device_memory: Option<Bytes>,
    /// The most host memory to pin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pinned_memory: Option<Bytes>,
}

fn one() -> u32 {
    1
}

fn usual_threads() -> u32 {
    256
}

fn one_byte() -> Bytes {
    Bytes::new(1)
}

fn measured_issue_uncertainty() -> f64 {
    Pipeline::MEASURED_ISSUE_UNCERTAINTY
}

/// Tells a `kernel_time` that is left out from one that is 0.
#[derive(Deserialize)]
struct Given {
    kernel_time: Option<IgnoredAny>,
}

impl Pipeline {
    /// The time of the same calls wanders by about this much from run to run.
    pub(super) const MEASURED_ISSUE_UNCERTAINTY: f64 = 0.1;
    /// With more traced kernels, a plan on 32 streams would pass the limit of written operations.
    pub(super) const MOST_TRACED: u64 = 10_000;

    /// A pipeline with one kernel that fills the GPU.
    pub fn new(input: Bytes, output: Bytes, kernel_time: Time) -> Self {
        Self {
            schema: None,
            version: Version,
            job: None,
            input,
            output,
            inputs: Vec::new(),
            outputs: Vec::new(),
            reduced: Bytes::ZERO,
            work: Vec::new(),
            staging_threads: None,
            runs: None,
            setup_time: Time::ZERO,
            kernel_time,
            samples: Vec::new(),
            traced: None,
            recorded_on: None,
            recorded_machine: None,
            kernel_deviations: [0.0; 2],
            measured_jumps: None,
            kernel_fixed: Time::ZERO,
            kernels: one(),
            blocks: None,
            threads: usual_threads(),
            issue_time: Time::ZERO,
            issue_uncertainty: measured_issue_uncertainty(),
            halo: Bytes::ZERO,
            host_time: Time::ZERO,
            resident: Bytes::ZERO,
            align: one_byte(),
            prefer: None,
            serial_kernels: false,
            device_memory: None,
            pinned_memory: None,
        }
    }

    pub fn parse(text: &str, format: Format) -> Result<Self, Error> {
        let pipeline: Self = format.parse(text)?;
        if pipeline.has_one_time() && format.parse::<Given>(text)?.kernel_time.is_none() {
            return Err(Error::new("missing field `kernel_time`; give that, or `samples`"));
        }
        pipeline.check()?;
        pipeline.recorded_machine.as_deref().map(RecordedMachine::check).transpose()?;
        Ok(pipeline)
    }

    /// Sets an issue time that was measured.
    pub fn set_issue_time(&mut self, issue_time: Time) {
        self.issue_time = issue_time;
        self.issue_uncertainty = Self::MEASURED_ISSUE_UNCERTAINTY;
    }

    /// Adds samples, in place of any time that the pipeline has for the same sizes.
    pub fn add_samples(&mut self, samples: &[Sample]) {
        let is_replaced = |size: Bytes| samples.iter().any(|sample| sample.input == size);
        self.samples.retain(|sample| !is_replaced(sample.input));
        if is_replaced(self.divided()) {
            self.kernel_time = Time::ZERO;
            self.kernel_fixed = Time::ZERO;
        }
        self.samples.extend(samples);
    }

    /// Keeps only the number and the total time of the traced kernels, to make way for other grids.
    pub fn drop_grids(&mut self) {
        let Some(Traced { input, kernels }) = self.traced.take() else { return };
        let time = kernels.iter().map(|kernel| kernel.time).sum();
        if time > Time::ZERO && self.samples.iter().all(|sample| sample.input != input) {
            self.samples.push(Sample::new(input, time));
        }
        self.kernels = kernels.len().clamp(1, MOST_KERNELS as usize) as u32;
    }

    /// Whether `kernel_time` is all that is known about the kernels' times.
    pub(super) fn has_one_time(&self) -> bool {
        self.samples.is_empty() && self.traced.is_none()
    }

    /// `kernel_time` as a sample, unless it is left out.
    pub(super) fn whole_sample(&self) -> Option<Sample> {
        let time = (self.kernel_time + self.kernel_fixed) * self.kernels.into();
        let is_given = self.has_one_time() || self.kernel_time > Time::ZERO;
        is_given.then(|| Sample::new(self.divided(), time))
    }

    /// The sizes at which the kernels' time is known.
    pub(super) fn timed_sizes(&self) -> impl Iterator<Item = Bytes> {
        let samples = self.samples.iter().copied().chain(self.whole_sample());
        samples.map(|sample| sample.input).chain(self.traced.as_ref().map(|traced| traced.input))
    }

    pub(super) fn is_timed_at(&self, size: Bytes) -> bool {
        self.timed_sizes().any(|timed| timed == size)
    }

    /// Whether the function waits for the GPU, at any size.
    pub(super) fn waits(&self) -> bool {
        self.samples.iter().any(|sample| sample.waits.is_some())
    }

    /// The kernels that are launched for each chunk.
    pub(super) fn launches(&self) -> u64 {
        self.traced.as_ref().map_or(self.kernels.into(), |traced| traced.kernels.len() as u64)
    }

    /// All of its data on the host.
    pub(super) fn host_bytes(&self) -> Bytes {
        self.input + self.output + self.resident
    }

    /// The data that chunk sizes refer to: the input, unless there is none.
    pub(super) fn divided(&self) -> Bytes {
        if self.input.is_zero() { self.output } else { self.input }
    }

    /// The input, with its halo, and the output that go with `bytes` of the divided data.
    pub(super) fn share(&self, bytes: Bytes) -> [Bytes; 2] {
        let whole = u128::from(self.divided().get());
        let [input, output] = [self.input, self.output].map(|all| {
            Bytes::new((u128::from(all.get()) * u128::from(bytes.get())).div_ceil(whole) as u64)
        });
        [self.input.min(input + self.halo), output]
    }
}
