//! The one way to a command's files, so that no output can destroy an input or another output.

mod drafts;
mod ending;
mod identity;
mod input;
mod output;

use std::path::{Path, PathBuf};

pub use self::{drafts::abandon_drafts, identity::is_standard_output};
pub(crate) use self::{
    ending::format_of,
    input::{Document, Input},
    output::Output,
};
use crate::Error;
use identity::Identity;

/// The files that a command has claimed. It claims its outputs first, which finds a bad path before
/// any work, and it opens every input before it writes.
#[derive(Default)]
pub(crate) struct Files {
    outputs: Vec<(Identity, PathBuf)>,
    has_read_standard_input: bool,
    /// All that were opened.
    pub(crate) inputs: Vec<PathBuf>,
}

impl Files {
    pub(crate) fn claim(&mut self, path: &Path) -> Result<Output, Error> {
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
        path: &Option<PathBuf>,
    ) -> Result<Option<Output>, Error> {
        path.as_deref().map(|path| self.claim(path)).transpose()
    }

    pub(crate) fn open(&mut self, path: &Path) -> Result<Input, Error> {
        if path == "-" && std::mem::replace(&mut self.has_read_standard_input, true) {
            return Err(Error::in_file(path, "standard input can be read only once"));
        }
        if let Some(output) = Identity::of_input(path).and_then(|input| self.output_at(&input)) {
            return Err(Error::unwritable(
                output,
                "this is an input; choose another file for the output",
            ));
        }
        self.inputs.push(path.into());
        Input::open(path)
    }

    pub(crate) fn read(&mut self, path: &Path) -> Result<Document, Error> {
        self.open(path)?.document()
    }

    fn output_at(&self, identity: &Identity) -> Option<&Path> {
        self.outputs.iter().find(|(claimed, _)| claimed == identity).map(|(_, path)| &**path)
    }
}
