//! Runs pipelines of kernels that compute a result, over real data.

use lanecast_kernels::ptx;
use lanecast_model::{Bytes, Kernel, Op, Program, Schedule, Time, Transfer};

use crate::{
    bench::Bench,
    driver::{Address, Arguments, CopyKind, Launch},
    error::Error,
    machine::Machine,
    memory::{Allocation, Ring},
    results::Run,
    stand_ins::StandIns,
    timing,
    workload::{Operands, Prepared, Workload},
};

pub const THREADS: u32 = 256;
const WARM_UP: u32 = 2;
/// The input repeats after this many words, which spares the CPU most of its work. It is prime,
/// so a chunk in the wrong place does not match.
const PERIOD: u32 = 65_521;
const WORD: u64 = size_of::<u32>() as u64;

/// A kernel that computes a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RealKernel {
    /// Bound by device memory.
    Scale,
    /// Bound by arithmetic.
    Hash,
    /// Reads and writes host memory in place, with no copies.
    ZeroCopy,
}

/// One real kernel with its data. Each kernel of a schedule computes the next chunk of it.
pub struct RealJob<'b> {
    machine: &'b Machine,
    kernel: RealKernel,
    /// The input and the output.
    host: [Allocation; 2],
    device: [Allocation; 2],
    /// One period of the right output.
    expected: Vec<u32>,
    chunk: Bytes,
}

impl<'b> RealJob<'b> {
    /// A job over whole MiB of data.
    pub fn new(bench: &'b mut Bench, kernel: RealKernel, bytes: Bytes) -> Result<Self, Error> {
        // The pools make room for the data.
        bench.stand_ins = StandIns::default();
        let driver = &bench.machine.driver;
        driver.bind(0)?;
        let host =
            [Allocation::pinned(driver, bytes.get())?, Allocation::pinned(driver, bytes.get())?];
        let device =
            [Allocation::device(driver, bytes.get())?, Allocation::device(driver, bytes.get())?];
        let input: Vec<u32> = (1..=PERIOD).map(|index| index.wrapping_mul(0x9e37_79b9)).collect();
        host[0].visit_pinned(&**driver, |words| {
            words
                .chunks_mut(input.len())
                .for_each(|part| part.copy_from_slice(&input[..part.len()]));
        });
        let on_cpu = if kernel == RealKernel::Hash { ptx::hash } else { ptx::scale };
        let expected = input.into_iter().map(on_cpu).collect();
        Ok(Self { machine: &bench.machine, kernel, host, device, expected, chunk: bytes })
    }

    /// The median device time of one kernel over all the data.
    pub fn kernel_alone(&mut self, runs: u32) -> Result<Time, Error> {
        self.chunk = Bytes::new(self.host[0].bytes());
        // A kernel ahead keeps the host's launch out of the measurement.
        let launches = Op::repeat(u64::from(runs) + 1, [Kernel::timed(1, Time::ZERO).into()]);
        let traced =
            timing::trace(&Program::compile(&Schedule::new([launches]))?, self.machine, self)?;
        let mut times: Vec<Time> = traced.iter().skip(1).map(|run| run.end - run.start).collect();
        times.sort_unstable();
        Ok(times.get(times.len() / 2).copied().unwrap_or_default())
    }

    /// Times a `schedule` that goes through the data in order, a `chunk` at a time, and checks its
    /// output against the CPU.
    pub fn time(
        &mut self,
        schedule: &Schedule,
        chunk: Bytes,
        runs: u32,
    ) -> Result<Vec<Run>, Error> {
        self.chunk = chunk;
        // The results of an earlier pipeline must not pass for this one's.
        let driver = &*self.machine.driver;
        self.host[1].visit_pinned(driver, |words| words.fill(0));
        self.device.iter().try_for_each(|side| side.fill_on_device(driver, 0))?;
        let program = Program::compile(schedule)?;
        timing::run_once(&program, self.machine, self)?;

        let mut wrong = None;
        self.host[1].visit_pinned(driver, |words| {
            wrong = words
                .iter()
                .zip(self.expected.iter().cycle())
                .position(|(got, right)| got != right);
        });
        match wrong {
            Some(word) => Err(Error::WrongOutput(word)),
            None => timing::time(&program, self.machine, self, WARM_UP, runs),
        }
    }
}

impl Workload for RealJob<'_> {
    fn prepare<'s>(
        &self,
        machine: &Machine,
        gpu: u32,
        kernel: &'s Kernel,
    ) -> Result<Prepared<'s>, Error> {
        let device = &machine.devices[gpu as usize];
        let blocks_for = |words_each: u64| {
            (self.chunk.get() / WORD).div_ceil(words_each * u64::from(THREADS)) as u32
        };
        let (name, blocks) = match self.kernel {
            RealKernel::Scale => ("scale", blocks_for(4)),
            RealKernel::Hash => ("hash", blocks_for(1)),
            RealKernel::ZeroCopy => {
                ("scale_zero_copy", device.sms * (device.max_threads_per_sm / THREADS))
            }
        };
        let function = machine.driver.function(gpu, name, Bytes::ZERO)?;
        let launch = Launch { function, blocks, threads: THREADS, shared_memory: 0 };
        Ok(Prepared { kernel, launch, hold: 0 })
    }

    fn operands(&self) -> Box<dyn Operands> {
        let ([host_in, host_out], [device_in, device_out]) = (&self.host, &self.device);
        let computed = if self.kernel == RealKernel::ZeroCopy { &self.host } else { &self.device };
        Box::new(Chunks {
            filling: [host_in.ring(), device_in.ring()],
            computing: computed.each_ref().map(Allocation::ring),
            draining: [device_out.ring(), host_out.ring()],
            chunk: self.chunk,
        })
    }
}

/// The source and the target of each stage, each of which goes through the data by itself.
struct Chunks {
    filling: [Ring; 2],
    computing: [Ring; 2],
    draining: [Ring; 2],
    chunk: Bytes,
}

impl Operands for Chunks {
    fn of_copy(&mut self, _: u32, kind: CopyKind, copy: &Transfer) -> [Address; 2] {
        let stage = if kind == CopyKind::ToDevice { &mut self.filling } else { &mut self.draining };
        stage.each_mut().map(|side| side.take(copy.bytes))
    }

    fn of_fill(&mut self, _: u32, bytes: Bytes) -> Address {
        self.filling[1].take(bytes)
    }

    fn of_kernel(&mut self, _: u32, _: &Prepared) -> Arguments {
        let [input, output] = self.computing.each_mut().map(|side| side.take(self.chunk));
        Arguments::Real([input, output, self.chunk.get() / WORD])
    }
}
