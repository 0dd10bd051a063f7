//! What kind of work a kernel does, as far as its name and its operator tell.

use super::Cases;
use crate::{Kernel, Origin};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Reads and writes whole vectors in order, with little work on each.
    Streaming,
    /// The same, with a function that takes dozens of instructions for each element.
    Evaluating,
    /// Combines what it reads, or passes over it more than once: sums, norms, scans and transforms.
    Reducing,
    /// Works out an address for each element, which takes more instructions than moving it does.
    Indexing,
    /// A product with so few rows that each element of the other matrix is used a few times.
    NarrowProduct,
    /// A product of matrices, or attention.
    Product,
    Convolution,
    /// A convolution over single pixels, which is a product only as deep as the channels.
    PointwiseConvolution,
    Unknown,
}

/// The part of an SM that limits a kernel when memory does not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Arithmetic {
    /// Issuing instructions, and integer arithmetic.
    Instructions,
    Plain,
    Double,
    Tensor,
    TensorBf16,
    TensorTf32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Character {
    pub(super) kind: Kind,
    pub(super) arithmetic: Arithmetic,
    pub(super) has_doubles: bool,
}

/// Words in the names of PyTorch's, cuBLAS's, cuDNN's, CUTLASS's, Triton's and XLA's kernels and
/// operators. The first kind that has one of them wins.
const KINDS: [(Kind, &str); 10] = [
    // Unlike a tiled product, these need many blocks on each SM to keep memory busy.
    (Kind::Reducing, "gemv gemmsn"),
    (Kind::NarrowProduct, "splitkv paged_attention decode"),
    (
        Kind::Streaming,
        "vectorized_elementwise vectorized_templated vectorized_gather multi_tensor_apply \
         catarraybatchedcopy triton_poi loop_ transform_abc memcpy memset axpy",
    ),
    (Kind::Indexing, "nchwtonhwc nhwctonchw im2col col2im depthwise transform_input"),
    // cuDNN calls the passes of attention what it calls a convolution's.
    (Kind::Product, "_sdpa_"),
    (Kind::Convolution, "fprop dgrad wgrad winograd convol conv1d conv2d conv3d scudnn"),
    (Kind::Reducing, "reduce triton_red triton_per"),
    (Kind::Product, "gemm nvjet matmul flash fmha attention sdpa triton_tem ::mm addmm bmm linear"),
    (Kind::Reducing, "norm bn_fw bn_bw softmax scan fft sort radix moments ::sum ::mean"),
    (
        Kind::Indexing,
        "elementwise index gather scatter roll_ pool upsample transpose embedding flip pad topk \
         histogram distribution dropout",
    ),
];
/// The same for what a product computes with. Without any of them, it is half precision on tensor cores.
const PRODUCTS: [(Arithmetic, &str); 4] = [
    (Arithmetic::Double, DOUBLES),
    (Arithmetic::Plain, "sgemm cgemm ffma simt scudnn _engine<float"),
    (Arithmetic::TensorTf32, "tf32 tensorop_s1688gemm cutlassf_f32 cutlassb_f32"),
    (Arithmetic::TensorBf16, "bf16 bfloat16 _tst_"),
];
/// Functions that no unit of an SM computes, so that they are long polynomials.
const LONG_FUNCTIONS: &str = "gelu _erf ::erf gamma_kernel";
const DOUBLES: &str = "double f64 dgemm zgemm d884";
/// Libraries choose a tile this narrow only for a matrix that is no wider.
const NARROW_TILE: u32 = 32;

impl Character {
    pub(super) fn of(kernel: &Kernel, origin: Option<&Origin>) -> Self {
        let name = kernel.name.as_deref().unwrap_or_default().to_lowercase();
        let operator = origin.and_then(|origin| origin.operator.as_deref());
        let operator = operator.unwrap_or_default().to_lowercase();
        // A template's arguments name much else, and a fused kernel all that went into it.
        let function = name.split('<').next().unwrap_or_default();
        let kind = match [function, &name, &operator].into_iter().find_map(Kind::named) {
            Some(Kind::Product) if Kind::named(&operator) == Some(Kind::Convolution) => {
                Kind::PointwiseConvolution
            }
            Some(Kind::Product) if has_narrow_tile(&name) => Kind::NarrowProduct,
            Some(Kind::Streaming) if has_any(&name, LONG_FUNCTIONS) => Kind::Evaluating,
            kind => kind.unwrap_or(Kind::Unknown),
        };
        let arithmetic = if kind.multiplies() {
            Arithmetic::of_product(&name)
        } else {
            Arithmetic::Instructions
        };
        Self { kind, arithmetic, has_doubles: has_any(&name, DOUBLES) }
    }

    /// The operations that its arithmetic could do at its peak rate in the time that it spends on
    /// each byte. Memory bounds an H100 below 22 without tensor cores, and below 325 with them.
    pub(super) fn intensity(self) -> Cases {
        let on_tensor_cores = !matches!(self.arithmetic, Arithmetic::Plain | Arithmetic::Double);
        let [low, likely, high] = match self.kind {
            Kind::Streaming => [2.0, 6.0, 16.0],
            Kind::Evaluating | Kind::Reducing | Kind::NarrowProduct => [5.0, 15.0, 45.0],
            Kind::Indexing => [14.0, 32.0, 150.0],
            Kind::Product if on_tensor_cores => [200.0, 700.0, 10_000.0],
            Kind::Convolution if on_tensor_cores => [150.0, 500.0, 10_000.0],
            Kind::PointwiseConvolution if on_tensor_cores => [60.0, 280.0, 10_000.0],
            Kind::Product | Kind::Convolution | Kind::PointwiseConvolution => [20.0, 80.0, 1000.0],
            Kind::Unknown => [0.0, 20.0, 1000.0],
        };
        Cases { low, likely, high }
    }
}

/// As far as its name and its operator tell.
pub fn uses_tensor_cores(kernel: &Kernel) -> bool {
    use Arithmetic::{Tensor, TensorBf16, TensorTf32};
    matches!(Character::of(kernel, None).arithmetic, Tensor | TensorBf16 | TensorTf32)
}

impl Arithmetic {
    fn of_product(name: &str) -> Self {
        let named = PRODUCTS.into_iter().find(|(_, words)| has_any(name, words));
        named.map_or(Self::Tensor, |(arithmetic, _)| arithmetic)
    }
}

impl Kind {
    fn named(name: &str) -> Option<Self> {
        KINDS.into_iter().find(|(_, words)| has_any(name, words)).map(|(kind, _)| kind)
    }

    /// Whether its work is mostly multiplying and adding.
    pub(super) fn multiplies(self) -> bool {
        matches!(self, Self::Product | Self::Convolution | Self::PointwiseConvolution)
    }
}

fn has_any(name: &str, words: &str) -> bool {
    words.split_whitespace().any(|word| name.contains(word))
}

/// By the first pair of numbers like `128x8` in a name.
fn has_narrow_tile(name: &str) -> bool {
    let sides = |word: &str| {
        let mut sides = word.trim_start_matches("tilesize").split('x').map(str::parse::<u32>);
        Some([sides.next()?.ok()?, sides.next()?.ok()?])
    };
    let tile = name.split('_').find_map(sides);
    tile.is_some_and(|[rows, columns]| rows.min(columns) <= NARROW_TILE && rows != columns)
}
