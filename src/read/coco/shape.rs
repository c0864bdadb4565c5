//! A record's shape: from the JSON library's value, and on the fast path from its text.

use jiter::JsonValue;

use super::number;
use super::record::{self, shown};
use crate::dataset::{Checks, Row, Side};
use crate::geometry::{Fault, Form, Lists, RawShape, ShapeBuffer};
use crate::protocol::UNBOXED;

pub fn form(value: &JsonValue) -> Form {
    match value {
        JsonValue::Null => Form::Missing,
        JsonValue::Array(items) if items.is_empty() => Form::EmptyList,
        JsonValue::Array(_) => Form::List,
        JsonValue::Object(_) => Form::Mapping,
        _ => Form::Other,
    }
}

#[derive(Debug, Default)]
pub struct ShapeReader {
    pub buffer: ShapeBuffer,
    scratch: Scratch,
}

/// What a [`RawShape`] borrows.
#[derive(Debug, Default)]
struct Scratch {
    numbers: Vec<f64>,
    ends: Vec<usize>,
    text: Vec<u8>,
}

impl ShapeReader {
    /// As in pycocotools, a prediction's box stands in for a region that it lacks. Returns whether it did.
    pub fn value_or_box(&mut self, value: &JsonValue, row: &Row, checks: Checks) -> Fault<bool> {
        let traits = checks.geometry.traits();
        let has_box = checks.side == Side::Predictions && row.flags & UNBOXED == 0;
        let raw = match value {
            JsonValue::Null if has_box && traits.is_region => {
                let outline = checks.box_format.outline(row.coordinates);
                return self.buffer.parse(RawShape::Numbers(&outline), checks).map(|()| true);
            }
            JsonValue::Array(items) => self.scratch.list(items, traits.point_numbers),
            JsonValue::Object(fields) if traits.takes_runs => {
                let field = |name: &str| fields.iter().rfind(|field| field.0 == name).map(|field| &field.1);
                let [size, counts] = ["size", "counts"].map(|name| field(name).unwrap_or(&JsonValue::Null));
                self.scratch.runs(size, counts)
            }
            _ => {
                let (key, expected) = (traits.key, traits.expected);
                return Err(format!("{key} is {}; give {expected}, or check the geometry", shown(value)));
            }
        };
        let parsed = raw.and_then(|raw| self.buffer.parse(raw, checks));
        parsed.map(|()| false).map_err(|fault| format!("in {}, {fault}", traits.key))
    }

    /// Reads the value at the start of `bytes` and returns its length, if it is plainly written and good.
    #[inline(never)]
    pub fn text(&mut self, bytes: &[u8], checks: Checks) -> Option<usize> {
        let mut cursor = Cursor(bytes);
        let raw = if cursor.take(b"{") {
            self.scratch.runs_text(&mut cursor)?
        } else {
            self.scratch.list_text(&mut cursor)?
        };
        self.buffer.parse(raw, checks).ok()?;
        Some(bytes.len() - cursor.0.len())
    }
}

impl Scratch {
    fn append(&mut self, items: &[JsonValue]) -> Fault<()> {
        items
            .iter()
            .try_for_each(|item| record::number("a value", item).map(|value| self.numbers.push(value)))
    }

    /// A list of numbers, or a list of such lists. Among numbers, a point may be a list of `point_numbers`.
    fn list(&mut self, items: &[JsonValue], point_numbers: Option<usize>) -> Fault<RawShape<'_>> {
        self.numbers.clear();
        self.ends.clear();
        let is_list = |item: &JsonValue| matches!(item, JsonValue::Array(_));
        if !items.first().is_none_or(is_list) || (point_numbers.is_some() && !items.iter().all(is_list)) {
            for item in items {
                self.append(match item {
                    JsonValue::Array(point) if Some(point.len()) == point_numbers => point,
                    _ => std::slice::from_ref(item),
                })?;
            }
            return Ok(RawShape::Numbers(&self.numbers));
        }
        for item in items {
            let JsonValue::Array(list) = item else {
                return Err(format!("a polygon is {}; give a list of numbers", shown(item)));
            };
            self.append(list)?;
            self.ends.push(self.numbers.len());
        }
        Ok(RawShape::Lists(Lists { numbers: &self.numbers, ends: &self.ends }))
    }

    fn list_text(&mut self, cursor: &mut Cursor) -> Option<RawShape<'_>> {
        self.numbers.clear();
        self.ends.clear();
        let mut ahead = Cursor(cursor.0);
        if !(ahead.take(b"[") && ahead.take(b"[")) {
            cursor.numbers(&mut self.numbers)?;
            return Some(RawShape::Numbers(&self.numbers));
        }
        cursor
            .list(|cursor| cursor.numbers(&mut self.numbers).map(|()| self.ends.push(self.numbers.len())))?;
        Some(RawShape::Lists(Lists { numbers: &self.numbers, ends: &self.ends }))
    }

    fn runs<'a>(&'a mut self, size: &JsonValue, counts: &'a JsonValue) -> Fault<RawShape<'a>> {
        let size = || match size {
            JsonValue::Array(sides) if sides.len() == 2 => {
                let [height, width] = [0, 1].map(|side| record::number("a value of size", &sides[side]));
                Ok([height?, width?])
            }
            _ => Err(format!("size is {}; give [height, width]", shown(size))),
        };
        match counts {
            JsonValue::Str(text) => Ok(RawShape::Text { size: size()?, text: text.as_bytes() }),
            JsonValue::Array(runs) => {
                self.numbers.clear();
                self.append(runs)?;
                Ok(RawShape::Runs { size: size()?, runs: &self.numbers })
            }
            _ => Err(format!("counts is {}; give run-length text or a list of runs", shown(counts))),
        }
    }

    /// The rest of an object that has a size and counts, in either order.
    fn runs_text(&mut self, cursor: &mut Cursor) -> Option<RawShape<'_>> {
        let (mut size, mut is_text) = (None, None);
        self.numbers.clear();
        self.text.clear();
        for end in [b",", b"}"] {
            if cursor.take(b"\"size\"") {
                cursor.expect(b":")?;
                let start = self.numbers.len();
                cursor.numbers(&mut self.numbers)?;
                size = self.numbers[start..].try_into().ok();
                self.numbers.truncate(start);
            } else {
                cursor.expect(b"\"counts\"")?;
                cursor.expect(b":")?;
                if *is_text.insert(cursor.take(b"\"")) {
                    cursor.string(&mut self.text)?;
                } else {
                    cursor.numbers(&mut self.numbers)?;
                }
            }
            cursor.expect(end)?;
        }
        Some(match is_text? {
            true => RawShape::Text { size: size?, text: &self.text },
            false => RawShape::Runs { size: size?, runs: &self.numbers },
        })
    }
}

/// The text that is left to read.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    #[inline(always)]
    fn space(&mut self) {
        while let [b' ' | b'\n' | b'\r' | b'\t', rest @ ..] = self.0 {
            self.0 = rest;
        }
    }

    #[inline(always)]
    fn take<const N: usize>(&mut self, token: &[u8; N]) -> bool {
        self.space();
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    #[inline(always)]
    fn expect<const N: usize>(&mut self, token: &[u8; N]) -> Option<()> {
        self.take(token).then_some(())
    }

    /// A list that is not empty.
    #[inline(always)]
    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.expect(b"[")?;
        loop {
            item(self)?;
            if !self.take(b",") {
                return self.expect(b"]");
            }
        }
    }

    /// Appends the numbers of a list.
    fn numbers(&mut self, numbers: &mut Vec<f64>) -> Option<()> {
        self.list(|cursor| {
            cursor.space();
            let (value, length) = number::float(cursor.0)?;
            numbers.push(value);
            cursor.0 = cursor.0.get(length..)?;
            Some(())
        })
    }

    /// The rest of a string. The backslash is the only run-length character that JSON escapes, and whatever
    /// else a string may not hold is not run-length text either.
    fn string(&mut self, text: &mut Vec<u8>) -> Option<()> {
        loop {
            let (plain, rest) = self.0.split_at(memchr::memchr2(b'"', b'\\', self.0)?);
            text.extend_from_slice(plain);
            if let Some(rest) = rest.strip_prefix(b"\"") {
                self.0 = rest;
                return Some(());
            }
            self.0 = rest.strip_prefix(b"\\\\")?;
            text.push(b'\\');
        }
    }
}
