//! Times that no run of a plan can beat.

use lanecast_model::{Profile, Time};

use super::{Buffering, Pipeline, Plan};

/// The time that the links, the engines and the SMs need for the work itself.
pub(super) fn of_hardware(pipeline: &Pipeline, plan: &Plan, profile: &Profile) -> Time {
    let [input, compute, output] = stages(pipeline, profile);
    let link = &profile.link;
    let on_one_gpu = if plan.memory == Buffering::ZeroCopy {
        input.max(output).scaled(1.0 / link.zero_copy_efficiency).max(compute)
    } else {
        let requests = (pipeline.input / link.d2h())
            .scaled(link.read_requests / link.cached_d2h_gain.max(1.0));
        match profile.copy.engines {
            0 => input + compute + output,
            1 => compute.max(input + output),
            _ => compute.max(input).max(output + requests),
        }
    };
    on_one_gpu.scaled(1.0 / f64::from(plan.gpus))
}

/// As [`of_hardware`], and also the time of the host's calls and of the chunks in one slot.
pub(super) fn of_plan(pipeline: &Pipeline, plan: &Plan, profile: &Profile) -> Time {
    let has_copies = plan.memory != Buffering::ZeroCopy;
    let copies = [pipeline.input, pipeline.output]
        .iter()
        .filter(|bytes| has_copies && !bytes.is_zero())
        .count() as u64;
    let calls = profile.host.copy * copies + profile.host.kernel * pipeline.kernels.into();
    let host = if plan.graph { Time::ZERO } else { (calls + pipeline.host_time) * plan.chunks };

    let [input, compute, output] = stages(pipeline, profile);
    let whole_chunks = pipeline.divided().get() / plan.chunk_bytes.get();
    let in_series =
        if plan.order == super::Order::Stages { 1 } else { whole_chunks.div_ceil(plan.slots()) };
    let share = in_series as f64 * plan.chunk_bytes.get() as f64 / pipeline.divided().get() as f64;
    let slot = if has_copies { (input + compute + output).scaled(share) } else { Time::ZERO };
    of_hardware(pipeline, plan, profile).max(host).max(slot)
}

/// The least time of each stage over all the data.
fn stages(pipeline: &Pipeline, profile: &Profile) -> [Time; 3] {
    let link = &profile.link;
    let output = (pipeline.output / link.d2h()).scaled(1.0 / link.cached_d2h_gain.max(1.0));
    // The blocks of a grid with a partial wave could be packed more tightly than they are alone.
    let filled = super::build::waves(pipeline, profile).map_or(1.0, |waves| waves / waves.ceil());
    [
        pipeline.input / link.h2d(),
        (pipeline.kernel_time * pipeline.kernels.into()).scaled(filled),
        output,
    ]
}
