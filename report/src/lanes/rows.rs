//! Names the rows of a simulated run, and puts them in order.

use lanecast_model::{Schedule, StreamId, Unit};

/// In the order in which they are shown.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RowKey {
    Steady,
    Thread(usize),
    Callbacks,
    Unit(u32, Unit),
    Link(String),
    Stream(u32, StreamId),
}

impl RowKey {
    /// In a job, the SMs of all ranks come first, above each other. Then come the other rows, rank by rank.
    pub(super) fn section(&self, schedule: &Schedule) -> (u8, Option<u32>) {
        match (self, self.rank(schedule)) {
            _ if !schedule.is_job() => (0, None),
            (Self::Steady | Self::Unit(_, Unit::Sms), rank) => (0, rank),
            (_, Some(rank)) => (1, Some(rank)),
            (_, None) => (2, None),
        }
    }

    /// `shown` gives the number by which a reader knows a stream.
    pub(super) fn name(&self, schedule: &Schedule, shown: &dyn Fn(StreamId) -> u32) -> String {
        match *self {
            Self::Steady => "steady stretch".into(),
            Self::Thread(thread) => schedule.name_of_thread(thread),
            Self::Callbacks => Unit::Callbacks.to_string(),
            Self::Unit(device, unit) => format!("{} {unit}", schedule.name_of_gpu(device)),
            Self::Link(ref name) => format!("{name} load"),
            Self::Stream(device, stream) => {
                format!("{} stream {}", schedule.name_of_gpu(device), shown(stream))
            }
        }
    }

    fn rank(&self, schedule: &Schedule) -> Option<u32> {
        let rank = match *self {
            Self::Thread(thread) => schedule.rank_of_thread(thread),
            Self::Unit(device, _) | Self::Stream(device, _) => schedule.rank_of_device(device),
            Self::Steady | Self::Callbacks | Self::Link(_) => None,
        };
        rank.filter(|_| schedule.is_job()).map(|rank| rank.rank)
    }
}
