//! Adds timelines to a report, and the tables that sum them up.

use std::{cmp::Reverse, collections::HashMap};

use lanecast_advisor::Rewrite;
use lanecast_model::{Op, Schedule, Time, Timeline, ops_by_site};

use crate::{
    Content, Fix, Report, RowLink, Section, Table,
    lanes::{Lanes, whole_operations},
    text::percent,
};

const MOST_ROWS: usize = 1000;

impl Report {
    /// Adds a picture of `timeline`, which is a run of `schedule`.
    pub fn show_timeline(&mut self, schedule: &Schedule, timeline: &Timeline, is_in_text: bool) {
        let content = Content::Timeline(vec![Lanes::of(schedule, timeline)]);
        self.sections.push(Section { heading: "Timeline".into(), content, is_in_text });
        let totals = totals_by_site(schedule, timeline);
        let by_origin = |op: &Op| op.origin.as_ref().map(ToString::to_string);
        let tables = [
            (
                "GPU time by kernel and copy",
                summed("operation", &totals, |op| Some(op.to_string())),
            ),
            ("GPU time by origin", summed("in", &totals, by_origin)),
        ];
        for (heading, table) in tables.into_iter().filter(|(_, table)| !table.rows.is_empty()) {
            self.page_section(heading, Content::Table(table));
        }
    }

    /// Adds one of the runs that a page shows above each other.
    pub fn show_version(&mut self, title: &str, schedule: &Schedule, timeline: &Timeline) {
        let run = Lanes::of(schedule, timeline).called(title, title.into());
        match self.runs() {
            Some(runs) => runs.push(run),
            None => self.page_section("Timelines", Content::Timeline(vec![run])),
        }
    }

    /// The rewrites after which a page would show the program, the plan's first.
    pub fn rewrites_to_show(&self) -> Vec<Vec<Rewrite>> {
        let mut all = Vec::new();
        for rewrites in self.fixes.iter().filter_map(Fix::after) {
            if !all.contains(&rewrites) {
                all.push(rewrites);
            }
        }
        all
    }

    /// Adds a run that a page shows when a finding is chosen.
    pub fn show_rewritten(
        &mut self,
        rewrites: &[Rewrite],
        schedule: &Schedule,
        timeline: &Timeline,
    ) {
        let key = Fix::key(rewrites);
        let title = format!("After --rewrite {key}");
        // A drawing that was cancelled is begun again.
        self.rewritten.retain(|run| run.key != key);
        self.rewritten.push(Lanes::of(schedule, timeline).called(key, title));
    }

    fn runs(&mut self) -> Option<&mut Vec<Lanes>> {
        self.sections.iter_mut().find_map(|section| {
            if let Content::Timeline(runs) = &mut section.content { Some(runs) } else { None }
        })
    }
}

/// How often an operation of the schedule ran on a GPU, and for how long in all.
struct Total<'s> {
    op: &'s Op,
    count: f64,
    time: Time,
}

fn totals_by_site<'s>(schedule: &'s Schedule, timeline: &Timeline) -> Vec<Total<'s>> {
    let ops = ops_by_site(schedule);
    let mut totals: Vec<Total> =
        ops.iter().map(|&op| Total { op, count: 0.0, time: Time::ZERO }).collect();
    for pieces in whole_operations(timeline, &ops) {
        let spans = pieces.iter().map(|&index| &timeline.spans[index]);
        let total = &mut totals[timeline.spans[pieces[0]].site.index()];
        total.count += timeline.skips.runs_at(timeline.spans[pieces[0]].start);
        total.time += spans.map(|span| timeline.skips.weigh(span.start..span.end)).sum();
    }
    totals.retain(|total| total.count > 0.0);
    totals
}

/// The GPUs' time by what `name_of` calls each operation, the most first.
fn summed(title: &str, totals: &[Total], name_of: impl Fn(&Op) -> Option<String>) -> Table {
    let all: Time = totals.iter().map(|total| total.time).sum();
    let mut by_name: HashMap<String, (f64, Time)> = HashMap::new();
    for &Total { op, count, time } in totals {
        if let Some(name) = name_of(op) {
            let sums = by_name.entry(name).or_default();
            *sums = (sums.0 + count, sums.1 + time);
        }
    }
    let mut sums = Vec::from_iter(by_name);
    sums.sort_by_cached_key(|(name, (_, time))| (Reverse(*time), name.clone()));
    let rows = sums.into_iter().take(MOST_ROWS).map(|(name, (count, time))| {
        let mean = time.scaled(1.0 / count);
        vec![name, time.to_string(), percent(time, all), format!("{count:.0}"), mean.to_string()]
    });
    Table::new([title, ">time", ">share", ">count", ">mean"], rows).with_rows(RowLink::Operations)
}
