//! From scores to predicted classes. A score at the threshold is positive, and a tie goes to the first class.

use std::borrow::Cow;

use multiversion::multiversion;

use super::Classification;
use super::keys::Score;
use super::samples::Samples;
use super::scores::{Block, Row, in_width};
use crate::base::error::Result;
use crate::base::parallel::Workers;

/// How each sample ranks the classes.
#[derive(Default)]
pub struct Leaders {
    /// The class with the top score.
    pub classes: Vec<u32>,
    /// The number of classes that rank above the true one.
    pub ranks: Vec<u32>,
}

/// Some samples, partway through the classes.
struct Race<'a> {
    truth: &'a [u32],
    true_scores: Vec<f64>,
    tops: Vec<f64>,
    leaders: Leaders,
}

#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2"))]
fn enter<S: Score>(race: &mut Race, class: u32, scores: &[S]) {
    let leaders = race.leaders.classes.iter_mut().zip(&mut race.tops);
    for ((leader, top), score) in leaders.zip(scores) {
        let higher = score.wide() > *top;
        *leader = std::hint::select_unpredictable(higher, class, *leader);
        *top = if higher { score.wide() } else { *top };
    }
    let truths = race.truth.iter().zip(&race.true_scores);
    for ((rank, (&truth, &true_score)), score) in race.leaders.ranks.iter_mut().zip(truths).zip(scores) {
        *rank += u32::from((score.wide() > true_score) | ((score.wide() == true_score) & (class < truth)));
    }
}

impl<'a> Samples<'a> {
    /// Each sample has one class, and a score for every class. This takes a pass over them the first time.
    pub fn leaders(self, workers: Workers) -> Result<&'a Leaders> {
        if let Some(leaders) = self.leaders.get() {
            return Ok(leaders);
        }
        let truth = self.truth.positions().unwrap_or_default();
        let blocks = self.scores.map_blocks(0..truth.len(), workers, |block: Block| {
            let (samples, size) = (block.samples.clone(), block.samples.len());
            let mut race = Race {
                truth: &truth[samples.clone()],
                true_scores: samples.map(|sample| self.scores.get(truth[sample] as usize, sample)).collect(),
                tops: vec![f64::NEG_INFINITY; size],
                leaders: Leaders { classes: vec![0; size], ranks: vec![0; size] },
            };
            block.each_row(|class, scores| {
                in_width!(Row, scores, |row| enter(&mut race, class as u32, row))
            })?;
            Ok(race.leaders)
        })?;
        self.scores.check_unchanged(workers)?;
        let [classes, ranks] = [(); 2].map(|()| Vec::with_capacity(truth.len()));
        let mut all = Leaders { classes, ranks };
        for Leaders { classes, ranks } in blocks {
            all.classes.extend(classes);
            all.ranks.extend(ranks);
        }
        Ok(self.leaders.get_or_init(|| all))
    }

    /// The score that each sample gives to its one of `classes`.
    pub fn scores_of(self, classes: &[u32], workers: Workers) -> Result<Vec<f64>> {
        let score = |(sample, &class): (usize, &u32)| self.scores.get(class as usize, sample);
        let scores = classes.iter().enumerate().map(score).collect();
        self.scores.check_unchanged(workers)?;
        Ok(scores)
    }

    /// Whether each sample's top score is its true class's, and that score.
    pub(super) fn top_scores(self, workers: Workers) -> Result<(Vec<u8>, Vec<f64>)> {
        let leaders = self.leaders(workers)?;
        let hits = leaders.ranks.iter().map(|&rank| u8::from(rank == 0)).collect();
        Ok((hits, self.scores_of(&leaders.classes, workers)?))
    }
}

impl<'a> Classification<'a> {
    /// Each sample's predicted class, where a sample has only one.
    pub fn predicted_classes(self, samples: Samples<'a>, workers: Workers) -> Result<Cow<'a, [u32]>> {
        Ok(
            match (samples.predicted.and_then(|labels| labels.positions()), self.threshold.zip(self.positive))
            {
                (Some(positions), _) => positions,
                (None, Some(_)) => {
                    self.predicted_second(samples, workers)?.iter().map(|&c| u32::from(c)).collect()
                }
                (None, None) => samples.leaders(workers)?.classes[..].into(),
            },
        )
    }

    /// The same in a byte each, where there are two classes.
    pub(super) fn predicted_second(self, samples: Samples<'a>, workers: Workers) -> Result<Cow<'a, [u8]>> {
        Ok(match (samples.predicted, self.threshold.zip(self.positive)) {
            (Some(labels), _) => labels.hits(1),
            (None, Some((threshold, positive))) => {
                let row = self.row_of(positive);
                let mut second =
                    samples.scores.with_row(row, workers, |scores| Ok(scores.reaching(threshold)))?;
                second.iter_mut().for_each(|second| *second ^= u8::from(positive == 0));
                second.into()
            }
            (None, None) => samples.leaders(workers)?.classes.iter().map(|&class| class as u8).collect(),
        })
    }

    /// Applies `work` to each class's true and predicted flags, where a sample may have several classes.
    pub(super) fn map_flags<R: Send>(
        self,
        samples: Samples<'a>,
        workers: Workers,
        work: impl Fn(&[u8], &[u8]) -> R + Sync,
    ) -> Result<Vec<R>> {
        if let Some(predicted) = samples.predicted {
            let of_class = |class| work(&samples.truth.hits(class), &predicted.hits(class));
            return Ok((0..self.classes).map(of_class).collect());
        }
        let threshold = self.threshold.unwrap_or(f64::INFINITY);
        samples.scores.map_rows(0..self.classes, workers, |class, scores, _| {
            Ok(work(&samples.truth.hits(class), &scores.reaching(threshold)))
        })
    }
}
