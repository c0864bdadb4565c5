//! The format of saved evaluators, and of every pickle of the engine's values.
//!
//! A line `boxscore state VERSION`, one MessagePack value with named fields, and that value's CRC-32.
//! The value mirrors the engine's types, so a released version must go on loading when they change: a new
//! field needs `#[serde(default)]` and a renamed one an alias; anything more needs a new version and a
//! migration. tests/data holds a state of each version.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use flate2::{CrcReader, CrcWriter};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::parallel::Workers;
use crate::refuse;

const OPENING: &str = "boxscore state ";
const VERSION: u32 = 1;
const BUFFER_BYTES: usize = 1 << 16;

/// Saves a struct as a plain list of its fields, for rows too numerous to repeat the names.
#[macro_export]
macro_rules! saved_as_list {
    ($type:ident { $($field:ident),+ }) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
                serde::Serialize::serialize(&($(self.$field),+), to)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                serde::Deserialize::deserialize(from).map(|($($field),+)| Self { $($field),+ })
            }
        }
    };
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

pub fn write(value: &impl Serialize, mut out: impl Write, workers: Workers) -> Result<()> {
    let mut attempt = || -> std::result::Result<(), Box<dyn std::error::Error>> {
        writeln!(out, "{OPENING}{VERSION}")?;
        let mut body = BufWriter::with_capacity(BUFFER_BYTES, CrcWriter::new(Watched(&mut out, workers)));
        rmp_serde::encode::write_named(&mut body, value)?;
        body.flush()?;
        let sum = body.get_ref().crc().sum();
        drop(body);
        Ok(out.write_all(&sum.to_le_bytes())?)
    };
    attempt().map_err(|error| Error::Input(format!("cannot write the state: {error}")))
}

/// `length` is that of the whole input, which messages call `name`.
pub fn read<T: DeserializeOwned>(input: impl Read, length: u64, name: &str, workers: Workers) -> Result<T> {
    let (mut input, mut line) = (BufReader::new(Watched(input, workers)), String::new());
    _ = (&mut input).take(32).read_line(&mut line);
    match line.strip_prefix(OPENING).and_then(|rest| rest.strip_suffix('\n')?.parse().ok()) {
        Some(VERSION) => {}
        Some(version @ VERSION..) => refuse!(
            "{name} has state format {version}, which is newer than the {VERSION} that this boxscore reads; \
             upgrade boxscore"
        ),
        _ => refuse!("{name} is not a saved evaluator, or is truncated or corrupt; check the path"),
    }

    let body = (&mut input).take(length.saturating_sub(line.len() as u64 + 4));
    let mut body = BufReader::with_capacity(BUFFER_BYTES, CrcReader::new(body));
    let value = rmp_serde::from_read(&mut body);
    let ended = body.fill_buf().is_ok_and(<[u8]>::is_empty);
    let (sum, mut stated) = (body.get_ref().crc().sum(), [0; 4]);
    match (value, input.read_exact(&mut stated)) {
        (Ok(value), Ok(())) if ended && stated == sum.to_le_bytes() => Ok(value),
        _ => refuse!("{name} is truncated or corrupt; restore a whole copy, or evaluate again"),
    }
}
