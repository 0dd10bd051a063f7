//! One run of a command keeps its observer, its files and its warnings here, and ends by making an
//! answer of them.

use std::{
    collections::BTreeSet,
    mem,
    sync::atomic::{AtomicBool, Ordering},
};

use lanecast_model::{Profile, Schedule};
use lanecast_report::Report;
use lanecast_traces::{Import, write_perfetto};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Answer, Basis, Error, ErrorKind, Observer, Page, Progress,
    files::{Files, Opened, Output},
    page::{Part, Run},
    pictures::Pictures,
    tracing::{TraceCheck, Tracing},
    values::{Destination, word},
};

const CANCELLED: &str = "the command was cancelled";

pub(crate) struct Workflow<'w> {
    watcher: &'w Watcher<'w>,
    pub(crate) files: Files,
    /// The request, with all but the options that bear on the answer left out.
    options: Value,
    on_profile: BTreeSet<String>,
    details: BTreeSet<String>,
    warnings: Vec<String>,
    trace: Option<TraceCheck>,
    html: Option<Output>,
    perfetto: Option<Output>,
    pub(crate) text_has_timeline: bool,
    is_drawing_asked: bool,
    basis: Option<Basis>,
    pub(crate) runs: Vec<Run>,
}

/// An observer, and whether it has cancelled.
struct Watcher<'o>(&'o dyn Observer, AtomicBool);

impl Watcher<'_> {
    fn tell(&self, progress: Progress) -> Result<(), lanecast_model::Error> {
        let cancels = self.0.observe(progress).is_break();
        if self.1.fetch_or(cancels, Ordering::Relaxed) || cancels {
            return Err(lanecast_model::Error::new(CANCELLED));
        }
        Ok(())
    }
}

impl<'w> Workflow<'w> {
    pub(crate) fn run<T>(
        request: &impl Serialize,
        observer: &dyn Observer,
        command: impl FnOnce(&mut Workflow) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let watcher = Watcher(observer, AtomicBool::new(false));
        let outcome = command(&mut Workflow {
            watcher: &watcher,
            files: Files::default(),
            options: json!(request),
            on_profile: BTreeSet::new(),
            details: BTreeSet::new(),
            warnings: Vec::new(),
            trace: None,
            html: None,
            perfetto: None,
            text_has_timeline: false,
            is_drawing_asked: false,
            basis: None,
            runs: Vec::new(),
        });
        if watcher.1.into_inner() {
            Err(Error::new(ErrorKind::Cancelled, CANCELLED))
        } else {
            outcome
        }
    }

    /// Begins work of unknown length.
    pub(crate) fn begin(&self, stage: &'static str) -> Result<(), Error> {
        Ok(self.watcher.tell(Progress { stage, steps: None })?)
    }

    /// Begins work that tells the returned function its steps done and its steps in all.
    pub(crate) fn begin_counted(
        &self,
        stage: &'static str,
    ) -> Result<impl Fn(u64, u64) -> Result<(), lanecast_model::Error> + Sync + use<'w>, Error>
    {
        self.begin(stage)?;
        let watcher = self.watcher;
        Ok(move |done, all| watcher.tell(Progress { stage, steps: Some((done, all)) }))
    }

    pub(crate) fn claim_page(&mut self, html: &Option<Destination>) -> Result<(), Error> {
        self.html = self.files.claim_optional(html)?;
        self.is_drawing_asked |= html.is_some();
        Ok(())
    }

    pub(crate) fn claim_pictures(&mut self, pictures: &Pictures) -> Result<(), Error> {
        self.claim_page(&pictures.html)?;
        self.perfetto = self.files.claim_optional(&pictures.perfetto)?;
        self.text_has_timeline = pictures.timeline;
        self.is_drawing_asked |= pictures.timeline || pictures.perfetto.is_some();
        Ok(())
    }

    /// Says where the profile, or a part of it, comes from.
    pub(crate) fn on_profile(&mut self, sentence: String) {
        self.on_profile.insert(sentence);
    }

    /// Adds a note on how the answer came about, which a brief answer leaves out.
    pub(crate) fn detail(&mut self, detail: String) {
        self.details.insert(detail);
    }

    pub(crate) fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }

    /// Reads a trace. From here on, reports and answers say how well it replays.
    pub(crate) fn import(&mut self, input: Opened, tracing: &Tracing) -> Result<Import, Error> {
        let overhead = tracing.overhead()?;
        let watcher = self.watcher;
        let watch = |done, all| {
            watcher.tell(if done < all {
                Progress { stage: "reading", steps: Some((done, all)) }
            } else {
                Progress { stage: "replaying", steps: None }
            })
        };
        let mut trace = input.import(&tracing.part()?, overhead, &watch)?;
        self.trace = Some(TraceCheck::of(&trace, overhead));
        self.warn(trace.warnings.drain(..));
        Ok(trace)
    }

    /// Does `work` on one of several inputs. Its name and its warnings start with `label`, and the
    /// check of its trace is the caller's to report.
    pub(crate) fn apart<T>(
        &mut self,
        label: &str,
        work: impl FnOnce(&mut Self) -> T,
    ) -> (T, Option<TraceCheck>) {
        let (warned, read) = (self.warnings.len(), self.files.inputs.len());
        let result = work(self);
        let own_input = self.files.inputs.get_mut(read);
        for text in self.warnings[warned..].iter_mut().chain(own_input) {
            *text = format!("{label}: {text}");
        }
        (result, self.trace.take())
    }

    /// Forgets the inputs that have been read, and all that was said of them.
    pub(crate) fn start_afresh(&mut self) {
        self.files.inputs.clear();
        self.warnings.clear();
    }

    pub(crate) fn rest_on(&mut self, profile: &Profile) {
        self.basis = Some(Basis::of(profile));
    }

    /// Makes the answer rest on `profile`, and its pictures show `schedule` there.
    pub(crate) fn show(&mut self, schedule: Schedule, profile: Profile) {
        self.rest_on(&profile);
        self.runs.push(Run { part: Part::Only, schedule, profile });
    }

    /// Writes the pictures that were asked for, and gives the answer.
    pub(crate) fn answer<T>(&mut self, result: T, report: Report) -> Result<Answer<T>, Error> {
        let report = self.annotated(report);
        let notes = report.notes();
        let mut page = Page::new(report, mem::take(&mut self.runs), self.text_has_timeline);
        if self.is_drawing_asked {
            self.begin("drawing")?;
            let caveats = page.draw(|schedule, timeline| match self.perfetto.take() {
                Some(file) => file.write_with(|sink| write_perfetto(schedule, timeline, sink)),
                None => Ok(()),
            })?;
            self.warn(caveats);
        }
        if let Some(file) = self.html.take() {
            file.write_text(&page.to_html()?)?;
        }
        Ok(Answer {
            result,
            basis: self.basis.take(),
            replay: self.trace.as_ref().map(|check| check.replay),
            notes,
            warnings: mem::take(&mut self.warnings),
            failed_check: None,
            page,
        })
    }

    /// `report` with the request and every warning so far.
    fn annotated(&self, mut report: Report) -> Report {
        self.files.inputs.iter().for_each(|input| report.rests_on("Input", vec![input.clone()]));
        let options = in_words(&self.options);
        if let Some(rewrites) = options.iter().find(|option| option.starts_with("--rewrite ")) {
            report.suppose(format!("this page is about the program after {rewrites}, and not as it was written or recorded."));
        }
        report.rests_on("Options", if options.is_empty() { vec!["none".into()] } else { options });
        self.on_profile.iter().for_each(|sentence| report.add_to_confidence(sentence));
        self.details.iter().for_each(|detail| report.detail(detail));
        self.trace.iter().for_each(|check| check.add_to(&mut report, ""));
        self.warnings.iter().for_each(|warning| report.warn(warning.clone()));
        report
    }
}

/// The options that were given, as the command line writes them.
fn in_words(options: &Value) -> Vec<String> {
    let mut words = Vec::new();
    for (name, value) in options.as_object().into_iter().flatten() {
        let values = match value.as_array() {
            Some(pairs) if pairs.iter().all(Value::is_object) => &pairs[..],
            Some(_) | None if value.is_null() || value == false => &[],
            Some(_) | None => std::slice::from_ref(value),
        };
        let name = name.replace('_', "-");
        words.extend(values.iter().map(|value| match word(value, ",") {
            _ if value.is_boolean() => format!("--{name}"),
            // Sizes and times are typed without a space.
            text if text.starts_with(|c: char| c.is_ascii_digit()) => {
                format!("--{name} {}", text.replace(' ', ""))
            }
            text => format!("--{name} {text}"),
        }));
    }
    words
}
