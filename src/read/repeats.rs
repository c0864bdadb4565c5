//! Tells input that was appended to itself from input with some honest duplicates.
//!
//! It counts the copies of the rows with the lowest hashes. That sample takes little memory, does not depend
//! on how the input is cut, and can be merged.

use std::collections::BTreeMap;

use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::dataset::{Checks, Dataset, Row, Side};
use crate::geometry::BoxFormat;
use crate::refuse;

const SAMPLE_ROWS: usize = 256;
/// Fewer rows than this may be duplicates by a labeller's slip.
const MANY: usize = 20;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Copies {
    pub count: u64,
    /// Positions in the input.
    pub first: u64,
    pub last: u64,
}

#[derive(Debug, Clone)]
pub struct Repeats {
    pub(crate) sample: BTreeMap<u64, Copies>,
    /// No hash above this is in the sample.
    pub(crate) limit: u64,
}

impl Default for Repeats {
    fn default() -> Self {
        Self { sample: BTreeMap::new(), limit: u64::MAX }
    }
}

impl Repeats {
    /// `keys` are those of the row's image and class.
    #[inline(always)]
    pub fn add(&mut self, position: u64, keys: [u64; 2], row: &Row, box_format: BoxFormat) {
        let mix = |a: u64, b: u64| {
            let product = u128::from(a ^ 0x9e37_79b9_7f4a_7c15) * u128::from(b ^ 0xd6e8_feb8_6659_fd93);
            product as u64 ^ (product >> 64) as u64
        };
        let [a, b, c, d] = row.coordinates.map(f64::to_bits);
        let rest = mix(row.value.to_bits(), row.flags.into());
        let hash = mix(mix(mix(a, b), mix(c, d)), mix(mix(keys[0], keys[1]), rest));
        // Detectors pad their output with empty boxes, which are all alike.
        if hash <= self.limit && !box_format.size(row.coordinates).contains(&0.0) {
            self.insert(hash, Copies { count: 1, first: position, last: position });
        }
    }

    #[inline(never)]
    fn insert(&mut self, hash: u64, new: Copies) {
        let held = self.sample.entry(hash).or_insert(Copies { count: 0, ..new });
        (held.count, held.last) = (held.count + new.count, new.last);
        if self.sample.len() > SAMPLE_ROWS {
            self.sample.pop_last();
            self.limit = self.sample.keys().next_back().copied().unwrap_or(self.limit);
        }
    }

    /// Adds the sample of the rows that start at position `start`.
    pub fn merge(&mut self, later: &Self, start: u64) {
        for (&hash, copies) in &later.sample {
            self.insert(hash, Copies { first: start + copies.first, last: start + copies.last, ..*copies });
        }
    }

    /// Input with fewer than `fewest` distinct rows passes.
    pub fn check(&self, source: &str, fewest: usize) -> Result<()> {
        let count = |test: fn(&Copies) -> bool| self.sample.values().filter(|copies| test(copies)).count();
        let (rows, repeated) = (self.sample.len(), count(|copies| copies.count > 1));
        // Copies that are not next to each other were not made by one slip.
        let apart = count(|copies| copies.last - copies.first >= copies.count);
        let share = match rows {
            _ if rows < fewest => return Ok(()),
            1.. if apart == rows || (repeated == rows && rows >= MANY) => "every row is",
            _ if apart >= MANY && 2 * apart >= rows => "most rows are",
            _ => return Ok(()),
        };
        refuse!(
            Repeated at source, "{source}: {share} there twice or more, as when a file is appended to itself; remove the \
             duplicates, or write it afresh"
        )
    }
}

/// The same check for COCO's records, which reads only some of the images. A short list that a program
/// passes may well repeat by design, so only a whole file of results is checked when it is short.
pub fn check_records(dataset: &Dataset, checks: Checks, is_file: bool, workers: Workers) -> Result<()> {
    let is_truth = checks.side == Side::Truth;
    // True shapes may come with placeholders for boxes, and have no score to tell them apart.
    if is_truth && checks.geometry.has_shapes() {
        return Ok(());
    }
    let fewest = if is_file && !is_truth { 1 } else { MANY };
    let mut repeats = Repeats::default();
    dataset.visit_every(dataset.boxes().div_ceil(1 << 12).max(1), workers, |row, keys, position| {
        repeats.add(position as u64, keys.map(u64::from), row, dataset.box_format);
    })?;
    repeats.check(&dataset.source, fewest)
}
