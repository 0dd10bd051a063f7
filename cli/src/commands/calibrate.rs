use std::path::PathBuf;

use clap::Args;
use lanecast_library::{
    Error, calibrate,
    request::{self, CalibrationInput},
};

use crate::console::Console;

#[derive(Args)]
#[command(after_help = "\
Without --from or --nvbandwidth it needs a GPU and a build with `--features cuda`.

Examples:
  lanecast calibrate --default
  lanecast calibrate -o mine.toml --save-set probes.json
  lanecast calibrate --from probes.json -o mine.toml
  lanecast calibrate --nvbandwidth output.txt --base a100 -o theirs.toml")]
pub struct Calibrate {
    /// The profile to write
    #[arg(short, long, value_name = "PROFILE", required_unless_present = "default")]
    output: Option<PathBuf>,
    /// Save it as this machine's default, which is used where no profile is named
    #[arg(long)]
    default: bool,
    /// Fit to a recorded measurement set; repeat it for several of one machine
    #[arg(long, value_name = "SET", group = "source")]
    from: Vec<PathBuf>,
    /// Take bandwidths from the text or JSON output of nvbandwidth
    #[arg(long, value_name = "FILE", group = "source", requires = "base")]
    nvbandwidth: Option<PathBuf>,
    /// The profile that supplies what nvbandwidth does not measure
    #[arg(long, value_name = "NAME|FILE", requires = "nvbandwidth", conflicts_with_all = ["from", "save_set"])]
    base: Option<String>,
    /// Also write the measurements
    #[arg(long, value_name = "SET", conflicts_with = "source")]
    save_set: Option<PathBuf>,
    /// The profile's name [default: the stem of its file]
    #[arg(long)]
    name: Option<String>,
}

impl Calibrate {
    pub fn run(self, console: &mut Console) -> Result<(), Error> {
        console.make_way_for(&[self.output.as_ref(), self.save_set.as_ref()])?;
        let mut request = request::Calibrate::default();
        request.input = match self.nvbandwidth.zip(self.base) {
            Some((file, base)) => CalibrationInput::Nvbandwidth { file, base },
            None if self.from.is_empty() => CalibrationInput::Probes { save_set: self.save_set },
            None => CalibrationInput::Sets(self.from),
        };
        request.output = self.output;
        request.as_default = self.default;
        request.name = self.name;
        console.show(calibrate(&request, console.observer())?)
    }
}
