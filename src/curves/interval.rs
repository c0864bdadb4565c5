//! Bootstrap intervals, for any task. The arithmetic is NumPy's, to the last bit.

use super::mean::sum;

/// The share of test sets whose interval should hold the true figure.
pub const LEVEL: f64 = 0.95;

/// A figure of the whole test set, and the same figure in each resample. A resample that drew no truth for
/// the figure has NaN.
pub struct Estimate {
    pub value: f64,
    pub samples: Vec<f64>,
}

pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// The interval of a figure that lies between 0 and 1.
    pub fn interval(self) -> Interval {
        self.interval_above(0.0)
    }

    /// The interval of this figure less a baseline that was scored on the same resamples.
    pub fn difference(self, baseline: &Self) -> Interval {
        let samples = self.samples.iter().zip(&baseline.samples).map(|(b, a)| b - a).collect();
        Self { value: self.value - baseline.value, samples }.interval_above(-1.0)
    }

    /// The middle of the samples, centred on the value and then lengthened against its bias.
    ///
    /// A finite test set flatters AP. A mean over many classes keeps that bias while its spread shrinks, so
    /// plain percentiles, which add the bias once more, can miss even the value itself. The samples' mean
    /// shows about half of the bias, as is usual for a monotone envelope.
    fn interval_above(self, floor: f64) -> Interval {
        let Self { value, mut samples } = self;
        samples.retain(|sample| !sample.is_nan());
        if value.is_nan() || samples.is_empty() {
            return Interval { value, low: f64::NAN, high: f64::NAN };
        }
        let centre = sum(&samples) / samples.len() as f64;
        let bias = 2.0 * (centre - value);
        samples.sort_unstable_by(f64::total_cmp);
        let below = quantile(&samples, (1.0 - LEVEL) / 2.0) - centre;
        let above = quantile(&samples, (1.0 + LEVEL) / 2.0) - centre;
        Interval {
            value,
            low: (value + below.min(0.0) - bias.max(0.0)).max(floor),
            high: (value + above.max(0.0) - bias.min(0.0)).min(1.0),
        }
    }
}

/// Interpolates linearly, and from the nearer of the two neighbours, as NumPy does.
fn quantile(sorted: &[f64], share: f64) -> f64 {
    let position = (sorted.len() - 1) as f64 * share;
    let (lower, upper) = (sorted[position as usize], sorted[position.ceil() as usize]);
    let (gap, fraction) = (upper - lower, position.fract());
    if fraction < 0.5 { lower + gap * fraction } else { upper - gap * (1.0 - fraction) }
}
