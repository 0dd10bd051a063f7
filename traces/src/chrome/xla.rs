//! Reads the events of JAX's profiler. Each GPU is a process there, and each stream one of its threads.

use std::{collections::HashMap, ops::Range};

use lanecast_model::{Direction, Memory};
use serde_json::Value;

use super::event::{Event, count, number};
use crate::{
    names::Meaning,
    recording::{Activity, Holds, Pause, PauseKind, Recording, ScopeKind, TracedStream, What},
};

/// The runtime hands one program's calls to a pool of threads, so all are taken as made by one.
const CALLER: u64 = 0;

#[derive(Default)]
pub(super) struct Xla {
    /// The GPUs' numbers, by process.
    gpus: HashMap<u64, u32>,
    /// The streams' numbers, by process and thread.
    streams: HashMap<(u64, u64), u32>,
    /// The thread that first called a compiled function.
    python_thread: Option<u64>,
    blocked: Vec<Range<i64>>,
    has_work: bool,
}

impl Xla {
    /// Takes the name of a process or a thread. These come before their events.
    pub(super) fn describe(&mut self, event: &Event) {
        let name = event.arguments().name.as_str().unwrap_or_default();
        let number_after = |start: &str| {
            name.split_once(start)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
        };
        let process = count(&event.pid);
        self.gpus.extend(number_after("/device:GPU:").map(|gpu| (process, gpu)));
        self.streams.extend(number_after("Stream #").map(|id| ((process, event.thread()), id)));
    }

    pub(super) fn add(&mut self, event: &Event, recording: &mut Recording) {
        let process = count(&event.pid);
        let Some(&device) = self.gpus.get(&process) else {
            return self.add_on_host(event, recording);
        };
        // A GPU's other rows only group the same work.
        let Some(&id) = self.streams.get(&(process, event.thread())) else { return };
        let Some(what) = work(event, device, recording) else { return };
        self.has_work = true;
        recording.add_activity(Activity {
            time: event.time(),
            stream: TracedStream { process: 0, device, id },
            correlation: count(&event.arguments().correlation_id),
            what,
        });
    }

    fn add_on_host(&mut self, event: &Event, recording: &mut Recording) {
        let (name, time, thread) = (&*event.name, event.time(), event.thread());
        if let Some(call) = number(&event.arguments().correlation_id) {
            return recording.add_call(function_of(event), CALLER, time, (0, call));
        }
        if name == "BUFFER_FLUSH" {
            let kind = PauseKind::Profiler;
            return recording.pauses.push(Pause { thread: Some(thread), time, kind });
        }
        if name.starts_with("PjitFunction") {
            self.python_thread.get_or_insert(thread);
        }
        let stored = recording.names.add(name);
        if recording.names.means(stored, Meaning::Blocking) {
            self.blocked.push(time.clone());
        }
        let kind = if name.starts_with('$') { ScopeKind::Frame } else { ScopeKind::Operator };
        recording.add_scope(kind, name, thread, time);
    }

    /// Makes Python's thread the one that calls, and has it wait where it was blocked.
    pub(super) fn finish(mut self, mut recording: Recording) -> Recording {
        if !self.has_work {
            return recording;
        }
        recording.holds = Holds { waits: false, folders: false, to_get_targets: None };
        let scopes = recording.scopes.iter_mut().map(|scope| &mut scope.thread);
        let pauses = recording.pauses.iter_mut().filter_map(|pause| pause.thread.as_mut());
        for thread in scopes.chain(pauses).filter(|thread| Some(**thread) == self.python_thread) {
            *thread = CALLER;
        }
        let mut calls: Vec<Range<i64>> =
            recording.calls.iter().map(|call| call.time.clone()).collect();
        calls.sort_unstable_by_key(|call| call.start);
        self.blocked.sort_unstable_by_key(|blocked| (blocked.start, -blocked.end));
        self.blocked.dedup_by(|inner, outer| inner.start < outer.end);
        for Range { mut start, end } in self.blocked {
            // The copy of the result is issued meanwhile, once the work before it has ended.
            let later = &calls[calls.partition_point(|call| call.start < start)..];
            for call in later.iter().take_while(|call| call.end < end).chain([&(end..end)]) {
                recording.add_call(
                    "cudaDeviceSynchronize",
                    CALLER,
                    start..call.start.max(start),
                    (0, 0),
                );
                start = call.end;
            }
        }
        recording
    }
}

/// A call's event is named for the work that it issues.
fn function_of(event: &Event) -> &'static str {
    match &*event.name {
        name if name.starts_with("cuGraphLaunch") => "cuGraphLaunch",
        name if name.starts_with("Memcpy") => "cuMemcpyAsync",
        name if name.starts_with("Memset") => "cuMemsetAsync",
        _ => "cuLaunchKernel",
    }
}

fn work(event: &Event, device: u32, recording: &mut Recording) -> Option<What> {
    let arguments = event.arguments();
    if let Some(details) = Details::of(&arguments.kernel_details) {
        let shape = [details.number("grid"), details.number("block")];
        let shared =
            details.number("static_shared").saturating_add(details.number("dynamic_shared"));
        return Some(recording.kernel(&event.name, shape, details.number("regs"), shared));
    }
    if let Some(details) = Details::of(&arguments.memset_details) {
        return Some(What::Memset { bytes: details.number("num_bytes") });
    }
    let details = Details::of(&arguments.memcpy_details)?;
    let (direction, host_side) = match &*event.name {
        "MemcpyH2D" => (Direction::HostToDevice, details.text("kind_src")),
        "MemcpyD2H" => (Direction::DeviceToHost, details.text("kind_dst")),
        _ => (Direction::DeviceToDevice, None),
    };
    let memory = if host_side == Some("pageable") { Memory::Pageable } else { Memory::Pinned };
    let destination = details.text("dest").and_then(|gpu| gpu.parse().ok());
    let peer = destination.filter(|&gpu| event.name == "MemcpyP2P" && gpu != device);
    Some(What::Copy { direction, memory, bytes: details.number("size"), peer, pieces: None })
}

/// Text like `regs:24 grid:2048,1,1`.
#[derive(Clone, Copy)]
struct Details<'e>(&'e str);

impl<'e> Details<'e> {
    fn of(value: &'e Value) -> Option<Self> {
        value.as_str().map(Self)
    }

    fn text(self, key: &str) -> Option<&'e str> {
        self.0.split_whitespace().find_map(|pair| pair.strip_prefix(key)?.strip_prefix(':'))
    }

    /// A number, or the product of a grid's sides.
    fn number(self, key: &str) -> u64 {
        let sides = self.text(key).unwrap_or_default().split(',');
        sides.map(|side| side.parse().unwrap_or(0)).fold(1, u64::saturating_mul)
    }
}
