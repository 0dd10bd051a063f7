//! A variant is a machine after some changes. Every command takes a job to its machine through one,
//! so a change gives the same time whether it is set or varied.

use crate::{Pipeline, fix::loader};
use lanecast_model::{
    Bytes, DeviceOp, Error, ErrorSource, Op, Profile, Schedule, TimedOn, in_lower_case, slowed,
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
}

impl Variant {
    pub fn of(profile: Profile) -> Self {
        Self { profile, kernel_speed: 1.0, host_speed: 1.0 }
    }

    /// With other values for parameters of the profile, for `kernel.speed` or for `host.speed`.
    pub fn with<'a>(
        &self,
        changes: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, Error> {
        let Self { mut kernel_speed, mut host_speed, .. } = *self;
        let mut parameters = Vec::new();
        for (key, value) in changes {
            match &*in_lower_case(key.trim()) {
                KERNEL_SPEED => kernel_speed = factor(KERNEL_SPEED, value, MOST_KERNEL_SPEED)?,
                HOST_SPEED => host_speed = factor(HOST_SPEED, value, MOST_HOST_SPEED)?,
                _ => parameters.push((key, value)),
            }
        }
        Ok(Self { profile: self.profile.with_all(parameters)?, kernel_speed, host_speed })
    }

    /// The same speeds on another profile.
    pub(crate) fn on(&self, profile: Profile) -> Self {
        Self { profile, ..*self }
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
        if self.kernel_speed != 1.0 {
            schedule.edit(|_, op| speed_up_kernel(op, self.kernel_speed));
        }
        if self.host_speed != 1.0 {
            schedule.scale_times(1.0 / self.host_speed, is_on_host);
        }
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
        (self.kernel_speed, self.host_speed, &own)
            == (other.kernel_speed, other.host_speed, &other.profile)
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

fn speed_up_kernel(op: &mut Op, speed: f64) {
    if let Some(DeviceOp::Kernel(kernel)) = op.work_mut() {
        kernel.work = kernel.work.scaled(1.0 / speed);
        kernel.device_bytes = Bytes::new((kernel.device_bytes.get() as f64 / speed) as u64);
    }
}

fn is_on_host(op: &Op) -> bool {
    op.host_time().is_some() || op.is_callback() || op.buffer_call().is_some()
}
