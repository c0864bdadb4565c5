//! YOLO's functions. The Python side has checked shapes, and hands over contiguous arrays.

use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
    PyReadwriteArray2, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::coco::matrix;
use super::run;
use crate::compat::yolo::curves::{ClassCurves, Knots, RunHits};
use crate::compat::yolo::image::{ImageIous, Width, iou_matrix};
use crate::compat::yolo::shapes::{self, Library};
use crate::ranking::printed::{self, GRID};

/// The other matrices and scores of a call have the same float width as this one.
#[derive(FromPyObject)]
pub enum FloatMatrix<'py> {
    Narrow(PyReadonlyArray2<'py, f32>),
    Wide(PyReadonlyArray2<'py, f64>),
}

macro_rules! in_its_width {
    ($matrix:ident => $work:expr) => {
        match $matrix {
            FloatMatrix::Narrow($matrix) => $work,
            FloatMatrix::Wide($matrix) => $work,
        }
    };
}

#[pyfunction]
pub fn yolo_iou(a: FloatMatrix, b: &Bound<PyAny>, epsilon: f64, out: &Bound<PyAny>) -> PyResult<()> {
    fn fill<W: Width + Element>(
        a: PyReadonlyArray2<W>,
        b: PyReadonlyArray2<W>,
        epsilon: f64,
        mut out: PyReadwriteArray2<W>,
    ) -> PyResult<()> {
        let (py, a, b) = (a.py(), a.as_slice()?.as_chunks().0, b.as_slice()?.as_chunks().0);
        let out = out.as_slice_mut()?;
        run(py, None, |workers| iou_matrix(a, b, epsilon, out, workers))
    }
    in_its_width!(a => fill(a, b.extract()?, epsilon, out.extract()?))
}

/// Python gives a function of a name and an array, which returns a flat array.
impl Library for Bound<'_, PyAny> {
    type Error = PyErr;

    fn each(&self, function: &str, values: Vec<f32>) -> PyResult<Vec<f32>> {
        let results = self.call1((function, values.into_pyarray(self.py())))?;
        Ok(results.extract::<PyReadonlyArray1<f32>>()?.as_slice()?.to_vec())
    }

    fn sums(&self, values: Vec<f32>, row_length: usize) -> PyResult<Vec<f32>> {
        let results =
            self.call1(("sum", matrix(self.py(), [values.len() / row_length, row_length], values)))?;
        Ok(results.extract::<PyReadonlyArray1<f32>>()?.as_slice()?.to_vec())
    }
}

/// None if a pixel is neither 0 nor 1.
#[pyfunction]
pub fn yolo_mask_iou<'py>(
    first: PyReadonlyArray2<'py, f32>,
    second: PyReadonlyArray2<f32>,
    epsilon: f32,
) -> PyResult<Option<Bound<'py, PyArray2<f32>>>> {
    let (py, sides, pixels) = (first.py(), [first.as_slice()?, second.as_slice()?], first.shape()[1]);
    let cells = run(py, None, |workers| shapes::mask_iou(sides, pixels, epsilon, workers))?;
    Ok(cells.map(|cells| matrix(py, [first.shape()[0], second.shape()[0]], cells)))
}

#[pyfunction]
pub fn yolo_oks<'py>(
    truths: PyReadonlyArray3<f32>,
    predictions: PyReadonlyArray3<f32>,
    areas: PyReadonlyArray1<f32>,
    sigmas: PyReadonlyArray1<f32>,
    epsilon: f32,
    library: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let (true_points, points) = (truths.as_slice()?.as_chunks().0, predictions.as_slice()?.as_chunks().0);
    let cells = shapes::oks(true_points, points, areas.as_slice()?, sigmas.as_slice()?, epsilon, library)?;
    Ok(matrix(library.py(), [truths.shape()[0], predictions.shape()[0]], cells))
}

#[pyfunction]
pub fn yolo_probiou<'py>(
    first: PyReadonlyArray2<f32>,
    second: PyReadonlyArray2<f32>,
    epsilon: f32,
    library: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let (first, second) = (first.as_slice()?.as_chunks().0, second.as_slice()?.as_chunks().0);
    Ok(matrix(library.py(), [first.len(), second.len()], shapes::probiou(first, second, epsilon, library)?))
}

/// Returns `[prediction, threshold]`.
#[pyfunction]
pub fn yolo_hits<'py>(
    iou: FloatMatrix,
    truths: PyReadonlyArray1<'py, f64>,
    predictions: PyReadonlyArray1<f64>,
    thresholds: Vec<f64>,
    rule: &str,
    equal_iou: &str,
) -> PyResult<Bound<'py, PyArray2<bool>>> {
    let (py, truths, predictions) = (truths.py(), truths.as_slice()?, predictions.as_slice()?);
    let hits = in_its_width!(iou => {
        let image = ImageIous { iou: iou.as_slice()?, truths, predictions };
        run(py, None, |workers| image.hits(&thresholds, rule.parse()?, equal_iou.parse()?, workers))?
    });
    Ok(matrix(py, [predictions.len(), thresholds.len()], hits))
}

/// Returns the cells of a confusion matrix that gain one.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "Python gives them by keyword")]
pub fn yolo_confusion<'py>(
    iou: FloatMatrix,
    truths: PyReadonlyArray1<'py, f64>,
    predictions: PyReadonlyArray1<f64>,
    scores: &Bound<PyAny>,
    confidence: f64,
    threshold: f64,
    classes: usize,
    rule: &str,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, truths, predictions) = (truths.py(), truths.as_slice()?, predictions.as_slice()?);
    let cells = in_its_width!(iou => {
        let scores: PyReadonlyArray1<_> = scores.extract()?;
        let (image, scores) = (ImageIous { iou: iou.as_slice()?, truths, predictions }, scores.as_slice()?);
        run(py, None, |workers| image.confusion(scores, confidence, threshold, classes, rule.parse()?, workers))?
    });
    let (predicted, truth): (Vec<_>, Vec<_>) = cells.into_iter().unzip();
    dict!(py; predicted: predicted.into_pyarray(py), truth: truth.into_pyarray(py))
}

#[pyfunction]
pub fn yolo_ap<'py>(
    recall: PyReadonlyArray1<'py, f64>,
    precision: PyReadonlyArray1<f64>,
    method: &str,
) -> PyResult<Bound<'py, PyDict>> {
    let points = recall.as_slice()?.iter().copied().zip(precision.as_slice()?.iter().copied());
    let (py, knots) = (recall.py(), Knots::new(points, method.parse()?));
    let ap = knots.average_precision();
    dict!(py; ap, precision: knots.precision.into_pyarray(py), recall: knots.recall.into_pyarray(py))
}

/// Each table has a row per class. `best` is the column of the printed point.
#[pyclass(frozen, get_all, module = "boxscore._core")]
pub struct YoloCurves {
    best: usize,
    ap: Py<PyArray2<f64>>,
    precision: Py<PyArray2<f64>>,
    recall: Py<PyArray2<f64>>,
    f1: Py<PyArray2<f64>>,
    envelope: Py<PyArray2<f64>>,
    lines: Vec<Py<PyArray1<f64>>>,
}

/// `scores` and `labels` have one float width. `order` lists every row, by falling score.
#[pyfunction]
pub fn yolo_curves(
    hits: PyReadonlyArray2<u8>,
    scores: &Bound<PyAny>,
    labels: &Bound<PyAny>,
    order: Option<PyReadonlyArray1<isize>>,
    classes: Vec<f64>,
    truths: Vec<u64>,
    method: &str,
) -> PyResult<YoloCurves> {
    let (py, thresholds) = (hits.py(), hits.shape()[1]);
    let (hits, order) = (hits.as_slice()?, order.as_ref().map(|order| order.as_slice()).transpose()?);
    let classes: Vec<_> = classes.into_iter().zip(truths).collect();
    macro_rules! curves_in {
        ($width:ty) => {{
            let sides: [PyReadonlyArray1<$width>; 2] = [scores.extract()?, labels.extract()?];
            let (scores, labels) = (sides[0].as_slice()?, sides[1].as_slice()?);
            let hits = RunHits { hits, thresholds, scores, labels, order };
            run(py, None, |workers| hits.curves(&classes, method.parse()?, workers))?
        }};
    }
    let curves = if scores.cast::<PyArray1<f32>>().is_ok() { curves_in!(f32) } else { curves_in!(f64) };
    let table = |columns, cells| matrix(py, [curves.len(), columns], cells).unbind();
    let on_grid = |row: &dyn Fn(&ClassCurves) -> [f64; GRID]| {
        table(GRID, curves.iter().map(row).collect::<Vec<_>>().into_flattened())
    };
    let rate = |field: usize| on_grid(&|class| std::array::from_fn(|index| class.rates[index][field]));
    let line = |class: &ClassCurves| PyArray1::from_slice(py, class.line.as_flattened()).unbind();
    Ok(YoloCurves {
        best: printed::best(curves.iter().map(|class| &class.rates), true),
        ap: table(thresholds, curves.iter().flat_map(|class| &class.ap).copied().collect()),
        precision: rate(0),
        recall: rate(1),
        f1: rate(2),
        envelope: on_grid(&|class| class.envelope),
        lines: curves.iter().map(line).collect(),
    })
}
