//! The mean behind every summary figure.

use std::ops::Add;

/// The sum in NumPy's order, on which the last bits of pycocotools' figures depend: halves are summed apart,
/// down to blocks of at most 128 values, and a block is summed in 8 interleaved parts.
pub fn sum<T: Copy + Default + Add<Output = T>>(values: &[T]) -> T {
    if values.len() > 128 {
        let (first, second) = values.split_at(values.len() / 16 * 8);
        return sum(first) + sum(second);
    }
    let (rows, rest) = values.as_chunks::<8>();
    let [a, b, c, d, e, f, g, h] =
        rows.iter().fold([T::default(); 8], |sums, row| std::array::from_fn(|part| sums[part] + row[part]));
    rest.iter().fold(((a + b) + (c + d)) + ((e + f) + (g + h)), |sum, &value| sum + value)
}

/// The mean of the values that are not NaN, or NaN if there are none.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let defined: Vec<f64> = values.into_iter().filter(|value| !value.is_nan()).collect();
    if defined.is_empty() { f64::NAN } else { sum(&defined) / defined.len() as f64 }
}

/// The weighted mean of the values that are not NaN. If none of them has weight, they count equally.
pub fn weighted_mean(values: &[f64], weights: Option<&[f64]>) -> f64 {
    let Some(weights) = weights else { return mean(values.iter().copied()) };
    let defined = values.iter().zip(weights).filter(|(value, _)| !value.is_nan());
    let (products, weights): (Vec<f64>, Vec<f64>) =
        defined.map(|(value, &weight)| (value * weight, weight)).unzip();
    let total = sum(&weights);
    if total == 0.0 { mean(values.iter().copied()) } else { sum(&products) / total }
}
