//! Finds the most device memory that a trace shows in use.

use std::collections::{BTreeMap, HashMap};

use lanecast_model::{Bytes, Location, limits};

use crate::recording::{ApiCall, CallKind, Recording};

/// On `device`, or else on the fullest GPU. It is that of the whole trace, as what was allocated before
/// a chosen part is still there.
pub(super) fn peak(recording: &Recording, device: Option<u32>) -> Option<Bytes> {
    let allocated = recording.allocated.iter().map(|(&(_, gpu), &bytes)| (gpu, bytes));
    let peaks = by_calls(recording).into_iter().chain(allocated);
    let chosen = peaks.filter(|&(gpu, _)| device.is_none_or(|device| device == gpu));
    chosen.map(|(_, bytes)| Bytes::new(bytes).min(limits::SIZE)).max()
}

fn by_calls(recording: &Recording) -> BTreeMap<u32, u64> {
    let mut calls: Vec<&ApiCall> = recording
        .calls
        .iter()
        .filter(|call| recording.memory.contains_key(&call.correlation))
        .collect();
    calls.sort_by_key(|call| call.time.start);
    let (mut live, mut used, mut peaks) = (HashMap::new(), HashMap::new(), BTreeMap::new());
    for call in calls {
        let CallKind::Manage(management) = call.kind else { continue };
        if management.location != Location::Device {
            continue;
        }
        let record = recording.memory[&call.correlation];
        let buffer = (call.correlation.0, record.address);
        let now: &mut u64 = used.entry(record.device).or_default();
        if management.action.releases() {
            *now = now.saturating_sub(live.remove(&buffer).unwrap_or(0));
        } else if live.insert(buffer, record.bytes).is_none() {
            *now = now.saturating_add(record.bytes);
        }
        let peak: &mut u64 = peaks.entry(record.device).or_default();
        *peak = (*now).max(*peak);
    }
    peaks
}
