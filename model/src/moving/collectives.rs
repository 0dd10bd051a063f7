//! Takes the recorded times of collectives to GPUs that are joined in another way. Time that one spent
//! waiting for absent members, or on a network, stays.

use crate::{Collective, ErrorSource, Estimate, Fabric, Schedule, Time, Z_90};

/// What a collective of unknown size takes however fast its link is.
const LATENCY: Time = Time::from_nanos(10_000);
/// The share of the errors of two costs that their ratio keeps, if only the link's rate differs.
const SAME_FIGURES: f64 = 0.35;

pub(super) fn carry(schedule: &mut Schedule, fabrics: [Fabric; 2]) {
    if fabrics[0] == fabrics[1] {
        return;
    }
    let mut total = Estimate::default();
    schedule.each_op(|op, turns| {
        op.collective()
            .and_then(|part| time_after(part, fabrics))
            .inspect(|&time| total.add(time, turns));
    });
    schedule.uncertainty.widen(ErrorSource::Collectives, total.deviations());
    schedule.edit(|_, op| {
        if let Some(part) = op.collective_mut() {
            part.time = time_after(part, fabrics).map(|time| Time::from_micros(time.likely));
        }
    });
}

/// In microseconds, if it has a time.
fn time_after(collective: &Collective, [from, to]: [Fabric; 2]) -> Option<Estimate> {
    let took = collective.time?;
    if collective.across_hosts {
        return Some(Estimate::exactly(took.micros()));
    }
    let Some(exchange) = collective.exchange().filter(|&it| from.time(it) > Time::ZERO) else {
        let factor = from.rate.bytes_per_second() / to.rate.bytes_per_second();
        let moved = took.micros() + (took - LATENCY).micros() * (factor - 1.0);
        // With no size to tell, it may instead have spent its time waiting.
        return Some(Estimate::exactly(moved).or(took.micros()));
    };
    let likely = took.micros() * to.time(exchange).ratio(from.time(exchange));
    let kept = if from.figures == to.figures { SAME_FIGURES } else { 1.0 };
    let reach = Z_90 * kept * from.figures.error.hypot(to.figures.error);
    Some(Estimate { low: likely * (-reach).exp(), likely, high: likely * reach.exp() })
}
