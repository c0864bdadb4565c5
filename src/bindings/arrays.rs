//! The engine's steps on plain arrays.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;

use super::run;
use super::sweep::Sweep;
use crate::base::error::Result;
use crate::curves::average_precision::of_samples;
use crate::curves::sweep;
use crate::dataset::{Checks, Keep, Row, Side};
use crate::geometry::iou_matrix;
use crate::matching::match_matrix;
use crate::refuse;

fn checked<'a>(name: &str, boxes: &'a [f64], checks: Checks) -> Result<&'a [[f64; 4]]> {
    let boxes = boxes.as_chunks().0;
    for (index, &coordinates) in boxes.iter().enumerate() {
        let row = Row { coordinates, value: 0.0, class: 0, flags: 0 };
        if !checks.accepts(&row) {
            refuse!(Record at name, "{name}, row {index}: {}", checks.fault(&row, "the box"));
        }
    }
    Ok(boxes)
}

#[pyfunction]
fn box_iou(
    py: Python,
    a: PyReadonlyArray2<f64>,
    b: PyReadonlyArray2<f64>,
    box_format: &str,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    let (a, b, out) = (a.as_slice()?, b.as_slice()?, out.as_slice_mut()?);
    let (box_format, geometry) = (box_format.parse()?, Default::default());
    let checks = Checks { side: Side::Truth, box_format, drop_invalid: false, geometry, keep: Keep::All };
    run(py, None, |workers| {
        iou_matrix(checked("a", a, checks)?, checked("b", b, checks)?, checks.box_format, out, workers)
    })
}

#[pyfunction]
fn match_iou<'py>(
    py: Python<'py>,
    iou: PyReadonlyArray2<f64>,
    scores: PyReadonlyArray1<f64>,
    thresholds: Vec<f64>,
    rule: &str,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let (iou, scores) = (iou.as_slice()?, scores.as_slice()?);
    Ok(run(py, None, |workers| match_matrix(iou, scores, &thresholds, rule.parse()?, workers))?
        .into_pyarray(py))
}

fn samples(hits: &PyReadonlyArray1<bool>, scores: &PyReadonlyArray1<f64>) -> PyResult<Vec<(f64, bool)>> {
    Ok(scores.as_slice()?.iter().copied().zip(hits.as_slice()?.iter().copied()).collect())
}

#[pyfunction]
fn sweep_hits(
    py: Python,
    hits: PyReadonlyArray1<bool>,
    scores: PyReadonlyArray1<f64>,
    positives: u64,
) -> PyResult<Sweep> {
    let samples = samples(&hits, &scores)?;
    run(py, None, |workers| sweep::Sweep::from_samples(&samples, positives as f64, workers)).map(Sweep)
}

#[pyfunction]
fn average_precision(
    py: Python,
    hits: PyReadonlyArray1<bool>,
    scores: PyReadonlyArray1<f64>,
    positives: u64,
    method: &str,
) -> PyResult<f64> {
    let samples = samples(&hits, &scores)?;
    run(py, None, |workers| of_samples(&samples, positives, method.parse()?, workers))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(average_precision, module)?)?;
    module.add_function(wrap_pyfunction!(box_iou, module)?)?;
    module.add_function(wrap_pyfunction!(match_iou, module)?)?;
    module.add_function(wrap_pyfunction!(sweep_hits, module)?)
}
