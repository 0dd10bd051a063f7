//! Chooses the cases of a validation whose timelines are drawn.

use lanecast_model::Profile;
use lanecast_report::{CaseView, Report};
use lanecast_validation::{Comparison, MeasurementSet, Validation};

use crate::{
    Error,
    page::{Part, Run},
    workflow::Workflow,
};

/// The cases of a page make at most so many calls together, which keeps it to some 20 MB.
const CALLS_ON_A_PAGE: u64 = 100_000;

/// The case in the `chosen` row comes first, or else the worst. A page also has as many of the others
/// as there is room for, worst first.
pub(super) fn show(
    chosen: Option<usize>,
    validation: &Validation,
    (set, profile): (&MeasurementSet, &Profile),
    report: &mut Report,
    workflow: &mut Workflow,
) {
    let cases = &validation.cases;
    let timed = cases.iter().position(|case| !case.operations.is_empty());
    let (first, first_view) = match chosen.or(timed) {
        Some(row) => (row, CaseView::InText),
        None => (0, CaseView::FirstOnPage),
    };
    workflow.text_has_timeline = chosen.is_some();

    let mut room = CALLS_ON_A_PAGE;
    for (row, case) in cases.iter().enumerate() {
        let schedule = &set.cases[case.index].schedule;
        let view = match room.checked_sub(schedule.calls()) {
            _ if row == first => first_view,
            Some(left) => {
                room = left;
                CaseView::Spare
            }
            None => continue,
        };
        if case.operations.is_empty() {
            let part = Part::Case { row, name: case.name.clone(), view };
            workflow.runs.push(Run { part, schedule: schedule.clone(), profile: profile.clone() });
        } else {
            report.show_timed_case(row, case, view);
        }
    }
}

pub(super) fn row_of(name: &str, cases: &[Comparison]) -> Result<usize, Error> {
    cases.iter().position(|case| case.name == name).ok_or_else(|| {
        Error::input(format!(
            "--case: no case is called `{name}`; the worst is `{}`, and --verbose lists them all",
            cases[0].name
        ))
    })
}
