//! Sorts what `--from` names into measurement sets and the output of nccl-tests, and fits to the latter.

use lanecast_catalogue::{complete, name_for_model};
use lanecast_model::Profile;
use lanecast_validation::{CollectiveFit, MeasurementSet, NcclTests};

use crate::{
    Error, default_profile::default_profile, files::Files, machine::named_profile, values::Input,
    workflow::Workflow,
};

#[derive(Default)]
pub(super) struct Measured {
    /// All the sets as one, and what messages call it.
    pub(super) set: Option<(MeasurementSet, String)>,
    pub(super) tests: Option<NcclTests>,
}

impl Measured {
    pub(super) fn read(inputs: &[Input], workflow: &mut Workflow) -> Result<Self, Error> {
        let mut measured = Self::default();
        for input in inputs {
            let document = workflow.files.read(input, "from")?;
            let read = if NcclTests::is_output(&document.text) {
                measured.tests.get_or_insert_default().read(&document.text)
            } else if let Some((set, called)) = &mut measured.set {
                *called = "the sets together".into();
                set.join(document.set()?)
            } else {
                measured.set = Some((document.set()?, input.called("from")));
                Ok(())
            };
            read.map_err(|mistake| document.blame(&mistake))?;
        }
        Ok(measured)
    }
}

/// The profile that was `given`, or else this machine's default if it has the tests' GPU, or else the built-in one.
pub(super) fn base_for(
    tests: &NcclTests,
    given: Option<&Input>,
    workflow: &mut Workflow,
) -> Result<Profile, Error> {
    if let Some(given) = given {
        return named_profile(given, "base", &mut workflow.files);
    }
    let model = tests.model.as_deref().unwrap_or_default();
    // It may be the output too, which then keeps all but its collectives.
    let saved =
        default_profile().map(|file| Files::default().read(&file.into(), "base")?.profile());
    if let Some(saved) = saved.transpose()?.filter(|saved| saved.gpu.model == model) {
        workflow
            .on_profile("All but the collectives is from this machine's default profile.".into());
        return Ok(saved);
    }
    let name = name_for_model(model).ok_or_else(|| {
        Error::input(format!(
            "no built-in profile is of the GPU `{model}`; name the nearest with --base"
        ))
    })?;
    workflow.on_profile(format!(
        "All but the collectives is from the built-in profile `{name}`; --base names another."
    ));
    Ok(Profile::built_in(&name)?)
}

pub(super) fn fit(
    tests: &NcclTests,
    profile: &mut Profile,
    workflow: &mut Workflow,
) -> Result<CollectiveFit, Error> {
    complete(&mut profile.gpu);
    let mut fit = tests.fit(profile)?;
    profile.source.note = format!("{} Collectives are fitted to nccl-tests.", profile.source.note)
        .trim_start()
        .into();
    let own = &profile.gpu.model;
    let other = tests.model.as_ref().filter(|&model| name_for_model(model) != name_for_model(own));
    workflow.warn(
        other.map(|model| format!("nccl-tests ran on {model}, and the profile's GPU is {own}.")),
    );
    workflow.warn(tests.warnings.iter().cloned().chain(fit.warnings.drain(..)));
    Ok(fit)
}
