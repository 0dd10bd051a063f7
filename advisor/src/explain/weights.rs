//! Notices a trace that streams a model's weights, for which there is a better plan than any one fix.
//!
//! Weights come in many large copies, each for only a few products, and little goes back. A batch of
//! inputs goes through a whole model, and a chunk of data gives a result of its own.

use lanecast_model::{Bytes, Direction, Framework, KernelKind, Op, Role, Schedule, json};
use schemars::JsonSchema;
use serde::Serialize;

const LARGE: Bytes = Bytes::mib(1);
const FEWEST_COPIES: usize = 6;
/// A model that is moved to the GPU once makes a single round.
const FEWEST_ROUNDS: usize = 3;
/// No common layer has more, and few whole models have so few.
const MOST_PRODUCTS_FOR_A_COPY: usize = 16;

/// Copies that look like those of a model's weights.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct StreamedWeights {
    pub copies: usize,
    #[serde(with = "json::ByteCount")]
    pub bytes: Bytes,
    /// What to use for them, in the terms of the program's framework.
    pub change: &'static str,
}

/// Some large copies to the GPU, and the products up to the next.
#[derive(Default)]
struct Round {
    copies: usize,
    bytes: Bytes,
    products: usize,
}

impl StreamedWeights {
    pub(super) fn of(schedule: &Schedule) -> Option<Self> {
        let is_fed = |op: &Op| matches!(op.role(), Some(Role::Loader | Role::LoaderWithWorkers));
        if !schedule.is_traced() || schedule.written_ops().any(is_fed) {
            return None;
        }
        let rounds = rounds(schedule);
        let is_layer = |round: &&Round| {
            (1..=MOST_PRODUCTS_FOR_A_COPY * round.copies).contains(&round.products)
        };
        let layers = || rounds.iter().filter(is_layer);
        let (copies, bytes) =
            (layers().map(|round| round.copies).sum(), layers().map(|round| round.bytes).sum());

        let all_bytes: Bytes = rounds.iter().map(|round| round.bytes).sum();
        let copies_back = schedule.written_ops().filter_map(Op::copy);
        let results = copies_back.filter(|copy| copy.direction == Direction::DeviceToHost).count();
        let recurs = copies >= FEWEST_COPIES && layers().count() >= FEWEST_ROUNDS;
        let streams = recurs && copies > 2 * results && bytes * 2 > all_bytes;
        streams.then(|| Self { copies, bytes, change: change(schedule.framework()) })
    }
}

fn rounds(schedule: &Schedule) -> Vec<Round> {
    let (mut rounds, mut round) = (Vec::new(), Round::default());
    for op in schedule.written_ops().filter(|op| !op.is_one_off()) {
        let class = op.kernel().and_then(|kernel| kernel.class.as_deref());
        round.products += usize::from(class.is_some_and(|class| {
            class.kind.multiplies() || class.kind == KernelKind::NarrowProduct
        }));
        let Some(copy) = op.copy() else { continue };
        if copy.direction == Direction::HostToDevice && copy.bytes >= LARGE {
            if round.products > 0 {
                rounds.push(std::mem::take(&mut round));
            }
            round.copies += 1;
            round.bytes = round.bytes + copy.bytes;
        }
    }
    rounds.push(round);
    rounds
}

fn change(framework: Framework) -> &'static str {
    match framework {
        Framework::PyTorch => {
            "`lanecast.torch.offload(model, *example, device_memory=CAP)` keeps the best layers on the GPU, and copies the others ahead. Use it in place of other offloading. `lanecast offload` plans the same from a layer file."
        }
        Framework::Cuda | Framework::Jax => {
            "`lanecast offload` chooses the layers to keep on the GPU under a cap, and how far ahead to copy the others."
        }
    }
}
