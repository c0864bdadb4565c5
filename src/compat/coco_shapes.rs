//! `pycocotools.mask`, and OKS, on lists of shapes.

use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::parallel::Workers;
use crate::geometry::keypoints::{self, Oks};
use crate::geometry::mask::boundary::Depth;
use crate::geometry::mask::polygon;
use crate::geometry::mask::rle::{self, Measures};
use crate::geometry::mask::spans::{self, Size, Span};
use crate::geometry::{Arithmetic, BoxFormat, Fault, RawShape, Rect};
use crate::refuse;

/// A mask's size and its run-length text.
pub type Rle<'a> = (Size, &'a [u8]);

/// Reads each item, and names the first bad one by `noun` and position.
fn each<T, R>(noun: &str, items: &[T], mut read: impl FnMut(&T) -> Fault<R>) -> Result<Vec<R>> {
    let read = |(index, item)| read(item).or_else(|fault| refuse!(Record, "{noun} {index}: {fault}"));
    items.iter().enumerate().map(read).collect()
}

pub fn measures(noun: &str, masks: &[Rle]) -> Result<Vec<Measures>> {
    each(noun, masks, |&(size, text)| rle::measure(text, size))
}

fn decoded(noun: &str, masks: &[Rle]) -> Result<Vec<Vec<Span>>> {
    each(noun, masks, |&(size, text)| {
        let mut spans = Vec::new();
        rle::decode(text, size, &mut spans).map(|()| spans)
    })
}

pub fn encode_runs(runs: &[f64], size: Size) -> Fault<Vec<u8>> {
    let mut text = Vec::new();
    rle::write_list(runs, &mut text)?;
    rle::measure(&text, size).map(|_| text)
}

pub fn encode_polygon(coordinates: &[f64], size: Size) -> Fault<Vec<u8>> {
    let (mut vertices, mut spans) = (Vec::new(), Vec::new());
    polygon::push(coordinates, &mut vertices)?;
    polygon::check(&vertices)?;
    polygon::draw(&vertices, size, &mut Vec::new(), &mut spans);
    Ok(rle::encode(&spans, size))
}

pub fn boundary((size, text): Rle, depth: Depth) -> Fault<Vec<u8>> {
    let mut spans = Vec::new();
    rle::decode(text, size, &mut spans)?;
    Ok(rle::encode(&depth.boundary(&spans, size), size))
}

/// Sets the pixels of masks of one size, which lie end to end in `out`.
pub fn decode(masks: &[Rle], out: &mut [u8]) -> Result<()> {
    for (index, (spans, (size, _))) in decoded("mask", masks)?.iter().zip(masks).enumerate() {
        let pixels = &mut out[index * size.pixels() as usize..];
        spans.iter().for_each(|&[start, end]| pixels[start as usize..end as usize].fill(1));
    }
    Ok(())
}

/// The union or the intersection of masks that all have `size`.
pub fn merge(masks: &[Rle], size: Size, intersect: bool) -> Result<Vec<u8>> {
    let masks = decoded("mask", masks)?;
    let merged = if intersect {
        masks.into_iter().reduce(|a, b| spans::intersection(&a, &b)).unwrap_or_default()
    } else {
        spans::union_of_all(&masks)
    };
    Ok(rle::encode(&merged, size))
}

/// Returns `[truth, prediction]`, as pycocotools stores it. `similarity` also gets the truth's position.
fn matrix<T>(
    truths: &[T],
    predictions: &[T],
    workers: Workers,
    mut similarity: impl FnMut(usize, &T, &T) -> f64,
) -> Result<Vec<f64>> {
    let mut values = Vec::with_capacity(room::<f64>([truths.len(), predictions.len()])?);
    for (index, truth) in truths.iter().enumerate() {
        workers.check()?;
        values.extend(predictions.iter().map(|prediction| similarity(index, truth, prediction)));
    }
    Ok(values)
}

/// Masks of different sizes have -1 if their boxes overlap. `crowds` has a flag for each truth.
pub fn mask_iou(truths: &[Rle], predictions: &[Rle], crowds: &[bool], workers: Workers) -> Result<Vec<f64>> {
    let prepared = |noun: &str, masks: &[Rle]| -> Result<Vec<_>> {
        Ok(measures(noun, masks)?.into_iter().zip(decoded(noun, masks)?).collect())
    };
    let (predictions, truths) = (prepared("predicted mask", predictions)?, prepared("true mask", truths)?);
    matrix(&truths, &predictions, workers, |index, (truth, true_spans), (prediction, predicted_spans)| {
        if spans::shared_bounds(truth.bounds, prediction.bounds) == 0 {
            0.0
        } else if truth.size == prediction.size {
            spans::iou(
                spans::overlap(predicted_spans, true_spans),
                truth.area,
                prediction.area,
                crowds[index],
            )
        } else {
            -1.0
        }
    })
}

/// Boxes are left, top, width and height. `crowds` has a flag for each truth.
pub fn box_iou(
    truths: &[[f64; 4]],
    predictions: &[[f64; 4]],
    crowds: &[bool],
    workers: Workers,
) -> Result<Vec<f64>> {
    let [truths, predictions]: [Vec<_>; 2] = [truths, predictions]
        .map(|boxes| boxes.iter().map(|&xywh| Arithmetic::Coco.rect(BoxFormat::Xywh, xywh)).collect());
    matrix(&truths, &predictions, workers, |index, truth, prediction| {
        Arithmetic::Coco.iou(&known(truth, prediction), &known(prediction, truth), crowds[index])
    })
}

/// C's `fmin` and `fmax` pass over NaN, so in pycocotools such an edge is the other box's.
fn known(rect: &Rect, other: &Rect) -> Rect {
    let edge =
        |side: usize| if rect.corners[side].is_nan() { other.corners[side] } else { rect.corners[side] };
    Rect { corners: std::array::from_fn(edge), ..*rect }
}

/// `boxes` (left, top, width and height) and `areas` are the truths'.
pub fn oks(
    truths: &[RawShape],
    predictions: &[RawShape],
    boxes: &[[f64; 4]],
    areas: &[f64],
    sigmas: &[f64],
    workers: Workers,
) -> Result<Vec<f64>> {
    let parsed = |noun: &str, objects: &[RawShape], truth: bool| {
        each(noun, objects, |&raw| {
            let mut points = Vec::new();
            keypoints::parse(raw, truth, &mut points)?;
            if points.len() != sigmas.len() {
                return Err(format!(
                    "it has {} points for {} sigmas; give one for each",
                    points.len(),
                    sigmas.len()
                ));
            }
            Ok(points)
        })
    };
    let (predictions, truths) = (parsed("prediction", predictions, false)?, parsed("truth", truths, true)?);
    if [boxes.len(), areas.len()] != [truths.len(); 2] {
        refuse!(Argument, "OKS needs a box and an area for each truth");
    }
    let mut oks = Oks::default();
    oks.reset(sigmas);
    matrix(&truths, &predictions, workers, |index, points, prediction| {
        oks.similarity(points, prediction, boxes[index], areas[index], 0.0)
    })
}
