//! Reads Chrome's trace event format, which PyTorch's and JAX's profilers write, one event at a time.

mod broken;
mod event;
mod hidden;
mod kineto;
mod processes;
mod shapes;
mod xla;

use std::{fmt, io, io::Read};

use lanecast_model::{Time, unless_cancelled};
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};

use self::{
    event::Event, kineto::DeviceProperties, processes::Processes, shapes::Shapes, xla::Xla,
};
use crate::{Error, recording::Recording};

/// `open` gives the text. A broken one is read a second time, with more care.
pub(crate) fn read<Text: Read>(open: impl Fn() -> Result<Text, Error>) -> Result<Recording, Error> {
    let mut reader = Reader::default();
    match reader.read(open()?) {
        Err(Error::BrokenJson(_)) => {
            reader = Reader::default();
            let remains =
                broken::each_event(&io::read_to_string(open()?)?, |event| reader.add(event))?;
            reader.read(remains.frame.as_bytes())?;
            for _ in 0..remains.left_out {
                reader
                    .recording
                    .note("events of the host that are broken JSON, which are left out");
            }
        }
        outcome => outcome?,
    }
    reader.finish()
}

/// What was measured beside the profiler, and saved in its file.
#[derive(Deserialize)]
struct Saved {
    wall_us: f64,
}

impl Saved {
    fn wall_time<E: de::Error>(&self) -> Result<Time, E> {
        match Time::from_micros(self.wall_us) {
            Time::ZERO => Err(E::custom("`lanecast.wall_us` must be above 0")),
            time => Ok(time),
        }
    }
}

#[derive(Default)]
struct Reader {
    recording: Recording,
    xla: Xla,
    shapes: Shapes,
    processes: Processes,
    /// Whether anything so far shows that a profiler wrote the file.
    is_profilers: bool,
    has_events: bool,
    failure: Option<Error>,
}

impl Reader {
    fn read(&mut self, text: impl Read) -> Result<(), Error> {
        let mut json = serde_json::Deserializer::from_reader(text);
        let outcome = self.deserialize(&mut json).and_then(|()| json.end());
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        Err(match outcome {
            Ok(()) if self.has_events => return Ok(()),
            Ok(()) => Error::Foreign("it has no `traceEvents`".into()),
            Err(error)
                if error.is_eof()
                    || error.io_error_kind() == Some(io::ErrorKind::UnexpectedEof) =>
            {
                Error::CutShort
            }
            Err(error) if error.is_io() => Error::Io(error.into()),
            Err(error) if error.is_syntax() && self.is_profilers => {
                Error::BrokenJson(error.to_string())
            }
            Err(error) => Error::Foreign(error.to_string()),
        })
    }

    fn finish(self) -> Result<Recording, Error> {
        let Self { mut recording, xla, shapes, processes, .. } = self;
        recording.holds = kineto::holds(&recording);
        hidden::add_calls(&mut recording);
        xla.finish(&mut recording);
        processes.finish(&mut recording)?;
        Ok(shapes.finish(recording))
    }

    /// PyTorch gives each event a category, and JAX gives none.
    fn add(&mut self, event: Event) -> Result<(), Error> {
        unless_cancelled()?;
        self.is_profilers |= !event.ph.is_empty();
        match &*event.ph {
            "X" if event.cat.is_empty() => self.xla.add(&event, &mut self.recording),
            "X" => {
                self.shapes.add(&event);
                self.processes.note(&event);
                kineto::add(&event, &mut self.recording);
            }
            "i" | "I" if event.name == "[memory]" => {
                kineto::add_memory(&event, &mut self.recording)
            }
            "M" => self.xla.describe(&event),
            _ => {}
        }
        self.recording.check_size(self.xla.len())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

/// A trace is a list of events, or an object with that list in `traceEvents`.
impl<'de> Visitor<'de> for &mut Reader {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("trace events")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            self.is_profilers |= TRACE_KEYS.contains(&&*key);
            match &*key {
                "traceEvents" => map.next_value_seed(&mut *self)?,
                "deviceProperties" => {
                    let all = map.next_value::<Option<Vec<DeviceProperties>>>()?;
                    let numbered = (0..).zip(all.unwrap_or_default());
                    self.recording.gpus = numbered.filter_map(|(n, gpu)| gpu.traced(n)).collect();
                }
                "lanecast" => {
                    self.recording.wall_time = Some(map.next_value::<Saved>()?.wall_time()?)
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<(), A::Error> {
        self.has_events = true;
        while let Some(event) = events.next_element::<Event>()? {
            if let Err(failure) = self.add(event) {
                self.failure = Some(failure);
                return Err(de::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}

/// The keys that only a profiler's JSON has at its top.
pub(crate) const TRACE_KEYS: [&str; 5] =
    ["traceEvents", "schemaVersion", "deviceProperties", "distributedInfo", "displayTimeUnit"];
