//! Scores classifiers. Each class is taken against the rest, so one code path serves binary, multi-class and
//! multi-label problems.
//!
//! A [`Classification`] is the value that every figure is read from. Each file adds its own methods to it.

pub mod agreement;
pub mod areas;
pub mod bins;
pub mod columns;
pub mod counts;
pub mod decisions;
pub mod diagnosis;
pub mod fast_auc;
pub mod keys;
mod ladder;
pub mod losses;
pub mod margins;
mod placing;
mod pool;
pub mod ranked;
pub mod ranks;
mod repeats;
pub mod rows;
pub mod samples;
pub mod saved;
pub mod score_kind;
pub mod scores;
pub mod sweeps;
pub mod table;
pub mod tally;
pub mod texts;
pub mod thinning;

use samples::{Labels, Samples};
use tally::Tally;

use crate::base::error::Result;

/// The fewest samples that are worth a thread.
const GRAIN: usize = 1 << 15;

#[derive(Clone, Copy)]
pub enum Data<'a> {
    Exact(Samples<'a>),
    Binned(&'a Tally),
}

/// A classifier's outputs beside the truth, and the way that decisions follow from them.
///
/// The scores have a row for each class, or a single row for the positive class. Decisions are the predicted
/// labels if there are any. Otherwise they follow from `threshold` or, without one, from the top score.
#[derive(Clone, Copy)]
pub struct Classification<'a> {
    pub data: Data<'a>,
    pub classes: usize,
    /// Only a binary problem has a positive class.
    pub positive: Option<usize>,
    pub threshold: Option<f64>,
}

crate::named! {
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub enum Task {
        Binary = "binary",
        MultiClass = "multi-class",
        MultiLabel = "multi-label",
    }
}

crate::named! {
    /// How one figure is made for all classes.
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub enum Average {
        /// The mean of the classes' figures.
        Macro = "macro",
        /// The same, weighted by the classes' truths.
        Weighted = "weighted",
        /// The figure of all classes pooled into one.
        Micro = "micro",
    }
}

impl<'a> Classification<'a> {
    /// The number of samples.
    pub fn size(self) -> usize {
        match self.data {
            Data::Exact(samples) => samples.truth.size(),
            Data::Binned(tally) => tally.size,
        }
    }

    /// The number of scores that each sample has.
    pub fn rows(self) -> usize {
        match self.data {
            Data::Exact(samples) => samples.scores.rows(),
            Data::Binned(tally) => tally.histograms.len(),
        }
    }

    pub fn task(self) -> Task {
        let multi_label = match self.data {
            Data::Exact(samples) => matches!(samples.truth, Labels::Flags(_)),
            Data::Binned(tally) => tally.is_multi_label(),
        };
        match self.positive {
            _ if multi_label => Task::MultiLabel,
            Some(_) => Task::Binary,
            None => Task::MultiClass,
        }
    }

    /// Whether each class has a score, and a sample can have only one class.
    pub fn has_top_score(self) -> bool {
        self.rows() > 1 && self.task() != Task::MultiLabel
    }

    /// False if the scores need a threshold, and there is none.
    pub fn is_decided(self) -> bool {
        self.predicted().is_some() || self.threshold.is_some() || self.has_top_score()
    }

    /// Fails if only bins were kept.
    pub fn samples(self) -> Result<Samples<'a>> {
        match self.data {
            Data::Exact(samples) => Ok(samples),
            Data::Binned(_) => crate::refuse!(Argument, "this needs every sample; leave bins out"),
        }
    }

    fn predicted(self) -> Option<Labels<'a>> {
        if let Data::Exact(samples) = self.data { samples.predicted } else { None }
    }

    fn class_of(self, row: usize) -> usize {
        self.positive.filter(|_| self.rows() == 1).unwrap_or(row)
    }

    fn row_of(self, class: usize) -> usize {
        if self.rows() == 1 { 0 } else { class }
    }
}
