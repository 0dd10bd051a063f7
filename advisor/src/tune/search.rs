//! Lists the plans that a search tries.

use std::collections::{BTreeSet, HashSet};

use lanecast_model::{Bytes, Error, Kernel, Profile, Time, limits};

use super::{
    arrays::Place,
    choices::{Buffering, Order},
    parts::{Part, Route},
    pipeline::Pipeline,
    plan::Plan,
};

const USUAL_STREAMS: [u32; 7] = [1, 2, 3, 4, 8, 16, 32];
const USUAL_MOST_CHUNKS: u64 = 1024;
/// A chunk smaller than a page is all overhead.
const SMALLEST_CHUNK: u64 = 4096;
/// Staged chunks are best about as large as the host's caches, however many that makes.
const SMALLEST_STAGED_CHUNK: Bytes = Bytes::mib(2);
/// Where the host stages, it is the limit, and a few buffers keep it busy.
const MOST_STAGED_BUFFERS: u32 = 4;
/// Traced kernels are many, and past this many launches in all a plan is all overhead.
const USUAL_MOST_LAUNCHES: u64 = 1 << 15;
const MOST_CHUNKS: u64 = 1 << 20;
const MOST_STREAMS: u32 = 1024;
const MOST_PLANS: usize = 100_000;

/// What [`tune`](super::tune) tries. A list that is left empty stands for the usual choices.
///
/// These are powers of two for the chunks, 1 to 32 streams, depth and breadth order, no graph and
/// one GPU. The memory is pinned, unless the pipeline says that its arrays are not.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Search {
    pub chunks: Vec<u64>,
    pub chunk_sizes: Vec<Bytes>,
    /// Numbers of streams; for [`Order::Stages`], of buffers.
    pub streams: Vec<u32>,
    pub orders: Vec<Order>,
    pub memory: Vec<Buffering>,
    pub graphs: Vec<bool>,
    pub gpus: Vec<u32>,
    /// Makes each empty list stand for every choice, with sizes between the powers of two.
    pub everything: bool,
}

impl Search {
    pub fn everything() -> Self {
        Self { everything: true, ..Self::default() }
    }

    /// The plans that fit in memory; at least one.
    pub(super) fn plans(&self, pipeline: &Pipeline, profile: &Profile) -> Result<Vec<Plan>, Error> {
        pipeline.check()?;
        profile.check()?;
        self.check(pipeline, profile)?;
        let all_gpus: Vec<u32> = (1..=profile.gpu.count)
            .filter(|n| n.is_power_of_two() || *n == profile.gpu.count)
            .collect();
        let memories = self.memories(pipeline, profile);
        let skewed = pipeline.waits().then_some(Order::Skewed);
        let usual_orders: Vec<Order> = [Order::Depth, Order::Breadth]
            .into_iter()
            .chain(pipeline.prefer)
            .chain(skewed)
            .collect();
        let orders = self.choices(&self.orders, &usual_orders, &[Order::Stages]);
        let graphs = self.choices(&self.graphs, &[false], &[true]);
        let gpus = self.choices(&self.gpus, &[1], &all_gpus[1..]);
        let streams = self.choices(&self.streams, &USUAL_STREAMS, &[6]);
        let sizes = self.sizes(pipeline, profile)?;
        let lengths =
            [memories.len(), orders.len(), graphs.len(), gpus.len(), streams.len(), sizes.len()];
        if lengths.into_iter().fold(1, usize::saturating_mul) > MOST_PLANS {
            return Err(Error::new(format!(
                "the search is over the limit of {MOST_PLANS} candidates"
            )));
        }

        let mut plans: Vec<Plan> =
            memories.iter().map(|&memory| Plan::serial(pipeline, memory, profile)).collect();
        plans = vary(plans, &sizes, |plan, chunk_bytes| Plan {
            chunk_bytes,
            chunks: pipeline.divided().get().div_ceil(chunk_bytes.get()),
            ..plan
        });
        plans = vary(plans, &streams, |plan, streams| Plan { streams, buffers: streams, ..plan });
        plans = vary(plans, &orders, |plan, order| Plan {
            order,
            streams: if order.has_stage_streams() { 3 } else { plan.streams },
            ..plan
        });
        plans = vary(plans, &graphs, |plan, graph| Plan { graph, ..plan });
        plans = vary(plans, &gpus, |plan, gpus| Plan { gpus, ..plan });
        let mut seen = HashSet::new();
        plans.retain(|plan| {
            is_possible(plan, pipeline) && !self.is_redundant(plan) && seen.insert(*plan)
        });
        within_memory(plans, pipeline, profile)
    }

    fn memories(&self, pipeline: &Pipeline, profile: &Profile) -> Vec<Buffering> {
        use Buffering::*;
        if !self.memory.is_empty() {
            return self.memory.clone();
        }
        if pipeline.has_unpinned_arrays() {
            let mut memories =
                if pipeline.is_streamed() { vec![Staged] } else { vec![Pageable, Staged] };
            // Registering pays only over enough runs.
            if pipeline.runs.is_some() && pipeline.has_arrays_in(&[Place::Ordinary]) {
                memories.push(Registered);
            }
            return memories;
        }
        if !pipeline.can_be_pinned(profile) && pipeline.inputs.is_empty() {
            return vec![Staged, Pageable];
        }
        let further: &[Buffering] = if !pipeline.inputs.is_empty() {
            &[]
        } else if pipeline.has_one_time() && pipeline.halo.is_zero() {
            &[Pageable, Staged, ZeroCopy]
        } else {
            // A real kernel may read its input many times, which no time on device memory shows.
            &[Pageable, Staged]
        };
        self.choices(&[], &[Pinned], further)
    }

    fn choices<T: Copy>(&self, given: &[T], usual: &[T], further: &[T]) -> Vec<T> {
        match given {
            [] if self.everything => [usual, further].concat(),
            [] => usual.to_vec(),
            _ => given.to_vec(),
        }
    }

    fn sizes(&self, pipeline: &Pipeline, profile: &Profile) -> Result<Vec<Bytes>, Error> {
        let whole = pipeline.divided().get();
        let is_chosen = !(self.chunks.is_empty() && self.chunk_sizes.is_empty());
        let counts =
            if is_chosen { self.chunks.clone() } else { self.usual_counts(pipeline, profile) };
        let by_count = counts.iter().map(|&count| whole.div_ceil(count));
        let mut sizes: BTreeSet<Bytes> = by_count
            .chain(self.chunk_sizes.iter().map(|size| size.get()))
            .map(|size| {
                Bytes::new(size.min(whole).next_multiple_of(pipeline.align.get()).min(whole))
            })
            .collect();
        let large_enough = sizes.split_off(&pipeline.halo);
        match sizes.last() {
            Some(chunk) if is_chosen => {
                let (halo, most) = (pipeline.halo, whole / pipeline.halo.get());
                let mistake =
                    format!("{halo} is larger than a chunk of {chunk}; use at most {most} chunks");
                Err(Error::new(mistake).at("halo"))
            }
            _ => Ok(large_enough.into_iter().collect()),
        }
    }

    fn usual_counts(&self, pipeline: &Pipeline, profile: &Profile) -> Vec<u64> {
        let usual = match pipeline.traced {
            Some(_) => USUAL_MOST_CHUNKS.min(USUAL_MOST_LAUNCHES / pipeline.launches()),
            None => USUAL_MOST_CHUNKS,
        };
        // Data far larger than the room for it needs more chunks than usual.
        let room = pipeline.device_cap(profile).min(pipeline.pinned_cap(profile));
        let needed =
            ((pipeline.input + pipeline.output).get() / room.get().max(1)).saturating_mul(16);
        let staged = if pipeline.has_unpinned_arrays() {
            pipeline.divided().get() / SMALLEST_STAGED_CHUNK.get()
        } else {
            0
        };
        let most = needed
            .max(staged)
            .clamp(usual, MOST_CHUNKS / 16)
            .min(pipeline.divided().get() / SMALLEST_CHUNK)
            .max(1);
        let steps = if self.everything { 3 } else { 1 };
        let series = (0..).map(|step| (f64::from(step) / f64::from(steps)).exp2().round() as u64);
        let mut counts = Vec::from_iter(series.take_while(|&count| count <= most));
        let items = pipeline.divided().get().div_ceil(pipeline.align.get());
        if pipeline.is_streamed() && items <= 2 * most {
            counts.push(items);
        }
        counts
    }

    /// Whether a simpler plan of the usual choices does exactly the same.
    fn is_redundant(&self, plan: &Plan) -> bool {
        let idle_streams = self.streams.is_empty()
            && plan.buffers > 1
            && u64::from(plan.buffers * plan.gpus) > plan.chunks;
        let idle_gpus = self.gpus.is_empty() && u64::from(plan.gpus) > plan.chunks;
        let one_order = plan.slots() == 1 || plan.memory == Buffering::ZeroCopy;
        let by_host = plan.memory.leaves_data_unpinned();
        let idle_buffers = self.streams.is_empty() && by_host && plan.buffers > MOST_STAGED_BUFFERS;
        idle_streams
            || idle_buffers
            || idle_gpus
            || (self.orders.is_empty() && one_order && plan.order != Order::Depth)
    }

    fn check(&self, pipeline: &Pipeline, profile: &Profile) -> Result<(), Error> {
        let whole = pipeline.divided().get();
        let outside = |what: &str, most: u64| {
            Err(Error::new(format!("the number of {what} must be from 1 to {most}")))
        };
        let counts = self
            .chunk_sizes
            .iter()
            .map(|size| whole.checked_div(size.get()).map_or(0, |count| count.max(1)));
        if counts
            .chain(self.chunks.iter().copied())
            .any(|count| !(1..=MOST_CHUNKS).contains(&count))
        {
            return outside("chunks", MOST_CHUNKS);
        }
        if self.streams.iter().any(|count| !(1..=MOST_STREAMS).contains(count)) {
            return outside("streams", MOST_STREAMS.into());
        }
        if self.gpus.iter().any(|count| !(1..=profile.gpu.count).contains(count)) {
            return outside("GPUs, with this profile,", profile.gpu.count.into())
                .map_err(Error::of_machine);
        }
        let Some(blocks) = pipeline.blocks else { return Ok(()) };
        let kernel = Kernel::new(0, blocks, pipeline.threads, Time::ZERO);
        profile
            .gpu
            .blocks_per_sm_of(&kernel)
            .map(drop)
            .map_err(|why| Error::new(why).at("threads").of_machine())
    }
}

fn vary<T: Copy>(plans: Vec<Plan>, values: &[T], apply: impl Fn(Plan, T) -> Plan) -> Vec<Plan> {
    let apply = &apply;
    plans.into_iter().flat_map(|plan| values.iter().map(move |&value| apply(plan, value))).collect()
}

/// A graph holds no step of the host, and a program that stages has to go chunk by chunk.
fn is_possible(plan: &Plan, pipeline: &Pipeline) -> bool {
    let parts = || pipeline.all_parts(plan.chunk_bytes, plan.memory);
    let is_by_host =
        |part: Part| matches!(part.route, Route::Pageable | Route::Staged) || part.array.selected;
    let needs_host = pipeline.host_time > Time::ZERO || pipeline.waits() || parts().any(is_by_host);
    let nodes = plan.chunks * (pipeline.launches() + pipeline.copies(Buffering::Pinned) + 8);
    let capturable = !needs_host && plan.gpus == 1 && nodes < limits::GRAPH_CALLS;
    let ordered = match plan.order {
        Order::Depth => true,
        Order::Breadth => plan.memory != Buffering::Staged,
        Order::Stages => plan.memory != Buffering::ZeroCopy,
        // One slot takes the next input while another is computed on.
        Order::Skewed => plan.memory != Buffering::ZeroCopy && plan.slots() > 1,
    };
    let is_reachable = plan.memory != Buffering::ZeroCopy || !parts().any(is_by_host);
    ordered && is_reachable && (capturable || !plan.graph)
}

impl Pipeline {
    pub(super) fn device_cap(&self, profile: &Profile) -> Bytes {
        self.device_memory.into_iter().fold(profile.gpu.memory, Bytes::min)
    }

    fn pinned_cap(&self, profile: &Profile) -> Bytes {
        self.pinned_memory.into_iter().fold(profile.host.memory, Bytes::min)
    }

    /// Whether there is room to pin all of its data.
    pub(super) fn can_be_pinned(&self, profile: &Profile) -> bool {
        self.host_bytes() <= self.pinned_cap(profile)
    }
}

fn within_memory(
    mut plans: Vec<Plan>,
    pipeline: &Pipeline,
    profile: &Profile,
) -> Result<Vec<Plan>, Error> {
    let device_cap = pipeline.device_cap(profile);
    let pinned_cap = pipeline.pinned_cap(profile);
    let Some((device, pinned)) = plans.iter().map(|plan| plan.memory_needed(pipeline)).min() else {
        return Err(Error::new(
            "no plan combines these choices: a graph needs pinned memory, one GPU and no host work, staging cannot go breadth first, and the skewed order needs two buffers",
        ));
    };
    plans.retain(|plan| {
        let (device, pinned) = plan.memory_needed(pipeline);
        device <= device_cap && pinned <= pinned_cap
    });
    match plans.is_empty() {
        false => Ok(plans),
        true if device > device_cap => Err(Error::new(format!(
            "no plan fits in {device_cap} of device memory; the smallest needs {device}"
        ))),
        true => Err(Error::new(format!(
            "no plan fits in {pinned_cap} of pinned memory; the smallest needs {pinned}, so try staged or pageable memory"
        ))),
    }
}
