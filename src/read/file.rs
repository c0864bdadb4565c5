//! Opens the files that users give. Gzip is recognised by its first bytes, so it may come through a pipe.

use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::hash::BuildHasher;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Take};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use rustc_hash::FxBuildHasher;

use crate::base::error::{Code, Error, Result};
use crate::refuse;

/// Boxes compress 3 to 50 times. Gzip may expand to this many times its size, plus `FREE_BYTES`.
const MAX_EXPANSION: u64 = 200;
const FREE_BYTES: u64 = 64 << 20;
const WORKBOOKS: [&str; 6] = ["xlsx", "xlsm", "xlsb", "xls", "ods", "numbers"];

/// A file's content, inside any gzip.
pub enum Content {
    Plain(BufReader<File>),
    /// `Take` counts the compressed bytes that were used.
    Gzip {
        decoder: Box<MultiGzDecoder<Take<BufReader<File>>>>,
        expanded: u64,
    },
}

impl Content {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::of(path, File::open(path)?)
    }

    fn of(path: &Path, file: File) -> io::Result<Self> {
        let mut reader = BufReader::with_capacity(1 << 15, file);
        // Some programs save plain text as .xls, so the name alone does not tell a workbook.
        if let [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] = reader.fill_buf()?
            && let Some(extension) = path.extension()
            && let Some(kind) = WORKBOOKS.iter().find(|kind| extension.eq_ignore_ascii_case(kind))
        {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                format!(
                    "it is a spreadsheet's workbook (.{kind}); in Excel or its like, save the sheet as \"CSV UTF-8\""
                ),
            ));
        }
        Ok(if reader.buffer().starts_with(b"\x1f\x8b") {
            Self::Gzip { decoder: Box::new(MultiGzDecoder::new(reader.take(u64::MAX))), expanded: 0 }
        } else {
            Self::Plain(reader)
        })
    }

    /// The length of a file that can be read from anywhere, which gzip and pipes cannot.
    pub fn length(&self) -> Option<u64> {
        let Self::Plain(reader) = self else { return None };
        reader.get_ref().metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
    }
}

impl Read for Content {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (decoder, expanded) = match self {
            Self::Plain(reader) => return reader.read(buffer),
            Self::Gzip { decoder, expanded } => (decoder, expanded),
        };
        let count = decoder.read(buffer).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => {
                io::Error::new(error.kind(), "it is truncated; copy or write it again")
            }
            _ => error,
        })?;
        *expanded += count as u64;
        if *expanded > (u64::MAX - decoder.get_ref().limit()) * MAX_EXPANSION + FREE_BYTES {
            return Err(io::Error::new(
                ErrorKind::FileTooLarge,
                format!("it expands past the limit of {MAX_EXPANSION} times its size; decompress it first"),
            ));
        }
        Ok(count)
    }
}

/// The code of a refusal for this error. Damaged gzip is a fault of the file's format, and not of its path.
pub fn code(error: &io::Error) -> Code {
    match error.kind() {
        ErrorKind::FileTooLarge => Code::Limit,
        ErrorKind::InvalidData | ErrorKind::InvalidInput | ErrorKind::UnexpectedEof => Code::Format,
        _ => Code::Unreadable,
    }
}

pub fn unreadable(name: impl Display, error: &io::Error) -> Error {
    Error::input(code(error), Some(name.to_string()), format!("cannot read {name}: {error}"))
}

/// Enough of a file's start to tell what kind it is.
pub fn head(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = Content::open(path).and_then(|content| content.take(1 << 16).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| unreadable(path.display(), &error))
}

/// A hash of what changes when a file is written or replaced. A pipe has none.
pub type Version = Option<u64>;

fn version(metadata: &Metadata) -> Version {
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let identity = metadata.created().ok();
    metadata.is_file().then(|| FxBuildHasher.hash_one((metadata.len(), metadata.modified().ok(), identity)))
}

/// Refuses a file that is no longer the one that was read.
pub fn check_unchanged(path: &Path, read: Version) -> Result<()> {
    if read.is_some() && fs::metadata(path).ok().and_then(|now| version(&now)) != read {
        let name = path.display();
        refuse!(Unreadable at name, "{name} changed while it was being read; evaluate it again");
    }
    Ok(())
}

/// Replaces `bytes` by the whole of a file that is no longer than `limit`.
pub fn read(path: &Path, limit: u64, bytes: &mut Vec<u8>) -> Result<()> {
    read_opened(path, File::open(path), limit, bytes)
}

/// As [`read`], and returns the version that the file had before.
pub fn read_versioned(path: &Path, limit: u64, bytes: &mut Vec<u8>) -> Result<Version> {
    let file = File::open(path);
    let before = file.as_ref().ok().and_then(|file| version(&file.metadata().ok()?));
    read_opened(path, file, limit, bytes).map(|()| before)
}

fn read_opened(path: &Path, file: io::Result<File>, limit: u64, bytes: &mut Vec<u8>) -> Result<()> {
    bytes.clear();
    // Most files end within the first read, and are spared the call that asks for their length.
    const FIRST: u64 = 1 << 16;
    let length = file.and_then(|file| Content::of(path, file)).and_then(|mut content| {
        let first = (&mut content).take(FIRST).read_to_end(bytes)? as u64;
        match if first < FIRST { first } else { content.length().unwrap_or(0) } {
            length if first < FIRST || length > limit => Ok(length),
            _ => Ok(first + content.take(limit).read_to_end(bytes)? as u64),
        }
    });
    if length.map_err(|error| unreadable(path.display(), &error))? > limit {
        refuse!(
            Limit at path.display(), "{} is larger than the limit of {} MiB for such a file; check its format",
            path.display(),
            limit >> 20
        );
    }
    Ok(())
}
