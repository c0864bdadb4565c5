//! TIDE's breakdown (Bolya et al., 2020): the AP that each class would have with one kind of error fixed.

use super::assignment::Nearest;
use super::{Assigner, Assignment, ConfusionRule};
use crate::base::error::Result;
use crate::base::order::by_falling_score;
use crate::base::parallel::Workers;
use crate::curves::average_precision::{Hits, Integration};
use crate::curves::mean::mean;
use crate::ranking::{GRAIN, Ranking};

crate::named! {
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub enum ErrorKind {
        WrongClass = "wrong class",
        PoorlyPlaced = "poorly placed",
        Both = "both",
        Duplicate = "duplicate",
        Background = "background",
        Missed = "missed",
    }
}

const KINDS: [ErrorKind; 6] = {
    use ErrorKind::*;
    [WrongClass, PoorlyPlaced, Both, Duplicate, Background, Missed]
};

/// What fixing one kind of error would gain.
pub struct ErrorCost {
    pub kind: ErrorKind,
    pub count: u64,
    /// The gain in mean AP.
    pub cost: f64,
    /// The gain in each class's AP.
    pub per_class: Vec<f64>,
}

/// What a prediction is to one class's ranking.
#[derive(Debug, Clone, Copy)]
enum Role {
    Hit,
    /// A false alarm until its kind is fixed, and then gone.
    FalseAlarm(ErrorKind),
    /// Absent until its kind is fixed, and then a hit.
    Recovered(ErrorKind),
}

#[derive(Debug, Clone, Copy)]
struct RankedRole {
    score: f64,
    image: u32,
    role: Role,
}

impl Ranking {
    /// `ap` is each class's AP at `iou`, with nothing fixed.
    pub fn errors(&self, iou: f64, ap: &[f64], workers: Workers) -> Result<Vec<ErrorCost>> {
        let protocol = self.protocol.for_pairs(iou);
        let shares = self.each_share(workers, |share| {
            let mut assigner = Assigner::new(share.join, &protocol, ConfusionRule::Protocol, workers);
            let mut entries = Vec::new();
            for image in share.images {
                assigner.within_classes(image, f64::NEG_INFINITY)?;
                assign_roles(&mut assigner, |class, score, role| {
                    let entry = RankedRole { score, image: share.image_numbers[image], role };
                    entries.push((share.class_numbers[class as usize], entry));
                })?;
            }
            Ok(entries)
        })?;
        let mut by_class = vec![Vec::new(); self.classes.len()];
        shares.into_iter().flatten().for_each(|(class, entry)| by_class[class as usize].push(entry));

        let sizes: Vec<usize> = by_class.iter().map(Vec::len).collect();
        let classes = workers.map_uneven(&sizes, GRAIN, |class, workers| {
            let ranked =
                by_falling_score(&[&by_class[class]], |entry| entry.score, |entry| entry.image, workers)?;
            Ok(KINDS.map(|kind| fix(&ranked, self.classes[class].positives(0), kind, protocol.integration)))
        })?;
        let cost = |kind: ErrorKind| {
            let (counts, fixed): (Vec<u64>, Vec<f64>) =
                classes.iter().map(|class| class[kind as usize]).unzip();
            let per_class = fixed.iter().zip(ap).map(|(fixed, ap)| fixed - ap).collect();
            ErrorCost {
                kind,
                count: counts.iter().sum(),
                cost: mean(fixed) - mean(ap.iter().copied()),
                per_class,
            }
        };
        Ok(KINDS.map(cost).into())
    }
}

/// Calls `visit` with a class, a score and a role, for each role that a prediction of the image has.
///
/// A truth that nothing hit can be recovered once, by the top prediction that errs about it. As in TIDE, that
/// may be an ignored prediction.
fn assign_roles(assigner: &mut Assigner, mut visit: impl FnMut(u32, f64, Role)) -> Result<()> {
    let mut overlaps = Vec::new();
    for index in 0..assigner.predictions.len() {
        let (prediction, assignment) = (assigner.scene.predictions[index], assigner.predictions[index]);
        if let Assignment::Paired(_) = assignment {
            visit(prediction.class, prediction.score, Role::Hit);
        } else if assignment != Assignment::Discarded {
            let (kind, truth) =
                kind(assigner.overlaps(index, &mut overlaps)?, assigner.background, assigner.least);
            if assignment == Assignment::Alone {
                visit(prediction.class, prediction.score, Role::FalseAlarm(kind));
            }
            if let Some(truth) = truth.map(|truth| truth as usize)
                && assigner.truths[truth] == Assignment::Alone
            {
                assigner.truths[truth] = Assignment::Paired(index as u32);
                visit(assigner.scene.truths[truth].class, prediction.score, Role::Recovered(kind));
            }
        }
    }
    Ok(())
}

/// The kind of a prediction that is no hit, and the truth that it would hit if that were fixed.
fn kind(nearest: Nearest, background: f64, least: f64) -> (ErrorKind, Option<u32>) {
    match (nearest.same_class, nearest.other_class) {
        (Some(same), _) if (background..=least).contains(&same.iou) => {
            (ErrorKind::PoorlyPlaced, Some(same.truth))
        }
        (_, Some(other)) if other.iou >= least => (ErrorKind::WrongClass, Some(other.truth)),
        (Some(_), _) => (ErrorKind::Duplicate, None),
        (_, Some(other)) if other.iou > background => (ErrorKind::Both, None),
        _ => (ErrorKind::Background, None),
    }
}

/// How many errors of a kind one class has, and its AP without them.
fn fix(ranked: &[RankedRole], positives: u64, kind: ErrorKind, integration: Integration) -> (u64, f64) {
    let (mut positions, mut counted, mut errors, mut within_reach) = (Vec::new(), 0, 0, 0);
    for entry in ranked {
        within_reach += u64::from(!matches!(entry.role, Role::FalseAlarm(_)));
        match entry.role {
            Role::FalseAlarm(error) if error == kind => errors += 1,
            Role::FalseAlarm(_) => counted += 1,
            Role::Recovered(error) if error != kind => {}
            Role::Hit | Role::Recovered(_) => {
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
