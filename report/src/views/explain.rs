use lanecast_advisor::{Explanation, Finding, FindingKind};
use lanecast_model::{Profile, Time};

use crate::{
    Content, Report, Table,
    text::{confidence, count, percent},
};

impl Report {
    /// Where a schedule's time goes, and what to change.
    pub fn of_explanation(explanation: &Explanation, profile: &Profile) -> Self {
        let Explanation { total, memory, .. } = *explanation;
        // A wrong result matters more than a slow one.
        let mut findings: Vec<&Finding> = explanation.findings.iter().collect();
        findings.sort_by_key(|finding| finding.kind != FindingKind::DataRace);
        let verdict = findings.first().map_or("Found nothing to change".into(), |first| {
            format!("{}, first {}", count(findings.len(), "finding"), headline(first, total))
        });
        let mut report = Self::new("Explanation", format!("{total}. {verdict}."));
        if !(memory.device_bytes + memory.pinned_bytes).is_zero() {
            report.note(format!(
                "Peak memory: {} on the device and {} pinned.",
                memory.device_bytes, memory.pinned_bytes
            ));
        }
        if explanation.sampled {
            report.note("Shares and savings are scaled up from the first turns of the long loops.");
        }
        report.note(confidence(profile, explanation.interval));
        if !findings.is_empty() {
            let items =
                findings.iter().map(|finding| (headline(finding, total), paragraphs(finding)));
            report.section("What to change", Content::Items(items.collect()));
        }
        let rows = explanation.critical_path.iter().map(|share| {
            vec![share.waited_for.to_string(), share.time.to_string(), percent(share.time, total)]
        });
        report.section(
            "Critical path",
            Content::Table(Table::new(["spent on", ">time", ">share"], rows)),
        );
        report.show_usage(&explanation.usage);
        report
    }
}

fn headline(finding: &Finding, total: Time) -> String {
    if finding.kind == FindingKind::DataRace {
        return "data-race: the result may be wrong".into();
    }
    format!("{}: saves {} ({})", finding.kind, finding.saving, percent(finding.saving, total))
}

fn paragraphs(finding: &Finding) -> Vec<String> {
    let more = match finding.operation_count - finding.operations.len() {
        0 => String::new(),
        more => format!("; and {more} more"),
    };
    vec![
        format!("Cause: {}", finding.cause),
        format!("Change: {}", finding.change),
        format!("Where: {}{more}.", finding.operations.join("; ")),
    ]
}
