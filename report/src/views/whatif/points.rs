//! Names the points of a sweep, and sets them in a table and a picture.

use lanecast_advisor::{Axis, Point, Sweep};
use lanecast_model::{Bandwidth, Bytes, Time};

use super::costs::Costs;
use crate::{
    Content,
    chart::{BarGroup, BarPoint, Bars, HeatMap, Timed, timed},
    table::{Cell, Row, Table, cells},
};

/// More groups of bars than this become a heat map.
const MOST_GROUPS: usize = 4;

pub(super) fn name(axes: &[Axis], point: &Point) -> String {
    Vec::from_iter(axes.iter().map(|axis| setting(axis, &point.values[&axis.key]))).join(", ")
}

/// A profile's name speaks for itself, and a number does not.
fn setting(axis: &Axis, value: &str) -> String {
    if axis.is_of_profiles() { value.into() } else { format!("{}={value}", axis.key) }
}

pub(super) fn table(sweep: &Sweep, costs: Option<&Costs>) -> Table {
    let has_plans = sweep.points.iter().any(|point| point.plan().is_some());
    let keys = || sweep.axes.iter().map(|axis| &*axis.key);
    let cost_title = costs.map(Costs::title);
    let titles =
        keys().chain(["time", "90% interval", "rank", "fits"]).chain(cost_title.as_deref());
    let row = |point: &Point| {
        let mut row: Vec<Cell> = keys().map(|key| value_cell(&point.values[key])).collect();
        if let (true, Some(first)) = (point.current, row.first_mut()) {
            first.text.push_str(" (current)");
        }
        row.extend(match point.rank.zip(point.time()) {
            Some((rank, (total, interval))) => cells![total, interval, Cell::count(rank)],
            None => cells![Cell::missing(), Cell::missing(), Cell::missing()],
        });
        let fits = point.fits.map_or("unknown", |fits| if fits { "yes" } else { "no" });
        row.push(if point.cannot_run.is_some() { "cannot run" } else { fits }.into());
        row.extend(costs.map(|costs| costs.cell(point)));
        row.extend(has_plans.then(|| point.plan().map_or_else(Cell::missing, Cell::from)));
        Row { cells: row, stays_last: point.rank.is_none() }
    };
    Table::new(titles.chain(has_plans.then_some("best plan")), sweep.points.iter().map(row))
}

/// A value of an axis, as it was typed in any unit.
fn value_cell(text: &str) -> Cell {
    let value = (text.parse::<f64>().ok().filter(|number| number.is_finite()))
        .or_else(|| text.parse().ok().map(|size: Bytes| size.get() as f64))
        .or_else(|| text.parse().ok().map(Time::micros))
        .or_else(|| text.parse().ok().map(Bandwidth::bytes_per_second));
    Cell { text: text.into(), value }
}

/// The last axis names the bars. Each combination of the others is a group of them, or a row of a heat map.
pub(super) fn picture(sweep: &Sweep) -> Option<Content> {
    let (across, others) = sweep.axes.split_last()?;
    let rows = sweep.points.chunks(across.values.len());
    if rows.len() > MOST_GROUPS {
        return Some(Content::HeatMap(HeatMap {
            corner: across.key.clone(),
            columns: across.values.clone(),
            rows: rows
                .map(|row| (name(others, &row[0]), row.iter().map(time_of).collect()))
                .collect(),
        }));
    }
    let bar = |point: &Point| {
        let value = &point.values[&across.key];
        let machine = across.profile(value).ok().filter(|_| across.is_of_profiles());
        let details = machine.map(|machine| machine.description).into_iter().chain(point.plan());
        BarPoint {
            name: setting(across, value),
            time: time_of(point),
            measured: None,
            mark: point.current.then_some("current"),
            detail: Vec::from_iter(details.map(|detail| format!("{detail}."))).join(" "),
        }
    };
    let groups = rows
        .map(|row| BarGroup { name: name(others, &row[0]), points: row.iter().map(bar).collect() });
    Some(Content::Bars(Bars { key: "machine".into(), groups: groups.collect() }))
}

fn time_of(point: &Point) -> Timed {
    match point.rank.and(point.time()) {
        Some((total, interval)) => timed(total, interval),
        None if point.cannot_run.is_some() => Err("cannot run"),
        None => Err("does not fit"),
    }
}
