//! A finding names something to change in a program, and what that saves.

use lanecast_model::{
    DeviceOp, Framework, Op, Profile, Schedule, Site, Time, TraceDetail, json, keywords,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::sources::Source;
use crate::Rewrite;

keywords! {
    /// The kinds of thing that [`explain`](super::explain) finds.
    pub enum FindingKind as "finding" {
        /// Copies from or to memory that is not pinned.
        PageableCopy,
        /// The legacy default stream holds other streams up.
        DefaultStream,
        /// A small copy waits for the engine behind a large one.
        CopyBehindCopy,
        /// Independent streams wait for each other in a hardware queue.
        SharedQueue,
        /// Launches cost more than the kernels can hide.
        LaunchBound,
        /// Copies are too small to be worth a call each.
        SmallCopies,
        /// Another order of the same calls would overlap better.
        IssueOrder,
        /// The host waits for results that it does not use.
        NeedlessSync,
        /// A grid's last wave leaves most of the GPU idle.
        PartialWave,
        /// Transfers that could run side by side share one link.
        SharedLink,
        /// Operations touch the same memory in no fixed order.
        DataRace,
        /// Code is loaded or compiled, which happens only on its first use.
        FirstUse,
        /// The GPU waits for data to be made.
        InputPipeline,
        /// Reading results back keeps the host from running ahead of the GPU.
        HostStall,
        /// Allocating and freeing memory holds the host up, and makes it wait for the GPU.
        AllocationStall,
        /// Some ranks come late to their collectives, and the others wait for them.
        Straggler,
    }
}

impl FindingKind {
    /// Why `schedule` could not show this fault even if its program had it.
    pub fn why_unseen(self, schedule: &Schedule, profile: &Profile) -> Option<&'static str> {
        let names_buffers =
            || schedule.written_ops().filter_map(Op::work).any(DeviceOp::names_buffers);
        let detail = schedule.source.and_then(|source| source.trace);
        let is_users_grid = schedule.framework() == Framework::Cuda;
        if self == Self::DataRace && !names_buffers() {
            Some("no operation says which buffers it reads and writes, which a trace never does")
        } else if self == Self::InputPipeline && detail == Some(TraceDetail::Calls) {
            Some("the trace has no operators or ranges; record it with ProfilerActivity.CPU")
        } else if self == Self::PartialWave && is_users_grid && profile.source.guesses_gpu() {
            Some("the trace does not say which GPU it is from; name that with --profile")
        } else if self == Self::SharedQueue && profile.source.guesses("queues.count") {
            Some("the number of queues is only guessed; give it with --set queues.count=N")
        } else if self == Self::Straggler && detail.is_some() && !schedule.is_job() {
            Some("the trace is of one rank; give the folder of all ranks' traces")
        } else {
            None
        }
    }
}

/// Something to change in a program.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Finding {
    pub kind: FindingKind,
    /// What the change saves when it is simulated. Curing a race saves nothing.
    #[serde(rename = "saving_us", with = "json::Micros")]
    pub saving: Time,
    /// The first few operations concerned, each with its origin, or else its place in the file.
    pub operations: Vec<String>,
    /// How many operations of the schedule are concerned.
    pub operation_count: usize,
    /// All of them. For a step of a plan, they are in the schedule after the steps before it.
    #[serde(skip)]
    pub sites: Vec<Site>,
    /// Where in the program they come from, the commonest place first.
    pub sources: Vec<Source>,
    /// For a straggler, the late ranks, the latest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ranks: Vec<u32>,
    /// Why time is lost.
    pub cause: String,
    /// What to change, in the terms of the program's framework.
    pub change: String,
    /// The lines that make the change, with placeholders for the program's own names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// What to make sure of, where the schedule cannot show that the change is safe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// The rewrite that makes the change. A race and a straggler have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rewrite: Option<Rewrite>,
}
