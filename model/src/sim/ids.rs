//! The parts of the machine refer to each other's things by these numbers.

use index_vec::define_index_type;

define_index_type! { pub(super) struct EngineId = u32; }
define_index_type! { pub(super) struct FeederId = u32; }
define_index_type! { pub(super) struct GpuId = u16; }
define_index_type! { pub(super) struct LaunchId = u32; }
define_index_type! { pub(super) struct MeetingId = u32; }
define_index_type! { pub(super) struct PoolId = u32; }
define_index_type! { pub(super) struct QueueId = u32; }
define_index_type! { pub(super) struct RouteId = u32; }
define_index_type! { pub(super) struct SegmentId = u32; }
define_index_type! { pub(super) struct TaskId = u32; }
define_index_type! { pub(super) struct WaveId = u32; }

/// A task's position in the order of issue, which is also its index on the timeline.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Serial(pub(super) u64);

/// A reference to a task that stays safe to hold after the task has ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket {
    pub(super) serial: Serial,
    pub(super) task: TaskId,
}
