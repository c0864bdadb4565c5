//! A table's file as text, within limits.

use std::io::Read;
use std::path::Path;

use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::read::file::{Content, unreadable};
use crate::read::text;
use crate::refuse;

/// Room for a row of 150,000 scores at full precision.
pub const MAX_LINE_BYTES: usize = 4 << 20;
const MAX_FILE_BYTES: u64 = 2 << 30;
const BLOCK: u64 = 1 << 20;

/// A file's text, with every line ending in `\n`.
#[derive(Clone)]
pub struct Text {
    pub name: String,
    pub(super) text: String,
}

impl Text {
    pub fn open(path: &Path, workers: Workers) -> Result<Self> {
        let name = path.display().to_string();
        let file = Content::open(path).map_err(|error| unreadable(&name, &error))?;
        check_size(&name, file.length().unwrap_or(0))?;
        Self::read(name, file, workers)
    }

    /// The titles of Parquet or a dataframe as a line of CSV, so that every kind of table follows the same
    /// rules.
    pub fn of_titles(name: &str, titles: &[String], workers: Workers) -> Result<Self> {
        let quoted: Vec<_> =
            titles.iter().map(|title| format!("\"{}\"", title.replace('"', "\"\""))).collect();
        Self::read(name.into(), format!("sep=,\n{}\n", quoted.join(",")).as_bytes(), workers)
    }

    pub fn read(name: String, mut file: impl Read, workers: Workers) -> Result<Self> {
        let (mut bytes, mut line_start) = (Vec::new(), 0);
        loop {
            workers.check()?;
            let start = bytes.len();
            if (&mut file).take(BLOCK).read_to_end(&mut bytes).map_err(|error| unreadable(&name, &error))?
                == 0
            {
                break;
            }
            let block = &bytes[start..];
            if start + memchr::memchr2(b'\n', b'\r', block).unwrap_or(block.len()) - line_start
                > MAX_LINE_BYTES
            {
                let (line, limit) =
                    (memchr::memchr_iter(b'\n', &bytes[..start]).count() + 1, MAX_LINE_BYTES >> 20);
                refuse!(
                    Limit at name, "{name}, line {line} is longer than the limit of {limit} MiB; is this a CSV or TSV table?"
                );
            }
            line_start = memchr::memrchr2(b'\n', b'\r', block).map_or(line_start, |end| start + end + 1);
            check_size(&name, bytes.len() as u64)?;
        }

        let decoded = text::decode(&bytes, None, true)
            .map_err(|garbled| garbled.refusal(&name, "save the table as \"CSV UTF-8\""))?;
        let mut text = String::with_capacity(decoded.len());
        for (index, part) in decoded.split('\r').enumerate() {
            if index % 4096 == 0 {
                workers.check()?;
            }
            text.extend((index > 0 && !part.starts_with('\n')).then_some('\n'));
            text.push_str(part);
        }
        Ok(Self { name, text })
    }
}

fn check_size(name: &str, bytes: u64) -> Result<()> {
    if bytes > MAX_FILE_BYTES {
        refuse!(Limit at name, "{name} is larger than the limit of {} GiB; pass the data as arrays", MAX_FILE_BYTES >> 30);
    }
    Ok(())
}
