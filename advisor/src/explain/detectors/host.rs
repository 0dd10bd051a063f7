//! Findings about the host's calls.

use lanecast_model::{Op, Time, Unit};

use super::{
    FindingKind,
    evidence::{Evidence, Proposal},
};
use crate::{
    Rewrite,
    explain::wording::SAME_BATCHES,
    fix::{defer, is_first_use, is_loading_data, loader::waits_for_workers, syncs},
};

/// A worker is slower than the main process: it shares its core, and writes to shared memory.
const WORKER_SLOWDOWN: f64 = 2.0;
const MOST_WORKERS: f64 = 256.0;

pub(super) fn launch_bound(evidence: &Evidence) -> Vec<Proposal> {
    let profile = evidence.profile;
    vec![Proposal {
        kind: FindingKind::LaunchBound,
        sites: evidence.sites_where(Op::is_launch),
        cause: format!(
            "Each launch costs the host {} and the code around it, and leaves a gap of {}; the kernels are too short to hide that.",
            profile.host.kernel, profile.kernel.latency
        ),
        change: "Capture the launches in a graph with cudaStreamBeginCapture, and launch that in their place. A graph keeps the arguments, addresses and grids of its capture, and runs none of the host's code between them. So keep each value that changes, such as a step number or a seed, in device memory, and capture again when a pointer or a size changes.".into(),
        aside: None,
        fix: Rewrite::Graph,
    }]
}

pub(super) fn needless_sync(evidence: &Evidence) -> Vec<Proposal> {
    vec![Proposal {
        kind: FindingKind::NeedlessSync,
        sites: syncs::needless(evidence.schedule).unwrap_or_default(),
        cause: "The host waits for the GPU and then uses no result, so the GPU runs dry before the next call.".into(),
        change: "Drop the synchronisation and use cudaMemcpyAsync, unless the host goes on to read or refill memory that the GPU uses. Where it ordered two streams, use cudaStreamWaitEvent.".into(),
        aside: None,
        fix: Rewrite::DropSyncs,
    }]
}

pub(super) fn stall(evidence: &Evidence) -> Vec<Proposal> {
    let reads = defer::stalling(evidence.schedule).unwrap_or_default();
    vec![Proposal {
        kind: FindingKind::HostStall,
        sites: reads.iter().map(|read| read.copy).collect(),
        cause: "Each read-back holds the host until the GPU has caught up. The GPU then idles while the host prepares more work.".into(),
        change: "Give each result that the loop only collects its own place in pinned memory, copy it with cudaMemcpyAsync in the stream that makes it, and call cudaStreamSynchronize once before you read any.".into(),
        aside: None,
        fix: Rewrite::DeferReads,
    }]
}

pub(super) fn allocation_stall(evidence: &Evidence) -> Vec<Proposal> {
    vec![Proposal {
        kind: FindingKind::AllocationStall,
        sites: evidence.sites_where(|op| op.buffer_call().is_some()),
        cause: "Allocating and pinning memory are slow calls, and freeing or unpinning it also waits for all of the GPU's work.".into(),
        change: "Allocate and pin each buffer once, before the loop, and free it after. Freeing also waited for the GPU, so wait with an event before the host or another stream uses a buffer again, and clear any that must start at zero. If sizes vary, use cudaMallocAsync and raise the pool's cudaMemPoolAttrReleaseThreshold.".into(),
        aside: None,
        fix: Rewrite::ReuseBuffers,
    }]
}

pub(super) fn first_use(evidence: &Evidence) -> Vec<Proposal> {
    vec![Proposal {
        kind: FindingKind::FirstUse,
        sites: evidence.sites_where(is_first_use),
        cause: "Code was loaded or compiled while the trace was recorded. A process does that once, when it first uses the code.".into(),
        change: "Record a later step than the first few. If the first run is what matters, build for this GPU's architecture, or keep the compiler's cache between runs (CUDA_CACHE_PATH).".into(),
        aside: None,
        fix: Rewrite::WarmUp,
    }]
}

pub(super) fn input_pipeline(evidence: &Evidence) -> Vec<Proposal> {
    vec![Proposal {
        kind: FindingKind::InputPipeline,
        sites: evidence.sites_where(is_loading_data),
        cause: "The GPU runs dry while the host waits for the DataLoader's next batch.".into(),
        change: format!("Give the DataLoader more num_workers. {SAME_BATCHES}"),
        aside: Some(format!(
            "It needs about {}, each with a core. The saving is the most that they could give.",
            workers_needed(evidence)
        )),
        fix: Rewrite::ReadyData,
    }]
}

fn workers_needed(Evidence { ops, timeline, .. }: &Evidence) -> String {
    let skips = &timeline.skips;
    let host_spans_in = |applies: fn(&Op) -> bool| {
        timeline
            .host
            .iter()
            .filter(move |span| span.site.is_some_and(|site| applies(ops[site.index()])))
    };
    let kernels = timeline.spans.iter().filter(|span| span.unit == Unit::Sms);
    let computing: Time = kernels.map(|span| skips.weigh(span.start..span.end)).sum();
    let times_slower = |loading: Time| loading.ratio(computing).clamp(2.0, MOST_WORKERS).ceil();
    // Workers that are waited for have been busy from the start.
    match host_spans_in(waits_for_workers).map(|span| skips.weigh(Time::ZERO..span.end)).max() {
        Some(last_batch) => format!("{} times as many workers", times_slower(last_batch)),
        None => {
            let loading: Time =
                host_spans_in(is_loading_data).map(|span| skips.weigh(span.start..span.end)).sum();
            format!("{} workers", times_slower(loading.scaled(WORKER_SLOWDOWN)))
        }
    }
}
