//! Follows a layout through many records at once.
//!
//! Within a record, each value's place waits on the length of the value before it. Records do not wait on each
//! other, so each step of the layout is taken in all of them before the next, and their numbers fill vectors.

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u8x32};

use super::decimals;
use super::layout::{Fields, Layout, Slot, Step};
use super::lists::WHOLE;
use super::number;
use super::record::Sink;
use super::shares::Framing;
use super::window::{View, Window};
use crate::dataset::Row;

/// How many records take a step together. Their text stays in the fastest cache.
const RECORDS: usize = 64;

/// How many records share one branch on whether their fixed text is as expected.
const GROUP: usize = 8;

/// Consecutive records, each of which is a separator and then the layout.
struct Series<'a> {
    view: &'a View,
    /// How much of the view is text. Places stop at 16 bits, so none beyond this is ever right.
    length: usize,
    /// How many records have followed the layout so far. The first that departs from it ends the series.
    count: usize,
    /// Where each is guessed to begin, and where its next step is.
    starts: [u16; RECORDS],
    places: [u16; RECORDS],
    /// The coordinates, and then the rows' values.
    numbers: [[f64; RECORDS]; 5],
    fields: [Fields<'a>; RECORDS],
}

impl Layout {
    /// The window is at the end of a record. Adds the good records that come next in it, follow the layout and
    /// begin before `limit`, and returns their length.
    pub fn read_series(&mut self, window: &Window, limit: u64, framing: Framing, sink: &mut Sink) -> usize {
        let has_shapes = self.source.is_some() || sink.builder.checks.geometry.has_shapes();
        let Some(separator) = separator(window.bytes(), framing).filter(|_| !has_shapes) else {
            return 0;
        };
        let limit = limit.saturating_sub(window.offset()).min(window.bytes().len() as u64) as usize;
        dispatch!(Level::new(), simd => self.read_series_with(simd, window, limit, &separator, sink))
    }

    #[inline(always)]
    fn read_series_with<S: Simd>(
        &mut self,
        simd: S,
        window: &Window,
        limit: usize,
        separator: &Step,
        sink: &mut Sink,
    ) -> usize {
        let mut series = Series {
            view: window.view(0),
            length: 0,
            count: 0,
            starts: [0; RECORDS],
            places: [0; RECORDS],
            numbers: [[f64::NAN; RECORDS]; 5],
            fields: [Fields::EMPTY; RECORDS],
        };
        let mut taken = 0;
        loop {
            series.view = window.view(taken);
            series.length = (window.bytes().len() - taken).min(usize::from(u16::MAX) - 1);
            series.guess(simd, limit.saturating_sub(taken), separator.length);
            series.pass(simd, separator);
            for step in &self.steps {
                series.pass(simd, step);
                match step.slot {
                    Slot::None => {}
                    Slot::Number(place) => series.take_numbers(simd, usize::from(place)),
                    Slot::Image | Slot::Class if series.take_ids(simd, step.slot) => {}
                    slot => series.take(slot),
                }
            }
            let mut end = 0;
            for record in 0..series.count.min(RECORDS) {
                let [a, b, c, d, value] = &series.numbers;
                let (fields, next) = (&series.fields[record], usize::from(series.places[record]));
                let row = fields.row([a[record], b[record], c[record], d[record], value[record]]);
                // A guess holds only if the record before it ends exactly there.
                if usize::from(series.starts[record]) != end || next > series.length {
                    return taken + end;
                }
                let Some((image, class)) = self.numbered(fields, &row, sink) else { return taken + end };
                sink.push_box(image, Row { class, ..row }, fields.annotation_id);
                end = next;
            }
            taken += end;
            if series.count < RECORDS {
                return taken;
            }
        }
    }
}

/// What stands before the next record, if that is as it should be, and short enough for one step.
fn separator(bytes: &[u8], framing: Framing) -> Option<Step> {
    let text = &bytes[..bytes.iter().take(17).position(|&byte| byte == b'{')?];
    let marks = text.iter().filter(|byte| !matches!(byte, b' ' | b'\n' | b'\r' | b'\t'));
    marks.eq((framing == Framing::Array).then_some(&b',')).then(|| Step::new(text))
}

impl Series<'_> {
    /// Takes the first `{` in each 32 bytes for a record's, since no record is shorter.
    #[inline(always)]
    fn guess<S: Simd>(&mut self, simd: S, limit: usize, separator: usize) {
        let text = self.view.get(separator..limit.min(self.length)).unwrap_or_default();
        let (mut count, mut start) = (0, 0u32);
        for block in text.as_chunks::<32>().0 {
            let braces = u8x32::from_slice(simd, block).simd_eq(b'{').to_bitmask() as u32;
            // Without a branch: a start is always written, and kept only by moving past it.
            let Some(slot) = self.starts.get_mut(count) else { break };
            *slot = (start + braces.trailing_zeros()) as u16;
            (count, start) = (count + usize::from(braces != 0), start + 32);
        }
        (self.count, self.places) = (count, self.starts);
    }

    /// Passes a step's fixed text.
    #[inline(always)]
    fn pass<S: Simd>(&mut self, simd: S, step: &Step) {
        let (text, unused) = (u8x16::from_slice(simd, &step.text.to_le_bytes()), u64::MAX << step.length);
        for (first, places) in (0..self.count).step_by(GROUP).zip(self.places.as_chunks::<GROUP>().0) {
            let mut differences = u8x16::splat(simd, 0);
            for &place in places {
                differences |= u8x16::from_slice(simd, &self.view[usize::from(place)..][..16]) ^ text;
            }
            if differences.simd_eq(0).to_bitmask() | unused != u64::MAX {
                self.count = self.count.min(first + with_text(self.view, places, step));
                break;
            }
        }
        self.places.iter_mut().for_each(|place| *place = place.saturating_add(step.length as u16));
    }

    #[inline(never)]
    fn take(&mut self, slot: Slot) {
        let view = self.view;
        for record in 0..self.count.min(RECORDS) {
            let place = self.places[record];
            let Some(length) = self.fields[record].take(slot, &view[usize::from(place)..]) else {
                self.count = record;
                return;
            };
            self.places[record] = (usize::from(place) + length).min(u16::MAX.into()) as u16;
        }
    }

    /// Takes nothing unless every id is a small whole number.
    #[inline(always)]
    fn take_ids<S: Simd>(&mut self, simd: S, slot: Slot) -> bool {
        let (lanes, mut ids, mut lengths) = (S::u64s::LEN, [0; RECORDS], [0; RECORDS]);
        for first in self.vectors(lanes) {
            let found = decimals::read(simd, self.view, &self.places[first..]);
            // Adding 2⁵² leaves a whole number in the low bits of a float.
            let shifted = found.values + WHOLE;
            let sure = found.sure & (shifted - WHOLE).simd_eq(found.values).to_bitmask();
            if !sure & (self.following() >> first) & ((1 << lanes) - 1) != 0 {
                return false;
            }
            (shifted.to_bits() ^ WHOLE.to_bits()).store_slice(&mut ids[first..][..lanes]);
            found.lengths.store_slice(&mut lengths[first..][..lanes]);
        }
        self.fields.iter_mut().zip(&ids).for_each(|(fields, &id)| fields.take_id(slot, id as i64));
        self.advance(&lengths);
        true
    }

    #[inline(always)]
    fn take_numbers<S: Simd>(&mut self, simd: S, number: usize) {
        let (lanes, mut lengths, mut sure) = (S::u64s::LEN, [0; RECORDS], 0);
        for first in self.vectors(lanes) {
            let found = decimals::read(simd, self.view, &self.places[first..]);
            found.values.store_slice(&mut self.numbers[number][first..][..lanes]);
            found.lengths.store_slice(&mut lengths[first..][..lanes]);
            sure |= found.sure << first;
        }
        let mut unsure = !sure & self.following();
        while unsure != 0 {
            let record = unsure.trailing_zeros() as usize;
            let Some((value, length)) = number::float(&self.view[usize::from(self.places[record])..]) else {
                self.count = record;
                break;
            };
            (self.numbers[number][record], lengths[record]) = (value, length as u64);
            unsure &= unsure - 1;
        }
        self.advance(&lengths);
    }

    /// The first record of each vector.
    #[inline(always)]
    fn vectors(&self, lanes: usize) -> impl Iterator<Item = usize> + use<> {
        (0..self.count.div_ceil(lanes)).map(move |vector| vector * lanes % RECORDS)
    }

    /// A bit for each record that has followed the layout so far.
    #[inline(always)]
    fn following(&self) -> u64 {
        !u64::MAX.unbounded_shl(self.count as u32)
    }

    /// Passes a number in each record.
    #[inline(always)]
    fn advance(&mut self, lengths: &[u64; RECORDS]) {
        for (place, &length) in self.places.iter_mut().zip(lengths) {
            *place = place.saturating_add(length as u16);
        }
    }
}

/// How many of the first of `places` have a step's text.
#[cold]
fn with_text(view: &View, places: &[u16], step: &Step) -> usize {
    let text = &step.text.to_le_bytes()[..step.length];
    places.iter().take_while(|&&place| view[usize::from(place)..].starts_with(text)).count()
}
