//! What can go wrong, and what is merely doubtful.

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// Bad input. The message names the place, the value and the cure.
    #[error("{0}")]
    Input(String),
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns an [`Error::Input`] with a formatted message.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::error::Error::Input(format!($($message)*)))
    };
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
