//! Reads the files that commands are given. `-` is standard input.

use std::{
    env,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use encoding_rs_io::DecodeReaderBytes;
use lanecast_advisor::Pipeline;
use lanecast_model::{Format, Profile, Schedule};
use lanecast_traces::Import;
use lanecast_validation::MeasurementSet;

use super::{drafts::Draft, ending::format_of};
use crate::{Error, tracing::Tracing};

/// The start of a file that tells what kind it is.
const HEAD: u64 = 1 << 16;
/// A trace from a pipe is put in a file first, since SQLite needs one.
const LARGEST_PIPED_TRACE: u64 = 16 << 30;

/// A file of which only the start has been read.
pub(crate) struct Input {
    path: PathBuf,
    head: Vec<u8>,
    rest: Box<dyn Read>,
}

/// A text file, kept so that errors can point into it.
pub(crate) struct Document {
    path: PathBuf,
    text: String,
    format: Format,
}

impl Input {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        let unreadable = |error| unreadable(path, error);
        let mut rest: Box<dyn Read> = if path == "-" {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).map_err(unreadable)?)
        };
        let mut head = Vec::new();
        rest.by_ref().take(HEAD).read_to_end(&mut head).map_err(unreadable)?;
        Ok(Self { path: path.into(), head, rest })
    }

    pub(crate) fn is_trace(&self) -> bool {
        lanecast_traces::is_trace(&self.path, &self.head)
    }

    pub(crate) fn import(self, tracing: &Tracing) -> Result<Import, Error> {
        let import = |file: &Path| {
            lanecast_traces::import_with(file, &tracing.part, tracing.overhead)
                .map_err(|error| Error::in_file(&self.path, error))
        };
        if self.path != Path::new("-") && self.path.is_file() {
            return import(&self.path);
        }
        let uncopied = |error| {
            Error::in_file(&self.path, format!("cannot copy it to a temporary file: {error}"))
        };
        let copy = Draft::private_in(&env::temp_dir()).map_err(uncopied)?;
        let mut piped = self.head.chain(self.rest).take(LARGEST_PIPED_TRACE);
        io::copy(&mut piped, &mut copy.file()).map_err(uncopied)?;
        import(copy.path())
    }

    pub(crate) fn document(self) -> Result<Document, Error> {
        if self.is_trace() {
            let mistake = "this is a trace or an archive, and no file of lanecast's own; `import` makes a schedule and a profile of a trace";
            return Err(Error::in_file(&self.path, mistake));
        }
        let looks_like_json = self.head.iter().find(|byte| byte.is_ascii_graphic()) == Some(&b'{');
        let guessed = if looks_like_json { Format::Json } else { Format::Toml };
        let format = format_of(&self.path).unwrap_or(guessed);
        // One byte over the limit is enough for the parser to refuse the document.
        let mut bytes =
            DecodeReaderBytes::new(self.head.chain(self.rest)).take(format.size_limit().get() + 1);
        let mut text = String::new();
        bytes.read_to_string(&mut text).map_err(|error| unreadable(&self.path, error))?;
        text.shrink_to_fit();
        Ok(Document { path: self.path, text, format })
    }
}

impl Document {
    pub(crate) fn parse<T>(
        &self,
        parse: impl FnOnce(&str, Format) -> Result<T, lanecast_model::Error>,
    ) -> Result<T, Error> {
        parse(&self.text, self.format).map_err(|mistake| match self.other_kind() {
            Some(kind) => Error::in_file(&self.path, format!("this is {kind}")),
            None => self.blame(&mistake),
        })
    }

    /// A schedule that says what its work is.
    pub(crate) fn schedule(&self) -> Result<Schedule, Error> {
        let mut schedule = self.parse(Schedule::parse)?;
        lanecast_traces::classify(&mut schedule);
        Ok(schedule)
    }

    pub(crate) fn pipeline(&self) -> Result<Pipeline, Error> {
        let mut pipeline = self.parse(Pipeline::parse)?;
        for kernel in pipeline.traced.iter_mut().flat_map(|traced| &mut traced.kernels) {
            let name = kernel.name.as_deref().unwrap_or_default();
            kernel.class.get_or_insert_with(|| lanecast_traces::kernel_class(name, "").into());
        }
        Ok(pipeline)
    }

    pub(crate) fn set(&self) -> Result<MeasurementSet, Error> {
        let mut set = self.parse(|text, _| MeasurementSet::parse(text))?;
        set.cases.iter_mut().for_each(|case| lanecast_traces::classify(&mut case.schedule));
        Ok(set)
    }

    /// What a document is, and where it belongs, once it has failed to parse as what was wanted.
    fn other_kind(&self) -> Option<&'static str> {
        let Self { text, format, .. } = self;
        if Schedule::parse(text, *format).is_ok_and(|schedule| schedule.calls() > 0) {
            Some("a schedule, which `simulate`, `explain`, `whatif` and `measure` take")
        } else if Profile::parse(text).is_ok() {
            Some("a profile, which --profile takes")
        } else if Pipeline::parse(text, *format).is_ok() {
            Some("a pipeline, which --pipeline takes")
        } else if MeasurementSet::parse(text).is_ok() {
            Some("a measurement set, which `calibrate --from` and `validate --from` take")
        } else {
            None
        }
    }

    pub(crate) fn blame(&self, mistake: &lanecast_model::Error) -> Error {
        Error::in_text(&self.path, &self.text, self.format, mistake)
    }
}

fn unreadable(path: &Path, error: io::Error) -> Error {
    Error::in_file(path, format!("cannot read it: {error}"))
}
