//! The precision and recall that YOLO prints: interpolated on a grid, at the best mean F1.

use super::{RankedClass, Ranking};
use crate::average_precision::interpolate;
use crate::error::Result;
use crate::parallel::Workers;

const GRID: usize = 1000;
const WINDOW: usize = 101;

#[derive(Debug)]
pub struct Printed {
    pub confidence: f64,
    /// Precision, recall and F1 of each class; NaN where it has no truth.
    pub classes: Vec<[f64; 3]>,
}

fn confidence(index: usize) -> f64 {
    if index == GRID - 1 { 1.0 } else { index as f64 * (1.0 / (GRID - 1) as f64) }
}

impl Ranking {
    pub fn printed(&self, threshold: usize, smooth: bool, workers: Workers) -> Result<Printed> {
        let curves = self.each_class(workers, |class, _| Ok(self.printed_curve(class, threshold)))?;
        let counted = curves.iter().flatten().count() as f64;
        let mean: Vec<f64> = (0..GRID)
            .map(|i| curves.iter().flatten().map(|curve| curve[i][2]).sum::<f64>() / counted)
            .collect();
        // Each window is summed afresh: a running sum would disturb flat stretches and move the maximum.
        let window = |i: usize| {
            (i..i + WINDOW).map(|j| mean[j.saturating_sub(WINDOW / 2).min(GRID - 1)] * (1.0 / WINDOW as f64))
        };
        let values: Vec<f64> =
            if smooth { (0..GRID).map(|i| window(i).sum()).collect() } else { mean.clone() };
        let best = (0..GRID).fold(0, |best, i| if values[i] > values[best] { i } else { best });
        Ok(Printed {
            confidence: if counted > 0.0 { confidence(best) } else { f64::NAN },
            classes: curves
                .iter()
                .map(|curve| curve.as_ref().map_or([f64::NAN; 3], |curve| curve[best]))
                .collect(),
        })
    }

    fn printed_curve(&self, class: &RankedClass, threshold: usize) -> Option<Vec<[f64; 3]>> {
        let positives = Some(class.positives(0) as f64).filter(|&positives| positives > 0.0)?;
        let mut counts = (0.0, 0.0);
        let mut knots = (self.verdicts(class, threshold))
            .map(|(score, hit)| {
                counts = (counts.0 + f64::from(hit), counts.1 + 1.0);
                (-f64::from(score as f32), counts)
            })
            .peekable();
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
        Some(curve)
    }
}
