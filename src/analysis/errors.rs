//! TIDE's breakdown (Bolya et al., 2020): the AP that each class would have with one kind of error fixed.

use super::assignment::Nearest;
use super::{Assigner, Assignment, ConfusionRule};
use crate::base::error::Result;
use crate::base::order::by_falling_score;
use crate::base::parallel::Workers;
use crate::curves::average_precision::{Hits, Integration};
use crate::ranking::Ranking;

/// In the order of `KINDS` in `boxscore/_analysis/errors.py`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ErrorKind {
    WrongClass,
    PoorlyPlaced,
    Both,
    Duplicate,
    Background,
    Missed,
}

const KINDS: [ErrorKind; 6] = {
    use ErrorKind::*;
    [WrongClass, PoorlyPlaced, Both, Duplicate, Background, Missed]
};

/// By kind.
#[derive(Debug, Clone, Copy)]
pub struct ClassErrors {
    pub counts: [u64; 6],
    pub fixed_ap: [f64; 6],
}

/// What a prediction is to one class's ranking.
#[derive(Debug, Clone, Copy)]
enum Part {
    Hit,
    /// A false alarm until its kind is fixed, and then gone.
    FalseAlarm(ErrorKind),
    /// Absent until its kind is fixed, and then a hit.
    Recovered(ErrorKind),
}

#[derive(Debug, Clone, Copy)]
struct Step {
    score: f64,
    image: u32,
    part: Part,
}

impl Ranking {
    pub fn errors(&self, iou: f64, workers: Workers) -> Result<Vec<ClassErrors>> {
        let protocol = self.protocol.for_pairs(iou);
        let shares = self.each_share(workers, |share| {
            let mut assigner = Assigner::new(share.join, &protocol, ConfusionRule::Protocol, workers);
            let mut steps = Vec::new();
            for image in share.images {
                assigner.within_classes(image, f64::NEG_INFINITY)?;
                diagnose(&mut assigner, |class, score, part| {
                    let step = Step { score, image: share.image_numbers[image], part };
                    steps.push((share.class_numbers[class as usize], step));
                })?;
            }
            Ok(steps)
        })?;
        let mut steps = vec![Vec::new(); self.classes.len()];
        shares.into_iter().flatten().for_each(|(class, step)| steps[class as usize].push(step));

        let sizes: Vec<usize> = steps.iter().map(Vec::len).collect();
        workers.map_uneven(&sizes, 1 << 14, |class, workers| {
            let steps = by_falling_score(&[&steps[class]], |step| step.score, |step| step.image, workers)?;
            let fixed =
                KINDS.map(|kind| fix(&steps, self.classes[class].positives(0), kind, protocol.integration));
            Ok(ClassErrors { counts: fixed.map(|own| own.0), fixed_ap: fixed.map(|own| own.1) })
        })
    }
}

/// Visits each prediction's parts, with their class and its score.
///
/// A truth that nothing hit can be recovered once, by the top prediction that errs about it. As in TIDE, that
/// may be an ignored prediction.
fn diagnose(assigner: &mut Assigner, mut visit: impl FnMut(u32, f64, Part)) -> Result<()> {
    let mut overlaps = Vec::new();
    for index in 0..assigner.predictions.len() {
        let (prediction, assignment) = (assigner.scene.predictions[index], assigner.predictions[index]);
        if let Assignment::Paired(_) = assignment {
            visit(prediction.class, prediction.score, Part::Hit);
        } else if assignment != Assignment::Discarded {
            let (kind, truth) =
                kind(assigner.overlaps(index, &mut overlaps)?, assigner.background, assigner.least);
            if assignment == Assignment::Alone {
                visit(prediction.class, prediction.score, Part::FalseAlarm(kind));
            }
            if let Some(truth) = truth.map(|truth| truth as usize)
                && assigner.truths[truth] == Assignment::Alone
            {
                assigner.truths[truth] = Assignment::Paired(index as u32);
                visit(assigner.scene.truths[truth].class, prediction.score, Part::Recovered(kind));
            }
        }
    }
    Ok(())
}

/// The kind of a prediction that is no hit, and the truth that it would hit if that were fixed.
fn kind(nearest: Nearest, background: f64, least: f64) -> (ErrorKind, Option<u32>) {
    match (nearest.own_class, nearest.other_class) {
        (Some(own), _) if (background..=least).contains(&own.iou) => {
            (ErrorKind::PoorlyPlaced, Some(own.truth))
        }
        (_, Some(other)) if other.iou >= least => (ErrorKind::WrongClass, Some(other.truth)),
        (Some(_), _) => (ErrorKind::Duplicate, None),
        (_, Some(other)) if other.iou > background => (ErrorKind::Both, None),
        _ => (ErrorKind::Background, None),
    }
}

/// How many errors of a kind one class has, and its AP without them.
fn fix(steps: &[Step], positives: u64, kind: ErrorKind, integration: Integration) -> (u64, f64) {
    let (mut positions, mut counted, mut errors, mut within_reach) = (Vec::new(), 0, 0, 0);
    for step in steps {
        within_reach += u64::from(!matches!(step.part, Part::FalseAlarm(_)));
        match step.part {
            Part::FalseAlarm(own) if own == kind => errors += 1,
            Part::FalseAlarm(_) => counted += 1,
            Part::Recovered(own) if own != kind => {}
            Part::Hit | Part::Recovered(_) => {
                counted += 1;
                positions.push(counted);
            }
        }
    }
    if kind != ErrorKind::Missed {
        return (errors, Hits { positions: &positions, counted, positives }.average_precision(integration));
    }
    // A class that loses its last truth leaves the mean, unless its false alarms hold it at 0.
    let held = positives > 0 && within_reach == 0 && counted > 0;
    let hits = Hits { positions: &positions, counted, positives: within_reach };
    (positives - within_reach, if held { 0.0 } else { hits.average_precision(integration) })
}
