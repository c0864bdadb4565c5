//! Finds one part of a COCO file, so that Python can parse it without the rest.

use std::ops::Range;

use jiter::{Jiter, JiterResult};

/// Where the value of `key` lies in a JSON object. Of repeated keys the last counts, as in Python.
pub fn value_span(text: &[u8], key: &str) -> JiterResult<Option<Range<usize>>> {
    let (mut parser, mut span) = (Jiter::new(text).with_allow_inf_nan(), None);
    let mut next = parser.next_object()?.map(|name| name == key);
    while let Some(wanted) = next {
        let start = parser.current_index();
        parser.next_skip()?;
        span = if wanted { Some(start..parser.current_index()) } else { span };
        next = parser.next_key()?.map(|name| name == key);
    }
    Ok(span)
}
