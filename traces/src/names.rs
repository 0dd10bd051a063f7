//! This one table says what the names of kernels, operators and ranges mean.
//!
//! An entry matches whole words only, so `bilinear` holds no `linear`. A word ends at punctuation, at
//! a capital that starts another, and between letters and digits. An entry in lower case matches any
//! case. `^` and `$` tie it to the ends of the name, and `+` joins words that must all be there.

use lanecast_model::{CollectiveKind, Framework, KernelKind, LoopOwner, Precision, Role};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Meaning {
    Kind(KernelKind),
    /// A function that no unit of an SM computes, so that it is a long polynomial.
    LongFunction,
    Precision(Precision),
    Collective,
    /// What a collective does, by the name of its kernel or its operator.
    Exchange(CollectiveKind),
    /// A compiler names its kernels after all that went into them, collectives too.
    Fused,
    /// A library chooses the kernel's grid.
    Library,
    Framework(Framework),
    Role(Role),
    /// The function in which a loader sets its workers going, for each epoch.
    StartsEpoch,
    /// An operator that a program calls itself. Those inside it are its details.
    CalledByUser,
    /// An operator that only gets memory.
    Allocates,
    CompiledCode,
    Compiling,
    ProfilerStep,
    /// A scope in which JAX waits for a result. The wait itself is not recorded.
    Blocking,
    /// An operator by which a program asks for a value. Others read one to branch or to size a tensor.
    AsksForValue,
    TestsValue,
    /// With this, PyTorch's loss scaler ends each step, whether or not it has let the optimiser run.
    UpdatesLossScale,
    /// A language model begins by looking its tokens up, and ends with a projection.
    ModelStarts,
    ModelEnds,
    /// How Transformers' `generate()` looks for the end token, after each run of the model.
    SeeksEndToken,
    PicksToken,
    BackwardPass,
    /// A function or a range that shows whose loop it is.
    Loop(LoopOwner),
    /// Code that belongs to such a loop, and not to the model that it runs.
    LoopCode,
    /// Lightning runs the forward and backward passes in this, from inside the optimiser's step.
    Closure,
}

/// Of the kinds, the precisions, the exchanges and the roles, the first row that matches wins.
#[rustfmt::skip]
const TABLE: &[(Meaning, &str)] = {
    use KernelKind::{Convolution, Indexing, NarrowProduct, Product, Reducing, Streaming};
    use CollectiveKind::{AllGather, AllReduce, AllToAll, Broadcast, ReduceScatter, SendReceive};
    use Meaning::Kind;
    &[
        // Unlike a tiled product, these need many blocks on each SM to keep memory busy.
        (Kind(Reducing), "gemv gemvx sgemv dgemv gemmsn"),
        (Kind(NarrowProduct), "splitkv paged_attention decode+attention decode+kv flash+decode"),
        (Kind(Streaming), "vectorized_elementwise vectorized_templated vectorized_gather \
            multi_tensor_apply catarraybatchedcopy triton_poi loop+fusion transform_abc memcpy memset \
            axpy saxpy daxpy"),
        (Kind(Indexing), "nchwtonhwc nhwctonchw im2col col2im depthwise transform_input"),
        // cuDNN calls the passes of attention what it calls a convolution's.
        (Kind(Product), "_sdpa_"),
        (Kind(Convolution), "fprop dgrad wgrad winograd convolve convolution conv1d conv2d conv3d scudnn"),
        (Kind(Reducing), "reduce splitkreduce triton_red triton_per"),
        (Kind(Product), "gemm sgemm hgemm dgemm cgemm zgemm igemm gcgemm gemmk1 nvjet matmul flash fmha \
            attention sdpa triton_tem aten::mm addmm bmm baddbmm aten::linear"),
        (Kind(Reducing), "norm layernorm rmsnorm batchnorm groupnorm lpnorm bn_fw bn_bw softmax scan fft \
            sort searchsorted radix moments ::sum ::mean"),
        (Kind(Indexing), "elementwise index indexing gather scatter roll pool pooled pooling upsample \
            transpose embedding flip pad padding topk mbtopk histogram distribution dropout"),
        (Meaning::LongFunction, "gelu erf erfc erfinv gamma_kernel lgamma digamma"),
        (Meaning::Precision(Precision::Fp64), "double f64 dgemm zgemm d884"),
        (Meaning::Precision(Precision::Fp8), "e4m3 e5m2 _qq _qr _rq"),
        (Meaning::Precision(Precision::Fp32), "sgemm cgemm gcgemm gemmk1 ffma simt scudnn _engine<float"),
        (Meaning::Precision(Precision::Tf32), "tf32 tensorop_s1688gemm cutlassf_f32 cutlassb_f32"),
        (Meaning::Precision(Precision::Bf16), "bf16 bfloat16 _tst_"),
        // Besides the libraries, the all-reduces of vLLM, SGLang, TensorRT-LLM and PyTorch's symmetric memory.
        (Meaning::Collective, "nccl nvshmem nvshmemi mscclpp cross_device_reduce allreduce_fusion \
            shot+allreduce shot+all_reduce oneshot+allreduce twoshot+allreduce multimem+all_reduce \
            multimem+all_gather"),
        (Meaning::Exchange(ReduceScatter), "reducescatter reduce_scatter"),
        (Meaning::Exchange(AllReduce), "allreduce all_reduce cross_device_reduce"),
        (Meaning::Exchange(AllGather), "allgather all_gather"),
        (Meaning::Exchange(AllToAll), "alltoall all_to_all alltoallv all_to_allv"),
        (Meaning::Exchange(Broadcast), "broadcast"),
        (Meaning::Exchange(SendReceive), "sendrecv send recv"),
        (Meaning::Fused, "^triton_"),
        (Meaning::Library, "cublas cudnn scudnn cutlass cufft cusparse cusolver curand nccl nvjet xmma \
            cub:: thrust:: tensorrt flash_ fmha triton_ maxwell_ pascal_ volta_ turing_ ampere_ hopper_ \
            sm70_ sm75_ sm80_ sm86_ sm89_ sm90_ sm100_ sm120_ gemv2 gemvx gemmk1 splitkreduce \
            regular_fft vector_fft"),
        (Meaning::Framework(Framework::PyTorch), "aten:: at::native _ZN2at6native enumerate(DataLoader)"),
        (Meaning::Framework(Framework::Jax), "PjitFunction"),
        (Meaning::Role(Role::LoaderWithWorkers), "MultiProcessingDataLoader"),
        (Meaning::Role(Role::Loader), "DataLoader"),
        (Meaning::Role(Role::Optimiser), "^Optimizer.step#"),
        (Meaning::StartsEpoch, "dataloader.py+_reset$"),
        (Meaning::CalledByUser, "^aten:: ^PjitFunction"),
        (Meaning::Allocates, "^aten::empty$ ^aten::empty_strided$"),
        (Meaning::CompiledCode, "^##+CompiledFxGraph"),
        (Meaning::Compiling, "compile_inner backend_compile benchmark_all_configs"),
        (Meaning::ProfilerStep, "^ProfilerStep"),
        (Meaning::Blocking, "np.asarray(jax.Array) block_until_ready BlockUntilReady BlockHostUntilReady"),
        (Meaning::AsksForValue, "^aten::item$ ^aten::_local_scalar_dense$ ^aten::to$ ^aten::_to_copy$ \
            ^aten::copy_$"),
        (Meaning::TestsValue, "^aten::is_nonzero$"),
        (Meaning::UpdatesLossScale, "^aten::_amp_update_scale_$"),
        (Meaning::ModelStarts, "^aten::embedding$"),
        (Meaning::ModelEnds, "^aten::linear$"),
        (Meaning::SeeksEndToken, "^aten::isin$"),
        (Meaning::PicksToken, "^aten::argmax$ ^aten::multinomial$"),
        (Meaning::BackwardPass, "backward wgrad"),
        (Meaning::Loop(LoopOwner::Lightning), "training_epoch_loop.py evaluation_loop.py prediction_loop.py ^[pl]"),
        (Meaning::Loop(LoopOwner::Transformers), "trainer.py+_inner_training_loop$ \
            transformers/trainer.py+evaluation_loop$"),
        (Meaning::LoopCode, "lightning/pytorch lightning/fabric pytorch_lightning/ lightning_fabric/ \
            transformers/trainer accelerate/ ^[pl]+batch_to_device$"),
        (Meaning::Closure, "automatic.py+closure$"),
    ]
};

/// The rows that one name matches. Finding them is slow, so keep this for each name.
#[derive(Clone, Copy, Default)]
pub(crate) struct Meanings(u64);

const _: () = assert!(TABLE.len() <= u64::BITS as usize);

impl Meanings {
    pub(crate) fn of(name: &str) -> Self {
        let lowered = name.to_ascii_lowercase();
        let matches = |entry: &str| entry.split('+').all(|words| holds(name, &lowered, words));
        let rows = TABLE.iter().map(|(_, entries)| entries.split_whitespace().any(matches));
        Self(rows.rev().fold(0, |later, row| later << 1 | u64::from(row)))
    }

    pub(crate) fn has(self, meaning: Meaning) -> bool {
        self.all().any(|own| own == meaning)
    }

    pub(crate) fn kind(self) -> Option<KernelKind> {
        self.all().find_map(|own| if let Meaning::Kind(kind) = own { Some(kind) } else { None })
    }

    pub(crate) fn precision(self) -> Option<Precision> {
        self.all().find_map(|own| if let Meaning::Precision(its) = own { Some(its) } else { None })
    }

    pub(crate) fn is_collective(self) -> bool {
        self.has(Meaning::Collective) && !self.has(Meaning::Fused)
    }

    pub(crate) fn exchange(self) -> Option<CollectiveKind> {
        self.all().find_map(|own| if let Meaning::Exchange(its) = own { Some(its) } else { None })
    }

    pub(crate) fn framework(self) -> Option<Framework> {
        self.all().find_map(|own| if let Meaning::Framework(its) = own { Some(its) } else { None })
    }

    pub(crate) fn loop_owner(self) -> Option<LoopOwner> {
        self.all().find_map(|own| if let Meaning::Loop(owner) = own { Some(owner) } else { None })
    }

    pub(crate) fn role(self) -> Option<Role> {
        self.all().find_map(|own| if let Meaning::Role(role) = own { Some(role) } else { None })
    }

    fn all(self) -> impl Iterator<Item = Meaning> {
        let rows = self.0.trailing_zeros()..u64::BITS - self.0.leading_zeros();
        rows.filter(move |row| self.0 >> row & 1 == 1).map(|row| TABLE[row as usize].0)
    }
}

/// The rows that any of several names matches.
impl FromIterator<Self> for Meanings {
    fn from_iter<All: IntoIterator<Item = Self>>(all: All) -> Self {
        Self(all.into_iter().fold(0, |rows, Self(own)| rows | own))
    }
}

fn holds(name: &str, lowered: &str, entry: &str) -> bool {
    let words = entry.trim_matches(['^', '$']);
    let text = if words.contains(char::is_uppercase) { name } else { lowered };
    text.contains(words)
        && text.match_indices(words).any(|(start, _)| {
            let end = start + words.len();
            let is_tied = (start == 0 || !entry.starts_with('^'))
                && (end == name.len() || !entry.ends_with('$'));
            is_tied && is_between_words(name, start) && is_between_words(name, end)
        })
}

fn is_between_words(name: &str, at: usize) -> bool {
    let mut later = name[at..].chars();
    let (Some(before), Some(next)) = (name[..at].chars().next_back(), later.next()) else {
        return true;
    };
    if !before.is_alphabetic() || !next.is_alphabetic() {
        return !(before.is_numeric() && next.is_numeric());
    }
    next.is_uppercase() && (before.is_lowercase() || later.next().is_some_and(char::is_lowercase))
}
