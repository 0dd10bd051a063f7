//! A request's options as the command line writes them, for the reader of a page.

use std::fmt::Display;

use lanecast_advisor::{Rewrite, Search};
use lanecast_traces::Overhead;

use crate::{job::Job, machine::Machine, tracing::Tracing};

/// Those that bear on the answer. Where it is written does not.
#[derive(Default)]
pub(crate) struct Options {
    words: Vec<String>,
}

impl Options {
    /// Adds an option with its `values`, if it has any.
    pub(crate) fn with(
        mut self,
        name: &str,
        values: impl IntoIterator<Item = impl Display>,
    ) -> Self {
        let values: Vec<String> = values.into_iter().map(|value| value.to_string()).collect();
        if !values.is_empty() {
            self.words.push(format!("--{name} {}", values.join(",")));
        }
        self
    }

    /// The same for sizes and times, which are typed without a space.
    pub(crate) fn amounts(
        self,
        name: &str,
        values: impl IntoIterator<Item = impl Display>,
    ) -> Self {
        self.with(name, values.into_iter().map(|value| value.to_string().replace(' ', "")))
    }

    /// Adds the option once for each of its `values`.
    pub(crate) fn repeated(self, name: &str, values: impl IntoIterator<Item = String>) -> Self {
        values.into_iter().fold(self, |options, value| options.with(name, [value]))
    }

    pub(crate) fn flag(mut self, name: &str, is_given: bool) -> Self {
        self.words.extend(is_given.then(|| format!("--{name}")));
        self
    }

    pub(crate) fn rewrites(self, rewrites: &[Rewrite]) -> Self {
        self.with("rewrite", rewrites)
    }

    pub(crate) fn machine(self, Machine { profile, set, keep_kernel_times }: &Machine) -> Self {
        let assignments = set.iter().map(|(key, value)| format!("{key}={value}"));
        self.with("profile", profile)
            .repeated("set", assignments)
            .flag("keep-kernel-times", *keep_kernel_times)
    }

    pub(crate) fn tracing(self, Tracing { part, overhead }: &Tracing) -> Self {
        let wall_time = if let Overhead::WallTime(time) = overhead { Some(time) } else { None };
        self.with("device", part.device)
            .with("range", &part.range)
            .amounts(
                "time-range",
                part.time.iter().map(|time| format!("{}..{}", time.start, time.end)),
            )
            .amounts("wall-time", wall_time)
            .flag("as-recorded", *overhead == Overhead::Kept)
    }

    pub(crate) fn job(self, job: &Job) -> Self {
        let samples =
            job.samples.iter().map(|sample| format!("{}={}", sample.input, sample.kernel_time));
        self.amounts("input", job.input)
            .amounts("output", job.output)
            .amounts("kernel-time", job.kernel_time)
            .amounts("sample", samples)
            .with("recorded-on", &job.recorded_on)
            .amounts("issue-time", job.issue_time)
            .amounts("halo", job.halo)
            .amounts("kernel-fixed", job.kernel_fixed)
            .with("kernels", job.kernels)
            .with("blocks", job.blocks)
            .with("threads", job.threads)
            .amounts("host-time", job.host_time)
            .amounts("resident", job.resident)
            .amounts("align", job.align)
            .with("prefer", job.prefer)
            .amounts("device-memory", job.device_memory)
            .amounts("pinned-memory", job.pinned_memory)
    }

    pub(crate) fn search(self, search: &Search) -> Self {
        self.with("chunks", &search.chunks)
            .amounts("chunk-size", &search.chunk_sizes)
            .with("streams", &search.streams)
            .with("order", &search.orders)
            .with("memory", &search.memory)
            .with("graph", &search.graphs)
            .with("gpus", &search.gpus)
            .flag("all", search.everything)
    }

    pub(crate) fn in_words(&self) -> Vec<String> {
        if self.words.is_empty() { vec!["none".into()] } else { self.words.clone() }
    }

    /// Where the program is not the one that was given.
    pub(crate) fn hypothesis(&self) -> Option<String> {
        let rewrites = self.words.iter().find(|option| option.starts_with("--rewrite "))?;
        Some(format!(
            "this page is about the program after {rewrites}, and not as it was written or recorded."
        ))
    }
}
