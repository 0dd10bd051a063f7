//! Fits recorded kernels to a GPU other than the one that they ran on.

use crate::{Bytes, Gpu, Kernel, Op, Schedule, Work};

/// Whether `op` is a recorded kernel whose blocks are too large for `gpu`.
fn misfits(op: &Op, gpu: &Gpu) -> bool {
    op.kernel().is_some_and(|kernel| {
        matches!(kernel.work, Work::Grid { .. }) && gpu.blocks_per_sm_of(kernel).is_err()
    })
}

/// In a recorded schedule, a kernel whose blocks do not fit `gpu` keeps its time and fills it. Gives
/// the number of those.
pub(super) fn refit(schedule: &mut Schedule, gpu: &Gpu) -> usize {
    if !schedule.is_traced() {
        return 0;
    }
    let count = schedule.walk().filter(|(_, op)| misfits(op, gpu)).count();
    if count == 0 {
        return 0;
    }
    schedule.edit(|_, op| {
        if misfits(op, gpu)
            && let Some(kernel) = op.kernel_mut()
        {
            kernel.work = Kernel::timed(0, kernel.work.time()).work;
            kernel.registers = 0;
            kernel.shared_memory = Bytes::ZERO;
        }
    });
    count
}
