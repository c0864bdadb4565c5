//! The precision and recall that YOLO prints: interpolated on a grid, at the best mean F1.

use super::Ranking;
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::average_precision::interpolate;

pub const GRID: usize = 1000;
const WINDOW: usize = 101;

pub fn confidence(index: usize) -> f64 {
    if index == GRID - 1 { 1.0 } else { index as f64 * (1.0 / (GRID - 1) as f64) }
}

/// A prediction's score, and the hits and the counted predictions down to it.
pub type Knot = (f64, (f64, f64));

impl Ranking {
    /// The [`curve`] of each class that has truth.
    pub(super) fn printed_curves(
        &self,
        threshold: usize,
        workers: Workers,
    ) -> Result<Vec<Option<Vec<[f64; 3]>>>> {
        self.each_class(workers, |class, _| {
            let positives = class.positives(0);
            Ok((positives > 0)
                .then(|| curve(self.verdicts(class, threshold).map(narrowed), positives as f64)))
        })
    }
}

/// YOLO holds scores as float32.
fn narrowed((score, hit): (f64, bool)) -> (f64, bool) {
    (f64::from(score as f32), hit)
}

/// The knots next to a confidence of the grid, which are all that a class's curve depends on.
pub(super) fn near_the_grid(verdicts: impl Iterator<Item = (f64, bool)>) -> Vec<Knot> {
    let mut knots = knots(verdicts.map(narrowed)).peekable();
    let mut kept = Vec::from_iter(knots.peek().copied());
    for index in (0..GRID).rev() {
        let passed = std::iter::from_fn(|| knots.next_if(|knot| knot.0 >= confidence(index))).last();
        kept.extend(passed.into_iter().chain(passed.and(knots.peek().copied())));
    }
    kept.dedup();
    kept.shrink_to_fit();
    kept
}

/// The first place on the grid where the classes' mean F1 is highest.
pub fn best<C: AsRef<[[f64; 3]]>>(curves: impl IntoIterator<Item = C>, smooth: bool) -> usize {
    let (mut sums, mut counted) = (vec![0.0; GRID], 0.0);
    for curve in curves {
        sums.iter_mut().zip(curve.as_ref()).for_each(|(sum, point)| *sum += point[2]);
        counted += 1.0;
    }
    let mean: Vec<f64> = sums.into_iter().map(|sum| sum / counted).collect();
    // Each window is summed afresh: a running sum would disturb flat stretches and move the maximum.
    let window = |i: usize| {
        (i..i + WINDOW).map(|j| mean[j.saturating_sub(WINDOW / 2).min(GRID - 1)] * (1.0 / WINDOW as f64))
    };
    let values: Vec<f64> = if smooth { (0..GRID).map(|i| window(i).sum()).collect() } else { mean.clone() };
    (0..GRID).fold(0, |best, i| if values[i] > values[best] { i } else { best })
}

/// Precision, recall and F1 along the grid, from each score, falling, and whether it is a hit.
pub fn curve(verdicts: impl Iterator<Item = (f64, bool)>, positives: f64) -> Vec<[f64; 3]> {
    through(knots(verdicts), positives)
}

fn knots(verdicts: impl Iterator<Item = (f64, bool)>) -> impl Iterator<Item = Knot> {
    let mut counts = (0.0, 0.0);
    verdicts.map(move |(score, hit)| {
        counts = (counts.0 + f64::from(hit), counts.1 + 1.0);
        (score, counts)
    })
}

/// [`curve`], from knots in falling score.
pub fn through(knots: impl Iterator<Item = Knot>, positives: f64) -> Vec<[f64; 3]> {
    let mut knots = knots.map(|(score, counts)| (-score, counts)).peekable();
    let rates = |(hits, counted): (f64, f64)| [hits / counted, hits / positives];
    let mut curve = vec![[0.0; 3]; GRID];
    let mut last = None;
    for (index, point) in curve.iter_mut().enumerate().rev() {
        let x = -confidence(index);
        while let Some(knot) = knots.next_if(|knot| knot.0 <= x) {
            last = Some(knot);
        }
        let [precision, recall] = match (last, knots.peek()) {
            (None, None) => [0.0, 0.0],
            (None, Some(_)) => [1.0, 0.0],
            (Some((_, counts)), None) => rates(counts),
            (Some((x1, a)), Some(&(x2, b))) => {
                [0, 1].map(|i| interpolate(x, (x1, rates(a)[i]), (x2, rates(b)[i])))
            }
        };
        *point = [precision, recall, 2.0 * precision * recall / (precision + recall + 1e-16)];
    }
    curve
}
