//! Words the plan for a model's weights, and what other amounts of memory would give.

use lanecast_advisor::{Bound, Offloading, Placement, Resident};
use lanecast_model::Profile;

use crate::{
    Content, Reach, Report,
    chart::{BarGroup, BarPoint, Bars},
    table::{Table, cells},
    text::count,
};

impl Report {
    pub fn of_offloading(offloading: &Offloading, profile: &Profile) -> Self {
        let Offloading { best, all_resident, lower_bound, cap_bytes, .. } = offloading;
        let mut report = Self::new("Offloading", verdict(best));
        let against = match best.buffers {
            0 => String::new(),
            _ => format!(", against {all_resident} with all layers resident"),
        };
        report.note(format!("{} a pass{against}. {}", best.pass, bound(best)));
        report.note(format!(
            "Needs {} of the {cap_bytes} on the GPU, and {} pinned. {}",
            best.device_bytes,
            best.pinned_bytes,
            enough(offloading)
        ));
        report.rest_on(profile, best.interval);
        report.section(Reach::Brief, "Time by device memory", Content::Bars(curve(offloading)));
        let plans = Content::Table(plans(offloading));
        report.section(Reach::Page, "The best plan for each amount", plans);
        if best.buffers > 0 {
            report.detail(format!("No plan under the cap takes less than {lower_bound}."));
            let options =
                format!("--resident {} --buffers {}", Resident::of(&best.resident), best.buffers);
            let ring = "Copy the other layers from pinned memory on a second stream, into the buffers in turn. Issue each copy right after the layer that last had its buffer, also into the next pass. In PyTorch, `lanecast.torch.offload` does all that.";
            report.section(
                Reach::Brief,
                "The plan, with layers counted from 0",
                Content::Code(options),
            );
            report.section(Reach::FullText, "To run it", Content::Paragraphs(vec![ring.into()]));
        }
        report
    }
}

fn verdict(best: &Placement) -> String {
    let ring = format!("{} of {}", count(best.buffers, "buffer"), best.buffer_bytes);
    match (best.buffers, best.resident.len()) {
        (0, _) => "Keep every layer on the GPU.".into(),
        (_, 0) => format!("Stream every layer through {ring}."),
        (_, resident) => format!(
            "Keep {} on the GPU, and stream the others through {ring}.",
            count(resident, "layer")
        ),
    }
}

fn bound(best: &Placement) -> String {
    match best.bound {
        Bound::Link => format!("Bound by the link, which copies {} in each pass.", best.streamed_bytes),
        Bound::Gpu => "Bound by the GPU's own work.".into(),
        Bound::Host => "Bound by the host, which takes longer to issue the layers than they run.".into(),
        Bound::Buffers => "Bound by the buffers: the link waits for a free one, and the GPU then waits for the link.".into(),
    }
}

fn enough(offloading: &Offloading) -> String {
    match &offloading.enough {
        Some(enough) => format!(
            "The least memory that costs under 5% is {} MiB.",
            enough.device_bytes.whole_mib()
        ),
        None => "With these choices, every plan costs over 5%.".into(),
    }
}

fn curve(offloading: &Offloading) -> Bars {
    let bar = |plan: &Placement| {
        let marks = [(Some(&offloading.best), "best"), (offloading.enough.as_ref(), "enough")];
        BarPoint {
            mark: marks.into_iter().find(|(marked, _)| *marked == Some(plan)).map(|(_, word)| word),
            detail: format!("{plan}."),
            ..BarPoint::new(plan.device_bytes.to_string(), plan.pass, plan.interval)
        }
    };
    let points = offloading.curve.iter().map(bar).collect();
    Bars { key: "device memory".into(), groups: vec![BarGroup { name: String::new(), points }] }
}

fn plans(offloading: &Offloading) -> Table {
    let row = |plan: &Placement| {
        cells![
            plan.device_bytes,
            plan.pass,
            plan.interval,
            plan.to_string(),
            plan.bound.to_string()
        ]
    };
    let titles = ["device memory", "time", "90% interval", "plan", "bound by"];
    Table::new(titles, offloading.curve.iter().map(row))
}
