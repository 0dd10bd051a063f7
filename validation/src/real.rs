//! Measures sweeps of real kernels, as cases that a profile can be scored on.

use lanecast_hardware::{
    Bench, Device, Error,
    real::{RealJob, RealKernel, THREADS},
};
use lanecast_model::{Bytes, Kernel, Op, Schedule, Time, Transfer};

use crate::{Case, Rounds, measure};

const KERNELS: [(&str, RealKernel); 3] = [
    ("real-memory", RealKernel::Scale),
    ("real-arithmetic", RealKernel::Hash),
    ("real-zero-copy", RealKernel::ZeroCopy),
];
const STREAMS: u32 = 4;
const CHUNKS: [u32; 9] = [1, 2, 4, 8, 16, 32, 64, 128, 256];

/// Runs three real kernels as chunked pipelines over real data, and checks them against the CPU.
///
/// Each case's schedule knows only the time of the unchunked kernel, divided among the chunks. That
/// of the zero-copy kernel knows no time at all, but the bytes that it moves.
pub fn measure_real_kernels(
    bench: &mut Bench,
    plan: Rounds,
    progress: impl Fn(u64, u64) -> Result<(), lanecast_model::Error>,
) -> Result<Vec<Case>, Error> {
    let bytes = Bytes::mib(((bench.free_memory()?.get() >> 20) / 4).clamp(1, 128));
    // Each round makes and checks all of the data again, so there are fewer.
    let (rounds, runs) = (plan.rounds.div_ceil(2).max(1), plan.runs.max(1));
    let device = bench.device().clone();
    let mut alone = [const { Vec::new() }; KERNELS.len()];
    let mut timed = vec![vec![Vec::new(); CHUNKS.len()]; KERNELS.len()];
    for round in 0..rounds {
        progress(round.into(), rounds.into())?;
        for (index, (_, kernel)) in KERNELS.into_iter().enumerate() {
            let mut job = RealJob::new(bench, kernel, bytes)?;
            alone[index].push(job.kernel_alone(runs)?);
            for (chunks, rounds) in CHUNKS.into_iter().zip(&mut timed[index]) {
                // A real kernel takes the time that it takes, whatever its schedule says.
                let schedule = pipeline(kernel, bytes, Time::ZERO, chunks, &device);
                rounds.push(job.time(
                    &schedule,
                    Bytes::new(bytes.get() / u64::from(chunks)),
                    runs,
                )?);
            }
        }
    }
    let mut cases = Vec::new();
    for (((family, kernel), mut alone), timed) in KERNELS.into_iter().zip(alone).zip(timed) {
        alone.sort_unstable();
        for (chunks, rounds) in CHUNKS.into_iter().zip(timed) {
            let schedule = pipeline(kernel, bytes, alone[alone.len() / 2], chunks, &device);
            cases.push(measure::case(format!("{family}/{chunks}"), schedule, &rounds));
        }
    }
    Ok(cases)
}

fn pipeline(
    kernel: RealKernel,
    bytes: Bytes,
    alone: Time,
    chunks: u32,
    device: &Device,
) -> Schedule {
    let resident = u64::from(device.sms * (device.max_threads_per_sm / THREADS));
    let bytes = Bytes::new(bytes.get() / u64::from(chunks));
    let time = alone.scaled(1.0 / f64::from(chunks));
    let chunk = |stream| -> Vec<Op> {
        let compute = Kernel::timed(stream, time).into();
        match kernel {
            RealKernel::ZeroCopy => vec![
                Kernel::new(stream, resident, THREADS, Time::ZERO)
                    .with_host_traffic(bytes, bytes)
                    .into(),
            ],
            RealKernel::Scale | RealKernel::Hash => vec![
                Transfer::h2d(stream, bytes).into(),
                compute,
                Transfer::d2h(stream, bytes).into(),
            ],
        }
    };
    let streams = STREAMS.min(chunks);
    Schedule::new([Op::repeat((chunks / streams).into(), (1..=streams).flat_map(chunk))])
}
