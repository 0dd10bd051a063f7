//! Words the best plan, and the curve around it.

use lanecast_advisor::{Candidate, Tuning};
use lanecast_model::Profile;

use crate::{
    Content, Report, Table,
    chart::{BarGroup, BarPoint, Bars},
    text::{confidence, micros, range},
};

impl Report {
    /// The best way to run a pipeline, and the curve around it.
    pub fn of_tuning(tuning: &Tuning, profile: &Profile) -> Self {
        let best = &tuning.best;
        let mut report = Self::new("Tuning", format!("Use {}.", best.plan));
        let good = match tuning.good_chunks {
            _ if tuning.curve.len() == 1 => String::new(),
            [fewest, most] if fewest == most => {
                " No other chunk count that was tried is within 5%.".into()
            }
            [fewest, most] => format!(" From {fewest} to {most} chunks is within 5%."),
        };
        report.note(format!(
            "{}, {:.1}x as fast as one chunk ({}).{good}",
            best.total,
            tuning.serial.ratio(best.total),
            tuning.serial
        ));
        let busiest = tuning.usage.first().map(|part| {
            format!(" Busiest: {}, {:.0}% of the time.", part.resource, part.busy_percent)
        });
        report.note(format!(
            "The hardware allows no less than {}.{}",
            tuning.lower_bound,
            busiest.unwrap_or_default()
        ));
        report.note(format!(
            "Needs {} of device memory and {} pinned.",
            best.device_bytes, best.pinned_bytes
        ));
        report.note(confidence(profile, tuning.interval));
        report.section("Time by chunk size", Content::Bars(curve(tuning)));
        report.page_section("The best plan for each size", Content::Table(plans(tuning)));
        let settle = tuning.next_sample.map(|size| {
            let exact = size.get();
            format!("To settle the choice, time the kernels on one chunk of {size}, and add --sample {exact}=TIME.")
        });
        let doubts: Vec<String> = tuning.assumptions.iter().cloned().chain(settle).collect();
        if !doubts.is_empty() {
            report.section("What is assumed", Content::Paragraphs(doubts));
        }
        report.section(
            "In C++, with the header that `lanecast header` prints",
            Content::Code(tuning.call.clone()),
        );

        let compared = |point: &Candidate| {
            let (predicted, measured) = (point.total, point.measured_us?);
            let error = format!("{:+.1}%", (predicted.micros() / measured - 1.0) * 100.0);
            Some(vec![point.plan.to_string(), predicted.to_string(), micros(measured), error])
        };
        let rows: Vec<_> = tuning.curve.iter().filter_map(compared).collect();
        if !rows.is_empty() {
            report.section(
                "On this GPU",
                Content::Table(Table::new(["plan", ">predicted", ">measured", ">error"], rows)),
            );
        }
        report
    }
}

fn curve(tuning: &Tuning) -> Bars {
    let bar = |candidate: &Candidate| {
        let name = format!("{} × {}", candidate.plan.chunks, candidate.plan.chunk_bytes);
        BarPoint {
            measured: candidate.measured_us,
            mark: (*candidate == tuning.best).then_some("best"),
            detail: format!("{}.", candidate.plan),
            ..BarPoint::new(name, candidate.total, candidate.interval)
        }
    };
    let points = tuning.curve.iter().map(bar).collect();
    Bars { key: "chunks × size".into(), groups: vec![BarGroup { name: String::new(), points }] }
}

fn plans(tuning: &Tuning) -> Table {
    let row = |candidate: &Candidate| {
        vec![
            candidate.plan.to_string(),
            candidate.total.to_string(),
            format!("{:+.1}%", (candidate.total.ratio(tuning.best.total) - 1.0) * 100.0),
            range(candidate.interval),
            candidate.device_bytes.to_string(),
        ]
    };
    let titles = ["plan", ">time", ">over the best", ">90% interval", ">device memory"];
    Table::new(titles, tuning.curve.iter().map(row))
}
