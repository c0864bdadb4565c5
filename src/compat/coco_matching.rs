//! The free rule on one image's IoU matrix, recorded as pycocotools records it: by annotation id, with 0 for
//! no match. So a truth of id 0 earns no credit, and a prediction whose id is not positive uses nothing up.

use crate::geometry::Arithmetic;
use crate::matching::{Candidate, Lanes, Matcher, TruthStatus};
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
        if truths == 0 || thresholds.is_empty() {
            return partners;
        }
        let mut rows: Vec<usize> = (0..thresholds.len()).collect();
        rows.sort_by(|&a, &b| thresholds[a].total_cmp(&thresholds[b]));
        let ascending: Vec<_> = rows.iter().map(|&row| Arithmetic::Coco.threshold(thresholds[row])).collect();
        let least = ascending[0];
        let mut matcher = Matcher::new(Rule::Free, Lanes::new(ascending, 1));
        let flags = self.ignored.iter().zip(&self.crowds);
        matcher.reset(flags.map(|(&ignored, &reusable)| TruthStatus { ignored: ignored.into(), reusable }));

        let mut candidates = Vec::new();
        for (place, &id) in self.prediction_ids.iter().enumerate() {
            let all =
                (0..).zip(&self.columns).map(|(truth, &column)| Candidate { truth, iou: iou(place, column) });
            candidates.clear();
            candidates.extend(all.filter(|candidate| candidate.iou >= least));
            EqualIou::Last.sort(&mut candidates);
            let before = (id <= 0.0).then(|| matcher.taken.clone());
            for (word, rows) in rows.chunks(matcher.lanes.per_word).enumerate() {
                matcher.settle(word, &candidates, |truth, lanes| {
                    let (truth, truth_id) = (truth as usize, self.truth_ids[truth as usize]);
                    for (_, row) in rows.iter().enumerate().filter(|(bit, _)| lanes >> bit & 1 == 1) {
                        let cell = row * predictions + place;
                        partners.of_predictions[cell] = truth_id;
                        partners.ignored[cell] =
                            self.ignored[truth] || (truth_id == 0.0 && self.excused[place]);
                        partners.of_truths[row * truths + truth] = id;
                    }
                });
            }
            if let Some(taken) = before {
                matcher.taken = taken;
            }
        }
        partners
    }
}
