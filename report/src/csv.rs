//! Writes what-if results for a spreadsheet.

use lanecast_advisor::{Sweep, Upgrades};
use lanecast_model::Interval;

const PLAN_COLUMNS: [&str; 7] =
    ["chunks", "chunk_bytes", "streams", "order", "memory", "graph", "gpus"];
const PLACEMENT_COLUMNS: [&str; 3] = ["resident_layers", "buffers", "device_bytes"];

/// One row for each point: its values, `total_us`, for a pipeline or a layer file the best plan, and then
/// `low_us`, `high_us`, `fits`, `rank` and `current`. With prices, `price_per_hour` and `cost` follow.
pub fn sweep_csv(sweep: &Sweep) -> String {
    let keys = sweep.axes.iter().map(|axis| &*axis.key);
    let plan_columns: &[&str] = if sweep.points.iter().any(|point| point.best.is_some()) {
        &PLAN_COLUMNS
    } else if sweep.points.iter().any(|point| point.placement.is_some()) {
        &PLACEMENT_COLUMNS
    } else {
        &[]
    };
    let header = keys.clone().chain(["total_us"]).chain(plan_columns.iter().copied());
    let header = header.chain(["low_us", "high_us", "fits", "rank", "current"]);
    let has_prices = sweep.points.iter().any(|point| point.price_per_hour.is_some());
    let header = header.chain(["price_per_hour", "cost"].into_iter().filter(|_| has_prices));
    let rows = sweep.points.iter().map(|point| {
        let mut row: Vec<String> = keys.clone().map(|key| point.values[key].clone()).collect();
        row.push(point.total.map(|total| total.micros().to_string()).unwrap_or_default());
        if let Some(plan) = point.best {
            let cells: [&dyn ToString; PLAN_COLUMNS.len()] = [
                &plan.chunks,
                &plan.chunk_bytes.get(),
                &plan.streams,
                &plan.order,
                &plan.memory,
                &plan.graph,
                &plan.gpus,
            ];
            row.extend(cells.map(ToString::to_string));
        }
        if let Some(plan) = &point.placement {
            let cells: [&dyn ToString; PLACEMENT_COLUMNS.len()] =
                [&plan.resident.len(), &plan.buffers, &plan.device_bytes.get()];
            row.extend(cells.map(ToString::to_string));
        }
        // A machine that cannot run the job has no plan.
        row.resize(sweep.axes.len() + 1 + plan_columns.len(), String::new());
        row.extend(point.interval.map(ends).unwrap_or_default());
        row.push(point.fits.map(|fits| fits.to_string()).unwrap_or_default());
        row.push(point.rank.map(|rank| rank.to_string()).unwrap_or_default());
        row.push(point.current.to_string());
        if has_prices {
            let money = [point.price_per_hour, point.cost];
            row.extend(
                money.map(|amount| amount.map(|amount| amount.to_string()).unwrap_or_default()),
            );
        }
        row
    });
    write(header, rows)
}

/// One row for each step of each upgrade, the best upgrade first.
pub fn upgrades_csv(upgrades: &Upgrades) -> String {
    let steps = upgrades
        .ranked
        .iter()
        .flat_map(|upgrade| upgrade.steps.iter().map(|step| (upgrade.upgrade, step)));
    let rows = steps.map(|(upgrade, step)| {
        let [total, saving] =
            [step.total, upgrades.base - step.total].map(|time| time.micros().to_string());
        let [low, high] = ends(step.interval);
        vec![upgrade.into(), step.change.0.into(), step.change.1.clone(), total, saving, low, high]
    });
    let header = ["upgrade", "key", "value", "total_us", "saving_us", "low_us", "high_us"];
    write(header.into_iter(), rows)
}

fn ends(interval: Interval) -> [String; 2] {
    [interval.low, interval.high].map(|time| time.micros().to_string())
}

fn write<'a>(
    header: impl Iterator<Item = &'a str>,
    rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in [header.map(String::from).collect()].into_iter().chain(rows) {
        writer
            .write_record(row.iter().map(|cell: &String| inert(cell)))
            .expect("the rows are alike, and go to memory");
    }
    String::from_utf8(writer.into_inner().expect("it writes to memory"))
        .expect("the cells are text")
}

/// A spreadsheet would run a cell that starts like a formula.
fn inert(cell: &str) -> String {
    let is_formula = cell.starts_with(['=', '+', '-', '@']) && cell.parse::<f64>().is_err();
    format!("{}{}", if is_formula { "'" } else { "" }, crate::printable(cell))
}
