//! Says why a trace could not be imported.

/// Why a trace could not be imported.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the trace: {0}")]
    Io(#[from] std::io::Error),
    /// The file ends before the trace does.
    #[error("the trace is cut short; let the profiler finish writing it, or copy it again")]
    CutShort,
    /// The file is something else, or is damaged.
    #[error("not a PyTorch profiler trace, a JAX trace or an Nsight Systems SQLite export: {0}")]
    Foreign(String),
    /// The file is Nsight Systems' own report, whose format is not public.
    #[error("this is an Nsight Systems report; export it first: nsys export --type sqlite {0:?}")]
    NeedsExport(std::path::PathBuf),
    /// The trace, or the part that was chosen, holds nothing that can be modelled.
    #[error("{0}")]
    NothingToModel(String),
    /// The program is beyond lanecast's limits.
    #[error("{0}; choose a part of the trace")]
    TooLarge(#[from] lanecast_model::Error),
    /// The file is a trace, and its JSON is not valid.
    #[error(
        "the profiler wrote broken JSON: {0}; mend it there, or record again without with_stack and record_shapes"
    )]
    BrokenJson(String),
    /// The file is of a known kind that is not read.
    #[error("this is {0}")]
    OtherKind(&'static str),
    /// The traces are not the ranks of one job, or lack the one that was chosen.
    #[error("{0}")]
    NoJob(String),
    /// One of a folder's files is at fault.
    #[error("{0}: {1}")]
    InFile(String, Box<Error>),
}
