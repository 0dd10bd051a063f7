//! These calls allocate, free, pin and unpin declared buffers.

use strum::Display;

use super::stream::StreamId;
use crate::Time;

/// What a [`BufferCall`] does to its buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum BufferAction {
    /// `cudaMalloc` or `cudaMallocHost`, or in a stream `cudaMallocAsync`.
    Allocate,
    /// `cudaFree` or `cudaFreeHost`, or in a stream `cudaFreeAsync`.
    Free,
    /// `cudaHostRegister`.
    Pin,
    /// `cudaHostUnregister`.
    Unpin,
}

impl BufferAction {
    /// Whether it frees or unpins. Outside a stream, that first waits for all of the GPUs' work.
    pub fn releases(self) -> bool {
        match self {
            Self::Allocate | Self::Pin => false,
            Self::Free | Self::Unpin => true,
        }
    }
}

/// A call that allocates, frees, pins or unpins a declared buffer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BufferCall {
    pub action: BufferAction,
    pub buffer: String,
    /// The stream that orders it, if it goes through a GPU's memory pool.
    pub stream: Option<StreamId>,
    /// What it took in a trace, apart from any wait for the GPUs. This replaces the profile's cost.
    pub time: Option<Time>,
}

impl BufferCall {
    pub fn new(action: BufferAction, buffer: impl Into<String>) -> Self {
        Self { action, buffer: buffer.into(), stream: None, time: None }
    }

    pub fn in_stream(self, stream: u32) -> Self {
        Self { stream: Some(StreamId(stream)), ..self }
    }
}
