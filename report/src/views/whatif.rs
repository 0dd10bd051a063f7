//! Words what other hardware would buy.

mod costs;

use lanecast_advisor::{Axis, Point, Sweep, Upgrade, UpgradeStep, Upgrades};
use lanecast_model::{Bytes, Interval, Profile, Time};

use self::costs::Costs;
use crate::{
    Content, Report, Table,
    chart::{BarGroup, BarPoint, Bars, HeatMap},
    text::{count, percent, provenance, range},
};

/// More groups of bars than this become a heat map.
const MOST_GROUPS: usize = 4;
/// More points that tie are counted, and not named.
const MOST_NAMED: usize = 3;
const MOSTLY_PERCENT: f64 = 50.0;
const LEAST_SAVING: f64 = 0.01;

impl Report {
    pub fn of_sweep(sweep: &Sweep, profile: &Profile) -> Self {
        let ranked = sweep.points.iter().filter(|point| point.rank.is_some());
        let mut possible: Vec<(Time, &Point)> =
            ranked.filter_map(|point| Some((point.total?, point))).collect();
        possible.sort_by_key(|&(total, _)| total);
        let (costs, fastest) = (Costs::of(sweep), verdict(sweep, &possible));
        let mut report = match &costs {
            Some(costs) => opening_with_costs(sweep, costs, fastest),
            None => opening(fastest, sweep.host_percent),
        };
        if let Some((total, slowest)) = possible.last().filter(|(_, point)| point.rank > Some(1)) {
            report.note(format!("Slowest: {total} with {}.", name(&sweep.axes, slowest)));
        }
        if let Some((total, interval)) = sweep.base.as_ref().and_then(Point::time) {
            report.note(format!("The current machine takes {total} ({}).", range(interval)));
        }
        let unable =
            sweep.points.iter().filter_map(|point| Some((point, point.cannot_run.as_ref()?)));
        for (point, why) in unable.take(MOST_NAMED) {
            report.note(format!("With {} the job cannot run: {why}.", name(&sweep.axes, point)));
        }
        about_memory(sweep).into_iter().for_each(|note| report.note(note));
        match sweep.axes.iter().find(|axis| axis.is_of_profiles()) {
            Some(axis) => axis
                .values
                .iter()
                .filter_map(|value| axis.profile(value).ok())
                .for_each(|profile| report.note(provenance(&profile))),
            None => report
                .note(format!("{} The varied machines are not measured.", provenance(profile))),
        }
        if let Some(picture) = picture(sweep) {
            report.page_section("Time", picture);
        }
        report.section("Every point", Content::Table(table(sweep, costs.as_ref())));
        report
    }

    /// What each single upgrade of the machine of `profile` would buy.
    pub fn of_upgrades(upgrades: &Upgrades, profile: &Profile) -> Self {
        let base = upgrades.base;
        let helps = |upgrade: &&Upgrade| upgrade.saving.ratio(base) >= LEAST_SAVING;
        let helpful: Vec<&Upgrade> = upgrades.ranked.iter().filter(helps).collect();
        let answer = match helpful.first() {
            Some(best) => {
                format!("Best upgrade: {}, from {base} to {}.", best.upgrade, best.first.total)
            }
            None => format!("No single upgrade saves 1% of {base}."),
        };
        let mut report = opening(answer, upgrades.host_percent);
        if let [best, others @ ..] = &helpful[..] {
            let overlaps = |other: &&&Upgrade| other.first.interval.low <= best.first.interval.high;
            let rivals: Vec<&str> =
                others.iter().filter(overlaps).map(|other| other.upgrade).collect();
            if !rivals.is_empty() {
                report.note(format!(
                    "The intervals do not tell it from {}.",
                    rivals.join(", or from ")
                ));
            }
        }
        if upgrades.fits == Some(false) {
            report.lead_with(
                "The job does not fit this GPU's memory, which none of these upgrades changes.",
            );
        }
        report.note(format!("The current machine's 90% interval: {}.", range(upgrades.interval)));
        report.note(format!("{} The upgraded machines are not measured.", provenance(profile)));
        let rows = upgrades.ranked.iter().map(|upgrade| {
            let ((key, value), total) = (&upgrade.first.change, upgrade.first.total);
            vec![
                upgrade.upgrade.into(),
                format!("{key}={value}"),
                total.to_string(),
                range(upgrade.first.interval),
                percent(upgrade.saving, base),
                upgrade.limit.clone(),
            ]
        });
        report.section(
            "One upgrade at a time",
            Content::Table(Table::new(
                ["upgrade", "first step", ">time", ">90% interval", ">saves", "beyond that"],
                rows,
            )),
        );
        report.page_section("Time with each upgrade", Content::Bars(ladders(upgrades, profile)));
        report
    }
}

/// A host that is the limit matters more than the `verdict` on the machines.
fn opening(verdict: String, host_percent: Option<f64>) -> Report {
    let Some(percent) = host_percent.filter(|&percent| percent > MOSTLY_PERCENT) else {
        return Report::new("What if", verdict);
    };
    let mut report = Report::new(
        "What if",
        format!("The host is the limit: it takes {percent:.0}% of the time."),
    );
    report.note("No other GPU or link shortens that part. `explain` says what to change.");
    report.note(verdict);
    report
}

fn opening_with_costs(sweep: &Sweep, costs: &Costs, fastest: String) -> Report {
    let named = |point: &Point| name(&sweep.axes, point);
    let mut report = opening(costs.verdict(named), sweep.host_percent);
    let rivals: Vec<String> = costs.rivals().into_iter().take(MOST_NAMED).map(named).collect();
    if !rivals.is_empty() {
        report.note(format!(
            "The intervals do not tell its cost from that with {}.",
            rivals.join("; or ")
        ));
    }
    report.note(fastest);
    report
}

/// The points that are `possible` are in order of time.
fn verdict(sweep: &Sweep, possible: &[(Time, &Point)]) -> String {
    let tied: Vec<_> =
        possible.iter().copied().filter(|(_, point)| point.rank == Some(1)).collect();
    let described =
        |(total, point): &(Time, &Point)| format!("{total} with {}", name(&sweep.axes, point));
    match &tied[..] {
        [] if sweep.points.iter().any(|point| point.cannot_run.is_some()) => {
            "None of these machines can run the job.".into()
        }
        [] => "The job fits the memory of none of these machines.".into(),
        [only] => format!("Fastest: {}.", described(only)),
        _ => {
            let mut named: Vec<String> = tied.iter().take(MOST_NAMED).map(described).collect();
            if tied.len() > MOST_NAMED {
                named.push(format!("and {} more", tied.len() - MOST_NAMED));
            }
            format!("Fastest, with intervals that overlap: {}.", named.join("; "))
        }
    }
}

fn name(axes: &[Axis], point: &Point) -> String {
    let pair = |key: &String| format!("{key}={}", point.values[key]);
    axes.iter().map(|axis| pair(&axis.key)).collect::<Vec<_>>().join(", ")
}

fn about_memory(sweep: &Sweep) -> Vec<String> {
    let with = |fits| {
        sweep.points.iter().filter(|point| point.fits == fits && point.cannot_run.is_none()).count()
    };
    let mut notes = Vec::new();
    if let too_small @ 1.. = with(Some(false)) {
        let need = sweep.memory.map(|need| match need.pinned {
            Bytes::ZERO => format!(", as it needs {}", need.least),
            pinned => format!(", as it needs {}, and {pinned} pinned", need.least),
        });
        let machines = count(too_small, "machine");
        notes.push(format!(
            "The job does not fit the memory of {machines}{}.",
            need.unwrap_or_default()
        ));
    }
    if let unsure @ 1.. = with(None) {
        notes.push(format!( "Whether it fits cannot be told for {}. A schedule's `buffers` tell, and a trace's memory records: use PyTorch's profile_memory=True, or Nsight's --cuda-memory-usage=true.",
            count(unsure, "machine")
        ));
    }
    notes
}

fn table(sweep: &Sweep, costs: Option<&Costs>) -> Table {
    let has_plans = sweep.points.iter().any(|point| point.plan().is_some());
    let keys = || sweep.axes.iter().map(|axis| &*axis.key);
    let cost_title = costs.map(Costs::title);
    let titles =
        keys().chain([">time", ">90% interval", ">rank", "fits"]).chain(cost_title.as_deref());
    let row = |point: &Point| {
        let mut row: Vec<String> = keys().map(|key| point.values[key].clone()).collect();
        if let (true, Some(first)) = (point.current, row.first_mut()) {
            first.push_str(" (current)");
        }
        row.extend(match point.rank.zip(point.time()) {
            Some((rank, (total, interval))) => {
                [total.to_string(), range(interval), rank.to_string()]
            }
            None => ["-"; 3].map(String::from),
        });
        let fits = point.fits.map_or("unknown", |fits| if fits { "yes" } else { "no" });
        row.push(if point.cannot_run.is_some() { "cannot run" } else { fits }.into());
        row.extend(costs.map(|costs| costs.cell(point)));
        row.extend(has_plans.then(|| point.plan().unwrap_or("-".into())));
        row
    };
    Table::new(titles.chain(has_plans.then_some("best plan")), sweep.points.iter().map(row))
}

/// The last axis names the bars. Each combination of the others is a group of them, or a row of a heat map.
/// Neither shows a time for a point that does not fit.
fn picture(sweep: &Sweep) -> Option<Content> {
    let (across, others) = sweep.axes.split_last()?;
    let rows = sweep.points.chunks(across.values.len());
    if rows.len() > MOST_GROUPS {
        let times =
            |row: &[Point]| row.iter().filter_map(|point| Some(point.total?.micros())).collect();
        return sweep.points.iter().all(|point| point.rank.is_some()).then(|| {
            Content::HeatMap(HeatMap {
                corner: across.key.clone(),
                columns: across.values.clone(),
                rows: rows.map(|row| (name(others, &row[0]), times(row))).collect(),
            })
        });
    }
    let bar = |point: &Point| {
        let (total, interval) = point.time().unwrap_or((Time::ZERO, Interval::exactly(Time::ZERO)));
        let mut bar = BarPoint::new(point.values[&across.key].clone(), total, interval);
        bar.time = point.rank.and(bar.time);
        bar.mark = point.current.then_some("current");
        let machine = across.profile(&bar.name).ok().filter(|_| across.is_of_profiles());
        let details = machine.map(|machine| machine.description).into_iter().chain(point.plan());
        bar.detail = details.map(|detail| format!("{detail}.")).collect::<Vec<_>>().join(" ");
        bar
    };
    let groups = rows
        .map(|row| BarGroup { name: name(others, &row[0]), points: row.iter().map(bar).collect() });
    Some(Content::Bars(Bars { key: across.key.clone(), groups: groups.collect() }))
}

/// The machine as it is, and then a group of steps for each upgrade.
fn ladders(upgrades: &Upgrades, profile: &Profile) -> Bars {
    let current = BarPoint {
        mark: Some("current"),
        detail: format!("{}.", profile.description),
        ..BarPoint::new(profile.gpu.model.clone(), upgrades.base, upgrades.interval)
    };
    let step = |step: &UpgradeStep| BarPoint {
        detail: format!("It saves {}.", percent(upgrades.base - step.total, upgrades.base)),
        ..BarPoint::new(hardware(&step.change, profile), step.total, step.interval)
    };
    let ladder = |upgrade: &Upgrade| BarGroup {
        name: upgrade.upgrade.into(),
        points: upgrade.steps.iter().map(step).collect(),
    };
    let first = BarGroup { name: String::new(), points: vec![current] };
    Bars {
        key: "machine".into(),
        groups: [first].into_iter().chain(upgrades.ranked.iter().map(ladder)).collect(),
    }
}

/// A step of an upgrade, as someone who buys it would call it.
fn hardware((key, value): &(&str, String), profile: &Profile) -> String {
    match *key {
        "link" => value.clone(),
        "link.generation" => format!("PCIe {value}.0 x{}", profile.link.lanes),
        "link.bandwidth" => format!("a link of {value}"),
        "copy.engines" => format!("{value} copy engines"),
        "queues.count" => format!("{value} hardware queues"),
        "host.speed" => format!("a host {value}× as fast"),
        "kernel.speed" => format!("kernels {value}× as fast"),
        _ => format!("{value} of the {key}"),
    }
}
