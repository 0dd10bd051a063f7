//! Chunked pipelines of real kernels over real data.

use std::{ptr, slice, thread, time::Instant};

use lanecast_model::{Bytes, Time};

use super::{
    driver::{Event, Stream, driver},
    gpu::{self, Launch, OpenGpu},
    memory::Allocation,
    threads::{Shared, pin},
};
use crate::{Error, RealKernel, Run};

const THREADS: u32 = 256;
const WARM_UP: u32 = 2;
/// The input repeats after this many words, which spares the CPU most of its work. It is prime,
/// so a chunk in the wrong place does not match.
const PERIOD: usize = 65_521;

pub(super) fn time(
    gpu: &OpenGpu,
    kernel: RealKernel,
    bytes: Bytes,
    streams: u32,
    chunks: &[u32],
    runs: u32,
) -> Result<(Time, Vec<Vec<Run>>), Error> {
    let gpu = &Shared(gpu);
    let measure = move || {
        pin(0);
        let mut pipeline = Pipeline::new(gpu.0, kernel, bytes, streams)?;
        let alone = pipeline.kernel_alone(runs)?;
        let sweep = chunks.iter().map(|&chunks| pipeline.timed(chunks, runs));
        Ok((alone, sweep.collect::<Result<_, Error>>()?))
    };
    thread::scope(|scope| scope.spawn(measure).join().expect("measuring does not panic"))
}

struct Pipeline {
    // Fields drop in order, and a stream drains as it is dropped.
    streams: Vec<Stream>,
    host: [Allocation; 2],
    device: [Allocation; 2],
    kernel: RealKernel,
    launch: Launch,
    words: u64,
    expected: Vec<u32>,
}

impl Pipeline {
    fn new(gpu: &OpenGpu, kernel: RealKernel, bytes: Bytes, streams: u32) -> Result<Self, Error> {
        gpu.bind()?;
        let (name, reference): (_, fn(u32) -> u32) = match kernel {
            RealKernel::Scale => ("scale", lanecast_kernels::scale),
            RealKernel::Hash => ("hash", lanecast_kernels::hash),
            RealKernel::ZeroCopy => ("scale_zero_copy", lanecast_kernels::scale),
        };
        let bytes = bytes.get().max(1).next_multiple_of(16);
        let input: Vec<u32> = (1..=PERIOD as u32).map(|i| i.wrapping_mul(0x9e37_79b9)).collect();
        let resident = gpu.properties.sms * (gpu.properties.max_threads_per_sm / THREADS);
        let function = gpu.real_kernel(name)?;
        let mut pipeline = Self {
            streams: (0..streams).map(|_| Stream::new(false, 0)).collect::<Result<_, _>>()?,
            host: [Allocation::pinned(bytes)?, Allocation::pinned(bytes)?],
            device: [Allocation::device(bytes)?, Allocation::device(bytes)?],
            kernel,
            launch: Launch { function, blocks: resident, threads: THREADS, shared_memory: 0 },
            words: bytes / 4,
            expected: input.iter().copied().map(reference).collect(),
        };
        for part in pipeline.host_words(0)?.chunks_mut(PERIOD) {
            part.copy_from_slice(&input[..part.len()]);
        }
        Ok(pipeline)
    }

    /// The host's input (0) or output (1).
    fn host_words(&mut self, side: usize) -> Result<&mut [u32], Error> {
        gpu::synchronize()?;
        let start = self.host[side].address as *mut u32;
        // SAFETY: the allocation holds `words` initialised words. The GPU is idle, and the borrow
        // keeps new work from being issued.
        Ok(unsafe { slice::from_raw_parts_mut(start, self.words as usize) })
    }

    /// The median device time of one kernel over all the data.
    fn kernel_alone(&mut self, runs: u32) -> Result<Time, Error> {
        let (start, end, stream) = (Event::with_timing()?, Event::with_timing()?, &self.streams[0]);
        let mut times = Vec::new();
        for _ in 0..runs.max(1) {
            // A kernel ahead keeps the host's launch out of the measurement.
            self.compute(stream, 0, self.words)?;
            stream.record(&start)?;
            self.compute(stream, 0, self.words)?;
            stream.record(&end)?;
            end.synchronize()?;
            times.push(Time::from_micros(end.micros_since(&start)?));
        }
        times.sort_unstable();
        Ok(times[times.len() / 2])
    }

    fn timed(&mut self, chunks: u32, runs: u32) -> Result<Vec<Run>, Error> {
        // Results of an earlier pipeline must not pass for this one's.
        self.host_words(1)?.fill(0);
        for side in &self.device {
            // SAFETY: exactly the allocation is filled.
            unsafe { driver!(cuMemsetD8_v2(side.address, 0, side.bytes as usize)) }?;
        }
        self.run(chunks)?;
        let expected = self.expected.clone();
        let mut pairs = self.host_words(1)?.iter().zip(expected.iter().cycle());
        if let Some(word) = pairs.position(|(got, expected)| got != expected) {
            return Err(Error::WrongOutput(word));
        }
        (0..WARM_UP).try_for_each(|_| self.run(chunks).map(drop))?;
        (0..runs).map(|_| self.run(chunks)).collect()
    }

    fn run(&self, chunks: u32) -> Result<Run, Error> {
        let step = self.words.div_ceil(chunks.max(1).into()).next_multiple_of(4);
        let start = Instant::now();
        for (first, stream) in
            (0..self.words).step_by(step as usize).zip(self.streams.iter().cycle())
        {
            let words = step.min(self.words - first);
            if self.kernel == RealKernel::ZeroCopy {
                self.compute(stream, first, words)?;
                continue;
            }
            let at = |side: &Allocation| side.address + first * 4;
            let ([host_in, host_out], [device_in, device_out]) =
                (self.host.each_ref().map(at), self.device.each_ref().map(at));
            let (length, on) = (words as usize * 4, stream.raw());
            // SAFETY: the chunk lies within each allocation, and these outlive the streams.
            unsafe {
                driver!(cuMemcpyHtoDAsync_v2(device_in, host_in as *const _, length, on))?;
                self.compute(stream, first, words)?;
                driver!(cuMemcpyDtoHAsync_v2(host_out as *mut _, device_out, length, on))?;
            }
        }
        let issued = start.elapsed().into();
        gpu::synchronize()?;
        Ok(Run { total: start.elapsed().into(), issued, syncs: Vec::new() })
    }

    fn compute(&self, stream: &Stream, first: u64, mut words: u64) -> Result<(), Error> {
        let (sides, blocks) = match self.kernel {
            RealKernel::Scale => (&self.device, words.div_ceil(u64::from(THREADS) * 4) as u32),
            RealKernel::Hash => (&self.device, words.div_ceil(THREADS.into()) as u32),
            RealKernel::ZeroCopy => (&self.host, self.launch.blocks),
        };
        let [mut input, mut output] = sides.each_ref().map(|side| side.address + first * 4);
        let mut arguments = [&mut input, &mut output, &mut words].map(|x| ptr::from_mut(x).cast());
        // SAFETY: each real kernel takes two pointers and a count, and stays within that count.
        unsafe { Launch { blocks, ..self.launch }.on(stream, &mut arguments) }
    }
}
