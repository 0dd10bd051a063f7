//! Compares the three ways to move scattered blocks between the host and a GPU.

use std::collections::BTreeMap;

use lanecast_model::{
    Bytes, Direction, Memory, Op, Profile, Schedule, Time, Transfer, json, keywords, simulate,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::prices::Prices;
use crate::{
    Rewrite,
    fix::{blocks, merge},
};

/// Fewer copies in a row are a step's few inputs, and not the blocks of a cache.
const FEWEST_BLOCKS: u64 = 16;
/// The sizes of block that are compared, as powers of two.
const SIZES: std::ops::RangeInclusive<u32> = 8..=22;

keywords! {
    /// How scattered blocks are moved.
    pub enum Way as "way" {
        /// One `cudaMemcpyAsync` each.
        Calls,
        /// One `cudaMemcpyBatchAsync`.
        Batch,
        /// One kernel that reads or writes the host's memory.
        Kernel,
    }
}

impl Way {
    pub const ALL: [Self; 3] = [Self::Calls, Self::Batch, Self::Kernel];

    pub fn rewrite(self) -> Rewrite {
        match self {
            Self::Calls => Rewrite::SplitBatches,
            Self::Batch => Rewrite::BatchCopies,
            Self::Kernel => Rewrite::BlocksByKernel,
        }
    }
}

/// What each way would make of a program's blocks.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Blocks {
    /// The whole program's time if all of its blocks went each way that is safe.
    pub program: Vec<WayTime>,
    /// For each direction and kind of memory, the move that has most blocks.
    pub moves: Vec<BlockMove>,
}

/// Blocks that are moved together.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct BlockMove {
    pub direction: Direction,
    /// `pinned` or `pageable`.
    // The results' schema has another part of this type's name.
    #[schemars(with = "String")]
    pub memory: Memory,
    pub count: u64,
    /// The mean size.
    #[serde(with = "json::ByteCount")]
    pub block_bytes: Bytes,
    /// The way that the program has.
    pub way: Way,
    /// What each possible way takes for this move alone, on an idle GPU.
    pub alone: Vec<WayTime>,
    /// The quickest way for as many blocks, from each size on.
    pub best_by_size: Vec<BestWay>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct WayTime {
    pub way: Way,
    #[serde(rename = "time_us", with = "json::Micros")]
    pub time: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct BestWay {
    #[serde(with = "json::ByteCount")]
    pub from_bytes: Bytes,
    pub way: Way,
}

impl Blocks {
    pub(super) fn of(prices: &Prices, profile: &Profile) -> Option<Self> {
        let moves = largest_moves(prices.schedule());
        if moves.is_empty() {
            return None;
        }
        let is_possible = |way: &Way| {
            *way != Way::Kernel
                || moves.iter().any(|(batch, _)| blocks::kernels_reach(batch, profile))
        };
        let priced = |way: Way| {
            Some(WayTime { way, time: prices.after(&[way.rewrite()].into()).ok()?.outcome.total })
        };
        let program = Way::ALL.into_iter().filter(is_possible).filter_map(priced).collect();
        let compared = |(batch, way): &(Transfer, Way)| BlockMove {
            direction: batch.direction,
            memory: batch.memory,
            count: batch.arrangement.parts(),
            block_bytes: batch.part(),
            way: *way,
            alone: times_alone(batch, batch.part(), profile),
            best_by_size: best_by_size(batch, profile),
        };
        Some(Self { program, moves: moves.iter().map(compared).collect() })
    }
}

/// Each as a batch, with the way that the program moves it.
fn largest_moves(schedule: &Schedule) -> Vec<(Transfer, Way)> {
    let steady = schedule.written_ops().filter(|op| !op.is_one_off());
    let batched = steady.filter_map(Op::copy).filter(|copy| blocks::is_batch(copy));
    let by_calls = schedule.thread_ops().flat_map(|ops| merge::batches_of(ops, schedule));
    let all = batched.map(|batch| (batch.clone(), Way::Batch));
    let mut largest = BTreeMap::new();
    for (batch, way) in all.chain(by_calls.map(|batch| (batch, Way::Calls))) {
        let (kind, count) = ((batch.direction, batch.memory), batch.arrangement.parts());
        let most = largest
            .get(&kind)
            .map_or(FEWEST_BLOCKS - 1, |(known, _): &(Transfer, _)| known.arrangement.parts());
        if blocks::is_batch(&batch) && count > most {
            largest.insert(kind, (batch, way));
        }
    }
    largest.into_values().collect()
}

/// For a move like `batch`, with blocks of this `size`.
fn times_alone(batch: &Transfer, size: Bytes, profile: &Profile) -> Vec<WayTime> {
    let count = batch.arrangement.parts();
    let batch =
        Transfer::new(1, batch.direction, size * count).with_memory(batch.memory).batched(count);
    let timed = |way| {
        let op: Op = match way {
            Way::Calls => blocks::as_calls(&batch),
            Way::Batch => batch.clone().into(),
            Way::Kernel if blocks::kernels_reach(&batch, profile) => {
                blocks::as_kernel(&batch, profile).into()
            }
            Way::Kernel => return None,
        };
        Some(WayTime { way, time: simulate(&Schedule::new([op]), profile).ok()?.total })
    };
    Way::ALL.into_iter().filter_map(timed).collect()
}

fn best_by_size(batch: &Transfer, profile: &Profile) -> Vec<BestWay> {
    let best_at = |size: u64| {
        let times = times_alone(batch, Bytes::new(size), profile);
        times.into_iter().min_by_key(|timed| timed.time).map(|timed| timed.way)
    };
    let mut changes: Vec<BestWay> = Vec::new();
    for size in SIZES.map(|power| 1 << power) {
        let before = changes.last().map(|change| change.way);
        let Some(way) = best_at(size).filter(|&way| Some(way) != before) else { continue };
        // In steps of a sixteenth, as the model is not good for more.
        let mut between = (9..16).map(|sixteenths| size / 16 * sixteenths);
        let from =
            before.map_or(0, |_| between.find(|&at| best_at(at) == Some(way)).unwrap_or(size));
        changes.push(BestWay { from_bytes: Bytes::new(from), way });
    }
    changes
}
