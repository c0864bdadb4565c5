//! The one decoder of text files. A byte order mark decides the encoding, and is left out.

use std::borrow::Cow;
use std::fmt::Display;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::file;
use crate::base::error::{Error, Result};
use crate::refusal;

/// Where some bytes stop being text in their encoding.
pub struct Garbled {
    pub encoding: &'static str,
    pub(super) line: usize,
}

impl Garbled {
    pub fn refusal(&self, name: impl Display, advice: &str) -> Error {
        refusal!(Format at name, "{name}, line {} is not {} text; {advice}", self.line, self.encoding)
    }
}

/// `declared` is the encoding that the file itself names. `refuse_nulls` also catches binary data, and UTF-16
/// without its mark.
pub fn decode<'a>(
    bytes: &'a [u8],
    declared: Option<&'static Encoding>,
    refuse_nulls: bool,
) -> std::result::Result<Cow<'a, str>, Garbled> {
    let (text, encoding, malformed) = declared.unwrap_or(UTF_8).decode(bytes);
    let garbled = malformed || (refuse_nulls && text.contains('\0'));
    if !garbled {
        return Ok(text);
    }
    let before = &text[..text.find(['\u{fffd}', '\0']).unwrap_or(0)];
    let breaks = before.matches(['\n', '\r']).count() - before.matches("\r\n").count();
    Err(Garbled { encoding: encoding.name(), line: breaks + 1 })
}

/// The whole of a file that is no longer than `limit`.
pub fn read(path: &Path, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    file::read(path, limit, &mut bytes)?;
    let text = decode(&bytes, None, true);
    text.map(Cow::into_owned).map_err(|garbled| garbled.refusal(path.display(), "save it as UTF-8"))
}

/// Enough of a file's start to tell what kind it is. Bytes that are no text become U+FFFD.
pub fn head(path: &Path) -> Result<String> {
    Ok(UTF_8.decode(&file::head(path)?).0.into_owned())
}
