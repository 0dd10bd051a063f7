use lanecast_advisor::{Point, Sweep, Upgrades};
use lanecast_model::Profile;

use crate::{
    Content, Report, Table,
    chart::{Chart, HeatMap, Series, XAxis},
    text::{percent, provenance},
};

/// More lines than this cannot be told apart, and become a heat map.
const MOST_LINES: usize = 4;

impl Report {
    /// The times of a job over a sweep of machines that start from `profile`.
    pub fn of_sweep(sweep: &Sweep, profile: &Profile) -> Self {
        let values = |point: &Point| {
            sweep.axes.iter().map(|axis| point.values[&axis.key].clone()).collect::<Vec<_>>()
        };
        let named = |point: &Point| {
            let pairs: Vec<String> = sweep
                .axes
                .iter()
                .zip(values(point))
                .map(|(axis, value)| format!("{}={value}", axis.key))
                .collect();
            format!("{} with {}", point.total, pairs.join(", "))
        };
        let fastest = sweep.points.iter().min_by_key(|point| point.total);
        let slowest = sweep.points.iter().max_by_key(|point| point.total);
        let mut report =
            Self::new("What if", format!("Fastest: {}.", fastest.map(named).unwrap_or_default()));
        report.note(format!("Slowest: {}.", slowest.map(named).unwrap_or_default()));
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
            report.section("Time", picture);
        }
        let has_plans = sweep.points.iter().any(|point| point.best.is_some());
        let titles = sweep
            .axes
            .iter()
            .map(|axis| &*axis.key)
            .chain([">time"])
            .chain(has_plans.then_some("best plan"));
        let row = |point: &Point| {
            values(point)
                .into_iter()
                .chain([point.total.to_string()])
                .chain(point.best.map(|plan| plan.to_string()))
                .collect()
        };
        report.section(
            "Every point",
            Content::Table(Table::new(titles, sweep.points.iter().map(row))),
        );
        report
    }

    /// What each single upgrade of the machine of `profile` would buy.
    pub fn of_upgrades(upgrades: &Upgrades, profile: &Profile) -> Self {
        let base = upgrades.base;
        let answer = match upgrades.ranked.first().filter(|best| best.saving.ratio(base) >= 0.01) {
            Some(best) => {
                format!("Best upgrade: {}, from {base} to {}.", best.upgrade, best.first.total)
            }
            None => format!("No single upgrade saves 1% of {base}."),
        };
        let mut report = Self::new("What if", answer);
        report.note(format!("{} The upgraded machines are not measured.", provenance(profile)));
        let rows = upgrades.ranked.iter().map(|upgrade| {
            let ((key, value), total) = (&upgrade.first.change, upgrade.first.total);
            vec![
                upgrade.upgrade.into(),
                format!("{key}={value}"),
                total.to_string(),
                percent(upgrade.saving, base),
                upgrade.limit.clone(),
            ]
        });
        report.section(
            "One upgrade at a time",
            Content::Table(Table::new(
                ["upgrade", "first step", ">time", ">saves", "beyond that"],
                rows,
            )),
        );
        let series = upgrades.ranked.iter().map(|upgrade| {
            let times = [base].into_iter().chain(upgrade.steps.iter().map(|step| step.total));
            Series {
                name: upgrade.upgrade.into(),
                points: (0..).map(f64::from).zip(times.map(|time| time.micros())).collect(),
                joined: true,
            }
        });
        let steps = upgrades.ranked.iter().map(|upgrade| upgrade.steps.len()).max().unwrap_or(0);
        report.section(
            "Time by steps of each upgrade",
            lines(
                "steps".into(),
                (0..=steps).map(|step| step.to_string()).collect(),
                series.collect(),
            ),
        );
        report
    }
}

/// The last axis runs across. Each combination of the others is a line, or a row of a heat map.
fn picture(sweep: &Sweep) -> Option<Content> {
    let (across, others) = sweep.axes.split_last()?;
    let rows = sweep.points.chunks(across.values.len()).map(|row| {
        let name: Vec<String> = others
            .iter()
            .map(|axis| format!("{}={}", axis.key, row[0].values[&axis.key]))
            .collect();
        (name.join(", "), row.iter().map(|point| point.total.micros()).collect::<Vec<f64>>())
    });
    if rows.len() > MOST_LINES {
        return Some(Content::HeatMap(HeatMap {
            corner: across.key.clone(),
            columns: across.values.clone(),
            rows: rows.collect(),
        }));
    }
    let series = rows.map(|(name, times)| Series {
        name,
        points: (0..).map(f64::from).zip(times).collect(),
        joined: true,
    });
    Some(lines(across.key.clone(), across.values.clone(), series.collect()))
}

fn lines(x_title: String, labels: Vec<String>, series: Vec<Series>) -> Content {
    Content::Chart(Chart {
        x_title,
        y_title: "total time",
        x: XAxis::Labels(labels),
        series,
        band: Vec::new(),
        best: None,
    })
}
