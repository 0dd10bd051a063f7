//! Divides the time of a collective between a set-up and bytes on the links of its ring.

use super::Planner;
use crate::{
    Bytes, Collective, Exchange, Site, Time,
    program::{LaneId, Seat},
    sim::{
        blocks::Grid,
        ids::RouteId,
        job::{Job, Part},
        links::{Ring, rate_alone},
    },
};

impl<'a> Planner<'a> {
    pub(super) fn collective(
        &mut self,
        site: Site,
        lane: LaneId,
        collective: &'a Collective,
    ) -> Job {
        let seat = self.groups.seat(collective, self.gpu_of(lane).raw().into());
        let exchange = collective.exchange().filter(|_| !collective.across_hosts);
        let cost = exchange.map_or(Time::ZERO, |exchange| self.fabric.time(exchange));
        let on_links = exchange.map_or(Time::ZERO, |exchange| self.fabric.time_on_links(exchange));
        let (alone, on_links) = match collective.time {
            Some(time) if on_links == Time::ZERO => (time, Time::ZERO),
            Some(time) => (time, time.scaled(on_links.ratio(cost))),
            // A cost holds the gap before the kernel, which the launch adds again.
            None => (on_links.max(cost - self.profile.kernel.latency), on_links),
        };
        let flow = exchange
            .filter(|_| on_links > Time::ZERO)
            .map(|exchange| self.flow(seat, exchange, on_links, collective.time.is_some()));
        let Collective { kind, waiting, .. } = *collective;
        let part = Part { seat, kind, waiting, alone, setup: alone - on_links, flow };
        let sms = collective.sms.unwrap_or(self.fabric.figures.sms);
        Job {
            cost: self.profile.host.kernel,
            part: Some(part.into()),
            ..self.on_sms(site, lane, Grid::holding(sms, &self.profile.gpu))
        }
    }

    /// A narrow link on the way slows a cost down, while a time that `is_recorded` holds that already.
    fn flow(
        &mut self,
        seat: Seat,
        exchange: Exchange,
        time: Time,
        is_recorded: bool,
    ) -> (RouteId, Bytes) {
        let Exchange { kind, gpus, .. } = exchange;
        let limit = self.fabric.reached(kind, gpus).min(self.fabric.rate);
        let ring = Ring {
            traffic: (seat.group, kind),
            present: &self.groups.members[seat.group],
            gpus,
            direct: self.fabric.figures.direct.then_some(self.fabric.rate),
            limit,
        };
        let route = self.topology.ring(&ring, self.profile);
        let rate = if is_recorded {
            *self.ring_rates.entry(route).or_insert_with(|| rate_alone(&self.topology, route))
        } else {
            limit
        };
        (route, Bytes::new((rate.bytes_per_second() * time.micros() / 1e6).round() as u64))
    }
}
