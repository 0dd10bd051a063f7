//! Reads the times that others have published, and splits them into a half to fit and a half to score.

use std::{collections::BTreeMap, path::Path};

use flate2::Crc;
use lanecast_model::{Attention, Bytes, Error, Gpu, Precision, Product, Profile, Shape};
use serde::Deserialize;

use super::{KernelTime, fit::deviation, fit_figures};
use crate::published::rows;

/// The published times of one GPU.
pub struct Published {
    /// The built-in profile of the GPU.
    pub profile: Profile,
    pub(super) fitted: Vec<KernelTime>,
    pub(super) held_out: Vec<KernelTime>,
    /// The operands and the microseconds of loops, which are never fitted.
    pub(super) loops: Vec<(Bytes, f64)>,
}

#[derive(Deserialize)]
struct ProductRow {
    gpu: String,
    precision: Precision,
    batch: u64,
    m: u64,
    n: u64,
    k: u64,
    time_us: f64,
}

#[derive(Deserialize)]
struct AttentionRow {
    gpu: String,
    batch: u64,
    heads: u64,
    kv_heads: u64,
    head_size: u64,
    tokens: u64,
    time_us: f64,
}

#[derive(Deserialize)]
struct LoopRow {
    gpu: String,
    operator: String,
    rows: u64,
    columns: u64,
    time_us: f64,
}

impl Published {
    /// Reads a folder like `validation/data/other-gpus`.
    pub fn read_all(folder: &Path) -> Result<Vec<Self>, Error> {
        let mut times: BTreeMap<String, Vec<KernelTime>> = BTreeMap::new();
        for row in rows::<ProductRow>(&folder.join("products.csv.gz"))? {
            times.entry(row.gpu.clone()).or_default().push(row.time());
        }
        for row in rows::<AttentionRow>(&folder.join("attention.csv.gz"))? {
            times.entry(row.gpu.clone()).or_default().push(row.time());
        }
        let loops = rows::<LoopRow>(&folder.join("loops.csv.gz"))?;
        let of_gpu = |(name, times): (String, Vec<KernelTime>)| {
            let (fitted, held_out) = times.into_iter().partition(|time| is_fitted(&time.shape));
            let own = loops.iter().filter(|row| row.gpu == name);
            let loops = own.map(|row| (row.operands(), row.time_us)).collect();
            Ok(Self { profile: Profile::built_in(&name)?, fitted, held_out, loops })
        };
        times.into_iter().map(of_gpu).collect()
    }

    /// The GPU with no figures but those that its times give.
    pub fn fit(&self) -> Gpu {
        let mut gpu = self.profile.gpu.clone().without_figures();
        fit_figures(&mut gpu, &Vec::from_iter(self.fitted.iter().copied().map(as_it_ran)), &[]);
        // That reading is only inferred, so the interval is made to hold the rows as they are published.
        let products = self.fitted.iter().copied().filter(|time| !time.is_attention());
        gpu.product_error = Some(deviation(&gpu, &Vec::from_iter(products)));
        gpu
    }
}

/// The FP32 rows appear to give the depth as `n`. Their times are symmetric in `m` and `k`, as a product's
/// are in the two sides of its result, and exchanging the two halves the errors on an A100 and an H100.
fn as_it_ran(mut time: KernelTime) -> KernelTime {
    if let Shape::Product(product) = &mut time.shape
        && product.precision == Precision::Fp32
    {
        std::mem::swap(&mut product.n, &mut product.k);
    }
    time
}

/// A shape falls in the same half on every GPU and in every precision.
fn is_fitted(shape: &Shape) -> bool {
    let sizes = match *shape {
        Shape::Product(Product { batch, m, n, k, .. }) => [batch, m, n, k],
        Shape::Attention(it) => [it.batch, it.heads, it.kv_heads.unwrap_or_default(), it.keys],
        Shape::Convolution(it) => [it.batch, it.channels, it.filters, it.input_pixels],
    };
    let mut checksum = Crc::new();
    checksum.update(format!("{sizes:?}").as_bytes());
    (checksum.sum() % 1009).is_multiple_of(2)
}

impl ProductRow {
    fn time(&self) -> KernelTime {
        let &Self { precision, batch, m, n, k, .. } = self;
        let shape = Shape::Product(Product { m, n, k, batch, precision });
        KernelTime { shape, micros: self.time_us, includes_host: precision == Precision::Fp32 }
    }
}

impl AttentionRow {
    fn time(&self) -> KernelTime {
        let &Self { batch, heads, kv_heads, head_size, tokens, .. } = self;
        let shape = Shape::Attention(Attention {
            batch,
            heads,
            kv_heads: Some(kv_heads),
            head_size,
            queries: tokens,
            keys: tokens,
            causal: true,
            precision: Precision::Bf16,
            backward: false,
        });
        KernelTime { shape, micros: self.time_us, includes_host: false }
    }
}

impl LoopRow {
    fn operands(&self) -> Bytes {
        let is_binary = ["add", "mul", "div", "pow"].contains(&&*self.operator);
        let tensors = if is_binary { 3 } else { 2 };
        Bytes::new(tensors * self.rows * self.columns * u64::from(Precision::Fp32.size()))
    }
}
