//! Says which of a program's kernels cannot be predicted as they are.

use std::collections::{BTreeMap, BTreeSet};

use lanecast_model::{Gpu, Kernel, KernelKind, Op, Precision, Schedule, Shape};

/// For timed kernels. One that is to be costed in such a precision is an error.
pub(crate) fn on_lacking_precision(schedule: &Schedule, gpu: &Gpu) -> Vec<String> {
    let kernels = schedule.written_ops().filter_map(Op::kernel);
    let used: BTreeSet<Precision> = kernels.filter_map(precision_of_timed).collect();
    used.into_iter().filter_map(|precision| on_precision(precision, gpu)).collect()
}

/// TF32 gives way to FP32 with no change to the program.
pub(crate) fn on_precision(precision: Precision, gpu: &Gpu) -> Option<String> {
    let (model, nearest) = (&gpu.model, gpu.nearest_precision(precision));
    (nearest != precision && precision != Precision::Tf32 && gpu.plain_per_sm.is_some()).then(|| {
        format!("{model} has no {precision} tensor cores, so those kernels are taken to run in {nearest}. The program may have to be changed to run there at all.")
    })
}

fn precision_of_timed(kernel: &Kernel) -> Option<Precision> {
    let of_class = || kernel.class.as_ref().filter(|class| class.kind.multiplies())?.precision;
    let precision = kernel.shape.as_deref().map(Shape::precision).or_else(of_class)?;
    (!kernel.work.is_untimed()).then_some(precision)
}

/// For operators of which only the operands are known.
pub(crate) fn on_uncosted_operators<'a>(ops: impl Iterator<Item = &'a Op>) -> Option<String> {
    let is_uncosted = |kernel: &Kernel| {
        let is_unknown =
            kernel.class.as_ref().is_some_and(|class| class.kind == KernelKind::Unknown);
        is_unknown && kernel.work.is_untimed() && kernel.shape.is_none()
    };
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    let uncosted = ops.filter(|op| op.kernel().is_some_and(is_uncosted));
    uncosted
        .filter_map(Op::operator)
        .for_each(|operator| *counts.entry(operator).or_default() += 1);
    let listed =
        Vec::from_iter(counts.iter().map(|(operator, count)| format!("{operator} ({count})")));
    (!listed.is_empty()).then(|| {
        format!(
            "The cost of these operators is not known: {}. Each is taken to pass once over its operands, so the program may take longer than predicted.",
            listed.join(", ")
        )
    })
}
