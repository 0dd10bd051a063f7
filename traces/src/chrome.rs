//! Reads Chrome's trace event format, which PyTorch's and JAX's profilers write, one event at a time.

mod broken;
mod collectives;
mod document;
mod event;
mod field;
mod hidden;
mod kineto;
mod operators;
mod processes;
mod runs;
mod shapes;
mod xla;

use std::io::Read;

use lanecast_model::{Time, unless_cancelled};
use serde::{Deserialize, de::IgnoredAny};

use self::{
    collectives::{Collectives, DistributedInfo},
    document::{Document, Stop, first, with_first},
    event::Event,
    field::Field,
    processes::Processes,
    shapes::Shapes,
    xla::Xla,
};
use crate::{Error, recording::Recording};

pub(crate) fn read(text: impl Read) -> Result<Recording, Error> {
    let mut reader = Reader::default();
    reader.read(text)?;
    reader.finish()
}

/// What was measured beside the profiler, and saved in its file.
#[derive(Deserialize)]
struct Saved {
    wall_us: f64,
}

impl Saved {
    fn wall_time(&self) -> Result<Time, Error> {
        match Time::from_micros(self.wall_us) {
            Time::ZERO => Err(Error::Foreign("`lanecast.wall_us` must be above 0".into())),
            time => Ok(time),
        }
    }
}

#[derive(Default)]
struct Reader {
    recording: Recording,
    xla: Xla,
    shapes: Shapes,
    collectives: Collectives,
    processes: Processes,
    /// Whether anything so far shows that a profiler wrote the file.
    is_profilers: bool,
    has_events: bool,
}

impl Reader {
    fn read(&mut self, text: impl Read) -> Result<(), Error> {
        Err(match self.read_document(&mut Document::new(text)) {
            Ok(()) if self.has_events => return Ok(()),
            Ok(()) => Error::Foreign("it has no `traceEvents`".into()),
            Err(Stop::Syntax(mistake)) if self.is_profilers => Error::BrokenJson(mistake),
            Err(Stop::Syntax(mistake)) => Error::Foreign(mistake),
            Err(Stop::Other(error)) => error,
        })
    }

    /// A trace is a list of events, or an object with that list in `traceEvents`.
    fn read_document(&mut self, json: &mut Document<impl Read>) -> Result<(), Stop> {
        if json.takes(b'{')? {
            json.until(b'}', |json| self.read_entry(json))?;
        } else {
            self.read_events(json)?;
        }
        json.end()
    }

    fn read_entry(&mut self, json: &mut Document<impl Read>) -> Result<(), Stop> {
        let key: String = json.take(|bytes| first(bytes))?;
        self.is_profilers |= TRACE_KEYS.contains(&&*key);
        json.expect(b':')?;
        let Recording { gpus, membership, wall_time, .. } = &mut self.recording;
        match &*key {
            "traceEvents" => self.read_events(json)?,
            "deviceProperties" => {
                *gpus = json.take(|bytes| with_first(bytes, kineto::gpus))?;
            }
            "distributedInfo" => json.take(|bytes| {
                with_first(bytes, |info: Option<DistributedInfo>| {
                    info.unwrap_or_default().tell(membership)
                })
            })?,
            "host_name" => {
                membership.host = json
                    .take(|bytes| with_first(bytes, |name: Field| name.text().map(String::from)))?;
            }
            "lanecast" => *wall_time = Some(json.take(|bytes| first::<Saved>(bytes))?.wall_time()?),
            // A Windows path stands there with its backslashes as they are.
            _ => {
                _ = json.take(|bytes| {
                    first::<IgnoredAny>(bytes).or_else(|error| {
                        if error.is_syntax() { first(&with_slashes(bytes)) } else { Err(error) }
                    })
                })?
            }
        }
        Ok(())
    }

    fn read_events(&mut self, json: &mut Document<impl Read>) -> Result<(), Stop> {
        if !json.takes(b'[')? {
            return Err(Error::Foreign("expected a list of trace events".into()).into());
        }
        self.has_events = true;
        let mut read_a_run_in = None;
        json.until(b']', |json| {
            // One try for each block, or a trace with many broken events would be parsed again and again.
            if read_a_run_in.replace(json.blocks()) != Some(json.blocks())
                && json.take(|bytes| Ok(self.read_run(bytes)))??
            {
                return Ok(());
            }
            self.read_event(json)
        })
    }

    /// Whether there were any whole events, and their length.
    fn read_run(&mut self, bytes: &[u8]) -> (Result<bool, Error>, usize) {
        let length = runs::each_event(bytes, |event| self.add(event));
        let taken = *length.as_ref().unwrap_or(&0);
        (length.map(|length| length > 0), taken)
    }

    fn read_event(&mut self, json: &mut Document<impl Read>) -> Result<(), Stop> {
        let whole = json.take(|bytes| {
            let (event, length) = first(bytes)?;
            // A quote in a name can make it seem to end early.
            let ends = matches!(bytes[length..].trim_ascii_start(), [] | [b',' | b']', ..]);
            Ok(if ends { (Some(self.add(&event)), length) } else { (None, 0) })
        });
        match whole {
            Ok(Some(added)) => Ok(added?),
            Err(Stop::Syntax(_)) if self.is_profilers => self.read_broken_event(json),
            Ok(None) => self.read_broken_event(json),
            Err(stop) => Err(stop),
        }
    }

    fn read_broken_event(&mut self, json: &mut Document<impl Read>) -> Result<(), Stop> {
        let broken = json.take_text(broken::length)?;
        let mended = broken::salvage(&broken);
        match mended.as_deref().and_then(|text| serde_json::from_str(text).ok()) {
            Some(event) => self.add(&event)?,
            None if broken::is_on_a_gpu(&broken) => {
                let line = json.line() - broken.matches('\n').count();
                return Err(Stop::Syntax(format!("the GPU's work at line {line} cannot be read")));
            }
            None => {
                self.recording.note("events of the host that are broken JSON, which are left out")
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<Recording, Error> {
        let Self { mut recording, xla, shapes, collectives, processes, .. } = self;
        recording.holds = kineto::holds(&recording);
        hidden::add_calls(&mut recording);
        xla.finish(&mut recording);
        processes.finish(&mut recording)?;
        collectives.finish(&mut recording);
        Ok(shapes.finish(recording))
    }

    /// PyTorch gives each event a category, and JAX gives none.
    fn add(&mut self, event: &Event) -> Result<(), Error> {
        unless_cancelled()?;
        self.is_profilers |= !event.ph.is_empty();
        match &*event.ph {
            "X" if event.cat.is_empty() => self.xla.add(event, &mut self.recording),
            "X" => {
                self.shapes.add(event);
                self.processes.note(event);
                let before = self.recording.collectives.len();
                kineto::add(event, &mut self.recording);
                self.collectives.add(event, &mut self.recording, before);
            }
            "i" | "I" if event.name == "[memory]" => kineto::add_memory(event, &mut self.recording),
            "M" => self.xla.describe(event),
            _ => {}
        }
        self.recording.check_size(self.xla.len())
    }
}

/// The same length, with a slash for each backslash that escapes no quote.
fn with_slashes(bytes: &[u8]) -> Vec<u8> {
    let next = bytes.iter().skip(1).chain(b" ");
    bytes
        .iter()
        .zip(next)
        .map(|(&byte, &next)| if byte == b'\\' && next != b'"' { b'/' } else { byte })
        .collect()
}

/// The keys that only a profiler's JSON has at its top.
pub(crate) const TRACE_KEYS: [&str; 5] =
    ["traceEvents", "schemaVersion", "deviceProperties", "distributedInfo", "displayTimeUnit"];
