//! A kernel can say what it computes, so that its time can be worked out for any GPU.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Precision, document::is_default, keywords};

/// No size is larger, which keeps every cost finite.
const LARGEST_SIZE: u64 = 1 << 40;

/// The work of a kernel, by its sizes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shape {
    Product(Product),
    Attention(Attention),
    Convolution(Convolution),
}

/// `batch` products of an `m` by `k` and a `k` by `n` matrix.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema
)]
#[serde(deny_unknown_fields)]
pub struct Product {
    pub m: u64,
    pub n: u64,
    pub k: u64,
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub batch: u64,
    pub precision: Precision,
}

/// Attention in one fused kernel, which never stores its scores.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema
)]
#[serde(deny_unknown_fields)]
pub struct Attention {
    #[serde(default = "one")]
    pub batch: u64,
    pub heads: u64,
    /// The heads of the keys and values. Left out, they are as many as `heads`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kv_heads: Option<u64>,
    pub head_size: u64,
    pub queries: u64,
    pub keys: u64,
    /// Whether each query sees only the keys up to its own place, with the last query at the last key.
    #[serde(default)]
    pub causal: bool,
    pub precision: Precision,
    /// Whether it is the backward pass, which gives all three gradients.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backward: bool,
}

/// A convolution in any number of dimensions, of which only the products matter.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema
)]
#[serde(deny_unknown_fields)]
pub struct Convolution {
    #[serde(default = "one")]
    pub batch: u64,
    /// The channels of the input.
    pub channels: u64,
    /// The channels of the output.
    pub filters: u64,
    /// The pixels in one channel of one input.
    pub input_pixels: u64,
    /// The same for the output.
    pub output_pixels: u64,
    /// The pixels that a filter covers: 9 for 3 by 3.
    pub window: u64,
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub groups: u64,
    pub precision: Precision,
    /// The gradient that it gives, if it is part of the backward pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gradient: Option<Gradient>,
}

keywords! {
    pub enum Gradient as "gradient" {
        Input,
        Weights,
    }
}

fn one() -> u64 {
    1
}

fn is_one(size: &u64) -> bool {
    *size == 1
}

impl Shape {
    pub fn precision(&self) -> Precision {
        match self {
            Self::Product(product) => product.precision,
            Self::Attention(attention) => attention.precision,
            Self::Convolution(convolution) => convolution.precision,
        }
    }

    /// The floating-point operations that it cannot do without.
    pub fn operations(&self) -> f64 {
        match self {
            Self::Product(product) => product.operations(),
            Self::Attention(attention) => attention.operations(),
            Self::Convolution(convolution) => convolution.operations(),
        }
    }

    /// The bytes of its inputs and outputs.
    pub fn bytes(&self) -> f64 {
        match self {
            Self::Product(product) => product.operands().iter().sum(),
            Self::Attention(attention) => attention.bytes(),
            Self::Convolution(convolution) => convolution.bytes(),
        }
    }

    /// Finds sizes that no kernel has.
    pub fn check(&self) -> Result<(), String> {
        match *self {
            Self::Product(Product { m, n, k, batch, .. }) => {
                check_sizes("product", &[("m", m), ("n", n), ("k", k), ("batch", batch)])
            }
            Self::Attention(attention) => {
                let Attention { batch, heads, head_size, queries, keys, .. } = attention;
                let (heads, kv_heads) = (("heads", heads), ("kv_heads", attention.kv_heads()));
                check_sizes("attention", &[("batch", batch), heads, kv_heads])?;
                check_sizes(
                    "attention",
                    &[("head_size", head_size), ("queries", queries), ("keys", keys)],
                )?;
                check_divides("attention", kv_heads, heads)
            }
            Self::Convolution(it) => {
                let [channels, filters, groups] =
                    [("channels", it.channels), ("filters", it.filters), ("groups", it.groups)];
                check_sizes("convolution", &[("batch", it.batch), channels, filters, groups])?;
                check_sizes(
                    "convolution",
                    &[
                        ("input_pixels", it.input_pixels),
                        ("output_pixels", it.output_pixels),
                        ("window", it.window),
                    ],
                )?;
                check_divides("convolution", groups, channels)?;
                check_divides("convolution", groups, filters)
            }
        }
    }
}

fn check_sizes(field: &str, sizes: &[(&str, u64)]) -> Result<(), String> {
    for &(name, size) in sizes {
        if size == 0 {
            return Err(format!("`{field}.{name}` is 0, and a size must be at least 1"));
        }
        if size > LARGEST_SIZE {
            return Err(format!("`{field}.{name}` is over the limit of {LARGEST_SIZE}"));
        }
    }
    Ok(())
}

fn check_divides(field: &str, part: (&str, u64), whole: (&str, u64)) -> Result<(), String> {
    if whole.1.is_multiple_of(part.1) {
        return Ok(());
    }
    Err(format!(
        "`{field}.{}` is {}, which is no multiple of the {} `{}`",
        whole.0, whole.1, part.1, part.0
    ))
}

impl Product {
    fn operations(&self) -> f64 {
        2.0 * self.batch as f64 * self.m as f64 * self.n as f64 * self.k as f64
    }

    /// The bytes of an element of the result, which has 16 bits at least.
    pub(crate) fn result_size(&self) -> f64 {
        f64::from(self.precision.size().max(2))
    }

    /// The bytes of the two factors, and of the result.
    pub(crate) fn operands(&self) -> [f64; 3] {
        let [batch, m, n, k] = [self.batch, self.m, self.n, self.k].map(|size| size as f64);
        let size = f64::from(self.precision.size());
        [m * k * size, k * n * size, m * n * self.result_size()].map(|bytes| batch * bytes)
    }
}

impl Attention {
    /// The backward pass works out the scores again, and then does four products where there were two.
    pub(crate) const BACKWARD_OPERATIONS: f64 = 2.5;

    pub(crate) fn kv_heads(&self) -> u64 {
        self.kv_heads.unwrap_or(self.heads)
    }

    /// The keys that a query sees, on average.
    pub(crate) fn keys_seen(&self) -> f64 {
        let hidden = if self.causal { (self.queries.min(self.keys) - 1) as f64 / 2.0 } else { 0.0 };
        self.keys as f64 - hidden
    }

    fn operations(&self) -> f64 {
        let scores = self.batch as f64 * self.heads as f64 * self.queries as f64 * self.keys_seen();
        let passes = if self.backward { Self::BACKWARD_OPERATIONS } else { 1.0 };
        4.0 * scores * self.head_size as f64 * passes
    }

    pub(crate) fn bytes(&self) -> f64 {
        let queries = self.heads as f64 * self.queries as f64;
        let keys = self.kv_heads() as f64 * self.keys as f64;
        // Queries come with outputs and keys with values, and each of the four with a gradient.
        let tensors = if self.backward { 4.0 } else { 2.0 };
        let row = self.head_size as f64 * f64::from(self.precision.size());
        self.batch as f64 * tensors * (queries + keys) * row
    }
}

impl Convolution {
    fn weights(&self) -> f64 {
        self.filters as f64 * (self.channels / self.groups) as f64 * self.window as f64
    }

    pub(crate) fn operations(&self) -> f64 {
        2.0 * self.batch as f64 * self.output_pixels as f64 * self.weights()
    }

    pub(crate) fn bytes(&self) -> f64 {
        let input = self.channels as f64 * self.input_pixels as f64;
        let output = self.filters as f64 * self.output_pixels as f64;
        (self.batch as f64 * (input + output) + self.weights()) * f64::from(self.precision.size())
    }
}
