//! Runs nvbandwidth's tests on the model.

use lanecast_model::{
    Bytes, Error, Kernel, Op, Profile, Schedule, Stream, Time, Transfer, simulate,
};

use super::output::Output;

const TOLERANCE: f64 = 0.1;
/// A profile's own figure for a test is kept if it is this close to the typical one.
const CLOSE: f64 = 0.05;
/// Large enough for start-ups and caches not to count.
const TIMED: Bytes = Bytes::mib(16_384);
/// Other traffic has this many times the bytes, so that it lasts for the whole test.
const BACKGROUND: u64 = 64;

/// Traffic of one GPU.
#[derive(Clone, Copy)]
enum Flow {
    Input,
    Output,
    ZeroCopyRead,
    ZeroCopyWrite,
    /// Between the first two GPUs.
    ToPeer,
    Local,
}

/// Which GPUs are busy while the first is timed.
#[derive(Clone, Copy)]
enum Busy {
    One,
    Pair,
    All,
}

/// Each test that is read: what it times, what runs against that, and on which GPUs.
const TESTS: [(&str, Flow, Option<Flow>, Busy); 15] = {
    use Busy::{All, One, Pair};
    use Flow::{Input, Local, Output, ToPeer, ZeroCopyRead, ZeroCopyWrite};
    [
        ("host_to_device_memcpy_ce", Input, None, One),
        ("device_to_host_memcpy_ce", Output, None, One),
        ("host_to_device_bidirectional_memcpy_ce", Input, Some(Output), One),
        ("device_to_host_bidirectional_memcpy_ce", Output, Some(Input), One),
        ("host_to_all_memcpy_ce", Input, None, All),
        ("all_to_host_memcpy_ce", Output, None, All),
        ("host_to_all_bidirectional_memcpy_ce", Input, Some(Output), All),
        ("all_to_host_bidirectional_memcpy_ce", Output, Some(Input), All),
        ("host_to_device_memcpy_sm", ZeroCopyRead, None, One),
        ("device_to_host_memcpy_sm", ZeroCopyWrite, None, One),
        ("device_to_device_memcpy_write_ce", ToPeer, None, One),
        ("device_to_device_memcpy_read_ce", ToPeer, None, One),
        ("device_to_device_bidirectional_memcpy_write_ce", ToPeer, None, Pair),
        ("device_to_device_bidirectional_memcpy_read_ce", ToPeer, None, Pair),
        ("device_local_copy", Local, None, One),
    ]
};

/// A test with a figure that the profile does not reproduce. Rates are in GB/s.
pub(super) struct Miss {
    test: &'static str,
    read: [f64; 2],
    simulated: f64,
}

pub(super) fn misses(output: &Output, profile: &Profile) -> Result<Vec<Miss>, Error> {
    let mut misses = Vec::new();
    for (test, ..) in TESTS {
        let Some(figures) = output.figures(test) else { continue };
        let Some(simulated) = simulated(test, profile)? else { continue };
        let read = [f64::min, f64::max].map(|pick| figures.iter().copied().fold(figures[0], pick));
        if read.iter().any(|figure| (simulated / figure - 1.0).abs() > TOLERANCE) {
            misses.push(Miss { test, read, simulated });
        }
    }
    Ok(misses)
}

/// Whether the profile gives the test's typical figure, or the output has none.
pub(super) fn reproduces(test: &str, output: &Output, profile: &Profile) -> Result<bool, Error> {
    let Some(typical) = output.typical(test) else { return Ok(true) };
    Ok(simulated(test, profile)?.is_none_or(|rate| (rate * 1e9 / typical - 1.0).abs() <= CLOSE))
}

pub(super) fn warning(misses: &[Miss]) -> Option<String> {
    let described = |Miss { test, read: [least, most], simulated }: &Miss| {
        let [least, most] = [least, most].map(|rate| format!("{rate:.1}"));
        let read = if least == most { least } else { format!("{least} to {most}") };
        format!("{test} ({simulated:.1} for {read} GB/s)")
    };
    let all: Vec<String> = misses.iter().map(described).collect();
    (!all.is_empty()).then(|| {
        format!(
            "The profile misses figures by over 10% in {}. \
             A profile's GPUs are all alike, and several tests share each parameter. \
             Trust it less for such traffic.",
            all.join(", ")
        )
    })
}

/// In GB/s. None for a test between GPUs, if there is only one.
fn simulated(test: &str, profile: &Profile) -> Result<Option<f64>, Error> {
    let Some((_, timed, against, busy)) = TESTS.into_iter().find(|(name, ..)| *name == test) else {
        return Ok(None);
    };
    let gpus = match busy {
        _ if matches!(timed, Flow::ToPeer) && profile.gpu.count < 2 => return Ok(None),
        Busy::One => 1,
        Busy::Pair => 2,
        Busy::All => profile.gpu.count,
    };
    let flows = (0..gpus)
        .flat_map(|gpu| [Some(timed), against].into_iter().flatten().map(move |flow| (gpu, flow)));
    let mut schedule = Schedule::default();
    for (stream, (gpu, flow)) in (1..).zip(flows) {
        let bytes = if stream == 1 { TIMED } else { TIMED * BACKGROUND };
        schedule.streams.push(Stream::new(stream).on_device(gpu));
        schedule.ops.push(flow.op(stream, gpu, bytes));
    }
    schedule.ops.push(Op::sync_stream(1));
    let took = simulate(&schedule, profile)?.syncs[0];
    Ok(Some(TIMED.get() as f64 / took.micros() / 1e3))
}

impl Flow {
    fn op(self, stream: u32, gpu: u32, bytes: Bytes) -> Op {
        let kernel = Kernel::timed(stream, Time::ZERO);
        match self {
            Self::Input => Transfer::h2d(stream, bytes).into(),
            Self::Output => Transfer::d2h(stream, bytes).into(),
            Self::ZeroCopyRead => kernel.with_host_traffic(bytes, Bytes::ZERO).into(),
            Self::ZeroCopyWrite => kernel.with_host_traffic(Bytes::ZERO, bytes).into(),
            Self::ToPeer => Transfer::peer(stream, gpu ^ 1, bytes).into(),
            Self::Local => kernel.with_device_bytes(bytes * 2).into(),
        }
    }
}
