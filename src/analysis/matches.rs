//! A row for each prediction and each missed truth, with a verdict.

use std::cmp::Reverse;

use super::assignment::Nearest;
use super::{Assigner, Assignment, ConfusionRule, ImageShare, Wanted};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::geometry::{Arithmetic, Line};
use crate::join::{ASSUMED_SIZE, Object, Scene};
use crate::matching::Candidate;
use crate::ranking::{ImageCounts, Ranking};

crate::named! {
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub enum Verdict {
        Hit = "hit",
        Duplicate = "duplicate",
        WrongClass = "wrong class",
        PoorlyPlaced = "poorly placed",
        Background = "background",
        Ignored = "ignored",
        Missed = "missed",
    }
}

impl Verdict {
    pub const ALL: [Self; 7] = {
        use Verdict::*;
        [Hit, Duplicate, WrongClass, PoorlyPlaced, Background, Ignored, Missed]
    };
}

/// A truth, whose score is NaN, or a prediction.
#[derive(Debug, Clone, Copy)]
pub struct Member {
    pub class: u32,
    /// Its place among its image's truths in input order, or among its predictions by falling score.
    pub position: u32,
    pub score: f64,
    pub corners: [f64; 4],
}

#[derive(Debug, Clone, Copy)]
pub struct Match {
    pub image: u32,
    pub verdict: Verdict,
    pub subject: Member,
    /// The object behind the verdict, and its IoU with the subject.
    pub partner: Option<(Member, f64)>,
    /// Its true and predicted class in the confusion matrix. A pair across classes has two rows, and only
    /// the prediction's has the cell.
    pub cell: Option<[u32; 2]>,
}

/// Rows of [`Match`] as columns. Where a row has no partner or no cell, whole numbers are -1 and
/// figures NaN.
#[derive(Default)]
pub struct MatchColumns {
    pub image: Vec<u32>,
    /// Each is a position in [`Verdict::ALL`].
    pub verdict: Vec<u8>,
    pub label: Vec<i32>,
    pub position: Vec<i32>,
    pub score: Vec<f64>,
    pub corners: Vec<[f64; 4]>,
    pub iou: Vec<f64>,
    pub partner_label: Vec<i32>,
    pub partner_position: Vec<i32>,
    pub partner_score: Vec<f64>,
    pub partner_corners: Vec<[f64; 4]>,
    pub cell_true: Vec<i32>,
    pub cell_predicted: Vec<i32>,
}

impl<'a> FromIterator<&'a Match> for MatchColumns {
    fn from_iter<I: IntoIterator<Item = &'a Match>>(rows: I) -> Self {
        let mut columns = Self::default();
        for &Match { image, verdict, subject, partner, cell } in rows {
            columns.image.push(image);
            columns.verdict.push(verdict as u8);
            columns.label.push(subject.class as i32);
            columns.position.push(subject.position as i32);
            columns.score.push(subject.score);
            columns.corners.push(subject.corners);
            columns.iou.push(partner.map_or(f64::NAN, |(_, iou)| iou));
            columns.partner_label.push(partner.map_or(-1, |(partner, _)| partner.class as i32));
            columns.partner_position.push(partner.map_or(-1, |(partner, _)| partner.position as i32));
            columns.partner_score.push(partner.map_or(f64::NAN, |(partner, _)| partner.score));
            columns.partner_corners.push(partner.map_or([f64::NAN; 4], |(partner, _)| partner.corners));
            columns.cell_true.push(cell.map_or(-1, |[truth, _]| truth as i32));
            columns.cell_predicted.push(cell.map_or(-1, |[_, predicted]| predicted as i32));
        }
        columns
    }
}

impl Ranking {
    /// The rows go by image. An image's predictions come by falling score, then its missed truths in input
    /// order.
    pub fn matches(
        &self,
        confidence: f64,
        iou: f64,
        rule: ConfusionRule,
        workers: Workers,
    ) -> Result<MatchColumns> {
        let protocol = self.protocol.for_pairs(iou);
        let shares = self.each_share_under(rule, workers, |share| {
            let mut assigner = Assigner::new(share.join, &protocol, rule, workers);
            let (mut members, mut rows) = (Members::new(&share), Vec::new());
            for image in share.images.clone() {
                assigner.pair(image, confidence)?;
                members.load(image);
                list(&mut assigner, &members, &mut rows)?;
            }
            Ok(rows)
        })?;
        let mut images: Vec<_> =
            shares.iter().flat_map(|rows| rows.chunk_by(|a, b| a.image == b.image)).collect();
        images.sort_by_key(|rows| rows[0].image);
        Ok(images.into_iter().flatten().collect())
    }
}

/// The `count` images with the most false alarms and misses, given each row's image and verdict.
pub fn worst_images(images: &[u32], verdicts: &[u8], count: usize) -> Vec<(usize, ImageCounts)> {
    let mut counts = vec![ImageCounts::default(); images.iter().max().map_or(0, |&last| last as usize + 1)];
    for (&image, &verdict) in images.iter().zip(verdicts) {
        let counts = &mut counts[image as usize];
        match Verdict::ALL[usize::from(verdict)] {
            Verdict::Hit => (counts.tp, counts.truths) = (counts.tp + 1, counts.truths + 1),
            Verdict::Missed => counts.truths += 1,
            Verdict::Ignored => {}
            _ => counts.fp += 1,
        }
    }
    let mistakes = |(_, counts): &(usize, ImageCounts)| counts.fp + counts.misses();
    let mut worst: Vec<_> = counts.into_iter().enumerate().filter(|image| mistakes(image) > 0).collect();
    worst.sort_by_key(|image| Reverse(mistakes(image)));
    worst.truncate(count);
    worst
}

/// The objects of one image at a time, in the order of an [`Assigner`]'s scene, with their corners as given.
pub(super) struct Members<'a> {
    share: &'a ImageShare<'a>,
    scene: Scene,
    scale: [f64; 2],
    /// The image's number in the ranking.
    pub image: u32,
    pub background: u32,
}

impl<'a> Members<'a> {
    pub fn new(share: &'a ImageShare) -> Self {
        Self { share, scene: Scene::default(), scale: [1.0; 2], image: 0, background: share.background }
    }

    pub fn load(&mut self, image: usize) {
        // Of the arithmetics, this one keeps the corners as they were given.
        self.share.join.load(image, Arithmetic::Voc, &mut self.scene);
        self.scale = if self.share.join.in_fractions(image) { ASSUMED_SIZE } else { [1.0; 2] };
        self.image = self.share.image_numbers[image];
    }

    pub fn truth(&self, index: u32) -> Member {
        Member { score: f64::NAN, ..self.member(&self.scene.truths, index as usize) }
    }

    pub fn prediction(&self, index: usize) -> Member {
        self.member(&self.scene.predictions, index)
    }

    /// A prediction must have the wanted score too, since its position may be that of another evaluation,
    /// which dropped other rows.
    pub fn lines(&self, Wanted { position, score, .. }: Wanted) -> Vec<Line> {
        let (Scene { truths, predictions, shapes, .. }, truth) = (&self.scene, score.is_nan());
        let object = if truth { truths } else { predictions }.get(position as usize);
        let object = object.filter(|object| truth || object.score == score);
        let Some(placed) = object.and_then(|object| shapes.placed(object, truth)) else { return Vec::new() };
        let stated =
            [&self.share.join.truth, &self.share.join.predictions].map(|side| &side.keypoints.skeleton);
        let scale = [0, 1].map(|axis| placed.scale[axis] / self.scale[axis]);
        placed.shape.lines(scale, stated[usize::from(stated[0].is_empty())])
    }

    fn member(&self, objects: &[Object], position: usize) -> Member {
        let object = &objects[position];
        Member {
            position: position as u32,
            class: self.share.class_numbers[object.class as usize],
            score: object.score,
            corners: std::array::from_fn(|side| object.rect.corners[side] / self.scale[side % 2]),
        }
    }
}

/// Adds the rows of one image.
fn list(assigner: &mut Assigner, members: &Members, rows: &mut Vec<Match>) -> Result<()> {
    let &Members { image, background, .. } = members;
    // For each truth, the false alarm that is paired with it or else overlaps it most.
    let mut closest: Vec<Option<(Member, f64)>> = vec![None; assigner.truths.len()];
    let mut overlaps = Vec::new();

    for index in 0..assigner.predictions.len() {
        let (subject, assignment) = (members.prediction(index), assigner.predictions[index]);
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
                let class = members.truth(partner).class;
                (
                    if class == subject.class { Verdict::Hit } else { Verdict::WrongClass },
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
                *held = if closer { Some((subject, iou)) } else { *held };
            }
        }
        let partner = partner.map(|partner| (members.truth(partner.truth), partner.iou));
        rows.push(Match {
            image,
            verdict,
            subject,
            partner,
            cell: true_class.map(|class| [class, subject.class]),
        });
    }

    for (index, (&assignment, partner)) in (0..).zip(assigner.truths.iter().zip(closest)) {
        // A hit is no false alarm, so a paired truth has a partner here only if it is of another class.
        if assignment == Assignment::Alone
            || (matches!(assignment, Assignment::Paired(_)) && partner.is_some())
        {
            let subject = members.truth(index);
            let cell = (assignment == Assignment::Alone).then_some([subject.class, background]);
            rows.push(Match { image, verdict: Verdict::Missed, subject, partner, cell });
        }
    }
    Ok(())
}

/// The verdict on a prediction that has no pair, and the truth behind it.
pub(super) fn judge(nearest: Nearest, least: f64) -> (Verdict, Option<Candidate>) {
    match (nearest.same_class, nearest.other_class) {
        (Some(same), _) if same.iou >= least => (Verdict::Duplicate, Some(same)),
        (_, Some(other)) if other.iou >= least => (Verdict::WrongClass, Some(other)),
        (Some(same), _) => (Verdict::PoorlyPlaced, Some(same)),
        (None, other) => (Verdict::Background, other),
    }
}
