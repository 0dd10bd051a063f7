//! A variant is a machine after some changes. Every command takes a job to its machine through one,
//! so a change gives the same time whether it is set or varied.

mod rank_speeds;

use self::rank_speeds::{RankSpeeds, Speeds};
use crate::{Pipeline, fix::loader};
use lanecast_model::{
    Bytes, Error, ErrorSource, Op, Profile, Schedule, TimedOn, in_lower_case, slowed,
};

pub(crate) const KERNEL_SPEED: &str = "kernel.speed";
pub(crate) const HOST_SPEED: &str = "host.speed";
const MOST_KERNEL_SPEED: f64 = 1e6;
/// A host that is slower by more than this would leave the range of a profile's rates.
const MOST_HOST_SPEED: f64 = 1e3;

/// A machine, with the speeds that no profile holds.
#[derive(Debug, Clone)]
pub struct Variant {
    pub profile: Profile,
    pub(crate) kernel_speed: f64,
    pub(crate) host_speed: f64,
    pub(crate) rank_speeds: RankSpeeds,
}

impl Variant {
    pub fn of(profile: Profile) -> Self {
        Self { profile, kernel_speed: 1.0, host_speed: 1.0, rank_speeds: RankSpeeds::default() }
    }

    /// With other values for parameters of the profile, or for `kernel.speed` and `host.speed`, which may
    /// follow a rank, as in `rank.3.host.speed`.
    pub fn with<'a>(
        &self,
        changes: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, Error> {
        let (mut changed, mut parameters) = (self.clone(), Vec::new());
        for (key, value) in changes {
            let name = in_lower_case(key.trim());
            let (speed, most) = match (&*name, RankSpeeds::split(&name)) {
                (KERNEL_SPEED, _) => (&mut changed.kernel_speed, MOST_KERNEL_SPEED),
                (HOST_SPEED, _) => (&mut changed.host_speed, MOST_HOST_SPEED),
                (_, Some((rank, KERNEL_SPEED))) => {
                    (&mut changed.rank_speeds.of(rank).kernel, MOST_KERNEL_SPEED)
                }
                (_, Some((rank, HOST_SPEED))) => {
                    (&mut changed.rank_speeds.of(rank).host, MOST_HOST_SPEED)
                }
                (_, Some(_)) => {
                    return Err(Error::new(format!(
                        "a rank has only `{HOST_SPEED}` and `{KERNEL_SPEED}`"
                    ))
                    .at(name));
                }
                (_, None) => {
                    parameters.push((key, value));
                    continue;
                }
            };
            *speed = factor(&name, value, most)?;
        }
        Ok(Self { profile: self.profile.with_all(parameters)?, ..changed })
    }

    /// Refuses a speed for a rank that the program lacks. Only a schedule has any.
    pub fn check_ranks(&self, schedule: Option<&Schedule>) -> Result<(), Error> {
        self.rank_speeds.check(schedule)
    }

    /// The same speeds on another profile.
    pub(crate) fn on(&self, profile: Profile) -> Self {
        Self { profile, rank_speeds: self.rank_speeds.clone(), ..*self }
    }

    /// The profile to simulate with, whose calls follow the host's speed.
    pub fn machine(&self) -> Profile {
        let parts = ErrorSource::ON_THE_HOST.into_iter().filter(|_| self.host_speed != 1.0);
        parts.fold(self.profile.clone(), |profile, part| {
            slowed(&profile, part, 1.0 / self.host_speed)
        })
    }

    /// Gives `schedule` the times that its work takes here, and counts the kernels whose blocks do not fit.
    pub fn carry(&self, schedule: &mut Schedule, from: &TimedOn) -> usize {
        // A loader's workers are part of the host, and keep their pace beside any GPU.
        if let Some(recorded) = &schedule.recorded_profile
            && !self.is(&Self::of(Profile::clone(recorded)))
            && let Ok(Some(with_workers)) = loader::with_workers(schedule, recorded)
        {
            *schedule = with_workers;
        }
        let misfits = from.carry(schedule, &self.profile);
        let speeds = Speeds { host: self.host_speed, kernel: self.kernel_speed };
        schedule.edit(|_, op| speed_up(op, speeds));
        self.rank_speeds.apply(schedule, speed_up);
        misfits
    }

    /// The same for a job that is yet to be cut into chunks.
    pub fn carry_job(&self, pipeline: &mut Pipeline, from: &TimedOn) {
        pipeline.follow(from, &self.profile);
        if self.kernel_speed != 1.0 {
            pipeline.scale_kernels(1.0 / self.kernel_speed);
        }
        for time in [&mut pipeline.issue_time, &mut pipeline.host_time] {
            *time = time.scaled(1.0 / self.host_speed);
        }
    }

    /// Whether the two differ only in what they are called.
    pub(crate) fn is(&self, other: &Self) -> bool {
        let Profile { name, description, source, .. } = other.profile.clone();
        let mut own = self.profile.clone();
        (own.name, own.description, own.source) = (name, description, source);
        (self.kernel_speed, self.host_speed, &self.rank_speeds, &own)
            == (other.kernel_speed, other.host_speed, &other.rank_speeds, &other.profile)
    }
}

fn factor(key: &str, value: &str, most: f64) -> Result<f64, Error> {
    let least = 1.0 / most;
    match value.trim().trim_end_matches(['x', 'X']).parse() {
        Ok(factor) if (least..=most).contains(&factor) => Ok(factor),
        Ok(_) | Err(_) => {
            let mistake =
                format!("`{value}` is not a positive factor from {least} to {most}, such as 2");
            Err(Error::new(mistake).at(key))
        }
    }
}

fn speed_up(op: &mut Op, speeds: Speeds) {
    if speeds.host != 1.0 && is_on_host(op) {
        op.scale_time(1.0 / speeds.host);
    } else if speeds.kernel != 1.0
        && let Some(kernel) = op.kernel_mut()
    {
        kernel.work = kernel.work.scaled(1.0 / speeds.kernel);
        kernel.device_bytes = Bytes::new((kernel.device_bytes.get() as f64 / speeds.kernel) as u64);
    }
}

fn is_on_host(op: &Op) -> bool {
    op.host_time().is_some() || op.is_callback() || op.buffer_call().is_some()
}
