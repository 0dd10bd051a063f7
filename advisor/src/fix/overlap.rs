//! Moves copies out of the streams that compute, with two buffers for each direction.

mod alternate;
mod ring;

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use lanecast_model::{
    Action, Bytes, DeviceOp, Error, Framework, Op, Purpose, Returns, Schedule, Stream, StreamId,
    SyncTarget, ops_by_site,
};

use self::{
    alternate::alternate,
    ring::{Ring, Stage},
};
use super::{
    edit::unused_streams,
    syncs::{waits_of_operators, without_waits},
    version::Version,
};
use crate::{first_turns::first_turns, races};

/// Next to larger copies, a smaller one is not worth a turn of the buffers.
const LEAST_MOVED: Bytes = Bytes::kib(64);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moved {
    Inputs,
    InputsAndOutputs,
}

pub(super) fn move_copies(schedule: &Version, moved: Moved) -> Result<Schedule, Error> {
    let schedule = without_waits_for_inputs(schedule)?;
    let mover = Mover::new(&schedule, moved);
    let changed = mover.schedule(&schedule);
    let [before, after] =
        [&*schedule, &changed].map(|schedule| races::find(&*first_turns(schedule)?));
    let (before, after) = (before?, after?);
    let contested: BTreeSet<String> =
        after.into_keys().filter(|name| !before.contains_key(name)).collect();
    if contested.is_empty() {
        return Ok(changed);
    }
    drop(changed);
    Ok(mover.schedule(&alternate(&schedule, &contested)))
}

/// PyTorch's copies on another stream are made with `non_blocking=True`.
fn without_waits_for_inputs<'v>(schedule: &'v Version) -> Result<Cow<'v, Schedule>, Error> {
    let ops = ops_by_site(schedule);
    let is_pinned_input =
        |work: &DeviceOp| work.purpose() == Purpose::Input && work.returns() == Returns::AtOnce;
    let waits = waits_of_operators(schedule).into_iter();
    let waits = waits.filter(|(copy, _)| ops[copy.index()].work().is_some_and(is_pinned_input));
    let needless = schedule.host_view(&BTreeSet::new())?.needless();
    Ok(without_waits(
        Cow::Borrowed(schedule),
        &(&waits.map(|(_, sync)| sync).collect() & &needless),
    ))
}

/// The streams that take over one stream's copies.
#[derive(Default)]
struct Helpers {
    input: Option<StreamId>,
    output: Option<StreamId>,
    /// Whether a result goes back from the buffer that its input came into.
    is_in_place: bool,
    /// The second buffers of the copies that name none.
    added_memory: Bytes,
}

struct Mover {
    moved: Moved,
    least: Bytes,
    helpers: BTreeMap<StreamId, Helpers>,
    /// PyTorch takes a buffer when the copy is issued, so it is the host that must wait for one.
    host_waits_for_buffers: bool,
}

/// The work of one stream, each operation with its stage.
type Staged<'s> = Vec<(Stage, &'s DeviceOp)>;

impl Mover {
    fn new(schedule: &Schedule, moved: Moved) -> Self {
        let work = || schedule.written_ops().filter_map(Op::work);
        let largest = work().filter(|work| work.is_host_copy()).map(DeviceOp::host_bytes).max();
        let mut mover = Self {
            moved,
            least: LEAST_MOVED.min(largest.unwrap_or_default()),
            helpers: BTreeMap::new(),
            host_waits_for_buffers: schedule.framework() == Framework::PyTorch,
        };
        let mut by_stream: BTreeMap<StreamId, Staged> = BTreeMap::new();
        for work in work() {
            by_stream
                .entry(work.stream())
                .or_default()
                .extend(mover.stage(work).map(|stage| (stage, work)));
        }
        let mut unused = unused_streams(schedule).map(|stream| stream.id);
        for (stream, staged) in by_stream {
            let of = |wanted| {
                staged.iter().filter(move |&&(stage, _)| stage == wanted).map(|&(_, work)| work)
            };
            if of(Stage::Compute).next().is_none() {
                continue;
            }
            let filled: BTreeSet<&str> =
                of(Stage::Input).flat_map(DeviceOp::writes).map(|access| &*access.buffer).collect();
            let is_in_place = of(Stage::Output)
                .flat_map(DeviceOp::reads)
                .any(|access| filled.contains(&*access.buffer));
            let [inputs, outputs] =
                [Stage::Input, Stage::Output].map(|stage| second_buffer(&staged, stage));
            let added_memory = inputs + outputs;
            let [input, output] = [Stage::Input, Stage::Output]
                .map(|stage| of(stage).next().and_then(|_| unused.next()));
            mover.helpers.insert(stream, Helpers { input, output, is_in_place, added_memory });
        }
        mover
    }

    /// None for a copy that stays where it is.
    fn stage(&self, work: &DeviceOp) -> Option<Stage> {
        let is_large = work.host_bytes() >= self.least;
        let can_leave = self.moved == Moved::InputsAndOutputs && work.returns() == Returns::AtOnce;
        match work.purpose() {
            Purpose::Input => is_large.then_some(Stage::Input),
            Purpose::Output => (is_large && can_leave).then_some(Stage::Output),
            Purpose::Compute | Purpose::DeviceMemory | Purpose::HostFunction => {
                Some(Stage::Compute)
            }
            Purpose::Unknown => None,
        }
    }

    /// The stage that `op` is in each stream. A loop of several stages counts as computing.
    fn stages(&self, op: &Op) -> BTreeMap<StreamId, Stage> {
        let mut stages = BTreeMap::new();
        if let Some(work) = op.work() {
            stages.extend(self.stage(work).map(|stage| (work.stream(), stage)));
        } else if let Action::Graph { stream, .. } = op.action {
            stages.insert(stream, Stage::Compute);
        } else {
            for (stream, stage) in op.body().iter().flat_map(|op| self.stages(op)) {
                if stages.insert(stream, stage).is_some_and(|other| other != stage) {
                    stages.insert(stream, Stage::Compute);
                }
            }
        }
        stages.retain(|stream, _| self.helpers.contains_key(stream));
        stages
    }

    fn schedule(&self, original: &Schedule) -> Schedule {
        let mut changed = original.with_calls(|ops| {
            let mut ops = self.list(ops, false);
            ops.shrink_to_fit();
            ops
        });
        for (&stream, helpers) in &self.helpers {
            changed.added_memory = changed.added_memory + helpers.added_memory;
            let device = original.stream(stream).device;
            for id in helpers.input.into_iter().chain(helpers.output) {
                changed.streams.push(Stream::new(id.0).non_blocking().on_device(device));
            }
        }
        changed
    }

    fn list(&self, ops: &[Op], is_loop: bool) -> Vec<Op> {
        let mut changed = Vec::new();
        let mut rings: BTreeMap<StreamId, [Ring; 2]> = BTreeMap::new();
        // By stream, the events that it has waited for since it last computed. Its inputs must too.
        let mut awaited: BTreeMap<StreamId, Vec<&str>> = BTreeMap::new();
        for op in ops {
            for (stream, stage) in self.stages(op) {
                for ring in rings.entry(stream).or_insert_with(|| Ring::both(is_loop)) {
                    if ring.turns_at(stage) {
                        changed.extend(self.take_other_buffer(stream, ring.filler));
                    }
                }
                match (stage, self.helpers[&stream].input) {
                    (Stage::Input, Some(input)) => {
                        let events = awaited.remove(&stream).unwrap_or_default();
                        changed.extend(events.into_iter().map(|event| Op::wait(input.0, event)));
                    }
                    _ => drop(awaited.remove(&stream)),
                }
            }
            if let Action::Wait { stream, ref event } = op.action {
                awaited.entry(stream).or_default().push(event);
            }
            changed.extend(self.op(op));
        }
        for (stream, rings) in rings {
            for ring in rings.into_iter().filter(Ring::turns_with_its_loop) {
                changed.extend(self.take_other_buffer(stream, ring.filler));
            }
        }
        changed
    }

    fn op(&self, op: &Op) -> Vec<Op> {
        if let Action::Repeat { count, ref ops } = op.action {
            return vec![Op::repeat(count, self.list(ops, true)).with_origin(op.origin.clone())];
        }
        let Some((&stream, helpers)) =
            op.stream().and_then(|stream| self.helpers.get_key_value(&stream))
        else {
            return vec![op.clone()];
        };
        let on = |helper: StreamId| {
            let mut copy = op.clone();
            copy.move_to(helper);
            copy
        };
        let pass = |from: StreamId, to: StreamId| {
            let event = format!("stream {from} to {to}");
            [Op::record(from.0, &event), Op::wait(to.0, event)]
                .map(|new| new.with_origin(op.origin.clone()))
        };
        match (op.work().and_then(|work| self.stage(work)), helpers.input, helpers.output) {
            (Some(Stage::Input), Some(input), _) => {
                [on(input)].into_iter().chain(pass(input, stream)).collect()
            }
            (Some(Stage::Output), _, Some(output)) => {
                pass(stream, output).into_iter().chain([on(output)]).collect()
            }
            (_, _, Some(output)) if shows_results(op) => {
                pass(output, stream).into_iter().chain([op.clone()]).collect()
            }
            _ => vec![op.clone()],
        }
    }

    /// Waits for the mark of the turn before, and then marks this one. So `filler` stays at most
    /// two buffers ahead of the stage that empties them.
    fn take_other_buffer(&self, stream: StreamId, filler: Stage) -> Vec<Op> {
        let Helpers { input, output, is_in_place, .. } = self.helpers[&stream];
        let fills_inputs = filler == Stage::Input;
        let streams = match (fills_inputs, is_in_place) {
            (true, true) => input.zip(output),
            (true, false) => input.zip(Some(stream)),
            (false, _) => Some(stream).zip(output),
        };
        let Some((fills, empties)) = streams else { return Vec::new() };
        let event = format!("buffer of stream {fills} is free");
        let wait = if fills_inputs && self.host_waits_for_buffers {
            Op::sync(SyncTarget::Event(event.clone()))
        } else {
            Op::wait(fills.0, &event)
        };
        vec![wait, Op::record(empties.0, event)]
    }
}

/// The least that two turns of `stage` need beyond the larger of them, for data without a declared
/// buffer. A turn that is written only once is that of a loop.
fn second_buffer(staged: &Staged, stage: Stage) -> Bytes {
    let turns = staged.chunk_by(|a, b| a.0 == b.0).filter(|turn| turn[0].0 == stage);
    let undeclared = |&(_, work): &(Stage, &DeviceOp)| {
        if work.names_buffers() { Bytes::ZERO } else { work.host_bytes() }
    };
    let mut sizes: Vec<Bytes> = turns.map(|turn| turn.iter().map(undeclared).sum()).collect();
    sizes.sort_unstable();
    sizes.into_iter().rev().take(2).next_back().unwrap_or_default()
}

/// Whether `op` tells someone that its stream's earlier results have arrived.
fn shows_results(op: &Op) -> bool {
    match &op.action {
        Action::Issue(work) => {
            work.returns() != Returns::AtOnce || work.purpose() == Purpose::HostFunction
        }
        Action::Record { .. } | Action::Sync(_) | Action::Manage(_) => true,
        Action::Wait { .. }
        | Action::Compute(_)
        | Action::Signal(_)
        | Action::Await(_)
        | Action::Repeat { .. }
        | Action::Graph { .. } => false,
    }
}
