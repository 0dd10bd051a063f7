//! Bytes in flight. Each kind of traffic of each GPU follows one route over the links. Routes
//! share links by max-min fairness, and the flows on one route share it equally.

mod load;
mod solver;
mod topology;

use std::{cmp::Reverse, collections::BinaryHeap};

use load::Load;
pub(super) use topology::{Topology, Traffic};

use super::{
    Machine,
    agenda::{Agenda, Happening},
    task::{TaskId, Ticket},
};
use crate::{Bandwidth, Bytes, LinkUse, Profile, Time, Unit};

/// Up to this many routes, the rates for each combination of active ones are remembered.
const MOST_REMEMBERED: usize = 8;

#[derive(Default)]
struct Route {
    /// By the value of `served` at which each ends. Positive floats order as their bits do.
    flows: BinaryHeap<Reverse<(u64, Ticket)>>,
    /// The bytes that a flow would have moved by `since`, had it been here from the first.
    served: f64,
    since: Time,
    /// Bytes a picosecond, for all of its flows together.
    rate: f64,
    due: Time,
    /// The time of the event that counts. Others for this route are out of date.
    alarm: Option<Time>,
    network: usize,
    position: usize,
}

/// Routes that affect each other.
struct Network {
    routes: Vec<u32>,
    /// A bit for each active route, while there are few enough to remember.
    active: usize,
    remembered: Vec<Option<Vec<f64>>>,
}

pub(super) struct Links {
    topology: Topology,
    routes: Vec<Route>,
    networks: Vec<Network>,
    /// By device: towards it, and away from it.
    loads: Vec<[Load; 2]>,
    inline_bandwidth: Bandwidth,
    /// By link, when a timeline is recorded.
    history: Option<Vec<Vec<(Time, f64)>>>,
}

impl Links {
    pub(super) fn new(topology: Topology, profile: &Profile, devices: u32, record: bool) -> Self {
        let mut routes: Vec<Route> = topology.routes.iter().map(|_| Route::default()).collect();
        let mut networks = Vec::new();
        for members in topology.networks() {
            for (position, &route) in members.iter().enumerate() {
                (routes[route as usize].network, routes[route as usize].position) =
                    (networks.len(), position);
            }
            let combinations =
                if members.len() <= MOST_REMEMBERED { 1 << members.len() } else { 0 };
            networks.push(Network {
                routes: members,
                active: 0,
                remembered: vec![None; combinations],
            });
        }
        Self {
            history: record.then(|| vec![Vec::new(); topology.links.len()]),
            topology,
            routes,
            networks,
            loads: vec![Default::default(); devices as usize],
            inline_bandwidth: profile.copy.inline_bandwidth.min(profile.link.h2d()),
        }
    }

    pub(super) fn inline_bandwidth(&self) -> Bandwidth {
        self.inline_bandwidth
    }

    /// How congested the worse direction of a GPU's link is, from 0 to 1.
    pub(super) fn congestion(&self, device: u32, now: Time) -> f64 {
        let [input, output] = &self.loads[device as usize];
        input.congestion(now).max(output.congestion(now))
    }

    /// Notes that an engine begins to set up a copy on `route`, and gives the congestion that its
    /// commands meet. Its own direction is idle now, but they cross the other one too.
    pub(super) fn begin_startup(&mut self, route: u32, now: Time) -> f64 {
        let Some((device, direction)) = self.topology.routes[route as usize].ends() else {
            return 0.0;
        };
        let loads = &mut self.loads[device as usize];
        loads[direction].starting += 1;
        loads[1 - direction].congestion(now)
    }

    pub(super) fn end_startup(&mut self, route: u32) {
        if let Some((device, direction)) = self.topology.routes[route as usize].ends() {
            self.loads[device as usize][direction].starting -= 1;
        }
    }

    pub(super) fn into_use(self) -> Vec<LinkUse> {
        let links = self.topology.links.into_iter().zip(self.history.unwrap_or_default());
        links.map(|(link, steps)| link.used(steps)).collect()
    }

    fn add(&mut self, index: u32, ticket: Ticket, bytes: Bytes, agenda: &mut Agenda) {
        let route = &mut self.routes[index as usize];
        route.catch_up(agenda.now());
        route.flows.push(Reverse(((route.served + bytes.get() as f64).to_bits(), ticket)));
        if route.flows.len() == 1 { self.toggle(index, agenda) } else { route.plan(index, agenda) }
    }

    /// Removes the first flow of a route, if the event at hand is its end.
    fn take_ended(&mut self, index: u32, agenda: &mut Agenda) -> Option<TaskId> {
        let (route, now) = (&mut self.routes[index as usize], agenda.now());
        route.alarm.take_if(|alarm| *alarm == now)?;
        if route.due > now {
            route.set_alarm(index, agenda);
            return None;
        }
        route.catch_up(now);
        let Reverse((_, ticket)) = route.flows.pop()?;
        if route.flows.is_empty() {
            (route.served, route.rate) = (0.0, 0.0);
            self.toggle(index, agenda);
        } else {
            route.plan(index, agenda);
        }
        Some(ticket.task)
    }

    /// Shares the links out again, after a route has become active or idle.
    fn toggle(&mut self, index: u32, agenda: &mut Agenda) {
        let (now, route) = (agenda.now(), &self.routes[index as usize]);
        if let Some((device, direction)) = self.topology.routes[index as usize].ends() {
            self.loads[device as usize][direction].change(!route.flows.is_empty(), now);
        }
        let network = &mut self.networks[route.network];
        let solve = || {
            let active = |&route: &u32| !self.routes[route as usize].flows.is_empty();
            solver::rates(&self.topology, &network.routes, active)
        };
        let unremembered;
        let rates = if network.remembered.is_empty() {
            unremembered = solve();
            &unremembered
        } else {
            network.active ^= 1 << route.position;
            network.remembered[network.active].get_or_insert_with(solve)
        };
        for (&member, &rate) in network.routes.iter().zip(rates.iter()) {
            let route = &mut self.routes[member as usize];
            if route.rate != rate {
                route.catch_up(now);
                route.rate = rate;
                route.plan(member, agenda);
            }
        }
        if let Some(history) = &mut self.history {
            note_shares(history, &self.topology, &network.routes, rates, now);
        }
    }
}

#[inline(never)]
fn note_shares(
    history: &mut [Vec<(Time, f64)>],
    topology: &Topology,
    routes: &[u32],
    rates: &[f64],
    now: Time,
) {
    for (link, share) in topology.shares(routes, rates) {
        let steps = &mut history[link];
        steps.pop_if(|(since, _)| *since == now);
        if steps.last().map_or(0.0, |&(_, before)| before) != share {
            steps.push((now, share));
        }
    }
}

impl Route {
    fn catch_up(&mut self, now: Time) {
        match self.flows.len() {
            0 => {}
            1 => self.served += (now - self.since).as_f64() * self.rate,
            flows => self.served += (now - self.since).as_f64() * self.rate / flows as f64,
        }
        self.since = now;
    }

    /// Works out when the first flow ends. The route has caught up with the clock.
    fn plan(&mut self, index: u32, agenda: &mut Agenda) {
        let Some(&Reverse((end, _))) = self.flows.peek() else { return };
        let pace = f64::from(self.flows.len() as u32) / self.rate;
        self.due = self.since + Time::nearest((f64::from_bits(end) - self.served) * pace);
        // An alarm that is too early will find that out, which is cheaper than a second one.
        if self.alarm.is_none_or(|alarm| alarm > self.due) {
            self.set_alarm(index, agenda);
        }
    }

    fn set_alarm(&mut self, index: u32, agenda: &mut Agenda) {
        self.alarm = Some(self.due);
        agenda.schedule(self.due, Happening::FlowDue.to(index));
    }
}

impl Machine<'_> {
    pub(super) fn start_flow(&mut self, task: TaskId, route: u32, bytes: Bytes) {
        self.tasks[task].flows += 1;
        let ticket = Ticket { serial: self.tasks[task].serial, task };
        self.links.add(route, ticket, bytes, &mut self.agenda);
    }

    pub(super) fn end_flow(&mut self, route: u32) {
        let Some(task) = self.links.take_ended(route, &mut self.agenda) else { return };
        self.tasks[task].flows -= 1;
        match self.tasks[task].path.unit {
            Unit::Sms if self.tasks[task].flows > 0 => {}
            Unit::Sms => self.end_kernel_traffic(task),
            _ => self.end_copy(task),
        }
    }
}
