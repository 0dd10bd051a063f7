use clap::Args;
use lanecast_library::request::Machine;

#[derive(Args)]
#[command(next_help_heading = "Machine")]
pub struct MachineOptions {
    /// A built-in profile (see `lanecast profiles`) or a profile file; for a trace, derived from it
    /// if left out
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

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it like `link.lanes=8`")?;
    Ok((key.into(), value.into()))
}
