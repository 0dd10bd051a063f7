//! A chunk has a part of each array, and each takes its own way to the GPU or back.

use lanecast_model::Bytes;

use super::{
    arrays::{Array, Place},
    choices::Buffering,
    pipeline::Pipeline,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Input,
    Output,
}

pub(super) const SIDES: [Side; 2] = [Side::Input, Side::Output];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// No copy crosses the link.
    Uncopied,
    /// One copy, straight from or to pinned memory.
    Direct,
    /// The driver stages it.
    Pageable,
    /// The program stages it through a pinned buffer of the slot's.
    Staged,
}

/// One array's part of a chunk, and the way that it takes under a plan.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub(super) array: Array,
    pub(super) route: Route,
}

impl Place {
    fn route(self, memory: Buffering) -> Route {
        match (self, memory) {
            (Self::File | Self::Stream, _) => Route::Staged,
            (Self::Device, _) | (_, Buffering::ZeroCopy) => Route::Uncopied,
            (Self::Pinned, _) | (_, Buffering::Pinned) => Route::Direct,
            (_, Buffering::Pageable) => Route::Pageable,
            (Self::Ordinary, Buffering::Registered) => Route::Direct,
            (_, Buffering::Staged | Buffering::Registered) => Route::Staged,
        }
    }
}

impl Pipeline {
    /// Whether the file says that any array lies in one of `places`.
    pub(super) fn has_arrays_in(&self, places: &[Place]) -> bool {
        self.inputs.iter().chain(&self.outputs).any(|array| places.contains(&array.memory))
    }

    pub(super) fn has_unpinned_arrays(&self) -> bool {
        self.has_arrays_in(&[Place::Ordinary, Place::Mapped, Place::File, Place::Stream])
    }

    /// What a plain call would use. If the file does not tell, that is as `assumed`.
    pub(super) fn own_memory(&self, assumed: Buffering) -> Buffering {
        if self.has_unpinned_arrays() { Buffering::Pageable } else { assumed }
    }

    /// Whether the host reads or writes this side on a thread of its own.
    pub(super) fn has_thread_for(&self, side: Side) -> bool {
        self.arrays(side).iter().any(|array| matches!(array.memory, Place::File | Place::Stream))
    }

    pub(super) fn is_streamed(&self) -> bool {
        SIDES.into_iter().any(|side| self.has_thread_for(side))
    }

    /// The parts of a chunk with `bytes` of the divided data. Data that the file does not describe
    /// is one array, which lies wherever the plan wants it.
    pub(super) fn parts(&self, side: Side, bytes: Bytes, memory: Buffering) -> Vec<Part> {
        let share = self.share(bytes)[side as usize];
        let mut arrays = self.arrays(side).to_vec();
        let described: u128 = arrays.iter().map(|array| u128::from(array.bytes.get())).sum();
        for array in &mut arrays {
            let own = u128::from(share.get()) * u128::from(array.bytes.get()) / described.max(1);
            array.bytes = Bytes::new(own as u64);
        }
        if described == 0 {
            arrays.push(Array::new(share, Place::Ordinary));
        }
        let route = |array: Array| match array.memory.route(memory) {
            Route::Pageable if array.selected => Route::Staged,
            route @ (Route::Uncopied | Route::Direct | Route::Pageable | Route::Staged) => route,
        };
        let mut parts =
            Vec::from_iter(arrays.into_iter().map(|array| Part { array, route: route(array) }));
        if side == Side::Output {
            // The host combines it from a pinned buffer.
            let array = Array::new(self.reduced, Place::Pinned);
            parts.push(Part { array, route: Route::Staged });
        }
        parts.retain(|part| part.array.selected || !part.array.bytes.is_zero());
        parts
    }

    /// Those of both sides.
    pub(super) fn all_parts(&self, bytes: Bytes, memory: Buffering) -> impl Iterator<Item = Part> {
        SIDES.into_iter().flat_map(move |side| self.parts(side, bytes, memory))
    }

    /// All that crosses the link in one direction, apart from halos and what is reduced.
    pub(super) fn crossing(&self, side: Side) -> Bytes {
        let parts = self.parts(side, self.divided(), Buffering::Pinned);
        let all = [self.input, self.output][side as usize];
        all - bytes_of(parts, |part| part.array.memory == Place::Device)
    }

    fn arrays(&self, side: Side) -> &[Array] {
        match side {
            Side::Input => &self.inputs,
            Side::Output => &self.outputs,
        }
    }
}

pub(super) fn bytes_of(
    parts: impl IntoIterator<Item = Part>,
    counts: impl Fn(&Part) -> bool,
) -> Bytes {
    parts.into_iter().filter(counts).map(|part| part.array.bytes).sum()
}

pub(super) fn is_staged(part: &Part) -> bool {
    part.route == Route::Staged
}
