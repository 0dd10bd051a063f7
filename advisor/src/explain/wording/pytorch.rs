//! Words changes in PyTorch's terms. Each must keep the program's values when it is followed to the
//! letter.

use lanecast_model::{Op, Purpose, Reader, Schedule, Task, TraceDetail};

use super::outcome::Wording;
use crate::{
    Rewrite,
    fix::{defer::SCALAR, graph::Capturable, is_loading_data},
};

const GRAPHED: &str = "step = lanecast.torch.graphed(step)";
const PREFETCHED: &str = "x, y = lanecast.torch.prefetched(x, y, device=device)";
const SEND_BACK: &str = "lanecast.torch.send_back(result, out)";
const COPIED_TOGETHER: &str = "tensors = lanecast.torch.copied_together(tensors, device)";

const WHEN_NOT_TO_BLOCK: &str =
    "Add non_blocking=True only where the host never refills the source.";
const HOW_TO_PREFETCH: &str = "Replace each step's x.to(device) and y.to(device) with one call of prefetched, below, which copies them beside the kernels.";
const SOURCES_FROM_THE_GPU: &str = "If a source is filled from the GPU, fill it with lanecast.torch.send_back(result, source), so that prefetched waits for it.";
const HOW_TO_SEND_BACK: &str = "Replace each out.copy_(result) with send_back, below. Call torch.cuda.synchronize() before anything but prefetched or send_back uses an out.";

pub(super) fn wording(rewrite: Rewrite, concerned: &[&Op], schedule: &Schedule) -> Wording {
    let has =
        |purpose| concerned.iter().filter_map(|op| op.work()).any(|work| work.purpose() == purpose);
    match rewrite {
        Rewrite::Pinned => Wording::text(sentences([
            (
                has(Purpose::Input) && may_have_loader(schedule),
                "Give a DataLoader pin_memory=True, which saves less if it has no workers.",
            ),
            (
                has(Purpose::Input),
                "Pin a tensor that you keep with tensor = tensor.pin_memory(), before you take any view or NumPy array of it.",
            ),
            (has(Purpose::Input), WHEN_NOT_TO_BLOCK),
            (
                has(Purpose::Output),
                "Read results into a tensor that you keep, out = torch.empty(result.shape, dtype=result.dtype, pin_memory=True), with out.copy_(result), which waits for the copy. The next copy overwrites out, so give each result that you keep an out of its own.",
            ),
        ])),
        Rewrite::Graph => how_to_capture(schedule),
        Rewrite::Prefetch => calling(
            &[PREFETCHED],
            sentences([
                (true, HOW_TO_PREFETCH),
                (true, WHEN_NOT_TO_BLOCK),
                (has(Purpose::Output), SOURCES_FROM_THE_GPU),
            ]),
        ),
        Rewrite::Overlap if has(Purpose::Input) => calling(
            &[PREFETCHED, SEND_BACK],
            format!("{HOW_TO_PREFETCH} {WHEN_NOT_TO_BLOCK} {HOW_TO_SEND_BACK}"),
        ),
        Rewrite::Overlap => calling(&[SEND_BACK], HOW_TO_SEND_BACK),
        Rewrite::DeferReads => how_to_defer(concerned),
        Rewrite::DropSyncs => Wording::text(format!(
            "Take torch.cuda.synchronize() out of the loop, unless the host goes on to read or refill memory that a non_blocking copy uses. Where it ordered two streams, put stream.wait_stream(other) in its place. Create constants on the GPU once, before the loop. A copy with .to(device) waits too. {WHEN_NOT_TO_BLOCK}"
        )),
        Rewrite::MergeCopies => calling(
            &[COPIED_TOGETHER],
            "Collect the small tensors in a list, with a clone of any that changes before they are moved. Move them with one call of copied_together, below, which keeps each one's type and shape.",
        ),
        Rewrite::ReuseBuffers => Wording::text(
            "Let PyTorch keep the memory that it has cached: take torch.cuda.empty_cache() out of the loop, and run a few steps before you record. If shapes vary, set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
        ),
        Rewrite::WarmUp => Wording::text(
            "Record a later step than the first few. If torch.compile compiles again, TORCH_LOGS=recompiles says why.",
        ),
        Rewrite::OwnStream => Wording::text(
            "Make side = torch.cuda.Stream() once, and run this work under torch.cuda.stream(side). Before it, call side.wait_stream(other) for each stream whose data it uses. Call other.wait_stream(side) before another stream uses its results, and before you change or free its inputs.",
        ),
        Rewrite::BatchCopies | Rewrite::CopyByKernel | Rewrite::WholeWaves => Wording::Impossible,
        Rewrite::ReadyData
        | Rewrite::SplitBatches
        | Rewrite::BlocksByKernel
        | Rewrite::DepthFirst
        | Rewrite::BreadthFirst
        | Rewrite::MoreQueues
        | Rewrite::OwnLinks
        | Rewrite::IndependentDirections => Wording::Same,
    }
}

/// A trace without operators cannot show one.
fn may_have_loader(schedule: &Schedule) -> bool {
    let detail = schedule.source.and_then(|source| source.trace);
    detail == Some(TraceDetail::Calls) || schedule.written_ops().any(is_loading_data)
}

fn how_to_capture(schedule: &Schedule) -> Wording {
    match Capturable::of(schedule) {
        Capturable::CompiledCode => Wording::safe(
            "Give torch.compile mode=\"reduce-overhead\", which runs the compiled code as graphs. The next call overwrites its outputs, so clone each one that you keep.",
            None,
        ),
        Capturable::GeneratingModel => Wording::safe(
            "Give Transformers' generate() cache_implementation=\"static\". Its first call then compiles the model, and later ones run it as a graph. Compiled kernels round differently, which can tip a close choice of token: if the text must stay the same to the letter, leave this step out.",
            None,
        ),
        Capturable::Everything => {
            let task = schedule.source.and_then(|source| source.task);
            let change = sentences([
                (
                    true,
                    "Put one step's work in a function that takes and returns tensors, and wrap it once with graphed, below.",
                ),
                (
                    task == Some(Task::Training),
                    "Take in zero_grad, autocast, backward and the calls of the optimiser, the scaler and the scheduler, as they are.",
                ),
                (
                    task == Some(Task::Decoding),
                    "If a cache grows with each token, give it a fixed size, and pass the position as a tensor.",
                ),
                (true, "Leave loading, .item() and logging outside."),
            ]);
            Wording::safe(change, Some(&with_import(&[GRAPHED])))
        }
    }
}

fn how_to_defer(reads: &[&Op]) -> Wording {
    let is_asked_for = |op: &&Op| op.copy().is_none_or(|copy| copy.reader == Reader::Program);
    let is_scalar = |op: &&Op| op.copy().is_some_and(|copy| copy.bytes <= SCALAR);
    Wording::text(sentences([
        (
            reads.iter().any(|op| is_asked_for(op) && is_scalar(op)),
            "Keep each value that the loop only collects on the GPU, in a list of its own: in place of value.item(), values.append(value.detach().clone()), and torch.stack(values).tolist() after the loop.",
        ),
        (
            reads.iter().any(|op| is_asked_for(op) && !is_scalar(op)),
            "Give each result its own pinned out of the same type, copy with out.copy_(result, non_blocking=True), and call torch.cuda.synchronize() before the host uses any.",
        ),
        (
            !reads.iter().all(is_asked_for),
            "An `if` on a tensor, a boolean mask and nonzero() read a value too. Where one only chooses between two finite values, use torch.where. One that ends the loop or sets a shape must stay.",
        ),
    ]))
}

/// A change that is made by `lines`, which call `lanecast.torch`.
fn calling(lines: &[&str], change: impl Into<String>) -> Wording {
    Wording::Own { change: change.into(), code: Some(with_import(lines)), needs_check: true }
}

fn with_import(lines: &[&str]) -> String {
    format!("import lanecast.torch\n{}\n", lines.join("\n"))
}

/// Those that apply.
fn sentences<const N: usize>(all: [(bool, &str); N]) -> String {
    let apply: Vec<&str> =
        all.into_iter().filter(|&(applies, _)| applies).map(|(_, text)| text).collect();
    apply.join(" ")
}
