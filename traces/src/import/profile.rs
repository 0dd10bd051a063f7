//! Derives a profile from what a trace shows of its machine.

use std::collections::HashMap;

use lanecast_model::{Bandwidth, Direction, Memory, Profile, Source, SourceKind, limits};
use statrs::statistics::{Data, OrderStatistics};

use super::{device_ops::LAUNCH_IN_KERNEL_TIME, duration, steps::Step, waits::TIGHT};
use crate::recording::{Recording, What};

/// Smaller copies show the start-up and the caches, not the bandwidth.
const LARGE_COPY: u64 = 1 << 20;
const LARGE_DEVICE_COPY: u64 = 16 << 20;
const LEAST_GAPS: usize = 20;

pub(super) fn derive(recording: &Recording, steps: &[Step], devices: u32) -> Profile {
    let base = nearest_built_in(recording);
    let mut profile = base.clone();
    if let Some((gpu, _)) = &recording.gpu {
        profile.gpu = gpu.clone();
        profile.gpu.memory_bandwidth = base.gpu.memory_bandwidth;
    }
    set_copy_rates(recording, &mut profile);
    if let Some(gap) = gap_between_kernels(recording, steps) {
        profile.kernel.latency = duration(gap) + LAUNCH_IN_KERNEL_TIME;
    }
    // Properties that no GPU has are no reason to refuse the program.
    if profile.check().is_err() {
        profile = base.clone();
    }
    profile.gpu.count = devices.min(limits::GPUS);
    profile.name = "trace".into();
    profile.description =
        recording.gpu.as_ref().map_or("The unnamed GPU of a trace", |(gpu, _)| &gpu.model).into();
    let note = format!(
        "The GPU's size, copy rates and launch gap as far as a trace shows them; the rest from `{}`.",
        base.name
    );
    profile.source = Source::new(SourceKind::Estimated, note);
    profile
}

fn nearest_built_in(recording: &Recording) -> Profile {
    let name = recording.gpu.as_ref().map_or("h100", |(gpu, major)| {
        let model = gpu.model.to_lowercase().replace(' ', "");
        let named = ["gh200", "h200", "h100", "a100", "v100", "rtx4090", "t4"]
            .into_iter()
            .find(|name| model.contains(name));
        named.unwrap_or(match major {
            ..=7 => "v100",
            8 => "a100",
            _ => "h100",
        })
    });
    Profile::built_in(name).expect("these are built in")
}

fn set_copy_rates(recording: &Recording, profile: &mut Profile) {
    let rate = |wanted: (Direction, Memory), least: u64| {
        let (mut bytes_in_all, mut nanos) = (0.0, 0.0);
        for activity in &recording.activities {
            if let What::Copy { direction, memory, bytes, to_device: None } = activity.what
                && (direction, memory) == wanted
                && bytes >= least
            {
                bytes_in_all += bytes as f64;
                nanos += (activity.time.end - activity.time.start) as f64;
            }
        }
        (nanos > 0.0).then(|| Bandwidth::from_bytes_per_second(bytes_in_all / nanos * 1e9))
    };
    let [h2d, d2h] = [Direction::HostToDevice, Direction::DeviceToHost]
        .map(|way| rate((way, Memory::Pinned), LARGE_COPY));
    if let Some(fastest) = h2d.max(d2h) {
        let link = &mut profile.link;
        while link.bandwidth.is_none() && link.generation < 6 && link.rated() < fastest {
            link.generation += 1;
        }
        let share = |rate: Option<Bandwidth>| {
            rate.unwrap_or(fastest).bytes_per_second() / link.rated().bytes_per_second()
        };
        (link.h2d_efficiency, link.d2h_efficiency) = (share(h2d), share(d2h));
        link.cached_d2h_gain = 1.0;
    }
    let staging = &mut profile.staging;
    if let Some(rate) = rate((Direction::HostToDevice, Memory::Pageable), 2 * staging.piece.get()) {
        (staging.h2d_cached, staging.h2d_uncached) = (rate, rate);
    }
    if let Some(rate) = rate((Direction::DeviceToHost, Memory::Pageable), 2 * staging.piece.get()) {
        (staging.d2h_first, staging.d2h) = (rate, rate);
    }
    if let Some(rate) = rate((Direction::DeviceToDevice, Memory::Pinned), LARGE_DEVICE_COPY) {
        profile.gpu.memory_bandwidth = rate.scaled(2.0);
    }
}

/// The median gap before a kernel that was queued well before the one ahead of it ended.
fn gap_between_kernels(recording: &Recording, steps: &[Step]) -> Option<i64> {
    let (mut ends, mut gaps) = (HashMap::new(), Vec::new());
    for step in steps {
        let [work] = step.activities(recording) else { continue };
        let is_kernel = matches!(work.what, What::Kernel { .. });
        let before = ends.insert(work.stream, is_kernel.then_some(work.time.end)).flatten();
        let queued_behind = before.filter(|&end| is_kernel && step.time.end + TIGHT < end);
        gaps.extend(queued_behind.map(|end| (work.time.start - end) as f64));
    }
    (gaps.len() >= LEAST_GAPS).then(|| Data::new(gaps).median() as i64)
}
