use std::path::{Path, PathBuf};

use clap::Args;
use lanecast_model::Format;
use lanecast_report::Report;
use lanecast_validation::{Bench, MeasurementSet, calibrate, from_nvbandwidth, measure_probes};
use serde_json::json;

use crate::{
    failure::Failure,
    input::{self, Document},
    output::{Console, OutputFile},
};

#[derive(Args)]
#[command(after_help = "\
Without --from or --nvbandwidth it needs a GPU and a build with `--features cuda`.

Examples:
  lanecast calibrate -o mine.toml --save-set probes.json
  lanecast calibrate --from probes.json -o mine.toml
  lanecast calibrate --nvbandwidth output.txt --base a100 -o theirs.toml")]
pub struct Calibrate {
    /// The profile to write
    #[arg(short, long, value_name = "PROFILE")]
    output: PathBuf,
    /// Fit to a recorded measurement set
    #[arg(long, value_name = "SET", group = "source")]
    from: Option<PathBuf>,
    /// Take bandwidths from the text or JSON output of nvbandwidth
    #[arg(long, value_name = "FILE", group = "source", requires = "base")]
    nvbandwidth: Option<PathBuf>,
    /// The profile that supplies what nvbandwidth does not measure
    #[arg(long, value_name = "NAME|FILE", requires = "nvbandwidth")]
    base: Option<String>,
    /// Also write the measurements
    #[arg(long, value_name = "SET", conflicts_with = "source")]
    save_set: Option<PathBuf>,
    /// The profile's name [default: the stem of its file]
    #[arg(long)]
    name: Option<String>,
}

impl Calibrate {
    pub fn run(self, console: &Console) -> Result<(), Failure> {
        let output = OutputFile::claim(&self.output, &self.inputs())?;
        let name = self.name.clone().unwrap_or_else(|| {
            self.output.file_stem().unwrap_or_default().to_string_lossy().into()
        });
        if let (Some(path), Some(base)) = (&self.nvbandwidth, &self.base) {
            let base = input::profile(base)?;
            let profile =
                Document::read(path)?.parse(|text, _| from_nvbandwidth(text, &base, &name))?;
            output.write_as(Format::Toml, &profile)?;
            return console.show(
                &json!({ "profile": profile, "warnings": [] }),
                &Report::of_profile(&profile),
            );
        }
        let set = match &self.from {
            Some(path) => Document::read(path)?.parse(|text, _| MeasurementSet::parse(text))?,
            None => self.measure(console)?,
        };
        let source = self.from.as_deref().unwrap_or(Path::new("the probes"));
        let calibration = calibrate(&set, &name, console.progress.counted("fitting"))
            .map_err(|error| Failure::in_file(source, error))?;
        output.write_as(Format::Toml, &calibration.profile)?;
        console.warn(&calibration.warnings);
        console.show(&calibration, &Report::of_calibration(&calibration))
    }

    fn inputs(&self) -> Vec<&PathBuf> {
        self.from.iter().chain(&self.nvbandwidth).collect()
    }

    fn measure(&self, console: &Console) -> Result<MeasurementSet, Failure> {
        let saved = OutputFile::claim_optional(self.save_set.as_ref(), &self.inputs())?;
        let set = measure_probes(&mut Bench::open()?, console.progress.counted("measuring"))?;
        saved.map(|file| file.write_as(Format::Json, &set)).transpose()?;
        Ok(set)
    }
}
