//! A layout says which weights stream, and through how many buffers.

use lanecast_model::Bytes;

use super::pass::Pass;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Layout {
    /// By layer. Only a layer with weights of its own is ever marked.
    pub(super) streamed: Vec<bool>,
    /// Each holds the largest layer that streams.
    pub(super) buffers: u32,
}

impl Layout {
    pub(super) fn all_resident(pass: &Pass) -> Self {
        Self { streamed: vec![false; pass.layers.len()], buffers: 0 }
    }

    /// The one in which those layers stream that `streams` picks by their number and size.
    pub(super) fn of(
        pass: &Pass,
        buffers: u32,
        mut streams: impl FnMut(usize, Bytes) -> bool,
    ) -> Self {
        let mut layout = Self { buffers, ..Self::all_resident(pass) };
        pass.owners().for_each(|(number, size)| layout.streamed[number] = streams(number, size));
        layout
    }

    fn streamed_sizes(&self, pass: &Pass) -> impl Iterator<Item = Bytes> {
        let layers = pass.layers.iter().zip(&self.streamed);
        layers.filter(|(_, streams)| **streams).map(|(layer, _)| layer.weights)
    }

    pub(super) fn buffer_bytes(&self, pass: &Pass) -> Bytes {
        self.streamed_sizes(pass).max().unwrap_or_default()
    }

    pub(super) fn pinned_bytes(&self, pass: &Pass) -> Bytes {
        self.streamed_sizes(pass).sum()
    }

    pub(super) fn resident_bytes(&self, pass: &Pass) -> Bytes {
        pass.owners().filter(|&(number, _)| !self.streamed[number]).map(|(_, size)| size).sum()
    }

    pub(super) fn device_bytes(&self, pass: &Pass) -> Bytes {
        pass.activations + self.resident_bytes(pass) + self.buffer_bytes(pass) * self.buffers.into()
    }

    /// What crosses the link in each pass.
    pub(super) fn copied_bytes(&self, pass: &Pass) -> Bytes {
        pass.fills(&self.streamed).iter().map(|fill| pass.layers[fill.first].weights).sum()
    }
}
