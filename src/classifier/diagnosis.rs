//! Finds input that is easy to misread, above all scores that are counted for the wrong class.
//!
//! A weak model confuses classes too, so each finding needs a pattern that chance would hardly ever give.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::counts::DecisionCounts;
use super::samples::{Labels, SampleWeights, Samples};
use super::scores::Scores;
use super::{Classification, Data, Task};
use crate::base::error::Result;
use crate::base::parallel::Workers;

/// A class counts as misplaced if another gets this many times more of its samples than it does.
const LEAD: f64 = 3.0;
/// The fewest samples on each side from which a pattern of scores is believed.
const FEW: usize = 5;

crate::named! {
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub enum Mixup {
        /// The predicted labels number the classes in another order than the truth does.
        PredictedOrder = "predicted-order",
        /// The rows of scores are in another order than the classes.
        ScoreOrder = "score-order",
        /// A single row of scores falls with the positive class.
        Reversed = "reversed",
        /// A single row of scores runs against the predicted labels, so it is the other class's.
        OtherClass = "other-class",
        /// The scores are the confidence in the winning class, as the predicted labels show.
        TopConfidenceByPredicted = "top-confidence-by-predicted",
        /// The same, as the high scores of the negatives show.
        TopConfidenceByTruth = "top-confidence-by-truth",
    }
}

/// From a true class to the one that stands in for it. No two classes have the same stand-in.
pub type Moves = BTreeMap<usize, usize>;

pub struct Diagnosis {
    /// The multi-label classes that every sample has, leaving out samples of no weight.
    pub without_negatives: Vec<usize>,
    /// Whether every sample of a multi-label problem is known to have exactly one class.
    pub one_hot: bool,
    pub mixup: Option<Mixup>,
    /// The classes that the mix-up moves, if it is one of order.
    pub moves: Moves,
}

impl Classification<'_> {
    /// `drawn` holds [`Self::samples_to_draw`] positions of samples, drawn at random.
    pub fn diagnosis(self, counts: &DecisionCounts, drawn: &[usize], workers: Workers) -> Result<Diagnosis> {
        let multi_label = self.task() == Task::MultiLabel;
        let (mixup, moves) = self.mixup(counts, drawn, workers)?.unzip();
        Ok(Diagnosis {
            without_negatives: (0..self.classes)
                .filter(|&class| multi_label && !self.has_negatives(class))
                .collect(),
            one_hot: multi_label && self.has_one_class_each(),
            mixup,
            moves: moves.unwrap_or_default(),
        })
    }

    fn mixup(
        self,
        counts: &DecisionCounts,
        drawn: &[usize],
        workers: Workers,
    ) -> Result<Option<(Mixup, Moves)>> {
        if let Some(mixup) = self.lone_row_mixup(counts) {
            return Ok(Some((mixup, Moves::new())));
        }
        let multi_label = self.task() == Task::MultiLabel;
        let moves = match self.data {
            Data::Exact(samples) if multi_label && !drawn.is_empty() => {
                moved_flags(samples, self.classes, drawn)
            }
            _ if self.is_decided() && !multi_label => self.moved_classes(counts, workers)?,
            _ => return Ok(None),
        };
        let mixup = match self.rows() {
            0 => Mixup::PredictedOrder,
            _ if self.predicted().is_some() && !multi_label => Mixup::PredictedOrder,
            1 => Mixup::Reversed,
            _ => Mixup::ScoreOrder,
        };
        match self.data {
            _ if !moves.is_empty() => Ok(Some((mixup, moves))),
            // The predicted labels may be right, and the scores beside them out of order.
            Data::Exact(samples) if self.has_top_score() && samples.predicted.is_some() => {
                let by_score = Self { data: Data::Exact(Samples { predicted: None, ..samples }), ..self };
                by_score.mixup(&by_score.counts(workers)?, drawn, workers)
            }
            _ => Ok(None),
        }
    }

    /// Every pair of multi-label classes is compared, so only as many samples are read as a fixed amount of
    /// work allows. Other problems need none.
    pub fn samples_to_draw(self) -> usize {
        let size = self.size().min(2000).min(100_000_000 / self.classes.pow(2).max(1));
        let compared = matches!(self.data, Data::Exact(_)) && self.task() == Task::MultiLabel;
        if compared && size >= 4 * FEW { size } else { 0 }
    }

    fn has_negatives(self, class: usize) -> bool {
        match self.data {
            Data::Exact(Samples { truth, weights, .. }) => truth
                .hits(class)
                .iter()
                .enumerate()
                .any(|(sample, &hit)| hit == 0 && weights.of(sample) > 0.0),
            Data::Binned(tally) => tally.histograms[class].total(|bin| bin.negatives) > 0.0,
        }
    }

    /// Bins keep no sample whole, so they show this only if every sample has the same class.
    fn has_one_class_each(self) -> bool {
        match self.data {
            Data::Exact(samples) => samples.truth.positions().is_some(),
            Data::Binned(tally) => {
                let positives = tally.histograms.iter().map(|histogram| histogram.total(|bin| bin.positives));
                positives.filter(|&count| count > 0.0).eq([tally.size as f64])
            }
        }
    }

    /// The confidence in the winning one of two classes is never under a half, whichever class wins.
    fn lone_row_mixup(self, counts: &DecisionCounts) -> Option<Mixup> {
        let positive = self.positive.filter(|_| self.rows() == 1)?;
        let (low, high) = self.score_range();
        let scale = if high > 1.0 { 100.0 } else { 1.0 };
        let (low, high) = (low / scale, high / scale);
        let upper_half = low >= 0.5 && high <= 1.0;
        if let Data::Exact(Samples { predicted: Some(predicted), scores, .. }) = self.data {
            return against_predicted(scores, &predicted.hits(positive), upper_half);
        }
        if !(upper_half && low < 0.6 && high > 0.9 && self.threshold.is_none_or(|cut| cut == scale / 2.0)) {
            return None;
        }
        let (mut negatives, mut their_scores) = (0.0, 0.0);
        let mut add = |score: f64, weight: f64| {
            negatives += weight;
            their_scores += score * weight;
        };
        match self.data {
            Data::Exact(Samples { truth, scores, weights, .. }) => {
                for (sample, &hit) in truth.hits(positive).iter().enumerate() {
                    add(scores.get(0, sample), f64::from(hit == 0) * weights.of(sample));
                }
            }
            Data::Binned(tally) => {
                tally.histograms[0].bins.iter().for_each(|bin| add(bin.low, bin.negatives))
            }
        }
        // A model that rightly calls nearly everything positive would not score the negatives this high.
        let many = negatives >= (FEW as f64).max(counts.total / 4.0);
        (many && their_scores / negatives > 0.75 * scale).then_some(Mixup::TopConfidenceByTruth)
    }

    /// The classes that are mostly predicted as another, where that forms a cycle or a chain.
    fn moved_classes(self, counts: &DecisionCounts, workers: Workers) -> Result<Moves> {
        let each_class = || counts.classes.iter().map(|class| class.tp).zip(counts.truths.iter().copied());
        let suspect: Vec<bool> =
            each_class().map(|(tp, truths)| tp * LEAD < truths - tp + 1e-9 * truths).collect();
        if suspect.iter().filter(|&&suspect| suspect).count() < 2 {
            return Ok(Moves::new());
        }
        let cells = self.filled_cells(&suspect, workers)?;
        let (mut truths, mut right) = (vec![0.0; self.classes], vec![0.0; self.classes]);
        // The first of the largest cells in each row, and in each column.
        let (mut in_row, mut in_column) =
            (vec![FilledCell::default(); self.classes], vec![FilledCell::default(); self.classes]);
        for &cell in &cells {
            truths[cell.truth] += cell.size;
            right[cell.truth] += if cell.truth == cell.predicted { cell.size } else { 0.0 };
            for largest in [&mut in_row[cell.truth], &mut in_column[cell.predicted]] {
                *largest = if cell.size > largest.size { cell } else { *largest };
            }
        }
        // A link joins a class to its commonest prediction, if no other suspect is predicted so more often.
        let is_link = |cell: &&FilledCell| {
            cell.size > 0.0
                && in_column[cell.predicted] == **cell
                && cell.size >= LEAD * right[cell.truth]
                && (suspect[cell.predicted] || counts.truths[cell.predicted] == 0.0)
        };
        let links: Moves = in_row.iter().filter(is_link).map(|cell| (cell.truth, cell.predicted)).collect();

        // Evidence is in nats. Each link pays for having been picked among all pairs of classes.
        let picking = 2.0 * (self.classes as f64).ln();
        let evidence = |class: usize| {
            let share = counts.classes[links[&class]].predictions() / counts.total;
            surprise(in_row[class].size, truths[class], share) - picking
        };
        let moved = |group: &[usize]| group.iter().map(|&class| in_row[class].size).sum::<f64>();
        // Among many classes that look alike, some two will seem swapped.
        let alike = (each_class().filter(|(tp, truths)| *tp < 0.8 * truths).count() as f64 / 2.0).ln();
        // Neither guessing nor being unable to tell the group's classes apart may explain the group.
        let convincing = |group: &[usize], least: f64| {
            let stayed: f64 = group.iter().map(|&class| right[class]).sum();
            group.len() > 1
                && group.iter().map(|&class| evidence(class)).sum::<f64>() + picking > least
                && surprise(moved(group), moved(group) + stayed, 0.5) - alike > least
        };

        let mut paths = long_paths(&links);
        paths.retain(|(path, cycle)| convincing(path, if *cycle { 4.5 } else { 9.0 }));
        let mut classes: Vec<usize> = paths.into_iter().flat_map(|(path, _)| path).collect();
        // A weak model shows only some links of a shuffle, but they hold far more samples than it gets right.
        let strong: Vec<usize> = links.keys().copied().filter(|&class| evidence(class) > 0.0).collect();
        let gain = moved(&strong) / self.size() as f64;
        if gain > LEAD * counts.accuracy() && strong.len() > 2 && convincing(&strong, 9.0) {
            classes.extend(strong);
        }
        Ok(classes.into_iter().map(|class| (class, links[&class])).collect())
    }

    /// The cells of the confusion matrix that hold samples, in the chosen rows and in order. Evidence comes
    /// from the number of samples, so any weight above 0 counts as 1.
    fn filled_cells(self, chosen: &[bool], workers: Workers) -> Result<Vec<FilledCell>> {
        let weighted = matches!(self.data, Data::Exact(Samples { weights: SampleWeights(Some(_)), .. }));
        let mut sizes = FxHashMap::<(usize, usize), f64>::default();
        self.for_each_pair(workers, |truth, predicted, weight| {
            if chosen[truth] && weight > 0.0 {
                *sizes.entry((truth, predicted)).or_default() += if weighted { 1.0 } else { weight };
            }
        })?;
        let cell = |((truth, predicted), size)| FilledCell { truth, predicted, size };
        let mut cells: Vec<FilledCell> = sizes.into_iter().map(cell).collect();
        cells.sort_unstable_by_key(|cell| (cell.truth, cell.predicted));
        Ok(cells)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
struct FilledCell {
    truth: usize,
    predicted: usize,
    size: f64,
}

/// What a single row of scores shows beside the predicted labels.
fn against_predicted(scores: Scores, positive: &[u8], upper_half: bool) -> Option<Mixup> {
    let samples =
        || positive.iter().enumerate().map(|(sample, &positive)| (scores.get(0, sample), positive != 0));
    // The number of samples, the least score and the greatest, for those predicted negative and positive.
    let mut sides = [(0, f64::INFINITY, f64::NEG_INFINITY); 2];
    for (score, positive) in samples() {
        let side = &mut sides[usize::from(positive)];
        *side = (side.0 + 1, side.1.min(score), side.2.max(score));
    }
    let [(negatives, least_negative, _), (positives, least_positive, greatest_positive)] = sides;
    if !upper_half {
        return (positives.min(negatives) >= FEW && least_negative > greatest_positive)
            .then_some(Mixup::OtherClass);
    }
    // If many negatives outscore a positive, no threshold on these scores gives the decisions, or comes near.
    let above = samples().filter(|&(score, positive)| !positive && score > least_positive);
    (above.count() as f64 > (negatives as f64 / 4.0).max(1.0)).then_some(Mixup::TopConfidenceByPredicted)
}

/// The multi-label classes whose truth goes with another class's row of outputs.
fn moved_flags(samples: Samples, classes: usize, drawn: &[usize]) -> Moves {
    let size = drawn.len();
    // Twice the rank of each output within its row, as `[sample, row]`. Tied outputs share their mean rank.
    let mut ranks = vec![0u32; size * classes];
    for row in 0..classes {
        let output = |sample: usize| match samples.predicted {
            Some(Labels::Flags(flags)) if samples.scores.rows() == 0 => f64::from(flags.row(row)[sample]),
            _ => samples.scores.get(row, sample),
        };
        let mut outputs: Vec<(f64, usize)> = drawn.iter().map(|&sample| output(sample)).zip(0..).collect();
        outputs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut below = 0;
        for tied in outputs.chunk_by(|a, b| a.0 == b.0) {
            tied.iter().for_each(|&(_, at)| ranks[at * classes + row] = (2 * below + tied.len()) as u32);
            below += tied.len();
        }
    }
    // Mann and Whitney's z, of a class's truth against each row. Scaled to run from 0 to 1, ranks have a
    // variance of at most 1/12, however skewed the outputs are.
    let z_scores = |class: usize| -> Vec<f64> {
        let (hits, mut sums, mut positives) = (samples.truth.hits(class), vec![0u32; classes], 0.0);
        for (ranks, _) in ranks.chunks(classes).zip(drawn).filter(|&(_, &sample)| hits[sample] != 0) {
            sums.iter_mut().zip(ranks).for_each(|(sum, rank)| *sum += rank);
            positives += 1.0;
        }
        let size = size as f64;
        let spread = f64::sqrt(positives * (1.0 - positives / size)).max(0.5) / 12f64.sqrt();
        sums.into_iter().map(|sum| (f64::from(sum) / (2.0 * size) - positives / 2.0) / spread).collect()
    };
    let margin = 1.5 + (2.0 * (classes as f64).ln()).sqrt();
    // For each row, `leaders` holds the first class that fits it best, and that class's z.
    let (mut links, mut leaders) = (Moves::new(), vec![(0, f64::NEG_INFINITY); classes]);
    for class in 0..classes {
        let z = z_scores(class);
        for (leader, &z) in leaders.iter_mut().zip(&z) {
            *leader = if z > leader.1 { (class, z) } else { *leader };
        }
        let row = (0..classes).fold(0, |best, row| if z[row] > z[best] { row } else { best });
        let in_place = z[class].max(0.0);
        if z[row] > LEAD * in_place && z[row] - in_place > margin {
            links.insert(class, row);
        }
    }
    links.retain(|&class, &mut row| leaders[row].0 == class);
    long_paths(&links).into_iter().flat_map(|(path, _)| path).map(|class| (class, links[&class])).collect()
}

/// The cycles among the links, and the chains of more than three links, each with whether it is a cycle.
fn long_paths(links: &Moves) -> Vec<(Vec<usize>, bool)> {
    let (mut left, mut paths) = (links.clone(), Vec::new());
    let targets: BTreeSet<&usize> = links.values().collect();
    // Once the chains have been followed from their starts, only cycles are left.
    for &start in links.keys().filter(|class| !targets.contains(class)).chain(links.keys()) {
        let (mut path, mut at) = (Vec::new(), start);
        while let Some(next) = left.remove(&at) {
            path.push(std::mem::replace(&mut at, next));
        }
        if path.len() > 3 || (at == start && !path.is_empty()) {
            paths.push((path, at == start));
        }
    }
    paths
}

/// Chernoff's bound on the negative logarithm of the probability of so many hits.
fn surprise(hits: f64, tries: f64, chance: f64) -> f64 {
    if hits <= tries * chance || chance <= 0.0 {
        return 0.0;
    }
    let sides = [(hits, chance), (tries - hits, 1.0 - chance)].into_iter().filter(|side| side.0 > 0.0);
    sides.map(|(count, share)| count * (count / tries / share).ln()).sum()
}
