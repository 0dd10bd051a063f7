//! All the views of a command's result at once, for a program to choose from.

use lanecast_library::{Error, Page};
use serde::Serialize;
use serde_json::Value;

/// What a command would have printed.
#[derive(Default, Serialize)]
pub struct Reply {
    /// With `--json`, an error included.
    pub(crate) json: Value,
    /// Without, and with no styles.
    pub(crate) text: String,
    /// With `--csv`.
    pub(crate) csv: Option<String>,
    /// With `--html`, once it is rendered.
    html: Option<String>,
    /// The page before that.
    #[serde(skip)]
    pub page: Option<Page>,
}

impl Reply {
    /// For a reader in another process, who cannot ask for the page later.
    pub(crate) fn rendered(mut self) -> Result<Self, Error> {
        self.html = self.page.take().map(|mut page| page.render()).transpose()?;
        Ok(self)
    }
}
