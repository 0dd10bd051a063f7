//! Words what changed between two programs.

use lanecast_advisor::{Change, Comparison, Split};
use lanecast_model::Profile;

use crate::{Content, Report, Table, text::confidence};

const CHANGES_SHOWN: usize = 8;

impl Report {
    /// What changed between two versions of a program, each with the profile that it ran on.
    pub fn of_comparison(comparison: &Comparison, profiles: [&Profile; 2]) -> Self {
        let Comparison { before, after, before_interval, after_interval, .. } = *comparison;
        let percent = comparison.slowdown_percent();
        let verdict = match percent {
            0.0 => "No change".into(),
            ..0.0 => format!("{:.1}% less time", -percent),
            _ => format!("{percent:.1}% more time"),
        };
        let mut report =
            Self::new("Comparison", format!("{verdict}: {before} before, {after} after."));
        if before != after && (before_interval.contains(after) || after_interval.contains(before)) {
            report.note("That is within the uncertainty of one prediction, so the real times may not differ.");
        }
        report.note(format!("Before: {}", confidence(profiles[0], before_interval)));
        report.note(format!("After: {}", confidence(profiles[1], after_interval)));
        let sections = [
            (Split::CriticalPath, "Critical path", "spent on"),
            (Split::GpuOrigin, "GPU work, by origin", "in"),
            (Split::HostOrigin, "Host work, by origin", "in"),
        ];
        for (split, heading, column) in sections {
            let rows: Vec<_> =
                comparison.changes.iter().filter(|change| change.by == split).map(row).collect();
            if !rows.is_empty() {
                let table = Table::new([column, ">before", ">after", ">change"], rows);
                report.section(heading, Content::Table(table.brief(CHANGES_SHOWN)));
            }
        }
        report
    }
}

fn row(change: &Change) -> Vec<String> {
    let sign = if change.after > change.before { '+' } else { '-' };
    vec![
        change.name.clone(),
        change.before.to_string(),
        change.after.to_string(),
        format!("{sign}{}", change.size()),
    ]
}
