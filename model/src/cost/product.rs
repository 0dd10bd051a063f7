//! Costs a product of matrices as a library runs it: in the tiles that finish soonest.
//!
//! Each SM takes one tile of the result at a time, so a product runs in waves, and pays for what its
//! tiles and its last wave leave empty. A small tile does few operations for each byte that it is fed.

use super::{Cost, Costs, overlapped, units::Unit};
use crate::{Precision, Product, Shape};

/// The long and the short side of each tile that libraries have. A tile may lie either way.
const TILES: [[f64; 2]; 7] = [
    [256.0, 128.0],
    [192.0, 128.0],
    [128.0, 128.0],
    [128.0, 64.0],
    [64.0, 64.0],
    [64.0, 32.0],
    [64.0, 16.0],
];
/// The side of the largest tile without tensor cores.
const PLAIN_TILE: f64 = 128.0;
/// For a result with a side this short, every library has narrow tiles without tensor cores.
const THIN: u64 = 32;
/// Without tensor cores, each row and column of a tile takes this many instructions to load.
const PLAIN_LOADS: f64 = 7.0;
/// Such tiles need another on their SM to hide their loads, so the last wave is longer by this share.
const PLAIN_TAIL: f64 = 0.3;
/// Too few tiles to fill the GPU are each split along `k`, into one of these numbers of parts.
const SPLITS: [f64; 5] = [1.0, 2.0, 4.0, 8.0, 16.0];
/// The microseconds that it takes to start adding up the parts.
const SUMMING_SPLITS: f64 = 3.0;
/// Filling a tile's pipeline takes as long as this many more bytes along `k` would.
const PIPELINE_BYTES: f64 = 64.0;
/// A byte of the result takes as long as this many that are read, since the SM waits for it.
const STORE_COST: f64 = 2.25;
/// Memory draws power too. At the limit, this share of its time is slowed as arithmetic is.
const MEMORY_POWER: f64 = 1.25;
/// FP8 comes with a kernel that scales each row of the input and narrows it. It starts in this many
/// microseconds.
const NARROWING_LATENCY: f64 = 3.0;
/// It moves this many bytes for each element.
const NARROWING_BYTES: f64 = 4.25;

/// A product on the SMs.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    pub(super) time: f64,
    /// With those on the empty parts of tiles.
    pub(super) operations: f64,
}

impl Costs {
    pub(super) fn product(&self, product: &Product) -> Cost {
        let unit = self.units.nearest(product.precision);
        let [left, right, result] = product.operands();
        let (bytes, weights) = (left + right + result, left.max(right));
        let missed = (bytes - weights) * (1.0 - self.cached(bytes))
            + weights * (1.0 - self.cached(bytes.max(self.weights)));
        let narrowing = if unit.precision == Precision::Fp8 { self.narrowing(left) } else { 0.0 };
        self.tiled(self.best_tiling(product, unit), missed, unit).after(narrowing)
    }

    /// The cost of a kernel with this `tiling`, which moves `bytes` to and from memory.
    pub(super) fn tiled(&self, tiling: Tiling, bytes: f64, unit: Unit) -> Cost {
        let memory = bytes / self.memory;
        let burst = overlapped(tiling.time, memory);
        // What the GPU may draw in this time is the energy that the kernel needs.
        let at_the_limit = tiling.operations / (self.sms * unit.sustained)
            + MEMORY_POWER * memory * (1.0 - unit.sustained / unit.burst);
        Cost { burst, sustained: burst.max(at_the_limit) }.after(self.product_latency)
    }

    pub(super) fn best_tiling(&self, product: &Product, unit: Unit) -> Tiling {
        if is_plain(unit) && product.m.min(product.n) == 1 {
            return self.by_vector(product, unit);
        }
        let is_fp8 = unit.precision == Precision::Fp8;
        let is_thin = is_plain(unit) && product.m.min(product.n) <= THIN;
        let narrowest = if is_thin { 0.0 } else { unit.narrowest };
        let mut best = Tiling { time: f64::INFINITY, operations: 0.0 };
        for [long, short] in TILES {
            if short < narrowest || (is_plain(unit) && long > PLAIN_TILE) {
                continue;
            }
            for tile in [[long, short], [short, long]] {
                // Scaled products are not split, nor are tiles that fill the GPU several times.
                let is_tried = |&splits: &f64| {
                    splits == 1.0 || (!is_fp8 && tiles_of(product, tile) * splits < 4.0 * self.sms)
                };
                for splits in SPLITS.into_iter().take_while(is_tried) {
                    let tiling = self.tiling(product, unit, tile, splits);
                    if tiling.time < best.time {
                        best = tiling;
                    }
                }
            }
        }
        best
    }

    /// Without tensor cores a matrix times a vector has no tiles, and loads each element for one use.
    fn by_vector(&self, product: &Product, unit: Unit) -> Tiling {
        let operations = Shape::Product(*product).operations();
        Tiling { time: operations * (1.0 + PLAIN_LOADS) / (self.sms * unit.burst), operations }
    }

    fn tiling(&self, product: &Product, unit: Unit, tile: [f64; 2], splits: f64) -> Tiling {
        let ([rows, columns], size) = (tile, f64::from(product.precision.size()));
        let depth = product.k as f64 / splits + PIPELINE_BYTES / size;
        let extra_loads = if is_plain(unit) {
            PLAIN_LOADS * (1.0 / rows + 1.0 / columns - 2.0 / PLAIN_TILE)
        } else {
            0.0
        };
        let operations = 2.0 * rows * columns * depth * (1.0 + extra_loads);
        let bytes =
            (rows + columns) * depth * size + STORE_COST * rows * columns * product.result_size();
        let blocks = tiles_of(product, tile) * splits;
        let waves = (blocks / self.sms).ceil() + if is_plain(unit) { PLAIN_TAIL } else { 0.0 };
        let [.., result] = product.operands();
        // Each part is written, and read again.
        let summing =
            if splits > 1.0 { SUMMING_SPLITS + self.moving(2.0 * splits * result) } else { 0.0 };
        Tiling {
            time: waves * overlapped(operations / unit.burst, bytes / self.feed) + summing,
            operations: blocks * operations,
        }
    }

    fn narrowing(&self, elements: f64) -> f64 {
        NARROWING_LATENCY + self.moving(NARROWING_BYTES * elements)
    }
}

fn is_plain(unit: Unit) -> bool {
    matches!(unit.precision, Precision::Fp32 | Precision::Fp64)
}

fn tiles_of(product: &Product, [rows, columns]: [f64; 2]) -> f64 {
    product.batch as f64 * (product.m as f64 / rows).ceil() * (product.n as f64 / columns).ceil()
}
