//! Object keypoint similarity (OKS), in pycocotools' order of operations.

use super::mask::Fault;
use super::{larger, smaller};

/// A truth's unlabelled point is NaN.
pub type Point = [f64; 2];

/// Up to here, a squared distance is finite.
const MAX_COORDINATE: f64 = 1e15;

/// Replaces `points` with those of `values`: an x, a y and a visibility or score for each.
pub fn read(values: &[f64], truth: bool, points: &mut Vec<Point>) -> Fault<()> {
    let (triples, []) = values.as_chunks::<3>() else {
        return Err(format!("there are {} numbers; give x, y and visibility for each point", values.len()));
    };
    points.clear();
    for &[x, y, visibility] in triples {
        let counts = !truth || visibility > 0.0;
        if counts && !(x.abs() <= MAX_COORDINATE && y.abs() <= MAX_COORDINATE) {
            let number = points.len() + 1;
            return Err(format!(
                "point {number} is at [{x:?}, {y:?}]; give finite pixels, up to {MAX_COORDINATE:e}"
            ));
        }
        points.push(if counts { [x, y] } else { [f64::NAN; 2] });
    }
    Ok(())
}

pub fn labelled(point: &Point) -> bool {
    !point[0].is_nan()
}

/// Left, top, width and height of the labelled points; zeros if there are none.
pub fn extent(points: &[Point]) -> [f64; 4] {
    let corners =
        points.iter().filter(|point| labelled(point)).map(|&[x, y]| [x, y, x, y]).reduce(|a, b| {
            [smaller(a[0], b[0]), smaller(a[1], b[1]), larger(a[2], b[2]), larger(a[3], b[3])]
        });
    corners.map_or([0.0; 4], |[x1, y1, x2, y2]| [x1, y1, x2 - x1, y2 - y1])
}

/// A truth, as OKS sees it.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    pub points: &'a [Point],
    /// Left, top, width and height. With no labelled point, distances are to this box, tripled.
    pub bounds: [f64; 4],
    pub area: f64,
}

#[derive(Debug, Default)]
pub struct Oks {
    variances: Vec<f64>,
    terms: Vec<f64>,
}

impl Oks {
    pub fn reset(&mut self, sigmas: &[f64]) {
        self.variances.clear();
        self.variances.extend(sigmas.iter().map(|sigma| (sigma * 2.0) * (sigma * 2.0)));
    }

    /// The prediction has a point for each sigma. A similarity below `least` may be given as 0.
    pub fn similarity(&mut self, truth: Target, prediction: &[Point], least: f64) -> f64 {
        let scale = truth.area + f64::EPSILON;
        let exponent = |dx: f64, dy: f64, variance: f64| (dx * dx + dy * dy) / variance / scale / 2.0;
        let predicted = prediction.iter().zip(&self.variances);
        self.terms.clear();
        self.terms.extend(
            (truth.points.iter().zip(predicted.clone()))
                .filter(|(own, _)| labelled(own))
                .map(|(own, ([x, y], &variance))| exponent(x - own[0], y - own[1], variance)),
        );
        if self.terms.is_empty() {
            let [left, top, width, height] = truth.bounds;
            let outside = |value: f64, start: f64, length: f64| {
                larger(start - length - value, 0.0) + larger(value - (start + length * 2.0), 0.0)
            };
            self.terms.extend(predicted.map(|(&[x, y], &variance)| {
                exponent(outside(x, left, width), outside(y, top, height), variance)
            }));
        }
        let count = self.terms.len() as f64;
        // exp(-e) is at most 1 / (1 + e), which rules out most pairs at a fraction of the cost.
        if self.terms.iter().map(|e| 1.0 / (1.0 + e)).sum::<f64>() < 0.999 * least * count {
            return 0.0;
        }
        self.terms.iter_mut().for_each(|term| *term = (-*term).exp());
        pairwise_sum(&self.terms) / count
    }
}

/// Adds in NumPy's order: eight running sums, over halves of at most 128 values.
fn pairwise_sum(values: &[f64]) -> f64 {
    if values.len() > 128 {
        let (low, high) = values.split_at(values.len() / 16 * 8);
        return pairwise_sum(low) + pairwise_sum(high);
    }
    let (blocks, rest) = values.as_chunks::<8>();
    let [a, b, c, d, e, f, g, h] =
        blocks.iter().fold([0.0; 8], |sums, block| std::array::from_fn(|lane| sums[lane] + block[lane]));
    rest.iter().fold(((a + b) + (c + d)) + ((e + f) + (g + h)), |sum, value| sum + value)
}
