//! Tells more of a product than its kind, from the tile in its name, its grid and its time.

use std::sync::Arc;

use lanecast_model::{Bytes, Gpu, Kernel, KernelKind, Precision, Shape};

/// Libraries choose a tile this narrow only for a matrix that is no wider.
const NARROW_TILE: u32 = 32;
/// The narrowest tile that some libraries have for tensor cores.
const NARROWEST_WARP_GROUP: u32 = 64;
/// Few layers of a model are deeper than this.
const DEEPEST_LAYER: f64 = 32_768.0;

/// By the first pair of numbers like `128x8` in a name: the short side, and the long one.
fn tile_of(name: &str) -> Option<[u32; 2]> {
    let sides = |word: &str| {
        let mut sides = word.trim_start_matches("tilesize").split('x').map(str::parse::<u32>);
        let [rows, columns] = [sides.next()?.ok()?, sides.next()?.ok()?];
        Some([rows.min(columns), rows.max(columns)])
    };
    name.split('_').find_map(sides)
}

pub(super) fn has_narrow_tile(name: &str) -> bool {
    tile_of(name).is_some_and(|[short, long]| short <= NARROW_TILE && short != long)
}

/// Settles what a kernel's class and its shape leave open, if it ran on `gpu`.
pub(super) fn refine(kernel: &mut Kernel, gpu: &Gpu) {
    let is_tf32 =
        kernel.class.as_ref().is_some_and(|class| class.precision == Some(Precision::Tf32));
    if let Some(shape) = &mut kernel.shape {
        match Arc::make_mut(shape) {
            Shape::Product(product) if is_tf32 => product.precision = Precision::Tf32,
            Shape::Convolution(convolution) if is_tf32 => convolution.precision = Precision::Tf32,
            Shape::Product(_) | Shape::Convolution(_) | Shape::Attention(_) => {}
        }
    } else if let Some(weights) = streamed_weights(kernel, gpu)
        && let Some(class) = &mut kernel.class
    {
        Arc::make_mut(class).kind = KernelKind::NarrowProduct;
        kernel.operand_bytes = weights;
    }
}

/// The bytes that a layer's product streams, if its grid, its tile and its time show it to have few rows.
///
/// One wave of narrow tiles gives a small result. To fill a long time with arithmetic, it would have to be
/// deeper than layers are. With few rows it need not be, as each tile waits for weights of its own.
fn streamed_weights(kernel: &Kernel, gpu: &Gpu) -> Option<Bytes> {
    let class = kernel.class.as_ref().filter(|class| class.kind == KernelKind::Product)?;
    let (name, (blocks, _)) = (kernel.name.as_deref()?, kernel.work.grid()?);
    if !class.uses_tensor_cores() || blocks > u64::from(gpu.sms) || !is_layer(name) {
        return None;
    }
    let [short, long] =
        tile_of(name).filter(|&[short, _]| short <= NARROWEST_WARP_GROUP)?.map(f64::from);
    let (seconds, precision) =
        (kernel.work.time().micros() / 1e6, class.precision.unwrap_or(Precision::Fp16));

    let operations = seconds * gpu.peak_per_sm(precision)?.per_second();
    let depth_if_busy = operations / (2.0 * short * long);
    let bytes = seconds * gpu.streaming_bandwidth().bytes_per_second();
    let depth_if_streaming = bytes / (blocks as f64 * long * f64::from(precision.size()));
    let is_streaming = depth_if_busy > DEEPEST_LAYER / 2.0 && depth_if_streaming <= DEEPEST_LAYER;
    is_streaming.then(|| Bytes::new(bytes as u64))
}

/// Attention has tiles too, and the gradient of weights, in this layout, is as deep as the batch is long.
fn is_layer(name: &str) -> bool {
    let has_any = |words: &[&str]| words.iter().any(|word| name.contains(word));
    has_any(&["gemm", "nvjet"]) && !has_any(&["_nt_", "_NTT", "_NTN", "implicit"])
}
