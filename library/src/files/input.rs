//! Reads the files and the values that commands are given.

use std::{
    collections::BTreeMap,
    env,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use encoding_rs_io::DecodeReaderBytes;
use lanecast_advisor::{Layers, Pipeline};
use lanecast_model::{Format, Profile, Schedule};
use lanecast_traces::{Import, Overhead, Selection, Watch, import_json, import_watched};
use lanecast_validation::MeasurementSet;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{drafts::Draft, ending::format_of};
use crate::Error;

/// The start of a file that tells what kind it is.
const HEAD: u64 = 1 << 16;
/// A trace from a pipe is put in a file first, since SQLite needs one.
const LARGEST_PIPED_TRACE: u64 = 16 << 30;

/// The keys that only one kind of document has at its top, and where that kind belongs.
type Kind = (&'static [&'static str], &'static str);
const SCHEDULE: Kind =
    (&["ops"], "a schedule, which `simulate`, `explain`, `whatif` and `measure` take");
const PROFILE: Kind = (&["gpu", "extends"], "a profile, which --profile takes");
const PIPELINE: Kind = (&["input"], "a pipeline, which --pipeline takes");
const LAYERS: Kind = (&["layers"], "a layer file, which `offload` and `whatif` take");
const SET: Kind =
    (&["cases"], "a measurement set, which `calibrate --from` and `validate --from` take");

/// An input of which only the start has been read.
pub(crate) struct Opened {
    /// What messages call it.
    place: String,
    /// None for a value, all of which is in `head`.
    path: Option<PathBuf>,
    head: Vec<u8>,
    rest: Box<dyn Read>,
}

/// An input's text, kept so that errors can point into it.
pub(crate) struct Document {
    pub(crate) place: String,
    pub(crate) text: String,
    format: Format,
    is_file: bool,
}

impl Opened {
    pub(super) fn of_file(path: &Path) -> Result<Self, Error> {
        let place = path.display().to_string();
        let unreadable = |error| unreadable(&place, error);
        let mut rest: Box<dyn Read> = if path == "-" {
            Box::new(io::stdin())
        } else if path.is_dir() {
            Box::new(io::empty())
        } else {
            Box::new(File::open(path).map_err(unreadable)?)
        };
        let mut head = Vec::new();
        rest.by_ref().take(HEAD).read_to_end(&mut head).map_err(unreadable)?;
        Ok(Self { place, path: Some(path.into()), head, rest })
    }

    /// A value may leave its version out.
    pub(super) fn of_value(value: &Value, place: &str) -> Self {
        let mut value = value.clone();
        if let Some(fields) = value.as_object_mut() {
            fields.entry("version").or_insert(1.into());
        }
        Self {
            place: place.into(),
            path: None,
            head: value.to_string().into(),
            rest: Box::new(io::empty()),
        }
    }

    fn is_folder(&self) -> bool {
        self.path.as_ref().is_some_and(|path| path != "-" && path.is_dir())
    }

    /// A folder stands for the traces in it.
    pub(crate) fn is_trace(&self) -> bool {
        self.is_folder()
            || lanecast_traces::is_trace(self.path.as_deref().unwrap_or(Path::new("")), &self.head)
    }

    pub(crate) fn import(
        self,
        part: &Selection,
        overhead: Overhead,
        watch: Watch,
    ) -> Result<Import, Error> {
        let imported = match &self.path {
            None => import_json(&self.head, part, overhead),
            Some(path) if path != "-" && (path.is_file() || path.is_dir()) => {
                import_watched(path, part, overhead, watch)
            }
            Some(_) => {
                let uncopied = |error| {
                    Error::in_file(
                        &self.place,
                        format!("cannot copy it to a temporary file: {error}"),
                    )
                };
                let copy = Draft::private_in(&env::temp_dir()).map_err(uncopied)?;
                let mut piped = self.head.chain(self.rest).take(LARGEST_PIPED_TRACE);
                io::copy(&mut piped, &mut copy.file()).map_err(uncopied)?;
                import_watched(copy.path(), part, overhead, watch)
            }
        };
        imported.map_err(|error| Error::in_file(&self.place, error))
    }

    pub(crate) fn document(self) -> Result<Document, Error> {
        if self.is_folder() {
            return Err(Error::in_file(&self.place, "this is a folder; give a file"));
        }
        if self.is_trace() {
            let mistake = "this is a trace or an archive, and no file of lanecast's own; `import` makes a schedule and a profile of a trace";
            return Err(Error::in_file(&self.place, mistake));
        }
        let format = self.path.as_deref().and_then(format_of).unwrap_or(Format::of(&self.head));
        // One byte over the limit is enough for the parser to refuse the document.
        let mut bytes =
            DecodeReaderBytes::new(self.head.chain(self.rest)).take(format.size_limit().get() + 1);
        let mut text = String::new();
        bytes.read_to_string(&mut text).map_err(|error| unreadable(&self.place, error))?;
        text.shrink_to_fit();
        Ok(Document { place: self.place, text, format, is_file: self.path.is_some() })
    }
}

impl Document {
    /// A schedule that says what its work is.
    pub(crate) fn schedule(&self) -> Result<Schedule, Error> {
        let mut schedule = self.parse(SCHEDULE, Schedule::parse)?;
        lanecast_traces::classify(&mut schedule);
        Ok(schedule)
    }

    pub(crate) fn pipeline(&self) -> Result<Pipeline, Error> {
        let mut pipeline = self.parse(PIPELINE, Pipeline::parse)?;
        for kernel in pipeline.traced.iter_mut().flat_map(|traced| &mut traced.kernels) {
            let name = kernel.name.as_deref().unwrap_or_default();
            kernel.class.get_or_insert_with(|| lanecast_traces::kernel_class(name, "").into());
        }
        Ok(pipeline)
    }

    pub(crate) fn is_layer_file(&self) -> bool {
        self.kind_among([SCHEDULE, LAYERS]) == Some(LAYERS)
    }

    pub(crate) fn layers(&self) -> Result<Layers, Error> {
        let mut layers = self.parse(LAYERS, Layers::parse)?;
        lanecast_traces::classify_kernels(
            layers.layers.iter_mut().flat_map(|layer| &mut layer.kernels),
        );
        Ok(layers)
    }

    pub(crate) fn set(&self) -> Result<MeasurementSet, Error> {
        let mut set = self.parse(SET, |text, _| MeasurementSet::parse(text))?;
        set.cases.iter_mut().for_each(|case| lanecast_traces::classify(&mut case.schedule));
        Ok(set)
    }

    pub(crate) fn profile(&self) -> Result<Profile, Error> {
        self.parse(PROFILE, |text, _| Profile::parse(text))
    }

    /// A document of another kind than the `wanted` one is named for what it is.
    fn parse<T>(
        &self,
        wanted: Kind,
        parse: fn(&str, Format) -> Result<T, lanecast_model::Error>,
    ) -> Result<T, Error> {
        parse(&self.text, self.format).map_err(|mistake| {
            match self.kind_among([wanted, SCHEDULE, PROFILE, PIPELINE, LAYERS, SET]) {
                Some(kind) if kind != wanted => {
                    Error::in_file(&self.place, format!("this is {}", kind.1))
                }
                Some(_) | None => self.blame(&mistake),
            }
        })
    }

    /// The first of `kinds` that it has a key of.
    fn kind_among(&self, kinds: impl IntoIterator<Item = Kind>) -> Option<Kind> {
        let keys: BTreeMap<String, IgnoredAny> = self.format.parse(&self.text).unwrap_or_default();
        kinds.into_iter().find(|(marks, _)| marks.iter().any(|&mark| keys.contains_key(mark)))
    }

    pub(crate) fn blame(&self, mistake: &lanecast_model::Error) -> Error {
        if self.is_file {
            Error::in_text(&self.place, &self.text, self.format, mistake)
        } else {
            Error::in_file(&self.place, mistake)
        }
    }
}

fn unreadable(place: &str, error: io::Error) -> Error {
    Error::in_file(place, format!("cannot read it: {error}"))
}
