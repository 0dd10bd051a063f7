//! Reads one event. Its fields are loosely typed, as they differ between profilers and their versions.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    ops::Range,
    sync::LazyLock,
};

use serde::Deserialize;
use serde_json::Value;

use crate::recording::interval;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    pub(super) ph: String,
    pub(super) cat: String,
    pub(super) name: String,
    pub(super) pid: Value,
    pub(super) tid: Value,
    ts: Value,
    dur: Value,
    args: Option<Box<Arguments>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Arguments {
    pub(super) correlation: Value,
    /// CUPTI's number for a function.
    pub(super) cbid: Value,
    pub(super) device: Value,
    pub(super) stream: Value,
    pub(super) bytes: Value,
    pub(super) grid: Value,
    pub(super) block: Value,
    #[serde(rename = "registers per thread")]
    pub(super) registers: Value,
    #[serde(rename = "shared memory")]
    pub(super) shared_memory: Value,
    #[serde(rename = "fromDevice")]
    pub(super) from_device: Value,
    #[serde(rename = "inDevice")]
    pub(super) in_device: Value,
    #[serde(rename = "toDevice")]
    pub(super) to_device: Value,
    pub(super) wait_on_stream: Value,
    pub(super) wait_on_cuda_event_record_corr_id: Value,
    #[serde(rename = "Input Dims")]
    pub(super) input_dims: Value,
    #[serde(rename = "Input type")]
    pub(super) input_types: Value,
    #[serde(rename = "Concrete Inputs")]
    pub(super) concrete_inputs: Value,
    #[serde(rename = "Total Allocated")]
    pub(super) total_allocated: Value,
    #[serde(rename = "Device Type")]
    pub(super) device_type: Value,
    #[serde(rename = "Device Id")]
    pub(super) device_id: Value,
    // The rest are JAX's.
    pub(super) name: Value,
    pub(super) correlation_id: Value,
    pub(super) kernel_details: Value,
    pub(super) memcpy_details: Value,
    pub(super) memset_details: Value,
}

impl Event {
    pub(super) fn is_timed(&self) -> bool {
        !self.ts.is_null() && !self.dur.is_null()
    }

    pub(super) fn time(&self) -> Range<i64> {
        let nanos = |micros: &Value| (real(micros).unwrap_or(0.0) * 1e3).round() as i64;
        interval(nanos(&self.ts), nanos(&self.dur))
    }

    /// The row that a viewer shows it in: a host's process, or a GPU.
    pub(super) fn process(&self) -> u32 {
        identifier(&self.pid) as u32
    }

    /// Threads of different processes can have the same number.
    pub(super) fn thread(&self) -> u64 {
        u64::from(self.process()) << u32::BITS | u64::from(identifier(&self.tid) as u32)
    }

    pub(super) fn arguments(&self) -> &Arguments {
        static NONE: LazyLock<Arguments> = LazyLock::new(Arguments::default);
        self.args.as_deref().unwrap_or(&NONE)
    }
}

pub(super) fn process_of(thread: u64) -> u32 {
    (thread >> u32::BITS) as u32
}

/// Some versions write a number as text for some events, and tools that merge traces add a label.
fn identifier(value: &Value) -> u64 {
    number(value).unwrap_or_else(|| BuildHasherDefault::<DefaultHasher>::default().hash_one(value))
}

/// A number, in quotes or not.
fn real(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// A count, however a tool that rewrote the trace has spelled it.
pub(super) fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| real(value).filter(|&real| real >= 0.0).map(|real| real as u64))
}

pub(super) fn count(value: &Value) -> u64 {
    number(value).unwrap_or(0)
}

pub(super) fn small(value: &Value) -> Option<u32> {
    number(value)?.try_into().ok()
}
