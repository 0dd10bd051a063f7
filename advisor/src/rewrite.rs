//! A rewrite is a change that could cure a program. Findings and `--rewrite` make them in the same way.

use lanecast_model::keywords;

keywords! {
    /// A change that a programmer could make, to a program or to its machine.
    ///
    /// None names a position in a schedule, so each can be made on top of any others.
    pub enum Rewrite as "rewrite" {
        /// All host memory is pinned. The host still waits for the data that it goes on to use.
        Pinned,
        /// Runs of launches become graphs, and the host's time to dispatch them goes.
        Graph,
        /// Input copies move to a stream of their own, and run ahead into two buffers.
        Prefetch,
        /// As `prefetch`, and output copies leave from two buffers on a third stream.
        Overlap,
        /// Small copies that follow each other become one.
        MergeCopies,
        /// Small copies that follow each other become one batched call, and their data stays in place.
        BatchCopies,
        /// A batched call becomes one call for each piece.
        SplitBatches,
        /// A batched call, or small copies that follow each other, become one kernel.
        BlocksByKernel,
        /// Small copies that wait behind large ones become kernels.
        CopyByKernel,
        /// The legacy default stream's work gets a stream of its own.
        OwnStream,
        /// All the calls for one chunk are issued before those for the next.
        DepthFirst,
        /// The streams take turns, one call each.
        BreadthFirst,
        /// In a trace, results are read at the end, and not waited for one by one.
        DeferReads,
        /// The waits whose results the host does not use go.
        DropSyncs,
        /// Memory is allocated or pinned once, and kept.
        ReuseBuffers,
        /// Code is loaded and compiled before the run.
        WarmUp,
        /// The loader has each batch ready when it is asked for.
        ReadyData,
        /// Grids with a thin last wave are spread over whole waves.
        WholeWaves,
        /// The GPU gets as many hardware queues as CUDA allows.
        MoreQueues,
        /// The machine has no shared links.
        OwnLinks,
        /// Reading from the host sends no requests the other way.
        IndependentDirections,
    }
}

/// Rewrites are made in this order, since each stage makes way for the next.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    HostWork,
    Memory,
    /// What a batch costs depends on its memory.
    Loading,
    Waits,
    Operations,
    Streams,
    Order,
    Capture,
    Machine,
}

impl Rewrite {
    /// Whether it changes the profile, and not the schedule.
    pub fn changes_machine(self) -> bool {
        self.stage() == Stage::Machine
    }

    pub(crate) fn stage(self) -> Stage {
        match self {
            Self::WarmUp | Self::ReuseBuffers => Stage::HostWork,
            Self::ReadyData => Stage::Loading,
            Self::Pinned => Stage::Memory,
            Self::DeferReads | Self::DropSyncs => Stage::Waits,
            Self::MergeCopies
            | Self::BatchCopies
            | Self::SplitBatches
            | Self::BlocksByKernel
            | Self::CopyByKernel
            | Self::WholeWaves
            | Self::OwnStream => Stage::Operations,
            Self::Prefetch | Self::Overlap => Stage::Streams,
            Self::DepthFirst | Self::BreadthFirst => Stage::Order,
            Self::Graph => Stage::Capture,
            Self::MoreQueues | Self::OwnLinks | Self::IndependentDirections => Stage::Machine,
        }
    }

    /// The part of the profile without which there would be no fault to cure.
    pub(crate) fn rests_on(self) -> Option<&'static str> {
        let keys = [
            (Self::WholeWaves, "gpu.sms"),
            (Self::MoreQueues, "queues.count"),
            (Self::OwnLinks, "shared"),
            (Self::IndependentDirections, "link.read_weight"),
        ];
        keys.into_iter().find(|&(rewrite, _)| rewrite == self).map(|(_, key)| key)
    }
}
