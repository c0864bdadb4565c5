//! A classifier's scores, read where they lie and in the width that they have.
//!
//! Callers see a row for each class. Where a sample's scores lie next to each other instead, a few rows at a
//! time are gathered into a buffer.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::OnceLock;

use multiversion::multiversion;
use rustc_hash::FxBuildHasher;

use super::GRAIN;
use super::keys::Score;
use super::pool::Pool;
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::parallel::Workers;
use crate::refuse;

/// This many samples are gathered together, which fills a cache line.
const LINE: usize = 16;
/// The scores of a block fit the second-level cache.
const BLOCK: usize = 1 << 17;

/// The scores of some consecutive samples.
pub struct Part<'a, S> {
    pub values: &'a [S],
    pub samples: Range<usize>,
    /// Whether a column's scores are next to each other, rather than a sample's.
    pub by_class: bool,
}

#[derive(Clone, Copy)]
pub enum Parts<'a> {
    Narrow(&'a [Part<'a, f32>]),
    Wide(&'a [Part<'a, f64>]),
}

/// One class's scores.
#[derive(Clone, Copy)]
pub enum Row<'a> {
    Narrow(&'a [f32]),
    Wide(&'a [f64]),
}

/// Evaluates `$body` with what a [`Row`] or [`Parts`] holds, in whichever width that has.
macro_rules! in_width {
    ($type:ident, $value:expr, |$held:ident| $body:expr) => {
        match $value {
            $type::Narrow($held) => $body,
            $type::Wide($held) => $body,
        }
    };
}
pub(crate) use in_width;

impl<'a> Row<'a> {
    #[inline]
    pub fn get(self, sample: usize) -> f64 {
        in_width!(Row, self, |scores| scores[sample].wide())
    }

    pub fn widened(self) -> Cow<'a, [f64]> {
        match self {
            Self::Narrow(scores) => scores.iter().map(|score| score.wide()).collect(),
            Self::Wide(scores) => scores.into(),
        }
    }

    /// 1 for each score at or above `threshold`, and 0 for the others.
    pub fn reaching(self, threshold: f64) -> Vec<u8> {
        in_width!(Row, self, |scores| scores
            .iter()
            .map(|score| u8::from(score.wide() >= threshold))
            .collect())
    }

    /// The least and the greatest score. Both are NaN if any score is not finite.
    pub fn range(self, workers: Workers) -> Result<(f64, f64)> {
        let ranges = in_width!(Row, self, |scores| {
            workers.sized(scores.len(), 4 * BLOCK).map(scores.chunks(4 * BLOCK), |chunk| Ok(range(chunk)))?
        });
        if ranges.iter().any(|range| range.0.is_nan()) {
            return Ok((f64::NAN, f64::NAN));
        }
        Ok(ranges.into_iter().fold(NO_RANGE, widest))
    }

    pub fn bytes(self) -> &'a [u8] {
        in_width!(Row, self, |scores| bytemuck::cast_slice(scores))
    }
}

pub const NO_RANGE: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);

pub fn widest(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0.min(b.0), a.1.max(b.1))
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn range<S: Score>(scores: &[S]) -> (f64, f64) {
    // Keys compare by vectors, and those of NaN lie beyond the infinities.
    let (mut low, mut high) = (scores[0].key(), scores[0].key());
    for score in scores {
        (low, high) = (low.min(score.key()), high.max(score.key()));
    }
    let (low, high) = (S::of_key(low), S::of_key(high));
    if low.finite() && high.finite() { (low.wide(), high.wide()) } else { (f64::NAN, f64::NAN) }
}

/// All are finite. There are no rows if only labels were predicted.
#[derive(Clone, Copy)]
pub struct Scores<'a> {
    pub parts: Parts<'a>,
    /// For each row, its column in the parts. Every column is there once.
    pub columns: &'a [usize],
    /// The least score and the greatest.
    pub range: (f64, f64),
    /// Where the scores are still the caller's, the checksum that each row had when it was first read.
    pub checksums: &'a [OnceLock<u64>],
}

impl Default for Scores<'_> {
    fn default() -> Self {
        Self { parts: Parts::Wide(&[]), columns: &[], range: NO_RANGE, checksums: &[] }
    }
}

/// Some consecutive samples, whose scores are read row after row.
pub struct Block<'a> {
    pub samples: Range<usize>,
    scores: Scores<'a>,
    buffers: &'a Pool<Vec<u64>>,
}

impl Block<'_> {
    pub fn each_row(&self, mut visit: impl FnMut(usize, Row)) -> Result<()> {
        let (rows, step) = (self.scores.rows(), BLOCK.div_ceil(self.samples.len()));
        self.buffers.with(|buffer| {
            (0..rows).step_by(step).try_for_each(|first| {
                self.scores.read(first..rows.min(first + step), &self.samples, buffer, &mut |row, scores| {
                    visit(row, scores);
                    Ok(())
                })
            })
        })
    }
}

impl<'a> Scores<'a> {
    pub fn rows(self) -> usize {
        self.columns.len()
    }

    /// The number of samples.
    pub fn size(self) -> usize {
        in_width!(Parts, self.parts, |parts| parts.last().map_or(0, |part| part.samples.end))
    }

    /// One score. Only [`Self::map_rows`] and [`Self::check_unchanged`] notice that scores have changed.
    #[inline]
    pub fn get(self, row: usize, sample: usize) -> f64 {
        in_width!(Parts, self.parts, |parts| {
            let part = &parts[parts.partition_point(|part| part.samples.end <= sample)];
            let (column, sample) = (self.columns[row], sample - part.samples.start);
            let at = if part.by_class {
                column * part.samples.len() + sample
            } else {
                sample * self.rows() + column
            };
            part.values[at].wide()
        })
    }

    /// Applies `work` to each of `rows`. Many rows run side by side, and a few long ones in turn, each with
    /// all the threads.
    pub fn map_rows<R: Send>(
        self,
        rows: Range<usize>,
        workers: Workers,
        work: impl Fn(usize, Row, Workers) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let (samples, workers) = (0..self.size(), workers.sized(rows.len() * self.size(), GRAIN));
        let in_turn = rows.len() == 1 || (samples.len() > 2 * BLOCK && rows.len() < 4 * workers.threads());
        let (outer, inner) = if in_turn { (workers.serial(), workers) } else { (workers, workers.serial()) };
        // Together, the threads' buffers hold at most an eighth of a large matrix.
        let step = (rows.len() / (8 * outer.threads())).clamp(1, 2 * LINE).max(GRAIN / samples.len().max(1));
        let buffers = Pool::default();
        let results = outer.map(rows.clone().step_by(step), |first| {
            let mut results = Vec::new();
            let mut visit = |row: usize, scores: Row| {
                self.check_row(row, scores)?;
                results.push(work(row, scores, inner)?);
                // Another thread may have written meanwhile, unless this is a gathered copy.
                if self.is_by_class() { self.check_row(row, scores) } else { Ok(()) }
            };
            buffers
                .with(|buffer| self.read(first..rows.end.min(first + step), &samples, buffer, &mut visit))?;
            Ok(results)
        })?;
        Ok(results.into_iter().flatten().collect())
    }

    pub fn with_row<R: Send>(
        self,
        row: usize,
        workers: Workers,
        work: impl Fn(Row) -> Result<R> + Sync,
    ) -> Result<R> {
        Ok(self.map_rows(row..row + 1, workers, |_, scores, _| work(scores))?.remove(0))
    }

    /// Applies `work` to blocks that together hold `samples`.
    pub fn map_blocks<R: Send>(
        self,
        samples: Range<usize>,
        workers: Workers,
        work: impl Fn(Block) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let step = if self.is_by_class() {
            2048
        } else {
            (BLOCK / self.rows()).next_multiple_of(LINE).clamp(128, 2048)
        };
        let buffers = &Pool::default();
        workers.sized(samples.len() * self.rows(), BLOCK).map(samples.clone().step_by(step), |first| {
            work(Block { samples: first..samples.end.min(first + step), scores: self, buffers })
        })
    }

    /// Refuses scores that differ from those which were first read.
    pub fn check_unchanged(self, workers: Workers) -> Result<()> {
        if self.checksums.iter().any(|checksum| checksum.get().is_some()) {
            self.map_rows(0..self.rows(), workers, |_, _, _| Ok(()))?;
        }
        Ok(())
    }

    /// Whether each row can be read where it lies.
    fn is_by_class(self) -> bool {
        in_width!(Parts, self.parts, |parts| matches!(parts, [Part { by_class: true, .. }]))
    }

    fn check_row(self, row: usize, scores: Row) -> Result<()> {
        let Some(first) = self.checksums.get(row) else { return Ok(()) };
        let checksum = FxBuildHasher.hash_one(scores.bytes());
        if *first.get_or_init(|| checksum) != checksum {
            refuse!(
                Argument at "scores",
                "scores has changed since it was evaluated, and a matrix of this size is not copied; leave \
                 it as it is while the result is in use, or give scores.copy()"
            );
        }
        Ok(())
    }

    /// Calls `visit` with each of `rows`, cut to `samples`.
    fn read(
        self,
        rows: Range<usize>,
        samples: &Range<usize>,
        buffer: &mut Vec<u64>,
        visit: &mut dyn FnMut(usize, Row) -> Result<()>,
    ) -> Result<()> {
        let mut visit = |at: usize, scores: Row| visit(rows.start + at, scores);
        let columns = &self.columns[rows.clone()];
        in_width!(Parts, self.parts, |parts| read(parts, self.rows(), columns, samples, buffer, &mut visit))
    }
}

fn read<S: Score>(
    parts: &[Part<S>],
    width: usize,
    columns: &[usize],
    samples: &Range<usize>,
    buffer: &mut Vec<u64>,
    visit: &mut dyn FnMut(usize, Row) -> Result<()>,
) -> Result<()> {
    let parts = &parts[parts.partition_point(|part| part.samples.end <= samples.start)..];
    let parts = &parts[..parts.partition_point(|part| part.samples.start < samples.end)];
    let within = |part: &Part<S>| {
        let Range { start, end } = part.samples;
        samples.start.max(start) - start..samples.end.min(end) - start
    };
    if let [part @ Part { by_class: true, .. }] = parts {
        let of = |column: usize| &part.values[column * part.samples.len()..][within(part)];
        return columns.iter().enumerate().try_for_each(|(at, &column)| visit(at, S::row(of(column))));
    }

    // An odd number of lines keeps the rows from competing for one set of the cache.
    let stride = samples.len().next_multiple_of(LINE) | LINE;
    let words = columns.len() * stride * size_of::<S>() / 8;
    if buffer.len() < words {
        *buffer = vec![0; room::<u64>([words])?];
    }
    let (rows, mut done) = (bytemuck::cast_slice_mut::<u64, S>(&mut buffer[..words]), 0);
    for part in parts {
        let within = within(part);
        if part.by_class {
            for (row, &column) in rows.chunks_exact_mut(stride).zip(columns) {
                let scores = &part.values[column * part.samples.len()..][within.clone()];
                row[done..][..scores.len()].copy_from_slice(scores);
            }
        } else {
            let values = &part.values[within.start * width..within.end * width];
            gather(values, width, columns, &mut rows[done..], stride);
        }
        done += within.len();
    }
    rows.chunks_exact(stride).enumerate().try_for_each(|(at, row)| visit(at, S::row(&row[..done])))
}

/// Copies `columns` of samples that have `width` scores each, into rows that begin `stride` apart.
fn gather<S: Score>(values: &[S], width: usize, columns: &[usize], rows: &mut [S], stride: usize) {
    let groups = values.chunks_exact(LINE * width);
    let (rest, whole) = (groups.remainder(), groups.len() * LINE);
    for (group, values) in groups.enumerate() {
        let samples: [&[S]; LINE] = std::array::from_fn(|sample| &values[sample * width..][..width]);
        for (row, &column) in columns.iter().enumerate() {
            let line = &mut rows[row * stride + group * LINE..][..LINE];
            line.iter_mut().zip(&samples).for_each(|(score, sample)| *score = sample[column]);
        }
    }
    for (sample, values) in rest.chunks_exact(width).enumerate() {
        for (row, &column) in columns.iter().enumerate() {
            rows[row * stride + whole + sample] = values[column];
        }
    }
}
