//! `offload` plans a model that does not fit the GPU.

use clap::Args;
use lanecast_advisor::{Choices, Offloading, Resident};
use lanecast_model::{Bytes, Profile, TimedOn};
use lanecast_report::Report;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Answer, Error, Observer,
    layers::{note_on_precision, read_layers, timing_of},
    machine::Machine,
    pictures::Pictures,
    values::{Destination, Input, parsed},
    workflow::Workflow,
};

/// What [`offload()`] is asked.
#[derive(Debug, Clone, Default, Args, Serialize, Deserialize, JsonSchema)]
#[command(after_help = "\
Examples:
  lanecast offload layers.toml --profile h200 --device-memory 5GiB
  lanecast offload layers.toml --profile h200 --resident 0,3,6 --buffers 2 --emit plan.toml")]
#[serde(default)]
pub struct Offload {
    /// A layer file
    #[serde(skip_serializing)]
    pub layers: Input,
    /// The most memory to use on the GPU [default: all]
    #[arg(long, value_name = "SIZE")]
    pub device_memory: Option<Bytes>,
    /// The layers that stay on the GPU, counted from 0, such as 0,3,6-9 or none [default: the best]
    #[arg(long, value_name = "LAYERS")]
    #[serde(deserialize_with = "parsed")]
    pub resident: Option<Resident>,
    /// The buffers through which the other layers stream [default: the best]
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "parsed")]
    pub buffers: Option<u32>,
    /// Write a few passes of the plan as a schedule
    #[arg(long, value_name = "FILE")]
    pub emit: Option<Destination>,
    #[command(flatten)]
    #[serde(flatten)]
    pub machine: Machine,
    #[command(flatten)]
    #[serde(flatten)]
    pub pictures: Pictures,
}

/// Chooses the layers that stay on the GPU under a cap, and the buffers for the others.
pub fn offload(request: &Offload, observer: &dyn Observer) -> Result<Answer<Offloading>, Error> {
    Workflow::run(request, observer, |workflow| {
        let emit = workflow.files.claim_optional(&request.emit)?;
        workflow.claim_pictures(&request.pictures)?;
        let document = workflow.files.read(&request.layers, "layers")?;
        let mut layers = read_layers(&document, workflow)?;
        let base = request.machine.base(None, workflow)?;
        let variant = request.machine.overridden(&base)?;
        variant.check_ranks(None)?;
        let profile = variant.machine();
        let keeps_times = request.machine.keep_kernel_times;
        let (timed_on, note) = timing_of(&mut layers, &base)
            .map_or((TimedOn::Unnamed, None), |timing| {
                timing.towards(&base, &profile, keeps_times)
            });
        workflow.warn(note.into_iter().chain(note_on_precision(&layers, &profile)));

        workflow.begin("searching")?;
        let Offload { device_memory, buffers, .. } = *request;
        let choices = Choices { device_memory, buffers, resident: request.resident.clone() };
        let offloading = lanecast_advisor::offload(&layers, &choices, &variant, &timed_on)
            .map_err(|mistake| document.blame(&mistake))?;
        workflow.warn(notes_on_memory(device_memory, &offloading, &profile));
        if let Some(file) = emit {
            workflow.warn(file.write_schedule(offloading.schedule.clone())?);
        }
        let report = Report::of_offloading(&offloading, &profile);
        workflow.show(offloading.schedule.clone(), profile);
        workflow.answer(offloading, report)
    })
}

fn notes_on_memory(cap: Option<Bytes>, offloading: &Offloading, profile: &Profile) -> Vec<String> {
    let (on_gpu, on_host, pinned) =
        (profile.gpu.memory, profile.host.memory, offloading.best.pinned_bytes);
    let mut notes = Vec::new();
    if cap.is_some_and(|cap| cap > on_gpu) {
        notes.push(format!("The cap is more than the GPU has, so the plan keeps to its {on_gpu}."));
    }
    if pinned > on_host {
        notes.push(format!(
            "The layers that stream do not fit the host: they take {pinned}, and `host.memory` is {on_host}. The time is that of a host with enough."
        ));
    }
    notes
}
