//! Refusals and warnings, and the wording that their messages share.

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{}", .0.message)]
    Input(Box<Refusal>),
    #[error("interrupted")]
    Interrupted,
    /// Holds the bytes that were wanted.
    #[error("out of memory: {:.0} MB more could not be allocated", (*.0 as f64 / 1e6).ceil())]
    OutOfMemory(usize),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Bad input. Callers decide by `code`, `place` and `record`, and never by the words.
#[derive(Debug, Clone, PartialEq)]
pub struct Refusal {
    pub code: Code,
    /// The file or argument at fault, where it is a single one.
    pub place: Option<String>,
    /// The number of the faulty record as the message gives it, and what is wrong with that record.
    pub record: Option<(u64, String)>,
    /// Names the place, the value and what to do.
    pub message: String,
}

crate::named! {
    /// What kind of thing is wrong. docs/formats.md describes each, and `_base/errors.py` adds those that
    /// only Python raises.
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub enum Code {
        Argument = "argument",
        Unreadable = "unreadable",
        Format = "format",
        Columns = "columns",
        BoxFormat = "box-format",
        Units = "units",
        Record = "record",
        Repeated = "repeated",
        Split = "split",
        Images = "images",
        Classes = "classes",
        Geometry = "geometry",
        Sigmas = "sigmas",
        Protocol = "protocol",
        NeedsBoxes = "needs-boxes",
        Limit = "limit",
        State = "state",
    }
}

impl Error {
    #[cold]
    pub fn input(code: Code, place: Option<String>, message: String) -> Self {
        Self::Input(Box::new(Refusal { code, place, record: None, message }))
    }

    /// A fault in one record. `prefix` names the place and the unit, as in "results.json, record", and
    /// `advice` ends the message.
    #[cold]
    pub fn record(prefix: &str, number: u64, fault: &str, advice: &str) -> Self {
        Self::Input(Box::new(Refusal {
            code: Code::Record,
            place: Some(without_unit(prefix).into()),
            record: Some((number, fault.into())),
            message: format!("{prefix} {number}: {fault}{advice}"),
        }))
    }

    /// Sets the place, where the message begins with only a part of it, such as "truth[3]".
    pub fn at(mut self, place: &str) -> Self {
        if let Self::Input(refusal) = &mut self {
            refusal.place = Some(place.into());
        }
        self
    }
}

/// The "results.json" of "results.json, record".
pub fn without_unit(prefix: &str) -> &str {
    prefix.rsplit_once(", ").map_or(prefix, |(place, _)| place)
}

/// Makes an [`Error::Input`] of a code, perhaps a place, and a formatted message.
#[macro_export]
macro_rules! refusal {
    ($code:ident at $place:expr, $($message:tt)+) => {
        $crate::base::error::Error::input(
            $crate::base::error::Code::$code,
            Some($place.to_string()),
            format!($($message)+),
        )
    };
    ($code:ident, $($message:tt)+) => {
        $crate::base::error::Error::input($crate::base::error::Code::$code, None, format!($($message)+))
    };
}

/// Returns a [`refusal!`].
#[macro_export]
macro_rules! refuse {
    ($($refusal:tt)+) => {
        return Err($crate::refusal!($($refusal)+))
    };
}

/// How a message names an option, given its Python argument. Every flag is its argument with dashes, so the
/// engine needs no list of flags.
pub fn option(argument: &str) -> String {
    format!("--{} ({argument}=)", argument.replace('_', "-"))
}

/// An option with a value.
pub fn setting(argument: &str, value: &str) -> String {
    let literal = match value {
        "false" => "False".into(),
        _ if value.parse::<i64>().is_ok() => value.into(),
        _ => format!("{value:?}"),
    };
    format!("--{} {value} ({argument}={literal})", argument.replace('_', "-"))
}

/// Doubtful input that still has a well-defined score. Warnings with one code add up across batches.
#[derive(Debug, Clone, PartialEq)]
pub struct Warning {
    pub code: String,
    pub count: u64,
    /// Reads on from the count: "3" and "predictions were dropped".
    pub message: String,
}

impl Warning {
    pub fn new(code: &str, count: usize, message: String) -> Self {
        Self { code: code.into(), count: count as u64, message }
    }
}

/// A user's text, short enough to quote in a message. A path keeps its end, which names the file.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some(_) if text.contains(['/', '\\']) => {
            let chars: Vec<_> = text.chars().collect();
            chars[..10].iter().chain(&['.'; 3]).chain(&chars[chars.len() - 70..]).collect()
        }
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}
