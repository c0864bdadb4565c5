//! A table's file as text, within limits.

use std::io::Read;
use std::path::Path;

use encoding_rs::{Decoder, UTF_8};

use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::read::file::{Content, unreadable};
use crate::read::text::Garbled;
use crate::refuse;

/// Room for a row of 150,000 scores at full precision.
pub const MAX_LINE_BYTES: usize = 4 << 20;
/// The limit for a file that is held whole.
const MAX_FILE_BYTES: u64 = 2 << 30;
const BLOCK_BYTES: u64 = 1 << 20;
/// So many blocks hold a header of the longest kind, and what stands above it.
const HEAD_BLOCKS: usize = 8;

/// A file's text, with every line ending in `\n`.
#[derive(Clone)]
pub struct Text {
    pub name: String,
    pub(super) text: String,
}

impl Text {
    pub fn open(path: &Path, workers: Workers) -> Result<Self> {
        let mut blocks = Blocks::open(path)?;
        check_size(&blocks.name, blocks.file.length().unwrap_or(0))?;
        blocks.text(usize::MAX, workers)
    }

    /// The titles of Parquet or a dataframe as a line of CSV, so that every kind of table follows the same
    /// rules.
    pub fn of_titles(name: &str, titles: &[String], workers: Workers) -> Result<Self> {
        let quoted: Vec<_> =
            titles.iter().map(|title| format!("\"{}\"", title.replace('"', "\"\""))).collect();
        Self::read(name.into(), format!("sep=,\n{}\n", quoted.join(",")).as_bytes(), workers)
    }

    pub fn read(name: String, file: impl Read, workers: Workers) -> Result<Self> {
        Blocks::new(name, file).text(usize::MAX, workers)
    }
}

/// Decodes a file a block at a time. A byte order mark decides the encoding.
pub struct Blocks<R> {
    name: String,
    file: R,
    /// This changes nothing that is read. Tests lower it, to put boundaries everywhere.
    pub block_bytes: u64,
    decoder: Decoder,
    bytes: Vec<u8>,
    decoded: String,
    /// How many bytes and lines there have been, and how many bytes the current line has.
    length: u64,
    lines: usize,
    line_bytes: usize,
    /// Whether the last block ended in a carriage return.
    after_return: bool,
    has_ended: bool,
}

impl Blocks<Content> {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file = Content::open(path).map_err(|error| unreadable(&name, &error))?;
        Ok(Self::new(name, file))
    }
}

impl<R: Read> Blocks<R> {
    pub fn new(name: String, file: R) -> Self {
        Self {
            name,
            file,
            block_bytes: BLOCK_BYTES,
            decoder: UTF_8.new_decoder(),
            bytes: Vec::new(),
            decoded: String::new(),
            length: 0,
            lines: 0,
            line_bytes: 0,
            after_return: false,
            has_ended: false,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Enough of the text to find its header in.
    pub fn head(&mut self, workers: Workers) -> Result<Text> {
        self.text(HEAD_BLOCKS, workers)
    }

    /// The text of so many blocks that are not blank.
    fn text(&mut self, mut blocks: usize, workers: Workers) -> Result<Text> {
        let mut text = String::new();
        while blocks > 0 && !self.has_ended {
            let start = text.len();
            self.append(&mut text, workers)?;
            check_size(&self.name, self.length)?;
            blocks -= usize::from(!text[start..].trim_ascii_start().is_empty());
        }
        Ok(Text { name: self.name.clone(), text })
    }

    /// Appends the next block, if there is one.
    pub(super) fn append(&mut self, text: &mut String, workers: Workers) -> Result<()> {
        if self.has_ended {
            return Ok(());
        }
        workers.check()?;
        let Self { name, bytes, decoded, .. } = self;
        bytes.clear();
        (&mut self.file)
            .take(self.block_bytes)
            .read_to_end(bytes)
            .map_err(|error| unreadable(&name, &error))?;
        self.length += bytes.len() as u64;
        self.has_ended = (bytes.len() as u64) < self.block_bytes;
        if self.line_bytes + memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len()) > MAX_LINE_BYTES {
            let (line, limit) = (self.lines + 1, MAX_LINE_BYTES >> 20);
            refuse!(
                Limit at name, "{name}, line {line} is longer than the limit of {limit} MiB; is this a CSV or TSV table?"
            );
        }
        let last_break = memchr::memrchr2(b'\n', b'\r', bytes);
        self.line_bytes = last_break.map_or(self.line_bytes + bytes.len(), |at| bytes.len() - at - 1);

        decoded.clear();
        decoded.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
        let (.., is_malformed) = self.decoder.decode_to_string(bytes, decoded, self.has_ended);
        let start = text.len();
        for (index, part) in decoded.split('\r').enumerate() {
            text.extend((index > 0).then_some('\n'));
            let follows_return = index > 0 || self.after_return;
            text.push_str(part.strip_prefix('\n').filter(|_| follows_return).unwrap_or(part));
        }
        self.after_return = decoded.chars().next_back().map_or(self.after_return, |last| last == '\r');
        let added = &text[start..];
        // Null bytes show binary data, and UTF-16 without its mark.
        if is_malformed || added.contains('\0') {
            let line = self.lines + newlines(&added[..added.find(['\u{fffd}', '\0']).unwrap_or(0)]) + 1;
            let garbled = Garbled { encoding: self.decoder.encoding().name(), line };
            return Err(garbled.refusal(name, "save the table as \"CSV UTF-8\""));
        }
        self.lines += newlines(added);
        Ok(())
    }
}

pub(super) fn newlines(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

fn check_size(name: &str, bytes: u64) -> Result<()> {
    if bytes > MAX_FILE_BYTES {
        refuse!(Limit at name, "{name} is larger than the limit of {} GiB; pass the data as arrays", MAX_FILE_BYTES >> 30);
    }
    Ok(())
}
