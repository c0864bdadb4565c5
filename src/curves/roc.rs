//! The ROC curve of a sweep, and the area under it.

use crate::curves::sweep::Sweep;

#[derive(Debug, Clone, PartialEq)]
pub struct Roc {
    pub confidence: Vec<f64>,
    pub fpr: Vec<f64>,
    pub tpr: Vec<f64>,
    /// NaN without both positives and negatives.
    pub auc: f64,
}

/// Starts at (0, 0), with confidence +inf. Samples that were never scored tie for last place, at -inf.
pub fn roc(sweep: &Sweep, negatives: f64) -> Roc {
    let mut points = vec![(f64::INFINITY, 0.0, 0.0)];
    points.extend((0..sweep.confidence.len()).map(|i| (sweep.confidence[i], sweep.fp[i], sweep.tp[i])));
    let (tp, fp) = sweep.counts_at(f64::NEG_INFINITY);
    if tp < sweep.positives || fp < negatives {
        points.push((f64::NEG_INFINITY, negatives, sweep.positives));
    }
    // Summed on counts, where whole numbers stay exact, and divided once.
    let doubled = points.windows(2).fold(0.0, |sum, p| sum + (p[1].1 - p[0].1) * (p[1].2 + p[0].2));
    Roc {
        confidence: points.iter().map(|point| point.0).collect(),
        fpr: points.iter().map(|point| point.1 / negatives).collect(),
        tpr: points.iter().map(|point| point.2 / sweep.positives).collect(),
        auc: doubled / (2.0 * sweep.positives * negatives),
    }
}
