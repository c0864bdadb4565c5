//! The areas under a classifier's curves.

use std::ops::Range;

use super::bins::Histogram;
use super::ladder::HitsAbove;
use super::placing;
use super::ranked::{Ranked, Step};
use super::samples::Samples;
use super::scores::{Row, in_width};
use super::{Average, Classification, Data};
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::parallel::Workers;
use crate::curves::mean::weighted_mean;
use crate::curves::sweep::Sweep;

/// One class's figures. AUC is NaN without both positives and negatives, and AP without positives.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Area {
    pub auc: f64,
    /// Each gain in recall times the precision there, with no envelope.
    pub average_precision: f64,
    pub positives: f64,
    pub negatives: f64,
}

/// Each column has one value for each row of scores.
pub struct Areas {
    pub auc: Vec<f64>,
    pub average_precision: Vec<f64>,
    pub positives: Vec<f64>,
}

impl Areas {
    /// The mean of `auc` or of `average_precision`, over the classes where it is defined.
    pub fn mean(&self, areas: &[f64], average: Average) -> f64 {
        weighted_mean(areas, (average == Average::Weighted).then_some(&self.positives))
    }
}

/// From `z` standard errors below an AUC to as many above it, within 0 and 1.
pub fn auc_interval(auc: f64, variance: f64, z: f64) -> (f64, f64) {
    let margin = z * variance.sqrt();
    ((auc - margin).clamp(0.0, 1.0), (auc + margin).clamp(0.0, 1.0))
}

impl Classification<'_> {
    /// The areas of each of `rows`, or with `pooled` of them all as one class. AUC stops at `max_fpr`.
    pub fn areas(self, rows: Range<usize>, pooled: bool, max_fpr: f64, workers: Workers) -> Result<Areas> {
        let placed = match self.data {
            Data::Exact(samples)
                if pooled && rows.len() > 1 && samples.weights.0.is_none() && max_fpr == 1.0 =>
            {
                placing::pooled_area(samples, rows.clone(), workers)?
            }
            _ => None,
        };
        let areas = match placed {
            Some(area) => vec![area],
            None => self.map_pooled(rows, pooled, workers, |class, workers| class.area(max_fpr, workers))?,
        };
        let column = |field: fn(&Area) -> f64| areas.iter().map(field).collect();
        Ok(Areas {
            auc: column(|area| area.auc),
            average_precision: column(|area| area.average_precision),
            positives: column(|area| area.positives),
        })
    }

    /// The most that the AUC of `rows`, averaged in this way, can differ from the exact figure.
    pub fn auc_error_bound(self, rows: Range<usize>, average: Average) -> Result<f64> {
        let Data::Binned(tally) = self.data else { return Ok(0.0) };
        if average == Average::Micro {
            return Ok(tally.pooled(rows)?.auc_error_bound());
        }
        let read =
            |histogram: &Histogram| (histogram.auc_error_bound(), histogram.total(|bin| bin.positives));
        let (bounds, positives): (Vec<f64>, Vec<f64>) = tally.histograms[rows].iter().map(read).unzip();
        Ok(weighted_mean(&bounds, (average == Average::Weighted).then_some(&positives)))
    }
}

impl Ranked<'_> {
    /// AUC stops at `max_fpr`, and is rescaled so that chance is 0.5 and a perfect ranking is 1 (McClish's
    /// correction).
    pub fn area(self, max_fpr: f64, workers: Workers) -> Result<Area> {
        if let (Self::Exact { scores, hits, weights: None }, 1.0) = (self, max_fpr)
            && let Some(area) = in_width!(Row, scores, |scores| placing::area(scores, hits, workers))?
        {
            return Ok(area);
        }
        self.swept_area(max_fpr, workers)
    }

    pub(super) fn swept_area(self, max_fpr: f64, workers: Workers) -> Result<Area> {
        let limit = if max_fpr == 1.0 { f64::INFINITY } else { max_fpr * self.totals(workers)?.1 };
        let add = |(doubled, gains): (f64, f64), before: Step, Step { tp, fp, .. }: Step| {
            let strip = if fp <= limit {
                (fp - before.fp) * (before.tp + tp)
            } else if before.fp <= limit {
                let tp_at_limit = before.tp + (tp - before.tp) * ((limit - before.fp) / (fp - before.fp));
                (limit - before.fp) * (before.tp + tp_at_limit)
            } else {
                0.0
            };
            (doubled + strip, gains + (tp - before.tp) * (tp / (tp + fp)))
        };
        let ((doubled, gains), Step { tp: positives, fp: negatives, .. }) = self.add_up(workers, add)?;
        let (area, chance) = (doubled / (2.0 * positives * negatives), max_fpr * max_fpr / 2.0);
        let auc = if max_fpr == 1.0 { area } else { (1.0 + (area - chance) / (max_fpr - chance)) / 2.0 };
        Ok(Area { auc, average_precision: gains / positives, positives, negatives })
    }

    /// DeLong's variance of the whole AUC, which is given, for samples without weights. It needs two
    /// positives and two negatives.
    pub fn auc_variance(self, auc: f64, workers: Workers) -> Result<f64> {
        let (positives, negatives) = self.totals(workers)?;
        if positives < 2.0 || negatives < 2.0 {
            return Ok(f64::NAN);
        }
        let add = |(of_positives, of_negatives): (f64, f64), before: Step, Step { tp, fp, .. }: Step| {
            // A positive at this score beats this share of the negatives, and a negative loses to this share
            // of the positives.
            let positive_share = 1.0 - (before.fp + fp) / (2.0 * negatives);
            let negative_share = (before.tp + tp) / (2.0 * positives);
            (
                of_positives + (tp - before.tp) * (positive_share - auc).powi(2),
                of_negatives + (fp - before.fp) * (negative_share - auc).powi(2),
            )
        };
        let ((of_positives, of_negatives), _) = self.add_up(workers, add)?;
        Ok(of_positives / (positives * (positives - 1.0)) + of_negatives / (negatives * (negatives - 1.0)))
    }

    /// Two sums over each step and the one before it, and the last step.
    fn add_up(
        self,
        workers: Workers,
        add: impl Fn((f64, f64), Step, Step) -> (f64, f64),
    ) -> Result<((f64, f64), Step)> {
        let mut held = ((0.0, 0.0), Step::default());
        self.walk(workers, &mut |steps| {
            held = steps.iter().fold(held, |(sums, before), &step| (add(sums, before, step), step));
        })?;
        Ok(held)
    }
}

/// Hand and Till's mean AUC over the pairs of classes that have samples.
pub fn one_vs_one(samples: Samples, average: Average, workers: Workers) -> Result<f64> {
    let truth = samples.truth.positions().unwrap_or_default();
    let (classes, weights) = (samples.scores.rows(), samples.weights);
    // There is an AUC for each ordered pair, and the mean takes as much again, and twice that with weights.
    room::<f64>([4, classes, classes])?;
    let mut totals = vec![0.0; classes];
    for (sample, &class) in truth.iter().enumerate() {
        totals[class as usize] += weights.of(sample);
    }
    // `aucs[a][b]` is the AUC of class a's scores on the samples of a and b. It is NaN where either has none.
    let aucs: Vec<Vec<f64>> = samples.scores.map_rows(0..classes, workers, |class, scores, workers| {
        let members = (0..truth.len()).filter(|&sample| truth[sample] as usize == class);
        let mut steps: Vec<_> = members.map(|sample| (scores.get(sample), weights.of(sample), 0.0)).collect();
        steps.sort_by(|a, b| b.0.total_cmp(&a.0));
        let sweep = Sweep::from_sorted(steps, totals[class]);
        let (above, mut doubled) = (HitsAbove::new(&sweep.confidence, &sweep.tp), vec![0.0; classes]);
        for (sample, &other) in truth.iter().enumerate() {
            workers.check_at(sample)?;
            doubled[other as usize] += weights.of(sample) * above.doubled(scores.get(sample));
        }
        Ok(doubled
            .iter()
            .zip(&totals)
            .map(|(pairs, total)| pairs / (2.0 * sweep.positives * total))
            .collect())
    })?;
    let pairs = (0..classes).flat_map(|a| (a + 1..classes).map(move |b| (a, b)));
    let (areas, sizes): (Vec<f64>, Vec<f64>) =
        pairs.map(|(a, b)| ((aucs[a][b] + aucs[b][a]) / 2.0, totals[a] + totals[b])).unzip();
    Ok(weighted_mean(&areas, (average == Average::Weighted).then_some(&sizes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tie_counts_half() {
        let workers = Workers::new(Some(1), None);
        let class =
            Ranked::Exact { scores: Row::Wide(&[0.1, 0.5, 0.5, 0.9]), hits: &[0, 0, 1, 1], weights: None };
        let area = class.area(1.0, workers).unwrap();
        assert_eq!((area.auc, area.average_precision), (0.875, (1.0 + 2.0 / 3.0) / 2.0));
        assert_eq!(class.area(0.5, workers).unwrap().auc, (1.0 + (0.375 - 0.125) / 0.375) / 2.0);
        assert_eq!(class.auc_variance(area.auc, workers), Ok(0.03125));
    }
}
