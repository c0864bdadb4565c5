//! YOLO's functions. The Python side has checked shapes, and hands over contiguous arrays.

use numpy::{
    Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use super::run;
use crate::compat::yolo::curves::{Knots, Predictions};
use crate::compat::yolo::image::{Image, Width, iou_matrix};
use crate::ranking::printed;

type Column<'py, T> = Bound<'py, PyArray1<T>>;
type Labels<'py> = PyReadonlyArray1<'py, f64>;

/// A matrix whose float width its companions share.
#[derive(FromPyObject)]
enum Matrix<'py> {
    Narrow(PyReadonlyArray2<'py, f32>),
    Wide(PyReadonlyArray2<'py, f64>),
}

macro_rules! in_its_width {
    ($matrix:ident => $work:expr) => {
        match $matrix {
            Matrix::Narrow($matrix) => $work,
            Matrix::Wide($matrix) => $work,
        }
    };
}

fn image<'a, W: Element>(
    iou: &'a PyReadonlyArray2<W>,
    (truths, predictions): &'a (Labels, Labels),
) -> PyResult<Image<'a, W>> {
    Ok(Image { iou: iou.as_slice()?, truths: truths.as_slice()?, predictions: predictions.as_slice()? })
}

#[pyfunction]
fn yolo_iou(a: Matrix, b: &Bound<PyAny>, epsilon: f64, out: &Bound<PyAny>) -> PyResult<()> {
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

#[pyfunction]
fn yolo_hits<'py>(
    py: Python<'py>,
    iou: Matrix,
    labels: (Labels, Labels),
    thresholds: Vec<f64>,
    rule: &str,
    equal_iou: &str,
) -> PyResult<Column<'py, bool>> {
    let rule = (rule.parse()?, equal_iou.parse()?);
    let hits = in_its_width!(iou => {
        let image = image(&iou, &labels)?;
        run(py, None, |workers| image.hits(&thresholds, rule, workers))?
    });
    Ok(hits.into_pyarray(py))
}

#[pyfunction]
fn yolo_confusion<'py>(
    py: Python<'py>,
    iou: Matrix,
    labels: (Labels, Labels),
    scores: &Bound<PyAny>,
    floors: (f64, f64),
    classes: usize,
    rule: &str,
) -> PyResult<Column<'py, usize>> {
    let cells = in_its_width!(iou => {
        let scores: PyReadonlyArray1<_> = scores.extract()?;
        let (image, scores) = (image(&iou, &labels)?, scores.as_slice()?);
        run(py, None, |workers| image.confusion(scores, floors, classes, rule.parse()?, workers))?
    });
    Ok(cells.into_flattened().into_pyarray(py))
}

/// AP, and the precision and recall of the knots.
#[pyfunction]
fn yolo_ap<'py>(
    py: Python<'py>,
    recall: PyReadonlyArray1<f64>,
    precision: PyReadonlyArray1<f64>,
    method: &str,
) -> PyResult<(f64, Column<'py, f64>, Column<'py, f64>)> {
    let points = recall.as_slice()?.iter().copied().zip(precision.as_slice()?.iter().copied());
    let knots = Knots::new(points, method.parse()?);
    Ok((knots.average_precision(), knots.precision.into_pyarray(py), knots.recall.into_pyarray(py)))
}

/// The printed point's place on the grid; then, class after class, AP, precision, recall, F1 and envelope.
#[pyfunction]
fn yolo_curves<'py>(
    py: Python<'py>,
    hits: PyReadonlyArray2<u8>,
    scores: PyReadonlyArray1<f64>,
    labels: Labels,
    classes: Vec<(f64, u64)>,
    method: &str,
) -> PyResult<(usize, [Column<'py, f64>; 5])> {
    let predictions = Predictions {
        hits: hits.as_slice()?,
        thresholds: hits.shape()[1],
        scores: scores.as_slice()?,
        labels: labels.as_slice()?,
    };
    let found = run(py, None, |workers| predictions.curves(&classes, method.parse()?, workers))?;
    let rates = || found.iter().map(|class| &class.rates[..]);
    let rate = |field: usize| rates().flatten().map(|point| point[field]).collect();
    let ap = found.iter().flat_map(|class| &class.ap).copied().collect();
    let envelopes = found.iter().flat_map(|class| &class.envelope).copied().collect();
    let columns: [Vec<f64>; 5] = [ap, rate(0), rate(1), rate(2), envelopes];
    Ok((printed::best(&rates().collect::<Vec<_>>(), true), columns.map(|column| column.into_pyarray(py))))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(yolo_ap, module)?)?;
    module.add_function(wrap_pyfunction!(yolo_confusion, module)?)?;
    module.add_function(wrap_pyfunction!(yolo_curves, module)?)?;
    module.add_function(wrap_pyfunction!(yolo_hits, module)?)?;
    module.add_function(wrap_pyfunction!(yolo_iou, module)?)
}
