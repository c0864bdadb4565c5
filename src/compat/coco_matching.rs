//! The free rule on one image's IoU matrix, recorded as pycocotools records it: by annotation id, with 0 for
//! no match. So a truth of id 0 earns no credit, and a prediction whose id is not positive uses nothing up.

use crate::geometry::Arithmetic;
use crate::matching::{MatrixMatcher, TruthStatus};
use crate::protocol::{EqualIou, Rule};

/// The truths and predictions of one image and class, as columns. The predictions come in falling score.
pub struct ImageRecords {
    pub truth_ids: Vec<f64>,
    pub ignored: Vec<bool>,
    pub crowds: Vec<bool>,
    /// Each truth's column of the IoU matrix.
    pub columns: Vec<usize>,
    pub prediction_ids: Vec<f64>,
    /// Whether each prediction is ignored unless it is matched.
    pub excused: Vec<bool>,
}

/// Each field has a row per threshold.
pub struct Partners {
    pub of_predictions: Vec<f64>,
    pub of_truths: Vec<f64>,
    pub ignored: Vec<bool>,
}

impl ImageRecords {
    /// `thresholds` may come in any order. `iou` takes a prediction and a column.
    pub fn partners(&self, thresholds: &[f64], iou: impl Fn(usize, usize) -> f64) -> Partners {
        let (truths, predictions) = (self.truth_ids.len(), self.prediction_ids.len());
        let mut partners = Partners {
            of_predictions: vec![0.0; thresholds.len() * predictions],
            of_truths: vec![0.0; thresholds.len() * truths],
            ignored: self.excused.repeat(thresholds.len()),
        };
        if truths == 0 {
            return partners;
        }
        let thresholds: Vec<_> = thresholds.iter().map(|&given| Arithmetic::Coco.threshold(given)).collect();
        let status = |(&ignored, &reusable)| TruthStatus { ignored: u8::from(ignored), reusable };
        let statuses = self.ignored.iter().zip(&self.crowds).map(status);
        let mut matcher = MatrixMatcher::new(Rule::Free, EqualIou::Last, &thresholds, statuses);
        for (place, &id) in self.prediction_ids.iter().enumerate() {
            matcher.offer(self.columns.iter().map(|&column| iou(place, column)), id > 0.0, |row, truth| {
                let (cell, truth_id) = (row * predictions + place, self.truth_ids[truth]);
                partners.of_predictions[cell] = truth_id;
                partners.ignored[cell] = self.ignored[truth] || (truth_id == 0.0 && self.excused[place]);
                partners.of_truths[row * truths + truth] = id;
            });
        }
        partners
    }
}
