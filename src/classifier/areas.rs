//! The areas under a classifier's curves.

use std::ops::Range;

use super::bins::Histogram;
use super::samples::Samples;
use super::sweeps::negatives;
use super::{Average, Classification, Data, GRAIN};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::mean::weighted_mean;
use crate::curves::sweep::Sweep;

/// Each column has one value for each row of scores.
pub struct Areas {
    pub auc: Vec<f64>,
    pub average_precision: Vec<f64>,
    pub positives: Vec<f64>,
    /// DeLong's variance of the whole AUC. It holds only for samples without weights.
    pub variance: Vec<f64>,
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
        let read =
            |sweep| [auc(&sweep, max_fpr), average_precision(&sweep), sweep.positives, auc_variance(&sweep)];
        let areas = self.map_sweeps(rows, pooled, workers, read)?;
        let [auc, average_precision, positives, variance] =
            std::array::from_fn(|field| areas.iter().map(|row| row[field]).collect());
        Ok(Areas { auc, average_precision, positives, variance })
    }

    /// The most that the AUC of `rows`, averaged in this way, can differ from the exact figure.
    pub fn auc_error_bound(self, rows: Range<usize>, average: Average) -> f64 {
        let Data::Binned(tally) = self.data else { return 0.0 };
        if average == Average::Micro {
            return tally.pooled(rows).auc_error_bound();
        }
        let read =
            |histogram: &Histogram| (histogram.auc_error_bound(), histogram.total(|bin| bin.positives));
        let (bounds, positives): (Vec<f64>, Vec<f64>) = tally.histograms[rows].iter().map(read).unzip();
        weighted_mean(&bounds, (average == Average::Weighted).then_some(&positives))
    }
}

/// The counts `(tp, fp)` before and after each distinct score.
fn steps(sweep: &Sweep) -> impl Iterator<Item = ((f64, f64), (f64, f64))> {
    let after = || sweep.tp.iter().copied().zip(sweep.fp.iter().copied());
    std::iter::once((0.0, 0.0)).chain(after()).zip(after())
}

/// Each gain in recall times the precision there, with no envelope. NaN without positives.
fn average_precision(sweep: &Sweep) -> f64 {
    let gains = steps(sweep).map(|((before, _), (tp, fp))| (tp - before) * (tp / (tp + fp)));
    gains.sum::<f64>() / sweep.positives
}

/// The area under the ROC curve up to `max_fpr`, rescaled so that chance is 0.5 and a perfect ranking
/// is 1 (McClish's correction). NaN without both positives and negatives.
pub(super) fn auc(sweep: &Sweep, max_fpr: f64) -> f64 {
    let limit = max_fpr * negatives(sweep);
    let mut doubled = 0.0;
    for ((tp_before, fp_before), (tp, fp)) in steps(sweep) {
        if fp > limit {
            let tp_at_limit = tp_before + (tp - tp_before) * ((limit - fp_before) / (fp - fp_before));
            doubled += (limit - fp_before) * (tp_before + tp_at_limit);
            break;
        }
        doubled += (fp - fp_before) * (tp_before + tp);
    }
    let area = doubled / (2.0 * sweep.positives * negatives(sweep));
    let chance = max_fpr * max_fpr / 2.0;
    if max_fpr == 1.0 { area } else { (1.0 + (area - chance) / (max_fpr - chance)) / 2.0 }
}

/// DeLong's variance of the whole AUC, for samples without weights. It needs two positives and two negatives.
fn auc_variance(sweep: &Sweep) -> f64 {
    let (positives, negatives, auc) = (sweep.positives, negatives(sweep), auc(sweep, 1.0));
    if positives < 2.0 || negatives < 2.0 {
        return f64::NAN;
    }
    let (mut of_positives, mut of_negatives) = (0.0, 0.0);
    for ((tp_before, fp_before), (tp, fp)) in steps(sweep) {
        // A positive at this score beats this share of the negatives, and a negative loses to this share
        // of the positives.
        let positive_share = 1.0 - (fp_before + fp) / (2.0 * negatives);
        let negative_share = (tp_before + tp) / (2.0 * positives);
        of_positives += (tp - tp_before) * (positive_share - auc).powi(2);
        of_negatives += (fp - fp_before) * (negative_share - auc).powi(2);
    }
    of_positives / (positives * (positives - 1.0)) + of_negatives / (negatives * (negatives - 1.0))
}

/// Hand and Till's mean AUC over the pairs of classes that have samples.
pub fn one_vs_one(samples: Samples, average: Average, workers: Workers) -> Result<f64> {
    let truth = samples.truth.positions().unwrap_or_default();
    let (classes, weights) = (samples.scores.rows, samples.weights);
    let mut totals = vec![0.0; classes];
    for (sample, &class) in truth.iter().enumerate() {
        totals[class as usize] += weights.of(sample);
    }
    // `aucs[a][b]` is the AUC of class a's scores on the samples of a and b. It is NaN where either has none.
    let aucs: Vec<Vec<f64>> = workers.sized(truth.len() * classes, GRAIN).map(0..classes, |class| {
        let scores = samples.scores.row(class);
        let members = (0..truth.len()).filter(|&sample| truth[sample] as usize == class);
        let mut steps: Vec<_> = members.map(|sample| (scores[sample], weights.of(sample), 0.0)).collect();
        steps.sort_by(|a, b| b.0.total_cmp(&a.0));
        let sweep = Sweep::from_sorted(steps, totals[class]);
        let mut doubled = vec![0.0; classes];
        for (sample, (&other, &score)) in truth.iter().zip(scores).enumerate() {
            workers.check_at(sample)?;
            let (above, at_or_above) = (sweep.counts_at(score.next_up()).0, sweep.counts_at(score).0);
            doubled[other as usize] += weights.of(sample) * (above + at_or_above);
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
    use crate::classifier::sweeps::unweighted;

    #[test]
    fn a_tie_counts_half() {
        let sweep = unweighted(&[0, 0, 1, 1], &[0.1, 0.5, 0.5, 0.9]);
        assert_eq!(auc(&sweep, 1.0), 0.875);
        assert_eq!(auc(&sweep, 0.5), (1.0 + (0.375 - 0.125) / 0.375) / 2.0);
        assert_eq!(average_precision(&sweep), (1.0 + 2.0 / 3.0) / 2.0);
        assert_eq!(auc_variance(&sweep), 0.03125);
    }
}
