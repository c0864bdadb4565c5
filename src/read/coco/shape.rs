//! A record's shape: from the JSON library's value, and on the fast path from its text.

use std::f64::consts::TAU;

use fearless_simd::Level;
use jiter::JsonValue;

use super::record::{self, shown};
use super::rules::{KEYS, ShapeSource};
use super::{lists, number};
use crate::dataset::{Checks, Row, Side};
use crate::geometry::{Angle, BoxFormat, Fault, Form, Geometry, Lists, RawShape, ShapeBuffer};

/// How a record writes its shape.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Spelling {
    /// As COCO writes the geometry.
    Listed,
    /// An x and a y for each keypoint.
    Pairs,
    Corners,
    /// One polygon of four points, which may repeat the first at its end.
    Quadrilateral,
    /// A centre, a size and an angle.
    Turned(Angle),
    /// The same, where only the key says that the angle is in radians, clockwise.
    Radians,
    /// The record's box, as a rotated box with no angle.
    Upright,
    /// The record's box, which stands in for a mask, as in pycocotools.
    StandIn,
}

impl Spelling {
    pub fn is_box(self) -> bool {
        matches!(self, Self::Upright | Self::StandIn)
    }

    #[inline(always)]
    fn interpret(self, raw: RawShape) -> Fault<RawShape> {
        let numbers = match raw {
            RawShape::Numbers(numbers) | RawShape::Lists(Lists { numbers, .. }) => numbers,
            _ => &[],
        };
        let is_one_list = !matches!(raw, RawShape::Lists(lists) if lists.ends.len() != 1);
        match (self, raw, numbers.len()) {
            (Self::Listed | Self::Upright | Self::StandIn, ..) => Ok(raw),
            (Self::Pairs, RawShape::Numbers(_) | RawShape::Lists(_), _) => {
                Ok(RawShape::Points { numbers, width: 2 })
            }
            (Self::Pairs, ..) => Ok(raw),
            (Self::Corners, _, 8) => Ok(RawShape::Numbers(numbers)),
            (Self::Corners, _, count) => {
                Err(format!("there are {count} numbers; give the x and y of four corners"))
            }
            (Self::Quadrilateral, _, 8 | 10) if is_one_list && numbers[..2].starts_with(&numbers[8..]) => {
                Ok(RawShape::Numbers(&numbers[..8]))
            }
            (Self::Quadrilateral, ..) => Err("the shape is not one polygon of four corners; give one".into()),
            (Self::Radians, RawShape::Numbers(&[_, _, _, _, turn]), _) if turn.abs() > 2.0 * TAU => {
                Err(format!(
                    "the angle is {turn}, which is over two whole turns in radians; give its unit and \
                     direction with --truth-angle or --prediction-angle (angle=)"
                ))
            }
            (Self::Radians, ..) => Self::Turned(Angle::RadiansClockwise).interpret(raw),
            (Self::Turned(angle), RawShape::Numbers(&[x, y, width, height, turn]), _) => {
                Ok(RawShape::Turned([x, y, width, height, turn], angle))
            }
            (Self::Turned(_), _, count) => Err(format!(
                "there are {count} numbers; give a centre, a width, a height and an angle in one list"
            )),
        }
    }
}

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
    pub fn value(&mut self, value: &JsonValue, source: ShapeSource, checks: Checks) -> Fault<()> {
        let (traits, key) = (source.geometry.traits(), KEYS[source.key]);
        let raw = match value {
            JsonValue::Array(items) if source.spelling == Spelling::Listed => {
                self.scratch.list(items, traits.point_numbers)
            }
            JsonValue::Array(items) => self.scratch.list(items, None),
            JsonValue::Object(fields) if traits.takes_runs => {
                let field = |name: &str| fields.iter().rfind(|field| field.0 == name).map(|field| &field.1);
                let [size, counts] = ["size", "counts"].map(|name| field(name).unwrap_or(&JsonValue::Null));
                self.scratch.runs(size, counts)
            }
            _ => {
                let expected = traits.expected;
                return Err(format!("{key} is {}; give {expected}, or check the geometry", shown(value)));
            }
        };
        let checks = Checks { geometry: source.geometry, ..checks };
        raw.and_then(|raw| self.buffer.parse(source.spelling.interpret(raw)?, checks))
            .map_err(|fault| format!("in {key}, {fault}"))
    }

    /// Reads the value at the start of `bytes` and returns its length, if it is plainly written and good.
    #[inline(never)]
    pub fn text(&mut self, bytes: &[u8], source: ShapeSource, checks: Checks) -> Option<usize> {
        if (source.geometry, source.spelling, checks.side)
            == (Geometry::Keypoints, Spelling::Listed, Side::Predictions)
            && let Some(length) = lists::short_points(
                Level::new(),
                bytes,
                &mut self.scratch.numbers,
                self.buffer.decimal_keypoints(),
            )
        {
            return Some(length);
        }
        let mut cursor = Cursor(bytes);
        let raw = if cursor.take(b"{") {
            self.scratch.runs_text(&mut cursor)?
        } else {
            self.scratch.list_text(&mut cursor)?
        };
        let checks = Checks { geometry: source.geometry, ..checks };
        self.buffer.parse(source.spelling.interpret(raw).ok()?, checks).ok()?;
        Some(bytes.len() - cursor.0.len())
    }

    /// Takes a row's box as its shape.
    pub fn of_box(&mut self, row: &Row, source: ShapeSource, checks: Checks) -> Fault<()> {
        let outline = checks.box_format.outline(row.coordinates);
        let [x, y, width, height] = BoxFormat::Cxcywh.of_xywh(checks.box_format.xywh(row.coordinates));
        let raw = match source.spelling {
            Spelling::Upright => RawShape::Turned([x, y, width, height, 0.0], Angle::RadiansClockwise),
            _ => RawShape::Numbers(&outline),
        };
        self.buffer.parse(raw, Checks { geometry: source.geometry, ..checks })
    }

    /// The upright box around a shape that is not kept.
    pub fn bounds(&mut self, value: &JsonValue, source: ShapeSource, checks: Checks) -> Fault<[f64; 4]> {
        self.value(value, source, checks)?;
        Ok(checks.box_format.of_xywh(self.buffer.shape().bounds()))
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

    #[inline(always)]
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
    #[inline(always)]
    fn runs_text<'a>(&'a mut self, cursor: &mut Cursor<'a>) -> Option<RawShape<'a>> {
        let mut size = None;
        if cursor.take(b"\"size\"") {
            size = Some(cursor.size()?);
            cursor.expect(b",")?;
        }
        cursor.expect(b"\"counts\"")?;
        cursor.expect(b":")?;
        self.numbers.clear();
        let text = if cursor.take(b"\"") {
            Some(cursor.string(&mut self.text)?)
        } else {
            cursor.numbers(&mut self.numbers).map(|()| None)?
        };
        let size = size.or_else(|| {
            cursor.expect(b",")?;
            cursor.expect(b"\"size\"")?;
            cursor.size()
        })?;
        cursor.expect(b"}")?;
        Some(text.map_or(RawShape::Runs { size, runs: &self.numbers }, |text| RawShape::Text { size, text }))
    }
}

/// The text that is left to read.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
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
        self.space();
        match lists::short_numbers(Level::new(), self.0, numbers) {
            Some(length) => self.0 = &self.0[length..],
            None => self.each_number(numbers)?,
        }
        Some(())
    }

    /// The same, one number at a time.
    fn each_number(&mut self, numbers: &mut Vec<f64>) -> Option<()> {
        self.list(|cursor| {
            cursor.space();
            let (value, length) = number::float(cursor.0)?;
            numbers.push(value);
            cursor.0 = cursor.0.get(length..)?;
            Some(())
        })
    }

    /// The colon after the key `size`, and its two whole numbers.
    #[inline(always)]
    fn size(&mut self) -> Option<[f64; 2]> {
        self.expect(b":")?;
        self.expect(b"[")?;
        let mut sides = [0.0; 2];
        for (side, end) in sides.iter_mut().zip([b",", b"]"]) {
            self.space();
            let (value, length) = number::integer(self.0)?;
            (*side, self.0) = (value as f64, &self.0[length..]);
            _ = self.0.strip_prefix(b".0").map(|rest| self.0 = rest);
            self.expect(end)?;
        }
        Some(sides)
    }

    /// The rest of a string, which is put together in `scratch` if it has an escape. The backslash is the only
    /// run-length character that JSON escapes, and whatever else a string may not hold is not run-length text
    /// either.
    #[inline(always)]
    fn string(&mut self, scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        scratch.clear();
        loop {
            let (plain, rest) = self.0.split_at(memchr::memchr2(b'"', b'\\', self.0)?);
            if let Some(rest) = rest.strip_prefix(b"\"") {
                self.0 = rest;
                if scratch.is_empty() {
                    return Some(plain);
                }
                scratch.extend_from_slice(plain);
                return Some(scratch);
            }
            scratch.extend_from_slice(&self.0[..=plain.len()]);
            self.0 = rest.strip_prefix(b"\\\\")?;
        }
    }
}
