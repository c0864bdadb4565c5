//! Masks and keypoints as a column of input, and on their own. Matrices are `[prediction, truth]`.

use numpy::ndarray::Array2;
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray2,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::run;
use crate::base::error::{Error, Result};
use crate::dataset::{Checks, Row, ShapeBuffer};
use crate::geometry::keypoints::{self, Oks, Target};
use crate::geometry::mask::{self, Fault, Size, Span};
use crate::geometry::{Arithmetic, BoxFormat, polygon, rle};
use crate::{refusal, refuse};

/// Pixels worth a thread's start.
const PIXELS_PER_THREAD: usize = 1 << 22;

fn malformed(fault: String) -> Error {
    refusal!(Record, "{fault}")
}

type Matrix<'py> = Bound<'py, PyArray2<f64>>;
/// A size, and run-length text.
type Encoded = (Size, PyBackedBytes);

/// Height and width.
impl FromPyObject<'_, '_> for Size {
    type Error = PyErr;

    fn extract(value: Borrowed<PyAny>) -> PyResult<Self> {
        let (height, width) = value.extract()?;
        Ok(Self::new(height, width).map_err(malformed)?)
    }
}

/// A mask for each row, or keypoints as `[row, point, 3]`.
#[derive(FromPyObject)]
pub enum ShapeColumn<'py> {
    Keypoints(PyReadonlyArray3<'py, f64>),
    Masks(Vec<([f64; 2], PyBackedBytes)>),
}

/// A [`ShapeColumn`] that threads can share.
#[derive(Clone, Copy)]
pub enum ShapeRows<'a> {
    Keypoints(&'a [f64], usize),
    Masks(&'a [([f64; 2], PyBackedBytes)]),
}

impl ShapeColumn<'_> {
    pub fn view(&self) -> PyResult<ShapeRows<'_>> {
        Ok(match self {
            Self::Keypoints(values) => ShapeRows::Keypoints(values.as_slice()?, values.shape()[0]),
            Self::Masks(masks) => ShapeRows::Masks(masks),
        })
    }
}

impl ShapeRows<'_> {
    pub fn rows(self) -> usize {
        match self {
            Self::Keypoints(_, rows) => rows,
            Self::Masks(masks) => masks.len(),
        }
    }

    /// Leaves a row's shape in `buffer`.
    pub fn read(self, index: usize, row: &mut Row, checks: Checks, buffer: &mut ShapeBuffer) -> Fault<()> {
        match self {
            Self::Keypoints(values, rows) => {
                let each = values.len() / rows;
                buffer.keypoints(&values[index * each..][..each], checks.side)?;
            }
            Self::Masks(masks) => {
                let ([height, width], text) = &masks[index];
                buffer.text().extend_from_slice(text);
                buffer.sized(Size::new(*height, *width)?)?;
            }
        }
        buffer.complete(row, None, checks)
    }
}

fn each<T, R>(what: &str, items: &[T], mut read: impl FnMut(&T) -> Fault<R>) -> Result<Vec<R>> {
    let read = |(index, item)| read(item).or_else(|fault| refuse!(Record, "{what} {index}: {fault}"));
    items.iter().enumerate().map(read).collect()
}

fn decoded(what: &str, masks: &[Encoded]) -> Result<Vec<Vec<Span>>> {
    each(what, masks, |(size, text)| {
        let mut spans = Vec::new();
        rle::decode(text, *size, &mut spans).map(|()| spans)
    })
}

/// Stored truth by truth, as pycocotools stores it.
fn matrix(
    py: Python<'_>,
    [predictions, truths]: [usize; 2],
    mut similarity: impl FnMut(usize, usize) -> f64 + Send,
) -> PyResult<Matrix<'_>> {
    let values = run(py, None, |workers| {
        let mut values = Array2::zeros((truths, predictions));
        for (truth, mut row) in values.rows_mut().into_iter().enumerate() {
            workers.check()?;
            row.indexed_iter_mut().for_each(|(prediction, cell)| *cell = similarity(prediction, truth));
        }
        Ok(values.reversed_axes())
    })?;
    Ok(values.into_pyarray(py))
}

/// Each row of `pixels` is a mask.
#[pyfunction]
fn encode_masks(
    py: Python,
    pixels: PyReadonlyArray2<u8>,
    size: Size,
    by_column: bool,
    threads: Option<usize>,
) -> PyResult<Vec<Vec<u8>>> {
    let (count, each, pixels) = (pixels.shape()[0], size.pixels() as usize, pixels.as_slice()?);
    run(py, threads, |workers| {
        workers.sized(pixels.len(), PIXELS_PER_THREAD).map(0..count, |index| {
            Ok(rle::encode(&mask::from_pixels(&pixels[index * each..][..each], size, by_column), size))
        })
    })
}

#[pyfunction]
fn encode_runs(runs: PyReadonlyArray1<f64>, size: Size) -> PyResult<Vec<u8>> {
    let runs = runs.as_slice()?.iter().map(|&run| rle::run(run)).collect::<Fault<Vec<_>>>();
    let mut text = Vec::new();
    rle::write(runs.map_err(malformed)?, &mut text);
    rle::summarize(&text, size).map_err(malformed)?;
    Ok(text)
}

#[pyfunction]
fn encode_polygon(coordinates: PyReadonlyArray1<f64>, size: Size) -> PyResult<Vec<u8>> {
    let (mut vertices, mut spans) = (Vec::new(), Vec::new());
    polygon::push(coordinates.as_slice()?, &mut vertices).map_err(malformed)?;
    polygon::check(&vertices).map_err(malformed)?;
    polygon::draw(&vertices, size, &mut Vec::new(), &mut spans);
    Ok(rle::encode(&spans, size))
}

/// Sets each mask's pixels, column by column, in its row of `out`. The masks have one size.
#[pyfunction]
fn decode_masks(masks: Vec<Encoded>, mut out: PyReadwriteArray2<u8>) -> PyResult<()> {
    let out = out.as_slice_mut()?;
    for (index, (spans, (size, _))) in decoded("mask", &masks)?.iter().zip(&masks).enumerate() {
        let pixels = &mut out[index * size.pixels() as usize..];
        spans.iter().for_each(|&[start, end]| pixels[start as usize..end as usize].fill(1));
    }
    Ok(())
}

/// For each mask in turn: area, left, top, width and height.
#[pyfunction]
fn measure_masks(py: Python<'_>, masks: Vec<Encoded>) -> PyResult<Bound<'_, PyArray1<u32>>> {
    let rows = each("mask", &masks, |(size, text)| {
        let rle::Summary { area, bounds: [left, top, width, height], .. } = rle::summarize(text, *size)?;
        Ok([area, left, top, width, height])
    })?;
    Ok(rows.into_flattened().into_pyarray(py))
}

/// The masks have the one `size`.
#[pyfunction]
fn merge_masks(masks: Vec<Encoded>, size: Size, intersect: bool) -> PyResult<Vec<u8>> {
    let masks = decoded("mask", &masks)?;
    let mut spans = if intersect {
        masks.into_iter().reduce(|a, b| mask::intersection(&a, &b)).unwrap_or_default()
    } else {
        masks.concat()
    };
    mask::unite(&mut spans);
    Ok(rle::encode(&spans, size))
}

/// -1 where masks of different sizes have boxes that overlap. `crowds` has a flag for each truth.
#[pyfunction]
fn mask_iou(
    py: Python,
    predictions: Vec<Encoded>,
    truths: Vec<Encoded>,
    crowds: Vec<bool>,
) -> PyResult<Matrix> {
    let prepared = |what: &str, masks: &[Encoded]| -> Result<Vec<_>> {
        let summaries = each(what, masks, |(size, text)| rle::summarize(text, *size))?;
        Ok(summaries.into_iter().zip(decoded(what, masks)?).collect())
    };
    let (predictions, truths) = (prepared("predicted mask", &predictions)?, prepared("true mask", &truths)?);
    matrix(py, [predictions.len(), truths.len()], |prediction, truth| {
        let ((ours, our_spans), (theirs, their_spans)) = (&predictions[prediction], &truths[truth]);
        if mask::shared_bounds(ours.bounds, theirs.bounds) == 0 {
            0.0
        } else if ours.size == theirs.size {
            mask::iou(mask::overlap(our_spans, their_spans), theirs.area, ours.area, crowds[truth])
        } else {
            -1.0
        }
    })
}

/// Boxes are left, top, width and height. `crowds` has a flag for each truth.
#[pyfunction]
fn crowd_box_iou<'py>(
    py: Python<'py>,
    predictions: PyReadonlyArray2<f64>,
    truths: PyReadonlyArray2<f64>,
    crowds: Vec<bool>,
) -> PyResult<Matrix<'py>> {
    let rects = |boxes: &[f64]| -> Vec<_> {
        boxes.as_chunks().0.iter().map(|&own| Arithmetic::Coco.rect(BoxFormat::Xywh, own)).collect()
    };
    let (predictions, truths) = (rects(predictions.as_slice()?), rects(truths.as_slice()?));
    matrix(py, [predictions.len(), truths.len()], |prediction, truth| {
        Arithmetic::Coco.iou(&truths[truth], &predictions[prediction], crowds[truth])
    })
}

/// Keypoints are `[object, point, 3]`. Boxes (left, top, width, height) and areas are the truths'.
#[pyfunction]
fn keypoint_oks<'py>(
    py: Python<'py>,
    predictions: PyReadonlyArray3<f64>,
    truths: PyReadonlyArray3<f64>,
    boxes: PyReadonlyArray2<f64>,
    areas: PyReadonlyArray1<f64>,
    sigmas: Vec<f64>,
) -> PyResult<Matrix<'py>> {
    let points = |what: &str, array: &PyReadonlyArray3<f64>, truth: bool| {
        if array.shape()[1..] != [sigmas.len(), 3] {
            let (shape, count) = (array.shape(), sigmas.len());
            refuse!(
                Argument,
                "the {what}s have shape {shape:?}, but there are {count} sigmas; give one for each point"
            );
        }
        let values = array.as_array();
        each(what, &values.outer_iter().collect::<Vec<_>>(), |values| {
            let mut points = Vec::new();
            keypoints::read(&values.iter().copied().collect::<Vec<_>>(), truth, &mut points).map(|()| points)
        })
    };
    let (predictions, truths) = (points("prediction", &predictions, false)?, points("truth", &truths, true)?);
    let (boxes, areas, mut oks) = (boxes.as_slice()?.as_chunks().0, areas.as_slice()?, Oks::default());
    oks.reset(&sigmas);
    if [boxes.len(), areas.len()] != [truths.len(); 2] {
        return Err(refusal!(Argument, "OKS needs a box and an area for each truth").into());
    }
    matrix(py, [predictions.len(), truths.len()], |prediction, truth| {
        let target = Target { points: &truths[truth], bounds: boxes[truth], area: areas[truth] };
        oks.similarity(target, &predictions[prediction], 0.0)
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(crowd_box_iou, module)?)?;
    module.add_function(wrap_pyfunction!(decode_masks, module)?)?;
    module.add_function(wrap_pyfunction!(encode_masks, module)?)?;
    module.add_function(wrap_pyfunction!(encode_polygon, module)?)?;
    module.add_function(wrap_pyfunction!(encode_runs, module)?)?;
    module.add_function(wrap_pyfunction!(keypoint_oks, module)?)?;
    module.add_function(wrap_pyfunction!(mask_iou, module)?)?;
    module.add_function(wrap_pyfunction!(measure_masks, module)?)?;
    module.add_function(wrap_pyfunction!(merge_masks, module)?)
}
