//! What a page or a shard is asked, and its answer. Answers add up exactly, in any order.
//!
//! Scores go by their *keys*, the integers of [`falling`], so the first key is the highest score.

use std::ops::Range;

use crate::base::error::Result;
use crate::base::order::{by_falling_score, falling};
use crate::base::parallel::Workers;
use crate::curves::sweep::Sweep;

/// A score's key, and whether it is a hit.
pub type Sample = (u64, bool);

/// The score that has this key.
#[inline]
pub fn score(key: u64) -> f64 {
    f64::from_bits(if key >> 63 == 0 { !key & (u64::MAX >> 1) } else { key })
}

/// What the samples are. For images, the number after the last class stands for any class.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Subject {
    /// The counted predictions at one of the protocol's thresholds.
    Predictions(usize),
    /// Images, by their top prediction of a class. A hit holds a counted truth of it. An image whose truths
    /// of the class are all ignored is left out.
    Images,
    /// The images that hold a truth of a class, all with one score. A hit holds a counted one.
    TrueImages,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    /// A row of cells for each class, and the keys of its samples in the listed bins.
    ByClass,
    /// One row of cells for all classes together.
    Pooled,
    /// The same, and each bin's sum of scores in units of [`SUM_UNIT`]. The scores must be probabilities.
    Sums,
    /// The keys of the hits in the listed bins.
    Hits,
    /// The edges are hits. The two sums are of the samples down to the last edge that are no hits: twice the
    /// edges above each plus those that tie with it, and their number.
    Pairs,
}

pub const SUM_UNIT: f64 = 1.0 / (1u64 << 62) as f64;

#[derive(Debug, Clone, PartialEq)]
pub struct Question {
    pub(crate) subject: Subject,
    pub(crate) classes: Range<usize>,
    pub(crate) form: Form,
    /// The last key of each bin, rising. There is at least one, and samples past the last are passed over.
    pub(crate) edges: Vec<u64>,
    /// For each bin, whether its samples are listed in place of being counted. It may be empty.
    pub(crate) listed: Vec<bool>,
    /// At most how many samples that lists.
    pub(crate) listing: u64,
}

impl Question {
    pub fn new(subject: Subject, classes: Range<usize>, form: Form, edges: Vec<u64>) -> Self {
        Self { subject, classes, form, edges, listed: Vec::new(), listing: 0 }
    }

    /// Lists the samples of one class that lie within a cell.
    pub fn list(subject: Subject, class: usize, form: Form, cell: Cell) -> Self {
        // No finite score has the key 0.
        let question = Self::new(subject, class..class + 1, form, vec![cell.first - 1, cell.last]);
        Self { listed: vec![false, true], listing: cell.size(), ..question }
    }

    /// The bytes of one answer, without its lists.
    pub fn table_bytes(&self) -> usize {
        self.cells() * size_of::<Cell>()
    }

    fn cells(&self) -> usize {
        match self.form {
            Form::ByClass => self.classes.len() * self.edges.len(),
            Form::Pooled | Form::Sums => self.edges.len(),
            Form::Hits | Form::Pairs => 0,
        }
    }

    /// The answer for no samples.
    pub fn blank(&self) -> Answer {
        let sums = match self.form {
            Form::Sums => self.edges.len(),
            Form::Pairs => 2,
            _ => 0,
        };
        Answer {
            cells: vec![Cell::EMPTY; self.cells()],
            lists: vec![Default::default(); if self.listed.is_empty() { 0 } else { self.classes.len() }],
            sums: vec![0; sums],
        }
    }
}

/// The samples in a range of scores.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cell {
    /// The false alarms, and then the hits.
    pub(crate) counts: [u64; 2],
    /// The keys of the highest and of the lowest sample.
    pub(crate) first: u64,
    pub(crate) last: u64,
}

impl Cell {
    pub const EMPTY: Self = Self { counts: [0; 2], first: u64::MAX, last: 0 };

    #[inline]
    pub fn take(&mut self, (key, hit): Sample) {
        self.counts[usize::from(hit)] += 1;
        (self.first, self.last) = (self.first.min(key), self.last.max(key));
    }

    pub fn joined(self, other: &Self) -> Self {
        Self {
            counts: [self.fp() + other.fp(), self.tp() + other.tp()],
            first: self.first.min(other.first),
            last: self.last.max(other.last),
        }
    }

    pub fn of_all<'a>(cells: impl IntoIterator<Item = &'a Self>) -> Self {
        cells.into_iter().fold(Self::EMPTY, Self::joined)
    }

    pub fn tp(&self) -> u64 {
        self.counts[1]
    }

    pub fn fp(&self) -> u64 {
        self.counts[0]
    }

    pub fn size(&self) -> u64 {
        self.tp() + self.fp()
    }

    /// Whether all of its samples have one score.
    pub fn is_tie(&self) -> bool {
        self.first == self.last
    }

    /// A sweep with a point at the lowest score of each cell, where its counts are real.
    pub fn sweep<'a>(cells: impl IntoIterator<Item = &'a Self>, positives: f64) -> Sweep {
        let filled = cells.into_iter().filter(|cell| cell.size() > 0);
        Sweep::from_sorted(
            filled.map(|cell| (score(cell.last), cell.tp() as f64, cell.fp() as f64)),
            positives,
        )
    }
}

/// Edges that cut a range of keys into up to `parts` bins, or 4 if that is more. Most are evenly spaced
/// scores. The rest are evenly spaced keys, so that cutting again soon ends, however the scores crowd.
pub fn cuts(first: u64, last: u64, parts: usize) -> Vec<u64> {
    let by_key = (parts / 4).max(2);
    let by_score = parts.saturating_sub(by_key).max(2);
    let keys = (1..=by_key).map(|i| first + (u128::from(last - first) * i as u128 / by_key as u128) as u64);
    let scores = (1..by_score)
        .map(|i| i as f64 / by_score as f64)
        .map(|share| falling(score(first) * (1.0 - share) + score(last) * share).clamp(first, last));
    let mut edges: Vec<u64> = keys.chain(scores).collect();
    edges.sort();
    edges.dedup();
    edges
}

#[derive(Debug, Clone)]
pub struct Answer {
    /// By row and bin.
    pub(crate) cells: Vec<Cell>,
    /// For each class, the keys of the listed false alarms and hits, in no order.
    pub(crate) lists: Vec<[Vec<u64>; 2]>,
    pub(crate) sums: Vec<i128>,
}

impl Answer {
    /// Adds the answers that other images gave to the same questions.
    pub fn add_all(mut answers: Vec<Self>, others: Vec<Self>) -> Vec<Self> {
        for (answer, other) in answers.iter_mut().zip(others) {
            answer.cells.iter_mut().zip(&other.cells).for_each(|(cell, more)| *cell = cell.joined(more));
            answer.sums.iter_mut().zip(other.sums).for_each(|(sum, more)| *sum += more);
            for (keys, more) in answer.lists.iter_mut().flatten().zip(other.lists.into_iter().flatten()) {
                keys.extend(more);
            }
        }
        answers
    }
}

pub fn sorted(keys: &[u64], workers: Workers) -> Result<Vec<u64>> {
    by_falling_score(&[keys], |&key| score(key), |_| 0, workers)
}

/// The sweep of one class's lists.
pub fn listed_sweep(lists: &[Vec<u64>; 2], positives: f64, workers: Workers) -> Result<Sweep> {
    let (alarms, hits) = (sorted(&lists[0], workers)?, sorted(&lists[1], workers)?);
    let (mut alarms, mut hits) = (alarms.into_iter().peekable(), hits.into_iter().peekable());
    let steps = std::iter::from_fn(|| match hits.next_if(|hit| alarms.peek().is_none_or(|key| hit <= key)) {
        Some(key) => Some((score(key), 1.0, 0.0)),
        None => alarms.next().map(|key| (score(key), 0.0, 1.0)),
    });
    Ok(Sweep::from_sorted(steps, positives))
}

/// A question, with a table that finds a key's bin from its leading bits.
pub struct Sorter<'a> {
    pub question: &'a Question,
    shift: u32,
    /// For each slot of keys, the first bin that reaches into it. A last item closes the last slot.
    starts: Vec<u32>,
}

impl<'a> Sorter<'a> {
    pub fn new(question: &'a Question) -> Self {
        let edges = &question.edges;
        let bits = (edges.len().ilog2() + 5).min(16).max(edges.len().ilog2());
        // The last edge may be far from the rest, as that of a score of 0 is.
        let width = edges[edges.len().saturating_sub(2)] - edges[0];
        let shift = (u64::BITS - width.leading_zeros()).saturating_sub(bits);
        let mut sorter = Self { question, shift, starts: vec![0; (width >> shift) as usize + 2] };
        for &edge in edges {
            let slot = sorter.slot(edge);
            sorter.starts[slot + 1] += 1;
        }
        (1..sorter.starts.len()).for_each(|slot| sorter.starts[slot] += sorter.starts[slot - 1]);
        sorter
    }

    #[inline]
    fn slot(&self, key: u64) -> usize {
        (key.saturating_sub(self.question.edges[0]) >> self.shift).min(self.starts.len() as u64 - 2) as usize
    }

    /// How many edges are less than a key, which must not exceed the last.
    #[inline]
    fn bin(&self, key: u64) -> usize {
        let (edges, slot) = (&self.question.edges, self.slot(key));
        let start = self.starts[slot] as usize;
        // Few slots hold more than one edge, so the branch below is seldom taken.
        let bin = start + usize::from(edges[start] < key);
        if edges[bin] >= key {
            return bin;
        }
        bin + edges[bin..self.starts[slot + 1] as usize].partition_point(|&edge| edge < key)
    }

    /// Adds some samples of one class to an answer.
    pub fn add(&self, class: usize, samples: &[Sample], answer: &mut Answer) {
        let Question { classes, form, edges, listed, .. } = self.question;
        let (row, last) = (class - classes.start, edges[edges.len() - 1]);
        let samples = samples.iter().copied().filter(|&(key, _)| key <= last);
        match form {
            Form::ByClass if !listed.is_empty() => {
                for (key, hit) in samples {
                    match self.bin(key) {
                        bin if listed[bin] => answer.lists[row][usize::from(hit)].push(key),
                        bin => answer.cells[row * edges.len() + bin].take((key, hit)),
                    }
                }
            }
            Form::ByClass | Form::Pooled => {
                let cells = &mut answer.cells[if *form == Form::Pooled { 0 } else { row * edges.len() }..];
                samples.for_each(|sample| cells[self.bin(sample.0)].take(sample));
            }
            Form::Sums => {
                for (key, hit) in samples {
                    let bin = self.bin(key);
                    answer.cells[bin].take((key, hit));
                    answer.sums[bin] += i128::from((score(key) / SUM_UNIT) as i64);
                }
            }
            Form::Hits => {
                let hits = samples.filter(|&(key, hit)| hit && listed[self.bin(key)]);
                answer.lists[row][1].extend(hits.map(|(key, _)| key));
            }
            Form::Pairs => {
                for (key, _) in samples.filter(|&(_, hit)| !hit) {
                    let above = self.bin(key);
                    let through = match key {
                        _ if edges[above] > key => above,
                        _ if key == last => edges.len(),
                        _ => self.bin(key + 1),
                    };
                    answer.sums[0] += (above + through) as i128;
                    answer.sums[1] += 1;
                }
            }
        }
    }
}
