//! Each sample's log loss and Brier score.
//!
//! scikit-learn works in the width of the probabilities, which also decides how far they are clipped. Every
//! step here rounds as it does there.

use std::ops::{Add, Mul, Neg, Sub};

use super::rows::ScoreRows;
use super::samples::Labels;
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::mean::sum;

/// The arithmetic of one width of float.
pub trait Width {
    type Float: Copy
        + Default
        + PartialOrd
        + From<u8>
        + Into<f64>
        + Add<Output = Self::Float>
        + Sub<Output = Self::Float>
        + Mul<Output = Self::Float>
        + Neg<Output = Self::Float>
        + Send
        + Sync;
    const EPSILON: Self::Float;

    #[inline]
    fn round(value: Self::Float) -> Self::Float {
        value
    }
}

pub struct Double;
pub struct Single;
/// Held and summed in single precision, as NumPy does.
pub struct Half;

impl Width for Double {
    type Float = f64;
    const EPSILON: f64 = f64::EPSILON;
}

impl Width for Single {
    type Float = f32;
    const EPSILON: f32 = f32::EPSILON;
}

impl Width for Half {
    type Float = f32;
    const EPSILON: f32 = 1.0 / 1024.0;

    #[inline]
    fn round(value: f32) -> f32 {
        // A single has 13 more bits than a half, and adding 2^13 times the value's power of two pushes those
        // out. Below 2^-14, halves are evenly spaced.
        let power = f32::from_bits(value.to_bits() & f32::INFINITY.to_bits()).max(1.0 / 16384.0);
        let shift = (power * 8192.0).copysign(value);
        (value + shift) - shift
    }
}

/// Probabilities from 0 to 1 beside the truth. A single column is that of the second of two classes.
pub struct Forecasts<'a, W: Width> {
    pub truth: Labels<'a>,
    pub probabilities: ScoreRows<'a, W::Float>,
}

impl<W: Width> Forecasts<'_, W> {
    /// Whether every sample's probabilities add up to 1, within half the digits of their width.
    pub fn sum_to_one(&self, workers: Workers) -> Result<bool> {
        if self.probabilities.columns == 1 {
            return Ok(true);
        }
        let tolerance = W::EPSILON.into().sqrt() + 1e-8;
        let near = self.map(1, workers, |_, row, near| {
            near[0] = (W::round(sum(row)).into() - 1.0).abs() <= tolerance;
        })?;
        Ok(!near.contains(&false))
    }

    /// The squared distance of each sample's probabilities from its truth, over all classes.
    pub fn squared_errors(&self, workers: Workers) -> Result<Vec<W::Float>> {
        self.map(1, workers, |sample, row, total| {
            for (class, probability) in row.iter_mut().enumerate() {
                let error = W::round(W::Float::from(self.has(sample, class)) - *probability);
                *probability = W::round(error * error);
            }
            total[0] = W::round(sum(row));
        })
    }

    /// The probabilities that each sample's true classes were given, kept an epsilon from 0 and 1. A sample
    /// has one or, if the truth is flags, one for each class, which is 1 for a class that it lacks.
    pub fn likelihoods(&self, workers: Workers) -> Result<Vec<W::Float>> {
        let one = W::Float::from(1);
        let clipped = |probability: W::Float| {
            let raised = if probability < W::EPSILON { W::EPSILON } else { probability };
            if raised > one - W::EPSILON { one - W::EPSILON } else { raised }
        };
        let of_one = |class: &(dyn Fn(usize) -> usize + Sync)| {
            self.map(1, workers, |sample, row, likelihood| likelihood[0] = clipped(row[class(sample)]))
        };
        match self.truth {
            Labels::Positions(truth) => of_one(&|sample| truth[sample] as usize),
            Labels::Binary(truth) => of_one(&|sample| truth[sample].into()),
            Labels::Flags(flags) => self.map(flags.rows, workers, |sample, row, likelihoods| {
                for (class, (likelihood, &probability)) in likelihoods.iter_mut().zip(&*row).enumerate() {
                    *likelihood = if self.has(sample, class) == 1 { clipped(probability) } else { one };
                }
            }),
        }
    }

    /// Each sample's log loss, from the logarithms of [`Self::likelihoods`]. The caller takes those, because
    /// their last bit depends on the library and on the processor.
    pub fn log_losses(&self, logarithms: &[W::Float]) -> Vec<W::Float> {
        logarithms.chunks_exact(logarithms.len() / self.truth.size()).map(|row| -W::round(sum(row))).collect()
    }

    #[inline]
    fn has(&self, sample: usize, class: usize) -> u8 {
        match self.truth {
            Labels::Positions(truth) => u8::from(truth[sample] as usize == class),
            Labels::Binary(truth) => u8::from(usize::from(truth[sample]) == class),
            Labels::Flags(flags) => flags.values[class * flags.columns + sample],
        }
    }

    /// [`ScoreRows::map`], with a probability for every class.
    fn map<R: Copy + Default + Send>(
        &self,
        width: usize,
        workers: Workers,
        write: impl Fn(usize, &mut [W::Float], &mut [R]) + Sync,
    ) -> Result<Vec<R>> {
        self.probabilities.map(width, workers, |sample, row, written| match *row {
            [second] => write(sample, &mut [W::round(W::Float::from(1) - second), second], written),
            _ => write(sample, row, written),
        })
    }
}
