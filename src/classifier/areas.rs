//! The areas under a classifier's curves.

use super::{GRAIN, Weights, negatives};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::sweep::Sweep;

/// The counts `(tp, fp)` before and after each distinct score.
fn steps(sweep: &Sweep) -> impl Iterator<Item = ((f64, f64), (f64, f64))> {
    let after = || sweep.tp.iter().copied().zip(sweep.fp.iter().copied());
    std::iter::once((0.0, 0.0)).chain(after()).zip(after())
}

/// Each gain in recall times the precision there, with no envelope. NaN without positives.
pub fn average_precision(sweep: &Sweep) -> f64 {
    let gains = steps(sweep).map(|((before, _), (tp, fp))| (tp - before) * (tp / (tp + fp)));
    gains.sum::<f64>() / sweep.positives
}

/// The area under the ROC curve up to `max_fpr`, rescaled so that chance is 0.5 and a perfect ranking
/// is 1 (McClish's correction). NaN without both positives and negatives.
pub fn auc(sweep: &Sweep, max_fpr: f64) -> f64 {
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

/// DeLong's variance of the whole AUC, for samples without weights. NaN with fewer than two of a side.
pub fn auc_variance(sweep: &Sweep) -> f64 {
    let (positives, negatives, auc) = (sweep.positives, negatives(sweep), auc(sweep, 1.0));
    if positives < 2.0 || negatives < 2.0 {
        return f64::NAN;
    }
    let (mut of_positives, mut of_negatives) = (0.0, 0.0);
    for ((tp_before, fp_before), (tp, fp)) in steps(sweep) {
        // The share of the other side that a sample at this score is ranked rightly against.
        let positive_share = 1.0 - (fp_before + fp) / (2.0 * negatives);
        let negative_share = (tp_before + tp) / (2.0 * positives);
        of_positives += (tp - tp_before) * (positive_share - auc).powi(2);
        of_negatives += (fp - fp_before) * (negative_share - auc).powi(2);
    }
    of_positives / (positives * (positives - 1.0)) + of_negatives / (negatives * (negatives - 1.0))
}

/// `[a][b]` is the AUC of class a's scores on the samples of a and b; NaN where either has none.
/// `truth` holds positions in `scores`.
pub fn one_vs_one(
    truth: &[u32],
    scores: &[&[f64]],
    weights: Weights,
    workers: Workers,
) -> Result<Vec<Vec<f64>>> {
    let mut totals = vec![0.0; scores.len()];
    for (sample, &class) in truth.iter().enumerate() {
        totals[class as usize] += weights.of(sample);
    }
    workers.sized(truth.len() * scores.len(), GRAIN).map(scores.iter().enumerate(), |(class, scores)| {
        let members = (0..truth.len()).filter(|&sample| truth[sample] as usize == class);
        let mut own: Vec<_> = members.map(|sample| (scores[sample], weights.of(sample), 0.0)).collect();
        own.sort_by(|a, b| b.0.total_cmp(&a.0));
        let own = Sweep::from_sorted(own, totals[class]);
        let mut doubled = vec![0.0; totals.len()];
        for (sample, (&other, &score)) in truth.iter().zip(*scores).enumerate() {
            if sample % GRAIN == 0 {
                workers.check()?;
            }
            let (above, at_or_above) = (own.counts_at(score.next_up()).0, own.counts_at(score).0);
            doubled[other as usize] += weights.of(sample) * (above + at_or_above);
        }
        Ok(doubled.iter().zip(&totals).map(|(pairs, total)| pairs / (2.0 * own.positives * total)).collect())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::classifier::Scored;

    #[test]
    fn a_tie_counts_half() {
        let class = Scored { hits: &[0, 0, 1, 1], scores: &[0.1, 0.5, 0.5, 0.9], weights: Weights(None) };
        let sweep = class.sweep(Workers::new(Some(1), None)).unwrap();
        assert_eq!(auc(&sweep, 1.0), 0.875);
        assert_eq!(auc(&sweep, 0.5), (1.0 + (0.375 - 0.125) / 0.375) / 2.0);
        assert_eq!(average_precision(&sweep), (1.0 + 2.0 / 3.0) / 2.0);
        assert_eq!(auc_variance(&sweep), 0.03125);
    }
}
