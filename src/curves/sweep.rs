//! Counts at every distinct score, and the precision, recall and F-score that follow from them.

use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::order::{TASK, by_falling_score, sorted_by_falling_score};
use crate::base::parallel::Workers;

/// One class's true and false positives at or above each of its scores. Counts are floats so that samples
/// can carry weights; whole counts stay exact.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sweep {
    /// Distinct scores, falling.
    pub confidence: Vec<f64>,
    pub tp: Vec<f64>,
    pub fp: Vec<f64>,
    /// Includes positives that were never scored.
    pub positives: f64,
}

impl Sweep {
    /// From `(score, tp, fp)` steps in falling score. Equal scores move together.
    pub fn from_sorted(steps: impl IntoIterator<Item = (f64, f64, f64)>, positives: f64) -> Self {
        let mut sweep = Self { positives, ..Self::default() };
        let (mut tp, mut fp) = (0.0, 0.0);
        for (score, hit, false_alarm) in steps {
            (tp, fp) = (tp + hit, fp + false_alarm);
            if sweep.confidence.last() == Some(&score) {
                let last = sweep.confidence.len() - 1;
                (sweep.tp[last], sweep.fp[last]) = (tp, fp);
            } else {
                sweep.confidence.push(score);
                sweep.tp.push(tp);
                sweep.fp.push(fp);
            }
        }
        sweep
    }

    /// From `(score, hit)` samples in any order.
    pub fn from_samples(samples: &[(f64, bool)], positives: f64, workers: Workers) -> Result<Self> {
        let sorted = by_falling_score(&[samples], |sample| sample.0, |_| 0, workers)?;
        let steps = sorted.into_iter().map(|(score, hit)| (score, f64::from(hit), f64::from(!hit)));
        Ok(Self::from_sorted(steps, positives))
    }

    /// True and false positives among the scores at or above `confidence`.
    pub fn counts_at(&self, confidence: f64) -> (f64, f64) {
        match self.confidence.partition_point(|&score| score >= confidence) {
            0 => (0.0, 0.0),
            kept => (self.tp[kept - 1], self.fp[kept - 1]),
        }
    }

    pub fn point(&self, confidence: f64, beta: f64) -> Point {
        let (tp, fp) = self.counts_at(confidence);
        Point::new(tp, fp, self.positives, beta)
    }

    /// The lowest and the highest score, unless there are none.
    pub fn score_range(&self) -> Option<[f64; 2]> {
        Some([*self.confidence.last()?, *self.confidence.first()?])
    }

    /// One field of the point at every score.
    fn column(&self, beta: f64, field: impl Fn(Point) -> f64) -> Vec<f64> {
        self.tp
            .iter()
            .zip(&self.fp)
            .map(|(&tp, &fp)| field(Point::new(tp, fp, self.positives, beta)))
            .collect()
    }

    /// The point at every score.
    pub fn curve(&self, beta: f64) -> Curve {
        Curve {
            confidence: self.confidence.clone(),
            tp: self.tp.clone(),
            fp: self.fp.clone(),
            misses: self.column(beta, |point| point.misses),
            precision: self.column(beta, |point| point.precision),
            recall: self.column(beta, |point| point.recall),
            f_score: self.column(beta, |point| point.f_score),
        }
    }
}

/// Counts and rates at one confidence.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    pub tp: f64,
    pub fp: f64,
    pub misses: f64,
    pub precision: f64,
    pub recall: f64,
    pub f_score: f64,
}

impl Point {
    pub fn new(tp: f64, fp: f64, positives: f64, beta: f64) -> Self {
        Self { fp, ..Self::worked_out(tp, positives, tp + fp, beta) }
    }

    /// The F1 point from a count of misses, which is kept as given, since weights round in a subtraction.
    pub fn with_misses(tp: f64, fp: f64, misses: f64) -> Self {
        Self { misses, ..Self::new(tp, fp, tp + misses, 1.0) }
    }

    /// From the sums of a class's row and column of the confusion matrix.
    pub fn with_margins(tp: f64, positives: f64, predictions: f64, beta: f64) -> Self {
        let point = Self::worked_out(tp, positives, predictions, beta);
        // As beta grows the F-score tends to the recall, but the formula would give NaN.
        if (beta * beta).is_infinite() { Self { f_score: point.recall, ..point } } else { point }
    }

    /// Every precision, recall and F-score is worked out here. 0/0 is NaN.
    #[inline]
    fn worked_out(tp: f64, positives: f64, predictions: f64, beta: f64) -> Self {
        let weight = beta * beta;
        let f_score = (1.0 + weight) * tp / (weight * positives + predictions);
        let (fp, misses) = (predictions - tp, positives - tp);
        Self { tp, fp, misses, precision: tp / predictions, recall: tp / positives, f_score }
    }
}

/// A [`Point`] per distinct score, as columns.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Curve {
    pub confidence: Vec<f64>,
    pub tp: Vec<f64>,
    pub fp: Vec<f64>,
    pub misses: Vec<f64>,
    pub precision: Vec<f64>,
    pub recall: Vec<f64>,
    pub f_score: Vec<f64>,
}

impl Curve {
    fn with_capacity(points: usize) -> Self {
        let [confidence, tp, fp, misses, precision, recall, f_score] =
            std::array::from_fn(|_| Vec::with_capacity(points));
        Self { confidence, tp, fp, misses, precision, recall, f_score }
    }

    pub fn push(&mut self, confidence: f64, point: Point) {
        self.confidence.push(confidence);
        self.tp.push(point.tp);
        self.fp.push(point.fp);
        self.misses.push(point.misses);
        self.precision.push(point.precision);
        self.recall.push(point.recall);
        self.f_score.push(point.f_score);
    }
}

/// Counts summed over all classes, and rates averaged over the classes that have positives. A class with no
/// kept prediction has no precision, so that mean leaves it out. Its recall and F-score are 0.
///
/// Rates are summed in fixed point: taking a class's old value out and putting its new one in is then
/// exact, so a long sweep does not drift and agrees to the bit with a fresh sum at any confidence.
pub struct Mean {
    beta: f64,
    classes: Vec<ClassPoint>,
    tp: f64,
    fp: f64,
    rates: [i128; 3],
    positives: f64,
    /// For each rate, the number of classes in its mean.
    counted: [f64; 3],
}

const ONE: f64 = (1u64 << 62) as f64;

/// A class's precision, recall and F-score in fixed point. 0/0 is 0.
#[inline]
pub fn fixed_rates(tp: f64, fp: f64, positives: f64, beta: f64) -> [i64; 3] {
    let point = Point::new(tp, fp, positives, beta);
    [point.precision, point.recall, point.f_score].map(|rate| (rate * ONE) as i64)
}

/// The mean of some classes' [`fixed_rates`], from their sum.
pub fn mean_rate(sum: i128, classes: f64) -> f64 {
    sum as f64 / ONE / classes
}

/// What one class adds to a [`Mean`].
#[derive(Default)]
struct ClassPoint {
    positives: f64,
    tp: f64,
    fp: f64,
    rates: [i64; 3],
}

impl Mean {
    /// From each class's positives, before any prediction is kept.
    pub fn new(positives: impl Iterator<Item = f64> + Clone, beta: f64) -> Self {
        let with_positives = positives.clone().filter(|&positives| positives > 0.0).count() as f64;
        Self {
            beta,
            classes: positives
                .clone()
                .map(|positives| ClassPoint { positives, ..ClassPoint::default() })
                .collect(),
            tp: 0.0,
            fp: 0.0,
            rates: [0; 3],
            positives: positives.fold(0.0, |sum, positives| sum + positives),
            counted: [0.0, with_positives, with_positives],
        }
    }

    /// A class's counts may only rise.
    pub fn set(&mut self, class: usize, tp: f64, fp: f64) {
        let held = &mut self.classes[class];
        if held.tp + held.fp == 0.0 && tp + fp > 0.0 && held.positives > 0.0 {
            self.counted[0] += 1.0;
        }
        self.tp += tp - std::mem::replace(&mut held.tp, tp);
        self.fp += fp - std::mem::replace(&mut held.fp, fp);
        if tp > 0.0 {
            let rates = fixed_rates(tp, fp, held.positives, self.beta);
            for ((sum, new), old) in self.rates.iter_mut().zip(rates).zip(held.rates) {
                *sum += i128::from(new - old);
            }
            held.rates = rates;
        }
    }

    pub fn point(&self) -> Point {
        let [precision, recall, f_score] =
            [0, 1, 2].map(|rate| mean_rate(self.rates[rate], self.counted[rate]));
        Point { tp: self.tp, fp: self.fp, misses: self.positives - self.tp, precision, recall, f_score }
    }
}

/// All classes together, each at its own confidence.
pub fn mean_point(sweeps: &[&Sweep], confidences: &[f64], beta: f64) -> Point {
    let mut mean = Mean::new(sweeps.iter().map(|sweep| sweep.positives), beta);
    for (class, (sweep, &confidence)) in sweeps.iter().zip(confidences).enumerate() {
        let (tp, fp) = sweep.counts_at(confidence);
        mean.set(class, tp, fp);
    }
    mean.point()
}

/// [`mean_point`] at every score that any class has.
pub fn mean_curve(sweeps: &[&Sweep], beta: f64, workers: Workers) -> Result<Curve> {
    let parts = sweeps.iter().enumerate().flat_map(|(class, sweep)| {
        sweep.confidence.chunks(TASK).map(move |scores| scores.iter().map(move |&score| (score, class)))
    });
    room::<(f64, usize)>([sweeps.iter().map(|sweep| sweep.tp.len()).sum()])?;
    let steps = sorted_by_falling_score(parts, |step| step.0, |_| 0, workers)?;
    let ties = steps.chunk_by(|a, b| a.0 == b.0);
    let mut taken = vec![0; sweeps.len()];
    let (mut mean, mut curve) = (
        Mean::new(sweeps.iter().map(|sweep| sweep.positives), beta),
        Curve::with_capacity(room::<[f64; 7]>([ties.clone().count()])?),
    );
    for tied in ties {
        if curve.confidence.len() % (1 << 16) == 0 {
            workers.check()?;
        }
        for &(_, class) in tied {
            mean.set(class, sweeps[class].tp[taken[class]], sweeps[class].fp[taken[class]]);
            taken[class] += 1;
        }
        curve.push(tied[0].0, mean.point());
    }
    Ok(curve)
}
