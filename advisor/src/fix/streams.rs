//! Moves work out of the legacy default stream.

use lanecast_model::{Schedule, StreamId};

use super::edit::{edited, unused_streams};

pub(super) fn leave_default(schedule: &Schedule) -> Schedule {
    if schedule.walk().all(|(_, op)| op.stream() != Some(StreamId::DEFAULT)) {
        return schedule.clone();
    }
    let own = unused_streams(schedule).next().expect("stream numbers outlast a schedule");
    let changed = edited(schedule, |_, op| {
        if op.stream() == Some(StreamId::DEFAULT) {
            op.move_to(own.id);
        }
    });
    changed.with_stream(own.on_device(schedule.stream(StreamId::DEFAULT).device))
}
