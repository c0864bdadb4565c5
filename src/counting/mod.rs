//! Thresholds and curves with no ranking.
//!
//! A question goes to every page of a ledger, or to every shard on a cluster. It needs no order, and the
//! answers add up exactly. What is asked next depends only on those sums, so nothing here can depend on how
//! the images were cut.

mod curves;
mod images;
mod pages;
mod profile;
pub mod question;
mod search;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use curves::Thinned;
pub use images::ImageSweep;
pub use pages::{ShardQuestions, answers};
use question::{Answer, Cell, Form, Question, Subject, score};
use search::Prefer;

use crate::base::error::Result;
use crate::base::order::falling;
use crate::base::parallel::Workers;
use crate::curves::sweep::Sweep;
use crate::curves::threshold::Target;
use crate::ledger::LedgerCounts;

/// How much is held at once.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// About how many cells a table has. At least 4.
    pub cells: usize,
    /// How many scores one pass lists.
    pub listed: usize,
    /// How many points the classes' thinned curves have together.
    pub whole: usize,
}

/// One pass, which gives the answers of all images.
pub type Ask<'a> = &'a (dyn Fn(&[Question]) -> Result<Vec<Answer>> + Sync);

pub struct Counter<'a> {
    pub counts: &'a LedgerCounts,
    pub limits: Limits,
    pub workers: Workers<'a>,
    pub pass: Ask<'a>,
}

/// Work that takes several passes, each of which it shares with others.
trait Inquiry {
    /// None once it is done. The answer to one question is taken before the next is asked for.
    fn question(&mut self) -> Option<Question>;

    fn take(&mut self, question: &Question, answer: &Answer, workers: Workers) -> Result<()>;
}

/// The best threshold of a class, or of all together.
pub struct Best {
    /// NaN for an empty curve.
    pub confidence: f64,
    pub reached: bool,
    /// For each of its classes, a sweep that counts truly there.
    pub sweeps: Vec<Sweep>,
    /// The lowest and the highest score of the curve.
    pub score_range: Option<[f64; 2]>,
}

impl Counter<'_> {
    /// For each class, a sweep that counts truly at its confidence. NaN keeps no prediction.
    pub fn sweeps_at(&self, threshold: usize, confidences: &[f64]) -> Result<Vec<Sweep>> {
        let (subject, mut start, mut questions) = (Subject::Predictions(threshold), 0, Vec::new());
        for same in confidences.chunk_by(|a, b| a == b) {
            if same[0] < f64::INFINITY {
                let classes = start..start + same.len();
                questions.push(Question::new(subject, classes, Form::ByClass, vec![falling(same[0])]));
            }
            start += same.len();
        }
        let mut cells = vec![Cell::EMPTY; self.classes()];
        for (question, answer) in questions.iter().zip(self.ask(&questions)?) {
            cells[question.classes.clone()].copy_from_slice(&answer.cells);
        }
        Ok(self.one_point_sweeps(0, &cells))
    }

    /// The best threshold of each of `classes`, where None stands for the mean of all.
    pub fn best(
        &self,
        threshold: usize,
        classes: &[Option<usize>],
        beta: f64,
        target: Target,
    ) -> Result<Vec<Best>> {
        let width = |class: &Option<usize>| class.map_or(self.classes(), |_| 1);
        let (rows, prefer) = (classes.iter().map(width).sum(), Prefer::FScore { beta });
        let mut searches: Vec<_> =
            classes.iter().map(|&class| self.search(threshold, class, rows, target, prefer)).collect();
        self.settle(searches.iter_mut().map(|search| search as _))?;
        let best = searches.into_iter().zip(classes).map(|(search, class)| {
            let range = search.range.filter(|range| range.size() > 0);
            let (confidence, reached, counts) = search.found().map_or_else(
                || (f64::NAN, false, vec![Cell::EMPTY; width(class)]),
                |found| (found.confidence, found.reached, found.counts),
            );
            let sweeps = self.one_point_sweeps(class.unwrap_or(0), &counts);
            Best {
                confidence,
                reached,
                sweeps,
                score_range: range.map(|cell| [cell.last, cell.first].map(score)),
            }
        });
        Ok(best.collect())
    }

    fn one_point_sweeps(&self, first_class: usize, cells: &[Cell]) -> Vec<Sweep> {
        cells
            .iter()
            .zip(first_class..)
            .map(|(cell, class)| Cell::sweep([cell], self.positives(class)))
            .collect()
    }

    fn classes(&self) -> usize {
        self.counts.classes.len()
    }

    fn positives(&self, class: usize) -> f64 {
        self.counts.classes[class].positives[0] as f64
    }

    /// A cell that is at least as wide and as large as that of some classes' samples, unless they have none.
    fn everything(&self, classes: Range<usize>) -> Option<Cell> {
        let size: usize = self.counts.classes[classes].iter().map(|class| class.predictions).sum();
        let (lowest, highest) = self.counts.score_range.filter(|_| size > 0)?;
        Some(Cell { counts: [size as u64, 0], first: falling(highest), last: falling(lowest) })
    }

    /// How many bins each row of a table gets.
    fn bins(&self, rows: usize) -> usize {
        (self.limits.cells / rows.max(1)).clamp(self.limits.cells.min(32), 4096)
    }

    fn ask(&self, questions: &[Question]) -> Result<Vec<Answer>> {
        if questions.is_empty() { Ok(Vec::new()) } else { (self.pass)(questions) }
    }

    fn ask_one(&self, question: Question) -> Result<Answer> {
        Ok(self.ask(&[question])?.remove(0))
    }

    /// Runs inquiries side by side until all are done. Those that find a pass full wait for the next.
    fn settle<'i>(&self, inquiries: impl Iterator<Item = &'i mut dyn Inquiry>) -> Result<()> {
        let mut inquiries: Vec<_> = inquiries.collect();
        loop {
            let (mut questions, mut askers, mut bytes) = (Vec::new(), Vec::new(), 0);
            for inquiry in &mut inquiries {
                let Some(question) = inquiry.question() else { continue };
                if questions.last() != Some(&question) {
                    bytes += question.table_bytes() + question.listing as usize * size_of::<u64>();
                    questions.push(question);
                }
                askers.push((inquiry, questions.len() - 1));
                if bytes > self.limits.listed * size_of::<u64>() {
                    break;
                }
            }
            if questions.is_empty() {
                return Ok(());
            }
            let answers = self.ask(&questions)?;
            for (inquiry, number) in askers {
                inquiry.take(&questions[number], &answers[number], self.workers)?;
            }
        }
    }

    /// Groups items, in order, so that one pass can list each group.
    fn listings<'i, T>(&self, items: &'i [T], size: impl Fn(&T) -> u64) -> impl Iterator<Item = &'i [T]> {
        groups(items, self.limits.listed as u64, size)
    }
}

/// Cuts items into runs whose sizes add up to at most `most`. An item that is larger stands alone.
fn groups<T>(mut items: &[T], most: u64, size: impl Fn(&T) -> u64) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut sum = 0;
        let fits = |item: &&T| {
            sum += size(item);
            sum <= most
        };
        let group;
        (group, items) = items.split_at_checked(items.iter().take_while(fits).count().max(1))?;
        Some(group)
    })
}
