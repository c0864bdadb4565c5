//! A record's segmentation or keypoints: from the JSON library's value, and on the fast path from its text.

use jiter::JsonValue;

use super::number;
use super::record::{self, Fault, shown};
use crate::dataset::{Checks, ShapeBuffer};
use crate::geometry::mask::Size;
use crate::geometry::{Geometry, polygon};

#[derive(Debug, Default)]
pub struct ShapeReader {
    pub buffer: ShapeBuffer,
    numbers: Vec<f64>,
}

impl ShapeReader {
    pub fn value(&mut self, value: &JsonValue, checks: Checks) -> Fault<()> {
        let key = checks.geometry.key();
        let read = match (checks.geometry, value) {
            (Geometry::Keypoints, JsonValue::Array(items)) => self.keypoints(items, checks),
            (Geometry::Mask, JsonValue::Array(items)) => self.polygons(items),
            (Geometry::Mask, JsonValue::Object(fields)) => {
                let field = |name: &str| fields.iter().rfind(|field| field.0 == name).map(|field| &field.1);
                self.runs(
                    field("size").unwrap_or(&JsonValue::Null),
                    field("counts").unwrap_or(&JsonValue::Null),
                )
            }
            (geometry, _) => {
                let wanted =
                    if geometry == Geometry::Mask { "polygons or an RLE" } else { "a list of numbers" };
                return Err(format!("{key} is {}; give {wanted}, or check the geometry", shown(value)));
            }
        };
        read.map_err(|fault| format!("in {key}, {fault}"))
    }

    /// Flat, or a list for each point.
    fn keypoints(&mut self, items: &[JsonValue], checks: Checks) -> Fault<()> {
        self.numbers.clear();
        for item in items {
            match item {
                JsonValue::Array(point) if point.len() == 3 => append(point, &mut self.numbers)?,
                _ => append(std::slice::from_ref(item), &mut self.numbers)?,
            }
        }
        self.buffer.keypoints(&self.numbers, checks.side)
    }

    fn polygons(&mut self, items: &[JsonValue]) -> Fault<()> {
        let vertices = self.buffer.polygons();
        let mut push = |items: &[JsonValue]| {
            self.numbers.clear();
            append(items, &mut self.numbers)?;
            polygon::push(&self.numbers, vertices)
        };
        match items {
            // Points, read as polygons, would each be empty.
            [_, _, _, ..]
                if items.iter().all(|item| matches!(item, JsonValue::Array(own) if own.len() == 2)) =>
            {
                Err("each polygon is a single point; give a polygon as one list: [[x, y, x, y, ...]]".into())
            }
            [] | [JsonValue::Array(_), ..] => items.iter().try_for_each(|item| match item {
                JsonValue::Array(polygon) => push(polygon),
                _ => Err(format!("a polygon is {}; give a list of numbers", shown(item))),
            }),
            _ => push(items),
        }
    }

    fn runs(&mut self, size: &JsonValue, counts: &JsonValue) -> Fault<()> {
        self.numbers.clear();
        match counts {
            JsonValue::Str(text) => self.buffer.text().extend_from_slice(text.as_bytes()),
            JsonValue::Array(runs) => {
                append(runs, &mut self.numbers).and_then(|()| self.buffer.runs(&self.numbers))?
            }
            _ => return Err(format!("counts is {}; give run-length text or a list of runs", shown(counts))),
        }
        match size {
            JsonValue::Array(sides) if sides.len() == 2 => {
                let [height, width] = [0, 1].map(|side| record::number("a value of size", &sides[side]));
                self.buffer.sized(Size::new(height?, width?)?)
            }
            _ => Err(format!("size is {}; give [height, width]", shown(size))),
        }
    }

    /// Reads the value at the start of `bytes` and returns its length, if it is plainly written and good.
    #[inline(never)]
    pub fn text(&mut self, bytes: &[u8], checks: Checks) -> Option<usize> {
        let mut cursor = Cursor(bytes);
        if checks.geometry == Geometry::Keypoints {
            self.buffer.keypoints(cursor.numbers(&mut self.numbers)?, checks.side).ok()?;
        } else if cursor.take(b"{") {
            self.runs_text(&mut cursor)?;
        } else {
            let vertices = self.buffer.polygons();
            cursor.list(|cursor| {
                let numbers = cursor.numbers(&mut self.numbers).filter(|numbers| numbers.len() > 2)?;
                polygon::push(numbers, vertices).ok()
            })?;
        }
        Some(bytes.len() - cursor.0.len())
    }

    fn runs_text(&mut self, cursor: &mut Cursor) -> Option<()> {
        let (mut size, mut counted) = (None, false);
        for end in [b",", b"}"] {
            if cursor.take(b"\"size\"") {
                cursor.expect(b":")?;
                let &[height, width] = cursor.numbers(&mut self.numbers)? else { return None };
                size = Size::new(height, width).ok();
            } else {
                cursor.expect(b"\"counts\"")?;
                cursor.expect(b":")?;
                if cursor.take(b"\"") {
                    cursor.string(self.buffer.text())?;
                } else {
                    self.buffer.runs(cursor.numbers(&mut self.numbers)?).ok()?;
                }
                counted = true;
            }
            cursor.expect(end)?;
        }
        self.buffer.sized(size.filter(|_| counted)?).ok()
    }
}

fn append(items: &[JsonValue], numbers: &mut Vec<f64>) -> Fault<()> {
    items.iter().try_for_each(|item| record::number("a value", item).map(|value| numbers.push(value)))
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

    fn numbers<'n>(&mut self, numbers: &'n mut Vec<f64>) -> Option<&'n [f64]> {
        numbers.clear();
        self.list(|cursor| {
            cursor.space();
            let (value, length) = number::float(cursor.0)?;
            numbers.push(value);
            cursor.0 = cursor.0.get(length..)?;
            Some(())
        })?;
        Some(numbers)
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
