//! OKS as Ultralytics works it out: in single precision, and scaled by a share of the true box.

use super::Keypoint;
use crate::geometry::{Operand, scaled};

/// How much of its box a person is taken to fill.
const BOX_SHARE: f32 = 0.53;
const EPSILON: f32 = 1e-7;

/// What a point's squared distance is divided by.
#[inline]
fn spread(sigma: f32, area: f32) -> f32 {
    (2.0 * sigma) * (2.0 * sigma) * (area + EPSILON) * 2.0
}

/// One point's part of the OKS. The exponential is taken in double precision, so that every platform's
/// library rounds it to the same number.
#[inline]
fn term(squared_distance: f32, spread: f32) -> f32 {
    f64::from(-(squared_distance / spread)).exp() as f32
}

/// The OKS of the labelled points' terms, which is 0 if there are none.
#[inline]
fn mean(terms: impl Iterator<Item = f32>) -> f32 {
    let (sum, count) = terms.fold((0.0, 0.0), |(sum, count), term| (sum + f64::from(term), count + 1.0));
    sum as f32 / (count + EPSILON)
}

/// Compares the objects of one image. Each is turned into pixels once, when a pair first needs it.
#[derive(Debug, Default)]
pub(super) struct YoloOks {
    sigmas: Vec<f32>,
    /// Whether true points came with no visibility, so that a negative coordinate marks an unlabelled one.
    true_pairs: bool,
    /// By shape number: where its columns begin.
    starts: Vec<Option<usize>>,
    /// Each object's x of every point, then its y, and for a truth its spreads. An unlabelled x is NaN.
    columns: Vec<f32>,
}

impl YoloOks {
    pub(super) fn reset(&mut self, sigmas: &[f64], true_pairs: bool) {
        self.sigmas.clear();
        self.sigmas.extend(sigmas.iter().map(|&sigma| sigma as f32));
        self.true_pairs = true_pairs;
        self.starts.clear();
        self.columns.clear();
    }

    /// A similarity below `least` may be given as 0.
    #[inline]
    pub(super) fn similarity(&mut self, points: [&[Keypoint]; 2], objects: [&Operand; 2], least: f64) -> f64 {
        let pairs = self.distances(points, objects);
        // A mean reaches `least` only if one of its terms does, and exp(-e) is at most 1 / (1 + e).
        let least = 0.999 * least as f32;
        let could_reach =
            |(squared, spread): (f32, f32)| u32::from(least * squared <= (1.0 - least) * spread);
        if pairs.clone().map(could_reach).sum::<u32>() == 0 {
            return 0.0;
        }
        mean(pairs.filter(|(squared, _)| !squared.is_nan()).map(|(squared, spread)| term(squared, spread)))
            .into()
    }

    /// Each point's term, or NaN if it is not labelled.
    pub(super) fn terms(
        &mut self,
        points: [&[Keypoint]; 2],
        objects: [&Operand; 2],
    ) -> impl Iterator<Item = f64> {
        self.distances(points, objects).map(|(squared, spread)| term(squared, spread).into())
    }

    /// Each point's squared distance, which is NaN if it is not labelled, and its spread.
    #[inline]
    fn distances(
        &mut self,
        points: [&[Keypoint]; 2],
        objects: [&Operand; 2],
    ) -> impl Iterator<Item = (f32, f32)> + Clone + use<'_> {
        let starts = [self.load(points[0], objects[0], true), self.load(points[1], objects[1], false)];
        // A truth has a point for each sigma, or none.
        let count = points[0].len();
        let column = |side: usize, column: usize| &self.columns[starts[side] + column * count..][..count];
        let (true_x, true_y, spreads) = (column(0, 0), column(0, 1), column(0, 2));
        let (x, y) = (column(1, 0), column(1, 1));
        (0..count).map(move |i| ((true_x[i] - x[i]).powi(2) + (true_y[i] - y[i]).powi(2), spreads[i]))
    }

    #[inline]
    fn load(&mut self, points: &[Keypoint], object: &Operand, truth: bool) -> usize {
        if let Some(&Some(start)) = self.starts.get(object.number) {
            return start;
        }
        let (start, marks_negatives) = (self.columns.len(), truth && self.true_pairs);
        self.starts.resize(self.starts.len().max(object.number + 1), None);
        self.starts[object.number] = Some(start);
        let pixels = points.iter().map(|&point| scaled(point, object.scale));
        let across =
            |[x, y]: Keypoint| if marks_negatives && (x < 0.0 || y < 0.0) { f32::NAN } else { x as f32 };
        self.columns.extend(pixels.clone().map(across));
        self.columns.extend(pixels.map(|[_, y]| y as f32));
        if truth {
            let [x1, y1, x2, y2] = object.rect.corners.map(|edge| edge as f32);
            // The share of the box stands for the object's own area, so a truth with no box uses that.
            let area = if object.boxed { (x2 - x1) * (y2 - y1) * BOX_SHARE } else { object.area as f32 };
            self.columns.extend(self.sigmas.iter().map(|&sigma| spread(sigma, area)));
        }
        start
    }
}
