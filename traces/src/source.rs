//! Tells what kind of file a trace is, and hands it to its reader.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use crate::{Error, kineto, nsight, recording::Recording};

const GZIP: &[u8] = b"\x1f\x8b";
const SQLITE: &[u8] = b"SQLite format 3\0";
const BUFFER: usize = 1 << 16;
/// Keys that only a profiler's JSON has near its start.
const KINETO_KEYS: [&str; 4] =
    ["\"traceEvents\"", "\"schemaVersion\"", "\"deviceProperties\"", "\"ph\""];

/// Whether the file at `path`, which starts with `head`, is a profiler's trace and no schedule.
pub fn is_trace(path: &Path, head: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head).replace('\0', "");
    let is_kineto = KINETO_KEYS.iter().any(|key| text.contains(key)) && !text.contains("\"ops\"");
    is_report(path) || head.starts_with(GZIP) || head.starts_with(SQLITE) || is_kineto
}

fn is_report(path: &Path) -> bool {
    path.extension().is_some_and(|ending| {
        ["nsys-rep", "qdrep"].iter().any(|known| ending.eq_ignore_ascii_case(known))
    })
}

/// Reads a trace. Of its ranges, only those called `range` are kept.
pub(crate) fn read(path: &Path, range: Option<&str>) -> Result<Recording, Error> {
    if is_report(path) {
        return Err(Error::NeedsExport(path.into()));
    }
    let mut file = BufReader::with_capacity(BUFFER, File::open(path)?);
    let head = file.fill_buf()?;
    if head.starts_with(SQLITE) {
        return nsight::read(path, range);
    }
    let bytes: Box<dyn Read> =
        if head.starts_with(GZIP) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    kineto::read(BufReader::with_capacity(BUFFER, text), range)
}
