//! From scores to predicted classes. A score at the threshold is positive, and a tie goes to the first class.

use std::borrow::Cow;

use super::Classification;
use super::samples::{ClassMatrix, Samples};

/// The top scores of this many samples stay in the first-level cache while each class is compared with them.
pub(super) const BLOCK: usize = 2048;

/// The class with each sample's top score, and that score.
pub fn top_scores(scores: ClassMatrix<f64>) -> (Vec<u32>, Vec<f64>) {
    let (mut classes, mut tops) = (vec![0; scores.columns], vec![f64::NEG_INFINITY; scores.columns]);
    for (block, (classes, tops)) in classes.chunks_mut(BLOCK).zip(tops.chunks_mut(BLOCK)).enumerate() {
        for row in 0..scores.rows {
            let scores = &scores.row(row)[block * BLOCK..];
            for ((class, top), &score) in classes.iter_mut().zip(tops.iter_mut()).zip(scores) {
                let higher = score > *top;
                *class = std::hint::select_unpredictable(higher, row as u32, *class);
                *top = if higher { score } else { *top };
            }
        }
    }
    (classes, tops)
}

impl<'a> Classification<'a> {
    /// Each sample's predicted class, where a sample has only one.
    pub fn predicted_classes(self, samples: Samples<'a>) -> Cow<'a, [u32]> {
        match (samples.predicted.and_then(|labels| labels.positions()), self.threshold.zip(self.positive)) {
            (Some(positions), _) => positions,
            (None, Some((threshold, positive))) => {
                let scores = samples.scores.row(self.row_of(positive));
                scores.iter().map(|&score| u32::from((score >= threshold) == (positive == 1))).collect()
            }
            (None, None) => top_scores(samples.scores).0.into(),
        }
    }

    /// 1 for each sample that is predicted to have the class, where a sample may have several.
    pub(super) fn predicted_flags(self, samples: Samples<'a>, class: usize) -> Cow<'a, [u8]> {
        let threshold = self.threshold.unwrap_or(f64::INFINITY);
        match samples.predicted {
            Some(labels) => labels.hits(class),
            None => samples.scores.row(class).iter().map(|&score| u8::from(score >= threshold)).collect(),
        }
    }
}
