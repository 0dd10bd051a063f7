//! Reads a table of published times.

use std::{fs::File, path::Path};

use flate2::read::GzDecoder;
use lanecast_model::Error;
use serde::de::DeserializeOwned;

pub(crate) fn rows<Row: DeserializeOwned>(path: &Path) -> Result<Vec<Row>, Error> {
    let read = || -> csv::Result<Vec<Row>> {
        csv::Reader::from_reader(GzDecoder::new(File::open(path)?)).deserialize().collect()
    };
    read().map_err(|error| Error::new(format!("{}: {error}", path.display())))
}
