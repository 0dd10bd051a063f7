use std::path::PathBuf;

use clap::Args;
use lanecast_advisor::{Axis, Search, Subject, sweep, upgrades};
use lanecast_model::{Error, Profile};
use lanecast_report::{Report, sweep_csv, upgrades_csv};
use lanecast_traces::transplant;
use serde::Serialize;

use super::Predicted;
use crate::{
    failure::Failure,
    input,
    options::{MachineOptions, PipelineOptions, ProgramOptions, SearchOptions},
    output::{Console, OutputFile},
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  lanecast whatif program.toml --profile a100
  lanecast whatif trace.json.gz --vary link.generation=3,4,5 --vary kernel.speed=1,2 --csv
  lanecast whatif --input 1GiB --output 1GiB --kernel-time 20ms --vary profile=a100,h100")]
pub struct Whatif {
    /// A schedule or a trace; without it, the pipeline options describe the job
    schedule: Option<PathBuf>,
    /// Sweep a profile parameter, kernel.speed or profile [default: rank single upgrades]
    #[arg(long, value_name = "KEY=A,B,C")]
    vary: Vec<Axis>,
    /// Print CSV in place of text
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Write a self-contained report
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    program: ProgramOptions,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    pipeline: PipelineOptions,
    #[command(flatten)]
    search: SearchOptions,
}

impl Whatif {
    pub fn run(mut self, console: &Console) -> Result<(), Failure> {
        let html = OutputFile::claim_optional(self.html.as_ref(), self.schedule.as_slice())?;
        let mut machines = Vec::new();
        for axis in self.vary.iter_mut().filter(|axis| axis.is_of_profiles()) {
            for name in &axis.values {
                machines.push(
                    input::profile(name).and_then(|profile| self.machine.overridden(&profile))?,
                );
                axis.profiles.insert(name.clone(), machines[machines.len() - 1].clone());
            }
        }
        let (first, search) = (machines.first().cloned(), self.search.search());
        let Some(path) = &self.schedule else {
            let (pipeline, profile, warnings) =
                self.pipeline.load(&self.machine, first, &self.program.trace.selection())?;
            console.warn(&warnings);
            return self.study(
                Subject::Pipeline(&pipeline, &search),
                &profile,
                &warnings,
                html,
                console,
                &|error| error.into(),
            );
        };
        if self.pipeline != PipelineOptions::default() || search != Search::default() {
            return Err(Failure::new("give a schedule or the options of a pipeline, not both"));
        }
        let mut program = self.program.load(path, &self.machine, first, console)?;
        let notes: Vec<String> = machines
            .iter()
            .filter_map(|machine| transplant(&mut program.schedule, machine))
            .collect();
        console.warn(&notes);
        let warnings = [&program.warnings[..], &notes].concat();
        self.study(
            Subject::Schedule(&program.schedule),
            &program.profile,
            &warnings,
            html,
            console,
            &|error| program.blame(&error),
        )
    }

    fn study(
        &self,
        subject: Subject,
        profile: &Profile,
        warnings: &[String],
        html: Option<OutputFile>,
        console: &Console,
        blame: &dyn Fn(Error) -> Failure,
    ) -> Result<(), Failure> {
        if self.vary.is_empty() {
            let ranked = upgrades(subject, profile).map_err(blame)?;
            let report = Report::of_upgrades(&ranked, profile);
            self.show(
                &Predicted::new(&ranked, profile, warnings),
                &report,
                &upgrades_csv(&ranked),
                html,
                console,
            )
        } else {
            let swept =
                sweep(subject, profile, &self.vary, console.progress.counted("simulating"))?;
            let report = Report::of_sweep(&swept, profile);
            self.show(
                &Predicted::new(&swept, profile, warnings),
                &report,
                &sweep_csv(&swept),
                html,
                console,
            )
        }
    }

    fn show(
        &self,
        data: &impl Serialize,
        report: &Report,
        csv: &str,
        html: Option<OutputFile>,
        console: &Console,
    ) -> Result<(), Failure> {
        if let Some(file) = html {
            file.write(&report.to_html()?)?;
        }
        if self.csv { console.print(csv) } else { console.show(data, report) }
    }
}
