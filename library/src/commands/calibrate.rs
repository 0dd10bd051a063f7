use std::path::{Path, PathBuf};

use lanecast_model::{Format, Profile};
use lanecast_report::Report;
use lanecast_validation::{
    Bench, Calibration, MeasurementSet, estimate_from_nvbandwidth, measure_probes,
};
use serde::Serialize;

use crate::{
    Answer, Error, Observer, default_profile, is_standard_output, machine::named_profile,
    workflow::Workflow,
};

/// The name of a profile that has no file to be named after.
const UNNAMED: &str = "calibrated";

/// What [`calibrate()`] is asked.
#[derive(Debug, Clone, Default)]
pub struct Calibrate {
    /// What the profile is made from.
    pub input: CalibrationInput,
    /// Where to write the profile.
    pub output: Option<PathBuf>,
    /// Whether to save it as this machine's [default](crate::default_profile()).
    pub as_default: bool,
    /// The profile's name, if not the stem of its file.
    pub name: Option<String>,
}

/// What a profile is made from.
#[derive(Debug, Clone)]
pub enum CalibrationInput {
    /// The probes, measured on this machine's GPU.
    Probes {
        /// Where to write the measurements.
        save_set: Option<PathBuf>,
    },
    /// Recorded measurements, all of one machine.
    Sets(Vec<PathBuf>),
    /// The text or JSON output of nvbandwidth.
    Nvbandwidth {
        /// That output.
        file: PathBuf,
        /// The name or file of the profile that supplies what nvbandwidth does not measure.
        base: String,
    },
}

impl Default for CalibrationInput {
    fn default() -> Self {
        Self::Probes { save_set: None }
    }
}

/// The result of [`calibrate()`].
#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Calibrated {
    /// A profile that was fitted to measurements.
    Fitted(Calibration),
    /// A base profile with the bandwidths of nvbandwidth.
    Estimated {
        /// The profile.
        profile: Profile,
    },
}

impl Calibrated {
    /// The profile that was written.
    pub fn profile(&self) -> &Profile {
        match self {
            Self::Fitted(calibration) => &calibration.profile,
            Self::Estimated { profile } => profile,
        }
    }

    fn report(&self) -> Report {
        match self {
            Self::Fitted(calibration) => Report::of_calibration(calibration),
            Self::Estimated { profile } => Report::of_profile(profile),
        }
    }
}

/// Fits a profile to this machine, or to measurements of another.
pub fn calibrate(
    request: &Calibrate,
    observer: &dyn Observer,
) -> Result<Answer<Calibrated>, Error> {
    Workflow::run(observer, |workflow| {
        let output = workflow.files.claim_optional(&request.output)?;
        let default_place = request.as_default.then(default_profile::place).transpose()?;
        let default = workflow.files.claim_optional(&default_place)?;
        let name = request.profile_name();
        let calibrated = match &request.input {
            CalibrationInput::Probes { save_set } => {
                let set_file = workflow.files.claim_optional(save_set)?;
                let set = measure_probes(&mut Bench::open()?, workflow.begin_counted("measuring"))?;
                if let Some(file) = set_file {
                    file.write_as(Format::Json, &set)?;
                }
                fit(&set, Path::new("the probes"), &name, workflow)?
            }
            CalibrationInput::Sets(paths) => {
                let [first, others @ ..] = &paths[..] else {
                    return Err(Error::input("give at least one measurement set"));
                };
                let mut set = read_set(first, workflow)?;
                for path in others {
                    set.join(read_set(path, workflow)?)
                        .map_err(|mistake| Error::in_file(path, mistake))?;
                }
                let source = if others.is_empty() { first } else { Path::new("the sets together") };
                fit(&set, source, &name, workflow)?
            }
            CalibrationInput::Nvbandwidth { file, base } => {
                let base = named_profile(base, &mut workflow.files)?;
                let bandwidths = workflow.files.read(file)?;
                let estimate =
                    bandwidths.parse(|text, _| estimate_from_nvbandwidth(text, &base, &name))?;
                workflow.warn(estimate.warnings);
                Calibrated::Estimated { profile: estimate.profile }
            }
        };
        for file in output.into_iter().chain(default) {
            file.write_as(Format::Toml, calibrated.profile())?;
        }
        if let Some(place) = default_place {
            workflow.note(format!("Saved as this machine's default, in {}.", place.display()));
        }
        let report = calibrated.report();
        Ok(workflow.answer(calibrated, report))
    })
}

impl Calibrate {
    fn profile_name(&self) -> String {
        let file = self.output.as_deref().filter(|output| !is_standard_output(output));
        match (&self.name, file.and_then(Path::file_stem)) {
            (Some(name), _) => name.clone(),
            (None, Some(stem)) => stem.to_string_lossy().into(),
            (None, None) if self.as_default => default_profile::NAME.into(),
            (None, None) => UNNAMED.into(),
        }
    }
}

fn read_set(path: &Path, workflow: &mut Workflow) -> Result<MeasurementSet, Error> {
    workflow.files.read(path)?.set()
}

fn fit(
    set: &MeasurementSet,
    source: &Path,
    name: &str,
    workflow: &mut Workflow,
) -> Result<Calibrated, Error> {
    let calibration = lanecast_validation::calibrate(set, name, workflow.begin_counted("fitting"))
        .map_err(|mistake| Error::in_file(source, mistake))?;
    workflow.warn(calibration.warnings.clone());
    Ok(Calibrated::Fitted(calibration))
}
