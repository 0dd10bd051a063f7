//! The job that is to be cut into chunks.

use lanecast_model::{Bytes, Error, Format, Profile, Schedule, Time, Version, limits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Plan, build};

const MOST_KERNELS: u32 = 1024;

/// Data that is copied to the GPU, computed on and copied back, and that can be cut anywhere.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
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
    /// The time of one kernel over the whole input.
    pub kernel_time: Time,
    /// What each launched kernel takes on top, however small its chunk.
    #[serde(default)]
    pub kernel_fixed: Time,
    /// The kernels that run on each chunk, one after another. Each has the whole `kernel_time`.
    #[serde(default = "one")]
    pub kernels: u32,
    /// The blocks of the kernel over the whole input, which chunks divide among them. Without it,
    /// the kernel of every chunk fills the GPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocks: Option<u64>,
    /// The threads in each of those blocks.
    #[serde(default = "usual_threads")]
    pub threads: u32,
    /// The host's own work before each chunk.
    #[serde(default)]
    pub host_time: Time,
    /// A buffer that is copied to each GPU first, and that all streams read.
    #[serde(default)]
    pub resident: Bytes,
    /// Every chunk but the last is a multiple of this.
    #[serde(default = "one_byte")]
    pub align: Bytes,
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

impl Pipeline {
    /// A pipeline with one kernel that fills the GPU.
    pub fn new(input: Bytes, output: Bytes, kernel_time: Time) -> Self {
        Self {
            schema: None,
            version: Version::default(),
            input,
            output,
            kernel_time,
            kernel_fixed: Time::ZERO,
            kernels: one(),
            blocks: None,
            threads: usual_threads(),
            host_time: Time::ZERO,
            resident: Bytes::ZERO,
            align: one_byte(),
            device_memory: None,
            pinned_memory: None,
        }
    }

    /// Reads a pipeline and checks it.
    pub fn parse(text: &str, format: Format) -> Result<Self, Error> {
        let pipeline: Self = format.parse(text)?;
        pipeline.check()?;
        Ok(pipeline)
    }

    /// The schedule that runs this pipeline by `plan`, with its buffers declared.
    pub fn schedule(&self, plan: &Plan, profile: &Profile) -> Schedule {
        build::schedule_with_buffers(self, plan, profile)
    }

    /// The data that chunk sizes refer to: the input, unless there is none.
    pub(super) fn divided(&self) -> Bytes {
        if self.input.is_zero() { self.output } else { self.input }
    }

    /// The part of the input and of the output that goes with `bytes` of the divided data.
    pub(super) fn share(&self, bytes: Bytes) -> [Bytes; 2] {
        let whole = u128::from(self.divided().get());
        [self.input, self.output].map(|all| {
            Bytes::new((u128::from(all.get()) * u128::from(bytes.get())).div_ceil(whole) as u64)
        })
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let sizes = [
            ("input", self.input),
            ("output", self.output),
            ("resident", self.resident),
            ("align", self.align),
        ];
        let (field, mistake) =
            if let Some((field, size)) = sizes.into_iter().find(|(_, size)| *size > limits::SIZE) {
                (field, format!("{size} is over the limit of {} for a size", limits::SIZE))
            } else if self.divided().is_zero() {
                ("input", "with no input and no output there is nothing to cut into chunks".into())
            } else if !(1..=MOST_KERNELS).contains(&self.kernels) {
                ("kernels", format!("it must be from 1 to {MOST_KERNELS}"))
            } else if self.align.is_zero() {
                ("align", "it must be at least 1 byte".into())
            } else if self.blocks == Some(0) || self.threads == 0 {
                ("blocks", "`blocks` and `threads` must be at least 1".into())
            } else {
                return Ok(());
            };
        Err(Error::new(mistake).at(field))
    }
}
