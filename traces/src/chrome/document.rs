//! Walks the top of a JSON document that is too large to hold, a block at a time.
//!
//! serde_json is several times as fast on bytes in memory as on a reader, so each value is read from a block.

use std::io::{self, Read};

use serde::{Deserialize, de::Error as _};
use serde_json::error::Category;

use crate::Error;

const BLOCK: usize = 1 << 20;
/// A number that is cut off is still a number, so this many bytes are at hand before any value.
const LONGEST_NUMBER: usize = 64;

pub(super) struct Document<Text> {
    text: Text,
    block: Vec<u8>,
    /// How much of the block has been taken.
    taken: usize,
    lines_before_block: usize,
    blocks: u64,
    has_ended: bool,
}

/// Why a document cannot be read on.
pub(super) enum Stop {
    /// With what is wrong, and where.
    Syntax(String),
    Other(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// The first value in `bytes`, and its length.
pub(super) fn first<'t, T: Deserialize<'t>>(bytes: &'t [u8]) -> serde_json::Result<(T, usize)> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter();
    let value = values.next().ok_or_else(|| serde_json::Error::custom("expected a value"))??;
    Ok((value, values.byte_offset()))
}

/// The same, with what `read` makes of a value that borrows from `bytes`.
pub(super) fn with_first<'t, T: Deserialize<'t>, Made>(
    bytes: &'t [u8],
    read: impl FnOnce(T) -> Made,
) -> serde_json::Result<(Made, usize)> {
    first(bytes).map(|(value, length)| (read(value), length))
}

impl<Text: Read> Document<Text> {
    pub(super) fn new(text: Text) -> Self {
        Self {
            text,
            block: Vec::new(),
            taken: 0,
            lines_before_block: 0,
            blocks: 0,
            has_ended: false,
        }
    }

    /// Gives `read` the bytes from the next value on, again and again until they hold all of it.
    pub(super) fn take<T>(
        &mut self,
        mut read: impl FnMut(&[u8]) -> serde_json::Result<(T, usize)>,
    ) -> Result<T, Stop> {
        self.peek()?.ok_or(Error::CutShort)?;
        loop {
            match read(&self.block[self.taken..]) {
                Ok((value, length)) => {
                    self.taken += length;
                    return Ok(value);
                }
                Err(error) if error.is_eof() && !self.has_ended => self.read_on()?,
                Err(error) => return Err(self.placed(&error)),
            }
        }
    }

    /// Takes a stretch that is no JSON. `length` is given the bytes from there on, and whether they are all the rest.
    pub(super) fn take_text(
        &mut self,
        length: fn(&[u8], bool) -> Option<usize>,
    ) -> Result<String, Error> {
        loop {
            let rest = &self.block[self.taken..];
            match length(rest, self.has_ended) {
                Some(length) => {
                    self.taken += length;
                    return Ok(String::from_utf8_lossy(&rest[..length]).into());
                }
                None if self.has_ended => return Err(Error::CutShort),
                None => self.read_on()?,
            }
        }
    }

    /// Calls `each` at every item of a list or an object, whose opening mark has been taken.
    pub(super) fn until(
        &mut self,
        closing: u8,
        mut each: impl FnMut(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        while !self.takes(closing)? {
            each(self)?;
            if !self.takes(b',')? {
                return self.expect(closing);
            }
            // A profiler may have left out an item, and not its comma.
            while self.takes(b',')? {}
        }
        Ok(())
    }

    /// Takes `mark`, if that comes next.
    pub(super) fn takes(&mut self, mark: u8) -> Result<bool, Stop> {
        let is_next = self.peek()?.ok_or(Error::CutShort)? == mark;
        self.taken += usize::from(is_next);
        Ok(is_next)
    }

    pub(super) fn expect(&mut self, mark: u8) -> Result<(), Stop> {
        if self.takes(mark)? {
            Ok(())
        } else {
            Err(self.wrong(&format!("expected `{}`", mark as char)))
        }
    }

    pub(super) fn end(&mut self) -> Result<(), Stop> {
        self.peek()?.map_or(Ok(()), |_| Err(self.wrong("trailing characters")))
    }

    /// The next byte that is no white space.
    fn peek(&mut self) -> Result<Option<u8>, Stop> {
        loop {
            let rest = self.block[self.taken..].trim_ascii_start();
            self.taken = self.block.len() - rest.len();
            if rest.len() >= LONGEST_NUMBER || self.has_ended {
                return Ok(rest.first().copied());
            }
            self.read_on()?;
        }
    }

    fn read_on(&mut self) -> Result<(), Error> {
        self.lines_before_block = self.line() - 1;
        self.blocks += 1;
        self.block.drain(..std::mem::take(&mut self.taken));
        // A long value is read anew each time, so what is at hand doubles.
        let wanted = BLOCK.max(self.block.len());
        self.block.reserve(wanted);
        let read = self.text.by_ref().take(wanted as u64).read_to_end(&mut self.block);
        let is_cut = |error: &io::Error| error.kind() == io::ErrorKind::UnexpectedEof;
        self.has_ended = read
            .map_err(|error| if is_cut(&error) { Error::CutShort } else { error.into() })?
            < wanted;
        Ok(())
    }

    /// How many have been read.
    pub(super) fn blocks(&self) -> u64 {
        self.blocks
    }

    pub(super) fn line(&self) -> usize {
        self.lines_before_block + memchr::memchr_iter(b'\n', &self.block[..self.taken]).count() + 1
    }

    fn wrong(&self, mistake: &str) -> Stop {
        Stop::Syntax(format!("{mistake} at line {}", self.line()))
    }

    /// serde_json counts lines from the start of the value.
    fn placed(&self, error: &serde_json::Error) -> Stop {
        let text = error.to_string();
        let mistake = text.rsplit_once(" at line ").map_or(&*text, |(mistake, _)| mistake);
        let placed = format!("{mistake} at line {}", self.line() + error.line().saturating_sub(1));
        match error.classify() {
            Category::Eof => Error::CutShort.into(),
            Category::Syntax => Stop::Syntax(placed),
            Category::Data | Category::Io => Error::Foreign(placed).into(),
        }
    }
}
