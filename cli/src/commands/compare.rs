use std::path::PathBuf;

use clap::Args;
use lanecast_library::{Error, compare, model::Time, request, traces::Overhead};

use crate::{
    console::Console,
    options::{PartOptions, TargetOptions, percentage, wall_time},
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  lanecast compare main.json.gz branch.json.gz --max-slowdown 5
  lanecast compare main.json.gz branch.json.gz --wall-time 84ms,42ms
  lanecast compare old.toml new.toml --profile h100")]
pub struct Compare {
    /// The first version: a schedule or a trace
    before: PathBuf,
    /// The second version
    after: PathBuf,
    /// Exit with status 1 if the second version takes more than this much longer
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_hyphen_values = true)]
    max_slowdown: Option<f64>,
    /// Write a self-contained report
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    part: PartOptions,
    /// The true times of the two traced parts without the profiler, which settle its overhead
    #[arg(long, value_name = "BEFORE,AFTER", value_parser = wall_times)]
    wall_time: Option<[Time; 2]>,
    /// Leave the profiler's overhead in
    #[arg(long, conflicts_with = "wall_time")]
    as_recorded: bool,
    #[command(flatten)]
    machine: TargetOptions,
}

impl Compare {
    pub fn run(self, console: &mut Console) -> Result<(), Error> {
        console.make_way_for(&[self.html.as_ref()])?;
        let mut request = request::Compare::default();
        request.before = self.before;
        request.after = self.after;
        request.tracing = self.part.into();
        if self.as_recorded {
            request.tracing.overhead = Overhead::Kept;
        }
        request.wall_times = self.wall_time;
        request.machine = self.machine.into();
        request.html = self.html;
        request.max_slowdown = self.max_slowdown;
        console.show(compare(&request, console.observer())?)
    }
}

fn wall_times(text: &str) -> Result<[Time; 2], String> {
    let (before, after) =
        text.split_once(',').ok_or("give one for each trace, like `84ms,42ms`")?;
    Ok([wall_time(before)?, wall_time(after)?])
}
