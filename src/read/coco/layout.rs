//! The fast path. Records in one file repeat one layout, so the text between their values can be compared
//! instead of parsed. The JSON library reads any record that departs from the layout, which is then learnt
//! anew from that record.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;
use jiter::{Jiter, JiterResult, JsonValue, Peek};

use super::names::Names;
use super::record::Sink;
use super::rules::{BBOX, KEYS, PRESENT, RecordRules, RecordValues, SEGMENTATION, ShapeSource};
use super::shape::Spelling;
use super::{lists, number};
use crate::base::id::Id;
use crate::dataset::{Builder, Row, Side};
use crate::protocol::{CROWD, DIFFICULT, Flags, IGNORE, UNBOXED};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Slot {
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
pub(super) struct Step {
    pub text: u128,
    mask: u128,
    pub length: usize,
    pub slot: Slot,
}

impl Step {
    pub fn new(text: &[u8]) -> Self {
        let mut padded = [0; 16];
        padded[..text.len()].copy_from_slice(text);
        let mask = !u128::MAX.unbounded_shl(8 * text.len() as u32);
        Self { text: u128::from_le_bytes(padded), mask, length: text.len(), slot: Slot::None }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum RawId<'a> {
    Int(i64),
    Text(&'a str),
}

/// What the slots of one record gave.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    /// The coordinates, and then the row's value.
    numbers: [f64; 5],
    image: Option<RawId<'a>>,
    class: Option<RawId<'a>>,
    flags: Flags,
    labelled: Option<bool>,
    pub annotation_id: Option<i64>,
    file: &'a [u8],
    name: &'a [u8],
}

impl<'a> Fields<'a> {
    pub const EMPTY: Self = Self {
        numbers: [f64::NAN; 5],
        image: None,
        class: None,
        flags: 0,
        labelled: None,
        annotation_id: None,
        file: &[],
        name: &[],
    };

    #[inline(always)]
    pub fn row(&self, [a, b, c, d, value]: [f64; 5]) -> Row {
        Row { coordinates: [a, b, c, d], value, class: 0, flags: self.flags }
    }

    /// Takes the id of the image or, for any other slot, of the class.
    #[inline(always)]
    pub fn take_id(&mut self, slot: Slot, id: i64) {
        *(if slot == Slot::Image { &mut self.image } else { &mut self.class }) = Some(RawId::Int(id));
    }

    /// Reads the value at the start of `rest`, in place of any that the slot gave before, and returns its
    /// length. A shape is the sink's to read.
    #[inline(always)]
    pub fn take(&mut self, slot: Slot, rest: &'a [u8]) -> Option<usize> {
        Some(match slot {
            Slot::None => 0,
            Slot::Image => store(key(rest)?, |found| self.image = Some(found)),
            Slot::Class => store(key(rest)?, |found| self.class = Some(found)),
            Slot::Number(place) => {
                store(number::float(rest)?, |found| self.numbers[usize::from(place.min(4))] = found)
            }
            Slot::Flag(flag) => {
                store(boolean(rest)?, |set| self.flags = self.flags & !flag | (flag * Flags::from(set)))
            }
            Slot::AnnotationId => store(number::integer(rest)?, |found| self.annotation_id = Some(found)),
            Slot::Shape => return None,
            Slot::Labelled => store(number::integer(rest)?, |count| self.labelled = Some(count != 0)),
            Slot::File => store(string(rest)?, |found| self.file = found),
            Slot::ClassName => store(string(rest)?, |found| self.name = found),
            Slot::Skip => skip(rest)?,
        })
    }
}

/// What a stretch of a record's text is.
#[derive(Debug, Clone, Copy)]
enum Part {
    Coordinate(u8),
    /// The value of one of the [`KEYS`], or of a key that is not read.
    Value(Option<usize>),
}

#[derive(Debug, Default)]
pub struct Layout {
    pub(super) steps: Vec<Step>,
    pub(super) source: Option<ShapeSource>,
    /// The values of the record that the library read last, and whether it repeated a key.
    spans: Vec<(Range<usize>, Part)>,
    repeats: bool,
    /// The last integer image id, and its number.
    last_image: Option<(i64, u32)>,
}

impl Layout {
    /// Forgets the layout, and reads a record with the library. None if the value is not an object.
    pub fn values<'a>(
        &mut self,
        parser: &mut Jiter<'a>,
        rules: &RecordRules,
    ) -> JiterResult<Option<RecordValues<'a>>> {
        self.steps.clear();
        self.spans.clear();
        if parser.peek()? != Peek::Object {
            return parser.next_skip().map(|()| None);
        }
        let mut values = [const { JsonValue::Null }; KEYS.len()];
        let mut seen = 0u32;
        self.repeats = false;
        let position =
            |key: &str| KEYS.iter().position(|known| *known == key).filter(|&key| rules.reads(key));
        let is_deferred = |key: usize| key >= SEGMENTATION && !rules.parses(key);
        let mut next = parser.known_object()?.map(position);
        while let Some(key) = next {
            let peek = parser.peek()?;
            let start = parser.current_index();
            match key {
                Some(BBOX) if peek == Peek::Array => values[BBOX] = self.coordinates(parser)?,
                Some(key) if !is_deferred(key) => values[key] = parser.known_value(peek)?,
                _ => parser.known_skip(peek)?,
            }
            // A null says nothing, so it stays part of the fixed text.
            if peek != Peek::Null {
                self.spans.push((start..parser.current_index(), Part::Value(key)));
            }
            let bit = key.map_or(0, |key| 1 << key);
            (self.repeats, seen) = (self.repeats || seen & bit != 0, seen | bit);
            next = parser.next_key()?.map(position);
        }
        // These may be of no use, and are then no more checked than the fast path checks them.
        let record = parser.slice_to_current(0);
        for (span, part) in &self.spans {
            if let Part::Value(Some(key)) = *part
                && is_deferred(key)
            {
                let text = &record[span.clone()];
                values[key] = match rules.only_notes(key, &values[BBOX]) {
                    true if is_filled(text) => PRESENT,
                    true => JsonValue::Null,
                    false => JsonValue::parse(text, true).map_or(JsonValue::Null, JsonValue::into_static),
                };
            }
        }
        Ok(Some(values))
    }

    /// Takes over the layout of the good record that [`Self::values`] read last, whose text is `record`.
    pub fn learn(
        &mut self,
        record: &[u8],
        values: &RecordValues,
        source: Option<ShapeSource>,
        rules: &RecordRules,
    ) {
        let has_four = matches!(&values[BBOX], JsonValue::Array(items) if items.len() == 4);
        let is_plain = source.is_none_or(|source| {
            // A rotated box that is not the record's shape would be needed for its bounds.
            let is_sole = rules.rotated_box(values).is_none_or(|rotated| rotated == source);
            let has_five = matches!(&values[BBOX], JsonValue::Array(items) if items.len() == 5);
            source.geometry == rules.geometry
                && source.spelling != Spelling::StandIn
                && (has_four || (is_sole && (source.key == BBOX || !has_five)))
        });
        if self.repeats || !is_plain {
            return;
        }
        let shape = source.filter(|source| !source.spelling.is_box()).map(|source| source.key);
        // A value with no slot stays part of the fixed text, so the library sees any record that changes it.
        let slotted = |(span, part): &(Range<usize>, Part)| {
            let slot = match *part {
                Part::Coordinate(place) => has_four.then_some(Slot::Number(place))?,
                Part::Value(None) => Slot::Skip,
                Part::Value(key) if key == shape => Slot::Shape,
                Part::Value(Some(BBOX)) => return None,
                Part::Value(Some(key @ SEGMENTATION..)) => {
                    rules.disregards(key, values).then_some(Slot::Skip)?
                }
                Part::Value(Some(key)) => slot(KEYS[key], rules.checks.side),
            };
            Some((span.clone(), slot))
        };
        let mut at = 0;
        for (span, slot) in
            self.spans.iter().filter_map(slotted).chain([(record.len()..record.len(), Slot::None)])
        {
            self.steps.extend(record[at..span.start].chunks(16).map(Step::new));
            if let Some(step) = self.steps.last_mut() {
                step.slot = slot;
            }
            at = span.end;
        }
        self.source = source;
    }

    pub fn forget(&mut self) {
        self.steps.clear();
    }

    fn coordinates<'a>(&mut self, parser: &mut Jiter<'a>) -> JiterResult<JsonValue<'a>> {
        let mut items = Vec::with_capacity(4);
        let mut next = parser.known_array()?;
        while let Some(peek) = next {
            let start = parser.current_index();
            if items.len() < 5 && !matches!(peek, Peek::Array | Peek::Object) {
                items.push(parser.known_value(peek)?);
                self.spans.push((start..parser.current_index(), Part::Coordinate(items.len() as u8 - 1)));
            } else {
                parser.known_skip(peek)?;
                items.push(JsonValue::Object(Arc::default()));
            }
            next = parser.array_step()?;
        }
        Ok(JsonValue::Array(Arc::new(items)))
    }

    /// Adds the record at the start of `bytes` and returns its length, if it follows the layout and is good.
    #[inline]
    pub fn read(&mut self, bytes: &[u8], sink: &mut Sink) -> Option<usize> {
        let (mut fields, mut rest) = (Fields::EMPTY, bytes);
        for step in &self.steps {
            if u128::from_le_bytes(*rest.first_chunk()?) & step.mask != step.text {
                return None;
            }
            rest = rest.get(step.length..)?;
            let length = match step.slot {
                Slot::Shape => sink.shape.text(rest, self.source?, sink.builder.checks)?,
                slot => fields.take(slot, rest)?,
            };
            rest = rest.get(length..)?;
        }
        let mut row = fields.row(fields.numbers);
        if let Some(source) = &self.source {
            row = shaped(row, fields.labelled, source, sink)?;
        }
        let (image, class) = self.numbered(&fields, &row, sink)?;
        sink.push(image, Row { class, ..row }, fields.annotation_id);
        Some(bytes.len() - rest.len())
    }

    /// The numbers of the image and the class of a record that has followed the layout, if it is good.
    #[inline(always)]
    pub(super) fn numbered(&mut self, fields: &Fields, row: &Row, sink: &mut Sink) -> Option<(u32, u32)> {
        let (image, class, file, name) = (fields.image?, fields.class?, fields.file, fields.name);
        let builder = &mut sink.builder;
        if !builder.checks.accepts(row) {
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
        Some((image, class))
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
fn shaped(mut row: Row, labelled: Option<bool>, source: &ShapeSource, sink: &mut Sink) -> Option<Row> {
    row.flags |= if row.coordinates[0].is_nan() { UNBOXED } else { 0 };
    sink.completed(row, labelled, *source).ok()
}

/// Whether the text of a value is a list or an object with something in it.
fn is_filled(text: &[u8]) -> bool {
    matches!(text, [b'[' | b'{', ..]) && text.iter().any(|byte| !b"[]{}, \t\r\n".contains(byte))
}

fn slot(key: &str, side: Side) -> Slot {
    match (key, side) {
        ("image_id", _) => Slot::Image,
        ("category_id", _) => Slot::Class,
        ("score", Side::Predictions) | ("area", _) => Slot::Number(4),
        ("iscrowd", _) => Slot::Flag(CROWD),
        ("difficult", _) => Slot::Flag(DIFFICULT),
        ("ignore", _) => Slot::Flag(IGNORE),
        ("id", _) => Slot::AnnotationId,
        ("num_keypoints", _) => Slot::Labelled,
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
    lists::skip(Level::new(), bytes).or_else(|| {
        let mut parser = Jiter::new(bytes).with_allow_inf_nan();
        parser.next_skip().ok().map(|()| parser.current_index())
    })
}
