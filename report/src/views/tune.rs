//! Words the best plan, and the curve around it.

use lanecast_advisor::{Buffering, Candidate, Flow, Plan, Registering, Tuning};
use lanecast_model::{Bandwidth, Bytes, Framework, Profile, Time};

use crate::{
    Content, Reach, Report,
    chart::{BarGroup, BarPoint, Bars},
    table::{Cell, Table, cells},
    text::count,
};

const PIPELINE: &str = "run = lanecast.torch.pipeline(model, x)\ny = run(x)";

impl Report {
    /// The best way to run a pipeline that is written with `framework`, and the curve around it.
    pub fn of_tuning(tuning: &Tuning, profile: &Profile, framework: Framework) -> Self {
        let mut report = Self::new("Tuning", format!("Use {}.", tuning.best.plan));
        report.notes.main = notes(tuning);
        report.notes.details = tuning.assumptions.clone();
        report.rest_on(profile, tuning.interval);
        report.section(Reach::Brief, "Time by chunk size", Content::Bars(curve(tuning)));
        report.section(Reach::Page, "The best plan for each size", Content::Table(plans(tuning)));
        if framework == Framework::PyTorch {
            let heading =
                "In PyTorch, this times your model at several sizes, and runs the best plan";
            report.section(Reach::Brief, heading, Content::Code(PIPELINE.into()));
        } else {
            let heading = "In C++, with the header that `lanecast header` prints";
            report.section(Reach::Brief, heading, Content::Code(tuning.call.clone()));
            report.section(Reach::Brief, "", Content::Paragraphs(vec![setup(tuning)]));
        }
        report.show_measured(&tuning.curve);
        report
    }

    fn show_measured(&mut self, curve: &[Candidate]) {
        let compared = |point: &Candidate| {
            let measured = Time::from_micros(point.measured_us?);
            let error = Cell::error((point.total.ratio(measured) - 1.0) * 100.0);
            Some(cells![point.plan.to_string(), point.total, measured, error])
        };
        let rows: Vec<_> = curve.iter().filter_map(compared).collect();
        if !rows.is_empty() {
            self.section(
                Reach::Brief,
                "On this GPU, with stand-ins for your kernels and your host work",
                Content::Table(Table::new(["plan", "predicted", "measured", "error"], rows)),
            );
            self.detail("To time these plans with your own function, call `lanecast::try_plans`.");
        }
    }
}

/// The weightiest first.
fn notes(tuning: &Tuning) -> Vec<String> {
    let best = &tuning.best;
    let plain = tuning
        .plain_is_as_good
        .then(|| "A plain call or loop is as good: overlapping gains under 5%.".into());
    let settle = tuning.next_sample.map(|size| {
        let exact = size.get();
        format!("To settle the choice, time the kernels on one chunk of {size}, and add --sample {exact}=TIME.")
    });
    let register = tuning.registering.map(|Registering { total, setup, pays_from_runs }| {
        format!(
            "With the arrays registered, a run would take {total}, and the set-up {setup}. That pays from {} on the same arrays: give --runs to allow it.",
            count(pays_from_runs, "run")
        )
    });
    let memory =
        format!("Needs {} of device memory and {} pinned.", best.device_bytes, best.pinned_bytes);
    let busiest = tuning
        .usage
        .first()
        .map(|part| format!(" Busiest: {}, {:.0}% of the time.", part.resource, part.busy_percent));
    let limit = format!(
        "The hardware allows no less than {}.{}",
        tuning.lower_bound,
        busiest.unwrap_or_default()
    );
    let flow = tuning.flow.as_ref().map(pace);
    let all = [Some(gain(tuning)), plain, flow, settle, register, Some(memory), Some(limit)];
    all.into_iter().flatten().collect()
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
        None => ("copying it whole", tuning.serial),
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
            "Keep the runner, as making it takes {setup} more. For a job that runs once, give --runs 1."
        ),
        Some(1) => format!("The time includes {setup} to make and free what the plan needs."),
        Some(runs) => format!(
            "The time is the average of {runs} runs, which share the {setup} that it takes to make and free the runner."
        ),
    }
}

fn curve(tuning: &Tuning) -> Bars {
    let bar = |candidate: &Candidate| {
        let name = label(&candidate.plan, &tuning.best.plan);
        BarPoint {
            measured: candidate.measured_us,
            mark: (candidate.plan == tuning.best.plan).then_some("best"),
            detail: format!("{}.", candidate.plan),
            ..BarPoint::new(name, candidate.total, candidate.interval)
        }
    };
    let points = tuning.curve.iter().map(bar).collect();
    Bars { key: "chunks × size".into(), groups: vec![BarGroup { name: String::new(), points }] }
}

/// It names what sets `plan` apart from the `best`, as that may be why it is quick.
fn label(plan: &Plan, best: &Plan) -> String {
    let mut label = format!("{} × {}", plan.chunks, plan.chunk_bytes);
    if plan.memory != best.memory || plan.memory == Buffering::ZeroCopy {
        label += &format!(", {}", plan.memory);
    }
    if plan.graph {
        label += ", graph";
    }
    if plan.gpus > 1 {
        label += &format!(", {} GPUs", plan.gpus);
    }
    label
}

fn plans(tuning: &Tuning) -> Table {
    let row = |candidate: &Candidate| {
        let Candidate { plan, total, interval, device_bytes, .. } = *candidate;
        let excess = (total.ratio(tuning.best.total) - 1.0) * 100.0;
        let excess = Cell::number(format!("{excess:+.1}%"), excess);
        cells![plan.to_string(), total, excess, interval, device_bytes]
    };
    let titles = ["plan", "time", "over the best", "90% interval", "device memory"];
    Table::new(titles, tuning.curve.iter().map(row))
}
