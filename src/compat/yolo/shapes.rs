//! The similarities of masks, keypoints and rotated boxes, to the bit as Ultralytics computes them.
//!
//! The engine's own are in f64. These follow f32 step by step, where a thin box loses enough digits to cross
//! a threshold. Matrices are `[first, second]`, row after row.

use std::ops::Range;

use crate::base::error::Result;
use crate::base::memory::{reserve, room};
use crate::base::parallel::Workers;

const PIXELS_PER_THREAD: usize = 1 << 19;
/// Past this, an exponent's negative has the exponential 0.
const VANISHING: f32 = 110.0;
/// A pair whose centres alone are this far apart, in Bhattacharyya's distance, scores as one at the limit
/// does.
const FAR: f32 = 30.0;
/// With a smaller epsilon, the logarithm could bring a pair back from [`FAR`].
const LEAST_EPSILON: f32 = 1e-9;
const MAX_DISTANCE: f32 = 100.0;

/// The steps whose last bit differs between libraries. The caller's own library takes them.
pub trait Library {
    type Error: From<crate::base::error::Error>;

    /// `function` is cos, sin, sqrt, log or exp.
    fn each(&self, function: &str, values: Vec<f32>) -> std::result::Result<Vec<f32>, Self::Error>;
    fn sums(&self, values: Vec<f32>, row_length: usize) -> std::result::Result<Vec<f32>, Self::Error>;
}

pub trait Pixel: Copy + Default + Sync {
    const IS_ALWAYS_FINITE: bool;

    fn is_blank(block: &[Self; 64]) -> bool;
    /// None if a pixel is neither 0 nor 1.
    fn bytes(block: &[Self; 64]) -> Option<[u8; 64]>;
}

impl Pixel for f32 {
    const IS_ALWAYS_FINITE: bool = false;

    fn is_blank(block: &[Self; 64]) -> bool {
        block.iter().fold(0, |any, pixel| any | pixel.to_bits()) == 0
    }

    fn bytes(block: &[Self; 64]) -> Option<[u8; 64]> {
        let is_binary = block.iter().fold(true, |all, &pixel| all & ((pixel == 0.0) | (pixel == 1.0)));
        is_binary.then(|| block.map(|pixel| u8::from(pixel == 1.0)))
    }
}

impl Pixel for u8 {
    const IS_ALWAYS_FINITE: bool = true;

    fn is_blank(block: &[Self; 64]) -> bool {
        block.iter().fold(0, |any, pixel| any | pixel) == 0
    }

    fn bytes(block: &[Self; 64]) -> Option<[u8; 64]> {
        (block.iter().fold(0, |any, pixel| any | pixel) <= 1).then_some(*block)
    }
}

/// A mask as bits, from its first word that has any to its last.
struct Bits {
    range: Range<usize>,
    words: Vec<u64>,
    area: u32,
}

impl Bits {
    /// None if a pixel is neither 0 nor 1.
    fn new<P: Pixel>(pixels: &[P]) -> Option<Self> {
        let (mut start, mut words) = (0, Vec::new());
        let (blocks, rest) = pixels.as_chunks::<64>();
        let mut last = [P::default(); 64];
        last[..rest.len()].copy_from_slice(rest);
        for (index, block) in blocks.iter().chain([&last]).enumerate() {
            if P::is_blank(block) {
                continue;
            }
            let bytes = P::bytes(block)?;
            // The product gathers the low bit of each of eight bytes into its top byte.
            let gather =
                |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
            if words.is_empty() {
                start = index;
            }
            words.resize(index - start, 0);
            words.push(bytes.as_chunks().0.iter().fold(0, |word, eight| word << 8 | gather(eight)));
        }
        let area = words.iter().map(|word: &u64| word.count_ones()).sum();
        Some(Self { range: start..start + words.len(), words, area })
    }

    fn iou(&self, other: &Self, epsilon: f32) -> f32 {
        let start = self.range.start.max(other.range.start);
        let [a, b] = [self, other].map(|mask| mask.words.get(start - mask.range.start..).unwrap_or(&[]));
        let overlap = a.iter().zip(b).map(|(a, b)| (a & b).count_ones()).sum::<u32>() as f32;
        overlap / (self.area as f32 + other.area as f32 - overlap + epsilon)
    }
}

/// Each side's masks have `pixels` values, which is at least one. None if any is neither 0 nor 1.
pub fn mask_iou(
    sides: [&[f32]; 2],
    pixels: usize,
    epsilon: f32,
    workers: Workers,
) -> Result<Option<Vec<f32>>> {
    let masks = sides.iter().flat_map(|side| side.chunks(pixels));
    let workers = workers.sized(sides[0].len() + sides[1].len(), PIXELS_PER_THREAD);
    let masks: Option<Vec<_>> = workers.map(masks, |mask| Ok(Bits::new(mask)))?.into_iter().collect();
    let Some(masks) = masks else { return Ok(None) };
    let (first, second) = masks.split_at(sides[0].len() / pixels);
    let mut matrix = Vec::with_capacity(room::<f32>([first.len(), second.len()])?);
    first.iter().for_each(|a| matrix.extend(second.iter().map(|b| a.iou(b, epsilon))));
    Ok(Some(matrix))
}

/// [`mask_iou`] where the labels are equal, and 0 elsewhere. A side is its masks and their labels.
pub fn mask_iou_within_classes<P: Pixel>(
    (first, true_labels): (&[f32], &[f64]),
    (second, labels): (&[P], &[f64]),
    pixels: usize,
    epsilon: f32,
    workers: Workers,
) -> Result<Option<Vec<f32>>> {
    let workers = workers.sized(first.len() + second.len(), PIXELS_PER_THREAD);
    let first = workers.map(first.chunks(pixels), |mask| Ok(Bits::new(mask)))?;
    let second = workers.map(second.chunks(pixels).zip(labels), |(mask, label)| {
        // A mask of a class with no truth matters only if it holds NaN, which spreads to the other classes.
        let matters = !P::IS_ALWAYS_FINITE || true_labels.contains(label);
        Ok(Bits::new(if matters { mask } else { &[] }))
    })?;
    let [Some(first), Some(second)] =
        [first, second].map(|side| side.into_iter().collect::<Option<Vec<_>>>())
    else {
        return Ok(None);
    };
    let mut matrix = Vec::with_capacity(room::<f32>([first.len(), second.len()])?);
    for (a, wanted) in first.iter().zip(true_labels) {
        let iou = |(b, label)| if label == wanted { a.iou(b, epsilon) } else { 0.0 };
        matrix.extend(second.iter().zip(labels).map(iou));
    }
    Ok(Some(matrix))
}

/// Each object has a point for each sigma, of which there is at least one. Each truth has an area.
pub fn oks<L: Library>(
    truths: &[[f32; 3]],
    predictions: &[[f32; 2]],
    areas: &[f32],
    sigmas: &[f32],
    epsilon: f32,
    library: &L,
) -> std::result::Result<Vec<f32>, L::Error> {
    let points = sigmas.len();
    let mut matrix = Vec::with_capacity(room::<f32>([areas.len(), predictions.len() / points])?);
    let (mut near, mut exponents) = (Vec::new(), Vec::new());
    for (truth, area) in truths.chunks(points).zip(areas) {
        reserve(&mut near, predictions.len() / points)?;
        reserve(&mut exponents, predictions.len())?;
        let spreads: Vec<_> =
            sigmas.iter().map(|sigma| (2.0 * sigma) * (2.0 * sigma) * (area + epsilon) * 2.0).collect();
        let labelled = truth.iter().filter(|point| point[2] != 0.0).count() as f32 + epsilon;
        for prediction in predictions.chunks(points) {
            let (start, mut vanishes) = (exponents.len(), true);
            exponents.extend(truth.iter().zip(prediction).zip(&spreads).map(|((a, b), spread)| {
                let (dx, dy) = (a[0] - b[0], a[1] - b[1]);
                let exponent = (dx * dx + dy * dy) / spread;
                vanishes &= exponent >= if a[2] != 0.0 { VANISHING } else { 0.0 };
                -exponent
            }));
            if vanishes {
                exponents.truncate(start);
            } else {
                near.push((matrix.len(), truth, labelled));
            }
            matrix.push(0.0 / labelled);
        }
    }
    room::<f32>([2, exponents.len()])?;
    let mut terms = library.each("exp", exponents)?;
    for (terms, (_, truth, _)) in terms.chunks_mut(points).zip(&near) {
        terms.iter_mut().zip(*truth).for_each(|(term, point)| *term *= f32::from(point[2] != 0.0));
    }
    for (sum, (cell, _, labelled)) in library.sums(terms, points)?.into_iter().zip(near) {
        matrix[cell] = sum / labelled;
    }
    Ok(matrix)
}

/// A rotated box's centre, and its variances along x and y with their covariance.
#[derive(Clone, Copy)]
struct Gaussian {
    centre: [f32; 2],
    moments: [f32; 3],
}

impl Gaussian {
    fn new([x, y, width, height, _]: [f32; 5], cos: f32, sin: f32) -> Self {
        let (along, across) = (width * width / 12.0, height * height / 12.0);
        let mix = |a: f32, b: f32| along * (a * a) + across * (b * b);
        Self { centre: [x, y], moments: [mix(cos, sin), mix(sin, cos), (along - across) * cos * sin] }
    }

    fn determinant(self) -> f32 {
        let [a, b, c] = self.moments;
        let determinant = a * b - c * c;
        if determinant < 0.0 { 0.0 } else { determinant }
    }

    /// The part of the distance that the centres give, and the determinant of the summed covariances.
    #[inline]
    fn apart(self, other: Self, epsilon: f32) -> [f32; 2] {
        let [a, b, c] = [0, 1, 2].map(|i| self.moments[i] + other.moments[i]);
        let [dx, dy] = [0, 1].map(|i| self.centre[i] - other.centre[i]);
        let determinant = a * b - c * c;
        let divisor = determinant + epsilon;
        [(a * (dy * dy) + b * (dx * dx)) / divisor * 0.25 + c * -dx * dy / divisor * 0.5, determinant]
    }
}

/// A box is a centre, a width, a height and an angle in radians.
pub fn probiou<L: Library>(
    first: &[[f32; 5]],
    second: &[[f32; 5]],
    epsilon: f32,
    library: &L,
) -> std::result::Result<Vec<f32>, L::Error> {
    let angles: Vec<_> = first.iter().chain(second).map(|numbers| numbers[4]).collect();
    let turns = library.each("cos", angles.clone())?.into_iter().zip(library.each("sin", angles)?);
    let gaussian = |(&numbers, (cos, sin))| Gaussian::new(numbers, cos, sin);
    let all: Vec<_> = first.iter().chain(second).zip(turns).map(gaussian).collect();
    let (first, second) = all.split_at(first.len());

    let mut matrix = Vec::with_capacity(room::<f32>([first.len(), second.len()])?);
    let (mut near, mut products) = (Vec::new(), Vec::new());
    for (row, a) in first.iter().enumerate() {
        reserve(&mut near, second.len())?;
        reserve(&mut products, second.len())?;
        for (column, b) in second.iter().enumerate() {
            let [moved, determinant] = a.apart(*b, epsilon);
            if !(moved > FAR && determinant >= 0.0 && epsilon >= LEAST_EPSILON) {
                near.push((row * second.len() + column, moved, determinant));
                products.push(a.determinant() * b.determinant());
            }
        }
    }
    // Each step holds what it is given, the library's answer and a copy of that.
    room::<f32>([3, near.len()])?;
    let ratio = |(root, pair): (f32, &(usize, f32, f32))| pair.2 / (4.0 * root + epsilon) + epsilon;
    let ratios = library.each("sqrt", products)?.into_iter().zip(&near).map(ratio).collect();
    let exponent = |(logarithm, pair): (f32, &(usize, f32, f32))| match pair.1 + logarithm * 0.5 {
        distance if distance > MAX_DISTANCE => -MAX_DISTANCE,
        distance if distance < epsilon => -epsilon,
        distance => -distance,
    };
    // The last of these stands for every far pair.
    let exponents = library.each("log", ratios)?.into_iter().zip(&near).map(exponent).chain([-MAX_DISTANCE]);
    let squares = library.each("exp", exponents.collect())?.into_iter().map(|alike| 1.0 - alike + epsilon);
    let roots = library.each("sqrt", squares.collect())?;
    matrix.resize(first.len() * second.len(), 1.0 - roots.last().unwrap_or(&1.0));
    near.iter().zip(roots).for_each(|(pair, root)| matrix[pair.0] = 1.0 - root);
    Ok(matrix)
}
