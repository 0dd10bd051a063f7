//! `validate` compares a profile's predictions with measurements, and can fail a check on that.

mod cases;

use clap::Args;
use lanecast_catalogue::name_for_model;
use lanecast_model::{Format, Profile};
use lanecast_report::Report;
use lanecast_validation::{Bench, MeasurementSet, Validation, measure_real_kernels, suite};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Answer, Error, ErrorKind, Observer,
    files::Files,
    machine::Machine,
    measuring::{Measuring, named_schedules},
    values::{Destination, Input, Percent, listed, parsed},
    workflow::Workflow,
};

const USUAL_SEED: u64 = 1;

/// What [`validate()`] is asked.
#[derive(Debug, Clone, Default, Args, Serialize, Deserialize, JsonSchema)]
#[command(after_help = "\
Without --from it needs a GPU and a build with `--features cuda`.

Examples:
  lanecast validate --profile mine.toml --html accuracy.html
  lanecast validate program.toml --profile mine.toml --operations
  lanecast validate --from set.json --profile mine.toml --max-error 5")]
#[command(mut_arg("keep_kernel_times", |option| option.hide(true)))]
#[serde(default)]
pub struct Validate {
    /// The schedules to run [default: the built-in suite and the real kernels]
    #[serde(deserialize_with = "listed", skip_serializing)]
    pub schedules: Vec<Input>,
    /// Use a recorded measurement set
    #[arg(long, value_name = "SET")]
    #[serde(skip_serializing)]
    pub from: Option<Input>,
    /// Exit with status 1 if the median error is larger
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true)]
    #[serde(skip_serializing)]
    pub max_error: Option<Percent>,
    /// The seed of the built-in suite's random programs [default: 1]
    #[arg(long)]
    #[serde(deserialize_with = "parsed")]
    pub seed: Option<u64>,
    /// Draw the timelines of the case with this name
    #[arg(long, value_name = "NAME")]
    pub case: Option<String>,
    /// Also write the measurements
    #[arg(long, value_name = "SET")]
    pub save_set: Option<Destination>,
    /// Write a self-contained report
    #[arg(long, value_name = "FILE")]
    pub html: Option<Destination>,
    #[command(flatten)]
    #[serde(flatten)]
    pub machine: Machine,
    #[command(flatten)]
    #[serde(flatten)]
    pub measuring: Measuring,
}

/// Compares a profile's predictions with measurements.
pub fn validate(request: &Validate, observer: &dyn Observer) -> Result<Answer<Validation>, Error> {
    Workflow::run(request, observer, |workflow| {
        request.refuse_ignored_options()?;
        workflow.claim_page(&request.html)?;
        let set_file = workflow.files.claim_optional(&request.save_set)?;
        let profile = request.machine.load(workflow)?;
        let set = match &request.from {
            Some(path) => request.read(path, &mut workflow.files)?,
            None => request.measure(workflow)?,
        };
        if let Some(file) = set_file {
            file.write_as(Format::Json, &set)?;
        }

        workflow.begin("simulating")?;
        let source =
            request.from.as_ref().map_or("the measurements".into(), |set| set.called("from"));
        let validation = lanecast_validation::validate(&set, &profile)
            .map_err(|mistake| Error::in_file(&source, mistake))?;
        workflow.warn(validation.warnings.clone());

        let mut report = Report::of_validation(&validation, &profile);
        workflow.warn(note_on_other_gpu(&set, &profile));
        let chosen = request.chosen_row(&validation, workflow)?;
        cases::show(chosen, &validation, (&set, &profile), &mut report, workflow);
        let failed_check = request.check(&validation).err();
        workflow.rest_on(&profile);
        Ok(Answer { failed_check, ..workflow.answer(validation, report)? })
    })
}

fn note_on_other_gpu(set: &MeasurementSet, profile: &Profile) -> Option<String> {
    let (measured, modelled) = (&set.device.name, &profile.gpu.model);
    // Drivers spell one GPU's name in several ways.
    let known = |model: &str| name_for_model(model).unwrap_or_else(|| model.to_lowercase());
    (known(measured) != known(modelled)).then(|| {
        format!(
            "The profile `{}` is of another GPU: it is of {modelled}, and the measurements are from {measured}. The errors show how the two differ, so give a profile from `lanecast calibrate` on that machine.",
            profile.name
        )
    })
}

impl Validate {
    fn refuse_ignored_options(&self) -> Result<(), Error> {
        self.measuring.plan()?;
        if self.machine.keep_kernel_times {
            return Err(Error::input(
                "--keep-kernel-times has no effect, as `validate` scales no kernels",
            ));
        }
        let for_measuring = [
            ("a schedule", !self.schedules.is_empty()),
            ("--seed", self.seed.is_some()),
            ("--rounds", self.measuring.rounds.is_some()),
            ("--runs", self.measuring.runs.is_some()),
            ("--save-set", self.save_set.is_some()),
        ];
        for (option, is_given) in for_measuring {
            if is_given && self.from.is_some() {
                return Err(Error::input(format!(
                    "{option} is for measuring, and --from measures nothing"
                )));
            }
        }
        if self.seed.is_some() && !self.schedules.is_empty() {
            return Err(Error::input(
                "--seed is for the built-in suite, which given schedules replace",
            ));
        }
        Ok(())
    }

    fn read(&self, given: &Input, files: &mut Files) -> Result<MeasurementSet, Error> {
        let set = files.read(given, "from")?.set()?;
        if self.measuring.operations && set.cases.iter().all(|case| case.operations_us.is_empty()) {
            return Err(Error::in_file(
                &given.called("from"),
                "it has no times of operations; measure it with --operations",
            ));
        }
        Ok(set)
    }

    fn measure(&self, workflow: &mut Workflow) -> Result<MeasurementSet, Error> {
        let own = named_schedules(&self.schedules, &mut workflow.files)?;
        let mut bench = Bench::open()?;
        if !own.is_empty() {
            return self.measuring.measure(&mut bench, own, workflow);
        }
        let suite = suite(bench.device(), self.seed.unwrap_or(USUAL_SEED));
        let mut set = self.measuring.measure(&mut bench, suite, workflow)?;
        let progress = workflow.begin_counted("real kernels")?;
        set.cases.extend(measure_real_kernels(&mut bench, self.measuring.plan()?, progress)?);
        Ok(set)
    }

    fn chosen_row(
        &self,
        validation: &Validation,
        workflow: &mut Workflow,
    ) -> Result<Option<usize>, Error> {
        let row = self.case.as_ref().map(|name| cases::row_of(name, &validation.cases));
        match row.transpose() {
            // A mistyped name must not cost what has just been measured.
            Err(mistake) if self.from.is_none() => {
                workflow.warn([mistake.to_string()]);
                Ok(None)
            }
            row => row,
        }
    }

    fn check(&self, validation: &Validation) -> Result<(), Error> {
        let error = validation.errors.median_error_percent;
        match self.max_error {
            Some(Percent(limit)) if error > limit => Err(Error::new(
                ErrorKind::Check,
                format!("the median error of {error:.2}% is over --max-error {limit}"),
            )),
            Some(_) | None => Ok(()),
        }
    }
}
