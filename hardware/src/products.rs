//! Times cuBLAS's products in the way of the published times that the built-in profiles are fitted to:
//! in a graph, over several sets of operands in turn, a few dozen times in a row.

use std::sync::Arc;

use lanecast_model::{Arrangement, Bytes, Precision, Product};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{
    bench::Bench,
    device::TimedProduct,
    driver::{
        Awaited, Command, CopyKind, Copying, Driver, Multiplying, StreamHandle, WORKSPACE_BYTES,
    },
    error::Error,
    handles::{self, Owned},
    memory::{ALIGNMENT, Allocation},
    stand_ins::StandIns,
};

/// The products in a graph.
const OPERAND_SETS: u32 = 6;
const WARM_UP_GRAPHS: u32 = 3;
const TIMED_GRAPHS: u32 = 6;
/// Enough for products that take milliseconds on the fastest GPUs.
const LARGEST_POOL: u64 = 1 << 30;
/// The factors repeat after this many bytes.
const PERIOD: u64 = 4 << 20;

/// The first GPU, with random factors in one precision. Constant ones would draw far less power.
pub struct Multiplier<'b> {
    driver: &'b Arc<dyn Driver>,
    precision: Precision,
    factors: Allocation,
    results: Allocation,
    workspace: Allocation,
    stream: Owned<StreamHandle>,
}

impl<'b> Multiplier<'b> {
    pub fn new(bench: &'b mut Bench, precision: Precision) -> Result<Self, Error> {
        // The pools make room for the operands.
        bench.stand_ins = StandIns::default();
        let driver = &bench.machine.driver;
        driver.bind(0)?;
        let pool = LARGEST_POOL.min(driver.free_memory()?.get() / 4).next_multiple_of(PERIOD);
        Ok(Self {
            driver,
            precision,
            factors: random_numbers(driver, precision, pool)?,
            results: Allocation::device(driver, pool)?,
            workspace: Allocation::device(driver, WORKSPACE_BYTES)?,
            stream: handles::stream(driver, true, 0)?,
        })
    }

    /// Times the product of an `m` by `k` and a `k` by `n` matrix. None if there is no room for it.
    pub fn time(&self, [m, n, k]: [u32; 3]) -> Result<Option<TimedProduct>, Error> {
        let [m, n, k] = [m, n, k].map(u64::from);
        let product = Product { m, n, k, batch: 1, precision: self.precision };
        let sizes = [m * k, k * n, m * n]
            .map(|elements| Bytes::new(elements) * u64::from(self.precision.size()));
        if sizes.iter().any(|size| size.get() + ALIGNMENT > self.factors.bytes() / 2) {
            return Ok(None);
        }
        let timed = self.time_with(product, sizes);
        // The memory must outlive its work, even after a failure.
        handles::drain(&**self.driver, 1);
        timed.map(Some)
    }

    fn time_with(
        &self,
        product: Product,
        [left, right, result]: [Bytes; 3],
    ) -> Result<TimedProduct, Error> {
        let (driver, stream) = (self.driver, self.stream.handle);
        let (mut factors, mut results) = (self.factors.ring(), self.results.ring());
        let mut multiply = || {
            let (left, right) = (factors.take(left), factors.take(right));
            let (result, workspace) = (results.take(result), self.workspace.start());
            driver.multiply(stream, Multiplying { product, left, right, result, workspace })
        };
        // The first call loads its kernel, which a capture must not.
        multiply()?;
        let graph =
            handles::graph(driver, stream, || (0..OPERAND_SETS).try_for_each(|_| multiply()))?;
        let replay = |times| {
            (0..times).try_for_each(|_| driver.enqueue(stream, Command::Graph(graph.handle)))
        };

        let rested_us = self.micros_of(multiply)?;
        replay(WARM_UP_GRAPHS)?;
        let all = self.micros_of(|| replay(TIMED_GRAPHS))?;
        Ok(TimedProduct {
            product,
            time_us: all / f64::from(TIMED_GRAPHS * OPERAND_SETS),
            rested_us,
        })
    }

    fn micros_of(&self, issue: impl FnOnce() -> Result<(), Error>) -> Result<f64, Error> {
        let (driver, stream) = (self.driver, self.stream.handle);
        let (start, end) = (handles::event(driver, true)?, handles::event(driver, true)?);
        driver.enqueue(stream, Command::Record(start.handle))?;
        issue()?;
        driver.enqueue(stream, Command::Record(end.handle))?;
        driver.wait_for(Awaited::Stream(stream))?;
        driver.micros_between(start.handle, end.handle)
    }
}

/// Device memory with numbers of either sign, whose sizes lie between 1/8 and 2.
fn random_numbers(
    driver: &Arc<dyn Driver>,
    precision: Precision,
    bytes: u64,
) -> Result<Allocation, Error> {
    // In each word, the sign, the mantissa and two bits of the exponent are random.
    let (random_bits, exponent): (u32, u32) = match precision {
        Precision::Fp64 => (0x803f_ffff, 0x3fc0_0000),
        Precision::Fp32 | Precision::Tf32 => (0x81ff_ffff, 0x3e00_0000),
        Precision::Fp16 | Precision::Fp8 => (0x8fff_8fff, 0x3000_3000),
        Precision::Bf16 => (0x81ff_81ff, 0x3e00_3e00),
    };
    let (period, numbers) =
        (Allocation::pinned(driver, PERIOD)?, Allocation::device(driver, bytes)?);
    let mut random = ChaCha8Rng::seed_from_u64(0);
    period.visit_pinned(&**driver, |words| {
        words.fill_with(|| random.random::<u32>() & random_bits | exponent)
    });
    let copied = (0..bytes / PERIOD).try_for_each(|index| {
        let (from, to) = (period.start(), numbers.start() + index * PERIOD);
        let copy = Copying {
            kind: CopyKind::ToDevice,
            from,
            to,
            bytes: PERIOD,
            arrangement: Arrangement::Contiguous,
        };
        driver.enqueue(StreamHandle::DEFAULT, Command::Copy(copy))
    });
    handles::drain(&**driver, 1);
    copied.map(|()| numbers)
}
