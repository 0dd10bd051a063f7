//! Finds the process that each GPU's row of events belongs to, in a file that may hold several ranks.
//!
//! Each process numbers its own calls and GPUs, so one number can mean something else in each.

use super::event::Event;
use crate::{
    Error,
    recording::{Activity, ApiCall, CallKind, Recording},
};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

/// A GPU's clock can be this many nanoseconds behind the host's.
const CLOCK_SKEW: i64 = 100_000;

#[derive(Default)]
pub(super) struct Processes {
    /// By row, what a merging tool has put before its number, such as `[TP01]`.
    labels: HashMap<u32, String>,
}

/// How well a process's calls account for a row's work. More is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    shares_label: bool,
    /// The operations that follow a call with their number.
    called: usize,
    /// Ranks that run in step fit each other's GPUs too.
    has_no_gpu_yet: bool,
    delay: Reverse<i128>,
}

impl Processes {
    pub(super) fn note(&mut self, event: &Event) {
        if let Some((label, _)) = event.pid.text().as_deref().and_then(|pid| pid.rsplit_once(' ')) {
            self.labels.entry(event.process()).or_insert_with(|| label.into());
        }
    }

    /// Gives all work to its process, and each process GPUs of its own.
    pub(super) fn finish(self, recording: &mut Recording) -> Result<(), Error> {
        let owners = self.owners(recording);
        let callers: BTreeSet<u32> = recording.calls.iter().map(ApiCall::process).collect();
        let owner = |row: u32| {
            let by_label = || {
                callers.iter().find(|&&caller| callers.len() == 1 || self.share_label(row, caller))
            };
            owners.get(&row).or_else(by_label).copied().unwrap_or_default()
        };
        for work in &mut recording.activities {
            work.stream.process = owner(work.stream.process);
        }
        for ((row, call), mut sync) in std::mem::take(&mut recording.syncs) {
            let process = owner(row);
            sync.streams_mut().for_each(|stream| stream.process = process);
            if let Some(((recorder, _), _)) = &mut sync.event {
                *recorder = process;
            }
            recording.syncs.insert((process, call), sync);
        }
        let number_in = |label: &str| {
            label.rsplit(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
        };
        let numbered = callers
            .iter()
            .filter_map(|&caller| Some((caller, number_in(self.labels.get(&caller)?)?)));
        recording.merged_as = numbered.collect();
        recording.number_gpus(|process, device| (device, process), |(device, _)| device);
        recording.put_in_order();
        if callers.len() > 1 { refuse_shared_rows(recording) } else { Ok(()) }
    }

    fn share_label(&self, row: u32, process: u32) -> bool {
        self.labels.get(&row).is_some_and(|label| self.labels.get(&process) == Some(label))
    }

    /// By row with work. Empty if only one process makes calls.
    fn owners(&self, recording: &Recording) -> BTreeMap<u32, u32> {
        let mut owners = BTreeMap::new();
        if recording.calls.windows(2).all(|pair| pair[0].process() == pair[1].process()) {
            return owners;
        }
        let mut calls: HashMap<u64, Vec<&ApiCall>> = HashMap::new();
        for call in recording.calls.iter().filter(|call| call.kind.can_issue()) {
            calls.entry(call.correlation.1).or_default().push(call);
        }
        let mut fits: BTreeMap<u32, BTreeMap<u32, Fit>> = BTreeMap::new();
        for work in &recording.activities {
            let same_number = calls.get(&work.correlation).into_iter().flatten();
            for call in same_number.filter(|call| call.time.start - CLOCK_SKEW <= work.time.start) {
                let fit =
                    fits.entry(work.stream.process).or_default().entry(call.process()).or_default();
                fit.called += 1;
                fit.delay.0 += i128::from((work.time.start - call.time.start).abs());
            }
        }
        for (row, fits) in fits {
            let fit_of = |(process, fit): (u32, Fit)| {
                let has_no_gpu_yet = owners.values().all(|&owner| owner != process);
                (
                    Fit { shares_label: self.share_label(row, process), has_no_gpu_yet, ..fit },
                    process,
                )
            };
            if let Some((_, process)) = fits.into_iter().map(fit_of).max() {
                owners.insert(row, process);
            }
        }
        owners
    }
}

/// One launch runs one kernel, so two with its number are of different processes.
fn refuse_shared_rows(recording: &Recording) -> Result<(), Error> {
    let is_launched_twice = |[first, second]: &[Activity; 2]| {
        first.key() == second.key()
            && first.is_kernel()
            && recording
                .call_of(first)
                .is_some_and(|call| recording.calls[call].kind == CallKind::Launch)
    };
    if recording.activities.array_windows().any(is_launched_twice) {
        return Err(Error::NothingToModel(
            "the GPUs of several processes share one `pid` in this file, so their work cannot be told apart; give one rank's own trace".into(),
        ));
    }
    Ok(())
}
