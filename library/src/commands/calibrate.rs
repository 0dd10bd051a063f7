//! `calibrate` fits a profile to this machine, or to measurements of another.

mod server;

use std::path::Path;

use clap::Args;
use lanecast_model::{Format, Profile};
use lanecast_report::Report;
use lanecast_validation::{
    Bench, Calibration, CollectiveFit, MeasurementSet, NcclTests, estimate_from_nvbandwidth,
    measure_probes, time_products,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::server::Measured;
use crate::{
    Answer, Error, Observer, default_profile,
    files::is_standard_output,
    machine::named_profile,
    values::{Destination, Input, listed},
    workflow::Workflow,
};

/// The name of a profile that has no file to be named after.
const UNNAMED: &str = "calibrated";

/// What [`calibrate()`] is asked.
#[derive(Debug, Clone, Default, Args, Serialize, Deserialize, JsonSchema)]
#[command(after_help = "\
Without --from or --nvbandwidth it needs a GPU and a build with `--features cuda`.

Examples:
  lanecast calibrate --default
  lanecast calibrate -o mine.toml --save-set probes.json
  lanecast calibrate --from probes.json -o mine.toml
  lanecast calibrate --from all_reduce_perf.txt -o server.toml
  lanecast calibrate --nvbandwidth output.txt --base a100 -o theirs.toml")]
#[serde(default)]
pub struct Calibrate {
    /// The profile to write
    #[arg(short, long, value_name = "PROFILE", required_unless_present = "default")]
    pub output: Option<Destination>,
    /// Save it as this machine's default, which is used where no profile is named
    #[arg(long)]
    pub default: bool,
    /// Fit to a recorded measurement set or to the output of nccl-tests; repeat it for several of one machine
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "listed", skip_serializing)]
    pub from: Vec<Input>,
    /// Take bandwidths from the text or JSON output of nvbandwidth
    #[arg(long, value_name = "FILE")]
    #[serde(skip_serializing)]
    pub nvbandwidth: Option<Input>,
    /// The profile that supplies what nvbandwidth or nccl-tests does not measure
    #[arg(long, value_name = "NAME|FILE")]
    pub base: Option<Input>,
    /// Also write the measurements
    #[arg(long, value_name = "SET")]
    pub save_set: Option<Destination>,
    /// The profile's name [default: the stem of its file]
    #[arg(long)]
    pub name: Option<String>,
}

/// The result of [`calibrate()`].
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Calibrated {
    /// A profile that was fitted to measurements.
    Fitted {
        #[serde(flatten)]
        calibration: Calibration,
        #[serde(skip_serializing_if = "Option::is_none")]
        collectives: Option<CollectiveFit>,
    },
    /// A base profile with the bandwidths of nvbandwidth, or the collectives of nccl-tests.
    Estimated {
        profile: Profile,
        #[serde(skip_serializing_if = "Option::is_none")]
        collectives: Option<CollectiveFit>,
    },
}

impl Calibrated {
    /// The profile that was written.
    pub fn profile(&self) -> &Profile {
        let (Self::Fitted { calibration: Calibration { profile, .. }, .. }
        | Self::Estimated { profile, .. }) = self;
        profile
    }

    fn fit_collectives(&mut self, tests: &NcclTests, workflow: &mut Workflow) -> Result<(), Error> {
        let (Self::Fitted { calibration: Calibration { profile, .. }, collectives }
        | Self::Estimated { profile, collectives }) = self;
        *collectives = Some(server::fit(tests, profile, workflow)?);
        Ok(())
    }

    fn report(&self) -> Report {
        let (mut report, collectives) = match self {
            Self::Fitted { calibration, collectives } => {
                (Report::of_calibration(calibration), collectives)
            }
            Self::Estimated { profile, collectives } => (Report::of_profile(profile), collectives),
        };
        collectives.iter().for_each(|fit| report.show_collective_fit(fit));
        report
    }
}

/// Fits a profile to this machine, or to measurements of another.
pub fn calibrate(
    request: &Calibrate,
    observer: &dyn Observer,
) -> Result<Answer<Calibrated>, Error> {
    Workflow::run(request, observer, |workflow| {
        let output = workflow.files.claim_optional(&request.output)?;
        let default_place = request.default.then(default_profile::place).transpose()?;
        let default = workflow.files.claim_optional(&default_place.clone().map(Destination))?;
        let name = request.profile_name();
        let Measured { set, tests } = Measured::read(&request.from, workflow)?;
        let mut calibrated = match (
            set,
            &tests,
            &request.nvbandwidth,
            &request.base,
            &request.save_set,
        ) {
            (None, None, None, None, save_set) => {
                let set_file = workflow.files.claim_optional(save_set)?;
                let set = measure(workflow)?;
                if let Some(file) = set_file {
                    file.write_as(Format::Json, &set)?;
                }
                fit(&set, "the probes", &name, workflow)?
            }
            (Some((set, source)), _, None, None, None) => fit(&set, &source, &name, workflow)?,
            (None, Some(tests), None, base, None) => {
                let mut profile = server::base_for(tests, base.as_ref(), workflow)?;
                profile.name = name;
                Calibrated::Estimated { profile, collectives: None }
            }
            (None, _, Some(file), Some(base), None) => {
                let base = named_profile(base, "base", &mut workflow.files)?;
                let bandwidths = workflow.files.read(file, "nvbandwidth")?;
                let estimate = estimate_from_nvbandwidth(&bandwidths.text, &base, &name)
                    .map_err(|mistake| bandwidths.blame(&mistake))?;
                workflow.warn(estimate.warnings);
                Calibrated::Estimated { profile: estimate.profile, collectives: None }
            }
            _ => {
                return Err(Error::input(
                    "give --from, or --nvbandwidth with --base, or neither to measure; --save-set is for measuring",
                ));
            }
        };
        if let Some(tests) = &tests {
            calibrated.fit_collectives(tests, workflow)?;
        }

        for file in output.into_iter().chain(default) {
            file.write_document(calibrated.profile())?;
        }
        if let Some(place) = default_place {
            workflow
                .on_profile(format!("Saved as this machine's default, in {}.", place.display()));
        }
        let report = calibrated.report();
        workflow.answer(calibrated, report)
    })
}

impl Calibrate {
    fn profile_name(&self) -> String {
        let file = self
            .output
            .as_ref()
            .map(|output| &*output.0)
            .filter(|output| !is_standard_output(output));
        match (&self.name, file.and_then(Path::file_stem)) {
            (Some(name), _) => name.clone(),
            (None, Some(stem)) => stem.to_string_lossy().into(),
            (None, None) if self.default => default_profile::NAME.into(),
            (None, None) => UNNAMED.into(),
        }
    }
}

fn measure(workflow: &mut Workflow) -> Result<MeasurementSet, Error> {
    let mut bench = Bench::open()?;
    let mut set = measure_probes(&mut bench, workflow.begin_counted("measuring")?)?;
    workflow.begin("timing products")?;
    match time_products(&mut bench) {
        Ok(products) => set.device.products = products,
        Err(failure) => workflow.warn([format!(
            "Products were not timed, as {failure}. Their costs follow from the built-in profiles. To measure them, put the folder of libcublas.so in LD_LIBRARY_PATH."
        )]),
    }
    Ok(set)
}

fn fit(
    set: &MeasurementSet,
    source: &str,
    name: &str,
    workflow: &mut Workflow,
) -> Result<Calibrated, Error> {
    let calibration = lanecast_validation::calibrate(set, name, workflow.begin_counted("fitting")?)
        .map_err(|mistake| Error::in_file(source, mistake))?;
    workflow.warn(calibration.warnings.clone());
    Ok(Calibrated::Fitted { calibration, collectives: None })
}
