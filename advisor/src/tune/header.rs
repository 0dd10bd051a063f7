//! Writes a plan for `lanecast.hpp`: as lines of C++, or as a file that a built program loads.

use lanecast_model::{Error, Format, Version};
use serde::Serialize;

use super::{
    choices::{Buffering, Order},
    pipeline::Pipeline,
    plan::Plan,
};

/// The fields of the header's `Plan`.
#[derive(Serialize)]
struct PlanFile<'a> {
    version: Version,
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<&'a str>,
    chunk_bytes: u64,
    streams: u32,
    order: Order,
    memory: Buffering,
    graph: bool,
    gpus: u32,
    threads: u32,
}

impl Plan {
    /// The text of the file that `lanecast::load_plan` reads.
    pub fn to_file(&self, pipeline: &Pipeline) -> Result<String, Error> {
        let fields = Format::Toml.write(&PlanFile {
            version: Version,
            job: pipeline.job.as_deref(),
            chunk_bytes: self.chunk_bytes.get(),
            streams: self.buffers,
            order: self.order,
            memory: self.memory,
            graph: self.graph,
            gpus: self.gpus,
            threads: self.threads,
        })?;
        Ok(format!("# For lanecast::load_plan: {self}.\n{fields}"))
    }

    /// The lines whose time was predicted. Only a job that runs once has paid for all of its set-up.
    pub(super) fn to_cpp(self, pipeline: &Pipeline) -> String {
        let arguments = format!("{{{}}}, job, compute", self.cpp_fields().join(", "));
        if pipeline.runs == Some(1) {
            format!("lanecast::run({arguments});")
        } else {
            format!("lanecast::Runner runner({arguments});\nrunner.run();")
        }
    }

    /// Without those at the end that have their defaults.
    fn cpp_fields(self) -> Vec<String> {
        let memory = self.memory.to_string().replace('-', "_");
        let fields = [
            (self.chunk_bytes.get().to_string(), true),
            (self.buffers.to_string(), true),
            (format!("lanecast::Order::{}", self.order), true),
            (format!("lanecast::Memory::{memory}"), self.memory != Buffering::Pinned),
            (self.graph.to_string(), self.graph),
            (self.gpus.to_string(), self.gpus > 1),
            (self.threads.to_string(), self.threads > 0),
        ];
        let needed = fields.iter().rposition(|(_, is_needed)| *is_needed).unwrap_or(0) + 1;
        fields.into_iter().take(needed).map(|(text, _)| text).collect()
    }
}
