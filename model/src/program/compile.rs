//! Turns a schedule into a [`Program`].

use std::collections::HashMap;

use super::{Call, Instruction, Lane, Program, check};
use crate::{
    Bytes, Error, Op, Schedule, Site, Stream, StreamId, SyncTarget, Time, error::nearest, limits,
};

impl<'s> Program<'s> {
    /// Checks and flattens `schedule`.
    pub fn compile(schedule: &'s Schedule) -> Result<Self, Error> {
        check::declarations(schedule)?;
        let mut compiler = Compiler {
            program: Program {
                schedule,
                lanes: Vec::new(),
                events: 0,
                semaphores: 0,
                code: Vec::new(),
                entries: Vec::new(),
            },
            declared: schedule.streams.iter().map(|stream| (stream.id, *stream)).collect(),
            buffers: check::buffers(schedule)?,
            lanes: HashMap::new(),
            events: Names::default(),
            semaphores: Names::default(),
            graph: None,
            next_site: 0,
        };
        let mut calls = 0u64;
        for ops in schedule.thread_ops() {
            compiler.program.entries.push(compiler.program.code.len());
            calls = calls.saturating_add(compiler.body(ops, 0)?.calls);
            compiler.emit(Site(compiler.next_site), Call::Exit);
        }
        if calls > limits::CALLS {
            return Err(Error::new(too_many_calls(limits::CALLS)));
        }
        compiler.events.all_defined(schedule, "event", "recorded nowhere")?;
        compiler.semaphores.all_defined(schedule, "semaphore", "signalled nowhere")?;
        Ok(compiler.program)
    }
}

fn too_many_calls(limit: u64) -> String {
    format!("over the limit of {limit} operations, counting every repetition")
}

/// The names of events or semaphores in one scope.
#[derive(Default)]
struct Names<'s>(HashMap<&'s str, Name>);

struct Name {
    index: usize,
    first_use: Site,
    defined: bool,
}

impl<'s> Names<'s> {
    /// The index of `name`, taken from `count` if it is new.
    fn index(&mut self, name: &'s str, site: Site, defines: bool, count: &mut usize) -> usize {
        let entry = self.0.entry(name).or_insert_with(|| {
            *count += 1;
            Name { index: *count - 1, first_use: site, defined: false }
        });
        entry.defined |= defines;
        entry.index
    }

    fn all_defined(&self, schedule: &Schedule, noun: &str, lack: &str) -> Result<(), Error> {
        let undefined = self.0.iter().filter(|(_, name)| !name.defined);
        let Some((text, name)) = undefined.min_by_key(|(_, name)| name.first_use) else {
            return Ok(());
        };
        let defined = self.0.iter().filter(|(_, name)| name.defined);
        let mut defined: Vec<&str> = defined.map(|(text, _)| *text).collect();
        defined.sort_unstable();
        let message = match nearest(text, defined) {
            "" => format!("{noun} `{text}` is {lack}"),
            near => format!("{noun} `{text}` is {lack}; the nearest known {noun} is `{near}`"),
        };
        Err(Error::new(message).at(schedule.path(name.first_use)))
    }
}

/// The graph being compiled. Its streams and events are its own.
struct Capture<'s> {
    launched_into: usize,
    branches: Vec<usize>,
    events: Names<'s>,
}

/// What running a list of operations amounts to, to be held against the limits.
#[derive(Default)]
struct Cost {
    calls: u64,
    time: Time,
}

struct Compiler<'s> {
    program: Program<'s>,
    declared: HashMap<StreamId, Stream>,
    buffers: HashMap<&'s str, Bytes>,
    lanes: HashMap<(Option<usize>, StreamId), usize>,
    events: Names<'s>,
    semaphores: Names<'s>,
    graph: Option<Capture<'s>>,
    next_site: u32,
}

impl<'s> Compiler<'s> {
    fn body(&mut self, ops: &'s [Op], depth: usize) -> Result<Cost, Error> {
        let mut total = Cost::default();
        for op in ops {
            let site = Site(self.next_site);
            self.next_site += 1;
            self.check(op, site, depth).map_err(|mistake| self.error(site, mistake))?;
            let cost = match op {
                Op::Repeat { count, ops, .. } => self.repeat(site, *count, ops, depth)?,
                Op::Graph { stream, ops, .. } => self.graph(site, *stream, ops, depth)?,
                _ => {
                    let call = self.call(site, op);
                    self.emit(site, call);
                    Cost { calls: 1, time: check::least_time(op) }
                }
            };
            total.calls = total.calls.saturating_add(cost.calls);
            total.time += cost.time;
            if total.calls > limits::CALLS {
                return Err(self.error(site, too_many_calls(limits::CALLS)));
            }
            if total.time > limits::TIME {
                return Err(self.error(site, "the times add up to over the limit of 100 days"));
            }
        }
        Ok(total)
    }

    fn check(&self, op: &Op, site: Site, depth: usize) -> Result<(), String> {
        if depth > limits::NESTING {
            return Err(format!("nested over the limit of {} levels", limits::NESTING));
        }
        if site.index() >= limits::WRITTEN_OPS {
            return Err(format!("over the limit of {} written operations", limits::WRITTEN_OPS));
        }
        if self.program.lanes.len() > limits::STREAMS {
            return Err(format!("over the limit of {} streams", limits::STREAMS));
        }
        check::op(op, self.graph.is_some(), &self.buffers)
    }

    fn repeat(
        &mut self,
        site: Site,
        count: u64,
        ops: &'s [Op],
        depth: usize,
    ) -> Result<Cost, Error> {
        let begin = self.emit(site, Call::Exit);
        let turn = self.body(ops, depth + 1)?;
        let end = self.emit(site, Call::EndRepeat { begin });
        self.program.code[begin].call = Call::BeginRepeat { count, end };
        Ok(Cost { calls: turn.calls.max(1).saturating_mul(count), time: turn.time * count })
    }

    fn graph(
        &mut self,
        site: Site,
        id: StreamId,
        ops: &'s [Op],
        depth: usize,
    ) -> Result<Cost, Error> {
        let lane = self.lane(id);
        let begin = self.emit(site, Call::Exit);
        self.graph =
            Some(Capture { launched_into: lane, branches: Vec::new(), events: Names::default() });
        let cost = self.body(ops, depth + 1)?;
        let Capture { mut branches, events, .. } = self.graph.take().expect("it was set above");
        if cost.calls > limits::GRAPH_CALLS {
            return Err(self.error(site, too_many_calls(limits::GRAPH_CALLS) + ", in one graph"));
        }
        events.all_defined(self.program.schedule, "event", "recorded nowhere in this graph")?;
        let events = events.0.values().map(|name| name.index).collect();
        branches.sort_unstable();
        branches.dedup();
        let end = self.emit(site, Call::EndGraph { lane, branches: branches.clone() });
        self.program.code[begin].call = Call::BeginGraph { lane, branches, events, end };
        Ok(Cost { calls: cost.calls + 1, ..cost })
    }

    fn call(&mut self, site: Site, op: &'s Op) -> Call<'s> {
        match op {
            Op::Attributed { op, .. } => self.call(site, op),
            Op::Copy(copy) => Call::Copy { lane: self.lane(copy.stream), copy },
            Op::Kernel(kernel) => Call::Kernel { lane: self.lane(kernel.stream), kernel },
            Op::Memset(memset) => Call::Memset { lane: self.lane(memset.stream), memset },
            Op::Record { stream, event, .. } => {
                Call::Record { lane: self.lane(*stream), event: self.event(event, site, true) }
            }
            Op::Wait { stream, event, .. } => {
                Call::Wait { lane: self.lane(*stream), event: self.event(event, site, false) }
            }
            Op::Sync(SyncTarget::All) => Call::SyncDevice { device: None },
            Op::Sync(SyncTarget::Device(device)) => Call::SyncDevice { device: Some(*device) },
            Op::Sync(SyncTarget::Stream(stream)) => Call::SyncStream { lane: self.lane(*stream) },
            Op::Sync(SyncTarget::Event(event)) => {
                Call::SyncEvent { event: self.event(event, site, false) }
            }
            Op::Host(time) => Call::Host { time: *time },
            Op::Signal(name) => Call::Signal { semaphore: self.semaphore(name, site, true) },
            Op::Await(name) => Call::Await { semaphore: self.semaphore(name, site, false) },
            Op::Repeat { .. } | Op::Graph { .. } => unreachable!("`body` compiles these"),
        }
    }

    fn lane(&mut self, id: StreamId) -> usize {
        let launched_into = self.graph.as_ref().map(|graph| graph.launched_into);
        let lanes = &mut self.program.lanes;
        let lane = *self.lanes.entry((launched_into, id)).or_insert_with(|| {
            // A branch runs where its graph was launched, unless it is declared elsewhere.
            let implied = launched_into.map_or(Stream::new(id.0), |outer| lanes[outer].stream);
            let stream = self.declared.get(&id).copied().unwrap_or(Stream { id, ..implied });
            lanes.push(Lane { stream, launched_into });
            lanes.len() - 1
        });
        if let Some(graph) = &mut self.graph {
            graph.branches.push(lane);
        }
        lane
    }

    fn event(&mut self, name: &'s str, site: Site, defines: bool) -> usize {
        let scope = self.graph.as_mut().map_or(&mut self.events, |graph| &mut graph.events);
        scope.index(name, site, defines, &mut self.program.events)
    }

    fn semaphore(&mut self, name: &'s str, site: Site, defines: bool) -> usize {
        self.semaphores.index(name, site, defines, &mut self.program.semaphores)
    }

    fn emit(&mut self, site: Site, call: Call<'s>) -> usize {
        self.program.code.push(Instruction { site, call });
        self.program.code.len() - 1
    }

    fn error(&self, site: Site, message: impl Into<String>) -> Error {
        Error::new(message).at(self.program.schedule.path(site))
    }
}
