use lanecast_advisor::{CurvePoint, Tuning};
use lanecast_model::Profile;

use crate::{
    Content, Report, Table,
    chart::{Chart, Series, XAxis},
    text::{confidence, micros},
};

impl Report {
    /// The best way to run a pipeline, and the curve around it.
    pub fn of_tuning(tuning: &Tuning, profile: &Profile) -> Self {
        let best = &tuning.best;
        let mut report = Self::new("Tuning", format!("Use {}.", best.plan));
        let range = match tuning.good_chunks {
            [fewest, most] if fewest == most => "No neighbouring chunk count is within 5%.".into(),
            [fewest, most] => format!("From {fewest} to {most} chunks is within 5%."),
        };
        report.note(format!(
            "{}, {:.1}x as fast as one chunk ({}). {range}",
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
        report.section("Time by chunk size", Content::Chart(curve(tuning)));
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

        let compared = |point: &CurvePoint| {
            let (predicted, measured) = (point.candidate.total, point.measured_us?);
            let error = format!("{:+.1}%", (predicted.micros() / measured - 1.0) * 100.0);
            Some(vec![
                point.candidate.plan.to_string(),
                predicted.to_string(),
                micros(measured),
                error,
            ])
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

fn curve(tuning: &Tuning) -> Chart {
    let points = || (0..).map(f64::from).zip(&tuning.curve);
    let label = |point: &CurvePoint| {
        format!("{} × {}", point.candidate.plan.chunks, point.candidate.plan.chunk_bytes)
    };
    let predicted = points().map(|(x, point)| (x, point.candidate.total.micros()));
    let measured = points().filter_map(|(x, point)| Some((x, point.measured_us?)));
    let mut series = vec![
        Series { name: "predicted".into(), points: predicted.collect(), joined: true },
        Series { name: "measured".into(), points: measured.collect(), joined: false },
    ];
    series.retain(|series| !series.points.is_empty());
    Chart {
        x_title: "chunks × size".into(),
        y_title: "total time",
        x: XAxis::Labels(tuning.curve.iter().map(label).collect()),
        series,
        band: points()
            .map(|(x, point)| (x, [point.interval.low.micros(), point.interval.high.micros()]))
            .collect(),
        best: points()
            .find(|(_, point)| point.candidate == tuning.best)
            .map(|(x, _)| (x, tuning.best.total.micros())),
    }
}
