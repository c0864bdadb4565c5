//! What is kept of a stream of samples that is too long to keep whole: bins for each class, and a few counts.

use std::borrow::Cow;
use std::ops::Range;

use super::Classification;
use super::bins::{Binning, Histogram};
use super::decisions::top_scores;
use super::samples::Labels;
use super::score_kind::{are_probabilities, sum_to_one};
use crate::base::error::Result;
use crate::base::parallel::Workers;

#[derive(Clone)]
pub struct Tally {
    pub binning: Binning,
    pub size: usize,
    /// One for each row of scores.
    pub histograms: Vec<Histogram>,
    /// Whether the truth came as a matrix of flags.
    pub flagged: bool,
    /// Whether that matrix has been one-hot so far. While it is, the samples are counted both as multi-label
    /// and as multi-class, since only all the batches together show which they are.
    pub one_hot: bool,
    /// For multi-label, the samples with nothing wrong at the binning's threshold.
    pub right: u64,
    /// The confusion matrix by top score, `[true, predicted]`, row after row. It is empty without top scores.
    pub cells: Vec<i64>,
    /// Each sample's top score, which is a hit where its class is the true one.
    pub top: Histogram,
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
        let count_row = |row: usize| {
            let shift = held.map_or(0, |held| held.histograms[row].shift);
            binning.count(&samples.truth.hits(batch.class_of(row)), scores.row(row), shift, workers)
        };
        let at_threshold = Classification { threshold: Some(binning.threshold), ..batch };
        let mut tally = Self {
            binning,
            size: batch.size(),
            histograms: (0..scores.rows).map(count_row).collect::<Result<_>>()?,
            flagged,
            one_hot: one_hot && held.is_none_or(|held| held.one_hot),
            right: if flagged { at_threshold.counts().right as u64 } else { 0 },
            cells: Vec::new(),
            top: Histogram::default(),
            normalized: true,
        };
        if (tally.one_hot || batch.has_top_score())
            && let Some(truth) = samples.truth.positions()
        {
            let (predicted, tops) = top_scores(scores);
            tally.cells = vec![0; scores.rows * scores.rows];
            let mut hits = Vec::with_capacity(truth.len());
            for (&truth, predicted) in truth.iter().zip(predicted) {
                tally.cells[truth as usize * scores.rows + predicted as usize] += 1;
                hits.push(u8::from(truth == predicted));
            }
            tally.top = binning.count(&hits, &tops, held.map_or(0, |held| held.top.shift), workers)?;
            // With labels for three or more classes, the top score decides whatever the scores add up to.
            let sums_matter = (flagged || scores.rows == 2) && held.is_none_or(|held| held.normalized);
            tally.normalized = sums_matter && sum_to_one(scores);
        }
        Ok(held.into_iter().fold(tally, Self::merged))
    }

    /// The two tallies must have one layout and one binning.
    pub fn merged(mut self, other: &Self) -> Self {
        let merge = |histogram: &mut Histogram, other: &Histogram| {
            *histogram = self.binning.merge(vec![std::mem::take(histogram), other.clone()]);
        };
        self.histograms
            .iter_mut()
            .zip(&other.histograms)
            .for_each(|(histogram, other)| merge(histogram, other));
        self.one_hot &= other.one_hot;
        if self.flagged && !self.one_hot {
            (self.cells, self.top) = Default::default();
        } else {
            self.cells.iter_mut().zip(&other.cells).for_each(|(count, other)| *count += other);
            merge(&mut self.top, &other.top);
        }
        self.size += other.size;
        self.right += other.right;
        self.normalized &= other.normalized;
        self
    }

    /// The rule is that of [`Classification::is_one_hot_multi_class`].
    pub fn is_multi_label(&self) -> bool {
        self.flagged && !(self.one_hot && (self.normalized || !are_probabilities(self.score_range())))
    }

    /// The bins of `rows`, as those of one class.
    pub(super) fn pooled(&self, rows: Range<usize>) -> Cow<'_, Histogram> {
        match &self.histograms[rows] {
            [histogram] => Cow::Borrowed(histogram),
            histograms => Cow::Owned(self.binning.merge(histograms.to_vec())),
        }
    }

    pub(super) fn score_range(&self) -> (f64, f64) {
        let ends =
            self.histograms.iter().filter_map(|histogram| histogram.bins.first().zip(histogram.bins.last()));
        ends.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), (first, last)| {
            (low.min(first.low), high.max(last.high))
        })
    }
}
