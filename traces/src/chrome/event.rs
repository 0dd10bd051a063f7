//! Reads one event.

use std::{
    borrow::Cow,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    ops::Range,
    sync::LazyLock,
};

use serde::Deserialize;

use super::field::Field;
use crate::recording::{interval, thread_of};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 't")]
pub(super) struct Event<'t> {
    #[serde(borrow)]
    pub(super) ph: Cow<'t, str>,
    #[serde(borrow)]
    pub(super) cat: Cow<'t, str>,
    #[serde(borrow)]
    pub(super) name: Cow<'t, str>,
    pub(super) pid: Field<'t>,
    pub(super) tid: Field<'t>,
    ts: Field<'t>,
    dur: Field<'t>,
    args: Option<Box<Arguments<'t>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 't")]
pub(super) struct Arguments<'t> {
    pub(super) correlation: Field<'t>,
    /// CUPTI's number for a function.
    pub(super) cbid: Field<'t>,
    pub(super) device: Field<'t>,
    pub(super) stream: Field<'t>,
    pub(super) bytes: Field<'t>,
    pub(super) grid: Field<'t>,
    pub(super) block: Field<'t>,
    #[serde(rename = "registers per thread")]
    pub(super) registers: Field<'t>,
    #[serde(rename = "shared memory")]
    pub(super) shared_memory: Field<'t>,
    #[serde(rename = "fromDevice")]
    pub(super) from_device: Field<'t>,
    #[serde(rename = "inDevice")]
    pub(super) in_device: Field<'t>,
    #[serde(rename = "toDevice")]
    pub(super) to_device: Field<'t>,
    pub(super) wait_on_stream: Field<'t>,
    pub(super) wait_on_cuda_event_record_corr_id: Field<'t>,
    #[serde(rename = "Input Dims")]
    pub(super) input_dims: Field<'t>,
    #[serde(rename = "Input type")]
    pub(super) input_types: Field<'t>,
    #[serde(rename = "Concrete Inputs")]
    pub(super) concrete_inputs: Field<'t>,
    #[serde(rename = "Total Allocated")]
    pub(super) total_allocated: Field<'t>,
    #[serde(rename = "Device Type")]
    pub(super) device_type: Field<'t>,
    #[serde(rename = "Device Id")]
    pub(super) device_id: Field<'t>,
    #[serde(rename = "Collective name")]
    pub(super) collective: Field<'t>,
    #[serde(rename = "In msg nelems")]
    pub(super) elements_in: Field<'t>,
    #[serde(rename = "Out msg nelems")]
    pub(super) elements_out: Field<'t>,
    #[serde(rename = "Group size")]
    pub(super) group_size: Field<'t>,
    #[serde(rename = "Process Group Name")]
    pub(super) group_name: Field<'t>,
    #[serde(rename = "Process Group Ranks")]
    pub(super) group_ranks: Field<'t>,
    pub(super) dtype: Field<'t>,
    // The rest are JAX's.
    pub(super) name: Field<'t>,
    pub(super) correlation_id: Field<'t>,
    pub(super) kernel_details: Field<'t>,
    pub(super) memcpy_details: Field<'t>,
    pub(super) memset_details: Field<'t>,
}

impl<'t> Event<'t> {
    pub(super) fn is_timed(&self) -> bool {
        self.ts.is_given() && self.dur.is_given()
    }

    pub(super) fn time(&self) -> Range<i64> {
        let nanos = |micros: Field| (micros.real().unwrap_or(0.0) * 1e3).round() as i64;
        interval(nanos(self.ts), nanos(self.dur))
    }

    /// The row that a viewer shows it in: a host's process, or a GPU.
    pub(super) fn process(&self) -> u32 {
        identifier(self.pid) as u32
    }

    pub(super) fn thread(&self) -> u64 {
        thread_of(self.process(), identifier(self.tid) as u32)
    }

    pub(super) fn arguments(&self) -> &Arguments<'t> {
        static NONE: LazyLock<Arguments> = LazyLock::new(Arguments::default);
        self.args.as_deref().unwrap_or(&NONE)
    }
}

/// Some versions write a number as text for some events, and tools that merge traces add a label.
fn identifier(field: Field) -> u64 {
    field.number().unwrap_or_else(|| {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(field.spelling())
    })
}
