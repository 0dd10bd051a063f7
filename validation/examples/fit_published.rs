//! Fits the built-in profiles' figures to the published times, or prints how far they miss them.
//!
//! ```sh
//! cargo run --release --example fit_published            # rewrites model/src/profile/fitted.toml
//! cargo run --release --example fit_published -- score   # prints the table of errors
//! ```

use std::{error::Error, fmt::Write, fs, path::Path};

use lanecast_model::Figure;
use lanecast_validation::costs::{Published, Row, Score};

const HEADING: &str = "\
# Written by `cargo run --release --example fit_published`. The figures are fitted to times published by
# ai-dynamo/aiconfigurator (Apache-2.0) and sitar-lab/NeuSight (MIT), which are in validation/data/other-gpus.
";

fn main() -> Result<(), Box<dyn Error>> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let gpus = Published::read_all(&here.join("data/other-gpus"))?;
    match std::env::args().nth(1).as_deref() {
        None => fs::write(here.join("../model/src/profile/fitted.toml"), fitted(&gpus)?)?,
        Some("score") => print_scores(&gpus),
        Some(other) => return Err(format!("give `score` or nothing, not `{other}`").into()),
    }
    Ok(())
}

fn fitted(gpus: &[Published]) -> Result<String, Box<dyn Error>> {
    let mut text = HEADING.to_owned();
    for gpu in gpus.iter().map(Published::fit) {
        writeln!(text, "\n[\"{}\"]", gpu.model)?;
        let fields = serde_json::to_value(&gpu)?;
        for figure in Figure::ALL.iter().filter(|figure| figure.given(&gpu).is_some()) {
            writeln!(text, "{} = {}", figure.key(), fields[figure.key()])?;
        }
    }
    Ok(text)
}

fn print_scores(gpus: &[Published]) {
    let columns: [fn(&Row) -> &Score; 5] = [
        |row| &row.products,
        |row| &row.attention,
        |row| &row.loops,
        |row| &row.ruled_products,
        |row| &row.ruled_attention,
    ];
    let rows: Vec<Row> = gpus.iter().map(Published::score).collect();
    println!(
        "| GPU | Products | Attention | Loops | Products, by the rule | Attention, by the rule |"
    );
    for (gpu, row) in gpus.iter().zip(&rows) {
        println!("| `{}` | {} |", gpu.profile.name, columns.map(|of| cell(of(row))).join(" | "));
    }
    let pooled = columns.map(|of| Score::pooled(rows.iter().map(of)));
    println!("| All | {} |", pooled.each_ref().map(cell).join(" | "));
    println!(
        "\nThe deviations that would hold nine in ten: {:.3?}",
        pooled.map(|all| all.deviation())
    );
}

fn cell(score: &Score) -> String {
    if score.is_empty() {
        return String::new();
    }
    format!("{:.1}% ({:.0}%)", score.median_percent(), score.held_percent())
}
