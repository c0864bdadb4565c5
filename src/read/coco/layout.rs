//! The fast path. Records in one file repeat one layout, so the text between their values can be compared
//! instead of parsed. The JSON library reads any record that departs from the layout, which is then learnt
//! anew from that record.

use std::ops::Range;
use std::sync::Arc;

use jiter::{Jiter, JiterResult, JsonValue, Peek};

use super::names::Names;
use super::number;
use super::record::{JsonFields, RECORD_KEYS, Sink, record_keys};
use crate::base::id::Id;
use crate::dataset::{Builder, Checks, Row, Side};
use crate::protocol::{CROWD, DIFFICULT, Flags, IGNORE, UNBOXED};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Slot {
    /// The text goes on in the next step, or the record ends.
    None,
    Image,
    Class,
    /// One of the coordinates or, at 4, the row's value.
    Number(u8),
    Flag(Flags),
    AnnotationId,
    Shape,
    /// How many keypoints are labelled.
    Labelled,
    File,
    ClassName,
    Skip,
}

/// Up to 16 bytes of fixed text, then a value.
#[derive(Debug)]
struct Step {
    text: u128,
    mask: u128,
    length: usize,
    slot: Slot,
}

#[derive(Clone, Copy, PartialEq)]
enum RawId<'a> {
    Int(i64),
    Text(&'a str),
}

#[derive(Debug, Default)]
pub struct Layout {
    steps: Vec<Step>,
    /// The values of the record that the library read last.
    spans: Vec<(Range<usize>, Slot)>,
    /// The last integer image id, and its number.
    last_image: Option<(i64, u32)>,
}

impl Layout {
    /// Reads a record with the library, and takes over its layout. None if the value is not an object.
    pub fn read_and_learn<'a>(
        &mut self,
        parser: &mut Jiter<'a>,
        checks: Checks,
        named: bool,
    ) -> JiterResult<Option<JsonFields<'a, RECORD_KEYS>>> {
        self.steps.clear();
        self.spans.clear();
        if parser.peek()? != Peek::Object {
            return parser.next_skip().map(|()| None);
        }
        let mut values = [const { JsonValue::Null }; RECORD_KEYS];
        let (mut seen, mut repeats) = (0u32, false);
        let keys = record_keys(checks, named);
        let position = |key: &str| keys.iter().position(|known| *known == Some(key));
        let mut next = parser.known_object()?.map(position);
        while let Some(key) = next {
            let peek = parser.peek()?;
            let start = parser.current_index();
            let slot = key.and_then(|key| keys[key]).map_or(Slot::Skip, |key| slot(key, checks));
            match key {
                Some(key) if slot == Slot::Number(0) && peek == Peek::Array => {
                    values[key] = self.coordinates(parser)?
                }
                Some(key) => values[key] = parser.known_value(peek)?,
                None => parser.known_skip(peek)?,
            }
            // A null says nothing, so it stays part of the fixed text.
            if slot != Slot::Number(0) && peek != Peek::Null {
                self.spans.push((start..parser.current_index(), slot));
            }
            let bit = key.map_or(0, |key| 1 << key);
            (repeats, seen) = (repeats || seen & bit != 0, seen | bit);
            next = parser.next_key()?.map(position);
        }
        let shaped = self.spans.iter().any(|span| span.1 == Slot::Shape);
        if !repeats && shaped == checks.geometry.has_shapes() {
            self.learn(parser.slice_to_current(0));
        }
        Ok(Some(values))
    }

    /// A layout that was learnt from a bad record may lack a value, and must be forgotten.
    pub fn forget(&mut self) {
        self.steps.clear();
    }

    fn coordinates<'a>(&mut self, parser: &mut Jiter<'a>) -> JiterResult<JsonValue<'a>> {
        let mut items = Vec::with_capacity(4);
        let mut next = parser.known_array()?;
        while let Some(peek) = next {
            let start = parser.current_index();
            if items.len() < 4 && !matches!(peek, Peek::Array | Peek::Object) {
                items.push(parser.known_value(peek)?);
                self.spans.push((start..parser.current_index(), Slot::Number(items.len() as u8 - 1)));
            } else {
                parser.known_skip(peek)?;
                items.push(JsonValue::Object(Arc::default()));
            }
            next = parser.array_step()?;
        }
        Ok(JsonValue::Array(Arc::new(items)))
    }

    fn learn(&mut self, record: &[u8]) {
        let mut at = 0;
        for (span, slot) in self.spans.iter().cloned().chain([(record.len()..record.len(), Slot::None)]) {
            for text in record[at..span.start].chunks(16) {
                let mut padded = [0; 16];
                padded[..text.len()].copy_from_slice(text);
                let mask = u128::MAX >> (128 - 8 * text.len());
                self.steps.push(Step {
                    text: u128::from_le_bytes(padded),
                    mask,
                    length: text.len(),
                    slot: Slot::None,
                });
            }
            if let Some(step) = self.steps.last_mut() {
                step.slot = slot;
            }
            at = span.end;
        }
    }

    /// Adds the record at the start of `bytes` and returns its length, if it follows the layout and is good.
    #[inline]
    pub fn read(&mut self, bytes: &[u8], sink: &mut Sink) -> Option<usize> {
        let (mut image, mut class, mut annotation_id) = (None, None, None);
        let (mut numbers, mut flags) = ([f64::NAN; 8], 0);
        let (mut rest, mut labelled) = (bytes, None);
        let (mut file, mut name): (&[u8], &[u8]) = (&[], &[]);
        for step in &self.steps {
            if u128::from_le_bytes(*rest.first_chunk()?) & step.mask != step.text {
                return None;
            }
            rest = rest.get(step.length..)?;
            let length = match step.slot {
                Slot::None => 0,
                Slot::Image => store(key(rest)?, |found| image = Some(found)),
                Slot::Class => store(key(rest)?, |found| class = Some(found)),
                Slot::Number(place) => {
                    store(number::float(rest)?, |found| numbers[usize::from(place & 7)] = found)
                }
                Slot::Flag(flag) => store(boolean(rest)?, |set| flags |= flag * Flags::from(set)),
                Slot::AnnotationId => store(number::integer(rest)?, |found| annotation_id = Some(found)),
                Slot::Shape => sink.shape.text(rest, sink.builder.checks)?,
                Slot::Labelled => store(number::integer(rest)?, |count| labelled = Some(count != 0)),
                Slot::File => store(string(rest)?, |found| file = found),
                Slot::ClassName => store(string(rest)?, |found| name = found),
                Slot::Skip => skip(rest)?,
            };
            rest = rest.get(length..)?;
        }

        let (image, class) = (image?, class?);
        let [a, b, c, d, value, ..] = numbers;
        let mut row = Row { coordinates: [a, b, c, d], value, class: 0, flags };
        if sink.builder.checks.geometry.has_shapes() {
            row = shaped(row, labelled, sink)?;
        }
        let builder = &mut sink.builder;
        if !builder.checks.accepts(&row) {
            return None;
        }
        let image = match (image, self.last_image) {
            _ if !file.is_empty() => filed_image(image, file, sink.names.as_mut()?, builder)?,
            (RawId::Int(id), Some((last, number))) if id == last => number,
            (RawId::Int(id), _) => self.last_image.insert((id, builder.images.int(id))).1,
            (RawId::Text(id), _) => builder.images.text(id),
        };
        let class = match class {
            RawId::Int(label) => builder.classes.int(label),
            RawId::Text(label) => builder.classes.text(label),
        };
        if !name.is_empty() {
            sink.names.as_mut()?.json_class(class, name)?;
        }
        sink.push(image, Row { class, ..row }, annotation_id);
        Some(bytes.len() - rest.len())
    }
}

#[inline(never)]
fn filed_image(id: RawId, file: &[u8], names: &mut Names, builder: &mut Builder) -> Option<u32> {
    match id {
        RawId::Int(id) => names.same_image(file, |last| *last == Id::Int(id)),
        RawId::Text(id) => names.same_image(file, |last| last.text() == Some(id)),
    }
    .or_else(|| {
        let id = match id {
            RawId::Int(id) => Id::Int(id),
            RawId::Text(id) => id.into(),
        };
        names.json_image(id, file, builder)
    })
}

/// A string with its quotes. What lies between them is checked when it is first decoded.
#[inline(never)]
fn string(bytes: &[u8]) -> Option<(&[u8], usize)> {
    let mut at = bytes.starts_with(b"\"").then_some(1)?;
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some((&bytes[..=at], at + 1));
        }
        at += 2;
    }
}

/// No number that is read here is NaN, so a box of them is a box that the layout lacks.
#[inline(never)]
fn shaped(mut row: Row, labelled: Option<bool>, sink: &Sink) -> Option<Row> {
    row.flags |= if row.coordinates[0].is_nan() { UNBOXED } else { 0 };
    sink.shape.buffer.complete(&mut row, labelled, sink.builder.checks).ok().map(|()| row)
}

fn slot(key: &str, checks: Checks) -> Slot {
    let traits = checks.geometry.traits();
    match (key, checks.side) {
        ("image_id", _) => Slot::Image,
        ("category_id", _) => Slot::Class,
        ("bbox", _) => Slot::Number(0),
        ("score", Side::Predictions) | ("area", _) => Slot::Number(4),
        ("iscrowd", _) => Slot::Flag(CROWD),
        ("difficult", _) => Slot::Flag(DIFFICULT),
        ("ignore", _) => Slot::Flag(IGNORE),
        ("id", _) => Slot::AnnotationId,
        _ if key == traits.key => Slot::Shape,
        _ if Some(key) == traits.count_key => Slot::Labelled,
        ("file_name", _) => Slot::File,
        ("category_name", _) => Slot::ClassName,
        _ => Slot::Skip,
    }
}

#[inline(always)]
fn store<T>((value, length): (T, usize), store: impl FnOnce(T)) -> usize {
    store(value);
    length
}

#[inline(always)]
fn key(bytes: &[u8]) -> Option<(RawId<'_>, usize)> {
    if let Some(text) = bytes.strip_prefix(b"\"") {
        let length = text.iter().position(|&byte| byte == b'"' || byte == b'\\' || byte < b' ')?;
        return (text[length] == b'"')
            .then_some((RawId::Text(std::str::from_utf8(&text[..length]).ok()?), length + 2));
    }
    let (id, length) = number::integer(bytes)?;
    let spelled_as_float = bytes[length..].starts_with(b".0") && id.abs() < 1 << 53;
    Some((RawId::Int(id), length + 2 * usize::from(spelled_as_float)))
}

#[inline]
fn boolean(bytes: &[u8]) -> Option<(bool, usize)> {
    match bytes {
        [digit @ (b'0' | b'1'), ..] => Some((*digit == b'1', 1)),
        [b'f', b'a', b'l', b's', b'e', ..] => Some((false, 5)),
        [b't', b'r', b'u', b'e', ..] => Some((true, 4)),
        _ => None,
    }
}

#[inline(never)]
fn skip(bytes: &[u8]) -> Option<usize> {
    number::skip_lists(bytes).or_else(|| {
        let mut parser = Jiter::new(bytes).with_allow_inf_nan();
        parser.next_skip().ok().map(|()| parser.current_index())
    })
}
