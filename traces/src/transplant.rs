//! Fits a recorded program to another machine.

use lanecast_model::{
    Profile, Schedule,
    internal::{misfit_kernels, refit},
};

/// Readies a schedule that was recorded on one GPU to run on the machine of `profile`.
///
/// Gives a note on how kernel times are treated, if the GPUs differ. A kernel whose blocks do not
/// fit the other GPU keeps its time and fills it.
pub fn transplant(schedule: &mut Schedule, profile: &Profile) -> Option<String> {
    let recorded_on = schedule.recorded_on.clone()?;
    let misfits = misfit_kernels(schedule, &profile.gpu);
    refit(schedule, &profile.gpu);
    let refitted = match misfits {
        0 => String::new(),
        count => format!(
            " The blocks of {count} kernels would not fit it, so these are taken to fill it."
        ),
    };
    (recorded_on != profile.gpu.model && profile.name != "trace").then(|| {
        format!(
            "Kernel times are kept as recorded on {recorded_on}; copies and launches follow the profile's {}.{refitted} To scale the kernels, vary `kernel.speed` in `whatif`.",
            profile.gpu.model
        )
    })
}
