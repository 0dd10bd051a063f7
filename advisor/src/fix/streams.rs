//! Moves work out of the legacy default stream.

use lanecast_model::{Schedule, StreamId, internal::stream_mut};

use super::edit::unused_streams;

pub(super) fn leave_default(schedule: &mut Schedule) {
    let Some(own) = unused_streams(schedule).next() else { return };
    schedule.edit(|_, op| {
        if let Some(stream) = stream_mut(op)
            && *stream == StreamId::DEFAULT
        {
            *stream = own.id;
        }
    });
    schedule.streams.push(own.on_device(schedule.stream(StreamId::DEFAULT).device));
}
