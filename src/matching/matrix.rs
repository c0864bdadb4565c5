//! Matches on IoUs that the caller has computed, at thresholds in any order.

use super::{Candidate, Lanes, Matcher, TruthStatus};
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::order::falling;
use crate::base::parallel::Workers;
use crate::protocol::{EqualIou, Rule};

pub struct MatrixMatcher {
    matcher: Matcher,
    equal_iou: EqualIou,
    /// The position of each lane's threshold among those that were given.
    positions: Vec<usize>,
    candidates: Vec<Candidate>,
}

impl MatrixMatcher {
    pub fn new(
        rule: Rule,
        equal_iou: EqualIou,
        thresholds: &[f64],
        truths: impl Iterator<Item = TruthStatus>,
    ) -> Self {
        let mut positions: Vec<usize> = (0..thresholds.len()).collect();
        positions.sort_by(|&a, &b| thresholds[a].total_cmp(&thresholds[b]));
        let mut matcher =
            Matcher::new(rule, Lanes::new(positions.iter().map(|&at| thresholds[at]).collect(), 1));
        matcher.reset(truths);
        Self { matcher, equal_iou, positions, candidates: Vec::new() }
    }

    /// Matches the next prediction, given its IoU with each truth. `pair` is called with the positions of the
    /// threshold and the truth of each match. Without `uses_up`, those truths stay free.
    pub fn offer(&mut self, ious: impl Iterator<Item = f64>, uses_up: bool, pair: impl FnMut(usize, usize)) {
        self.offer_among((0..).zip(ious).map(|(truth, iou)| Candidate { truth, iou }), uses_up, pair);
    }

    /// [`Self::offer`], given only the truths that the prediction might match.
    pub fn offer_among(
        &mut self,
        near: impl Iterator<Item = Candidate>,
        uses_up: bool,
        mut pair: impl FnMut(usize, usize),
    ) {
        let Self { matcher, equal_iou, positions, candidates } = self;
        let Some(&least) = matcher.lanes.thresholds.first() else { return };
        candidates.clear();
        candidates.extend(near.filter(|candidate| candidate.iou >= least));
        equal_iou.sort(candidates);
        let before = (!uses_up).then(|| matcher.taken.clone());
        for (word, positions) in positions.chunks(matcher.lanes.per_word).enumerate() {
            matcher.settle(word, candidates, |truth, lanes| {
                for (_, &threshold) in positions.iter().enumerate().filter(|(bit, _)| lanes >> bit & 1 == 1) {
                    pair(threshold, truth as usize);
                }
            });
        }
        if let Some(taken) = before {
            matcher.taken = taken;
        }
    }
}

/// Matches on a `[truth, prediction]` matrix. Returns `[threshold, prediction]`: the truth matched, or -1.
pub fn match_matrix(
    iou: &[f64],
    scores: &[f64],
    thresholds: &[f64],
    rule: Rule,
    workers: Workers,
) -> Result<Vec<i64>> {
    let count = scores.len();
    let truths = (0..iou.len() / count.max(1)).map(|_| TruthStatus::default());
    let mut matcher = MatrixMatcher::new(rule, EqualIou::Last, thresholds, truths);
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by_key(|&prediction| falling(scores[prediction]));
    let mut partners = vec![-1; room::<i64>([thresholds.len(), count])?];
    for prediction in order {
        workers.check()?;
        matcher.offer(iou.iter().skip(prediction).step_by(count).copied(), true, |threshold, truth| {
            partners[threshold * count + prediction] = truth as i64;
        });
    }
    Ok(partners)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn partners(iou: &[f64], rule: Rule) -> Vec<i64> {
        match_matrix(iou, &[0.9, 0.8], &[0.5, 0.75], rule, Workers::new(None, None)).unwrap()
    }

    #[test]
    fn only_free_gives_a_second_choice() {
        let iou = [1.0, 0.9, 0.6, 0.7];
        assert_eq!(partners(&iou, Rule::Free), [0, 1, 0, -1]);
        assert_eq!(partners(&iou, Rule::Best), [0, -1, 0, -1]);
    }

    #[test]
    fn once_never_reassigns() {
        assert_eq!(partners(&[0.62, 0.92], Rule::Best), [0, -1, -1, 0]);
        assert_eq!(partners(&[0.62, 0.92], Rule::Once), [0, -1, -1, -1]);
    }
}
