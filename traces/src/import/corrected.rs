//! Estimates the program as it runs without the profiler, and how sure that is.

mod power;
mod wall_time;

use lanecast_model::{Error, ErrorSource, Profile, Schedule, Time, simulate};

use self::power::PowerLimit;
use super::{doubt::Doubt, draft::Correction, recorded::Recorded};

// Standard deviations of the logarithm of a time.
/// Of the host's work, once the estimated overhead is taken out.
const ESTIMATED_HOST_WORK: f64 = 0.17;
/// Of the host's work, once it is fitted to a wall time.
const FITTED_HOST_WORK: f64 = 0.04;
/// Of the total. Kernels' times vary between runs, and the profiler lengthens them a little.
const RUN_TO_RUN: f64 = 0.015;

/// A profiler that slows a program by more than this factor is worth a warning.
const NOTABLE_SLOWDOWN: f64 = 1.05;

pub(super) struct Corrected {
    pub(super) schedule: Schedule,
    pub(super) profile: Profile,
    pub(super) warnings: Vec<String>,
    pub(super) doubts: Vec<Doubt>,
}

impl Corrected {
    /// On the machine as it was under the profiler.
    pub(super) fn as_recorded(recorded: &Recorded) -> Self {
        let profile = recorded.machine.profile.clone();
        let schedule = recorded.draft.classified(Correction::NONE, &profile.gpu);
        // The profiler only slows a program, so a longer wall time shows that the trace misses something.
        let longer = recorded.wall_time.filter(|&wall| wall > recorded.total);
        let doubt = longer.map(|wall| Doubt {
            factor: wall.ratio(recorded.total),
            reason: format!("the trace holds a wall time of {wall}"),
        });
        Self { schedule, profile, warnings: Vec::new(), doubts: Vec::from_iter(doubt) }
    }

    pub(super) fn by_estimate(recorded: &Recorded) -> Result<Self, Error> {
        let (mut corrected, without) = Self::estimate(recorded)?;
        if let Some(limit) = PowerLimit::of(&corrected.schedule, without, &corrected.profile.gpu) {
            limit.apply(&mut corrected.schedule);
            corrected.warnings.extend(limit.warning());
        }
        let with = recorded.total;
        corrected.warnings.extend((with.ratio(without) > NOTABLE_SLOWDOWN).then(|| {
            format!(
                "The program takes {with} as it was recorded, and about {without} without the profiler's overhead. That estimate is rough, as the interval shows. To settle it, time the traced part without the profiler and give --wall-time."
            )
        }));
        Ok(corrected)
    }

    pub(super) fn to_wall_time(recorded: &Recorded, wall: Time) -> Result<Self, Error> {
        if let Some((mut schedule, profile)) =
            wall_time::fit(&recorded.draft, &recorded.machine.without_profiler(), wall)?
        {
            schedule.uncertainty.set(ErrorSource::HostWork, FITTED_HOST_WORK);
            return Ok(Self { schedule, profile, warnings: Vec::new(), doubts: Vec::new() });
        }
        let (mut corrected, total) = Self::estimate(recorded)?;
        let remedy = "Time the very part that was traced, up to a synchronisation.";
        if wall > total {
            wall_time::lengthen(&mut corrected.schedule, wall - total);
            corrected.warnings = vec![format!(
                "The trace accounts for only about {total} of the wall time of {wall}. The rest is kept as unexplained, and no change shortens it. {remedy}"
            )];
        } else {
            corrected.schedule.uncertainty.widen(ErrorSource::Total, [total.ratio(wall).ln(), 0.0]);
            let reason = format!(
                "the wall time of {wall} is less than the traced work can take, which is about {total}"
            );
            corrected.warnings =
                vec![format!("The trace's own time is used, as {reason}. {remedy}")];
            corrected.doubts.push(Doubt { factor: wall.ratio(total), reason });
        }
        Ok(corrected)
    }

    /// With its total.
    fn estimate(recorded: &Recorded) -> Result<(Self, Time), Error> {
        let profile = recorded.machine.without_profiler();
        let mut schedule = recorded.draft.classified(Correction::ESTIMATED, &profile.gpu);
        schedule.uncertainty.set(ErrorSource::HostWork, ESTIMATED_HOST_WORK);
        schedule.uncertainty.widen(ErrorSource::Total, [RUN_TO_RUN; 2]);
        let total = simulate(&schedule, &profile)?.total;
        Ok((Self { schedule, profile, warnings: Vec::new(), doubts: Vec::new() }, total))
    }
}
