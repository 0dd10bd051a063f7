//! Words what changed between two programs.

use lanecast_advisor::{Change, Comparison, HostShare, Split, WaitedFor};
use lanecast_model::Profile;

use crate::{
    Content, Reach, Report,
    table::{Cell, Table, cells},
    text::{guesses, provenance, range},
};

const CHANGES_IN_BRIEF: usize = 8;

impl Report {
    /// What changed between two versions of a program, each with its name and the profile that it ran on.
    pub fn of_comparison(
        comparison: &Comparison,
        names: [&str; 2],
        profiles: [&Profile; 2],
    ) -> Self {
        let Comparison { before, after, before_interval, after_interval, .. } = *comparison;
        let percent = comparison.slowdown_percent();
        let verdict = match percent {
            0.0 => "No change".into(),
            ..0.0 => format!("{:.1}% less time", -percent),
            _ => format!("{percent:.1}% more time"),
        };
        let mut report =
            Self::new("Comparison", format!("{verdict}: {before} before, {after} after."));
        report.notes.main.extend(reason(comparison));
        report.note(format!("Before: {}. After: {}.", names[0], names[1]));

        let overlaps = before_interval.contains(after) || after_interval.contains(before);
        let doubt =
            if overlaps && before != after { ", so the real times may not differ" } else { "" };
        let mut sources = Vec::from(profiles.map(provenance));
        sources.dedup();
        report.be_as_sure_as(format!(
            "90% intervals: {} before and {} after{doubt}. {}",
            range(before_interval),
            range(after_interval),
            sources.join(" ")
        ));
        for (label, profile) in ["Before", "After"].into_iter().zip(profiles) {
            report.notes.details.extend(guesses(profile).map(|text| format!("{label}: {text}")));
        }
        let sections = [
            (Split::CriticalPath, Reach::Brief, "Critical path", "spent on"),
            (Split::GpuOrigin, Reach::FullText, "GPU work, by origin", "in"),
            (Split::HostOrigin, Reach::FullText, "Host work, by origin", "in"),
        ];
        for (split, reach, heading, column) in sections {
            let rows: Vec<_> =
                comparison.changes.iter().filter(|change| change.by == split).map(row).collect();
            if !rows.is_empty() {
                let table = Table::new([column, "before", "after", "change"], rows);
                report.section(reach, heading, Content::Table(table.brief(CHANGES_IN_BRIEF)));
            }
        }
        report
    }
}

/// The largest change on the critical path that goes the same way as the total, and where that lies.
fn reason(Comparison { before, after, changes, .. }: &Comparison) -> Option<String> {
    let largest = |split| {
        let goes_along = |change: &&Change| change.after.cmp(&change.before) == after.cmp(before);
        changes.iter().filter(|change| change.by == split).find(goes_along)
    };
    let cause = largest(Split::CriticalPath)?;
    let origins =
        [(WaitedFor::Kernels, Split::GpuOrigin), (WaitedFor::HostWork, Split::HostOrigin)];
    let place = origins
        .into_iter()
        .find(|(waited_for, _)| waited_for.to_string() == cause.name)
        .and_then(|(_, split)| largest(split))
        .filter(|place| place.name != HostShare::UNNAMED)
        .map(|place| format!(", most of all in {}", place.name));
    let (verdict, goes) = if after < before { ("faster", "falls") } else { ("slower", "rises") };
    Some(format!(
        "It is {verdict} mainly because the time spent on {} {goes} from {} to {}{}.",
        cause.name,
        cause.before,
        cause.after,
        place.unwrap_or_default()
    ))
}

fn row(change: &Change) -> Vec<Cell> {
    let sign = if change.after > change.before { '+' } else { '-' };
    let size = Cell::number(format!("{sign}{}", change.size()), change.size().micros());
    cells![change.name.clone(), change.before, change.after, size]
}
