//! The confusion matrix at many confidences at once, with examples of each cell, for the report's slider.
//!
//! Matching within a class goes by falling score, so one run serves every confidence. Only the pairs across
//! classes change, and they are settled for all stops together, each stop being one bit of a word.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::matches::{Match, MatchColumns, Member, Members, Verdict, judge};
use super::{Assigner, Assignment, ConfusionRule};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::matching::Candidate;
use crate::ranking::Ranking;
use crate::refuse;

/// A set of stops.
type Stops = u128;
const MAX_STOPS: usize = Stops::BITS as usize - 1;

/// A row for each stop at which a cell's count changes, ordered by cell and stop.
#[derive(Default)]
pub struct CountChanges {
    pub cell_true: Vec<i64>,
    pub cell_predicted: Vec<i64>,
    pub stop: Vec<i64>,
    /// The count from this stop on.
    pub count: Vec<i64>,
}

/// Members of cells, each over the stops from `first` to before `end`.
pub struct CellExamples {
    pub rows: MatchColumns,
    pub first: Vec<i32>,
    pub end: Vec<i32>,
    /// The best place, from 0, that each has among its cell's members at any stop.
    pub place: Vec<i32>,
}

/// One row of [`CellExamples`].
struct Example {
    row: Match,
    stops: Range<usize>,
    place: u8,
}

impl Example {
    /// The surest predictions come first, and the truths that are missed at most stops.
    fn merit(&self) -> f64 {
        if self.row.verdict == Verdict::Missed { self.stops.len() as f64 } else { self.row.subject.score }
    }
}

/// By cell and stop, how the count differs from that at the stop before.
type Steps = FxHashMap<([u32; 2], usize), i64>;

impl Ranking {
    /// `stops` are rising confidences. The examples are enough to give each cell its best `per_cell` at every
    /// stop.
    pub fn confusion_at_stops(
        &self,
        stops: &[f64],
        iou: f64,
        per_cell: u8,
        workers: Workers,
    ) -> Result<(CountChanges, CellExamples)> {
        if !(1..=MAX_STOPS).contains(&stops.len()) {
            refuse!(Argument, "give 1 to {MAX_STOPS} confidences");
        }
        let protocol = self.protocol.for_pairs(iou);
        let shares = self.each_share(workers, |share| {
            let mut assigner = Assigner::new(share.join, &protocol, ConfusionRule::Protocol, workers);
            let (mut members, mut examples, mut steps) = (Members::new(&share), Vec::new(), Steps::default());
            for image in share.images.clone() {
                assigner.within_classes(image, stops[0])?;
                members.load(image);
                list(&mut assigner, &members, stops, &mut examples)?;
            }
            for (cell, run) in examples.iter().filter_map(|example| Some((example.row.cell?, &example.stops)))
            {
                *steps.entry((cell, run.start)).or_default() += 1;
                *steps.entry((cell, run.end)).or_default() -= 1;
            }
            Ok((steps, best(examples, per_cell)))
        })?;
        let (steps, examples): (Vec<_>, Vec<_>) = shares.into_iter().unzip();
        let examples = best(examples.into_iter().flatten().collect(), per_cell);
        let examples = CellExamples {
            rows: examples.iter().map(|example| &example.row).collect(),
            first: examples.iter().map(|example| example.stops.start as i32).collect(),
            end: examples.iter().map(|example| example.stops.end as i32).collect(),
            place: examples.iter().map(|example| example.place.into()).collect(),
        };
        Ok((count_changes(steps, stops.len()), examples))
    }
}

/// Adds every member of a cell that one image has at any stop.
fn list(
    assigner: &mut Assigner,
    members: &Members,
    stops: &[f64],
    examples: &mut Vec<Example>,
) -> Result<()> {
    let &Members { image, background, .. } = members;
    let kept = |score: f64| -> Stops { (1 << stops.partition_point(|&stop| stop <= score)) - 1 };
    let mut add = |mut during: Stops, verdict, subject: Member, partner, cell| {
        let row = Match { image, verdict, subject, partner, cell: Some(cell) };
        while during != 0 {
            let start = during.trailing_zeros();
            let end = start + (during >> start).trailing_ones();
            examples.push(Example { row, stops: start as usize..end as usize, place: 0 });
            during &= Stops::MAX << end;
        }
    };
    // For each truth, the stops at which it has no pair, and the prediction that overlaps it most.
    let mut open: Vec<Stops> = (assigner.truths.iter())
        .map(|assignment| match *assignment {
            Assignment::Alone => kept(f64::INFINITY),
            Assignment::Paired(hit) => kept(f64::INFINITY) & !kept(members.prediction(hit as usize).score),
            _ => 0,
        })
        .collect();
    let mut closest: Vec<Option<(Member, f64)>> = vec![None; open.len()];
    let mut overlaps = Vec::new();

    for index in 0..assigner.predictions.len() {
        let (subject, assignment) = (members.prediction(index), assigner.predictions[index]);
        if !matches!(assignment, Assignment::Alone | Assignment::Paired(_)) {
            continue;
        }
        let nearest = assigner.overlaps(index, &mut overlaps)?;
        let mut alone = if assignment == Assignment::Alone { kept(subject.score) } else { 0 };
        for &Candidate { truth: number, iou } in &overlaps {
            let (at, other) = (number as usize, members.truth(number));
            if assignment == Assignment::Paired(number) {
                add(kept(subject.score), Verdict::Hit, subject, Some((other, iou)), [subject.class; 2]);
                closest[at] = Some((subject, iou));
            } else if assignment == Assignment::Alone && assigner.truths[at] == Assignment::Alone {
                closest[at] = closest[at].filter(|&(_, most)| most >= iou).or(Some((subject, iou)));
            }
            if other.class != subject.class && iou >= assigner.least {
                let paired = alone & open[at];
                add(paired, Verdict::WrongClass, subject, Some((other, iou)), [other.class, subject.class]);
                (alone, open[at]) = (alone & !paired, open[at] & !paired);
            }
        }
        let (verdict, partner) = judge(nearest, assigner.least);
        let partner = partner.map(|partner| (members.truth(partner.truth), partner.iou));
        add(alone, verdict, subject, partner, [background, subject.class]);
    }
    for (index, (open, partner)) in (0..).zip(open.into_iter().zip(closest)) {
        let truth = members.truth(index);
        add(open, Verdict::Missed, truth, partner, [truth.class, background]);
    }
    Ok(())
}

/// Sorts by cell and merit, and keeps those that are among a cell's best `per_cell` at some stop. Doing this
/// to each share first changes nothing, since whatever a share drops would be beaten in the whole too.
fn best(mut examples: Vec<Example>, per_cell: u8) -> Vec<Example> {
    examples.sort_by(|a, b| {
        (a.row.cell.cmp(&b.row.cell))
            .then(b.merit().total_cmp(&a.merit()))
            .then(a.row.image.cmp(&b.row.image))
    });
    let (mut cell, mut ahead) = (None, [0u8; MAX_STOPS]);
    examples.retain_mut(|example| {
        if std::mem::replace(&mut cell, example.row.cell) != example.row.cell {
            ahead.fill(0);
        }
        let ahead = &mut ahead[example.stops.clone()];
        example.place = ahead.iter().copied().min().unwrap_or(u8::MAX);
        ahead.iter_mut().for_each(|count| *count = count.saturating_add(1));
        example.place < per_cell
    });
    examples.shrink_to_fit();
    examples
}

fn count_changes(shares: Vec<Steps>, stops: usize) -> CountChanges {
    let mut steps: Vec<_> = shares.into_iter().flatten().collect();
    steps.sort_unstable();
    // Each cell's steps add up to 0, so the running count starts every cell afresh.
    let (mut count, mut changes) = (0, CountChanges::default());
    for same in steps.chunk_by(|a, b| a.0 == b.0) {
        let (([truth, predicted], stop), step) = (same[0].0, same.iter().map(|step| step.1).sum::<i64>());
        count += step;
        if step != 0 && stop < stops {
            changes.cell_true.push(truth.into());
            changes.cell_predicted.push(predicted.into());
            changes.stop.push(stop as i64);
            changes.count.push(count);
        }
    }
    changes
}
