//! A pipeline describes the job that is to be cut into chunks.

use lanecast_model::{Bytes, Error, Format, Profile, RecordedMachine, Time, Version, limits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{
    choices::{Buffering, Order},
    samples,
    samples::Sample,
    traced::Traced,
};

const MOST_KERNELS: u32 = 1024;
const MOST_SAMPLES: usize = 1000;

/// Data that is copied to the GPU, computed on and copied back, and that can be cut anywhere.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pipeline {
    /// The JSON Schema that an editor should check this file against.
    #[serde(rename = "$schema", default, skip_serializing_if = "Option::is_none")]
    schema: Option<String>,
    /// The version of the file format.
    version: Version,
    /// All the data that goes in.
    pub input: Bytes,
    /// All the data that comes out.
    pub output: Bytes,
    /// The time of one kernel over the whole input. With `samples` it may be left out, or 0.
    #[serde(default)]
    pub kernel_time: Time,
    /// The time of all of one chunk's kernels, at any number of sizes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<Sample>,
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
            input,
            output,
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

    /// The kernels that are launched for each chunk.
    pub(super) fn launches(&self) -> u64 {
        self.traced.as_ref().map_or(self.kernels.into(), |traced| traced.kernels.len() as u64)
    }

    /// The copies that are made for each chunk.
    pub(super) fn copies(&self, memory: Buffering) -> u64 {
        match memory {
            Buffering::ZeroCopy => 0,
            Buffering::Pinned | Buffering::Pageable | Buffering::Staged => {
                u64::from(!self.input.is_zero()) + u64::from(!self.output.is_zero())
            }
        }
    }

    /// The least that one chunk's CUDA calls cost the host.
    pub(super) fn bare_calls(&self, memory: Buffering, profile: &Profile) -> Time {
        profile.host.copy * self.copies(memory) + profile.host.kernel * self.launches()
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

    pub fn check(&self) -> Result<(), Error> {
        self.check_sizes()?;
        self.check_kernels()?;
        if !(0.0..=2.0).contains(&self.issue_uncertainty) {
            return mistake("issue_uncertainty", "it must be from 0 to 2");
        }
        if self.samples.len() > MOST_SAMPLES {
            return mistake("samples", format!("over the limit of {MOST_SAMPLES} samples"));
        }
        samples::check(&self.samples, self.whole_sample())
    }

    fn check_sizes(&self) -> Result<(), Error> {
        let sizes = [
            ("input", self.input),
            ("output", self.output),
            ("resident", self.resident),
            ("align", self.align),
        ];
        if let Some((field, size)) = sizes.into_iter().find(|(_, size)| *size > limits::SIZE) {
            return mistake(
                field,
                format!("{size} is over the limit of {} for a size", limits::SIZE),
            );
        }
        if self.divided().is_zero() {
            return mistake(
                "input",
                "with no input and no output there is nothing to cut into chunks",
            );
        }
        if self.align.is_zero() {
            return mistake("align", "it must be at least 1 byte");
        }
        if self.halo > self.input {
            let (halo, input) = (self.halo, self.input);
            return mistake(
                "halo",
                format!("{halo} is larger than any chunk, as the whole input is {input}"),
            );
        }
        Ok(())
    }

    fn check_kernels(&self) -> Result<(), Error> {
        if !(1..=MOST_KERNELS).contains(&self.kernels) {
            return mistake("kernels", format!("it must be from 1 to {MOST_KERNELS}"));
        }
        if self.blocks == Some(0) || self.threads == 0 {
            return mistake("blocks", "`blocks` and `threads` must be at least 1");
        }
        if self.kernel_fixed > Time::ZERO && self.whole_sample().is_none() {
            return mistake(
                "kernel_fixed",
                "it goes with `kernel_time`; samples already include it",
            );
        }
        let Some(traced) = &self.traced else { return Ok(()) };
        if self.kernels > 1 || self.blocks.is_some() {
            return mistake("traced", "it takes the place of `kernels` and `blocks`");
        }
        if traced.input.is_zero() || !(1..=Self::MOST_TRACED).contains(&self.launches()) {
            return mistake(
                "traced",
                format!("it needs an input, and from 1 to {} kernels", Self::MOST_TRACED),
            );
        }
        match traced.kernels.iter().position(|kernel| kernel.blocks == 0 || kernel.threads == 0) {
            Some(index) => mistake(
                &format!("traced.kernels[{index}]"),
                "`blocks` and `threads` must be at least 1",
            ),
            None => Ok(()),
        }
    }
}

fn mistake(field: &str, message: impl Into<String>) -> Result<(), Error> {
    Err(Error::new(message).at(field))
}
