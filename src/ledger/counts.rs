//! What is known of a ledger without ranking it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::visit::Place;
use super::{Batch, ClassNumbers, Ledger, Truth};
use crate::base::error::{Result, Warning};
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::{Class, Frequency};

#[derive(Debug, Clone)]
pub struct ClassCounts {
    pub class: Class,
    /// The counted truths in each area range.
    pub positives: Vec<u64>,
    pub predictions: usize,
    pub frequency: Option<Frequency>,
}

impl ClassCounts {
    /// A class without a name goes by its label.
    pub fn name(&self) -> String {
        self.class.name.clone().unwrap_or_else(|| self.class.label.to_string())
    }

    pub fn add_truths(&mut self, truths: &[Truth]) {
        for (area, sum) in self.positives.iter_mut().enumerate() {
            *sum += truths.iter().filter(|truth| truth.counts_in(area)).count() as u64;
        }
    }
}

#[derive(Debug, Clone)]
pub struct LedgerCounts {
    pub images: usize,
    /// Whether areas are in real pixels, so that the area ranges mean something.
    pub sized: bool,
    /// By ascending label.
    pub classes: Vec<ClassCounts>,
    pub warnings: Vec<Warning>,
    /// The lowest and the highest score.
    pub score_range: Option<(f64, f64)>,
}

impl LedgerCounts {
    /// The caller adds the range of the scores, and each class's truths and predictions.
    pub fn new(batches: &[Arc<Batch>], classes: &[Class], areas: usize) -> Self {
        let frequencies = batches.iter().flat_map(|batch| batch.frequencies.iter());
        let frequencies: FxHashMap<_, _> =
            frequencies.map(|(label, frequency)| (label, *frequency)).collect();
        let blank = |class: &Class| ClassCounts {
            class: class.clone(),
            positives: vec![0; areas],
            predictions: 0,
            frequency: frequencies.get(&class.label).copied(),
        };
        Self {
            images: batches.iter().map(|batch| batch.ids.len()).sum(),
            sized: batches.iter().all(|batch| batch.sized),
            classes: classes.iter().map(blank).collect(),
            warnings: merged_warnings(batches.iter().flat_map(|batch| &batch.warnings)),
            score_range: None,
        }
    }

    /// `classes` and `numbers` are the ledger's. No prediction is read from disk.
    pub fn of(
        ledger: &Ledger,
        classes: &[Class],
        numbers: &[ClassNumbers],
        workers: Workers,
    ) -> Result<Self> {
        let (areas, all) = (ledger.protocol.area_ranges.len(), ledger.places());
        let threads = workers.threads().min(all.len());
        let shares = workers.map(0..threads, |thread| {
            // Each class's predictions, and then its positives.
            let (mut sums, mut scores) = (vec![0; classes.len() * (1 + areas)], Vec::new());
            for &(batch, page) in all[thread..].iter().step_by(threads) {
                workers.check()?;
                let (ends, truths, extremes) = match page {
                    Place::Held(page) => {
                        let scores = page.entries.items.iter().map(|entry| entry.score);
                        (Cow::from(&page.entries.ends), Cow::Borrowed(&page.truths), range(scores))
                    }
                    Place::Spilled(run) => {
                        (run.class_ends()?.into(), Cow::Owned(run.read_truths()?), run.score_range)
                    }
                };
                let row = |class: u32| numbers[batch][class as usize] as usize * (1 + areas);
                ends.iter().fold(0, |start, &(class, end)| {
                    sums[row(class)] += end - start;
                    end
                });
                for (class, truths) in truths.classes() {
                    for (area, sum) in sums[row(class) + 1..][..areas].iter_mut().enumerate() {
                        *sum += truths.iter().filter(|truth| truth.counts_in(area)).count();
                    }
                }
                scores.extend(extremes.into_iter().flat_map(<[f64; 2]>::from));
            }
            Ok((sums, scores))
        })?;
        let mut counts = Self::new(&ledger.batches, classes, areas);
        counts.score_range = range(shares.iter().flat_map(|(_, scores)| scores).copied());
        for (sums, _) in &shares {
            for (class, sums) in counts.classes.iter_mut().zip(sums.chunks(1 + areas)) {
                class.predictions += sums[0];
                class.positives.iter_mut().zip(&sums[1..]).for_each(|(all, &sum)| *all += sum as u64);
            }
        }
        Ok(counts)
    }

    /// The counts of several ledgers that share no image.
    pub fn merged(parts: &[&Self]) -> Self {
        let mut classes: BTreeMap<&Id, ClassCounts> = BTreeMap::new();
        for counts in parts.iter().flat_map(|part| &part.classes) {
            let add = |total: &mut ClassCounts| {
                total.class.name = total.class.name.take().or_else(|| counts.class.name.clone());
                total.positives.iter_mut().zip(&counts.positives).for_each(|(sum, count)| *sum += count);
                total.predictions += counts.predictions;
                total.frequency = counts.frequency.or(total.frequency);
            };
            classes.entry(&counts.class.label).and_modify(add).or_insert_with(|| counts.clone());
        }
        Self {
            images: parts.iter().map(|part| part.images).sum(),
            sized: parts.iter().all(|part| part.sized),
            classes: classes.into_values().collect(),
            warnings: merged_warnings(parts.iter().flat_map(|part| &part.warnings)),
            score_range: range(parts.iter().flat_map(|part| part.score_range).flat_map(<[f64; 2]>::from)),
        }
    }

    /// The position in `classes` of a label that is there.
    pub fn position(&self, label: &Id) -> usize {
        self.classes.partition_point(|counts| counts.class.label < *label)
    }
}

pub(super) fn range(scores: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    scores.map(|score| (score, score)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// One warning for each code, with the counts added up and the first example.
pub(super) fn merged_warnings<'a>(warnings: impl Iterator<Item = &'a Warning>) -> Vec<Warning> {
    let mut merged: Vec<Warning> = Vec::new();
    for warning in warnings {
        match merged.iter_mut().find(|earlier| earlier.code == warning.code) {
            Some(earlier) => earlier.count += warning.count,
            None => merged.push(warning.clone()),
        }
    }
    merged
}
