//! Works out what a collective takes between the GPUs of one server, once all of them have arrived.
//!
//! NCCL passes parts of the buffer round a ring, so both the steps and the bytes on each link follow from
//! the kind and the number of GPUs (Thakur, Rabenseifner and Gropp, *Optimization of collective
//! communication operations in MPICH*, 2005).

use crate::{Bandwidth, CollectiveKind, Collectives, Exchange, Gpu, Profile, Time};

/// An all-to-all sends to all peers at once, so each adds only this share of a step.
const PARALLEL_STEP: f64 = 1.0 / 3.0;

/// How the GPUs of a server are joined.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Fabric {
    /// Each way, between two GPUs that have the link to themselves.
    pub rate: Bandwidth,
    pub figures: Collectives,
}

impl Fabric {
    /// A profile of one GPU says nothing of the others, so they are those of its usual server.
    pub fn of(profile: &Profile) -> Self {
        let Profile { gpu, link, .. } = profile;
        match link.peer.or(gpu.nvlink).filter(|_| link.peer_access) {
            Some(rate) => Self::between(gpu, rate, true),
            None => Self::between(gpu, link.to_peer(), false),
        }
    }

    pub(crate) fn between(gpu: &Gpu, rate: Bandwidth, direct: bool) -> Self {
        let own = gpu.collectives.filter(|figures| figures.direct == direct);
        Self { rate, figures: own.unwrap_or_else(|| Collectives::usual(direct)) }
    }

    /// From one to the next of many that run back to back, as nccl-tests times them.
    pub fn time(&self, exchange: Exchange) -> Time {
        let Collectives { latency, hop, ramp, .. } = self.figures;
        let moving = self.time_on_links(exchange);
        let filling = Time::from_micros((ramp.micros() * moving.micros()).sqrt());
        latency + hop.scaled(hops(exchange)) + moving + filling
    }

    /// The part of that in which it keeps its links busy.
    pub(crate) fn time_on_links(&self, Exchange { kind, bytes, gpus }: Exchange) -> Time {
        use CollectiveKind::*;
        let Collectives { own_part, switch_efficiency, .. } = self.figures;
        let members = f64::from(gpus);
        let buffers = match kind {
            _ if gpus < 2 => 0.0,
            AllReduce => (2.0 * (members - 1.0) + own_part) / members,
            AllGather | ReduceScatter | AllToAll => (members - 1.0 + own_part) / members,
            Broadcast | SendReceive => 1.0,
        };
        let in_ring = (bytes / self.reached(kind, gpus)).scaled(buffers);
        if kind != AllReduce || switch_efficiency == 0.0 {
            return in_ring;
        }
        // Each GPU sends its buffer to the switch once, and its own part of the sum.
        in_ring.min((bytes / self.rate.scaled(switch_efficiency)).scaled(1.0 + 1.0 / members))
    }

    /// The rate at which a large collective crosses each of its links.
    pub(crate) fn reached(&self, kind: CollectiveKind, gpus: u32) -> Bandwidth {
        use CollectiveKind::*;
        let Collectives { efficiency, send_efficiency, falloff, .. } = self.figures;
        let share = match kind {
            AllReduce | AllGather | ReduceScatter | Broadcast => efficiency,
            AllToAll | SendReceive => send_efficiency,
        };
        self.rate.scaled(share * (2.0 / f64::from(gpus.max(2))).powf(falloff))
    }
}

fn hops(Exchange { kind, gpus, .. }: Exchange) -> f64 {
    let peers = f64::from(gpus.saturating_sub(1));
    match kind {
        CollectiveKind::AllReduce => 2.0 * peers,
        CollectiveKind::AllGather | CollectiveKind::ReduceScatter | CollectiveKind::Broadcast => {
            peers
        }
        CollectiveKind::AllToAll => 1.0 + PARALLEL_STEP * peers,
        CollectiveKind::SendReceive => 1.0,
    }
}
