//! Fits the built-in profiles' collectives to the published times, or prints how far they miss them.
//!
//! ```sh
//! cargo run --release --example fit_collectives            # rewrites model/src/profile/servers.toml
//! cargo run --release --example fit_collectives -- score   # prints the table of errors
//! ```

use std::{collections::BTreeMap, error::Error, fmt::Write, fs, path::Path};

use lanecast_catalogue::complete;
use lanecast_model::{Collectives, Exchange, Profile};
use lanecast_validation::collectives::{Server, Sizes};

const HEADING: &str = "\
# Written by `cargo run --release --example fit_collectives`. The figures are fitted to times published by
# ai-dynamo/aiconfigurator (Apache-2.0), which are in validation/data/other-gpus.
";
/// The GPUs that come with the same NVLink and switches as one that was timed.
const SIBLINGS: [(&str, &str); 4] =
    [("a100", "a100-80gb"), ("h20", "h100"), ("h200", "h100"), ("gh200", "h100")];
/// How far another server with the same GPUs may be from the one that was timed, on PCIe and on NVLink.
/// These deviations are a judgement: boards differ in their PCIe trees, and little in their NVLink.
const OTHER_SERVER: [f64; 2] = [0.3, 0.05];

fn main() -> Result<(), Box<dyn Error>> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let servers = Server::read_all(&here.join("data/other-gpus"))?;
    match std::env::args().nth(1).as_deref() {
        None => fs::write(here.join("../model/src/profile/servers.toml"), fitted(&servers)?)?,
        Some("score") => print_scores(&servers),
        Some(other) => return Err(format!("give `score` or nothing, not `{other}`").into()),
    }
    Ok(())
}

fn fitted(servers: &[Server]) -> Result<String, Box<dyn Error>> {
    let fits =
        BTreeMap::from_iter(servers.iter().map(|server| (&*server.profile.name, server.fit())));
    let mut text = HEADING.to_owned();
    for name in Profile::built_in_names() {
        let mut gpu = Profile::built_in(name)?.gpu;
        complete(&mut gpu);
        let timed = SIBLINGS.iter().find(|(own, _)| *own == name).map_or(name, |(_, timed)| timed);
        if gpu.count > 1 || (gpu.nvlink.is_none() && !fits.contains_key(timed)) {
            continue;
        }
        writeln!(text, "\n[\"{}\"]", gpu.model)?;
        if let Some(rate) = gpu.nvlink {
            writeln!(text, "nvlink = {}", serde_json::to_value(rate)?)?;
        }
        let Some(&figures) = fits.get(timed) else { continue };
        let error =
            (figures.error.hypot(OTHER_SERVER[usize::from(figures.direct)]) * 1e3).round() / 1e3;
        let fields = serde_json::to_value(Collectives { error, ..figures })?;
        for (key, value) in fields.as_object().into_iter().flatten() {
            writeln!(text, "collectives.{key} = {value}")?;
        }
    }
    Ok(text)
}

fn print_scores(servers: &[Server]) {
    let row = |name: &str, errors: [&[(Exchange, f64)]; 2]| {
        let cells =
            errors.map(Sizes::of).map(|Sizes { large, all }| format!("{large:.1}% | {all:.1}%"));
        println!("| {name} | {} |", cells.join(" | "));
    };
    println!("| GPU | Fitted, from 4 MiB | Fitted, all | Held out, from 4 MiB | Held out, all |");
    let (mut fitted, mut held_out) = (Vec::new(), Vec::new());
    for server in servers {
        let errors = [server.fitted(), server.held_out()];
        row(&format!("`{}`", server.profile.name), [&errors[0], &errors[1]]);
        fitted.extend(&errors[0]);
        held_out.extend(&errors[1]);
    }
    row("All", [&fitted, &held_out]);
}
