use std::path::PathBuf;

use clap::Args;
use lanecast_library::{Error, import, request};

use crate::{console::Console, options::TraceOptions};

#[derive(Args)]
#[command(after_help = "\
Examples:
  lanecast import trace.json.gz -o program.toml --save-profile machine.toml
  lanecast import report.sqlite --range forward --device 0 -o forward.json")]
pub struct Import {
    /// A PyTorch or JAX trace, plain or gzipped, or an Nsight Systems SQLite export
    trace: PathBuf,
    /// The schedule to write; use .json for a large one
    #[arg(short, long, value_name = "SCHEDULE")]
    output: PathBuf,
    /// Also write the profile that the trace implies
    #[arg(long, value_name = "PROFILE")]
    save_profile: Option<PathBuf>,
    #[command(flatten)]
    tracing: TraceOptions,
}

impl Import {
    pub fn run(self, console: &mut Console) -> Result<(), Error> {
        console.make_way_for(&[Some(&self.output), self.save_profile.as_ref()])?;
        let mut request = request::Import::default();
        request.trace = self.trace;
        request.tracing = self.tracing.into();
        request.output = self.output;
        request.save_profile = self.save_profile;
        console.show(import(&request, console.observer())?)
    }
}
