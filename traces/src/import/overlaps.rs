//! Readies kernels that ran at the same time as others, so that no time counts twice.

use std::{collections::HashMap, ops::Range};

use crate::recording::{Activity, Recording, Sharing, What};

/// A kernel starts as the last blocks of another end. Up to this many nanoseconds of that are no overlap.
const LONGEST_TAIL: i64 = 12_000;

pub(super) fn settle(recording: &mut Recording) {
    trim_early_starts(recording);
    settle_concurrent(recording);
}

/// Under programmatic dependent launch a kernel starts before the one ahead in its stream has ended,
/// and waits for it inside. Its own time begins at that end.
fn trim_early_starts(recording: &mut Recording) {
    let mut kernels: Vec<&mut Activity> =
        recording.activities.iter_mut().filter(|work| work.is_kernel()).collect();
    kernels.sort_by_key(|kernel| kernel.time.start);
    let mut ends = HashMap::new();
    for Activity { time, stream, .. } in kernels {
        let ahead = ends.entry(*stream).or_insert(time.start);
        if *ahead <= time.end {
            time.start = time.start.max(*ahead);
            *ahead = time.end;
        }
    }
}

/// A kernel that ran beside another has the sharing in its time, which the simulator would charge again.
///
/// One that only took over the SMs as the other drained begins when that ends. Any other keeps its time.
fn settle_concurrent(recording: &mut Recording) {
    let Recording { activities, gpus, .. } = recording;
    let mut kernels: Vec<&mut Activity> = activities
        .iter_mut()
        .filter(|work| matches!(work.what, What::Kernel { sharing: Sharing::Alone, .. }))
        .collect();
    kernels.sort_by_key(|kernel| kernel.time.start);
    // By GPU: the time of the kernel that ends last so far, and whether it fills the GPU.
    let mut running: HashMap<u32, (Range<i64>, bool)> = HashMap::new();
    let mut concurrent = 0;
    for Activity { time, stream, what, .. } in kernels {
        let What::Kernel { blocks, sharing, .. } = what else { continue };
        let fills = gpus.get(&stream.device).is_some_and(|gpu| *blocks >= gpu.size.sms.into());
        let (other, other_fills) =
            running.entry(stream.device).or_insert((time.start..time.start, false));
        let (length, overlap) = (time.end - time.start, other.end.min(time.end) - time.start);
        if overlap > LONGEST_TAIL.min(length / 2) {
            if fills && *other_fills && overlap < length.min(other.end - other.start) / 2 {
                time.start = other.end;
            } else {
                *sharing = Sharing::Overlapped;
                concurrent += 1;
            }
        }
        if other.end < time.end {
            (*other, *other_fills) = (time.clone(), fills);
        }
    }
    for _ in 0..concurrent {
        recording.note("kernels that started beside another, which keep their recorded time whatever else runs");
    }
}
