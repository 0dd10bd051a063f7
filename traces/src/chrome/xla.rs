//! Reads the events of JAX's profiler. Each GPU is a process there, and each stream one of its threads.

use std::{borrow::Cow, collections::HashMap, ops::Range};

use lanecast_model::{Direction, Memory};

use super::{event::Event, field::Field};
use crate::{
    names::Meaning,
    recording::{
        Activity, Holds, Name, Pause, PauseKind, Recording, ScopeKind, TracedStream, What,
    },
};

/// The runtime hands one program's calls to a pool of threads, so all are taken as made by one.
const CALLER: u64 = 0;

#[derive(Default)]
pub(super) struct Xla {
    /// The GPUs' numbers, by process.
    gpus: HashMap<u32, u32>,
    /// The streams' numbers, by thread.
    streams: HashMap<u64, u32>,
    /// What each of these is can be told only once all processes and threads have their names.
    events: Vec<Unplaced>,
}

struct Unplaced {
    process: u32,
    thread: u64,
    time: Range<i64>,
    name: Name,
    correlation: Option<u64>,
    /// What it did, if it is on a GPU.
    work: Option<What>,
}

impl Xla {
    /// Takes the name of a process or a thread.
    pub(super) fn describe(&mut self, event: &Event) {
        let name = event.arguments().name.text().unwrap_or_default();
        let number_after = |start: &str| {
            name.split_once(start)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
        };

        self.gpus.extend(number_after("/device:GPU:").map(|gpu| (event.process(), gpu)));
        self.streams.extend(number_after("Stream #").map(|id| (event.thread(), id)));
    }

    pub(super) fn add(&mut self, event: &Event, recording: &mut Recording) {
        self.events.push(Unplaced {
            process: event.process(),
            thread: event.thread(),
            time: event.time(),
            name: recording.names.add(&event.name),
            correlation: event.arguments().correlation_id.number(),
            work: work(event, recording),
        });
    }

    pub(super) fn len(&self) -> usize {
        self.events.len()
    }

    /// Adds the events to `recording`, if any of them is work on a GPU.
    pub(super) fn finish(mut self, recording: &mut Recording) {
        let (on_gpus, on_host): (Vec<_>, Vec<_>) = std::mem::take(&mut self.events)
            .into_iter()
            .partition(|event| self.gpus.contains_key(&event.process));
        let work: Vec<Activity> =
            on_gpus.into_iter().filter_map(|event| self.activity(event)).collect();
        if work.is_empty() {
            return;
        }
        work.into_iter().for_each(|work| recording.add_activity(work));
        recording.holds = Holds { waits: false, folders: false, to_get_targets: None };
        add_host(on_host, recording);
    }

    /// None in a GPU's other rows, which only group the same work.
    fn activity(&self, event: Unplaced) -> Option<Activity> {
        let device = self.gpus[&event.process];
        let id = *self.streams.get(&event.thread)?;
        let mut what = event.work?;
        if let What::Copy { peer, .. } = &mut what {
            peer.take_if(|peer| *peer == device);
        }
        let stream = TracedStream { process: 0, device, id };
        Some(Activity {
            time: event.time,
            stream,
            correlation: event.correlation.unwrap_or(0),
            what,
        })
    }
}

/// Python's thread, which is the first to call a compiled function, becomes the one that calls.
fn add_host(events: Vec<Unplaced>, recording: &mut Recording) {
    let compiled =
        events.iter().filter(|event| recording.names[event.name].starts_with("PjitFunction"));
    let python_thread =
        compiled.map(|event| (event.time.start, event.thread)).min().map(|(_, thread)| thread);
    let mut blocked = Vec::new();
    for Unplaced { thread, time, name: stored, correlation, .. } in events {
        let name = recording.names[stored].clone();
        let thread = if Some(thread) == python_thread { CALLER } else { thread };
        if let Some(call) = correlation {
            recording.add_call(function_of(&name), CALLER, time, (0, call));
        } else if &*name == "BUFFER_FLUSH" {
            recording.pauses.push(Pause { thread: Some(thread), time, kind: PauseKind::Profiler });
        } else {
            if recording.names.means(stored, Meaning::Blocking) {
                blocked.push(time.clone());
            }
            let kind = if name.starts_with('$') { ScopeKind::Frame } else { ScopeKind::Operator };
            recording.add_scope(kind, &name, thread, time);
        }
    }
    add_waits(blocked, recording);
}

/// Has the caller wait for the GPU wherever Python was `blocked`.
fn add_waits(mut blocked: Vec<Range<i64>>, recording: &mut Recording) {
    let mut calls: Vec<Range<i64>> = recording.calls.iter().map(|call| call.time.clone()).collect();
    calls.sort_unstable_by_key(|call| (call.start, call.end));
    blocked.sort_unstable_by_key(|blocked| (blocked.start, -blocked.end));
    blocked.dedup_by(|inner, outer| inner.start < outer.end);
    for Range { mut start, end } in blocked {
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
}

/// A call's event is named for the work that it issues, or else for the driver's function.
fn function_of(name: &str) -> &str {
    match name {
        name if name
            .strip_prefix("cu")
            .is_some_and(|rest| rest.starts_with(char::is_uppercase)) =>
        {
            name.split(' ').next().unwrap_or(name)
        }
        name if name.starts_with("Memcpy") => "cuMemcpyAsync",
        name if name.starts_with("Memset") => "cuMemsetAsync",
        _ => "cuLaunchKernel",
    }
}

fn work(event: &Event, recording: &mut Recording) -> Option<What> {
    let arguments = event.arguments();
    if let Some(details) = Details::of(arguments.kernel_details) {
        let shape = [details.number("grid"), details.number("block")];
        let shared =
            details.number("static_shared").saturating_add(details.number("dynamic_shared"));
        return Some(recording.kernel(&event.name, shape, details.number("regs"), shared));
    }
    if let Some(details) = Details::of(arguments.memset_details) {
        return Some(What::Memset { bytes: details.number("num_bytes") });
    }
    let details = Details::of(arguments.memcpy_details)?;
    let (direction, host_side) = match &*event.name {
        "MemcpyH2D" => (Direction::HostToDevice, details.text("kind_src")),
        "MemcpyD2H" => (Direction::DeviceToHost, details.text("kind_dst")),
        _ => (Direction::DeviceToDevice, None),
    };
    let memory = if host_side == Some("pageable") { Memory::Pageable } else { Memory::Pinned };
    let destination = details.text("dest").and_then(|gpu| gpu.parse().ok());
    let peer = destination.filter(|_| event.name == "MemcpyP2P");
    Some(What::Copy { direction, memory, bytes: details.number("size"), peer, pieces: None })
}

/// Text like `regs:24 grid:2048,1,1`.
struct Details<'e>(Cow<'e, str>);

impl<'e> Details<'e> {
    fn of(field: Field<'e>) -> Option<Self> {
        field.text().map(Self)
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.0.split_whitespace().find_map(|pair| pair.strip_prefix(key)?.strip_prefix(':'))
    }

    /// A number, or the product of a grid's sides.
    fn number(&self, key: &str) -> u64 {
        let sides = self.text(key).unwrap_or_default().split(',');
        sides.map(|side| side.parse().unwrap_or(0)).fold(1, u64::saturating_mul)
    }
}
