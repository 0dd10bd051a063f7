//! Says where a schedule's time goes, and what to change.

mod detectors;
mod finding;
mod host;
mod judge;
mod path;
mod plan;
mod prices;
mod sources;
mod wording;

pub use finding::{Finding, FindingKind};
pub use host::HostShare;
pub use path::{CriticalPath, PathShare, PathStep, WaitedFor};
pub use plan::{FixPlan, FixStep};
pub use sources::Source;

use lanecast_model::{
    Error, Interval, Profile, Schedule, Time,
    internal::{json, shortened},
    simulate, simulate_timeline,
};
use serde::Serialize;

use self::{
    detectors::Evidence,
    judge::Judge,
    prices::{Prices, Rewrites},
};
use crate::{PeakMemory, Usage, first_turns::first_turns, memory, races, usage};

/// A longer program is explained from its first turns.
#[doc(hidden)]
pub const SAMPLE_CALLS: u64 = 300_000;

/// The answer of [`explain`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The predicted time.
    #[serde(rename = "total_us", serialize_with = "json::micros")]
    pub total: Time,
    /// Where the measured time is expected.
    #[serde(flatten)]
    pub interval: Interval,
    /// What to change, the largest saving first. Each saving is for that change alone.
    pub findings: Vec<Finding>,
    /// The changes in the order in which to make them, each priced on top of those before.
    pub plan: FixPlan,
    /// The total, split by what the critical path waited for, the largest share first.
    pub critical_path: Vec<PathShare>,
    /// The critical path's host work, split by what the host was in, the largest share first.
    pub host: Vec<HostShare>,
    /// How busy each part of the machine was, the busiest first.
    pub usage: Vec<Usage>,
    /// The memory that the declared buffers need.
    pub memory: PeakMemory,
    /// Whether the shares are scaled up from the first turns of long loops.
    pub sampled: bool,
    /// Whether the program comes from a trace.
    #[serde(skip)]
    pub is_recorded: bool,
}

/// Explains the time of `schedule` on the machine of `profile`.
pub fn explain(schedule: &Schedule, profile: &Profile) -> Result<Explanation, Error> {
    let outcome = simulate(schedule, profile)?;
    let total = outcome.total;
    let interval = Interval::around(total, schedule, profile)?;
    let sample = shortened(schedule, SAMPLE_CALLS);
    let timeline = simulate_timeline(&sample, profile)?;
    let scale = total.ratio(timeline.outcome.total);
    let first_turns = first_turns(schedule)?;
    let (races, memory) = (races::find(&first_turns)?, memory::peak(&first_turns)?);

    let sampled = sample.calls() < schedule.calls();
    let whole = Prices::new(schedule, profile, outcome);
    let of_sample = sampled.then(|| Prices::new(&sample, profile, timeline.outcome.clone()));
    let judge = Judge { sample: of_sample.as_ref().unwrap_or(&whole), whole: &whole };
    let evidence = Evidence::new(&sample, profile, &timeline);
    let candidates = judge.price_all(evidence.suspects(), &Rewrites::new());
    let cures = judge::worthwhile(&candidates).into_iter().map(|cure| cure.finding.clone());
    let findings = cures.chain(evidence.races(&races)).collect();
    let plan = plan::make(&judge, candidates, total, interval)?;

    let path = CriticalPath::of(&sample, &timeline);
    let (mut critical_path, mut host) = (path.shares(), host::shares(&sample, &timeline, &path));
    host.iter_mut().for_each(|share| share.time = share.time.scaled(scale));
    critical_path.iter_mut().for_each(|share| share.time = share.time.scaled(scale));
    Ok(Explanation {
        total,
        interval,
        findings,
        plan,
        critical_path,
        host,
        usage: usage(&timeline),
        memory,
        sampled,
        is_recorded: schedule.recorded_on.is_some(),
    })
}
