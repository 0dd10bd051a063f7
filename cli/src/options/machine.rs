use clap::Args;
use lanecast_library::request::Machine;

#[derive(Args)]
#[command(next_help_heading = "Machine")]
pub struct MachineOptions {
    /// A built-in profile (see `lanecast profiles`) or a profile file [default: derived from a
    /// trace, or else the one saved by `calibrate --default`]
    #[arg(short, long, value_name = "NAME|FILE")]
    profile: Option<String>,
    /// Override a parameter, such as link.lanes=8
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
}

impl From<MachineOptions> for Machine {
    fn from(options: MachineOptions) -> Self {
        let mut machine = Self::default();
        machine.profile = options.profile;
        machine.set = options.set;
        machine
    }
}

/// For commands whose kernels may have been timed on another GPU.
#[derive(Args)]
#[command(next_help_heading = "Machine")]
pub struct TargetOptions {
    #[command(flatten)]
    machine: MachineOptions,
    /// Do not scale kernels from the GPU that they were timed on
    #[arg(long)]
    keep_kernel_times: bool,
}

impl From<TargetOptions> for Machine {
    fn from(options: TargetOptions) -> Self {
        let mut machine = Self::from(options.machine);
        machine.keep_kernel_times = options.keep_kernel_times;
        machine
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it like `link.lanes=8`")?;
    Ok((key.into(), value.into()))
}
