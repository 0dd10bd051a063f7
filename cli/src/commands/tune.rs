use std::path::PathBuf;

use clap::Args;
use lanecast_advisor::{Pipeline, Tuning, tune};
use lanecast_model::Profile;
use lanecast_report::Report;
use lanecast_validation::{Bench, Rounds, measure};

use super::Predicted;
use crate::{
    failure::Failure,
    options::{MachineOptions, PictureOptions, PipelineOptions, SearchOptions, TraceOptions},
    output::{Console, OutputFile},
};

/// `--verify` measures this many points of the curve on each side of the winner.
const NEIGHBOURS: usize = 2;

#[derive(Args)]
#[command(after_help = "\
Examples:
  lanecast tune --profile h100 --input 256MiB --output 256MiB --kernel-time 5ms
  lanecast tune --profile h100 --input 128MiB --output 128MiB --sample 128MiB=3.3ms,8MiB=192us,1MiB=98us --issue-time 90us
  lanecast tune --trace unchunked.json.gz
  lanecast tune --profile a100-x8 --pipeline job.toml --all --emit best.toml")]
pub struct Tune {
    /// Write the winner as a schedule
    #[arg(long, value_name = "FILE")]
    emit: Option<PathBuf>,
    /// Measure the winner and its neighbours on this machine's GPU
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    machine: MachineOptions,
    #[command(flatten)]
    pipeline: PipelineOptions,
    #[command(flatten)]
    part: TraceOptions,
    #[command(flatten)]
    search: SearchOptions,
    #[command(flatten)]
    pictures: PictureOptions,
}

impl Tune {
    pub fn run(self, console: &Console) -> Result<(), Failure> {
        let (emit, pictures) = (
            OutputFile::claim_optional(self.emit.as_ref(), self.pipeline.file())?,
            self.pictures.claim(self.pipeline.file())?,
        );
        let (pipeline, profile, warnings) =
            self.pipeline.load(&self.machine, None, &self.part.selection())?;
        console.warn(&warnings);
        let bench = self.verify.then(Bench::open).transpose()?;
        console.progress.stage("searching");
        let mut tuning = tune(&pipeline, &self.search.search(), &profile)?;
        if let Some(mut bench) = bench {
            verify(&mut tuning, &pipeline, &profile, &mut bench, console)?;
        }
        let winner = pipeline.schedule(&tuning.best.plan, &profile);
        let report =
            pictures.draw(|| Report::of_tuning(&tuning, &profile), &winner, &profile, console)?;
        emit.map(|file| file.write_schedule(&winner)).transpose()?;
        console.show(&Predicted::new(&tuning, &profile, &warnings), &report)
    }
}

fn verify(
    tuning: &mut Tuning,
    pipeline: &Pipeline,
    profile: &Profile,
    bench: &mut Bench,
    console: &Console,
) -> Result<(), Failure> {
    let best = tuning.curve.iter().position(|point| point.candidate == tuning.best).unwrap_or(0);
    let near = best.saturating_sub(NEIGHBOURS)..tuning.curve.len().min(best + NEIGHBOURS + 1);
    let plans = tuning.curve[near.clone()].iter().map(|point| point.candidate.plan);
    let schedules =
        plans.map(|plan| (plan.to_string(), pipeline.schedule(&plan, profile))).collect();
    let set = measure(bench, schedules, Rounds::default(), console.progress.counted("measuring"))?;
    tuning.curve[near]
        .iter_mut()
        .zip(&set.cases)
        .for_each(|(point, case)| point.measured_us = Some(case.measured_us()));
    Ok(())
}
