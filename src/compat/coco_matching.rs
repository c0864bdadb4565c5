//! The free rule on one image's IoU matrix, recorded as pycocotools records it: by annotation id, with 0 for
//! no match. So a truth of id 0 earns no credit, and a prediction whose id is not positive uses nothing up.

use crate::geometry::Arithmetic;
use crate::matching::{Candidate, Lanes, Matcher, TruthStatus};
use crate::protocol::{EqualIou, Rule};

pub struct NamedTruth {
    pub id: f64,
    pub ignored: bool,
    pub crowd: bool,
    /// Its column of the IoU matrix.
    pub column: usize,
}

pub struct NamedPrediction {
    pub id: f64,
    /// Whether it is ignored unless it is matched.
    pub excused: bool,
}

/// Each has a row per threshold.
pub struct Partners {
    pub of_predictions: Vec<f64>,
    pub of_truths: Vec<f64>,
    pub ignored: Vec<bool>,
}

/// `predictions` come in falling score, and `thresholds` in any order. `iou` takes a prediction and a column.
pub fn match_by_id(
    truths: &[NamedTruth],
    predictions: &[NamedPrediction],
    thresholds: &[f64],
    iou: impl Fn(usize, usize) -> f64,
) -> Partners {
    let mut partners = Partners {
        of_predictions: vec![0.0; thresholds.len() * predictions.len()],
        of_truths: vec![0.0; thresholds.len() * truths.len()],
        ignored: thresholds.iter().flat_map(|_| predictions.iter().map(|own| own.excused)).collect(),
    };
    if truths.is_empty() || thresholds.is_empty() {
        return partners;
    }
    let mut rows: Vec<usize> = (0..thresholds.len()).collect();
    rows.sort_by(|&a, &b| thresholds[a].total_cmp(&thresholds[b]));
    let ascending: Vec<_> = rows.iter().map(|&row| Arithmetic::Coco.threshold(thresholds[row])).collect();
    let least = ascending[0];
    let mut matcher = Matcher::new(Rule::Free, Lanes::new(ascending, 1));
    matcher.reset(
        truths.iter().map(|truth| TruthStatus { ignored: truth.ignored.into(), reusable: truth.crowd }),
    );

    let mut candidates = Vec::new();
    for (place, prediction) in predictions.iter().enumerate() {
        let all = (0..).zip(truths).map(|(truth, own)| Candidate { truth, iou: iou(place, own.column) });
        candidates.clear();
        candidates.extend(all.filter(|candidate| candidate.iou >= least));
        EqualIou::Last.sort(&mut candidates);
        let before = (prediction.id <= 0.0).then(|| matcher.taken.clone());
        for (word, rows) in rows.chunks(matcher.lanes.per_word).enumerate() {
            matcher.settle(word, &candidates, |number, lanes| {
                let truth = &truths[number as usize];
                for (_, row) in rows.iter().enumerate().filter(|(bit, _)| lanes >> bit & 1 == 1) {
                    let cell = row * predictions.len() + place;
                    partners.of_predictions[cell] = truth.id;
                    partners.ignored[cell] = truth.ignored || (truth.id == 0.0 && prediction.excused);
                    partners.of_truths[row * truths.len() + number as usize] = prediction.id;
                }
            });
        }
        if let Some(taken) = before {
            matcher.taken = taken;
        }
    }
    partners
}
