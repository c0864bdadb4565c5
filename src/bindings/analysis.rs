//! What a ranking can tell of its mistakes, its images and its uncertainty.

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::ledger::Ledger;
use super::summary::Summary;
use super::sweep::Sweep;
use crate::analysis::compare::{self, ImagePool};
use crate::analysis::{self, ErrorCost, KeypointErrors, MatchColumns, Wanted};
use crate::base::id::Id;
use crate::curves::interval::{Estimate, Interval};
use crate::ranking::{Draws, Kept, Measure, Resampled};

pub(super) type Dict<'py> = Bound<'py, PyDict>;

pub(super) fn list<'a, T, F>(rows: &'a [T], field: impl Fn(&'a T) -> F) -> Vec<F> {
    rows.iter().map(field).collect()
}

pub(super) fn column<'py, T>(
    py: Python<'py>,
    rows: &[T],
    field: impl Fn(&T) -> i64,
) -> Bound<'py, PyArray1<i64>> {
    list(rows, field).into_pyarray(py)
}

fn match_columns(py: Python, rows: MatchColumns) -> PyResult<Dict> {
    dict! { py;
        image: rows.image.into_pyarray(py),
        verdict: rows.verdict.into_pyarray(py),
        label: rows.label.into_pyarray(py),
        position: rows.position.into_pyarray(py),
        score: rows.score.into_pyarray(py),
        corners: Array2::from(rows.corners).into_pyarray(py),
        iou: rows.iou.into_pyarray(py),
        partner_label: rows.partner_label.into_pyarray(py),
        partner_position: rows.partner_position.into_pyarray(py),
        partner_score: rows.partner_score.into_pyarray(py),
        partner_corners: Array2::from(rows.partner_corners).into_pyarray(py),
        cell_true: rows.cell_true.into_pyarray(py),
        cell_predicted: rows.cell_predicted.into_pyarray(py),
    }
}

#[pyfunction]
pub fn list_matches<'py>(
    py: Python<'py>,
    summary: &Summary,
    confidence: f64,
    iou: f64,
    rule: &str,
) -> PyResult<Dict<'py>> {
    let rule = rule.parse()?;
    match_columns(py, summary.ranked(py, |ranking, workers| ranking.matches(confidence, iou, rule, workers))?)
}

/// The lines of the objects that these columns of `list_matches` name, laid end to end.
#[pyfunction]
pub fn shape_lines<'py>(
    summary: &Summary,
    images: PyReadonlyArray1<'py, i64>,
    positions: PyReadonlyArray1<i32>,
    scores: PyReadonlyArray1<f64>,
) -> PyResult<Dict<'py>> {
    let py = images.py();
    let rows = images.as_array().into_iter().zip(positions.as_array()).zip(scores.as_array());
    let wanted: Vec<_> = rows
        .map(|((&image, &position), &score)| Wanted { image: image as u32, position: position as u32, score })
        .collect();
    let by_object = summary.ranked(py, |ranking, workers| ranking.shape_lines(&wanted, workers))?;
    let line_counts = column(py, &by_object, |lines| lines.len() as i64);
    let lines: Vec<_> = by_object.into_iter().flatten().collect();
    let point_counts = column(py, &lines, |line| line.len() as i64);
    dict! { py; line_counts, point_counts, points: Array2::from(lines.concat()).into_pyarray(py) }
}

#[pyfunction]
pub fn confusion<'py>(
    py: Python<'py>,
    summary: &Summary,
    confidence: f64,
    iou: f64,
    rule: &str,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let rule = rule.parse()?;
    Ok(summary
        .ranked(py, |ranking, workers| ranking.confusion(confidence, iou, rule, workers))?
        .into_pyarray(py))
}

/// The samples are the truths.
#[pyfunction]
pub fn roc_sweeps<'py>(py: Python<'py>, summary: &Summary, iou: f64) -> PyResult<Dict<'py>> {
    let all = summary.ranked(py, |ranking, workers| ranking.object_sweeps(iou, workers))?;
    let (sweeps, negatives): (Vec<_>, Vec<_>) =
        all.into_iter().map(|(sweep, count)| (Sweep(sweep), count)).unzip();
    dict! { py; sweeps, negatives }
}

#[pyfunction]
pub fn worst_images<'py>(
    images: PyReadonlyArray1<'py, u32>,
    verdicts: PyReadonlyArray1<u8>,
    count: usize,
) -> PyResult<Dict<'py>> {
    let (py, worst) = (images.py(), analysis::worst_images(&images.to_vec()?, &verdicts.to_vec()?, count));
    let counts = dict! { py;
        image: column(py, &worst, |&(image, _)| image as i64),
        tp: column(py, &worst, |(_, counts)| counts.tp),
        fp: column(py, &worst, |(_, counts)| counts.fp),
    }?;
    counts.set_item("fn", column(py, &worst, |(_, counts)| counts.misses()))?;
    Ok(counts)
}

#[pyfunction]
pub fn confusion_at_stops<'py>(
    py: Python<'py>,
    summary: &Summary,
    stops: Vec<f64>,
    iou: f64,
    per_cell: u8,
) -> PyResult<Dict<'py>> {
    let (changes, examples) =
        summary.ranked(py, |ranking, workers| ranking.confusion_at_stops(&stops, iou, per_cell, workers))?;
    dict! { py;
        changes: dict! { py;
            cell_true: changes.cell_true.into_pyarray(py),
            cell_predicted: changes.cell_predicted.into_pyarray(py),
            stop: changes.stop.into_pyarray(py),
            count: changes.count.into_pyarray(py),
        }?,
        examples: match_columns(py, examples.rows)?,
        first: examples.first.into_pyarray(py),
        end: examples.end.into_pyarray(py),
        place: examples.place.into_pyarray(py),
    }
}

#[pyfunction]
pub fn error_costs<'py>(
    py: Python<'py>,
    summary: &Summary,
    iou: f64,
    ap: Vec<f64>,
) -> PyResult<Vec<Dict<'py>>> {
    let errors = summary.ranked(py, |ranking, workers| ranking.errors(iou, &ap, workers))?;
    (errors.into_iter())
        .map(|ErrorCost { kind, count, cost, per_class }| {
            dict! { py; kind: kind.name(), count, cost, per_class: per_class.into_pyarray(py) }
        })
        .collect()
}

#[pyfunction]
pub fn keypoint_errors<'py>(
    py: Python<'py>,
    summary: &Summary,
    confidence: f64,
    iou: f64,
    label: Option<u32>,
) -> PyResult<Dict<'py>> {
    let KeypointErrors { truths, hits, poorly_placed, points } =
        summary.ranked(py, |ranking, workers| ranking.keypoint_errors(confidence, iou, label, workers))?;
    let points = dict! { py;
        name: list(&points, |point| &point.name),
        labelled: column(py, &points, |point| point.labelled as i64),
        median_distance: list(&points, |point| point.median_distance).into_pyarray(py),
        similarity: list(&points, |point| point.similarity).into_pyarray(py),
        close: list(&points, |point| point.close).into_pyarray(py),
    }?;
    dict! { py; truths, hits, poorly_placed, points }
}

#[pyfunction]
pub fn list_images<'py>(py: Python<'py>, summary: &Summary) -> PyResult<Dict<'py>> {
    let images = summary.ranking(py)?.image_list();
    dict! { py;
        ids: list(&images, |(image, _)| image.id.clone()),
        files: list(&images, |(image, _)| image.file.as_deref()),
        sizes: list(&images, |(image, _)| image.size.map(<(f64, f64)>::from)),
        fractions: list(&images, |&(_, fractions)| fractions),
        pictures: summary.ranking(py)?.pictures(),
    }
}

#[pyfunction]
pub fn subset(py: Python, summary: &Summary, image_ids: Vec<Id>) -> PyResult<Ledger> {
    let options = summary.summary.require_ledger("subset()")?.options.clone();
    summary.ranked(py, |ranking, workers| ranking.subset(image_ids, options, workers)).map(Ledger::from)
}

#[pyfunction]
pub fn pool_images<'py>(py: Python<'py>, a: &Summary, b: &Summary) -> PyResult<[Dict<'py>; 2]> {
    let rankings = [a.ranking(py)?, b.ranking(py)?];
    let ImagePool { images, places: [a, b] } = py.detach(|| compare::pool_on_same_truth(rankings))?;
    Ok([dict! { py; size: images.len(), places: a }?, dict! { py; size: images.len(), places: b }?])
}

#[pyfunction]
pub fn changed_images<'py>(
    py: Python<'py>,
    a: &Summary,
    b: &Summary,
    threshold: usize,
    confidences: [Vec<f64>; 2],
    count: usize,
) -> PyResult<Dict<'py>> {
    let (rankings, [a, b]) = ([a.ranking(py)?, b.ranking(py)?], &confidences);
    let changed = py.detach(|| compare::changed_images(rankings, threshold, [a, b], count));
    dict! { py;
        image_id: list(&changed, |row| row.image.id.clone()),
        file: list(&changed, |row| row.image.file.as_deref()),
        truths: column(py, &changed, |row| row.counts[0].truths),
        fp_a: column(py, &changed, |row| row.counts[0].fp),
        fn_a: column(py, &changed, |row| row.counts[0].misses()),
        fp_b: column(py, &changed, |row| row.counts[1].fp),
        fn_b: column(py, &changed, |row| row.counts[1].misses()),
        difference: column(py, &changed, |row| row.difference),
    }
}

impl FromPyObject<'_, '_> for Draws {
    type Error = PyErr;

    fn extract(draws: Borrowed<PyAny>) -> PyResult<Self> {
        let pool = draws.get_item("pool")?;
        Ok(Self {
            resamples: draws.get_item("resamples")?.extract()?,
            seed: draws.get_item("seed")?.extract()?,
            pool: pool.get_item("size")?.extract()?,
            places: pool.get_item("places")?.extract()?,
        })
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ResampledMetric {
    kind: String,
    threshold: Option<usize>,
    cap: Option<u32>,
    classes: Option<Vec<bool>>,
    per_class: bool,
}

#[pyfunction]
pub fn resample_metrics<'py>(
    py: Python<'py>,
    summary: &Summary,
    draws: Draws,
    area: usize,
    metrics: Vec<ResampledMetric>,
) -> PyResult<Vec<Dict<'py>>> {
    let metrics = list(&metrics, |&ResampledMetric { ref kind, threshold, cap, ref classes, per_class }| {
        let recall = Measure::Recall { cap: cap.unwrap_or(u32::MAX) };
        (
            if kind == "ap" { Measure::Ap { threshold } } else { recall },
            Kept { classes: classes.as_deref(), per_class },
        )
    });
    summary
        .ranked(py, |ranking, workers| ranking.resampled_metrics(&draws, area, &metrics, workers))?
        .into_iter()
        .map(|Resampled { mean, per_class }| {
            let shape = [mean.len(), per_class.len() / mean.len()];
            dict! { py; mean: mean.into_pyarray(py), per_class: per_class.into_pyarray(py).reshape(shape)? }
        })
        .collect()
}

#[pyfunction]
pub fn resample_rates<'py>(
    py: Python<'py>,
    summary: &Summary,
    draws: Draws,
    threshold: usize,
    confidences: Vec<f64>,
    only: Option<usize>,
) -> PyResult<Dict<'py>> {
    let rates = summary.ranked(py, |ranking, workers| {
        ranking.resampled_rates(&draws, threshold, &confidences, only, workers)
    })?;
    let [precision, recall, f1] = rates.map(|samples| samples.into_pyarray(py));
    dict! { py; precision, recall, f1 }
}

impl FromPyObject<'_, '_> for Estimate {
    type Error = PyErr;

    fn extract(estimate: Borrowed<PyAny>) -> PyResult<Self> {
        let samples: PyReadonlyArray1<f64> = estimate.getattr("samples")?.extract()?;
        Ok(Self { value: estimate.getattr("value")?.extract()?, samples: samples.as_array().to_vec() })
    }
}

#[pyfunction]
#[pyo3(signature = (estimate, baseline=None))]
pub fn interval(py: Python, estimate: Estimate, baseline: Option<Estimate>) -> PyResult<Dict> {
    let Interval { value, low, high } = match baseline {
        Some(baseline) => estimate.difference(&baseline),
        None => estimate.interval(),
    };
    dict! { py; value, low, high }
}
