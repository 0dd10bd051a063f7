//! An operation is one step of a host thread, with the place in the user's program that it comes from.

use std::{fmt, sync::Arc};

use crate::{
    Access, BufferCall, Collective, DeviceOp, Kernel, Memset, Origin, Role, Site, StreamId, Time,
    Timed, Transfer,
};

/// One step of a host thread.
#[derive(Debug, Clone)]
pub struct Op {
    pub action: Action,
    /// It changes no timing, and every rewrite keeps it.
    pub origin: Option<Arc<Origin>>,
    /// Where it stood in the schedule that this one was made from. That is not saved, or compared.
    pub former_site: Option<Site>,
}

impl PartialEq for Op {
    fn eq(&self, other: &Self) -> bool {
        self.action == other.action && self.origin == other.origin
    }
}

/// What an operation does.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// Puts work into a stream. Copies of a schedule share the work until one changes it.
    Issue(Arc<DeviceOp>),
    /// Marks the work issued to a stream so far.
    Record {
        stream: StreamId,
        event: String,
    },
    /// Holds a stream's later work for the latest record of an event, if there is one yet.
    Wait {
        stream: StreamId,
        event: String,
    },
    /// Blocks the host thread until work is done.
    Sync(SyncTarget),
    /// Allocates, frees, pins or unpins a buffer.
    Manage(BufferCall),
    /// The host thread computes for this long.
    Compute(Time),
    /// Lets one `Await` of this name pass, as posting a semaphore does.
    Signal(String),
    /// Blocks the host thread until it can take one `Signal` of this name.
    Await(String),
    Repeat {
        count: u64,
        ops: Vec<Op>,
    },
    /// Launches, with one call, work that was captured beforehand. Other streams inside are
    /// branches, which start with the graph and are joined at its end.
    Graph {
        stream: StreamId,
        ops: Vec<Op>,
    },
}

/// What a host thread waits for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SyncTarget {
    /// All work issued so far, on every GPU.
    All,
    Device(u32),
    Stream(StreamId),
    /// The latest record of an event.
    Event(String),
}

impl Op {
    pub const fn host(time: Time) -> Self {
        Self { action: Action::Compute(time), origin: None, former_site: None }
    }

    pub fn callback(stream: u32, time: Time) -> Self {
        DeviceOp::Callback(Timed::new(stream, time)).into()
    }

    pub fn record(stream: u32, event: impl Into<String>) -> Self {
        Action::Record { stream: StreamId(stream), event: event.into() }.into()
    }

    pub fn wait(stream: u32, event: impl Into<String>) -> Self {
        Action::Wait { stream: StreamId(stream), event: event.into() }.into()
    }

    pub fn sync(target: SyncTarget) -> Self {
        Action::Sync(target).into()
    }

    pub fn sync_stream(stream: u32) -> Self {
        Self::sync(SyncTarget::Stream(StreamId(stream)))
    }

    pub fn repeat(count: u64, ops: impl IntoIterator<Item = Op>) -> Self {
        Action::Repeat { count, ops: ops.into_iter().collect() }.into()
    }

    pub fn graph(stream: u32, ops: impl IntoIterator<Item = Op>) -> Self {
        Action::Graph { stream: StreamId(stream), ops: ops.into_iter().collect() }.into()
    }

    pub fn with_origin(self, origin: Option<Arc<Origin>>) -> Self {
        Self { origin, ..self }
    }

    /// The work that it puts into a stream, if it does.
    #[inline]
    pub fn work(&self) -> Option<&DeviceOp> {
        if let Action::Issue(work) = &self.action { Some(work) } else { None }
    }

    pub fn work_mut(&mut self) -> Option<&mut DeviceOp> {
        if let Action::Issue(work) = &mut self.action { Some(Arc::make_mut(work)) } else { None }
    }

    #[inline]
    pub fn copy(&self) -> Option<&Transfer> {
        self.work()?.as_copy()
    }

    pub fn copy_mut(&mut self) -> Option<&mut Transfer> {
        self.copy()?;
        if let DeviceOp::Copy(copy) = self.work_mut()? { Some(copy) } else { None }
    }

    #[inline]
    pub fn kernel(&self) -> Option<&Kernel> {
        self.work()?.as_kernel()
    }

    pub fn kernel_mut(&mut self) -> Option<&mut Kernel> {
        self.kernel()?;
        if let DeviceOp::Kernel(kernel) = self.work_mut()? { Some(kernel) } else { None }
    }

    pub fn collective(&self) -> Option<&Collective> {
        self.work()?.as_collective()
    }

    pub fn collective_mut(&mut self) -> Option<&mut Collective> {
        self.collective()?;
        if let DeviceOp::Collective(part) = self.work_mut()? { Some(part) } else { None }
    }

    pub fn is_collective(&self) -> bool {
        self.collective().is_some()
    }

    pub fn is_launch(&self) -> bool {
        self.work().is_some_and(DeviceOp::is_launch)
    }

    pub fn operator(&self) -> Option<&str> {
        self.origin.as_ref()?.operator.as_deref()
    }

    #[inline]
    pub fn role(&self) -> Option<Role> {
        self.origin.as_ref()?.role
    }

    #[inline]
    pub fn is_one_off(&self) -> bool {
        self.role().is_some_and(Role::is_one_off)
    }

    /// Whether it is the work of a library that runs the program's loop, and not of the model.
    pub fn is_loop_code(&self) -> bool {
        self.origin.as_ref().is_some_and(|origin| origin.loop_code)
    }

    pub fn is_sync(&self) -> bool {
        matches!(self.action, Action::Sync(_))
    }

    pub fn is_callback(&self) -> bool {
        matches!(self.work(), Some(DeviceOp::Callback(_)))
    }

    pub fn is_unexplained(&self) -> bool {
        matches!(self.work(), Some(DeviceOp::Unexplained(_)))
    }

    pub fn buffer_call(&self) -> Option<&BufferCall> {
        if let Action::Manage(call) = &self.action { Some(call) } else { None }
    }

    /// How long it keeps the host busy, if it is the host's own work.
    #[inline]
    pub fn host_time(&self) -> Option<Time> {
        if let Action::Compute(time) = self.action { Some(time) } else { None }
    }

    /// Multiplies the time that the schedule gives it, if it has one.
    pub fn scale_time(&mut self, factor: f64) {
        let time = match &mut self.action {
            Action::Issue(work) => return Arc::make_mut(work).scale_time(factor),
            Action::Manage(BufferCall { time: Some(time), .. }) | Action::Compute(time) => time,
            Action::Manage(_)
            | Action::Record { .. }
            | Action::Wait { .. }
            | Action::Sync(_)
            | Action::Signal(_)
            | Action::Await(_)
            | Action::Repeat { .. }
            | Action::Graph { .. } => return,
        };
        *time = time.scaled(factor);
    }

    pub fn stream(&self) -> Option<StreamId> {
        match &self.action {
            Action::Issue(work) => Some(work.stream()),
            Action::Manage(call) => call.stream,
            Action::Record { stream, .. }
            | Action::Wait { stream, .. }
            | Action::Graph { stream, .. }
            | Action::Sync(SyncTarget::Stream(stream)) => Some(*stream),
            Action::Sync(_)
            | Action::Compute(_)
            | Action::Signal(_)
            | Action::Await(_)
            | Action::Repeat { .. } => None,
        }
    }

    /// Puts it on another stream, if it names one.
    pub fn move_to(&mut self, new: StreamId) {
        match &mut self.action {
            Action::Issue(work) => *Arc::make_mut(work).stream_mut() = new,
            Action::Manage(call) => call.stream = call.stream.and(Some(new)),
            Action::Record { stream, .. }
            | Action::Wait { stream, .. }
            | Action::Graph { stream, .. }
            | Action::Sync(SyncTarget::Stream(stream)) => *stream = new,
            Action::Sync(_)
            | Action::Compute(_)
            | Action::Signal(_)
            | Action::Await(_)
            | Action::Repeat { .. } => {}
        }
    }

    pub fn event(&self) -> Option<&str> {
        let (Action::Record { event, .. }
        | Action::Wait { event, .. }
        | Action::Sync(SyncTarget::Event(event))) = &self.action
        else {
            return None;
        };
        Some(event)
    }

    pub fn reads(&self) -> &[Access] {
        self.work().map_or(&[], DeviceOp::reads)
    }

    pub fn writes(&self) -> &[Access] {
        self.work().map_or(&[], DeviceOp::writes)
    }

    #[inline]
    pub fn body(&self) -> &[Op] {
        let (Action::Repeat { ops, .. } | Action::Graph { ops, .. }) = &self.action else {
            return &[];
        };
        ops
    }

    #[inline]
    pub fn body_mut(&mut self) -> &mut [Op] {
        let (Action::Repeat { ops, .. } | Action::Graph { ops, .. }) = &mut self.action else {
            return &mut [];
        };
        ops
    }

    #[inline]
    pub fn turns(&self) -> u64 {
        if let Action::Repeat { count, .. } = self.action { count } else { 1 }
    }

    /// Why a graph cannot hold it, apart from what is inside it.
    pub fn capture_refusal(&self) -> Option<&'static str> {
        match &self.action {
            Action::Issue(op)
                if op.as_copy().is_some_and(|copy| copy.blocking || copy.is_pageable()) =>
            {
                Some("a blocking or pageable copy cannot be captured inside a graph")
            }
            Action::Issue(_)
            | Action::Record { .. }
            | Action::Wait { .. }
            | Action::Repeat { .. } => None,
            Action::Manage(_) => Some("memory cannot be allocated, freed or pinned inside a graph"),
            Action::Sync(_) => Some("a `sync` cannot be captured inside a graph"),
            Action::Compute(_) | Action::Signal(_) | Action::Await(_) => {
                Some("a step of the host cannot be captured inside a graph")
            }
            Action::Graph { .. } => Some("a graph cannot be launched inside a graph"),
        }
    }
}

/// What reports call the operation: its label or its name, or else what it does.
impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = self.kernel().and_then(|kernel| kernel.class.as_ref()?.label.as_deref());
        if let Some(name) = label.or_else(|| self.work()?.name()) {
            return f.write_str(name);
        }
        match &self.action {
            Action::Issue(work) => work.fmt(f),
            Action::Manage(call) => write!(f, "{} {}", call.action, call.buffer),
            Action::Record { event, .. } => write!(f, "record {event}"),
            Action::Wait { event, .. } => write!(f, "wait for {event}"),
            Action::Sync(SyncTarget::All | SyncTarget::Device(_)) => f.write_str("device sync"),
            Action::Sync(SyncTarget::Stream(_)) => f.write_str("stream sync"),
            Action::Sync(SyncTarget::Event(event)) => write!(f, "sync on {event}"),
            Action::Compute(_) => f.write_str("host work"),
            Action::Signal(name) => write!(f, "signal {name}"),
            Action::Await(name) => write!(f, "await {name}"),
            Action::Repeat { count, .. } => write!(f, "repeat {count} times"),
            Action::Graph { .. } => f.write_str("graph launch"),
        }
    }
}

impl From<Action> for Op {
    fn from(action: Action) -> Self {
        Self { action, origin: None, former_site: None }
    }
}

macro_rules! op_from {
    ($($part:ty => $variant:path),+) => {$(
        impl From<$part> for Op {
            fn from(part: $part) -> Self {
                $variant(part).into()
            }
        }
    )+};
}

impl From<DeviceOp> for Action {
    fn from(work: DeviceOp) -> Self {
        Self::Issue(work.into())
    }
}

op_from!(DeviceOp => Action::from, BufferCall => Action::Manage, Collective => DeviceOp::Collective);
op_from!(Transfer => DeviceOp::Copy, Kernel => DeviceOp::Kernel, Memset => DeviceOp::Memset);
