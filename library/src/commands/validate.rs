use std::path::{Path, PathBuf};

use lanecast_model::Format;
use lanecast_report::Report;
use lanecast_validation::{Bench, MeasurementSet, Validation, measure_real_kernels, suite};

use crate::{
    Answer, Error, ErrorKind, Observer,
    files::Files,
    machine::Machine,
    measuring::{Measuring, named_schedules},
    options::Options,
    workflow::Workflow,
};

const USUAL_SEED: u64 = 1;

/// What [`validate()`] is asked.
#[derive(Debug, Clone, Default)]
pub struct Validate {
    /// The profile to score.
    pub machine: Machine,
    /// A recorded measurement set. Without one, this machine's GPU is measured.
    pub from: Option<PathBuf>,
    /// The schedules to measure. Without any, the built-in suite and the real kernels are.
    pub schedules: Vec<PathBuf>,
    /// The seed of the suite's random programs, if not 1.
    pub seed: Option<u64>,
    /// How to time them.
    pub measuring: Measuring,
    /// A median error over this many percent is a [failed check](Answer::failed_check).
    pub max_error: Option<f64>,
    /// Where to write the measurements.
    pub save_set: Option<PathBuf>,
    /// Where to write a self-contained page.
    pub html: Option<PathBuf>,
}

/// Compares a profile's predictions with measurements.
pub fn validate(request: &Validate, observer: &dyn Observer) -> Result<Answer<Validation>, Error> {
    Workflow::run(observer, |workflow| {
        request.refuse_ignored_options()?;
        workflow.options = Options::default()
            .machine(&request.machine)
            .with("seed", request.seed)
            .with("rounds", request.measuring.rounds)
            .with("runs", request.measuring.runs)
            .flag("operations", request.measuring.operations);
        let html = workflow.files.claim_optional(&request.html)?;
        let set_file = workflow.files.claim_optional(&request.save_set)?;
        let profile = request.machine.load(None, workflow)?;
        let set = match &request.from {
            Some(path) => request.read(path, &mut workflow.files)?,
            None => request.measure(workflow)?,
        };
        if let Some(file) = set_file {
            file.write_as(Format::Json, &set)?;
        }

        workflow.begin("simulating");
        let source = request.from.as_deref().unwrap_or(Path::new("the measurements"));
        let validation = lanecast_validation::validate(&set, &profile)
            .map_err(|mistake| Error::in_file(source, mistake))?;
        workflow.warn(validation.warnings.clone());

        let report = Report::of_validation(&validation, &profile);
        let mut answer = workflow.answer(validation, report).resting_on(&profile);
        answer.failed_check = request.check(&answer.result).err();
        if let Some(file) = html {
            file.write_page(&answer.report)?;
        }
        Ok(answer)
    })
}

impl Validate {
    fn refuse_ignored_options(&self) -> Result<(), Error> {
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

    fn read(&self, path: &Path, files: &mut Files) -> Result<MeasurementSet, Error> {
        let set = files.read(path)?.set()?;
        if self.measuring.operations && set.cases.iter().all(|case| case.operations_us.is_empty()) {
            return Err(Error::in_file(
                path,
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
        let progress = workflow.begin_counted("real kernels");
        set.cases.extend(measure_real_kernels(&mut bench, self.measuring.plan(), progress)?);
        Ok(set)
    }

    fn check(&self, validation: &Validation) -> Result<(), Error> {
        let error = validation.errors.median_error_percent;
        match self.max_error {
            Some(limit) if error > limit => Err(Error::new(
                ErrorKind::Check,
                format!("the median error of {error:.2}% is over --max-error {limit}"),
            )),
            Some(_) | None => Ok(()),
        }
    }
}
