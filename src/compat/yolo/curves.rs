//! Each class's AP and curves, from hits that were found earlier.

use crate::base::error::Result;
use crate::base::order::by_falling_score;
use crate::base::parallel::Workers;
use crate::curves::average_precision::{
    Hits, Integration, PrLine, fewest, hundredths, interpolate, trapezoids,
};
use crate::ranking::printed::{self, GRID};
use crate::refuse;

/// Predictions worth a thread's start.
const GRAIN: usize = 1 << 14;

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
pub struct RunHits<'a> {
    /// `[prediction, threshold]`, not zero for a hit.
    pub hits: &'a [u8],
    pub thresholds: usize,
    pub scores: &'a [f64],
    pub labels: &'a [f64],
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

impl RunHits<'_> {
    /// `classes` are ascending labels, each with its number of truths. Other labels are left out.
    pub fn curves(
        &self,
        classes: &[(f64, u64)],
        method: Integration,
        workers: Workers,
    ) -> Result<Vec<ClassCurves>> {
        if u32::try_from(self.scores.len()).is_err() {
            refuse!(Limit, "there are more than 2^32 predictions, which is the limit");
        }
        let mut members = vec![Vec::new(); classes.len()];
        for (row, (&label, &score)) in self.labels.iter().zip(self.scores).enumerate() {
            let class = classes.partition_point(|class| class.0 < label);
            if classes.get(class).is_some_and(|class| class.0 == label) {
                let hits = &self.hits[row * self.thresholds..][..self.thresholds];
                // Most predictions hit nothing, and their row need not be fetched again.
                members[class].push((score, hits.iter().any(|&hit| hit != 0).then_some(row as u32)));
            }
        }
        let sizes: Vec<usize> = members.iter().map(Vec::len).collect();
        workers.map_uneven(&sizes, GRAIN, |class, workers| {
            let ranked = by_falling_score(&[&members[class]], |member| member.0, |_| 0, workers)?;
            self.of_class(&ranked, classes[class], method)
        })
    }

    fn of_class(
        &self,
        ranked: &[(f64, Option<u32>)],
        (label, positives): (f64, u64),
        method: Integration,
    ) -> Result<ClassCurves> {
        let hit = |row: u32, threshold: usize| self.hits[row as usize * self.thresholds + threshold] != 0;
        let mut positions = vec![Vec::new(); self.thresholds];
        for (row, position) in ranked.iter().zip(1..).filter_map(|(member, at)| Some((member.1?, at))) {
            (0..self.thresholds).filter(|&t| hit(row, t)).for_each(|t| positions[t].push(position));
        }
        if positions.iter().any(|hits| hits.len() as u64 > positives) {
            refuse!(
                Argument,
                "class {label} has more hits than its {positives} truth(s); give every image's truths"
            );
        }
        let counted = ranked.len() as u32;
        let hits = |threshold: usize| Hits { positions: &positions[threshold], counted, positives };
        let verdicts = ranked.iter().map(|&(score, row)| (score, row.is_some_and(|row| hit(row, 0))));
        // YOLO samples recall on the same grid as confidence.
        let recalls: [f64; GRID] = std::array::from_fn(printed::confidence);
        Ok(ClassCurves {
            ap: (0..self.thresholds).map(|threshold| hits(threshold).average_precision(method)).collect(),
            rates: printed::curve(verdicts, positives as f64),
            envelope: hits(0).interpolated(&recalls, &recalls.map(|x| fewest(x, positives, f64::gt)), method),
            line: hits(0).line(method),
        })
    }
}
