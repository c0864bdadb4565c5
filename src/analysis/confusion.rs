//! The confusion matrix.

use rustc_hash::FxHashMap;

use super::{Assigner, Assignment, ConfusionRule};
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::parallel::Workers;
use crate::join::{Object, Scene};
use crate::ranking::Ranking;

impl Ranking {
    /// A flat `[true, predicted]` matrix, with the background last.
    pub fn confusion(
        &self,
        confidence: f64,
        iou: f64,
        rule: ConfusionRule,
        workers: Workers,
    ) -> Result<Vec<i64>> {
        let (protocol, background) = (self.protocol.for_pairs(iou), self.classes.len());
        let side = background + 1;
        let shares = self.each_share_under(rule, workers, |share| {
            let mut assigner = Assigner::new(share.join, &protocol, rule, workers);
            let class = |object: &Object| share.class_numbers[object.class as usize] as usize;
            let mut cells = FxHashMap::<usize, i64>::default();
            for image in share.images {
                assigner.pair(image, confidence)?;
                let Scene { truths, predictions, .. } = &assigner.scene;
                for (prediction, assignment) in predictions.iter().zip(&assigner.predictions) {
                    let row = match *assignment {
                        Assignment::Paired(truth) => class(&truths[truth as usize]),
                        Assignment::Alone => background,
                        Assignment::Discarded | Assignment::Ignored(_) => continue,
                    };
                    *cells.entry(row * side + class(prediction)).or_default() += 1;
                }
                for (truth, _) in truths
                    .iter()
                    .zip(&assigner.truths)
                    .filter(|(_, assignment)| **assignment == Assignment::Alone)
                {
                    *cells.entry(class(truth) * side + background).or_default() += 1;
                }
            }
            Ok(cells)
        })?;
        let mut matrix = vec![0; room::<i64>([side, side])?];
        shares.into_iter().flatten().for_each(|(cell, count)| matrix[cell] += count);
        Ok(matrix)
    }
}
