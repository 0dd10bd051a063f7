use std::path::PathBuf;

use clap::Args;
use lanecast_model::Format;
use lanecast_report::printable;
use serde_json::json;

use crate::{
    failure::Failure,
    input::Input,
    options::TraceOptions,
    output::{Console, OutputFile},
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  lanecast import trace.json.gz -o program.toml --save-profile machine.toml
  lanecast import report.sqlite --range forward --device 0 -o forward.json")]
pub struct Import {
    /// A PyTorch profiler trace, plain or gzipped, or an Nsight Systems SQLite export
    trace: PathBuf,
    /// The schedule to write; use .json for a large one
    #[arg(short, long, value_name = "SCHEDULE")]
    output: PathBuf,
    /// Also write the profile that the trace implies
    #[arg(long, value_name = "PROFILE")]
    save_profile: Option<PathBuf>,
    #[command(flatten)]
    part: TraceOptions,
}

impl Import {
    pub fn run(self, console: &Console) -> Result<(), Failure> {
        let (output, profile) = (
            OutputFile::claim(&self.output, &[&self.trace])?,
            OutputFile::claim_optional(self.save_profile.as_ref(), &[&self.trace])?,
        );
        console.progress.stage("reading");
        let trace = Input::open(&self.trace)?.import(&self.part.selection())?;
        console.warn(&trace.warnings);
        console.progress.stage("writing");
        output.write_schedule(&trace.schedule)?;
        profile.map(|file| file.write_as(Format::Toml, &trace.profile)).transpose()?;
        let (operations, span) = (trace.operations, trace.recorded_span);
        if console.json {
            return console.print_json(&json!({ "operations": operations, "recorded_span_us": span.micros(), "warnings": trace.warnings }));
        }
        let path = printable(&self.output.display().to_string());
        console.print(&format!(
            "Wrote {operations} operations, which spanned {span} in the trace, to {path}.\n"
        ))
    }
}
