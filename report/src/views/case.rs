//! Adds the timelines of a validation's cases. A page knows a case by its `row` in their table.

use lanecast_model::{Schedule, Timeline};
use lanecast_validation::{Comparison, OperationComparison, first_departure};

use crate::{Content, Reach, Report, lanes::Lanes, text::micros};

/// How a report shows the timelines of a case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CaseView {
    /// In the text, and first on the page.
    InText,
    FirstOnPage,
    /// When the page's reader asks for it.
    Spare,
}

impl Report {
    /// Adds the predicted and the measured timeline of a case whose operations were timed.
    pub fn show_timed_case(&mut self, row: usize, case: &Comparison, view: CaseView) {
        let departs = first_departure(&case.operations);
        let run = |title: &str, time_of| {
            Lanes::of_timed(&case.operations, time_of, departs)
                .called(row.to_string(), title.into())
        };
        let mut predicted = run("Predicted", |operation| operation.predicted_us);
        let measured = run("Measured", |operation| operation.measured_us);
        predicted.caption = format!("{} {}", divergence(case, departs), why_totals_differ(case));
        self.show_case_runs(vec![predicted, measured], view);
    }

    /// Adds the predicted `timeline` of the case `name`, of which only the total was measured.
    pub fn show_case(
        &mut self,
        row: usize,
        name: &str,
        run: (&Schedule, &Timeline),
        view: CaseView,
    ) {
        let mut run = Lanes::of(run.0, run.1).called(row.to_string(), "Predicted".into());
        run.caption =
            format!("This is {name}. For its measured timeline too, measure it with --operations.");
        self.show_case_runs(vec![run], view);
    }

    fn show_case_runs(&mut self, runs: Vec<Lanes>, view: CaseView) {
        match view {
            CaseView::InText => self.section(Reach::Brief, "Timelines", Content::Timeline(runs)),
            CaseView::FirstOnPage => {
                self.section(Reach::Page, "Timelines", Content::Timeline(runs))
            }
            CaseView::Spare => runs.into_iter().for_each(|run| self.keep_spare(run)),
        }
    }
}

fn divergence(Comparison { name, operations, .. }: &Comparison, departs: Option<usize>) -> String {
    match departs.map(|index| (index, &operations[index])) {
        Some((index, first)) => format!(
            "{name} first goes wrong at operation {index}, {} on stream {}: predicted to end at {}, it ended at {}.",
            first.label,
            first.stream,
            micros(first.predicted_us[1]),
            micros(first.measured_us[1])
        ),
        None if operations.iter().any(|operation| operation.diverges) => format!(
            "In {name}, no one operation is off by more than the events that time it can tell, though the small differences add up."
        ),
        None => format!("In {name}, every operation ends about when it was predicted to."),
    }
}

fn why_totals_differ(case: &Comparison) -> String {
    let end = |time: fn(&OperationComparison) -> f64| {
        micros(case.operations.iter().map(time).fold(0.0, f64::max))
    };
    format!(
        "These timelines are of one separate run, with an event on each side of every operation, and they start with the first operation. So they end at {} as measured and {} as predicted, where the table has {} and {} without the events.",
        end(|operation| operation.measured_us[1]),
        end(|operation| operation.predicted_us[1]),
        micros(case.measured_us),
        micros(case.predicted_us)
    )
}
