//! The area under a precision-recall curve, in each evaluator's way.

crate::named! {
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub enum Integration {
        /// The envelope's mean at 11 recalls: VOC 2007.
        ElevenPoint = "11-point",
        /// The same, at the recalls i × 0.1, three of which exceed their decimals: DOTA.
        ElevenProducts = "11-products",
        /// The envelope's exact area: VOC 2010 onward.
        AllPoint = "all-point",
        /// The envelope's mean at 101 recalls: COCO.
        HundredOnePoint = "101-point",
        /// Trapezoids, ending in a straight line to precision 0 at recall 1: YOLOv5.
        Ramp = "ramp",
        /// Trapezoids, falling to 0 at the last recall reached: Ultralytics.
        Drop = "drop",
    }
}

impl Integration {
    /// If AP is the mean of the envelope's samples: how many, and what is added to the number of predictions.
    pub fn samples(self) -> Option<(usize, f64)> {
        match self {
            Self::ElevenPoint | Self::ElevenProducts => Some((11, 0.0)),
            Self::HundredOnePoint => Some((101, f64::EPSILON)),
            Self::AllPoint | Self::Ramp | Self::Drop => None,
        }
    }
}

/// MATLAB builds 0:0.1:1 from both ends, which leaves only the fourth value above its decimal.
const DEVKIT_RECALLS: [f64; 11] = [0.0, 0.1, 0.2, 3.0 * 0.1, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0];

/// NumPy's grid of recalls. Each is a product, which exceeds i / 100 at ten of the points.
pub fn hundredths() -> [f64; 101] {
    std::array::from_fn(|i| i as f64 * 0.01)
}

/// A ranked list of predictions, reduced to what AP depends on.
#[derive(Debug, Clone, Copy)]
pub struct Hits<'a> {
    /// Where each hit stands among the counted predictions, from 1.
    pub positions: &'a [u32],
    pub counted: u32,
    pub positives: u64,
}

/// The corners of the line whose area is AP, as recall and precision, from recall 0 to 1.
pub type PrLine = Vec<[f64; 2]>;

/// In a [`PrLine`], neighbouring steps that together are narrower than this become one, of the same area.
const NARROW_STEP: f64 = 1e-3;

/// An integration made ready for one number of positives, which the bootstrap uses at every IoU threshold.
#[derive(Clone)]
pub struct Grid {
    pub(super) method: Integration,
    /// The [`fewest`] hits that reach each sampled recall. For trapezoids, they must exceed it.
    pub(super) hits: [usize; 101],
}

impl Grid {
    pub fn new(method: Integration, positives: u64) -> Self {
        let hits = match method {
            Integration::AllPoint => [0; 101],
            Integration::ElevenPoint => {
                std::array::from_fn(|i| DEVKIT_RECALLS.get(i).map_or(0, |&x| fewest(x, positives, f64::ge)))
            }
            Integration::ElevenProducts => {
                std::array::from_fn(|i| if i > 10 { 0 } else { fewest(i as f64 * 0.1, positives, f64::ge) })
            }
            Integration::HundredOnePoint => hundredths().map(|x| fewest(x, positives, f64::ge)),
            Integration::Ramp | Integration::Drop => hundredths().map(|x| fewest(x, positives, f64::gt)),
        };
        Self { method, hits }
    }

    /// How many of the envelope's samples each number of hits reaches, from none to all of the positives.
    pub fn reached(&self) -> Vec<u8> {
        let samples = self.method.samples().map_or(0, |(samples, _)| samples);
        let mut reached = Vec::new();
        for (sample, &least) in (0..).zip(&self.hits[..samples]) {
            reached.resize(least, sample);
        }
        reached.push(samples as u8);
        reached
    }
}

/// The fewest hits whose recall passes `test` against `recall`. The answer is at least 1, and `recall` must
/// be at most 1.
pub fn fewest(recall: f64, positives: u64, test: impl Fn(&f64, &f64) -> bool) -> usize {
    let mut hits = ((recall * positives as f64) as usize).saturating_sub(1).max(1);
    while !test(&(hits as f64 / positives as f64), &recall) {
        hits += 1;
    }
    hits
}

/// YOLO's area under a curve, from its precision at each hundredth of recall.
pub fn trapezoids(precision: [f64; 101]) -> f64 {
    let recall = hundredths();
    (0..100).map(|i| (recall[i + 1] - recall[i]) * (precision[i + 1] + precision[i]) / 2.0).sum()
}

impl Hits<'_> {
    /// NaN without positives.
    pub fn average_precision(self, method: Integration) -> f64 {
        self.integrate(&Grid::new(method, self.positives))
    }

    /// The same, on a grid that was made for these positives.
    pub fn integrate(self, grid: &Grid) -> f64 {
        if self.positives == 0 {
            return f64::NAN;
        }
        if let Some((samples, epsilon)) = grid.method.samples() {
            let values = &mut [0.0; 101][..samples];
            self.envelope(&grid.hits[..samples], epsilon, values);
            return values.iter().sum::<f64>() / samples as f64;
        }
        match grid.method {
            Integration::AllPoint => {
                let (mut envelope, mut sum) = (0.0f64, 0.0);
                for hits in (1..=self.positions.len()).rev() {
                    envelope = envelope.max(self.precision(hits, 0.0));
                    sum += envelope;
                }
                sum / self.positives as f64
            }
            _ => trapezoids(self.interpolated(&hundredths(), &grid.hits, grid.method)),
        }
    }

    /// A mean of n samples is drawn as n equal steps, each of which spans its sample's recall. Empty without
    /// positives or predictions.
    pub fn line(self, method: Integration) -> PrLine {
        if self.positives == 0 || self.counted == 0 {
            return Vec::new();
        }
        let grid = Grid::new(method, self.positives);
        match method {
            Integration::ElevenPoint | Integration::ElevenProducts => {
                staircase(&self.best_from::<11>(&grid.hits), 11)
            }
            Integration::HundredOnePoint => staircase(&self.best_from::<101>(&grid.hits), 101),
            Integration::AllPoint => {
                let mut envelope = vec![0.0f64; self.positions.len() + 1];
                for hits in (1..envelope.len()).rev() {
                    envelope[hits - 1] = envelope[hits].max(self.precision(hits, 0.0));
                }
                staircase(&envelope[..self.positions.len()], self.positives)
            }
            Integration::Ramp | Integration::Drop => hundredths()
                .into_iter()
                .zip(self.interpolated(&hundredths(), &grid.hits, method))
                .map(Into::into)
                .collect(),
        }
    }

    fn recall(self, hits: usize) -> f64 {
        hits as f64 / self.positives as f64
    }

    #[inline]
    fn precision(self, hits: usize, epsilon: f64) -> f64 {
        hits as f64 / (f64::from(self.positions[hits - 1]) + epsilon)
    }

    fn best_from<const N: usize>(self, hits: &[usize]) -> [f64; N] {
        let mut values = [0.0; N];
        self.envelope(&hits[..N], 0.0, &mut values);
        values
    }

    /// For each of `hits`, which ascend from 1, the best precision with at least that many; 0 if never
    /// reached. pycocotools adds an `epsilon` to the number of predictions.
    #[inline]
    pub fn envelope(self, hits: &[usize], epsilon: f64, values: &mut [f64]) {
        let (mut best, mut done) = (0.0, self.positions.len() + 1);
        for (value, &least) in values.iter_mut().zip(hits).rev() {
            for hits in least..done {
                let precision = self.precision(hits, epsilon);
                best = if precision > best { precision } else { best };
            }
            (*value, done) = (best, done.min(least));
        }
    }

    /// YOLO's precision at `recalls`, given the [`fewest`] hits that pass each.
    ///
    /// YOLO interpolates through a knot for every prediction. Only two of them bear on a sample: the last at
    /// or below its recall, which is the prediction just before the next hit, and that hit.
    pub fn interpolated<const N: usize>(
        self,
        recalls: &[f64; N],
        next_hits: &[usize; N],
        method: Integration,
    ) -> [f64; N] {
        if self.positions.is_empty() {
            return [0.0; N];
        }
        let (next_envelopes, mut values) = (self.best_from::<N>(next_hits), [0.0; N]);
        // A small class has many samples between two knots.
        let (mut passed, mut x1, mut y1, mut slope) = (usize::MAX, 0.0, 0.0, 0.0);
        for i in 0..N {
            let hits = (next_hits[i] - 1).min(self.positions.len());
            if hits == self.positions.len() && (method != Integration::Ramp || i == N - 1) {
                break;
            }
            if hits != passed {
                let (before, x2, y2) = match self.positions.get(hits) {
                    Some(position) => (position - 1, self.recall(hits + 1), next_envelopes[i]),
                    None => (self.counted, 1.0, 0.0),
                };
                (passed, x1) = (hits, self.recall(hits));
                y1 = if before == 0 { 1.0 } else { (hits as f64 / f64::from(before)).max(y2) };
                slope = (y2 - y1) / (x2 - x1);
            }
            values[i] = if recalls[i] == x1 { y1 } else { slope * (recalls[i] - x1) + y1 };
        }
        values
    }
}

/// The first of `steps` equal steps have these heights, and the rest are 0.
fn staircase(heights: &[f64], steps: u64) -> PrLine {
    let (mut line, mut start, mut end, mut sum) = (PrLine::new(), 0, 0, 0.0);
    let recall = |step: usize| step as f64 / steps as f64;
    let mut plateaus = heights.chunk_by(|a, b| a == b).peekable();
    while let Some(plateau) = plateaus.next() {
        (end, sum) = (end + plateau.len(), sum + plateau[0] * plateau.len() as f64);
        if plateaus.peek().is_none_or(|next| recall(end + next.len() - start) > NARROW_STEP) {
            line.extend([start, end].map(|step| [recall(step), sum / (end - start) as f64]));
            (start, sum) = (end, 0.0);
        }
    }
    if recall(end) < 1.0 {
        line.extend([[recall(end), 0.0], [1.0, 0.0]]);
    }
    line
}

/// `numpy.interp` between two knots, where `x1 <= x < x2`.
pub fn interpolate(x: f64, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) -> f64 {
    if x == x1 { y1 } else { (y2 - y1) / (x2 - x1) * (x - x1) + y1 }
}

#[cfg(test)]
mod tests {
    use super::Integration::*;
    use super::*;

    #[test]
    fn finding_one_of_two() {
        let hits = Hits { positions: &[1], counted: 1, positives: 2 };
        let expected = [
            (ElevenPoint, 6.0 / 11.0),
            (AllPoint, 0.5),
            (HundredOnePoint, 51.0 / 101.0),
            (Ramp, 0.75),
            (Drop, 0.495),
        ];
        for (method, value) in expected {
            assert!((hits.average_precision(method) - value).abs() < 1e-14, "{method:?}");
        }
    }

    #[test]
    fn grids_keep_their_rounding() {
        let of_ten = |found, method| {
            Hits { positions: &[1, 2, 3, 4, 5, 6, 7][..found], counted: 7, positives: 10 }
                .average_precision(method)
        };
        assert!((of_ten(7, HundredOnePoint) - 70.0 / 101.0).abs() < 1e-14);
        assert_eq!((of_ten(3, ElevenPoint), of_ten(6, ElevenPoint)), (3.0 / 11.0, 7.0 / 11.0));
        assert_eq!(
            [3, 6, 7].map(|found| of_ten(found, ElevenProducts)),
            [3.0 / 11.0, 6.0 / 11.0, 7.0 / 11.0]
        );
    }
}
