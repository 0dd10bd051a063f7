//! Groups of options that several commands take.

mod machine;
mod pictures;
mod pipeline;
mod program;
mod rounds;

pub use machine::MachineOptions;
pub use pictures::PictureOptions;
pub use pipeline::{PipelineOptions, SearchOptions};
pub use program::{Program, ProgramOptions, TraceOptions};
pub use rounds::{RoundOptions, named_schedules};
