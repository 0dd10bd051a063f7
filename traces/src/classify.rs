//! Decides once what a schedule's work is, from the [names](crate::names) in it, and writes the
//! verdict into the schedule. Nothing after this reads a name.

mod products;

use std::sync::Arc;

use foldhash::HashMap;

use lanecast_model::{
    Collective, DeviceOp, Direction, Gpu, Kernel, KernelClass, KernelKind, LoopOwner, Op,
    Precision, ProgramSource, Reader, Role, Schedule, Task, TraceDetail, Work,
};

use crate::{
    names::{Meaning, Meanings},
    short_name::short_name,
};

/// What imports without a `source` wrote for a GPU that their trace did not name.
const UNNAMED_GPU: &str = "an unnamed GPU";

/// Fills in what a schedule that was read from a file leaves unsaid. What it does say stands.
///
/// One that has `recorded_on` and no `source` is taken for a trace, as early imports wrote no more.
pub fn classify(schedule: &mut Schedule) {
    let is_recorded = schedule.recorded_on.is_some();
    let mut classifier = Classifier::default();
    if schedule.source.is_none() {
        let is_unnamed = schedule.recorded_on.take_if(|gpu| gpu == UNNAMED_GPU).is_some();
        let is_import = is_unnamed || schedule.recorded_machine.is_some();
        schedule.edit(|_, op| classifier.find_collective(op, is_import));
        let trace = is_recorded.then(|| detail_of_origins(schedule));
        classifier.describe(schedule, trace, None);
    }
    schedule.edit(|_, op| {
        classifier.give_class(op);
        if let Some(kernel) = op.kernel_mut() {
            kernel.real |= is_recorded;
        }
    });
}

/// The same for real kernels that are in no schedule.
pub fn classify_kernels<'a>(ops: impl IntoIterator<Item = &'a mut Op>) {
    let mut classifier = Classifier::default();
    for op in ops {
        classifier.give_class(op);
        if let Some(kernel) = op.kernel_mut() {
            kernel.real = true;
        }
    }
}

/// The same for a schedule that has just been made of a trace with this `detail`, from `gpu`.
pub(crate) fn classify_import(
    schedule: &mut Schedule,
    detail: TraceDetail,
    loop_owner: Option<LoopOwner>,
    gpu: &Gpu,
) {
    let mut classifier = Classifier::default();
    classifier.describe(schedule, Some(detail), loop_owner);
    schedule.edit(|_, op| {
        classifier.give_class(op);
        if let Some(kernel) = op.kernel_mut() {
            products::refine(kernel, gpu);
        }
    });
}

/// What a kernel of this `name` does, if `operator` launches it. Either may be empty.
pub fn kernel_class(name: &str, operator: &str) -> KernelClass {
    // A template's arguments name much else, and a fused kernel all that went into it.
    let function = name.split('<').next().unwrap_or_default();
    let [function, whole, operator] = [function, name, operator].map(Meanings::of);
    let kind = match function.kind().or(whole.kind()).or(operator.kind()) {
        Some(KernelKind::Product) if operator.kind() == Some(KernelKind::Convolution) => {
            KernelKind::PointwiseConvolution
        }
        Some(KernelKind::Product) if products::has_narrow_tile(name) => KernelKind::NarrowProduct,
        Some(KernelKind::Streaming) if whole.has(Meaning::LongFunction) => KernelKind::Evaluating,
        kind => kind.unwrap_or_default(),
    };
    KernelClass {
        kind,
        precision: whole.precision().filter(|&its| kind.multiplies() || its == Precision::Fp64),
        library: whole.has(Meaning::Library),
        label: short_name(name),
    }
}

fn detail_of_origins(schedule: &Schedule) -> TraceDetail {
    let detail = |op: &Op| match &op.origin {
        Some(origin) if origin.function.is_some() => TraceDetail::Functions,
        Some(_) if op.work().is_some() => TraceDetail::Operators,
        Some(_) | None => TraceDetail::Calls,
    };
    schedule.written_ops().map(detail).max().unwrap_or(TraceDetail::Calls)
}

/// Remembers its verdicts, since a trace has a few long names, each thousands of times.
#[derive(Default)]
struct Classifier {
    meanings: HashMap<String, Meanings>,
    /// By name and operator.
    classes: HashMap<(Arc<str>, String), Arc<KernelClass>>,
}

impl Classifier {
    fn meanings(&mut self, name: Option<&str>) -> Meanings {
        let Some(name) = name else { return Meanings::default() };
        let known = self.meanings.get(name).copied();
        known.unwrap_or_else(|| *self.meanings.entry(name.into()).or_insert(Meanings::of(name)))
    }

    fn give_class(&mut self, op: &mut Op) {
        let Some(kernel) = op.kernel().filter(|kernel| kernel.class.is_none()) else { return };
        let operator = op.operator().unwrap_or_default().to_owned();
        let class = self.classes.entry((kernel.name.clone().unwrap_or_default(), operator));
        let class =
            class.or_insert_with_key(|(name, operator)| kernel_class(name, operator).into());
        if **class != KernelClass::default()
            && let Some(kernel) = op.kernel_mut()
        {
            kernel.class = Some(class.clone());
        }
    }

    /// Without a `source`, `opaque` marks collectives too. An import gave them their library's names.
    fn find_collective(&mut self, op: &mut Op, is_import: bool) {
        let Some(kernel) = op.kernel().filter(|kernel| matches!(kernel.work, Work::Opaque(_)))
        else {
            return;
        };
        let is_collective = if is_import {
            self.meanings(kernel.name.as_deref()).is_collective()
        } else {
            kernel.class.is_none()
        };
        let has_traffic = !(kernel.host_read + kernel.host_write + kernel.device_bytes).is_zero();
        if is_collective && !has_traffic {
            let Kernel { stream, work, name, reads, writes, .. } = kernel.clone();
            let name = name.map(|name| short_name(&name).map_or(name, Into::into));
            let recorded = Collective::recorded(stream.0, work.time());
            op.action = DeviceOp::Collective(Collective { name, reads, writes, ..recorded }).into();
        }
    }

    /// Sets the schedule's source, the roles of its origins and the readers of its copies.
    fn describe(
        &mut self,
        schedule: &mut Schedule,
        trace: Option<TraceDetail>,
        loop_owner: Option<LoopOwner>,
    ) {
        let names = schedule
            .written_ops()
            .flat_map(|op| [op.operator(), range(op), op.work().and_then(DeviceOp::name)]);
        let all: Meanings = names.map(|name| self.meanings(name)).collect();
        let (framework, task) = (all.framework().unwrap_or_default(), task_of(all));
        schedule.source = Some(ProgramSource { framework, trace, task, loop_owner });
        schedule.edit(|_, op| {
            if let Some(role) = self.meanings(range(op)).role() {
                give_role(op, role);
            }
            if op.operator().is_some() && !self.meanings(op.operator()).has(Meaning::AsksForValue) {
                give_reader(op, Reader::Branch);
            }
        });
        for ops in schedule.thread_ops_mut() {
            self.find_decoding(ops);
            self.find_loss_scaler(ops);
        }
        schedule.intern_origins();
    }

    /// Transformers' `generate()` runs the model once for each token, and tests the result itself.
    fn find_decoding(&mut self, ops: &mut [Op]) {
        let operators: Vec<Meanings> = ops.iter().map(|op| self.meanings(op.operator())).collect();
        let (mut runs, mut start, mut end) = (Vec::new(), None, None);
        for (index, operator) in operators.iter().enumerate() {
            if operator.has(Meaning::ModelStarts) {
                start = start.or(Some(index));
            } else if operator.has(Meaning::ModelEnds) && start.is_some() {
                end = Some(index);
            } else if operator.has(Meaning::SeeksEndToken) {
                runs.extend(start.take().zip(end.take()).map(|(start, end)| start..=end));
            }
        }
        // The first run reads the prompt, whose length varies.
        let Some((_, later @ [_, ..])) = runs.split_first() else { return };
        later
            .iter()
            .cloned()
            .flatten()
            .for_each(|index| give_role(&mut ops[index], Role::Decoding));
        for (op, operator) in ops.iter_mut().zip(operators) {
            if operator.has(Meaning::TestsValue) {
                give_reader(op, Reader::Library);
            }
        }
    }

    /// A loss scaler reads whether a gradient has overflowed, as the last work before a step.
    fn find_loss_scaler(&mut self, ops: &mut [Op]) {
        let mut updates = |op: &Op| self.meanings(op.operator()).has(Meaning::UpdatesLossScale);
        if !ops.iter().any(&mut updates) {
            return;
        }
        let mut is_before_step = false;
        for op in ops.iter_mut().rev().filter(|op| op.work().is_some()) {
            if is_before_step {
                give_reader(op, Reader::Library);
            }
            is_before_step = op.role() == Some(Role::Optimiser) || updates(op);
        }
    }
}

/// `all` are the meanings of all the names in a program.
fn task_of(all: Meanings) -> Option<Task> {
    if all.has(Meaning::BackwardPass) {
        Some(Task::Training)
    } else if all.has(Meaning::ModelStarts) && all.has(Meaning::PicksToken) {
        Some(Task::Decoding)
    } else {
        None
    }
}

fn range(op: &Op) -> Option<&str> {
    op.origin.as_ref()?.range.as_deref()
}

fn give_role(op: &mut Op, role: Role) {
    if let Some(origin) = &mut op.origin {
        Arc::make_mut(origin).role.get_or_insert(role);
    }
}

fn give_reader(op: &mut Op, reader: Reader) {
    if let Some(copy) = op.copy_mut().filter(|copy| copy.direction == Direction::DeviceToHost) {
        copy.reader = copy.reader.max(reader);
    }
}
