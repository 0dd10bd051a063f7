//! Words the first line of an explanation, which says what to do.

use lanecast_advisor::{
    Explanation, Finding, FindingKind, HostShare, PathShare, Rewrite, WaitedFor,
};
use lanecast_model::Time;

use crate::text::{count, percent};

/// With this share of the time unexplained, finding nothing says little.
const MUCH_UNEXPLAINED: f64 = 0.1;
const MOSTLY: f64 = 0.5;

pub(super) fn verdict(explanation: &Explanation) -> String {
    let Explanation { findings, plan, total, .. } = explanation;
    let of_kind = |kind| findings.iter().find(|finding| finding.kind == kind);
    let gain = |what: String, after: Time| format!("{what}: from {total} to {after}.");
    let alone = |finding: &Finding| gain(action(finding), *total - finding.saving);
    // A wrong result matters more than a slow one.
    if of_kind(FindingKind::DataRace).is_some() {
        return format!(
            "Fix a data race first: the program takes {total}, and its result may be wrong."
        );
    }
    if let Some(late) =
        of_kind(FindingKind::Straggler).filter(|late| late.saving >= *total - plan.total)
    {
        return alone(late);
    }
    match &plan.steps[..] {
        [] => findings.first().map_or_else(|| without_findings(explanation), alone),
        [only] => gain(action(&only.finding), plan.total),
        [first, others @ ..] => gain(
            format!("{}, and make {}", action(&first.finding), count(others.len(), "more change")),
            plan.total,
        ),
    }
}

/// What to do about `finding`, in a few words.
pub(super) fn action(finding: &Finding) -> String {
    let Some(rewrite) = finding.rewrite else {
        return match finding.ranks.first() {
            Some(rank) => format!("Speed up rank {rank}"),
            None => "Order the operations that race".into(),
        };
    };
    let action = match rewrite {
        Rewrite::Pinned => "Pin the host's memory",
        Rewrite::Graph => "Launch the kernels as a graph",
        Rewrite::Prefetch => "Copy the inputs ahead",
        Rewrite::Overlap => "Copy beside the kernels",
        Rewrite::MergeCopies => "Merge the small copies",
        Rewrite::BatchCopies => "Batch the small copies",
        Rewrite::SplitBatches => "Copy each block by its own call",
        Rewrite::BlocksByKernel => "Move the blocks with one kernel",
        Rewrite::CopyByKernel => "Move the small data with a kernel",
        Rewrite::OwnStream => "Leave the default stream",
        Rewrite::DepthFirst => "Issue the work chunk by chunk",
        Rewrite::BreadthFirst => "Issue to the streams in turn",
        Rewrite::DeferReads => "Read results back later",
        Rewrite::DropSyncs => "Drop the needless waits",
        Rewrite::ReuseBuffers => "Allocate memory once",
        Rewrite::WarmUp => "Warm the program up",
        Rewrite::ReadyData => "Load data with more workers",
        Rewrite::WholeWaves => "Size the grid to whole waves",
        Rewrite::MoreQueues => "Allow more hardware queues",
        Rewrite::OwnLinks => "Use GPUs that share no link",
        Rewrite::IndependentDirections => "Avoid copying both ways at once",
    };
    action.into()
}

/// That time, if it is a large share.
pub(super) fn waiting_for_absent_ranks(explanation: &Explanation) -> Option<Time> {
    let absent = spent_on(WaitedFor::AbsentRanks, &explanation.critical_path);
    (absent > explanation.total.scaled(MUCH_UNEXPLAINED)).then_some(absent)
}

/// It gives the reason if the time does not go on the GPU's work.
fn without_findings(
    Explanation { critical_path, host, total, left_out, .. }: &Explanation,
) -> String {
    if !left_out.is_empty() {
        return format!("Found no change that is safe and fits. The program takes {total}.");
    }
    let spent_on = |cause| spent_on(cause, critical_path);
    let amount = |time: Time| format!("{time} of {total} ({})", percent(time, *total));
    let unexplained = spent_on(WaitedFor::Unexplained);
    if unexplained > total.scaled(MUCH_UNEXPLAINED) {
        return format!(
            "Cannot tell what to change: the trace leaves {} unexplained.",
            amount(unexplained)
        );
    }
    let on_host = WaitedFor::ON_THE_HOST;
    let waiting: Time = on_host.into_iter().map(spent_on).sum();
    if waiting <= total.scaled(MOSTLY) {
        return format!("Found nothing to change. The program takes {total}.");
    }
    let largest = on_host.into_iter().max_by_key(|&cause| spent_on(cause));
    let most = match (largest, host.first()) {
        (Some(WaitedFor::HostWork), Some(share)) if share.name != HostShare::UNNAMED => {
            share.name.clone()
        }
        (cause, _) => cause.map(|cause| cause.to_string()).unwrap_or_default(),
    };
    format!("Shorten the host's time in {most}: the GPU waits {} for the host.", amount(waiting))
}

fn spent_on(cause: WaitedFor, path: &[PathShare]) -> Time {
    path.iter().find(|share| share.waited_for == cause).map_or(Time::ZERO, |share| share.time)
}
