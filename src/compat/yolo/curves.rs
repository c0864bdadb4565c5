//! Each class's AP and curves, from hits that were found earlier.

use super::image::Width;
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::order::by_falling_score;
use crate::base::parallel::Workers;
use crate::curves::average_precision::{
    Grid, Hits, Integration, PrLine, fewest, hundredths, interpolate, trapezoids,
};
use crate::ranking::printed::{self, GRID};
use crate::refuse;

/// Predictions worth a thread's start.
const GRAIN: usize = 1 << 14;
/// Whole labels below this find their class in a table, and the others by a search.
const TABLE: usize = 1 << 12;
/// Rows that are fetched before any is used, so that their waits for memory overlap.
const BLOCK: usize = 1 << 10;
/// In place of the row of a prediction that hits nothing.
const NO_HIT: u32 = u32::MAX;

/// The envelope that YOLO's `compute_ap` interpolates, from recall 0 to recall 1. Its caller gives the points
/// of the curve, and not the hits behind them.
pub struct Knots {
    pub recall: Vec<f64>,
    pub precision: Vec<f64>,
}

impl Knots {
    /// `points` are recall, which never falls, and precision. Any method but Ramp ends with a drop.
    pub fn new(points: impl Iterator<Item = (f64, f64)>, method: Integration) -> Self {
        let (mut recall, mut precision) = (vec![0.0], vec![1.0]);
        for (x, y) in points {
            recall.push(x);
            precision.push(y);
        }
        if method != Integration::Ramp {
            recall.push(recall[1..].last().copied().unwrap_or(1.0));
        }
        recall.push(1.0);
        precision.resize(recall.len(), 0.0);
        for index in (1..precision.len()).rev() {
            precision[index - 1] = precision[index - 1].max(precision[index]);
        }
        Self { recall, precision }
    }

    fn at(&self, x: f64) -> f64 {
        let knot = |index: usize| (self.recall[index], self.precision[index]);
        match self.recall.partition_point(|&recall| recall <= x).max(1) {
            after if after == self.recall.len() => knot(after - 1).1,
            after => interpolate(x, knot(after - 1), knot(after)),
        }
    }

    pub fn average_precision(&self) -> f64 {
        trapezoids(hundredths().map(|recall| self.at(recall)))
    }
}

/// The predictions of all images, and whether each is a hit.
pub struct RunHits<'a, W> {
    /// `[prediction, threshold]`, not zero for a hit.
    pub hits: &'a [u8],
    pub thresholds: usize,
    pub scores: &'a [W],
    pub labels: &'a [W],
    /// Every row, by falling score, if the caller has its own way to rank equal scores.
    pub order: Option<&'a [isize]>,
}

/// A class's AP at each threshold and, at the first threshold, its curves on YOLO's grid.
pub struct ClassCurves {
    pub ap: Vec<f64>,
    /// Precision, recall and F1 by confidence.
    pub rates: Vec<[f64; 3]>,
    /// The best precision by recall.
    pub envelope: [f64; GRID],
    pub line: PrLine,
}

/// Rows usually have ten thresholds, which two words cover.
#[inline]
fn has_hit(row: &[u8]) -> bool {
    match (row.first_chunk(), row.last_chunk()) {
        (Some(&first), Some(&last)) if row.len() <= 16 => {
            u64::from_ne_bytes(first) | u64::from_ne_bytes(last) != 0
        }
        _ => row.iter().any(|&hit| hit != 0),
    }
}

impl<W: Width> RunHits<'_, W> {
    /// `classes` are ascending labels, each with its number of truths. Other labels are left out.
    pub fn curves(
        &self,
        classes: &[(f64, u64)],
        method: Integration,
        workers: Workers,
    ) -> Result<Vec<ClassCurves>> {
        if u32::try_from(self.scores.len().max(2 * classes.len())).is_err() {
            refuse!(Limit, "there are more than 2^32 predictions or 2^31 classes, which is the limit");
        }
        // Each class has its curves, and the caller lays them all out again as tables.
        room::<[f64; 4]>([2, GRID, classes.len()])?;
        let members = self.by_class(classes, workers)?;
        let sizes: Vec<usize> = members.iter().map(Vec::len).collect();
        workers.map_uneven(&sizes, GRAIN, |class, workers| {
            if self.order.is_some() {
                return self.of_class(&members[class], classes[class], method);
            }
            let ranked = by_falling_score(&[&members[class]], |member| member.0.into(), |_| 0, workers)?;
            self.of_class(&ranked, classes[class], method)
        })
    }

    /// The score and the row of each class's predictions. Most hit nothing, and their rows are not read again.
    fn by_class(&self, classes: &[(f64, u64)], workers: Workers) -> Result<Vec<Vec<(W, u32)>>> {
        let search = |label: f64| {
            let class = classes.partition_point(|class| class.0 < label);
            if classes.get(class).is_some_and(|class| class.0 == label) { class } else { classes.len() }
        };
        let listed = classes.last().map_or(0, |last| (last.0 as usize).min(TABLE - 1) + 1);
        let table: Vec<usize> = (0..listed).map(|label| search(label as f64)).collect();

        // A row's class and whether it hits share a word, since `order` visits the rows at random.
        let (mut sizes, mut codes) = (vec![0; classes.len() + 1], Vec::with_capacity(self.labels.len()));
        codes.extend(self.labels.iter().zip(self.hits.chunks_exact(self.thresholds)).map(
            |(&label, hits)| {
                let label: f64 = label.into();
                let class = match table.get(label as i32 as usize) {
                    Some(&class) if f64::from(label as i32) == label => class,
                    _ => search(label),
                };
                sizes[class] += 1;
                (class as u32) << 1 | u32::from(has_hit(hits))
            },
        ));
        let mut members: Vec<_> =
            sizes[..classes.len()].iter().map(|&size| Vec::with_capacity(size)).collect();
        let mut block = Vec::with_capacity(BLOCK);
        for start in (0..codes.len()).step_by(BLOCK) {
            workers.check()?;
            let places = start..codes.len().min(start + BLOCK);
            let fetch = |row: usize| (self.scores[row], row as u32, codes[row]);
            match self.order {
                Some(order) => block.extend(order[places].iter().map(|&row| fetch(row as usize))),
                None => block.extend(places.map(fetch)),
            }
            for (score, row, code) in block.drain(..) {
                if let Some(class) = members.get_mut(code as usize >> 1) {
                    class.push((score, if code & 1 == 1 { row } else { NO_HIT }));
                }
            }
        }
        Ok(members)
    }

    fn of_class(
        &self,
        ranked: &[(W, u32)],
        (label, positives): (f64, u64),
        method: Integration,
    ) -> Result<ClassCurves> {
        let mut positions = vec![Vec::new(); self.thresholds];
        for (&(_, row), position) in ranked.iter().zip(1..).filter(|(member, _)| member.1 != NO_HIT) {
            let hits = positions.iter_mut().zip(&self.hits[row as usize * self.thresholds..]);
            hits.filter(|(_, hit)| **hit != 0).for_each(|(positions, _)| positions.push(position));
        }
        if positions.iter().any(|hits| hits.len() as u64 > positives) {
            refuse!(
                Argument,
                "class {label} has more hits than its {positives} truth(s); give every image's truths"
            );
        }
        let counted = ranked.len() as u32;
        let hits = |threshold: usize| Hits { positions: &positions[threshold], counted, positives };
        let is_hit = |row: u32| row != NO_HIT && self.hits[row as usize * self.thresholds] != 0;
        let verdicts = ranked.iter().map(|&(score, row)| (score.into(), is_hit(row)));
        let grid = Grid::new(method, positives);
        // YOLO samples recall on the same grid as confidence.
        let recalls: [f64; GRID] = std::array::from_fn(printed::confidence);
        Ok(ClassCurves {
            ap: (0..self.thresholds).map(|threshold| hits(threshold).integrate(&grid)).collect(),
            rates: printed::curve(verdicts, positives as f64),
            envelope: hits(0).interpolated(&recalls, &recalls.map(|x| fewest(x, positives, f64::gt)), method),
            line: hits(0).line(method),
        })
    }
}
