//! A table's file as text, within limits.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};
use crate::parallel::Workers;
use crate::refuse;

/// Room for a row of 150,000 scores at full precision.
pub const MAX_LINE_BYTES: usize = 4 << 20;
pub const MAX_FILE_BYTES: usize = 2 << 30;
const BLOCK: u64 = 1 << 20;

/// The file's text, with every line ending in `\n`.
pub fn read(path: &Path, workers: Workers) -> Result<String> {
    let name = path.display();
    let unreadable = |error| Error::Input(format!("cannot read {name}: {error}"));
    let mut file = File::open(path).map_err(unreadable)?;
    let (mut bytes, mut line_start) = (Vec::new(), 0);
    loop {
        workers.check()?;
        let start = bytes.len();
        if (&mut file).take(BLOCK).read_to_end(&mut bytes).map_err(unreadable)? == 0 {
            break;
        }
        let block = &bytes[start..];
        if start + memchr::memchr2(b'\n', b'\r', block).unwrap_or(block.len()) - line_start > MAX_LINE_BYTES {
            let (line, limit) =
                (memchr::memchr_iter(b'\n', &bytes[..start]).count() + 1, MAX_LINE_BYTES >> 20);
            refuse!(
                "{name}, line {line} is longer than the limit of {limit} MiB; is this a CSV or TSV table?"
            );
        }
        line_start = memchr::memrchr2(b'\n', b'\r', block).map_or(line_start, |end| start + end + 1);
        if bytes.len() > MAX_FILE_BYTES {
            refuse!(
                "{name} is larger than the limit of {} GiB; pass the data as arrays",
                MAX_FILE_BYTES >> 30
            );
        }
    }

    let (mut text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\r') {
        text = Cow::Owned(text.replace("\r\n", "\n").replace('\r', "\n"));
    }
    if malformed || text.contains('\0') {
        let line = text.lines().position(|line| line.contains(['\u{fffd}', '\0'])).unwrap_or(0) + 1;
        refuse!("{name}, line {line} is not {} text; save the table as \"CSV UTF-8\"", encoding.name());
    }
    Ok(text.into_owned())
}
