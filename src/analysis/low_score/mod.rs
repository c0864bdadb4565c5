//! Explains a low or middling score by trying the usual mistakes, on a sample of the images.

mod classes;
mod corrections;
mod scale;

pub use classes::MixUp;
use corrections::Suspicion;
pub use corrections::{Correction, SplitTrial};
pub use scale::Rescaling;

use super::input_warnings::CUT_SCORE;
use super::sample::Boxes;
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::mean::mean;
use crate::dataset::{Dataset, Side};
use crate::geometry::Turn;
use crate::join::Join;
use crate::ledger::{ClassCounts, Ledger};
use crate::ranking::Summary;
use crate::read::columns::looks_normalized;

/// Below this mAP50, the usual mistakes are always tried.
const SUSPICIOUS: f64 = 0.2;
/// From this mAP50 up, no correction could raise the score by enough to be believed.
const HEALTHY: f64 = 0.7;
/// Boxes are suspiciously loose where mAP75 is below this share of mAP50.
const LOOSE: f64 = 0.25;
/// Below this mAP50, the score is reported even if nothing explains it.
const NEAR_ZERO: f64 = 0.005;
/// A correction must find this many more objects. On a tiny input, it may find one or two more by chance.
const LEAST_GAIN: f64 = 2.5;

/// Why a score is low. Classes are positions in the summary, and `corrected` is the score without the
/// mistake.
pub enum Cause {
    /// Every prediction is of one class, yet they find the objects of several `classes`.
    SingleClass {
        predicted: usize,
        classes: usize,
    },
    /// One side was read in the wrong way.
    Misread {
        corrections: Vec<Correction>,
        corrected: f64,
    },
    /// The user's own class offset or map leaves the classes `offset` short.
    FurtherOffset {
        offset: i64,
        corrected: f64,
    },
    /// One side's rotated boxes fit once their angles are read otherwise.
    Angle {
        side: Side,
        turn: Turn,
        corrected: f64,
    },
    /// This `share` of the labelled images has no prediction, and the others score well.
    Unpredicted {
        share: f64,
        corrected: f64,
    },
    ClassOrder(MixUp),
    InputSize(Rescaling),
    /// One side's boxes look normalised, and the other's do not.
    Normalized(Side),
    Unexplained,
}

pub struct LowScore {
    pub iou: f64,
    /// The mean AP at `iou`.
    pub score: f64,
    /// If another split of the truth's dataset passes this trial, that explains the score and `cause` does
    /// not.
    pub split_trial: Option<SplitTrial>,
    pub cause: Option<Cause>,
}

/// Without the boxes, nothing can be tried. `map75` is the position of the threshold 0.75, if the protocol
/// has it.
pub fn diagnose(summary: &Summary, map75: Option<usize>, workers: Workers) -> Result<LowScore> {
    let ledger = summary.ledger.as_ref();
    let (main, classes) = (summary.options.main, &summary.counts.classes);
    let (iou, ap) = (summary.protocol.iou_thresholds[main], summary.ap_at(main));
    let score = mean(ap.iter().copied());
    let objects = classes.iter().map(|class| class.positives[0]).sum::<u64>() as f64;
    let found = |cause| Ok(LowScore { iou, score, split_trial: None, cause });
    if classes.iter().all(|class| class.predictions == 0) || score.is_nan() || objects < LEAST_GAIN {
        return found(None);
    }
    let normalized = ledger.and_then(undeclared_fractions);

    if let Some(ledger) = summary.with_boxes() {
        let kept = &Boxes::new(ledger, classes)?;
        // This comes first, since an offset would move the one class onto some true class and seem to help.
        if let Some(cause) = classes::single_class(kept, workers)? {
            return found(Some(cause));
        }
        let unpredicted = || unpredicted_share(ledger, summary);
        let correct = |usual, iou, ap: &[f64]| {
            best_correction(kept, (iou, ap), objects, (usual, unpredicted()), workers)
        };
        let suspicious = is_suspicious(score, classes, || unpredicted().is_some());
        if (suspicious || (score < HEALTHY && summary.protocol.view.geometry.has_angles()))
            && let Some(cause) = correct(suspicious, iou, &ap)?
        {
            return found(Some(cause));
        }
        if let Some(mix_up) = classes::mix_up(kept, &ap, workers)? {
            return found(Some(Cause::ClassOrder(mix_up)));
        }
        // Large objects near the origin overlap themselves in a wrong box format, but only loosely.
        let ap75 = map75.map(|threshold| summary.ap_at(threshold)).unwrap_or_default();
        let score75 = mean(ap75.iter().copied());
        if score >= SUSPICIOUS
            && score75 < LOOSE * score
            && let Some(cause) = correct(true, 0.75, &ap75)?
        {
            return Ok(LowScore { iou: 0.75, score: score75, split_trial: None, cause: Some(cause) });
        }
        // Fractions differ from pixels by a scale too, but they have a cause of their own.
        if normalized.is_none()
            && let Some(rescaling) = scale::rescaling(kept)
        {
            return found(Some(Cause::InputSize(rescaling)));
        }
    }

    let split_trial = ledger.filter(|_| score < SUSPICIOUS).and_then(|ledger| {
        let [batch] = &ledger.batches[..] else { return None };
        let join = batch.boxes.as_ref()?;
        SplitTrial::new(ledger, join.truth.clone(), join.predictions.clone(), iou, score)
    });
    let unexplained = (objects >= 2.0 * LEAST_GAIN).then_some(Cause::Unexplained);
    let cause = normalized.map(Cause::Normalized).or(unexplained).filter(|_| score < NEAR_ZERO);
    Ok(LowScore { iou, score, split_trial, cause })
}

/// Whether corrections are worth trying. Shifted classes and a wrong split can leave a fair score, but they
/// show in what goes unmatched.
fn is_suspicious(score: f64, classes: &[ClassCounts], images_unpredicted: impl Fn() -> bool) -> bool {
    let shifted = classes.iter().any(|class| class.predictions > 0 && class.positives[0] == 0)
        && classes.iter().any(|class| class.predictions == 0 && class.positives[0] > 0);
    score < SUSPICIOUS || (score < HEALTHY && (shifted || images_unpredicted()))
}

/// What best corrects the classes' `ap` at `iou`, if anything does so convincingly.
fn best_correction(
    kept: &Boxes,
    (iou, ap): (f64, &[f64]),
    objects: f64,
    (usual, unpredicted): (bool, Option<f64>),
    workers: Workers,
) -> Result<Option<Cause>> {
    let score = mean(ap.iter().copied());
    let suspicion = Suspicion { usual, unpredicted: unpredicted.is_some() };
    let best = corrections::best(kept.ledger, iou, score, suspicion, workers)?;
    let Some((corrections, corrected)) = best.filter(|best| (best.1 - score) * objects >= LEAST_GAIN) else {
        return Ok(None);
    };
    // Where the classes are in another order, an offset puts a few of them right by chance.
    if matches!(corrections[..], [.., Correction::ClassOffset(_) | Correction::FurtherOffset(_)])
        && classes::mix_up(kept, ap, workers)?.is_some_and(|mix_up| !mix_up.shift)
    {
        return Ok(None);
    }
    Ok(match corrections[..] {
        [] => None,
        [Correction::FurtherOffset(offset)] => Some(Cause::FurtherOffset { offset, corrected }),
        [Correction::Angle(side, turn)] => Some(Cause::Angle { side, turn, corrected }),
        [Correction::PredictedImagesOnly] => unpredicted.map(|share| Cause::Unpredicted { share, corrected }),
        _ => Some(Cause::Misread { corrections, corrected }),
    })
}

/// The share of labelled images that the predictions never mention, unless misses could explain it.
fn unpredicted_share(ledger: &Ledger, summary: &Summary) -> Option<f64> {
    let (mut labelled, mut unpredicted) = (0.0, 0.0);
    for join in ledger.joins() {
        for image in &join.images {
            if image.truth.is_some_and(|truth| join.truth.boxes_in(truth) > 0) {
                labelled += 1.0;
                unpredicted += f64::from(image.predictions.is_none());
            }
        }
    }
    // With scores down to 0, a detector predicts something in nearly every image. With a cut, it need not.
    let cut = summary.counts.score_range.is_some_and(|(lowest, _)| lowest >= CUT_SCORE);
    let enough = f64::max(10.0, if cut { 0.7 } else { 0.5 } * labelled);
    (unpredicted >= enough).then_some(unpredicted / labelled)
}

/// The side whose boxes are taken for pixels but look normalised, if only one side's do.
fn undeclared_fractions(ledger: &Ledger) -> Option<Side> {
    let look_normalized = |side: fn(&Join) -> &Dataset| {
        let mut filled = ledger.joins().map(side).filter(|dataset| dataset.boxes() > 0).peekable();
        filled.peek().is_some() && filled.all(|dataset| !dataset.normalized && looks_normalized(dataset))
    };
    match (look_normalized(|join| &join.truth), look_normalized(|join| &join.predictions)) {
        (true, false) => Some(Side::Truth),
        (false, true) => Some(Side::Predictions),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fair_score_is_suspicious_only_with_other_evidence_and_a_healthy_one_never() {
        assert!(is_suspicious(0.1, &[], || false));
        assert!(!is_suspicious(0.5, &[], || false));
        assert!(is_suspicious(0.5, &[], || true));
        assert!(!is_suspicious(0.8, &[], || true));
    }
}
