//! Makes a program take the time that it was measured to take without the profiler.

use lanecast_model::{
    Action, DeviceOp, Error, ErrorSource, Op, Profile, Schedule, SyncTarget, Time, Timed, simulate,
    slowed,
};

use super::power::PowerLimit;
use crate::import::draft::{Correction, Draft};

/// The least and the most slowness that [`correction`] is given.
const SLOWNESS: [f64; 2] = [-6.0, 3.0];
const HALVINGS: u32 = 12;
/// The host matters if a slowness of a half each way moves the total by this factor.
const HOST_MATTERS: f64 = 1.05;
/// Two runs of the same work on a GPU differ by less than this factor, at the same clock.
const LARGEST_DRIFT: f64 = 1.15;
/// The fit ends within this share of the wall time, or after this many tries.
const CLOSE_ENOUGH: f64 = 1e-4;
const STRETCHES: u32 = 4;
const MOST_EXTRA_STRETCH: f64 = 2.0;

/// None if no run of this program can take `wall`.
///
/// If the host matters, its time takes up the difference. What is left is spread over everything.
pub(super) fn fit(
    draft: &Draft,
    profile: &Profile,
    wall: Time,
) -> Result<Option<(Schedule, Profile)>, Error> {
    let total = |slowness: f64| {
        Ok::<_, Error>(simulate(&draft.schedule(correction(slowness)), profile)?.total)
    };
    let mut slowness = 0.0;
    if total(0.5)?.ratio(total(-0.5)?) > HOST_MATTERS {
        let [mut low, mut high] = SLOWNESS;
        for _ in 0..HALVINGS {
            slowness = f64::midpoint(low, high);
            if total(slowness)? < wall { low = slowness } else { high = slowness }
        }
    }
    let schedule = draft.classified(correction(slowness), &profile.gpu);
    let traced = simulate(&schedule, profile)?.total;
    let at_the_power_limit =
        PowerLimit::of(&schedule, traced, &profile.gpu).map_or(1.0, |limit| limit.largest_factor());
    let mut drift = wall.ratio(traced);
    if !(1.0 / LARGEST_DRIFT..=LARGEST_DRIFT * at_the_power_limit).contains(&drift) {
        return Ok(None);
    }
    // Latencies do not stretch, so the rest must stretch further.
    let wanted = drift - 1.0;
    for _ in 0..STRETCHES {
        let (tried, machine) = stretched(schedule.clone(), profile, drift);
        let achieved = simulate(&tried, &machine)?.total.ratio(traced) - 1.0;
        if (achieved - wanted).abs() < CLOSE_ENOUGH || achieved * wanted <= 0.0 {
            return Ok(Some((tried, machine)));
        }
        drift = 1.0 + wanted * ((drift - 1.0) / achieved).min(MOST_EXTRA_STRETCH);
    }
    Ok(Some(stretched(schedule, profile, drift)))
}

/// Has the program end with time that its trace does not explain.
pub(super) fn lengthen(schedule: &mut Schedule, by: Time) {
    const ENDED: &str = "a thread has ended";
    for thread in &mut schedule.threads {
        thread.ops.push(Action::Signal(ENDED.into()).into());
        schedule.ops.push(Action::Await(ENDED.into()).into());
    }
    let mut rest = Timed::new(0, by);
    rest.name = Some("unexplained: the rest of the wall time".into());
    let other_ranks = schedule.ranks.iter().skip(1);
    schedule.ops.extend(other_ranks.map(|rank| Op::sync(SyncTarget::Device(rank.device))));
    schedule.ops.extend([Op::sync(SyncTarget::All), DeviceOp::Unexplained(rest).into()]);
}

/// The estimate at 0, and a slower host above. The overhead gives way first, as it is the less certain.
fn correction(slowness: f64) -> Correction {
    Correction {
        overhead: (-2.0 * slowness).exp(),
        pace: (slowness / 3.0).exp(),
        ..Correction::ESTIMATED
    }
}

fn stretched(mut schedule: Schedule, profile: &Profile, factor: f64) -> (Schedule, Profile) {
    schedule.scale_times(factor, |_| true);
    let parts = [ErrorSource::Link, ErrorSource::Staging];
    let stretched =
        parts.into_iter().fold(profile.clone(), |profile, part| slowed(&profile, part, factor));
    // A rate at the edge of its range stays there.
    (schedule, if stretched.check().is_ok() { stretched } else { profile.clone() })
}
