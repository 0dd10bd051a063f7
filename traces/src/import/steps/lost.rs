//! Finds the launches and copies whose records the profiler lost, and puts a kernel in the place of
//! each such launch.
//!
//! Where the host or later work waited for lost kernels, they share that time. Elsewhere each takes
//! as long as a usual one, if there is room.

use crate::{
    Doubt,
    import::{
        clock::{ENGINE_SKEW, LONGEST_HANDOFF, LONGEST_LATENCY},
        overhead::median,
    },
    recording::{Activity, ApiCall, CallKind, Recording, Sharing, TracedStream, What},
};
use std::{iter::Sum, ops::Range};

const NAME: &str = "a kernel whose record was lost";

/// The calls that have no work in the trace.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lost {
    /// With or without a kernel.
    all_launches: usize,
    pub(crate) launches: usize,
    /// The launches for which nothing can stand in, as nothing waited for them.
    untimed: usize,
    copies: usize,
}

impl Sum for Lost {
    fn sum<Each: Iterator<Item = Self>>(each: Each) -> Self {
        each.fold(Self::default(), |sum, lost| Self {
            all_launches: sum.all_launches + lost.all_launches,
            launches: sum.launches + lost.launches,
            untimed: sum.untimed + lost.untimed,
            copies: sum.copies + lost.copies,
        })
    }
}

impl Lost {
    /// The kernels that are left out may take as long as the others.
    pub(crate) fn doubt(self) -> Option<Doubt> {
        let Self { all_launches, untimed, .. } = self;
        (untimed > 0).then(|| Doubt {
            factor: 1.0 + untimed as f64 / (all_launches - untimed).max(1) as f64,
            reason: format!(
                "the trace lacks the kernels of {untimed} of its {all_launches} launches"
            ),
        })
    }

    pub(crate) fn warnings(self) -> impl Iterator<Item = String> {
        let Self { all_launches, launches, untimed, copies } = self;
        let outcome = match untimed {
            0 => "Their times are inferred from the calls around them.".into(),
            _ => format!(
                "Nothing shows the time of {untimed}, which are left out. End a recording with a synchronisation."
            ),
        };
        let on_launches = format!(
            "{launches} of {all_launches} launches have no kernel in the trace: the profiler lost their records, or stopped before they ran. {outcome}"
        );
        let on_copies = format!(
            "Found calls to copy that have no copy in the trace, whose time is known only where it held other work up: {copies}."
        );
        [(launches, on_launches), (copies, on_copies)]
            .into_iter()
            .filter(|&(count, _)| count > 0)
            .map(|(_, warning)| warning)
    }
}

/// Counts those in `window`. The recording must be in order, and stays so.
pub(super) fn restore(recording: &mut Recording, window: &Range<i64>) -> Lost {
    let (mut lost, restored) = Finder::new(recording).find(window);
    lost.untimed = lost.launches - restored.len();
    if !restored.is_empty() {
        recording.activities.extend(restored);
        recording.put_in_order();
    }
    lost
}

/// A call with its work.
type Called<'r> = (&'r ApiCall, Option<&'r Activity>);

struct Finder<'r> {
    recording: &'r Recording,
    /// The times at which any work ended, in order.
    ends: Vec<i64>,
    usual_length: i64,
    /// By process. A call in one of these only adds a node to a graph.
    captures: Vec<(u32, Range<i64>)>,
}

impl<'r> Finder<'r> {
    fn new(recording: &'r Recording) -> Self {
        let mut ends: Vec<i64> = recording.activities.iter().map(|work| work.time.end).collect();
        ends.sort_unstable();
        let lengths =
            recording.activities.iter().filter(|work| work.is_kernel()).map(Activity::length);
        let usual_length = median(lengths).map_or(ENGINE_SKEW, |nanos| nanos as i64);
        Self { recording, ends, usual_length, captures: captures(recording) }
    }

    fn find(&self, window: &Range<i64>) -> (Lost, Vec<Activity>) {
        let mut calls: Vec<Called> = self.recording.calls.iter().map(|call| (call, None)).collect();
        for work in &self.recording.activities {
            if let Some(index) = self.recording.call_of(work) {
                calls[index].1 = Some(work);
            }
        }
        calls.retain(|&(call, work)| {
            work.is_some() || (window.contains(&call.time.start) && !self.is_captured(call))
        });
        calls.sort_by_key(|(call, _)| (call.thread, call.time.start));

        let (mut lost, mut restored) = (Lost::default(), Vec::new());
        for &(call, work) in calls.iter().filter(|(call, _)| window.contains(&call.time.start)) {
            lost.all_launches += usize::from(self.launches(call));
            lost.launches += usize::from(self.launches(call) && work.is_none());
            lost.copies += usize::from(self.calls_for(call, "Memcpy") && work.is_none());
        }
        for thread in calls.chunk_by(|a, b| a.0.thread == b.0.thread) {
            self.restore_thread(thread, &mut restored);
        }
        (lost, restored)
    }

    /// Lost kernels are taken to be in the stream that their thread uses next, or else used last.
    fn restore_thread(&self, calls: &[Called], restored: &mut Vec<Activity>) {
        let Some(mut stream) = calls.iter().find_map(|(_, work)| Some(work.as_ref()?.stream))
        else {
            return;
        };
        let (mut waiting, mut ready) = (Vec::new(), i64::MIN);
        for &(call, work) in calls {
            let (asked, went_on) = match (work, call.kind) {
                (Some(work), _) => (call.time.end.min(work.time.start), work.time.start),
                (None, CallKind::SyncStream | CallKind::SyncDevice | CallKind::SyncEvent) => {
                    (call.time.start, call.time.end)
                }
                (None, _) => {
                    waiting.extend(self.launches(call).then_some(call));
                    continue;
                }
            };
            stream = work.map_or(stream, |work| work.stream);
            let was_held =
                went_on - asked > LONGEST_LATENCY && !self.follows_recorded_work(went_on);
            let longest = if was_held { i64::MAX } else { self.usual_length };
            restored.extend(fill(&waiting, stream, ready..went_on, longest));
            waiting.clear();
            ready = work.map_or(ready, |work| work.time.end);
        }
    }

    fn follows_recorded_work(&self, time: i64) -> bool {
        let ended = &self.ends[..self.ends.partition_point(|&end| end <= time)];
        ended.last().is_some_and(|end| time - end < LONGEST_HANDOFF)
    }

    fn launches(&self, call: &ApiCall) -> bool {
        call.kind == CallKind::Launch && self.calls_for(call, "Launch")
    }

    fn calls_for(&self, call: &ApiCall, what: &str) -> bool {
        self.recording.names[call.function].contains(what)
    }

    fn is_captured(&self, call: &ApiCall) -> bool {
        let next = self.captures.partition_point(|(process, time)| {
            (*process, time.end) <= (call.process(), call.time.start)
        });
        self.captures.get(next).is_some_and(|(process, time)| {
            *process == call.process() && time.start <= call.time.start
        })
    }
}

/// A kernel for each of the `launches` that has `room`, one after another.
fn fill(
    launches: &[&ApiCall],
    stream: TracedStream,
    mut room: Range<i64>,
    longest: i64,
) -> Vec<Activity> {
    let kernel = |(call, left): (&&ApiCall, i64)| {
        let start = room.start.max(call.time.end) + ENGINE_SKEW;
        let length = ((room.end - ENGINE_SKEW - start) / left).clamp(0, longest);
        room.start = start + length;
        let what = What::Kernel {
            name: NAME.into(),
            blocks: 0,
            threads: 0,
            registers: 0,
            shared_memory: 0,
            sharing: Sharing::Overlapped,
        };
        Activity { time: start..room.start, stream, correlation: call.correlation.1, what }
    };
    let kernels = launches.iter().zip((1..=launches.len() as i64).rev()).map(kernel);
    kernels.filter(|kernel| kernel.length() > 0 && kernel.correlation != 0).collect()
}

/// In order. A trace may begin or end within one.
fn captures(recording: &Recording) -> Vec<(u32, Range<i64>)> {
    let mut captures: Vec<(u32, Range<i64>)> = Vec::new();
    for call in &recording.calls {
        let function = &recording.names[call.function];
        let latest = captures.last_mut().filter(|(process, _)| *process == call.process());
        let is_open = latest.as_ref().is_some_and(|(_, time)| time.end == i64::MAX);
        if function.contains("BeginCapture") && !is_open {
            captures.push((call.process(), call.time.start..i64::MAX));
        } else if function.contains("EndCapture") {
            match latest {
                Some((_, time)) => time.end = call.time.end,
                None => captures.push((call.process(), i64::MIN..call.time.end)),
            }
        }
    }
    captures
}
