use std::path::{Path, PathBuf};

use clap::Args;
use lanecast_model::Format;
use lanecast_report::Report;
use lanecast_validation::{Bench, MeasurementSet, measure_real_kernels, suite, validate};

use super::Predicted;
use crate::{
    failure::Failure,
    input::Document,
    options::{MachineOptions, RoundOptions, named_schedules},
    output::{Console, OutputFile},
};

#[derive(Args)]
#[command(after_help = "\
Without --from it needs a GPU and a build with `--features cuda`.

Examples:
  lanecast validate --profile mine.toml --html accuracy.html
  lanecast validate program.toml --profile mine.toml --operations
  lanecast validate --from set.json --profile mine.toml --max-error 5")]
pub struct Validate {
    /// The schedules to run [default: the built-in suite and the real kernels]
    schedules: Vec<PathBuf>,
    /// Use a recorded measurement set
    #[arg(long, value_name = "SET", conflicts_with_all = ["schedules", "seed", "save_set"])]
    from: Option<PathBuf>,
    /// Exit with status 1 if the median error is larger
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_hyphen_values = true)]
    max_error: Option<f64>,
    /// The seed of the built-in suite's random programs
    #[arg(long, default_value_t = 1, conflicts_with = "schedules")]
    seed: u64,
    /// Also write the measurements
    #[arg(long, value_name = "SET")]
    save_set: Option<PathBuf>,
    /// Write a self-contained report
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    rounds: RoundOptions,
}

impl Validate {
    pub fn run(self, console: &Console) -> Result<(), Failure> {
        let (html, profile) = (
            OutputFile::claim_optional(self.html.as_ref(), self.inputs())?,
            self.machine.load(None)?,
        );
        let set = match &self.from {
            Some(path) => Document::read(path)?.parse(|text, _| MeasurementSet::parse(text))?,
            None => self.measure(console)?,
        };
        console.progress.stage("simulating");
        let source = self.from.as_deref().unwrap_or(Path::new("the measurements"));
        let validation =
            validate(&set, &profile).map_err(|error| Failure::in_file(source, error))?;
        let report = Report::of_validation(&validation, &profile);
        if let Some(file) = html {
            file.write(&report.to_html()?)?;
        }
        console.warn(&validation.warnings);
        console.show(&Predicted::new(&validation, &profile, &[]), &report)?;
        let error = validation.errors.median_error_percent;
        match self.max_error {
            Some(limit) if error > limit => Err(Failure::check(format!(
                "the median error of {error:.2}% is over --max-error {limit}"
            ))),
            _ => Ok(()),
        }
    }

    fn inputs(&self) -> &[PathBuf] {
        self.from.as_ref().map_or(&self.schedules, std::slice::from_ref)
    }

    fn measure(&self, console: &Console) -> Result<MeasurementSet, Failure> {
        let (saved, own) = (
            OutputFile::claim_optional(self.save_set.as_ref(), self.inputs())?,
            named_schedules(&self.schedules)?,
        );
        let mut bench = Bench::open()?;
        let schedules = if own.is_empty() { suite(bench.device(), self.seed) } else { own };
        let mut set = self.rounds.measure(&mut bench, schedules, console)?;
        if self.schedules.is_empty() {
            set.cases.extend(measure_real_kernels(
                &mut bench,
                self.rounds.plan(),
                console.progress.counted("real kernels"),
            )?);
        }
        saved.map(|file| file.write_as(Format::Json, &set)).transpose()?;
        Ok(set)
    }
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim().parse().ok();
    number
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or("write a percentage that is not negative, such as 5")
}
