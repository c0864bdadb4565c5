//! How YOLO's confusion matrices pair the predictions and truths of one image, whatever their classes.

use super::Candidate;
use crate::protocol::{EqualIou, Rule};

/// Under [`Rule::Free`], which is Ultralytics', a prediction takes its best truth that is still free. Under
/// the others, as in YOLOv5, it nominates its best truth, which keeps the closest nominee or the last of
/// equally close ones.
pub struct YoloPairs {
    free: bool,
    /// For each truth, its prediction and their IoU.
    partners: Vec<Option<(u32, f64)>>,
}

impl YoloPairs {
    pub fn new(rule: Rule, truths: usize) -> Self {
        Self { free: rule == Rule::Free, partners: vec![None; truths] }
    }

    /// Lets the next prediction choose among the truths that it overlaps enough.
    pub fn offer(&mut self, prediction: u32, candidates: &mut [Candidate]) {
        let partner = |candidate: &Candidate| self.partners[candidate.truth as usize];
        let chosen = if self.free {
            EqualIou::First.sort(candidates);
            candidates.iter().find(|candidate| partner(candidate).is_none())
        } else {
            EqualIou::Last.sort(candidates);
            candidates.first().filter(|best| partner(best).is_none_or(|(_, iou)| best.iou >= iou))
        };
        if let Some(chosen) = chosen {
            self.partners[chosen.truth as usize] = Some((prediction, chosen.iou));
        }
    }

    /// YOLOv5 loses the false alarms of an image that has no pair at all.
    pub fn counts_false_alarms(&self) -> bool {
        self.free || self.partners.iter().any(Option::is_some)
    }

    /// The prediction of each truth, if it has one.
    pub fn partners(&self) -> impl Iterator<Item = Option<u32>> {
        self.partners.iter().map(|partner| partner.map(|(prediction, _)| prediction))
    }
}
