//! The format of saved evaluators, and of every pickle of the engine's values.
//!
//! A line `boxscore state VERSION`, one MessagePack value with named fields, and that value's CRC-32.
//! `stored` fixes the value's names and types. tests/data holds a state of each format. `transient` encodes
//! the values that only travel between a cluster's processes.

mod batches;
mod packed;
#[macro_use]
mod stored;
mod transient;

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use flate2::{CrcReader, CrcWriter};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::ledger::Ledger;
use crate::refuse;

const OPENING: &str = "boxscore state ";
/// Format 2 only adds fields to format 1. A release that would disregard them must refuse the file.
const VERSION: u32 = 2;
const BUFFER_BYTES: usize = 1 << 16;

/// A value that this module can write and read.
pub trait Encoded: Serialize + DeserializeOwned + Send + Sync {}

impl<T: Serialize + DeserializeOwned + Send + Sync> Encoded for T {}

/// What `Evaluator.save` keeps.
pub struct Evaluator {
    /// The arguments that it was made with, as JSON.
    pub settings: String,
    pub ledger: Ledger,
    /// The ledgers of the same images in other geometries.
    pub others: Vec<Ledger>,
}

/// A small value that only travels between processes, with no version and no checksum.
pub fn pack(value: &impl Encoded) -> io::Result<Vec<u8>> {
    rmp_serde::to_vec(value).map_err(io::Error::other)
}

pub fn unpack<T: Encoded>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).or_else(|_| refuse!(State, "the pickle is corrupt, or another release's"))
}

/// A stream that fails once the user has interrupted.
struct Watched<'a, T>(T, Workers<'a>);

impl<T: Write> Write for Watched<'_, T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.check().map_err(io::Error::other)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<T: Read> Read for Watched<'_, T> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.1.check().map_err(io::Error::other)?;
        self.0.read(bytes)
    }
}

/// The streams are `dyn`, so that each stored type is compiled once.
pub fn write(value: &impl Encoded, out: &mut dyn Write, workers: Workers) -> Result<io::Result<()>> {
    batches::within(None, || write_framed(value, out, workers))
}

fn write_framed(value: &impl Encoded, out: &mut dyn Write, workers: Workers) -> io::Result<()> {
    writeln!(out, "{OPENING}{VERSION}")?;
    let mut body = BufWriter::with_capacity(BUFFER_BYTES, CrcWriter::new(Watched(&mut *out, workers)));
    rmp_serde::encode::write_named(&mut body, value).map_err(|error| match error {
        rmp_serde::encode::Error::InvalidValueWrite(cause) => cause.into(),
        other => io::Error::other(other),
    })?;
    body.flush()?;
    let sum = body.get_ref().crc().sum();
    drop(body);
    out.write_all(&sum.to_le_bytes())
}

/// The settings that a saved evaluator begins with. Nothing vouches for them until all of it is read.
pub fn first_settings(input: &mut dyn Read) -> Option<String> {
    let mut input = BufReader::new(input);
    (&mut input).take(32).read_line(&mut String::new()).ok()?;
    // After the map's one byte come its first name and value.
    input.read_exact(&mut [0]).ok()?;
    let mut text = || rmp_serde::from_read::<_, String>(&mut input).ok();
    text().filter(|name| name == "settings").and_then(|_| text())
}

/// `length` is that of the whole input, which messages call `name`. A ledger spills past its `share` of bytes.
pub fn read<T: Encoded>(
    input: &mut dyn Read,
    length: u64,
    name: &str,
    share: Option<usize>,
    workers: Workers,
) -> Result<T> {
    let (mut input, mut line) = (BufReader::new(Watched(input, workers)), String::new());
    _ = (&mut input).take(32).read_line(&mut line);
    match line.strip_prefix(OPENING).and_then(|rest| rest.strip_suffix('\n')?.parse().ok()) {
        Some(1..=VERSION) => {}
        Some(version) if version > VERSION => refuse!(
            State at name, "{name} has state format {version}, which is newer than the {VERSION} that this boxscore reads; \
             upgrade boxscore"
        ),
        _ => {
            refuse!(State at name, "{name} is not a saved evaluator, or is truncated or corrupt; check the path")
        }
    }

    let body = (&mut input).take(length.saturating_sub(line.len() as u64 + 4));
    let mut body = BufReader::with_capacity(BUFFER_BYTES, CrcReader::new(body));
    let value = batches::within(share, || rmp_serde::from_read(&mut body))?;
    let ended = body.fill_buf().is_ok_and(<[u8]>::is_empty);
    let (sum, mut stated) = (body.get_ref().crc().sum(), [0; 4]);
    match (value, input.read_exact(&mut stated)) {
        (Ok(value), Ok(())) if ended && stated == sum.to_le_bytes() => Ok(value),
        _ => {
            refuse!(State at name, "{name} is truncated or corrupt; restore a whole copy, or evaluate again")
        }
    }
}
