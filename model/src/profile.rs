//! A profile holds the physical parameters of one machine.

mod built_in;
mod cache;
mod check;
pub(crate) mod edit;

mod hosting;
mod link;
mod number;
pub(crate) mod parameters;
mod parts;
mod provenance;
mod system;

pub(crate) use link::PeerWay;
pub use link::{Link, SharedLink};
pub use parts::{Copies, HOST_PAGE, Host, Kernels, MOST_QUEUES, Queues, Staging};
pub use provenance::{Source, SourceKind};
pub use system::{Allocation, Callbacks};

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Gpu, Uncertainty, Version};

/// A machine: its host, its GPUs and the links between them.
///
/// It holds physical parameters, never answers, so that changing one asks a real question.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// The version of the file format.
    version: Version,
    /// A short name.
    pub name: String,
    /// What machine this is.
    pub description: String,
    /// Where the values come from.
    pub source: Source,
    /// The size of the GPUs.
    pub gpu: Gpu,
    /// What each call costs the host.
    pub host: Host,
    /// The hardware queues between streams and engines.
    pub queues: Queues,
    /// The copy engines, and the command stream that small copies use.
    pub copy: Copies,
    /// The host's staging of pageable memory.
    pub staging: Staging,
    /// Kernel launches and the block scheduler.
    pub kernel: Kernels,
    /// Allocating, freeing and pinning memory.
    pub allocation: Allocation,
    /// Host functions in streams.
    pub callback: Callbacks,
    /// Each GPU's own link to the host.
    pub link: Link,
    /// Switches, sockets and host memory: whatever the traffic of several GPUs shares.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub shared: BTreeMap<String, SharedLink>,
    /// How far the values can be trusted.
    pub uncertainty: Uncertainty,
}
