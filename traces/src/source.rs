//! Tells what kind of file a trace is, and hands it to its reader.

use std::{
    fmt,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use serde::{
    Deserializer,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};

use crate::{Error, chrome, nsight, recording::Recording};

const GZIP: &[u8] = b"\x1f\x8b";
const ZIP: &[u8] = b"PK\x03\x04";
const SQLITE: &[u8] = b"SQLite format 3\0";
const BUFFER: usize = 1 << 16;
/// The keys of which lanecast's own files have one before any long value.
const OWN_KEYS: [&str; 7] = ["$schema", "version", "ops", "streams", "buffers", "threads", "cases"];

/// Whether the file at `path`, which starts with `head`, is a profiler's output and no schedule.
pub fn is_trace(path: &Path, head: &[u8]) -> bool {
    let is_packed = [GZIP, ZIP, SQLITE].iter().any(|magic| head.starts_with(magic));
    is_packed || refuse_by_name(path).is_err() || is_profilers_json(head)
}

/// The traces directly inside `folder`, by name.
pub fn traces_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut traces = Vec::new();
    for entry in fs::read_dir(folder)? {
        let (path, mut head) = (entry?.path(), Vec::new());
        let is_hidden =
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        if is_hidden || !path.is_file() {
            continue;
        }
        // One that cannot be read is listed, so that its reader says why.
        let read =
            File::open(&path).and_then(|file| file.take(BUFFER as u64).read_to_end(&mut head));
        if read.is_err() || is_trace(&path, &head) {
            traces.push(path);
        }
    }
    traces.sort();
    Ok(traces)
}

/// Is told the bytes that have been read and the bytes in all, from any thread. An error stops the reading.
pub type Watch<'w> = &'w (dyn Fn(u64, u64) -> Result<(), lanecast_model::Error> + Sync);

/// Counts the bytes of several files.
pub(crate) struct Progress<'w> {
    done: AtomicU64,
    all: u64,
    watch: Watch<'w>,
}

impl<'w> Progress<'w> {
    pub(crate) fn over(files: &[PathBuf], watch: Watch<'w>) -> Self {
        let all = files.iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        Self { done: AtomicU64::new(0), all, watch }
    }
}

struct Counted<'p>(File, &'p Progress<'p>);

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (read, Progress { done, all, watch }) = (self.0.read(buffer)?, self.1);
        let done = done.fetch_add(read as u64, Ordering::Relaxed) + read as u64;
        watch(done.min(*all), *all).map_err(io::Error::other)?;
        Ok(read)
    }
}

pub(crate) fn read(path: &Path, progress: &Progress) -> Result<Recording, Error> {
    refuse_by_name(path)?;
    let open = || File::open(path).map(|file| Counted(file, progress));
    match BufReader::new(File::open(path)?).fill_buf()? {
        head if head.starts_with(SQLITE) => nsight::read(path),
        head if head.starts_with(ZIP) => Err(Error::OtherKind("a zip archive; unpack it first")),
        head if head.starts_with(GZIP) => chrome::read(text(unpacked(open()?)?)),
        _ => chrome::read(text(open()?)),
    }
}

/// These formats have no mark of their own that is documented.
fn refuse_by_name(path: &Path) -> Result<(), Error> {
    let name = path.to_string_lossy().to_lowercase();
    if name.ends_with(".nsys-rep") || name.ends_with(".qdrep") {
        return Err(Error::NeedsExport(path.into()));
    }
    if name.ends_with(".xplane.pb") {
        return Err(Error::OtherKind(
            "XLA's raw profile (XPlane); give the `.trace.json.gz` that JAX writes beside it",
        ));
    }
    Ok(())
}

fn unpacked(file: impl Read) -> Result<impl Read, Error> {
    let packed = BufReader::with_capacity(BUFFER, file);
    let mut unpacked = BufReader::with_capacity(BUFFER, MultiGzDecoder::new(packed));
    // If it cannot be unpacked, the reader will say so.
    if unpacked.fill_buf().is_ok_and(|head| head.starts_with(SQLITE)) {
        return Err(Error::OtherKind("a gzipped SQLite database; unpack it with `gunzip` first"));
    }
    Ok(unpacked)
}

pub(crate) fn read_json(bytes: &[u8]) -> Result<Recording, Error> {
    chrome::read(text(bytes))
}

/// The profiler can cut a name in the middle of a character, so what is not UTF-8 is replaced.
fn text(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .strip_bom(true)
        .build_with_buffer(bytes, vec![0; BUFFER])
        .expect("the buffer holds a character")
}

/// Goes by the keys at the top, since any word can stand in a name further down.
fn is_profilers_json(head: &[u8]) -> bool {
    let mut keys = Vec::new();
    let outcome = serde_json::Deserializer::from_reader(BufReader::new(text(head)))
        .deserialize_any(Keys(&mut keys));
    let has = |wanted: &[&str]| keys.iter().any(|key| wanted.contains(&key.as_str()));
    // A program may put any amount of its own data before the events.
    let is_long_header = head.len() >= BUFFER / 2 && outcome.is_err_and(|error| error.is_eof());
    has(&chrome::TRACE_KEYS)
        || has(&["ph"])
        || (is_long_header && !keys.is_empty() && !has(&OWN_KEYS))
}

/// Collects the keys of an object, or of the first object in a list, for as far as it can be read.
struct Keys<'k>(&'k mut Vec<String>);

impl<'de> Visitor<'de> for Keys<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key()? {
            self.0.push(key);
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let first = list.next_element::<serde_json::Map<_, _>>()?.unwrap_or_default();
        self.0.extend(first.into_iter().map(|(key, _)| key));
        Ok(())
    }
}
