//! The confusion matrix at many confidences at once, with examples of each cell, for the report's slider.
//!
//! Matching within a class goes by falling score, so one run serves every confidence. Only the pairs across
//! classes change, and they are settled for all stops together, each stop being one bit of a word.

use std::ops::Range;
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::matches::{Match, MatchColumns, Member, Members, Verdict, judge};
use super::{Assigner, Assignment, ConfusionRule};
use crate::base::error::Result;
use crate::base::order::falling;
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
#[derive(Clone)]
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
type Steps = FxHashMap<([u32; 2], u32), i64>;

/// What one thread has found so far.
struct Findings<'a> {
    stops: &'a [f64],
    per_cell: u8,
    steps: Steps,
    /// The steps of the background's row, by class and stop. They are most of all, so they are not hashed.
    background: Vec<[i64; MAX_STOPS + 1]>,
    examples: Vec<Example>,
    /// How many examples were left when they were last sifted.
    sifted: usize,
    /// For each class, a score below which a prediction on the background is outdone at every stop. Most
    /// predictions are such, and are only counted.
    floors: Vec<f64>,
}

impl Findings<'_> {
    /// The stops that keep a score.
    fn kept(&self, score: f64) -> Stops {
        (1 << self.stops.partition_point(|&stop| stop <= score)) - 1
    }

    /// Notes a member of a cell at some stops. Its `row` is asked for only if it may be an example.
    #[inline]
    fn add(&mut self, mut during: Stops, cell: [u32; 2], score: f64, row: impl Fn() -> Match) {
        let (is_background, class) = (cell[0] as usize == self.floors.len(), cell[1] as usize);
        let is_outdone = is_background && score < self.floors[class];
        while during != 0 {
            let start = during.trailing_zeros();
            let end = start + (during >> start).trailing_ones();
            for (stop, step) in [(start, 1), (end, -1)] {
                if is_background {
                    self.background[class][stop as usize] += step;
                } else {
                    *self.steps.entry((cell, stop)).or_default() += step;
                }
            }
            if !is_outdone {
                self.examples.push(Example { row: row(), stops: start as usize..end as usize, place: 0 });
            }
            during &= Stops::MAX << end;
        }
    }

    /// All steps, and the examples.
    fn finish(mut self) -> (Steps, Vec<Example>) {
        let background = self.floors.len() as u32;
        for (class, steps) in (0..).zip(self.background) {
            let steps = (0..).zip(steps).filter(|&(_, step)| step != 0);
            self.steps.extend(steps.map(|(stop, step)| (([background, class], stop), step)));
        }
        (self.steps, self.examples)
    }

    /// Keeps the best examples, once their number has doubled.
    fn sift(&mut self) {
        if self.examples.len() <= 2 * self.sifted {
            return;
        }
        self.examples = best(&self.examples, self.per_cell);
        self.sifted = self.examples.len();
        for members in self.examples.chunk_by(|a, b| a.row.cell == b.row.cell) {
            let Some([truth, class]) = members[0].row.cell else { continue };
            // One that is a member at every stop that keeps it outdoes a lower score wherever that is kept.
            let steady = |example: &&Example| {
                example.stops == (0..self.kept(example.row.subject.score).count_ones() as usize)
            };
            let last = members.iter().filter(steady).nth(usize::from(self.per_cell).saturating_sub(1));
            if let Some(last) = last.filter(|_| truth as usize == self.floors.len()) {
                self.floors[class as usize] = last.row.subject.score;
            }
        }
    }
}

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
        // A share goes on from the findings of any earlier one that is done.
        let idle: Mutex<Vec<Findings>> = Mutex::default();
        let idle = || idle.lock().expect("no thread panics with the lock");
        self.each_share(workers, |share| {
            let earlier = idle().pop();
            let mut findings = earlier.unwrap_or_else(|| {
                let floors = vec![f64::NEG_INFINITY; share.background as usize];
                let background = vec![[0; MAX_STOPS + 1]; floors.len()];
                Findings {
                    stops,
                    per_cell,
                    steps: Steps::default(),
                    background,
                    examples: Vec::new(),
                    sifted: 0,
                    floors,
                }
            });
            let mut assigner = Assigner::new(share.join, &protocol, ConfusionRule::Protocol, workers);
            let mut members = Members::new(&share);
            for image in share.images.clone() {
                assigner.within_classes(image, stops[0])?;
                members.load(image);
                list(&mut assigner, &members, &mut findings)?;
            }
            findings.sift();
            idle().push(findings);
            Ok(())
        })?;
        let (steps, examples): (Vec<_>, Vec<_>) = idle().drain(..).map(Findings::finish).unzip();
        let examples = best(&examples.concat(), per_cell);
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
fn list(assigner: &mut Assigner, members: &Members, findings: &mut Findings) -> Result<()> {
    let &Members { image, background, .. } = members;
    let row = |verdict, subject, partner, cell| Match { image, verdict, subject, partner, cell: Some(cell) };
    let all = findings.kept(f64::INFINITY);
    // For each truth, the stops at which it has no pair, and the prediction that overlaps it most.
    let mut open: Vec<Stops> = (assigner.truths.iter())
        .map(|assignment| match *assignment {
            Assignment::Alone => all,
            Assignment::Paired(hit) => all & !findings.kept(members.prediction(hit as usize).score),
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
        let (score, kept) = (subject.score, findings.kept(subject.score));
        let mut alone = if assignment == Assignment::Alone { kept } else { 0 };
        for &Candidate { truth: number, iou } in &overlaps {
            let (at, other) = (number as usize, members.truth(number));
            if assignment == Assignment::Paired(number) {
                let cell = [subject.class; 2];
                findings.add(kept, cell, score, || row(Verdict::Hit, subject, Some((other, iou)), cell));
                closest[at] = Some((subject, iou));
            } else if assignment == Assignment::Alone && assigner.truths[at] == Assignment::Alone {
                closest[at] = closest[at].filter(|&(_, most)| most >= iou).or(Some((subject, iou)));
            }
            if other.class != subject.class && iou >= assigner.least {
                let (paired, cell) = (alone & open[at], [other.class, subject.class]);
                findings
                    .add(paired, cell, score, || row(Verdict::WrongClass, subject, Some((other, iou)), cell));
                (alone, open[at]) = (alone & !paired, open[at] & !paired);
            }
        }
        let cell = [background, subject.class];
        findings.add(alone, cell, score, || {
            let (verdict, partner) = judge(nearest, assigner.least);
            row(verdict, subject, partner.map(|partner| (members.truth(partner.truth), partner.iou)), cell)
        });
    }
    for (index, (open, partner)) in (0..).zip(open.into_iter().zip(closest)) {
        let truth = members.truth(index);
        let cell = [truth.class, background];
        findings.add(open, cell, truth.score, || row(Verdict::Missed, truth, partner, cell));
    }
    Ok(())
}

/// Those that are among a cell's best `per_cell` at some stop, by cell and merit. Doing this to a part first
/// changes nothing, since whatever a part drops would be beaten in the whole too.
fn best(examples: &[Example], per_cell: u8) -> Vec<Example> {
    // Examples are large, so only their keys are sorted.
    let key = |(index, example): (usize, &Example)| {
        let cell = example.row.cell.map_or(0, |[truth, class]| u64::from(truth) << 32 | u64::from(class));
        (u128::from(cell) << 64 | u128::from(falling(example.merit())), example.row.image, index)
    };
    let mut order: Vec<_> = examples.iter().enumerate().map(key).collect();
    order.sort_unstable();
    let (mut cell, mut ahead) = (None, [0u8; MAX_STOPS]);
    let placed = order.into_iter().filter_map(|(.., index)| {
        let example = &examples[index];
        if std::mem::replace(&mut cell, example.row.cell) != example.row.cell {
            ahead.fill(0);
        }
        let ahead = &mut ahead[example.stops.clone()];
        let place = ahead.iter().fold(u8::MAX, |least, &count| least.min(count));
        ahead.iter_mut().for_each(|count| *count = count.saturating_add(1));
        (place < per_cell).then(|| Example { place, ..example.clone() })
    });
    placed.collect()
}

fn count_changes(shares: Vec<Steps>, stops: usize) -> CountChanges {
    let mut steps: Vec<_> = shares.into_iter().flatten().collect();
    steps.sort_unstable();
    // Each cell's steps add up to 0, so the running count starts every cell afresh.
    let (mut count, mut changes) = (0, CountChanges::default());
    for same in steps.chunk_by(|a, b| a.0 == b.0) {
        let (([truth, predicted], stop), step) = (same[0].0, same.iter().map(|step| step.1).sum::<i64>());
        count += step;
        if step != 0 && (stop as usize) < stops {
            changes.cell_true.push(truth.into());
            changes.cell_predicted.push(predicted.into());
            changes.stop.push(stop.into());
            changes.count.push(count);
        }
    }
    changes
}
