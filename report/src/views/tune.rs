//! Words the best plan, and the curve around it.

use lanecast_advisor::{Candidate, Flow, Registering, Tuning};
use lanecast_model::{Bandwidth, Bytes, Profile};

use crate::{
    Content, Report, Table,
    chart::{BarGroup, BarPoint, Bars},
    text::{confidence, count, micros, range},
};

impl Report {
    /// The best way to run a pipeline, and the curve around it.
    pub fn of_tuning(tuning: &Tuning, profile: &Profile) -> Self {
        let best = &tuning.best;
        let mut report = Self::new("Tuning", format!("Use {}.", best.plan));
        report.note(gain(tuning));
        if let Some(flow) = &tuning.flow {
            report.note(pace(flow));
        }
        if tuning.plain_is_as_good {
            report.note("A plain call or loop is as good: overlapping gains under 5%.");
        }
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
        if let Some(Registering { total, setup, pays_from_runs }) = tuning.registering {
            report.note(format!(
                "With the arrays registered, a run would take {total}, and the set-up {setup}. That pays from {} on the same arrays: give --runs to allow it.",
                count(pays_from_runs, "run")
            ));
        }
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
        report.section("The set-up", Content::Paragraphs(vec![setup(tuning)]));

        let compared = |point: &Candidate| {
            let (predicted, measured) = (point.total, point.measured_us?);
            let error = format!("{:+.1}%", (predicted.micros() / measured - 1.0) * 100.0);
            Some(vec![point.plan.to_string(), predicted.to_string(), micros(measured), error])
        };
        let rows: Vec<_> = tuning.curve.iter().filter_map(compared).collect();
        if !rows.is_empty() {
            report.section(
                "On this GPU, with stand-ins for your kernels and your host work",
                Content::Table(Table::new(["plan", ">predicted", ">measured", ">error"], rows)),
            );
            let real = "To time these plans with your own function, call `lanecast::try_plans`.";
            report.section("Your own function", Content::Paragraphs(vec![real.into()]));
        }
        report
    }
}

fn gain(tuning: &Tuning) -> String {
    let good = match tuning.good_chunks {
        _ if tuning.curve.len() == 1 => String::new(),
        [fewest, most] if fewest == most => {
            " No other chunk count that was tried is within 5%.".into()
        }
        [fewest, most] => format!(" From {fewest} to {most} chunks is within 5%."),
    };
    let (plain, time) = match &tuning.flow {
        Some(flow) => ("a plain loop", flow.plain_loop),
        None => ("one chunk", tuning.serial),
    };
    let best = tuning.best.total;
    format!("{best}, {:.1}x as fast as {plain} ({time}).{good}", time.ratio(best))
}

fn pace(flow: &Flow) -> String {
    let rate = Bandwidth::from_bytes_per_second(flow.bytes_per_second);
    let items = flow.items_per_second;
    let decimals = if items < 100.0 { 2 } else { 0 };
    let size = Bytes::new((flow.bytes_per_second / items).round() as u64);
    format!(
        "{rate} pass, or {items:.decimals$} items of {size} a second. One item takes {} from the source to the sink.",
        flow.latency
    )
}

fn setup(tuning: &Tuning) -> String {
    let setup = tuning.setup;
    match tuning.runs {
        None => format!(
            "The time is that of each `runner.run()`. Making and freeing the runner takes about {setup} more, so keep it. For a job that runs once, give --runs 1."
        ),
        Some(1) => format!("The time includes {setup} to make and free what the plan needs."),
        Some(runs) => format!(
            "The time is the average of {runs} runs, which share the {setup} that it takes to make and free the runner."
        ),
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
