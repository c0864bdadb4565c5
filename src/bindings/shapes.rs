//! Masks and keypoints as a column of input, and on their own. Matrices are `[prediction, truth]`.

use numpy::ndarray::{Array2, ShapeBuilder};
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
    PyReadwriteArray2, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyInt, PyList};

use super::run;
use crate::base::error::{Error, Result};
use crate::base::parallel::Workers;
use crate::compat::coco_shapes::{self, Rle};
use crate::geometry::mask::boundary::Depth;
use crate::geometry::mask::dense::{self, Pixels};
use crate::geometry::mask::rle;
use crate::geometry::mask::spans::Size;
use crate::geometry::{Angle, RawShape};
use crate::read::letterbox;
use crate::refusal;

type Matrix<'py> = Bound<'py, PyArray2<f64>>;
/// A size and run-length text for each mask.
type Masks = Vec<(Size, PyBackedBytes)>;

fn malformed(fault: String) -> Error {
    refusal!(Record, "{fault}")
}

fn borrowed(masks: &Masks) -> Vec<Rle<'_>> {
    masks.iter().map(|(size, text)| (*size, &text[..])).collect()
}

/// Python gives a size as height and width.
impl FromPyObject<'_, '_> for Size {
    type Error = PyErr;

    fn extract(value: Borrowed<PyAny>) -> PyResult<Self> {
        let (height, width) = value.extract()?;
        Ok(Self::new(height, width).map_err(malformed)?)
    }
}

/// An array of `[row, point, number]`, Ultralytics' five numbers for each row, or a size and run-length text.
#[derive(FromPyObject)]
pub enum ShapeColumn<'py> {
    Points(PyReadonlyArray3<'py, f64>),
    Turned(PyReadonlyArray2<'py, f64>),
    Texts(Vec<([f64; 2], PyBackedBytes)>),
}

impl ShapeColumn<'_> {
    pub fn rows(&self) -> PyResult<Vec<RawShape<'_>>> {
        Ok(match self {
            Self::Points(array) => {
                let (all, (rows, points, width)) = (array.as_slice()?, array.as_array().dim());
                let each = points * width;
                (0..rows).map(|row| RawShape::Points { numbers: &all[row * each..][..each], width }).collect()
            }
            Self::Turned(array) => {
                let turned = |&numbers| RawShape::Turned(numbers, Angle::RadiansClockwise);
                array.as_slice()?.as_chunks().0.iter().map(turned).collect()
            }
            Self::Texts(masks) => {
                masks.iter().map(|(size, text)| RawShape::Text { size: *size, text }).collect()
            }
        })
    }
}

#[derive(FromPyObject)]
pub enum DenseMasks<'py> {
    Bytes(PyReadonlyArray2<'py, u8>),
    Singles(PyReadonlyArray2<'py, f32>),
    Doubles(PyReadonlyArray2<'py, f64>),
}

/// Each row of `pixels` is a mask. With `unchecked`, bytes may have any value, as in pycocotools.
#[pyfunction]
#[pyo3(signature = (pixels, size, *, source, by_column, unchecked, threads))]
pub fn encode_masks(
    py: Python,
    pixels: DenseMasks,
    size: Size,
    source: &str,
    by_column: bool,
    unchecked: bool,
    threads: Option<usize>,
) -> PyResult<Vec<Vec<u8>>> {
    let (count, pixels) = match &pixels {
        DenseMasks::Bytes(array) if unchecked => (array.shape()[0], Pixels::Changes(array.as_slice()?)),
        DenseMasks::Bytes(array) => (array.shape()[0], Pixels::Bytes(array.as_slice()?)),
        DenseMasks::Singles(array) => (array.shape()[0], Pixels::Singles(array.as_slice()?)),
        DenseMasks::Doubles(array) => (array.shape()[0], Pixels::Doubles(array.as_slice()?)),
    };
    run(py, threads, |workers| pixels.encode(source, count, size, by_column, workers))
}

/// `masks` is `[mask, row, column]` on a model's padded input, and `size` is the image's.
#[pyfunction]
pub fn encode_letterboxed(
    masks: PyReadonlyArray3<u8>,
    size: Size,
    threads: Option<usize>,
) -> PyResult<Vec<Vec<u8>>> {
    let (pixels, (count, height, width)) = (masks.as_slice()?, masks.as_array().dim());
    let input = Size::new(height as f64, width as f64).map_err(malformed)?;
    run(masks.py(), threads, |workers| letterbox::restore(pixels, count, input, size, workers))
}

/// One mask of bytes in Fortran order, as pycocotools takes it. Most are too small to release the lock for.
#[pyfunction]
pub fn encode_columns(pixels: PyReadonlyArray2<u8>) -> PyResult<Vec<u8>> {
    let (height, width) = pixels.as_array().dim();
    let size = Size::new(height as f64, width as f64).map_err(malformed)?;
    Ok(rle::encode(&dense::from_pixels(pixels.as_slice()?, size, pixels.is_fortran_contiguous()), size))
}

/// A flat list or array. A short list is read sooner than NumPy would convert it.
pub struct Numbers(Vec<f64>);

impl FromPyObject<'_, '_> for Numbers {
    type Error = PyErr;

    fn extract(value: Borrowed<PyAny>) -> PyResult<Self> {
        let Ok(list) = value.cast::<PyList>() else {
            return Ok(Self(value.extract::<PyReadonlyArray1<f64>>()?.as_array().to_vec()));
        };
        let mut numbers = Vec::with_capacity(list.len());
        for item in list.iter() {
            // Reading an integer as a float would first make a Python float of it.
            let whole = item.is_exact_instance_of::<PyInt>().then(|| item.extract::<u32>().ok()).flatten();
            numbers.push(whole.map_or_else(|| item.extract(), |whole| Ok(whole.into()))?);
        }
        Ok(Self(numbers))
    }
}

#[pyfunction]
pub fn encode_runs(runs: Numbers, size: Size) -> PyResult<Vec<u8>> {
    Ok(coco_shapes::encode_runs(&runs.0, size).map_err(malformed)?)
}

#[pyfunction]
pub fn encode_polygon(coordinates: Numbers, size: Size) -> PyResult<Vec<u8>> {
    Ok(coco_shapes::encode_polygon(&coordinates.0, size).map_err(malformed)?)
}

#[pyfunction]
pub fn mask_area(size: Size, text: &[u8]) -> PyResult<u32> {
    Ok(coco_shapes::measures("mask", &[(size, text)])?[0].area)
}

#[pyfunction]
pub fn mask_boundary(text: &[u8], size: Size, ratio: f64, opencv: bool) -> PyResult<Vec<u8>> {
    Ok(coco_shapes::boundary((size, text), Depth { ratio, opencv }).map_err(malformed)?)
}

#[pyfunction]
pub fn decode_masks(masks: Masks, mut out: PyReadwriteArray2<u8>) -> PyResult<()> {
    Ok(coco_shapes::decode(&borrowed(&masks), out.as_slice_mut()?)?)
}

#[pyfunction]
pub fn measure_masks(py: Python<'_>, masks: Masks) -> PyResult<Bound<'_, PyDict>> {
    let measures = coco_shapes::measures("mask", &borrowed(&masks))?;
    let areas = PyArray1::from_iter(py, measures.iter().map(|mask| mask.area));
    let boxes = PyArray1::from_iter(py, measures.iter().flat_map(|mask| mask.bounds.map(f64::from)));
    dict!(py; areas, boxes: boxes.reshape([masks.len(), 4])?)
}

#[pyfunction]
pub fn merge_masks(masks: Masks, size: Size, intersect: bool) -> PyResult<Vec<u8>> {
    Ok(coco_shapes::merge(&borrowed(&masks), size, intersect)?)
}

/// `values` lie truth by truth, and stay so in the `[prediction, truth]` array.
fn transposed(
    py: Python<'_>,
    shape: (usize, usize),
    values: impl FnOnce(Workers) -> Result<Vec<f64>> + Send,
) -> PyResult<Matrix<'_>> {
    let matrix = Array2::from_shape_vec(shape.f(), run(py, None, values)?);
    Ok(matrix.map_err(|error| refusal!(Argument, "{error}"))?.into_pyarray(py))
}

#[pyfunction]
pub fn mask_iou(py: Python, predictions: Masks, truths: Masks, crowds: Vec<bool>) -> PyResult<Matrix> {
    let (predictions, truths) = (borrowed(&predictions), borrowed(&truths));
    transposed(py, (predictions.len(), truths.len()), |workers| {
        coco_shapes::mask_iou(&truths, &predictions, &crowds, workers)
    })
}

#[pyfunction]
pub fn crowd_box_iou<'py>(
    py: Python<'py>,
    predictions: PyReadonlyArray2<f64>,
    truths: PyReadonlyArray2<f64>,
    crowds: Vec<bool>,
) -> PyResult<Matrix<'py>> {
    let (predictions, truths) = (predictions.as_slice()?.as_chunks().0, truths.as_slice()?.as_chunks().0);
    transposed(py, (predictions.len(), truths.len()), |workers| {
        coco_shapes::box_iou(truths, predictions, &crowds, workers)
    })
}

#[pyfunction]
pub fn keypoint_oks<'py>(
    py: Python<'py>,
    predictions: ShapeColumn,
    truths: ShapeColumn,
    boxes: PyReadonlyArray2<f64>,
    areas: PyReadonlyArray1<f64>,
    sigmas: Vec<f64>,
) -> PyResult<Matrix<'py>> {
    let (predictions, truths) = (predictions.rows()?, truths.rows()?);
    let (boxes, areas) = (boxes.as_slice()?.as_chunks().0, areas.as_slice()?);
    transposed(py, (predictions.len(), truths.len()), |workers| {
        coco_shapes::oks(&truths, &predictions, boxes, areas, &sigmas, workers)
    })
}
