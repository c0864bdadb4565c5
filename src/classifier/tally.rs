//! What is kept of a stream of samples that is too long to keep whole: bins for each class, and a few counts.

use std::borrow::Cow;
use std::ops::Range;

use super::Classification;
use super::bins::{Bin, Binning, Histogram};
use super::samples::Labels;
use super::score_kind::{are_probabilities, sum_to_one};
use super::scores::Row;
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::parallel::Workers;

pub struct Tally {
    pub binning: Binning,
    pub size: usize,
    /// There is one for each row of scores.
    pub histograms: Vec<Histogram>,
    /// Whether the truth came as a matrix of flags.
    pub flagged: bool,
    /// Whether that matrix has been one-hot so far. While it is, the samples are counted both as multi-label
    /// and as multi-class, since only all the batches together show which they are.
    pub one_hot: bool,
    /// For multi-label, the number of samples with nothing wrong at the binning's threshold.
    pub right: u64,
    /// The confusion matrix by top score, `[true, predicted]`, row after row. It is empty without top scores.
    pub cells: Vec<i64>,
    /// Each sample's top score, which is a hit where its class is the true one.
    pub top: Histogram,
    /// The number of samples whose true class had each rank. Older pickles hold none, so the counts add up
    /// to `size` only if no sample came from one of those.
    pub ranks: Vec<u64>,
    /// Whether every sample's scores summed to 1. It is kept up only where it can change a decision.
    pub normalized: bool,
}

impl Tally {
    /// `held`, with one more batch, which is laid out as the earlier ones. `one_hot` is whether the batch's
    /// truth is a one-hot matrix that may turn out to be multi-class.
    pub fn add(
        held: Option<&Self>,
        binning: Binning,
        batch: Classification,
        one_hot: bool,
        workers: Workers,
    ) -> Result<Self> {
        let samples = batch.samples()?;
        let (scores, flagged) = (samples.scores, matches!(samples.truth, Labels::Flags(_)));
        let empty = Histogram::default();
        // A batch is counted into a copy, so that a refusal changes nothing.
        room::<Bin>([held.map_or(0, Self::bins) + scores.rows() * batch.size().min(binning.limit)])?;
        let add_row = |row: usize, scores: Row, workers: Workers| {
            let histogram = held.map_or(&empty, |held| &held.histograms[row]);
            binning.add(histogram, &samples.truth.hits(batch.class_of(row)), &scores.widened(), workers)
        };
        let at_threshold = Classification { threshold: Some(binning.threshold), ..batch };
        let right = if flagged { at_threshold.counts(workers)?.right as u64 } else { 0 };
        let mut tally = Self {
            binning,
            size: held.map_or(0, |held| held.size) + batch.size(),
            histograms: scores.map_rows(0..scores.rows(), workers, add_row)?,
            flagged,
            one_hot: one_hot && held.is_none_or(|held| held.one_hot),
            right: held.map_or(0, |held| held.right) + right,
            cells: Vec::new(),
            top: Histogram::default(),
            ranks: Vec::new(),
            normalized: held.is_none_or(|held| held.normalized),
        };
        if (tally.one_hot || batch.has_top_score())
            && let Some(truth) = samples.truth.positions()
        {
            let (leaders, (hits, tops)) = (samples.leaders(workers)?, samples.top_scores(workers)?);
            tally.cells = copy_cells(held.map_or(&[], |held| &held.cells), scores.rows().pow(2))?;
            for (&truth, &predicted) in truth.iter().zip(&leaders.classes) {
                tally.cells[truth as usize * scores.rows() + predicted as usize] += 1;
            }
            tally.top = binning.add(held.map_or(&empty, |held| &held.top), &hits, &tops, workers)?;
            tally.ranks = held.map_or_else(Vec::new, |held| held.ranks.clone());
            tally.ranks.resize(scores.rows(), 0);
            leaders.ranks.iter().for_each(|&rank| tally.ranks[rank as usize] += 1);
            // With labels for three or more classes, the top score decides whatever the scores add up to.
            tally.normalized =
                tally.normalized && (flagged || scores.rows() == 2) && sum_to_one(scores, workers)?;
        }
        Ok(tally)
    }

    /// The two tallies must have one layout and one binning.
    pub fn merged(&self, other: &Self) -> Result<Self> {
        room::<Bin>([self.bins() + other.bins()])?;
        let rows = self.histograms.iter().zip(&other.histograms);
        let mut tally = Self {
            size: self.size + other.size,
            histograms: rows.map(|(first, second)| self.binning.merge([first, second])).collect(),
            one_hot: self.one_hot && other.one_hot,
            right: self.right + other.right,
            cells: Vec::new(),
            top: Histogram::default(),
            ranks: Vec::new(),
            normalized: self.normalized && other.normalized,
            ..*self
        };
        if tally.one_hot || !tally.flagged {
            tally.cells = copy_cells(&self.cells, self.cells.len())?;
            tally.cells.iter_mut().zip(&other.cells).for_each(|(count, other)| *count += other);
            tally.top = self.binning.merge([&self.top, &other.top]);
            let count = |rank: usize| [self, other].iter().filter_map(|tally| tally.ranks.get(rank)).sum();
            tally.ranks = (0..tally.histograms.len()).map(count).collect();
        }
        Ok(tally)
    }

    /// The rule is that of [`Classification::is_one_hot_multi_class`].
    pub fn is_multi_label(&self) -> bool {
        self.flagged && !(self.one_hot && (self.normalized || !are_probabilities(self.score_range())))
    }

    /// The bins of `rows`, as those of one class.
    pub(super) fn pooled(&self, rows: Range<usize>) -> Result<Cow<'_, Histogram>> {
        Ok(match &self.histograms[rows] {
            [histogram] => Cow::Borrowed(histogram),
            histograms => {
                // They are joined, and a stable sort takes half as much again.
                room::<Bin>([self.bins() * 3 / 2])?;
                Cow::Owned(self.binning.merge(histograms))
            }
        })
    }

    /// The number of bins in all classes.
    pub fn bins(&self) -> usize {
        self.histograms.iter().map(|histogram| histogram.bins.len()).sum()
    }

    pub(super) fn score_range(&self) -> (f64, f64) {
        let ends =
            self.histograms.iter().filter_map(|histogram| histogram.bins.first().zip(histogram.bins.last()));
        ends.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), (first, last)| {
            (low.min(first.low), high.max(last.high))
        })
    }
}

/// A copy, filled up with zeros to `count` cells.
pub fn copy_cells(cells: &[i64], count: usize) -> Result<Vec<i64>> {
    let mut copy = Vec::with_capacity(room::<i64>([count])?);
    copy.extend_from_slice(cells);
    copy.resize(count, 0);
    Ok(copy)
}
