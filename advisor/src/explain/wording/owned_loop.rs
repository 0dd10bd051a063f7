//! Words changes for a program whose loop a library runs. Its user cannot edit that loop, so each
//! change names the library's settings. `benches/advice/owned_loops.py` tries them.

use lanecast_model::{LoopOwner, Op, Purpose, Schedule};

use super::{
    outcome::{SAME_BATCHES, Wording},
    pytorch,
};
use crate::{Rewrite, fix::graph::Capturable};

const LIGHTNINGS_LOADER: &str =
    "the DataLoader that you give to trainer.fit, or return from train_dataloader";
const ROUNDS_DIFFERENTLY: &str = "Compiled kernels round differently, so the losses change a little: if they must stay the same to the last bit, leave this step out.";
const PREFETCHING_HOOK: &str = "\
import lanecast.torch

def transfer_batch_to_device(self, batch, device, dataloader_idx):
    return lanecast.torch.prefetched(batch, device=device)[0]
";

pub(super) fn wording(
    owner: LoopOwner,
    rewrite: Rewrite,
    concerned: &[&Op],
    schedule: &Schedule,
) -> Wording {
    let in_users_code = |ops: &[&Op]| pytorch::wording(rewrite, ops, schedule);
    let (of_loop, of_user): (Vec<&Op>, Vec<&Op>) =
        concerned.iter().partition(|op| op.is_loop_code());
    let is_generating = || Capturable::of(schedule) == Capturable::GeneratingModel;
    if rewrite == Rewrite::WarmUp || (rewrite == Rewrite::Graph && is_generating()) {
        in_users_code(concerned)
    } else if matches!(rewrite, Rewrite::Graph | Rewrite::ReadyData) || of_user.is_empty() {
        setting(owner, rewrite, &of_loop)
    } else if of_loop.is_empty() {
        in_users_code(concerned)
    } else {
        setting(owner, rewrite, &of_loop).and(in_users_code(&of_user))
    }
}

/// The setting that changes `of_loop`, which are the operations of the loop's own code.
fn setting(owner: LoopOwner, rewrite: Rewrite, of_loop: &[&Op]) -> Wording {
    use LoopOwner::{Lightning, Transformers};
    let change = match (owner, rewrite) {
        _ if rewrite.changes_machine() => return Wording::Same,
        (_, Rewrite::Pinned) if !moves_batches(of_loop) => return Wording::Impossible,

        (Lightning, Rewrite::ReadyData) => format!("Raise num_workers of {LIGHTNINGS_LOADER}. {SAME_BATCHES}"),
        (Lightning, Rewrite::Pinned) => format!("Set pin_memory=True in {LIGHTNINGS_LOADER}. Lightning then moves each batch without waiting."),
        (Lightning, Rewrite::DeferReads) => "Lightning's progress bar and logger read what you pass to self.log. Give the Trainer callbacks=[TQDMProgressBar(refresh_rate=50)] and log_every_n_steps=50, so that they do so less often.".into(),
        (Lightning, Rewrite::Graph) => format!("Give trainer.fit torch.compile(module, mode=\"reduce-overhead\") in place of your LightningModule. {ROUNDS_DIFFERENTLY}"),
        (Lightning, Rewrite::Prefetch) => {
            let change = "Add the method below to your LightningModule. It copies each batch beside the kernels of the step before.";
            return Wording::safe(change, Some(PREFETCHING_HOOK));
        }

        (Transformers, Rewrite::ReadyData) => format!("Raise dataloader_num_workers in TrainingArguments. {SAME_BATCHES}"),
        (Transformers, Rewrite::Pinned) => "Give TrainingArguments dataloader_pin_memory=True.".into(),
        (Transformers, Rewrite::DeferReads) => "Give TrainingArguments logging_nan_inf_filter=False, and a logging_steps of 50 or more. The training stays the same, but a loss that is NaN then shows in the log.".into(),
        (Transformers, Rewrite::DropSyncs) => "Give TrainingArguments accelerator_config={\"non_blocking\": True}, so that the Trainer does not wait for each batch's copy.".into(),
        (Transformers, Rewrite::ReuseBuffers) => "Leave torch_empty_cache_steps out of TrainingArguments.".into(),
        (Transformers, Rewrite::Graph) => format!("Give TrainingArguments torch_compile=True and torch_compile_mode=\"reduce-overhead\". {ROUNDS_DIFFERENTLY}"),

        (Lightning | Transformers, _) => return Wording::Impossible,
    };
    Wording::safe(change, None)
}

/// No setting pins the values that a loop reads back.
fn moves_batches(of_loop: &[&Op]) -> bool {
    of_loop.iter().filter_map(|op| op.work()).any(|work| work.purpose() == Purpose::Input)
}
