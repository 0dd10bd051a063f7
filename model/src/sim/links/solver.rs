//! Shares links by weighted max-min fairness, through progressive filling (Bertsekas and Gallager, *Data Networks*,
//! section 6.5): all rates rise together, and each stops when something on its route is full.

use super::topology::{Route, Topology};
use crate::sim::ids::{GpuId, RouteId};

/// Limits this close together are reached in the same step.
const TIE: f64 = 1.0 + 1e-9;

/// A link as the filling goes on.
#[derive(Clone, Copy, Default)]
struct Filling {
    taken: f64,
    /// How fast the routes that are still rising fill it.
    inflow: f64,
    directions: [bool; 2],
}

/// The rate of each of `routes` in bytes a picosecond, while all of them are active.
#[inline(never)]
pub(super) fn rates(topology: &Topology, routes: &[RouteId]) -> Vec<f64> {
    let mut rising: Vec<(usize, &Route)> =
        routes.iter().map(|&route| &topology.routes[route]).enumerate().collect();
    let flooded: Vec<GpuId> = rising
        .iter()
        .filter(|(_, route)| route.is_zero_copy())
        .map(|(_, route)| route.device)
        .collect();
    let hops = || rising.iter().flat_map(|(_, route)| &route.hops);
    let first_link = hops().map(|hop| hop.segment.index()).min().unwrap_or(0);
    let last_link = hops().map(|hop| hop.segment.index()).max().unwrap_or(0);
    let mut links = vec![Filling::default(); last_link - first_link + 1];
    hops().for_each(|hop| links[hop.segment.index() - first_link].directions[hop.direction] = true);

    let mut rates = vec![0.0; routes.len()];
    while !rising.is_empty() {
        let hops =
            rising.iter().flat_map(|(_, route)| route.hops.iter().map(|hop| (hop, route.weight)));
        hops.clone().for_each(|(hop, _)| links[hop.segment.index() - first_link].inflow = 0.0);
        hops.for_each(|(hop, weight)| {
            links[hop.segment.index() - first_link].inflow += hop.cost * weight
        });
        let stop_of = |route: &Route| {
            let at_links = route.hops.iter().filter(|hop| hop.cost > 0.0).filter_map(|hop| {
                let link = &topology.segments[hop.segment];
                let filling = links[hop.segment.index() - first_link];
                let applies = !link.only_both_ways || filling.directions == [true; 2];
                applies.then(|| (link.capacity() - filling.taken) / filling.inflow)
            });
            let own = if flooded.contains(&route.device) { route.crowded_out } else { None };
            let own = own.into_iter().chain(route.limit);
            at_links.chain(own.map(|limit| limit / route.weight)).fold(f64::INFINITY, f64::min)
        };
        let stops: Vec<f64> = rising.iter().map(|(_, route)| stop_of(route)).collect();
        let level = stops.iter().copied().fold(f64::INFINITY, f64::min).max(f64::MIN_POSITIVE);
        let mut stops = stops.into_iter();
        rising.retain(|&(position, route)| {
            if stops.next().is_some_and(|stop| stop > level * TIE) {
                return true;
            }
            rates[position] = level * route.weight;
            route.hops.iter().for_each(|hop| {
                links[hop.segment.index() - first_link].taken += rates[position] * hop.cost
            });
            false
        });
    }
    rates
}
