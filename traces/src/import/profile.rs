//! Derives a profile from what a trace shows of its machine.

mod latencies;
mod rates;

use std::collections::BTreeMap;

use lanecast_catalogue::{complete, is_same_product, namesake, relative};
use lanecast_model::{Gpu, Kernels, Profile, Source, SourceKind, limits};
pub(super) use rates::sets_rate;

use super::steps::Step;
use crate::recording::{Recording, TracedGpu};

/// The share of its memory's peak bandwidth that an H100's kernels reach.
const MEMORY_EFFICIENCY: f64 = 0.87;

pub(super) struct Derived {
    /// The machine as it was under the profiler.
    pub(super) profile: Profile,
    /// Those of the nearest built-in profile.
    usual: Kernels,
}

impl Derived {
    /// The profiler lengthens the gaps before a graph and between its nodes.
    pub(super) fn without_profiler(&self) -> Profile {
        let mut profile = self.profile.clone();
        let kernel = &mut profile.kernel;
        kernel.graph_latency = kernel.graph_latency.min(self.usual.graph_latency);
        kernel.graph_startup = kernel.graph_startup.min(self.usual.graph_startup);
        profile
    }
}

pub(super) fn derive(
    ranks: &[(&Recording, &[Step])],
    devices: u32,
    warnings: &mut Vec<String>,
) -> Derived {
    let gpu = busiest_gpu(ranks, warnings);
    let base = nearest_built_in(gpu);
    let (mut profile, usual) = (base.clone(), base.kernel.clone());
    let note = format!(
        "What a trace shows of its GPU, copy rates and launches; the rest from `{}`.",
        base.name
    );
    profile.source = Source::new(SourceKind::Estimated, note);
    match gpu {
        Some(gpu) => set_size(&mut profile, gpu),
        None => profile.source.add_guess("gpu.sms"),
    }
    match gpu.and_then(|gpu| gpu.copy_engines) {
        Some(engines) => profile.copy.engines = engines,
        None => profile.source.add_guess("copy.engines"),
    }
    rates::set(&mut profile, ranks);
    set_streaming_gain(&mut profile.gpu);
    latencies::set(&mut profile, ranks);
    // Properties that no GPU has are no reason to refuse the program.
    if let Err(mistake) = profile.check() {
        warnings.push(format!(
            "The trace describes no possible machine ({mistake}), so it is taken to be `{}`.",
            base.name
        ));
        let source = profile.source;
        profile = base;
        profile.source = source;
        ["gpu.sms", "link.read_weight"].into_iter().for_each(|key| profile.source.add_guess(key));
    }
    profile.gpu.count = devices.min(limits::GPUS);
    profile.name = "trace".into();
    profile.description = gpu.map_or("The unnamed GPU of a trace", |gpu| &gpu.size.model).into();
    Derived { profile, usual }
}

/// The GPU that ran most of the work, if the trace describes it.
fn busiest_gpu<'r>(
    ranks: &[(&'r Recording, &[Step])],
    warnings: &mut Vec<String>,
) -> Option<&'r TracedGpu> {
    let mut busy: BTreeMap<(usize, u32), f64> = BTreeMap::new();
    for (rank, (recording, _)) in ranks.iter().enumerate() {
        for work in &recording.activities {
            *busy.entry((rank, work.stream.device)).or_default() += work.length() as f64;
        }
    }
    let used = || {
        busy.iter()
            .filter_map(|((rank, device), &time)| Some((ranks[*rank].0.gpus.get(device)?, time)))
    };
    let (gpu, _) = used().max_by(|a, b| a.1.total_cmp(&b.1))?;
    if used().any(|(other, _)| other.size.model != gpu.size.model) {
        warnings.push(format!(
            "The trace uses different kinds of GPU, and all are taken to be like the busiest, {}; --device chooses one.",
            gpu.size.model
        ));
    }
    Some(gpu)
}

fn nearest_built_in(gpu: Option<&TracedGpu>) -> Profile {
    let of_generation = match gpu.map(|gpu| gpu.major_capability) {
        Some(..=7) => "v100",
        Some(8) => "a100",
        _ => "h100",
    };
    gpu.and_then(|gpu| namesake(&gpu.size))
        .unwrap_or_else(|| Profile::built_in(of_generation).expect("these are built in"))
}

/// The memory of another product is guessed in proportion to the SMs.
fn set_size(profile: &mut Profile, gpu: &TracedGpu) {
    let known = relative(&gpu.size).unwrap_or_else(|| profile.gpu.clone());
    let in_proportion =
        known.memory_bandwidth.scaled(f64::from(gpu.size.sms) / f64::from(known.sms));
    profile.gpu = gpu.size.clone();
    complete(&mut profile.gpu);
    profile.gpu.memory_bandwidth = match gpu.peak_bandwidth {
        Some(peak) => peak.scaled(MEMORY_EFFICIENCY),
        None => in_proportion,
    };
    if gpu.peak_bandwidth.is_none() && built_in_twin(&gpu.size).is_none() {
        profile.source.add_guess("gpu.memory_bandwidth");
    }
}

fn built_in_twin(gpu: &Gpu) -> Option<Gpu> {
    namesake(gpu).map(|profile| profile.gpu).filter(|known| is_same_product(gpu, known))
}

/// However fast a trace's copies within the GPU were, its kernels stream as those of any such GPU do.
fn set_streaming_gain(gpu: &mut Gpu) {
    if let Some(twin) = built_in_twin(gpu) {
        let [own, usual] = [&*gpu, &twin].map(|gpu| gpu.memory_bandwidth.bytes_per_second());
        gpu.streaming_gain = twin.streaming_gain * (usual / own);
    }
}
