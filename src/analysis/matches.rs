//! A row for each prediction and each missed truth, with a verdict.

use super::assignment::Nearest;
use super::{Assigner, Assignment, ConfusionRule, Share};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::geometry::Arithmetic;
use crate::join::{ASSUMED_SIZE, Object, Scene};
use crate::matching::Candidate;
use crate::ranking::Ranking;

/// In the order of `VERDICTS` in `boxscore/_analysis/matches.py`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    Hit,
    Duplicate,
    WrongClass,
    PoorlyPlaced,
    Background,
    Ignored,
    Missed,
}

/// A truth, whose score is NaN, or a prediction.
#[derive(Debug, Clone, Copy)]
pub struct Member {
    pub class: u32,
    pub score: f64,
    pub corners: [f64; 4],
}

#[derive(Debug, Clone, Copy)]
pub struct Match {
    pub image: u32,
    pub verdict: Verdict,
    pub own: Member,
    /// With their IoU.
    pub partner: Option<(Member, f64)>,
    /// Its true and predicted class in the confusion matrix. A pair across classes is its prediction's row.
    pub cell: Option<[u32; 2]>,
}

impl Ranking {
    /// By image; there, predictions in falling score, then missed truths in input order.
    pub fn matches(
        &self,
        confidence: f64,
        iou: f64,
        rule: ConfusionRule,
        workers: Workers,
    ) -> Result<Vec<Match>> {
        let protocol = self.protocol.for_pairs(iou);
        let shares = self.each_share(workers, |share| {
            let mut assigner = Assigner::new(share.join, &protocol, rule, workers);
            let (mut given, mut rows) = (Scene::default(), Vec::new());
            for image in share.images.clone() {
                assigner.pair(image, confidence)?;
                // Of the arithmetics, this one keeps the corners as they were given.
                share.join.load(image, Arithmetic::Voc, &mut given);
                list(&mut assigner, &share, image, &given, self.classes.len() as u32, &mut rows)?;
            }
            Ok(rows)
        })?;
        let mut rows = Vec::with_capacity(shares.iter().map(Vec::len).sum());
        shares.into_iter().for_each(|share| rows.extend(share));
        if !rows.is_sorted_by_key(|row| row.image) {
            rows.sort_by_key(|row| row.image);
        }
        Ok(rows)
    }
}

impl Share<'_> {
    /// Makes a member of one of the image's objects and its score.
    pub(super) fn member(&self, image: usize) -> impl Fn(&Object, f64) -> Member {
        let scale = if self.join.in_fractions(image) { ASSUMED_SIZE } else { [1.0; 2] };
        move |object, score| Member {
            class: self.class_numbers[object.class as usize],
            score,
            corners: std::array::from_fn(|side| object.rect.corners[side] / scale[side % 2]),
        }
    }
}

fn list(
    assigner: &mut Assigner,
    share: &Share,
    image: usize,
    given: &Scene,
    background: u32,
    rows: &mut Vec<Match>,
) -> Result<()> {
    let member = share.member(image);
    let truth = |index: u32| member(&given.truths[index as usize], f64::NAN);
    let image = share.image_numbers[image];
    // For each truth, the false alarm that is paired with it or else overlaps it most.
    let mut closest: Vec<Option<(Member, f64)>> = vec![None; assigner.truths.len()];
    let mut overlaps = Vec::new();

    for (index, prediction) in given.predictions[..assigner.predictions.len()].iter().enumerate() {
        let (own, assignment) = (member(prediction, prediction.score), assigner.predictions[index]);
        let nearest = assigner.overlaps(index, &mut overlaps)?;
        let with = |truth: u32| {
            overlaps
                .iter()
                .copied()
                .find(|candidate| candidate.truth == truth && candidate.iou >= assigner.least)
        };
        let (verdict, partner, true_class) = match assignment {
            Assignment::Discarded => (Verdict::Ignored, None, None),
            Assignment::Ignored(partner) => (Verdict::Ignored, partner.and_then(with), None),
            Assignment::Paired(partner) => {
                let class = truth(partner).class;
                (
                    if class == own.class { Verdict::Hit } else { Verdict::WrongClass },
                    with(partner),
                    Some(class),
                )
            }
            Assignment::Alone => {
                let (verdict, partner) = judge(nearest, assigner.least);
                (verdict, partner, Some(background))
            }
        };
        if !matches!(verdict, Verdict::Hit | Verdict::Ignored) {
            for &Candidate { truth, iou } in &overlaps {
                let held = &mut closest[truth as usize];
                let closer = match assigner.truths[truth as usize] {
                    Assignment::Paired(partner) => partner as usize == index,
                    _ => held.is_none_or(|(_, most)| iou > most),
                };
                *held = if closer { Some((own, iou)) } else { *held };
            }
        }
        let partner = partner.map(|partner| (truth(partner.truth), partner.iou));
        rows.push(Match { image, verdict, own, partner, cell: true_class.map(|class| [class, own.class]) });
    }

    for (index, (&assignment, partner)) in (0..).zip(assigner.truths.iter().zip(closest)) {
        // A hit is no false alarm, so a paired truth has a partner here only if it is of another class.
        if assignment == Assignment::Alone
            || (matches!(assignment, Assignment::Paired(_)) && partner.is_some())
        {
            let own = truth(index);
            let cell = (assignment == Assignment::Alone).then_some([own.class, background]);
            rows.push(Match { image, verdict: Verdict::Missed, own, partner, cell });
        }
    }
    Ok(())
}

/// Why a prediction has no pair.
pub(super) fn judge(nearest: Nearest, least: f64) -> (Verdict, Option<Candidate>) {
    match (nearest.own_class, nearest.other_class) {
        (Some(own), _) if own.iou >= least => (Verdict::Duplicate, Some(own)),
        (_, Some(other)) if other.iou >= least => (Verdict::WrongClass, Some(other)),
        (Some(own), _) => (Verdict::PoorlyPlaced, Some(own)),
        (None, other) => (Verdict::Background, other),
    }
}
