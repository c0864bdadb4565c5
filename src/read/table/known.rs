//! Finds, a column at a time, the images and classes that the row rules have met before.
//!
//! It only looks up. A cell that is new, null or in any way doubtful is [`UNKNOWN`], and its row is left to
//! the row rules. The lookups do not wait for each other, so shuffled rows cost little more than sorted ones.

use std::ops::Range;

use super::batch::{Cell, Column, Values};
use crate::base::id::Interner;

pub const UNKNOWN: u32 = u32::MAX;

/// Fills `starts` with each row of `range` whose cell in one of the columns may differ from the row before.
/// `differs` is scratch space.
pub fn runs<'a>(
    columns: impl Iterator<Item = &'a Column<'a>>,
    range: Range<usize>,
    differs: &mut Vec<bool>,
    starts: &mut Vec<usize>,
) {
    fn mark<T: PartialEq>(values: &[T], marks: &mut [bool]) {
        marks.iter_mut().zip(values.windows(2)).for_each(|(mark, pair)| *mark |= pair[0] != pair[1]);
    }
    differs.clear();
    differs.resize(range.len(), false);
    let Some((first, marks)) = differs.split_first_mut() else { return starts.clear() };
    *first = true;
    for column in columns {
        match column.values {
            Values::Integers(values) => mark(&values[range.start..], marks),
            Values::Narrow(values) | Values::Dictionary { codes: values, .. } => {
                mark(&values[range.start..], marks)
            }
            // As bits, 0 and -0 differ, as their spellings do.
            Values::Doubles(values) => mark::<u64>(bytemuck::cast_slice(&values[range.start..]), marks),
            Values::Singles(values) => mark::<u32>(bytemuck::cast_slice(&values[range.start..]), marks),
            Values::Texts { offsets, text } => {
                let cell = |ends: &[i64]| text.as_bytes().get(ends[0] as usize..ends[1] as usize);
                for (mark, ends) in marks.iter_mut().zip(offsets[range.start..].windows(3)) {
                    *mark |= cell(ends) != cell(&ends[1..]);
                }
            }
            _ => marks.fill(true),
        }
        column.nulls.inspect(|nulls| mark(&nulls[range.start..], marks));
    }
    starts.resize(range.len(), 0);
    let mut count = 0;
    // Sorted rows have few starts. Among shuffled ones, writing each row takes no branch.
    for (first, marks) in range.step_by(16).zip(differs.chunks(16)) {
        if marks != [false; 16] {
            for (row, &differs) in (first..).zip(marks) {
                starts[count] = row;
                count += usize::from(differs);
            }
        }
    }
    starts.truncate(count);
}

/// Looks up the cells of one column.
#[derive(Default)]
pub struct Lookup {
    /// A number or [`UNKNOWN`] for each row that was last asked for.
    pub found: Vec<u32>,
    /// What each entry of the dictionary was found to be.
    by_code: Vec<u32>,
    /// The batches of a row group repeat one dictionary, and this copy shows when they do.
    dictionary: (Vec<i64>, String),
}

impl Lookup {
    /// This comes before the rows of each batch.
    pub fn enter(&mut self, column: &Column) {
        self.found.clear();
        match &column.values {
            Values::Dictionary { items, .. } => match **items {
                Column { values: Values::Texts { offsets, text }, nulls: None } => {
                    if self.dictionary.0 != offsets || self.dictionary.1 != text {
                        offsets.clone_into(&mut self.dictionary.0);
                        text.clone_into(&mut self.dictionary.1);
                        self.by_code.clear();
                        self.by_code.resize(offsets.len(), UNKNOWN);
                    }
                }
                _ => *self = Self::default(),
            },
            _ => *self = Self { found: std::mem::take(&mut self.found), ..Self::default() },
        }
    }

    /// `find` looks up any cell that is no integer. Once it gives a number, it must always give the same.
    #[inline(always)]
    pub fn fill(
        &mut self,
        column: &Column,
        rows: impl Iterator<Item = usize>,
        integers: &Interner,
        find: impl Fn(Cell) -> Option<u32>,
    ) {
        let found = &mut self.found;
        found.clear();
        match (&column.values, column.nulls) {
            (Values::Integers(values), None) => {
                found.extend(rows.map(|row| integers.get_int(values[row]).unwrap_or(UNKNOWN)))
            }
            (Values::Narrow(values), None) => {
                found.extend(rows.map(|row| integers.get_int(values[row].into()).unwrap_or(UNKNOWN)))
            }
            (Values::Dictionary { codes, .. }, None) if !self.by_code.is_empty() => {
                found.extend(rows.map(|row| {
                    let number = &mut self.by_code[codes[row] as usize];
                    if *number == UNKNOWN {
                        *number = find(column.cell(row)).unwrap_or(UNKNOWN);
                    }
                    *number
                }));
            }
            _ => found.extend(rows.map(|row| find(column.cell(row)).unwrap_or(UNKNOWN))),
        }
    }
}
