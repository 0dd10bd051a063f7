//! Lists the findings of an explanation, and the steps of its plan.

use std::collections::HashSet;

use lanecast_advisor::{Explanation, Finding, FindingKind, FixStep, Rewrite, Source};
use lanecast_model::Time;

use super::verdict::action;
use crate::{
    Content, Fix, Item, Reach, Report,
    text::{count, percent},
};

const SOURCES_SHOWN: usize = 5;
/// A step that saves less than this share is in a plan only because the next one needs it.
const NEXT_TO_NOTHING: f64 = 0.005;

impl Report {
    pub(super) fn show_advice(&mut self, Explanation { findings, plan, total, .. }: &Explanation) {
        let is_planned =
            |finding: &Finding| plan.steps.iter().any(|step| step.finding.kind == finding.kind);
        let mut unplanned = |is_wanted: fn(&Finding) -> bool| {
            let wanted =
                findings.iter().filter(|finding| is_wanted(finding) && !is_planned(finding));
            Vec::from_iter(wanted.map(|finding| self.item(finding, &[], headline(finding, *total))))
        };
        let races = unplanned(|finding| finding.kind == FindingKind::DataRace);
        let late = unplanned(|finding| finding.kind == FindingKind::Straggler);
        let (mut steps, mut made) = (Vec::new(), Vec::new());
        for FixStep { finding, total: after, .. } in &plan.steps {
            let before = *after + finding.saving;
            let headline = if finding.saving.ratio(before) < NEXT_TO_NOTHING {
                format!("{} ({}): makes way for the next step", action(finding), finding.kind)
            } else {
                format!("{}, leaving {after}", headline(finding, before))
            };
            steps.push(self.item(finding, &made, headline));
            made.extend(finding.rewrite);
        }
        let others = findings.iter().filter(|other| other.rewrite.is_some() && !is_planned(other));
        let others = others.map(|other| self.item(other, &[], headline(other, *total))).collect();
        let (reach_of_others, heading_of_others) = match steps.is_empty() {
            true => (Reach::Brief, "Findings"),
            false => (Reach::FullText, "Other findings, each in place of the plan"),
        };
        let sections = [
            (Reach::Brief, "Races", races),
            (Reach::Brief, "Late ranks", late),
            (Reach::Brief, "Plan: what to change, in this order", steps),
            (reach_of_others, heading_of_others, others),
        ];
        for (reach, heading, items) in sections.into_iter().filter(|(.., items)| !items.is_empty())
        {
            self.section(reach, heading, Content::Items(items));
        }
    }

    /// `finding` is found once the rewrites `before` it are made.
    fn item(&mut self, finding: &Finding, before: &[Rewrite], headline: String) -> Item {
        self.fixes.push(Fix {
            name: finding.kind.to_string(),
            before: before.into(),
            sites: finding.sites.iter().map(|site| site.index()).collect(),
            rewrite: finding.rewrite,
        });
        let cause = format!("Cause: {}", finding.cause);
        let place = |most| format!("Where: {}.", first_places(finding, most).join("; "));
        // The change of a race or a late rank makes sense only with its cause.
        let summary =
            if finding.rewrite.is_some() { place(1) } else { format!("{cause} {}", place(2)) };
        let has_more = finding.sources.len() > SOURCES_SHOWN;
        Item {
            headline,
            cause,
            place: place(SOURCES_SHOWN),
            summary,
            advice: [format!("Change: {}", finding.change)]
                .into_iter()
                .chain(finding.check.clone())
                .collect(),
            code: finding.code.clone(),
            places: if has_more {
                finding.sources.iter().map(counted).collect()
            } else {
                Vec::new()
            },
            fix: self.fixes.len() - 1,
        }
    }
}

fn headline(finding: &Finding, total: Time) -> String {
    let Finding { kind, saving, .. } = finding;
    let gain = match *kind == FindingKind::DataRace {
        true => "the result may be wrong".into(),
        false => format!("saves {saving} ({})", percent(*saving, total)),
    };
    format!("{} ({kind}): {gain}", action(finding))
}

fn counted(source: &Source) -> String {
    format!("{} ({})", source.origin, count(source.count, "operation"))
}

fn first_places(finding: &Finding, most: usize) -> Vec<String> {
    let listed = &finding.operations;
    let first_listed = || Vec::from_iter(listed.iter().take(most).cloned());
    let (mut places, shown): (Vec<String>, usize) = match &finding.sources[..] {
        // Only the first few are listed, so alike ones cannot be counted.
        [] if distinct(listed).len() < listed.len() => {
            let all = count(finding.operation_count, "operation");
            let examples = Vec::from_iter(distinct(listed).into_iter().take(most));
            return vec![format!("{all}, such as {}", examples.join("; "))];
        }
        // Which operations race matters more than how many do.
        all if all.is_empty() || finding.kind == FindingKind::DataRace => {
            (first_listed(), first_listed().len())
        }
        all => {
            let first = &all[..all.len().min(most)];
            (first.iter().map(counted).collect(), first.iter().map(|source| source.count).sum())
        }
    };
    if shown < finding.operation_count {
        places.push(format!("and {} more", finding.operation_count - shown));
    }
    places
}

fn distinct(names: &[String]) -> Vec<&str> {
    let mut seen = HashSet::new();
    names.iter().map(String::as_str).filter(|name| seen.insert(*name)).collect()
}
