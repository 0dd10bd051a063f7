//! Any command's request, which is all that the command line and Python have to fill in.

use clap::Subcommand;
use lanecast_model::Format;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    Answer, Error, FileKind, Observer, Page, TextView,
    commands::{
        calibrate::{Calibrate, calibrate},
        compare::{Compare, compare},
        explain::{Explain, explain},
        import::{Import, import},
        measure::{Measure, measure},
        offload::{Offload, offload},
        reference::{profile, profiles, schema},
        simulate::{Simulate, simulate},
        tune::{Tune, tune},
        validate::{Validate, validate},
        whatif::{Whatif, whatif},
    },
    files::is_standard_output,
    pictures::Pictures,
    values::{Destination, Input, keyword},
};

#[derive(Debug, Subcommand, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[allow(clippy::large_enum_variant, reason = "a command has one")]
pub enum Request {
    /// Predict the time of a schedule or a trace
    Simulate(Simulate),
    /// Find the best chunk size, stream count and issue order for a pipeline
    Tune(Tune),
    /// Choose which layers of a model stay on the GPU, and how the others stream
    Offload(Offload),
    /// Say where the time goes, and what to change
    Explain(Explain),
    /// Say what changed between two schedules or traces
    Compare(Compare),
    /// Predict what other hardware would buy
    Whatif(Whatif),
    /// Turn a trace into a schedule
    Import(Import),
    /// Time schedules on this machine's GPU
    Measure(Measure),
    /// Fit a profile to this machine, or to measurements of another
    Calibrate(Calibrate),
    /// Compare a profile's predictions with measurements
    Validate(Validate),
    /// List the built-in profiles, or print one
    #[command(after_help = "\
Examples:
  lanecast profiles
  lanecast profiles a100 > mine.toml")]
    Profiles {
        /// A built-in profile or a file, to be printed with every parameter
        name: Option<Input>,
    },
    /// Print lanecast.hpp, which samples and runs jobs in CUDA C++
    #[command(after_help = "\
Example:
  lanecast header > lanecast.hpp")]
    Header {},
    /// Print the JSON Schema of a file format, for editors
    #[command(after_help = "\
Example:
  lanecast schema schedule > schedule.schema.json")]
    Schema {
        /// The kind of file
        #[arg(value_parser = keyword::<FileKind>())]
        kind: FileKind,
    },
}

/// What any command gives.
pub struct Reply {
    /// What `--json` prints.
    pub json: Value,
    pub shown: Shown,
    pub csv: Option<String>,
    pub warnings: Vec<String>,
    pub failed_check: Option<Error>,
}

pub enum Shown {
    Page(Box<Page>),
    /// The text of a file.
    Text(String),
}

impl Request {
    /// Reads `["command", {"option": value}]`.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        let (command, options): (String, Map<String, Value>) =
            serde_json::from_str(text).map_err(Error::input)?;
        let request = |options| Value::from_iter([(&*command, Value::Object(options))]);
        let whole = request(options);
        Self::deserialize(&whole).map_err(|mistake| {
            // serde cannot name a field of a flattened struct, so each option is read alone.
            let mut options = whole[&command].as_object().into_iter().flatten();
            let alone = options.find_map(|(name, value)| {
                let only = request(Map::from_iter([(name.clone(), value.clone())]));
                Some((name, Self::deserialize(only).err()?))
            });
            match alone {
                Some((name, mistake)) => {
                    Error::input(format!("--{}: {mistake}", name.replace('_', "-")))
                }
                None => Error::input(mistake),
            }
        })
    }

    pub fn run(&self, observer: &dyn Observer) -> Result<Reply, Error> {
        Ok(match self {
            Self::Simulate(request) => simulate(request, observer)?.into(),
            Self::Tune(request) => tune(request, observer)?.into(),
            Self::Offload(request) => offload(request, observer)?.into(),
            Self::Explain(request) => explain(request, observer)?.into(),
            Self::Compare(request) => compare(request, observer)?.into(),
            Self::Whatif(request) => {
                let answer = whatif(request, observer)?;
                Reply { csv: Some(answer.result.to_csv()), ..answer.into() }
            }
            Self::Import(request) => import(request, observer)?.into(),
            Self::Measure(request) => measure(request, observer)?.into(),
            Self::Calibrate(request) => calibrate(request, observer)?.into(),
            Self::Validate(request) => validate(request, observer)?.into(),
            Self::Profiles { name: None } => profiles()?.into(),
            Self::Profiles { name: Some(name) } => {
                let profile = profile(name)?;
                Reply::of_text(Format::Toml.write(&profile)?, json!(profile))
            }
            Self::Header {} => {
                let header = lanecast_kernels::header();
                let json = json!({ "header": header, "notes": [], "warnings": [] });
                Reply::of_text(header, json)
            }
            Self::Schema { kind } => {
                let schema = schema(*kind);
                Reply::of_text(format!("{schema:#}\n"), schema)
            }
        })
    }

    pub fn needs_gpu(&self) -> bool {
        matches!(
            self,
            Self::Measure(_)
                | Self::Tune(Tune { verify: true, .. })
                | Self::Validate(Validate { from: None, .. })
        ) || matches!(self, Self::Calibrate(Calibrate { from, nvbandwidth: None, .. }) if from.is_empty())
    }

    pub fn pictures(&self) -> Option<&Pictures> {
        let (Self::Simulate(Simulate { pictures, .. })
        | Self::Tune(Tune { pictures, .. })
        | Self::Offload(Offload { pictures, .. })
        | Self::Explain(Explain { pictures, .. })) = self
        else {
            return None;
        };
        Some(pictures)
    }

    /// Whether one of its files goes there. The caller must then print nothing there.
    pub fn writes_to_standard_output(&self) -> bool {
        let own = match self {
            Self::Tune(request) => [request.emit.as_ref(), request.save_plan.as_ref()],
            Self::Measure(Measure { output: file, .. })
            | Self::Offload(Offload { emit: file, .. })
            | Self::Compare(Compare { html: file, .. })
            | Self::Whatif(Whatif { html: file, .. }) => [file.as_ref(), None],
            Self::Calibrate(Calibrate { output: file, save_set, .. })
            | Self::Validate(Validate { html: file, save_set, .. }) => {
                [file.as_ref(), save_set.as_ref()]
            }
            Self::Import(request) => [Some(&request.output), request.save_profile.as_ref()],
            Self::Simulate(_)
            | Self::Explain(_)
            | Self::Profiles { .. }
            | Self::Header {}
            | Self::Schema { .. } => [None; 2],
        };
        let pictures =
            self.pictures().into_iter().flat_map(|all| all.html.iter().chain(&all.perfetto));
        own.into_iter().flatten().chain(pictures).any(|Destination(path)| is_standard_output(path))
    }
}

impl Reply {
    fn of_text(text: String, json: Value) -> Self {
        Self { json, shown: Shown::Text(text), csv: None, warnings: Vec::new(), failed_check: None }
    }

    /// With ANSI styles.
    pub fn to_text(&mut self, view: TextView) -> Result<String, Error> {
        match &mut self.shown {
            Shown::Page(page) => page.to_text(view),
            Shown::Text(text) => Ok(text.clone()),
        }
    }
}

impl<T: Serialize> From<Answer<T>> for Reply {
    fn from(answer: Answer<T>) -> Self {
        let json = answer.to_json();
        let Answer { warnings, failed_check, page, .. } = answer;
        Self { json, shown: Shown::Page(page.into()), csv: None, warnings, failed_check }
    }
}
