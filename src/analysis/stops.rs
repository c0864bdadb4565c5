//! The confusion matrix at many confidences at once, with examples of each cell, for the report's slider.
//!
//! Matching within a class goes by falling score, so one run serves every confidence. Only the pairs across
//! classes change, and they are settled for all stops together, each stop being one bit of a word.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::matches::{Member, judge};
use super::{Assigner, Assignment, ConfusionRule, Match, Share, Verdict};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::geometry::Arithmetic;
use crate::join::Scene;
use crate::matching::Candidate;
use crate::ranking::Ranking;
use crate::refuse;

type Stops = u128;
const MAX_STOPS: usize = Stops::BITS as usize - 1;

/// A member of a cell over a run of stops.
pub struct Example {
    pub row: Match,
    pub stops: Range<usize>,
    /// The best place, from 0, that it has among its cell's members at any stop.
    pub place: u8,
}

impl Example {
    /// The surest predictions come first, and the truths that are missed at most stops.
    fn merit(&self) -> f64 {
        if self.row.verdict == Verdict::Missed { self.stops.len() as f64 } else { self.row.own.score }
    }
}

/// By cell and stop, how the count differs from that at the stop before.
type Steps = FxHashMap<([u32; 2], usize), i64>;

impl Ranking {
    /// `stops` are rising confidences. Returns `[true, predicted, stop, count]` wherever a count changes, in
    /// order, and enough examples that each cell has its best `per_cell` at every stop.
    pub fn confusion_at_stops(
        &self,
        stops: &[f64],
        iou: f64,
        per_cell: u8,
        workers: Workers,
    ) -> Result<(Vec<[i64; 4]>, Vec<Example>)> {
        if !(1..=MAX_STOPS).contains(&stops.len()) {
            refuse!(Argument, "give 1 to {MAX_STOPS} confidences");
        }
        let protocol = self.protocol.for_pairs(iou);
        let shares = self.each_share(workers, |share| {
            let mut assigner = Assigner::new(share.join, &protocol, ConfusionRule::Protocol, workers);
            let (mut given, mut members, mut steps) = (Scene::default(), Vec::new(), Steps::default());
            for image in share.images.clone() {
                assigner.within_classes(image, stops[0])?;
                share.join.load(image, Arithmetic::Voc, &mut given);
                let background = self.classes.len() as u32;
                list(&mut assigner, &share, image, &given, stops, background, &mut members)?;
            }
            for (cell, run) in members.iter().filter_map(|member| Some((member.row.cell?, &member.stops))) {
                *steps.entry((cell, run.start)).or_default() += 1;
                *steps.entry((cell, run.end)).or_default() -= 1;
            }
            Ok((steps, best(members, per_cell)))
        })?;
        let (steps, examples): (Vec<_>, Vec<_>) = shares.into_iter().unzip();
        Ok((counts(steps, stops.len()), best(examples.into_iter().flatten().collect(), per_cell)))
    }
}

fn list(
    assigner: &mut Assigner,
    share: &Share,
    image: usize,
    given: &Scene,
    stops: &[f64],
    background: u32,
    members: &mut Vec<Example>,
) -> Result<()> {
    let kept = |score: f64| -> Stops { (1 << stops.partition_point(|&stop| stop <= score)) - 1 };
    let member = share.member(image);
    let truth = |index: usize| member(&given.truths[index], f64::NAN);
    let prediction = |index: usize| member(&given.predictions[index], given.predictions[index].score);
    let mut add = |mut during: Stops, verdict, own: Member, partner, cell| {
        let row = Match { image: share.image_numbers[image], verdict, own, partner, cell: Some(cell) };
        while during != 0 {
            let start = during.trailing_zeros();
            let end = start + (during >> start).trailing_ones();
            members.push(Example { row, stops: start as usize..end as usize, place: 0 });
            during &= Stops::MAX << end;
        }
    };
    // For each truth, the stops at which it has no pair, and the prediction that overlaps it most.
    let mut open: Vec<Stops> = (assigner.truths.iter())
        .map(|assignment| match *assignment {
            Assignment::Alone => kept(f64::INFINITY),
            Assignment::Paired(hit) => kept(f64::INFINITY) & !kept(prediction(hit as usize).score),
            _ => 0,
        })
        .collect();
    let mut closest: Vec<Option<(Member, f64)>> = vec![None; open.len()];
    let mut overlaps = Vec::new();

    for index in 0..assigner.predictions.len() {
        let (own, assignment) = (prediction(index), assigner.predictions[index]);
        if !matches!(assignment, Assignment::Alone | Assignment::Paired(_)) {
            continue;
        }
        let nearest = assigner.overlaps(index, &mut overlaps)?;
        let mut alone = if assignment == Assignment::Alone { kept(own.score) } else { 0 };
        for &Candidate { truth: number, iou } in &overlaps {
            let (at, other) = (number as usize, truth(number as usize));
            if assignment == Assignment::Paired(number) {
                add(kept(own.score), Verdict::Hit, own, Some((other, iou)), [own.class; 2]);
                closest[at] = Some((own, iou));
            } else if assignment == Assignment::Alone && assigner.truths[at] == Assignment::Alone {
                closest[at] = closest[at].filter(|&(_, most)| most >= iou).or(Some((own, iou)));
            }
            if other.class != own.class && iou >= assigner.least {
                let paired = alone & open[at];
                add(paired, Verdict::WrongClass, own, Some((other, iou)), [other.class, own.class]);
                (alone, open[at]) = (alone & !paired, open[at] & !paired);
            }
        }
        let (verdict, partner) = judge(nearest, assigner.least);
        let partner = partner.map(|partner| (truth(partner.truth as usize), partner.iou));
        add(alone, verdict, own, partner, [background, own.class]);
    }
    for (index, (open, partner)) in open.into_iter().zip(closest).enumerate() {
        add(open, Verdict::Missed, truth(index), partner, [truth(index).class, background]);
    }
    Ok(())
}

/// By cell and merit. Thinning the shares first changes nothing, since what one drops is beaten anyway.
fn best(mut members: Vec<Example>, per_cell: u8) -> Vec<Example> {
    members.sort_by(|a, b| {
        (a.row.cell.cmp(&b.row.cell))
            .then(b.merit().total_cmp(&a.merit()))
            .then(a.row.image.cmp(&b.row.image))
    });
    let (mut cell, mut ahead) = (None, [0u8; MAX_STOPS]);
    members.retain_mut(|member| {
        if std::mem::replace(&mut cell, member.row.cell) != member.row.cell {
            ahead.fill(0);
        }
        let ahead = &mut ahead[member.stops.clone()];
        member.place = ahead.iter().copied().min().unwrap_or(u8::MAX);
        ahead.iter_mut().for_each(|count| *count = count.saturating_add(1));
        member.place < per_cell
    });
    members.shrink_to_fit();
    members
}

fn counts(shares: Vec<Steps>, stops: usize) -> Vec<[i64; 4]> {
    let mut steps: Vec<_> = shares.into_iter().flatten().collect();
    steps.sort_unstable();
    // Each cell's steps add up to 0, so the running count starts every cell afresh.
    let (mut count, mut changes) = (0, Vec::new());
    for same in steps.chunk_by(|a, b| a.0 == b.0) {
        let (([truth, predicted], stop), step) = (same[0].0, same.iter().map(|step| step.1).sum::<i64>());
        count += step;
        if step != 0 && stop < stops {
            changes.push([truth.into(), predicted.into(), stop as i64, count]);
        }
    }
    changes
}
