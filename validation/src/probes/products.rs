//! Chooses the products that show a GPU's rates, its power limit, its latency and its cache.

use std::{thread, time::Duration};

use lanecast_catalogue::complete;
use lanecast_hardware::{Bench, Error, Multiplier, TimedProduct};
use lanecast_model::Precision;

/// Products grow until one takes this many microseconds, at which the power limit has set in.
const LONG_ENOUGH: f64 = 3000.0;
/// Each has about twice the operations of the one before. Few of them fill their last wave.
const SIDES: [u32; 18] = [
    256, 384, 512, 640, 768, 1024, 1280, 1536, 2048, 2560, 3072, 4096, 5120, 6400, 8192, 10240,
    12800, 16000,
];
/// The rows of a layer's input, from one token to a prompt.
const ROWS: [u32; 4] = [1, 32, 256, 1024];
/// The outputs and the inputs of such layers.
const LAYERS: [[u32; 2]; 7] = [
    [256, 256],
    [1024, 1024],
    [4096, 512],
    [1024, 8192],
    [4096, 4096],
    [14336, 4096],
    [8192, 12288],
];
/// The clock mostly recovers from the product before in this time.
const REST: Duration = Duration::from_millis(20);
/// It has fully recovered after this.
const LONG_REST: Duration = Duration::from_millis(500);

/// Times products in each precision that cuBLAS has on this GPU, but for TF32 and FP8. It takes seconds.
pub fn time_products(bench: &mut Bench) -> Result<Vec<TimedProduct>, Error> {
    let mut gpu = bench.device().gpu();
    complete(&mut gpu);
    let half = [Precision::Bf16, Precision::Fp16]
        .into_iter()
        .find(|&half| gpu.peak_per_sm(half).is_some());

    let mut times = Vec::new();
    for precision in half.into_iter().chain([Precision::Fp32, Precision::Fp64]) {
        let multiplier = Multiplier::new(bench, precision)?;
        if precision != Precision::Fp64 {
            for [n, k] in LAYERS {
                times.extend(until_long(&multiplier, ROWS.map(|m| [m, n, k]))?);
            }
        }
        let squares = until_long(&multiplier, SIDES.map(|side| [side; 3]))?;
        times.extend(&squares);
        // Once more, to tell a burst from what is sustained.
        thread::sleep(LONG_REST);
        times.extend(multiplier.time([SIDES[squares.len().saturating_sub(1)]; 3])?);
    }
    Ok(times)
}

fn until_long(
    multiplier: &Multiplier,
    growing: impl IntoIterator<Item = [u32; 3]>,
) -> Result<Vec<TimedProduct>, Error> {
    let mut times = Vec::new();
    for sizes in growing {
        thread::sleep(REST);
        let Some(time) = multiplier.time(sizes)? else { break };
        times.push(time);
        if time.time_us > LONG_ENOUGH {
            break;
        }
    }
    Ok(times)
}
