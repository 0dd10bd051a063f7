//! Tells what a program is written with, from the names in it.

use lanecast_model::{DeviceOp, Op, Schedule, ops_by_site};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Framework {
    /// CUDA itself, or nothing that is known.
    Cuda,
    PyTorch,
    Jax,
}

/// Parts of the names of operators and kernels. A trace of CUDA activity alone has only kernels.
const MARKS: [(&str, Framework); 5] = [
    ("aten::", Framework::PyTorch),
    ("at::native", Framework::PyTorch),
    ("_ZN2at6native", Framework::PyTorch),
    ("enumerate(DataLoader)", Framework::PyTorch),
    ("PjitFunction", Framework::Jax),
];

impl Framework {
    pub(crate) fn of(schedule: &Schedule) -> Self {
        let marked = |name: &str| MARKS.into_iter().find(|(mark, _)| name.contains(mark));
        let mut all = ops_by_site(schedule).into_iter().flat_map(names);
        all.find_map(marked).map_or(Self::Cuda, |(_, framework)| framework)
    }
}

pub(crate) fn operator(op: &Op) -> Option<&str> {
    op.origin.as_ref()?.operator.as_deref()
}

/// Whether `op` lies in PyTorch's range around an optimiser's step.
pub(crate) fn is_in_optimiser(op: &Op) -> bool {
    let range = op.origin.as_ref().and_then(|origin| origin.range.as_deref());
    range.is_some_and(|range| range.starts_with("Optimizer.step#"))
}

fn names(op: &Op) -> impl Iterator<Item = &str> {
    let range = op.origin.as_ref().and_then(|origin| origin.range.as_deref());
    [operator(op), range, op.work().and_then(DeviceOp::name)].into_iter().flatten()
}

/// Parts of the names of kernels from cuBLAS, cuDNN, CUTLASS, cuFFT, NCCL and their like, in lower case.
const LIBRARY_KERNELS: &str = "cublas cudnn cutlass cufft cusparse cusolver curand nccl nvjet xmma \
    cub:: thrust:: tensorrt flash_ fmha triton_ maxwell_ pascal_ volta_ turing_ ampere_ hopper_ \
    sm70_ sm75_ sm80_ sm86_ sm89_ sm90_ sm100_ sm120_ gemv2 gemvx gemmk1 splitkreduce regular_fft vector_fft";

/// Whether a library chooses the grid of the kernel `op`, and not the user.
pub(crate) fn is_from_library(op: &Op, framework: Framework) -> bool {
    let name = op.work().and_then(DeviceOp::name).unwrap_or_default().to_lowercase();
    framework != Framework::Cuda
        || LIBRARY_KERNELS.split_whitespace().any(|part| name.contains(part))
}
