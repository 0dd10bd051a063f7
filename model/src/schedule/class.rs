//! A schedule says what kind of work each kernel does. The model scales a kernel to another GPU by this,
//! and never by its name.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{document::is_default, keywords};

/// What is known of a kernel's work. An import tells it from the names of the kernel and its operator.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct KernelClass {
    pub kind: KernelKind,
    /// What it computes in. A product without one is taken to use `fp16`.
    #[serde(skip_serializing_if = "is_default")]
    pub precision: Option<Precision>,
    /// Whether a library chooses its grid, and not the user.
    #[serde(skip_serializing_if = "is_default")]
    pub library: bool,
    /// What reports call it, if its name is too long.
    #[serde(skip_serializing_if = "is_default")]
    pub label: Option<String>,
}

keywords! {
    #[derive(Default)]
    pub enum KernelKind as "kind of kernel" {
        #[default]
        Unknown,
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
    }
}

keywords! {
    pub enum Precision as "precision" {
        Fp64,
        /// Without tensor cores.
        Fp32,
        Tf32,
        Fp16,
        Bf16,
        Fp8,
    }
}

impl Precision {
    /// In the order of their discriminants.
    pub(crate) const ALL: [Self; 6] =
        [Self::Fp64, Self::Fp32, Self::Tf32, Self::Fp16, Self::Bf16, Self::Fp8];

    /// The bytes of one element.
    pub fn size(self) -> u32 {
        match self {
            Self::Fp64 => 8,
            Self::Fp32 | Self::Tf32 => 4,
            Self::Fp16 | Self::Bf16 => 2,
            Self::Fp8 => 1,
        }
    }
}

impl KernelKind {
    /// Whether its work is mostly multiplying and adding.
    pub fn multiplies(self) -> bool {
        matches!(self, Self::Product | Self::Convolution | Self::PointwiseConvolution)
    }
}

impl KernelClass {
    pub fn uses_tensor_cores(&self) -> bool {
        self.kind.multiplies() && !matches!(self.precision, Some(Precision::Fp64 | Precision::Fp32))
    }
}
