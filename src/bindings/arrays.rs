//! The engine's steps on plain arrays.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;

use super::run;
use super::scores::ScoreArray;
use super::sweep::Sweep;
use crate::base::error::{Error, Result};
use crate::classifier::ranked::{Ranked, hit_positions};
use crate::curves::average_precision::Hits;
use crate::curves::sweep;
use crate::geometry::{Fault, Point, iou_matrix, rotated};
use crate::matching::match_matrix;
use crate::read::arrays::checked_boxes;

#[pyfunction]
pub fn box_iou(
    py: Python,
    a: PyReadonlyArray2<f64>,
    b: PyReadonlyArray2<f64>,
    box_format: &str,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    let (a, b, out) = (a.as_slice()?, b.as_slice()?, out.as_slice_mut()?);
    let box_format = box_format.parse()?;
    run(py, None, |workers| {
        iou_matrix(
            checked_boxes("a", a, box_format)?,
            checked_boxes("b", b, box_format)?,
            box_format,
            out,
            workers,
        )
    })
}

/// The corners of each row of an array, or a refusal that names the first bad row.
fn corners<T: Copy>(name: &str, rows: &[T], of: impl Fn(T) -> Fault<[Point; 4]>) -> Result<Vec<[Point; 4]>> {
    let refusal = |index, fault: String| Error::record(&format!("{name}, row"), index, &fault, "");
    let mut found = Vec::with_capacity(rows.len());
    for (index, &row) in (0..).zip(rows) {
        found.push(of(row).map_err(|fault| refusal(index, fault))?);
    }
    Ok(found)
}

/// `out` holds zeros.
#[pyfunction]
pub fn rotated_iou(
    py: Python,
    a: PyReadonlyArray2<f64>,
    b: PyReadonlyArray2<f64>,
    probiou: bool,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    let (a, b, out) = (a.as_slice()?, b.as_slice()?, out.as_slice_mut()?);
    let checked =
        |name, numbers: &[f64]| corners(name, numbers.as_chunks().0.as_chunks().0, rotated::check_corners);
    run(py, None, |workers| rotated::iou_matrix(&checked("a", a)?, &checked("b", b)?, probiou, out, workers))
}

#[pyfunction]
pub fn rotated_corners<'py>(
    py: Python<'py>,
    boxes: PyReadonlyArray2<f64>,
    angle: &str,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (boxes, angle) = (boxes.as_slice()?.as_chunks().0, angle.parse()?);
    let found = run(py, None, |_| corners("boxes", boxes, |one| rotated::checked_corners_of(one, angle)))?;
    Ok(found.into_flattened().into_flattened().into_pyarray(py))
}

#[pyfunction]
pub fn match_iou<'py>(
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

#[pyfunction]
pub fn sweep_hits(
    py: Python,
    hits: PyReadonlyArray1<u8>,
    scores: ScoreArray,
    positives: u64,
) -> PyResult<Sweep> {
    let ranked = Ranked::Exact { scores: scores.view()?, hits: hits.as_slice()?, weights: None };
    let sweep = run(py, None, |workers| ranked.sweep(workers))?;
    Ok(Sweep(sweep::Sweep { positives: positives as f64, ..sweep }))
}

/// Equal scores keep their order.
#[pyfunction]
pub fn average_precision(
    py: Python,
    hits: PyReadonlyArray1<u8>,
    scores: ScoreArray,
    positives: u64,
    method: &str,
) -> PyResult<f64> {
    let (hits, scores) = (hits.as_slice()?, scores.view()?);
    run(py, None, |workers| {
        let positions = &hit_positions(scores, hits, workers)?;
        Ok(Hits { positions, counted: hits.len() as u32, positives }.average_precision(method.parse()?))
    })
}
