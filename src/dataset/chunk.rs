//! Rows packed as 32-bit words, for a store.
//!
//! A record is its image, its class and flags, its value and its coordinates, and then any shape. The image and
//! the class are numbered as in the record's block.

use bytemuck::cast;

use super::store::{RowStore, Stored};
use super::{Row, Shapes};
use crate::base::error::Result;

const CLASS_BITS: u32 = 24;
/// A chunk cannot number more classes than this.
pub(super) const MOST_CLASSES: usize = 1 << CLASS_BITS;

#[derive(Debug)]
pub(super) struct Chunk {
    pub(super) stored: Stored,
    pub(super) words: usize,
    /// The words of a row: 8 if single precision holds every coordinate exactly, and else 12.
    row_words: usize,
    has_shapes: bool,
}

/// One row with its shape.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub(super) words: &'a [u32],
    row_words: usize,
}

impl Chunk {
    /// `runs` holds each run's image and its first row. `words` is a buffer.
    pub(super) fn pack(
        rows: &[Row],
        runs: &[(u32, u32)],
        shapes: &Shapes,
        store: &RowStore,
        words: &mut Vec<u32>,
    ) -> Result<Self> {
        let is_single = |row: &Row| row.coordinates.map(|value| f64::from(value as f32)) == row.coordinates;
        let row_words = if rows.iter().all(is_single) { 8 } else { 12 };
        let has_shapes = !shapes.items.is_empty();
        words.clear();
        words.reserve_exact(rows.len() * row_words + shapes.bytes() / 4);
        let ends = runs.iter().skip(1).map(|run| run.1).chain([rows.len() as u32]);
        for (&(image, start), end) in runs.iter().zip(ends) {
            for (index, row) in (start as usize..).zip(&rows[start as usize..end as usize]) {
                let [low, high]: [u32; 2] = cast(row.value);
                let head = [image, row.class | u32::from(row.flags) << CLASS_BITS, low, high];
                // One copy of a length that is known here is much the quickest.
                if row_words == 8 {
                    words.extend_from_slice(
                        [head, cast(row.coordinates.map(|value| value as f32))].as_flattened(),
                    );
                } else {
                    let [near, far]: [[u32; 4]; 2] = cast(row.coordinates);
                    words.extend_from_slice([head, near, far].as_flattened());
                }
                if has_shapes {
                    shapes.write_words(index, words);
                }
            }
        }
        Ok(Self { words: words.len(), stored: store.put(words)?, row_words, has_shapes })
    }

    /// `words` are whole records of this chunk.
    #[inline]
    pub(super) fn records<'a>(&self, mut words: &'a [u32]) -> impl Iterator<Item = Record<'a>> + use<'a> {
        let (row_words, has_shapes) = (self.row_words, self.has_shapes);
        std::iter::from_fn(move || {
            let shape_words = if has_shapes { *words.get(row_words)? as usize } else { 0 };
            Some(Record { words: words.split_off(..row_words + shape_words)?, row_words })
        })
    }
}

impl<'a> Record<'a> {
    #[inline]
    pub(super) fn image(self) -> usize {
        self.words[0] as usize
    }

    #[inline]
    pub(super) fn row(self) -> Row {
        let words = self.words;
        let double = |at: usize| cast([words[at], words[at + 1]]);
        let coordinates = match self.row_words {
            8 => std::array::from_fn(|axis| f32::from_bits(words[4 + axis]).into()),
            _ => std::array::from_fn(|axis| double(4 + 2 * axis)),
        };
        let (class, flags) = (words[1] & (MOST_CLASSES as u32 - 1), (words[1] >> CLASS_BITS) as u8);
        Row { coordinates, value: double(2), class, flags }
    }

    /// It is empty for a box.
    #[inline]
    pub(super) fn shape(self) -> &'a [u32] {
        &self.words[self.row_words..]
    }

    #[inline]
    pub(super) fn copy_to(self, words: &mut [u32]) {
        // A length that is known here is copied without a call.
        match self.words.len() {
            8 => words[..8].copy_from_slice(self.words),
            12 => words[..12].copy_from_slice(self.words),
            length => words[..length].copy_from_slice(self.words),
        }
    }
}
