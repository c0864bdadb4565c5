//! A moving view of a JSON file, so that the file is never held whole.

use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use jiter::{Jiter, JiterErrorType, JiterResult, JsonErrorType};

use super::record::RecordFault;
use crate::base::error::{Code, Error, Result};
use crate::base::parallel::Workers;
use crate::read::file::{self, Content};
use crate::refusal;

/// The limit for one record, or one top-level value other than the lists of records.
const MAX_VALUE_BYTES: usize = 64 << 20;

/// Any 16-bit place in this can be read from, with room for a few words, so no bound need be checked.
pub type View = [u8; (1 << 16) + 32];
const SLACK: usize = size_of::<View>();

#[derive(Clone, Copy)]
pub enum Source<'a> {
    File(&'a Path),
    Bytes(&'a [u8]),
}

/// Why reading stopped. It is put into words only once it is known to be real, and not the result of a
/// wrongly guessed record boundary.
#[derive(Debug)]
pub enum Failure {
    Syntax {
        offset: u64,
        problem: String,
    },
    Truncated,
    /// A record of the wrong shape or value, by its number within the share.
    Record(u64, RecordFault),
    /// The text reads on from the name of the file.
    Other(Code, String),
    Interrupted,
}

pub type Attempt<T> = std::result::Result<T, Failure>;

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::UnexpectedEof => Self::Truncated,
            _ => Self::Other(file::code(&error), format!("cannot be read: {error}")),
        }
    }
}

pub struct Window<'a> {
    reader: Box<dyn Read + Send + 'a>,
    workers: Workers<'a>,
    /// Its last [`SLACK`] bytes are never filled.
    buffer: Vec<u8>,
    /// The unread bytes are `buffer[start..end]`.
    start: usize,
    end: usize,
    /// The offset in the file of `buffer[0]`.
    base: u64,
    exhausted: bool,
    /// The file's length, if other windows can be opened anywhere in it.
    pub length: Option<u64>,
}

impl<'a> Window<'a> {
    /// Opens at the start of the text: inside any gzip, and after any byte order mark.
    pub fn open(source: Source<'a>, capacity: usize, workers: Workers<'a>) -> Attempt<Self> {
        let (length, reader): (_, Box<dyn Read + Send>) = match source {
            Source::Bytes(bytes) => (Some(bytes.len() as u64), Box::new(bytes)),
            Source::File(path) => {
                let content = Content::open(path)?;
                (content.length(), Box::new(content))
            }
        };
        let mut window = Self { length, ..Self::new(reader, 0, capacity, workers) };
        window.want(3)?;
        if window.bytes().starts_with(b"\xef\xbb\xbf") {
            window.advance(3);
        }
        Ok(window)
    }

    pub fn open_at(source: Source<'a>, offset: u64, capacity: usize, workers: Workers<'a>) -> Attempt<Self> {
        fn seek<'a>(
            mut reader: impl Read + Seek + Send + 'a,
            offset: u64,
        ) -> Attempt<Box<dyn Read + Send + 'a>> {
            reader.seek(SeekFrom::Start(offset))?;
            Ok(Box::new(reader))
        }
        let reader = match source {
            Source::Bytes(bytes) => seek(Cursor::new(bytes), offset)?,
            Source::File(path) => seek(File::open(path)?, offset)?,
        };
        Ok(Self::new(reader, offset, capacity, workers))
    }

    fn new(reader: Box<dyn Read + Send + 'a>, base: u64, capacity: usize, workers: Workers<'a>) -> Self {
        let buffer = vec![0; capacity.max(1) + SLACK];
        Self { reader, workers, buffer, start: 0, end: 0, base, exhausted: false, length: None }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Begins `skipped` bytes into [`Self::bytes`]. What it holds beyond those means nothing.
    #[inline]
    pub fn view(&self, skipped: usize) -> &View {
        self.buffer[self.start + skipped..].first_chunk().expect("the buffer has slack")
    }

    #[inline]
    pub fn offset(&self) -> u64 {
        self.base + self.start as u64
    }

    #[inline]
    pub fn advance(&mut self, count: usize) {
        self.start += count;
    }

    /// Makes `count` bytes available, unless the file ends first.
    #[inline]
    pub fn want(&mut self, count: usize) -> Attempt<()> {
        while self.end - self.start < count && !self.exhausted {
            self.refill()?;
        }
        Ok(())
    }

    #[inline(never)]
    fn refill(&mut self) -> Attempt<()> {
        self.workers.check().map_err(|_| Failure::Interrupted)?;
        self.buffer.copy_within(self.start..self.end, 0);
        (self.base, self.start, self.end) = (self.offset(), 0, self.end - self.start);
        if self.end + SLACK == self.buffer.len() {
            if self.end >= MAX_VALUE_BYTES {
                let limit = MAX_VALUE_BYTES >> 20;
                return Err(Failure::Other(
                    Code::Limit,
                    format!("has a value past the limit of {limit} MiB, at byte {}", self.base),
                ));
            }
            self.buffer.resize(self.end * 2 + SLACK, 0);
        }
        let capacity = self.buffer.len() - SLACK;
        while self.end < capacity && !self.exhausted {
            match self.reader.read(&mut self.buffer[self.end..capacity]) {
                Ok(count) => (self.end, self.exhausted) = (self.end + count, count == 0),
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {
                    self.workers.check().map_err(|_| Failure::Interrupted)?;
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Skips white space and returns the next byte, without taking it. None at the end of the file.
    #[inline]
    pub fn peek(&mut self) -> Attempt<Option<u8>> {
        loop {
            match self.bytes().iter().position(|byte| !matches!(byte, b' ' | b'\n' | b'\r' | b'\t')) {
                Some(count) => {
                    self.advance(count);
                    return Ok(Some(self.buffer[self.start]));
                }
                None if self.exhausted => return Ok(None),
                None => {
                    self.start = self.end;
                    self.refill()?;
                }
            }
        }
    }

    /// Takes the next byte, which must be one of `choices`.
    #[inline]
    pub fn take(&mut self, choices: &[u8]) -> Attempt<u8> {
        match self.peek()? {
            Some(byte) if choices.contains(&byte) => {
                self.advance(1);
                Ok(byte)
            }
            Some(_) => Err(self.expected(choices)),
            None => Err(Failure::Truncated),
        }
    }

    #[cold]
    pub fn expected(&self, choices: &[u8]) -> Failure {
        let choices: Vec<_> = choices.iter().map(|&byte| format!("`{}`", char::from(byte))).collect();
        Failure::Syntax { offset: self.offset(), problem: format!("expected {}", choices.join(" or ")) }
    }

    /// Has the JSON library read one value, again with more of the file if the value runs past the window.
    pub fn value<T>(&mut self, mut read: impl FnMut(&mut Jiter) -> JiterResult<T>) -> Attempt<T> {
        // The library blames a cut literal or escape on its start, up to this far from the end.
        const EDGE: usize = 16;
        loop {
            let bytes = self.bytes();
            let mut parser = Jiter::new(bytes).with_allow_inf_nan();
            match read(&mut parser) {
                // A number that ends with the window may have more digits.
                Ok(value) if self.exhausted || parser.current_index() < bytes.len() => {
                    self.start += parser.current_index();
                    return Ok(value);
                }
                Err(error) if self.exhausted || error.index + EDGE < bytes.len() => {
                    return Err(syntax(error.error_type, self.offset() + error.index as u64));
                }
                _ => self.refill()?,
            }
        }
    }
}

fn syntax(kind: JiterErrorType, offset: u64) -> Failure {
    use JsonErrorType::*;
    let problem = match kind {
        JiterErrorType::JsonError(
            EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue,
        ) => {
            return Failure::Truncated;
        }
        JiterErrorType::JsonError(RecursionLimitExceeded) => {
            "values are nested past the limit of 200 deep".into()
        }
        other => other.to_string(),
    };
    Failure::Syntax { offset, problem }
}

impl Failure {
    /// A message begins with `name`, which may add a position to the `file`. `record` words a fault in a
    /// record.
    pub fn explain<T>(
        self,
        file: &str,
        name: &str,
        record: impl FnOnce(u64, &RecordFault) -> Error,
    ) -> Result<T> {
        Err(match self {
            Self::Syntax { offset, problem } => refusal!(
                Format at file,
                "{name} is not valid JSON in UTF-8: {problem}, at byte {offset}; repair it or write it again"
            ),
            Self::Truncated => {
                refusal!(Format at file, "{name} is truncated: it ends in the middle of its data; write it again")
            }
            Self::Record(number, fault) => record(number, &fault),
            Self::Other(code, problem) => Error::input(code, Some(file.into()), format!("{name} {problem}")),
            Self::Interrupted => Error::Interrupted,
        })
    }
}
