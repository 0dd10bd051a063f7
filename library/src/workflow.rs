//! What one run of a command keeps: its observer, its files and its warnings.

use std::{
    collections::BTreeSet,
    panic::{self, AssertUnwindSafe},
};

use lanecast_model::Cancelled;
use lanecast_report::Report;
use lanecast_traces::Import;

use crate::{
    Answer, Error, ErrorKind, Observer, Page, Progress,
    files::{Files, Input},
    options::Options,
    tracing::{TraceCheck, Tracing},
};

pub(crate) struct Workflow<'o> {
    observer: &'o dyn Observer,
    pub(crate) files: Files,
    pub(crate) options: Options,
    notes: BTreeSet<String>,
    warnings: Vec<String>,
    trace: Option<TraceCheck>,
}

impl<'o> Workflow<'o> {
    pub(crate) fn run<T>(
        observer: &'o dyn Observer,
        command: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut workflow = Self {
            observer,
            files: Files::default(),
            options: Options::default(),
            notes: BTreeSet::new(),
            warnings: Vec::new(),
            trace: None,
        };
        match panic::catch_unwind(AssertUnwindSafe(|| command(&mut workflow))) {
            Ok(result) => result,
            Err(payload) if payload.is::<Cancelled>() => {
                Err(Error::new(ErrorKind::Cancelled, "the command was cancelled"))
            }
            Err(payload) => panic::resume_unwind(payload),
        }
    }

    /// Begins work of unknown length.
    pub(crate) fn begin(&self, stage: &'static str) {
        tell(self.observer, Progress { stage, steps: None });
    }

    /// Begins work that tells the returned function its steps done and its steps in all.
    pub(crate) fn begin_counted(&self, stage: &'static str) -> impl Fn(u64, u64) + Sync + use<'o> {
        self.begin(stage);
        let observer = self.observer;
        move |done, all| tell(observer, Progress { stage, steps: Some((done, all)) })
    }

    /// Adds a line under the answer.
    pub(crate) fn note(&mut self, note: String) {
        self.notes.insert(note);
    }

    pub(crate) fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }

    /// Reads a trace. From here on, reports and answers say how well it replays.
    pub(crate) fn import(&mut self, input: Input, tracing: &Tracing) -> Result<Import, Error> {
        let mut trace = input.import(tracing)?;
        self.trace = Some(TraceCheck::of(&trace, tracing.overhead));
        self.warn(trace.warnings.drain(..));
        Ok(trace)
    }

    /// Does `work` on one of several inputs. Its warnings start with `label`, and the check of its
    /// trace is the caller's to report.
    pub(crate) fn apart<T>(
        &mut self,
        label: &str,
        work: impl FnOnce(&mut Self) -> T,
    ) -> (T, Option<TraceCheck>) {
        let earlier = self.warnings.len();
        let result = work(self);
        self.warnings[earlier..]
            .iter_mut()
            .for_each(|warning| *warning = format!("{label}: {warning}"));
        (result, self.trace.take())
    }

    /// `report` with the request and every warning so far, as its page shows them.
    pub(crate) fn warned(&self, mut report: Report) -> Report {
        for input in &self.files.inputs {
            let name =
                if input == "-" { "standard input".into() } else { input.display().to_string() };
            report.rests_on("Input", vec![name]);
        }
        report.rests_on("Options", self.options.in_words());
        self.options.hypothesis().into_iter().for_each(|hypothesis| report.suppose(hypothesis));
        self.notes.iter().for_each(|note| report.note(note));
        if let Some(check) = &self.trace {
            check.add_to(&mut report, "");
        }
        for warning in &self.warnings {
            report.warn(warning.clone());
        }
        report
    }

    pub(crate) fn answer<T>(&self, result: T, report: Report) -> Answer<T> {
        let answer = Answer::new(result, self.warned(report), self.warnings.clone());
        Answer { replay: self.trace.as_ref().map(|check| check.replay), ..answer }
    }

    pub(crate) fn answer_on<T>(&self, result: T, Page { report, undrawn }: Page) -> Answer<T> {
        Answer { undrawn, ..self.answer(result, report) }
    }
}

/// A progress callback has no way to return an error, so this unwinds.
fn tell(observer: &dyn Observer, progress: Progress) {
    Cancelled::checkpoint();
    if observer.observe(progress).is_break() {
        Cancelled::unwind();
    }
}
