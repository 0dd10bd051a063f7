//! These numbers take the place of a schedule's names.

use index_vec::define_index_type;

define_index_type! { pub struct BufferId = u32; }
define_index_type! { pub struct CallId = u32; }
define_index_type! { pub struct EventId = u32; }
define_index_type! { pub struct GraphId = u32; }
define_index_type! { pub struct LaneId = u32; }
define_index_type! { pub struct SemaphoreId = u32; }
define_index_type! { pub struct ThreadId = u32; }

impl ThreadId {
    /// The thread whose final synchronisation ends a run.
    pub const MAIN: Self = Self::from_raw_unchecked(0);
}
define_index_type! { pub(crate) struct GroupId = u32; }
