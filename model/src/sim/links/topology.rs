//! Lays out the links of a machine, and the routes that traffic takes over them.

use std::collections::BTreeMap;

use foldhash::HashMap;
use index_vec::IndexVec;

use crate::{
    Bandwidth, CollectiveKind, LinkUse, Profile, Time, limits,
    profile::PeerWay,
    program::GroupId,
    sim::ids::{GpuId, RouteId, SegmentId},
};

/// What is moving, from the point of view of one GPU.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::sim) enum Traffic {
    Input,
    Output,
    Peer(GpuId),
    ZeroCopyRead,
    ZeroCopyWrite,
    DeviceMemory,
    /// On all GPUs of the group at once.
    Collective(GroupId, CollectiveKind),
}

/// The way of a collective, from each of its GPUs to the next.
pub(in crate::sim) struct Ring<'a> {
    pub(in crate::sim) traffic: (GroupId, CollectiveKind),
    /// Its members in the schedule, in order. The others come after them.
    pub(in crate::sim) present: &'a [u32],
    pub(in crate::sim) gpus: u32,
    /// The rate of the direct link between them, if they have one.
    pub(in crate::sim) direct: Option<Bandwidth>,
    /// The most that it moves over each link.
    pub(in crate::sim) limit: Bandwidth,
}

/// Indices of the two directions.
pub(super) const TO_DEVICE: usize = 0;
pub(super) const TO_HOST: usize = 1;
const DIRECTIONS: [&str; 2] = ["h2d", "d2h"];

/// One direction of a link, or anything else with a limited bandwidth.
pub(super) struct Segment {
    name: String,
    bandwidth: Bandwidth,
    shared: bool,
    /// Whether the limit holds only while traffic crosses in both directions.
    pub(super) only_both_ways: bool,
}

impl Segment {
    /// Bytes a picosecond.
    pub(super) fn capacity(&self) -> f64 {
        self.bandwidth.bytes_per_second() / 1e12
    }

    pub(super) fn used(self, steps: Vec<(Time, f64)>) -> LinkUse {
        LinkUse { name: self.name, bandwidth: self.bandwidth, shared: self.shared, steps }
    }
}

/// A route's use of a segment.
pub(super) struct Hop {
    pub(super) segment: SegmentId,
    /// The bytes on the link for each byte moved.
    pub(super) cost: f64,
    pub(super) direction: usize,
}

pub(super) struct Route {
    pub(super) device: GpuId,
    pub(super) traffic: Traffic,
    pub(super) hops: Vec<Hop>,
    /// Its rate relative to others that the same link holds back.
    pub(super) weight: f64,
    /// For an engine: its limit in bytes a picosecond while a kernel of its GPU floods the link.
    pub(super) crowded_out: Option<f64>,
    /// Its limit at any time, in the same unit.
    pub(super) limit: Option<f64>,
}

impl Route {
    fn new(device: GpuId, traffic: Traffic) -> Self {
        Self { device, traffic, hops: Vec::new(), weight: 1.0, crowded_out: None, limit: None }
    }

    pub(super) fn is_zero_copy(&self) -> bool {
        matches!(self.traffic, Traffic::ZeroCopyRead | Traffic::ZeroCopyWrite)
    }

    /// The GPU whose link to the host this loads, and in which direction.
    pub(super) fn ends(&self) -> Option<(GpuId, usize)> {
        match self.traffic {
            Traffic::Input | Traffic::ZeroCopyRead => Some((self.device, TO_DEVICE)),
            Traffic::Output | Traffic::ZeroCopyWrite => Some((self.device, TO_HOST)),
            Traffic::Peer(_) | Traffic::DeviceMemory | Traffic::Collective(..) => None,
        }
    }
}

/// Only what a program uses is built.
#[derive(Default)]
pub(in crate::sim) struct Topology {
    pub(super) segments: IndexVec<SegmentId, Segment>,
    pub(super) routes: IndexVec<RouteId, Route>,
    segment_by_name: HashMap<(String, bool), SegmentId>,
    route_by_traffic: HashMap<(GpuId, Traffic), RouteId>,
}

impl Topology {
    /// The index of the route for this traffic of `device`.
    pub(in crate::sim) fn route(
        &mut self,
        device: GpuId,
        traffic: Traffic,
        profile: &Profile,
    ) -> RouteId {
        if let Some(known) = self.known_route(device, traffic) {
            return known;
        }
        let link = &profile.link;
        let crowded = |alone: Bandwidth| Some(alone.bytes_per_second() / 1e12 * link.engine_share);
        let zero_copy = 1.0 / link.zero_copy_efficiency;
        let mut route = Route::new(device, traffic);
        match traffic {
            Traffic::Input => {
                route.hops = self.reading(device, 1.0, link.read_requests, profile);
                route.weight = link.read_weight;
                route.crowded_out = crowded(link.h2d());
            }
            Traffic::Output => {
                route.hops = self.climb(device, None, TO_HOST, 1.0, profile);
                route.crowded_out = crowded(link.d2h());
            }
            Traffic::ZeroCopyRead => {
                route.hops = self.reading(device, zero_copy, link.zero_copy_requests, profile)
            }
            Traffic::ZeroCopyWrite => {
                route.hops = self.climb(device, None, TO_HOST, zero_copy, profile)
            }
            Traffic::DeviceMemory => {
                route.hops.push(self.own(
                    device,
                    "memory",
                    profile.gpu.memory_bandwidth,
                    TO_DEVICE,
                    1.0,
                ));
            }
            Traffic::Peer(peer) => {
                route.hops = self.sending(device, peer, link.peer_way(), profile);
                route.hops.extend(self.receiving(peer, device, link.peer_way(), profile));
            }
            Traffic::Collective(..) => unreachable!("a collective's route is a ring"),
        }
        self.add(route)
    }

    /// The index of the route of a collective. It leaves out the links of absent members.
    pub(in crate::sim) fn ring(&mut self, ring: &Ring, profile: &Profile) -> RouteId {
        let gpu = |number: u32| GpuId::new(number as usize);
        let (first, last) = (ring.present[0], ring.present[ring.present.len() - 1]);
        let mut route = Route::new(gpu(first), Traffic::Collective(ring.traffic.0, ring.traffic.1));
        if let Some(known) = self.known_route(route.device, route.traffic) {
            return known;
        }
        let absent = ring.gpus.min(limits::GPUS).saturating_sub(ring.present.len() as u32);
        let members =
            Vec::from_iter(ring.present.iter().copied().chain(last + 1..=last + absent).map(gpu));
        let way = ring.direct.map_or(profile.link.peer_way(), PeerWay::Direct);
        for (index, &member) in members.iter().enumerate().take(ring.present.len()) {
            let [next, previous] =
                [1, members.len() - 1].map(|step| members[(index + step) % members.len()]);
            route.hops.extend(self.sending(member, next, way, profile));
            route.hops.extend(self.receiving(member, previous, way, profile));
        }
        route.limit = Some(ring.limit.bytes_per_second() / 1e12);
        self.add(route)
    }

    fn add(&mut self, route: Route) -> RouteId {
        self.route_by_traffic.insert((route.device, route.traffic), self.routes.next_idx());
        self.routes.push(route)
    }

    pub(super) fn known_route(&self, device: GpuId, traffic: Traffic) -> Option<RouteId> {
        self.route_by_traffic.get(&(device, traffic)).copied()
    }

    /// The groups of routes that are connected through links.
    pub(super) fn networks(&self) -> Vec<Vec<RouteId>> {
        fn root(parents: &mut [usize], mut link: usize) -> usize {
            while parents[link] != link {
                parents[link] = parents[parents[link]];
                link = parents[link];
            }
            link
        }
        let mut parents: Vec<usize> = (0..self.segments.len()).collect();
        for pair in self.routes.iter().flat_map(|route| route.hops.windows(2)) {
            let first = root(&mut parents, pair[0].segment.index());
            let second = root(&mut parents, pair[1].segment.index());
            parents[second] = first;
        }
        let mut networks: BTreeMap<usize, Vec<RouteId>> = BTreeMap::new();
        for (index, route) in self.routes.iter_enumerated() {
            networks
                .entry(root(&mut parents, route.hops[0].segment.index()))
                .or_default()
                .push(index);
        }
        networks.into_values().collect()
    }

    /// The share of each link that `routes` take at these `rates`.
    pub(super) fn shares(
        &self,
        routes: &[RouteId],
        rates: &[(RouteId, f64)],
    ) -> BTreeMap<SegmentId, f64> {
        let hops = routes.iter().flat_map(|&route| &self.routes[route].hops);
        let mut shares: BTreeMap<SegmentId, f64> = hops.map(|hop| (hop.segment, 0.0)).collect();
        for &(route, rate) in rates {
            for hop in &self.routes[route].hops {
                *shares.entry(hop.segment).or_default() +=
                    rate * hop.cost / self.segments[hop.segment].capacity();
            }
        }
        // One direction alone may go beyond the limit for both.
        for (_, share) in shares.iter_mut().filter(|(id, _)| self.segments[**id].only_both_ways) {
            *share = f64::min(*share, 1.0);
        }
        shares
    }

    /// The first half of the way from one GPU to another.
    fn sending(&mut self, from: GpuId, to: GpuId, way: PeerWay, profile: &Profile) -> Vec<Hop> {
        let link = &profile.link;
        match way {
            PeerWay::Direct(rate) => vec![self.own(from, "peer out", rate, TO_HOST, 1.0)],
            PeerWay::Pcie => {
                self.climb(from, Some(to), TO_HOST, 1.0 / link.peer_efficiency, profile)
            }
            PeerWay::Relayed => {
                self.climb(from, None, TO_HOST, 1.0 / link.relay_efficiency, profile)
            }
        }
    }

    /// The second half.
    fn receiving(&mut self, to: GpuId, from: GpuId, way: PeerWay, profile: &Profile) -> Vec<Hop> {
        let link = &profile.link;
        match way {
            PeerWay::Direct(rate) => vec![self.own(to, "peer in", rate, TO_DEVICE, 1.0)],
            PeerWay::Pcie => {
                self.climb(to, Some(from), TO_DEVICE, 1.0 / link.peer_efficiency, profile)
            }
            PeerWay::Relayed => {
                self.reading(to, 1.0 / link.relay_efficiency, link.read_requests, profile)
            }
        }
    }

    /// Reading from the host: the data comes down, and the requests for it go up.
    fn reading(&mut self, device: GpuId, cost: f64, requests: f64, profile: &Profile) -> Vec<Hop> {
        let mut hops = self.climb(device, None, TO_DEVICE, cost, profile);
        hops.push(self.own(device, DIRECTIONS[TO_HOST], profile.link.d2h(), TO_HOST, requests));
        hops
    }

    /// One direction of the links from `device` up to the host, or up to where `peer` joins.
    fn climb(
        &mut self,
        device: GpuId,
        peer: Option<GpuId>,
        direction: usize,
        cost: f64,
        profile: &Profile,
    ) -> Vec<Hop> {
        let own = [profile.link.h2d(), profile.link.d2h()][direction];
        let mut hops = vec![self.own(device, DIRECTIONS[direction], own, direction, cost)];
        for (name, shared) in &profile.shared {
            let Some(instance) = shared.instance_above(device.raw().into()) else { continue };
            if peer.is_some_and(|peer| shared.instance_above(peer.raw().into()) == Some(instance)) {
                continue;
            }
            let name = if shared.groups_of.is_some() {
                format!("{name} {instance}")
            } else {
                name.clone()
            };
            let one_way = shared.limits(&profile.link)[direction]
                .map(|limit| (DIRECTIONS[direction], limit, false));
            let both_ways = shared.both_ways.map(|limit| ("both ways", limit, true));
            for (part, bandwidth, only_both_ways) in one_way.into_iter().chain(both_ways) {
                let segment = self.segment(Segment {
                    name: format!("{name} {part}"),
                    bandwidth,
                    shared: true,
                    only_both_ways,
                });
                hops.push(Hop { segment, cost: 1.0, direction });
            }
        }
        let far = [profile.link.far_h2d, profile.link.far_d2h][direction];
        if let (Some(bandwidth), None, true) = (far, peer, profile.link.far_memory) {
            let name = format!("far node {}", DIRECTIONS[direction]);
            let segment =
                self.segment(Segment { name, bandwidth, shared: true, only_both_ways: false });
            hops.push(Hop { segment, cost: 1.0, direction });
        }
        hops
    }

    fn own(
        &mut self,
        device: GpuId,
        part: &str,
        bandwidth: Bandwidth,
        direction: usize,
        cost: f64,
    ) -> Hop {
        let name = format!("GPU {} {part}", device.index());
        let segment =
            self.segment(Segment { name, bandwidth, shared: false, only_both_ways: false });
        Hop { segment, cost, direction }
    }

    fn segment(&mut self, segment: Segment) -> SegmentId {
        let key = (segment.name.clone(), segment.shared);
        *self.segment_by_name.entry(key).or_insert_with(|| self.segments.push(segment))
    }
}
