//! Words what each single upgrade of a machine would buy.

use lanecast_advisor::{Upgrade, UpgradeStep, Upgrades};
use lanecast_model::Profile;

use super::opening;
use crate::{
    Content, Reach, Report,
    chart::{BarGroup, BarPoint, Bars},
    table::{Cell, Table, cells},
    text::{guesses, percent, provenance, range},
};

const LEAST_SAVING: f64 = 0.01;

impl Report {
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
                    "The prediction cannot tell it from {}.",
                    rivals.join(", or from ")
                ));
            }
        }
        if upgrades.fits == Some(false) {
            report.lead_with(
                "The job does not fit this GPU's memory, which none of these upgrades changes.",
            );
        }
        report.be_as_sure_as(format!(
            "90% interval now: {}. {} The upgraded machines are not measured.",
            range(upgrades.interval),
            provenance(profile)
        ));
        report.notes.details.extend(guesses(profile));
        let rows = upgrades.ranked.iter().map(|upgrade| {
            let ((key, value), total) = (&upgrade.first.change, upgrade.first.total);
            let (step, saves) = (format!("{key}={value}"), Cell::share(upgrade.saving, base));
            cells![
                upgrade.upgrade,
                step,
                total,
                upgrade.first.interval,
                saves,
                upgrade.limit.clone()
            ]
        });
        let titles = ["upgrade", "first step", "time", "90% interval", "saves", "beyond that"];
        report.section(
            Reach::Brief,
            "One upgrade at a time",
            Content::Table(Table::new(titles, rows)),
        );
        report.section(
            Reach::Page,
            "Time with each upgrade",
            Content::Bars(ladders(upgrades, profile)),
        );
        report
    }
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
