//! All of a command's files go through here, so that no output can destroy an input or another output.

mod drafts;
mod ending;
mod identity;
mod input;
mod output;

use std::path::{Path, PathBuf};

pub use self::drafts::abandon_drafts;
pub(crate) use self::{
    ending::format_of,
    identity::is_standard_output,
    input::{Document, Opened},
    output::Output,
};
use crate::{
    Error,
    values::{Destination, Input},
};
use identity::Identity;

/// The files that a command has claimed. It claims its outputs first, which finds a bad path before
/// any work, and it opens every input before it writes.
#[derive(Default)]
pub(crate) struct Files {
    outputs: Vec<(Identity, PathBuf)>,
    has_read_standard_input: bool,
    /// What a page calls each input.
    pub(crate) inputs: Vec<String>,
}

impl Files {
    pub(crate) fn claim(&mut self, Destination(path): &Destination) -> Result<Output, Error> {
        let output = Output::check(path)?;
        if let Some(identity) = output.identity() {
            if self.output_at(&identity).is_some() {
                return Err(Error::unwritable(
                    path,
                    "another output goes there; give each its own file",
                ));
            }
            self.outputs.push((identity, path.into()));
        }
        Ok(output)
    }

    /// Claims the file of an option, if it was given.
    pub(crate) fn claim_optional(
        &mut self,
        path: &Option<Destination>,
    ) -> Result<Option<Output>, Error> {
        path.as_ref().map(|path| self.claim(path)).transpose()
    }

    /// Messages call a value by its `option`.
    pub(crate) fn open(&mut self, input: &Input, option: &str) -> Result<Opened, Error> {
        self.inputs.push(if *input == Input::from("-") {
            "standard input".into()
        } else {
            input.shown(option)
        });
        let path = match input {
            Input::Value(value) => return Ok(Opened::of_value(value, option)),
            Input::Path(path) if path == "" => {
                return Err(Error::input(format!("`{option}` is required")));
            }
            Input::Path(path) => path,
        };
        if path == "-" && std::mem::replace(&mut self.has_read_standard_input, true) {
            return Err(Error::in_file("-", "standard input can be read only once"));
        }
        if let Some(output) = self.output_among(path) {
            return Err(Error::unwritable(
                output,
                "this is an input; choose another file for the output",
            ));
        }
        Opened::of_file(path)
    }

    pub(crate) fn read(&mut self, input: &Input, option: &str) -> Result<Document, Error> {
        self.open(input, option)?.document()
    }

    /// An output that is `input`, or one of the traces in that folder.
    fn output_among(&self, input: &Path) -> Option<&Path> {
        if self.outputs.is_empty() {
            return None;
        }
        let inside = lanecast_traces::traces_in(input).unwrap_or_default();
        let inputs = inside.iter().map(PathBuf::as_path).chain([input]);
        inputs.filter_map(Identity::of_input).find_map(|input| self.output_at(&input))
    }

    fn output_at(&self, identity: &Identity) -> Option<&Path> {
        self.outputs.iter().find(|(claimed, _)| claimed == identity).map(|(_, path)| &**path)
    }
}
