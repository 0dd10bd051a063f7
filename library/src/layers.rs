//! Reads a layer file, and finds the machine that it was timed on.

use lanecast_advisor::Layers;
use lanecast_model::Profile;

use crate::{Error, files::Document, kernel_notes, timed_on::Timing, workflow::Workflow};

pub(crate) fn read_layers(document: &Document, workflow: &mut Workflow) -> Result<Layers, Error> {
    let layers = document.layers()?;
    let ops = layers.layers.iter().flat_map(|layer| &layer.kernels);
    workflow.warn(kernel_notes::on_uncosted_operators(ops));
    Ok(layers)
}

/// None if nothing was timed, as every kernel is costed from its shape.
pub(crate) fn timing_of(layers: &mut Layers, profile: &Profile) -> Option<Timing> {
    let timing =
        Timing::identify(&layers.recorded_on, &mut layers.recorded_machine, false, profile);
    layers.has_times().then_some(timing)
}

pub(crate) fn note_on_precision(layers: &Layers, profile: &Profile) -> Option<String> {
    kernel_notes::on_precision(layers.precision?, &profile.gpu)
}
