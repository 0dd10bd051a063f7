//! Describes one GPU's part in an exchange between GPUs, as by NCCL.

use std::{fmt, sync::Arc};

use crate::{Access, Bytes, StreamId, Time};

crate::keywords! {
    /// What the GPUs of a collective do with their buffers.
    pub enum CollectiveKind as "kind of collective" {
        AllReduce as "all_reduce",
        AllGather as "all_gather",
        ReduceScatter as "reduce_scatter",
        AllToAll as "all_to_all",
        Broadcast,
        SendReceive as "send_receive",
    }
}

/// All that the cost of a collective follows from, besides the machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Exchange {
    pub kind: CollectiveKind,
    /// The whole buffer, as nccl-tests counts it: a gather's output, and a scatter's input.
    pub bytes: Bytes,
    pub gpus: u32,
}

/// One GPU's part in a collective. Data moves once every member in the schedule has arrived.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Collective {
    pub stream: StreamId,
    pub kind: Option<CollectiveKind>,
    /// As in an [`Exchange`].
    pub bytes: Option<Bytes>,
    /// Its members, in the schedule or not. Those that are not are taken to be alike and in step.
    pub gpus: Option<u32>,
    /// The collectives of one group meet in the order of their issue.
    pub group: Option<Arc<str>>,
    /// How long its data took to move. Without it, that follows from its [`Exchange`].
    pub time: Option<Time>,
    /// How long it waited for members that are not in the schedule. That is the same on any machine.
    pub waiting: Time,
    /// The SMs that it holds from its arrival to its end, if not the machine's usual number.
    pub sms: Option<u32>,
    /// Whether it crosses a network, so that its `time` stays whatever joins the GPUs of one host.
    pub across_hosts: bool,
    pub name: Option<Arc<str>>,
    pub reads: Vec<Access>,
    pub writes: Vec<Access>,
}

impl Collective {
    /// One that takes what it costs on the profile.
    pub fn new(stream: u32, kind: CollectiveKind, bytes: Bytes, gpus: u32) -> Self {
        let (kind, bytes, gpus) = (Some(kind), Some(bytes), Some(gpus));
        Self { stream: StreamId(stream), kind, bytes, gpus, ..Self::default() }
    }

    /// One of which only the time is known. Kernels beside it keep their pace, as their times hold its effect.
    pub fn recorded(stream: u32, time: Time) -> Self {
        Self { stream: StreamId(stream), time: Some(time), sms: Some(0), ..Self::default() }
    }

    pub fn in_group(self, group: &str) -> Self {
        Self { group: Some(group.into()), ..self }
    }

    pub fn exchange(&self) -> Option<Exchange> {
        Some(Exchange { kind: self.kind?, bytes: self.bytes?, gpus: self.gpus? })
    }
}

impl fmt::Display for Collective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.map_or("collective", Into::into))?;
        self.bytes.map_or(Ok(()), |bytes| write!(f, " of {bytes}"))
    }
}
