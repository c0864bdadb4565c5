//! The curves of a large classifier, at no more points than a picture can show. Every count is a real one.
//!
//! The classes are walked one at a time, and none is kept whole.

use std::ops::Range;

use super::keys::sort_falling;
use super::ladder::{HitsAbove, Ladder};
use super::pool::Pool;
use super::ranked::{Ranked, Step};
use super::scores::{NO_RANGE, widest};
use super::{Classification, Data};
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::parallel::Workers;
use crate::curves::sweep::{Curve, Point, Sweep, fixed_rates, mean_rate};

/// The mean curve has a point at this many even confidences, whatever the hits are.
const EVEN: usize = 2000;
/// It is far more than the rounding errors of a mean, and than the slack that tells two means apart.
const MARGIN: f64 = 1e-9;

/// All classes together.
pub struct Overview {
    /// Some points of the mean curve, among them its ends and its best F1.
    pub curve: Curve,
    /// The AUC of the classes pooled into one. With weights, its last bits are not those of the pooled sweep.
    pub auc: f64,
}

/// Some of a class's steps, and what those between them add up to.
pub struct Thinned {
    pub sweep: Sweep,
    /// For each point, the precision that gives the area since the point before. NaN if recall did not rise.
    pub heights: Vec<f64>,
    /// The same counts, each at the mean score since the point before.
    pub means: Sweep,
}

/// The distinct scores of all classes' hits, falling, and their weight down to each.
struct AllHits {
    scores: Vec<f64>,
    weights: Vec<f64>,
    /// The least and the greatest score of any sample that has weight.
    range: (f64, f64),
    /// Each class's weight of hits and of negatives, to within rounding.
    totals: Vec<(f64, f64)>,
}

/// What the classes add to the mean curve from one confidence down to the next. It is in fixed point, so
/// that the order of the classes leaves no trace.
#[derive(Clone, Copy, Default)]
struct Change {
    /// Precision, recall, F1, TP and FP.
    sums: [i128; 5],
    /// The most that F1 can be higher in between than at the lower end.
    headroom: i128,
    /// The classes with truth that keep their first prediction here.
    started: u32,
    lowest: Option<f64>,
}

impl Change {
    fn absorb(&mut self, other: &Self) {
        self.sums.iter_mut().zip(other.sums).for_each(|(sum, more)| *sum += more);
        self.headroom += other.headroom;
        self.started += other.started;
        self.lowest = [self.lowest, other.lowest].into_iter().flatten().reduce(f64::min);
    }
}

impl Classification<'_> {
    /// F1 rises only at a hit. So each round counts at up to `most` hits, and then passes over those that lie
    /// where F1 cannot reach the best so far.
    pub fn overview(self, rows: Range<usize>, most: usize, workers: Workers) -> Result<Overview> {
        let hits = self.all_hits(rows.clone(), workers)?;
        let auc = match self.data {
            Data::Exact(_) if rows.len() > 1 => self.pooled_auc(rows.clone(), &hits, workers)?,
            _ => self.areas(rows.clone(), true, 1.0, workers)?.auc[0],
        };
        let positives =
            self.map_ranked(rows.clone(), workers, |_, class, workers| Ok(class.totals(workers)?.0))?;
        let AllHits { scores: mut open, range: (low, high), totals, .. } = hits;
        let heaviest = totals.iter().map(|totals| totals.0.max(totals.1)).fold(0.0, f64::max);
        let unit = f64::from_bits(heaviest.to_bits() & f64::INFINITY.to_bits()) / (1u64 << 60) as f64;

        let even =
            (1..EVEN).map(|at| at as f64 / EVEN as f64).map(|share| low * (1.0 - share) + high * share);
        let mut confidences: Vec<f64> = even.chain([low, high]).collect();
        if open.len() < EVEN {
            // With few hits the curves are stairs, whose corners lie just above them.
            confidences.extend(open.iter().map(|hit| hit.next_up().min(high)));
        }
        let (mut points, mut best) = (Vec::new(), 0.0);
        while !(confidences.is_empty() && open.is_empty()) {
            confidences.extend(open.iter().rev().step_by(open.len().div_ceil(most).max(1)));
            confidences.sort_by(|a, b| b.total_cmp(a));
            confidences.dedup();
            let changes = self.changes(rows.clone(), &confidences, &positives, unit, workers)?;
            let (mut total, mut bounds) = (Change::default(), Vec::new());
            let with_truth = positives.iter().filter(|&&positives| positives > 0.0).count() as f64;
            let all_positives = positives.iter().fold(0.0, |sum, positives| sum + positives);
            for change in &changes {
                total.absorb(change);
                let [precision, recall, f_score, tp, fp] = total.sums;
                let [tp, fp] = [tp, fp].map(|count| count as f64 * unit);
                let point = Point {
                    tp,
                    fp,
                    misses: (all_positives - tp).max(0.0),
                    precision: mean_rate(precision, total.started.into()),
                    recall: mean_rate(recall, with_truth),
                    f_score: mean_rate(f_score, with_truth),
                };
                points.extend(change.lowest.map(|score| (score, point)));
                best = point.f_score.max(best);
                bounds.push(mean_rate(f_score + change.headroom, with_truth));
            }
            let mut at = 0;
            open.retain(|&hit| {
                at += confidences[at..].iter().take_while(|&&confidence| confidence > hit).count();
                confidences[at] != hit && bounds[at] >= best - MARGIN
            });
            confidences.clear();
        }
        points.sort_by(|a, b| b.0.total_cmp(&a.0));
        points.dedup_by_key(|point| point.0);
        let mut curve = Curve::default();
        points.into_iter().for_each(|(score, point)| curve.push(score, point));
        Ok(Overview { curve, auc })
    }

    /// Keeps each class's last step at or above every one of `stops`, and others so that no rate, nor the
    /// score, strays by more than one of `strips` from a kept point.
    pub fn thinned(
        self,
        rows: Range<usize>,
        stops: &[f64],
        strips: f64,
        workers: Workers,
    ) -> Result<Vec<Thinned>> {
        let (low, high) = self.score_range();
        room::<[f64; 7]>([rows.len(), self.size().min(stops.len() + 8 * strips as usize)])?;
        let mut stops = stops.to_vec();
        stops.sort_by(f64::total_cmp);
        self.map_ranked(rows, workers, |_, class, workers| {
            let (positives, negatives) = rough_totals(class);
            let widths = [high / strips - low / strips, positives / strips, negatives / strips, 1.0 / strips];
            let mut thinner = Thinner { stops: &stops, widths, ..Thinner::default() };
            class.walk(workers, &mut |steps| steps.iter().for_each(|&step| thinner.add(step)))?;
            Ok(thinner.finish())
        })
    }

    fn all_hits(self, rows: Range<usize>, workers: Workers) -> Result<AllHits> {
        let classes = self.map_ranked(rows, workers, |_, class, _| {
            let (mut found, mut range) =
                (Vec::with_capacity(room::<(f64, f64)>([class.most_hits()])?), NO_RANGE);
            class.each_unordered(|score, tp, _| {
                if score < range.0 || score > range.1 {
                    range = widest(range, (score, score));
                }
                found.extend((tp > 0.0).then_some((score, tp)));
            });
            Ok((found, range, rough_totals(class)))
        })?;
        // The hits are joined, sorted and laid on a ladder.
        room::<[f64; 8]>([classes.iter().map(|class| class.0.len()).sum()])?;
        let (mut found, mut range, mut totals) = (Vec::new(), NO_RANGE, Vec::new());
        for class in classes {
            if found.is_empty() {
                found = class.0
            } else {
                found.extend(class.0)
            }
            range = widest(range, class.1);
            totals.push(class.2);
        }
        sort_falling(&mut found, |hit| hit.0)?;
        let ties = found.chunk_by(|a, b| a.0 == b.0).scan(0.0, |total, tied| {
            *total = tied.iter().fold(*total, |total, hit| total + hit.1);
            Some((tied[0].0, *total))
        });
        let (scores, weights) = ties.unzip();
        Ok(AllHits { scores, weights, range, totals })
    }

    /// One for each of `confidences`, which fall. Counts are in multiples of `unit`.
    fn changes(
        self,
        rows: Range<usize>,
        confidences: &[f64],
        positives: &[f64],
        unit: f64,
        workers: Workers,
    ) -> Result<Vec<Change>> {
        let shares = Pool::<Vec<Change>>::default();
        let ladder = Ladder::new(confidences.iter().rev().copied().collect());
        self.map_ranked(rows.clone(), workers, |row, class, workers| {
            let positives = positives[row - rows.start];
            shares.with(|changes| {
                changes.resize(room::<Change>([confidences.len()])?, Change::default());
                let (mut before, mut held) = (Step::default(), [0; 5]);
                let mut close = |at: usize, step: Step| {
                    let Some(change) = changes.get_mut(at) else { return };
                    let rates = |fp: f64| fixed_rates(step.tp, fp, positives, 1.0);
                    let [precision, recall, f_score] = rates(step.fp);
                    let now = [precision, recall, f_score, (step.tp / unit) as i64, (step.fp / unit) as i64];
                    change.absorb(&Change {
                        sums: std::array::from_fn(|field| i128::from(now[field] - held[field])),
                        headroom: i128::from(rates(before.fp)[2] - f_score),
                        started: u32::from(before.tp + before.fp == 0.0 && positives > 0.0),
                        lowest: Some(step.score),
                    });
                    (before, held) = (step, now);
                };
                let mut last: Option<(usize, Step)> = None;
                class.walk(workers, &mut |steps| {
                    for &step in steps {
                        let at = confidences.len() - ladder.cell(step.score).div_ceil(2);
                        if let Some((earlier, step)) = last.replace((at, step)).filter(|last| last.0 != at) {
                            close(earlier, step);
                        }
                    }
                })?;
                last.into_iter().for_each(|(at, step)| close(at, step));
                Ok(())
            })
        })?;
        let mut shares = shares.into_values();
        let mut changes = shares.pop().unwrap_or_default();
        for share in shares {
            changes.iter_mut().zip(&share).for_each(|(change, more)| change.absorb(more));
        }
        Ok(changes)
    }

    fn pooled_auc(self, rows: Range<usize>, all: &AllHits, workers: Workers) -> Result<f64> {
        let above = HitsAbove::new(&all.scores, &all.weights);
        let doubled = self.map_ranked(rows, workers, |_, class, _| {
            let mut doubled = 0.0;
            class.each_unordered(|score, _, fp| doubled += fp * above.doubled(score));
            Ok(doubled)
        })?;
        let (positives, negatives) =
            all.totals.iter().fold((0.0, 0.0), |sums, more| (sums.0 + more.0, sums.1 + more.1));
        Ok(doubled.iter().sum::<f64>() / (2.0 * positives * negatives))
    }
}

/// The weight of the hits and of the negatives, added in the order of the samples.
fn rough_totals(class: Ranked) -> (f64, f64) {
    if let Ranked::Exact { hits, weights: None, .. } = class {
        return (class.most_hits() as f64, (hits.len() - class.most_hits()) as f64);
    }
    let mut totals = (0.0, 0.0);
    class.each_unordered(|_, tp, fp| totals = (totals.0 + tp, totals.1 + fp));
    totals
}

/// A step with its precision, and with the sums of AP's terms and of the scores down to it.
#[derive(Clone, Copy, Default)]
struct Mark {
    step: Step,
    precision: f64,
    gains: f64,
    scores: f64,
}

#[derive(Default)]
struct Thinner<'a> {
    /// Those that no step has passed yet, rising.
    stops: &'a [f64],
    /// How far the score, TP, FP and precision may stray.
    widths: [f64; 4],
    kept: Vec<Mark>,
    last: Mark,
    /// The best precision since the last kept step. Keeping it keeps the envelope exact.
    crest: Mark,
    /// A legend quotes these: the last step of the best precision, and the first of full recall.
    peaks: [Mark; 2],
}

impl Thinner<'_> {
    #[inline]
    fn add(&mut self, step: Step) {
        let (last, precision) = (self.last, step.tp / (step.tp + step.fp));
        let (hits, negatives) = (step.tp - last.step.tp, step.fp - last.step.fp);
        let (gains, scores) = (last.gains + hits * precision, last.scores + (hits + negatives) * step.score);
        self.last = Mark { step, precision, gains, scores };
        let strays = |from: &Mark| {
            let gaps = [from.step.score - step.score, step.tp - from.step.tp, step.fp - from.step.fp];
            let gaps = [gaps[0], gaps[1], gaps[2], (precision - from.precision).abs()];
            gaps.iter().zip(self.widths).fold(false, |far, (&gap, width)| far | (gap > width))
        };
        if self.stops.last().is_some_and(|&stop| step.score < stop) || self.kept.last().is_none_or(strays) {
            self.stops = &self.stops[..self.stops.partition_point(|&stop| stop <= step.score)];
            let leaps = self.kept.is_empty() || strays(&last);
            if let Some(&kept) = self.kept.last() {
                self.kept.extend(
                    (self.crest.precision > kept.precision.max(last.precision)).then_some(self.crest),
                );
                self.kept.push(last);
            }
            self.crest = self.last;
            self.kept.extend(leaps.then_some(self.last));
        }
        if precision > self.crest.precision {
            self.crest = self.last;
        }
        if precision >= self.peaks[0].precision {
            self.peaks[0] = self.last;
        }
        if hits > 0.0 {
            self.peaks[1] = self.last;
        }
    }

    fn finish(mut self) -> Thinned {
        let ends = [self.last, self.crest, self.peaks[0], self.peaks[1]];
        self.kept.extend(ends.into_iter().filter(|mark| mark.step.tp + mark.step.fp > 0.0));
        self.kept.sort_by(|a, b| b.step.score.total_cmp(&a.step.score));
        self.kept.dedup_by_key(|mark| mark.step.score);
        let column = |of: &dyn Fn(&Mark, &Mark) -> f64| {
            let start = Mark { step: Step { score: f64::INFINITY, tp: 0.0, fp: 0.0 }, ..Mark::default() };
            [&start]
                .into_iter()
                .chain(&self.kept)
                .zip(&self.kept)
                .map(|(before, mark)| of(before, mark))
                .collect()
        };
        let mean_score = |before: &Mark, mark: &Mark| {
            let weight = (mark.step.tp - before.step.tp) + (mark.step.fp - before.step.fp);
            ((mark.scores - before.scores) / weight).max(mark.step.score).min(before.step.score.next_down())
        };
        let sweep = Sweep {
            confidence: column(&|_, mark| mark.step.score),
            tp: column(&|_, mark| mark.step.tp),
            fp: column(&|_, mark| mark.step.fp),
            positives: self.last.step.tp,
        };
        Thinned {
            heights: column(&|before, mark| (mark.gains - before.gains) / (mark.step.tp - before.step.tp)),
            means: Sweep { confidence: column(&mean_score), ..sweep.clone() },
            sweep,
        }
    }
}
