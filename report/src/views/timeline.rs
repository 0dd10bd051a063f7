//! Adds timelines to a report, and the tables that sum them up.

use std::{cmp::Reverse, collections::HashMap};

use lanecast_advisor::Rewrite;
use lanecast_model::{Op, Schedule, Time, Timeline, ops_by_site};

use crate::{
    Content, Fix, Reach, Report,
    lanes::{Lanes, Total},
    table::{Cell, RowLink, Table, cells},
};

const MOST_ROWS: usize = 1000;

impl Report {
    /// Adds a picture of `timeline`, which is a run of `schedule`.
    pub fn show_timeline(&mut self, schedule: &Schedule, timeline: &Timeline, is_in_text: bool) {
        let (run, ops) = (Lanes::of(schedule, timeline), ops_by_site(schedule));
        let totals =
            Vec::from_iter(ops.into_iter().zip(&run.totals).filter(|(_, total)| total.count > 0.0));
        let by_origin = |op: &Op| op.origin.as_ref().map(ToString::to_string);
        let tables = [
            (
                "GPU time by kernel and copy",
                summed("operation", &totals, |op| Some(op.to_string())),
            ),
            ("GPU time by origin", summed("in", &totals, by_origin)),
        ];
        let reach = if is_in_text { Reach::Brief } else { Reach::Page };
        self.section(reach, "Timeline", Content::Timeline(vec![run]));
        for (heading, table) in tables.into_iter().filter(|(_, table)| !table.rows.is_empty()) {
            self.section(Reach::Page, heading, Content::Table(table));
        }
    }

    /// Adds one of the runs that a page shows above each other.
    pub fn show_version(&mut self, title: &str, schedule: &Schedule, timeline: &Timeline) {
        let run = Lanes::of(schedule, timeline).called("", title.into());
        match self.runs() {
            Some(runs) => runs.push(run),
            None => self.section(Reach::Page, "Timelines", Content::Timeline(vec![run])),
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
        self.keep_spare(Lanes::of(schedule, timeline).called(key, title));
    }

    pub(super) fn keep_spare(&mut self, run: Lanes) {
        // A drawing that was cancelled is begun again.
        self.spare_runs.retain(|kept| (&kept.key, &kept.title) != (&run.key, &run.title));
        self.spare_runs.push(run);
    }

    fn runs(&mut self) -> Option<&mut Vec<Lanes>> {
        self.sections.iter_mut().find_map(|section| {
            if let Content::Timeline(runs) = &mut section.content { Some(runs) } else { None }
        })
    }
}

/// The GPUs' time by what `name_of` calls each operation, the most first.
fn summed(title: &str, totals: &[(&Op, &Total)], name_of: impl Fn(&Op) -> Option<String>) -> Table {
    let all: Time = totals.iter().map(|(_, total)| total.time).sum();
    let mut by_name: HashMap<String, (f64, Time)> = HashMap::new();
    for &(op, &Total { count, time }) in totals {
        if let Some(name) = name_of(op) {
            let sums = by_name.entry(name).or_default();
            *sums = (sums.0 + count, sums.1 + time);
        }
    }
    let mut sums = Vec::from_iter(by_name);
    sums.sort_by_cached_key(|(name, (_, time))| (Reverse(*time), name.clone()));
    let rows = sums.into_iter().take(MOST_ROWS).map(|(name, (count, time))| {
        let mean = time.scaled(1.0 / count);
        cells![name, time, Cell::share(time, all), Cell::count(count.round() as u64), mean]
    });
    Table::new([title, "time", "share", "count", "mean"], rows).with_rows(RowLink::Operations)
}
