//! What a ranking can tell of its mistakes, its images and its uncertainty.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use super::ledger::{Ledger, Ranking};
use super::run;
use crate::analysis::Match;
use crate::base::id::Id;
use crate::ranking::Draws;

type Column<'py, T> = Bound<'py, PyArray1<T>>;

/// Resamples, seed, the pool's size, and each image's place in it.
impl FromPyObject<'_, '_> for Draws {
    type Error = PyErr;

    fn extract(value: Borrowed<PyAny>) -> PyResult<Self> {
        let (resamples, seed, pool, places) = value.extract()?;
        Ok(Self { resamples, seed, pool, places })
    }
}

/// Image, verdict, class, partner's class, and the cell's true and predicted class. None is -1.
fn codes(row: &Match) -> [i32; 6] {
    let partner = row.partner.map_or(-1, |(partner, _)| partner.class as i32);
    let [truth, predicted] = row.cell.map_or([-1; 2], |cell| cell.map(|class| class as i32));
    [row.image as i32, row.verdict as i32, row.own.class as i32, partner, truth, predicted]
}

/// Score and corners, IoU, and the partner's score and corners.
fn figures(row: &Match) -> [f64; 11] {
    let mut figures = [f64::NAN; 11];
    figures[0] = row.own.score;
    figures[1..5].copy_from_slice(&row.own.corners);
    if let Some((partner, iou)) = row.partner {
        (figures[5], figures[6]) = (iou, partner.score);
        figures[7..].copy_from_slice(&partner.corners);
    }
    figures
}

/// Each row's [`codes`] and [`figures`], flat.
#[pyfunction]
fn list_matches<'py>(
    py: Python<'py>,
    ranking: &Ranking,
    confidence: f64,
    iou: f64,
    rule: &str,
) -> PyResult<(Column<'py, i32>, Column<'py, f64>)> {
    let (codes, figures): (Vec<_>, Vec<_>) = run(py, ranking.threads, |workers| {
        let rows = ranking.ranking.matches(confidence, iou, rule.parse()?, workers)?;
        Ok(rows.iter().map(|row| (codes(row), figures(row))).unzip())
    })?;
    Ok((codes.into_flattened().into_pyarray(py), figures.into_flattened().into_pyarray(py)))
}

/// The changes of the counts, then each example's first stop, end and place, [`codes`] and [`figures`]; flat.
#[pyfunction]
#[expect(clippy::type_complexity)]
fn confusion_at_stops<'py>(
    py: Python<'py>,
    ranking: &Ranking,
    stops: Vec<f64>,
    iou: f64,
    per_cell: u8,
) -> PyResult<(Column<'py, i64>, Column<'py, i32>, Column<'py, i32>, Column<'py, f64>)> {
    let (changes, examples) = run(py, ranking.threads, |workers| {
        ranking.ranking.confusion_at_stops(&stops, iou, per_cell, workers)
    })?;
    let runs =
        examples.iter().flat_map(|own| [own.stops.start as i32, own.stops.end as i32, own.place.into()]);
    Ok((
        changes.into_flattened().into_pyarray(py),
        PyArray1::from_iter(py, runs),
        PyArray1::from_iter(py, examples.iter().flat_map(|example| codes(&example.row))),
        PyArray1::from_iter(py, examples.iter().flat_map(|example| figures(&example.row))),
    ))
}

/// For each class, by kind: how many errors it has, and its AP without them.
#[pyfunction]
fn fix_errors(py: Python, ranking: &Ranking, iou: f64) -> PyResult<Vec<([u64; 6], [f64; 6])>> {
    let classes = run(py, ranking.threads, |workers| ranking.ranking.errors(iou, workers))?;
    Ok(classes.into_iter().map(|class| (class.counts, class.fixed_ap)).collect())
}

/// Id, file, size, and whether the boxes are fractions.
#[pyfunction]
#[expect(clippy::type_complexity)]
fn list_images<'py>(
    py: Python<'py>,
    ranking: &Ranking,
) -> PyResult<Vec<(Bound<'py, PyAny>, Option<String>, Option<(f64, f64)>, bool)>> {
    (ranking.ranking.image_list().into_iter())
        .map(|(image, fractions)| {
            Ok((image.id.to_python(py)?, image.file, image.size.map(Into::into), fractions))
        })
        .collect()
}

#[pyfunction]
fn image_counts<'py>(
    py: Python<'py>,
    ranking: &Ranking,
    threshold: usize,
    confidences: Vec<f64>,
) -> Column<'py, i64> {
    py.detach(|| ranking.ranking.image_counts(threshold, &confidences)).into_flattened().into_pyarray(py)
}

#[pyfunction]
fn subset(py: Python, ledger: &Ledger, ranking: &Ranking, image_ids: Vec<Id>) -> PyResult<Ledger> {
    let (options, ranking) = (ledger.lock().options.clone(), &ranking.ranking);
    Ok(Ledger(
        run(py, None, |workers| ranking.subset(&ranking.find_images(image_ids, workers)?, options))?.into(),
    ))
}

#[pyfunction]
fn resample_scores<'py>(
    py: Python<'py>,
    ranking: &Ranking,
    draws: Draws,
    area: usize,
    thresholds: Vec<usize>,
    caps: Vec<Option<u32>>,
) -> PyResult<Column<'py, f64>> {
    let caps: Vec<_> = caps.into_iter().map(|cap| cap.unwrap_or(u32::MAX)).collect();
    let scores = run(py, ranking.threads, |workers| {
        ranking.ranking.resampled_scores(&draws, area, &thresholds, &caps, workers)
    })?;
    Ok(scores.into_pyarray(py))
}

#[pyfunction]
fn resample_counts<'py>(
    py: Python<'py>,
    ranking: &Ranking,
    draws: Draws,
    threshold: usize,
    confidences: Vec<f64>,
) -> PyResult<Column<'py, f64>> {
    let counts = run(py, ranking.threads, |workers| {
        ranking.ranking.resampled_counts(&draws, threshold, &confidences, workers)
    })?;
    Ok(counts.into_pyarray(py))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(list_matches, module)?)?;
    module.add_function(wrap_pyfunction!(confusion_at_stops, module)?)?;
    module.add_function(wrap_pyfunction!(fix_errors, module)?)?;
    module.add_function(wrap_pyfunction!(list_images, module)?)?;
    module.add_function(wrap_pyfunction!(image_counts, module)?)?;
    module.add_function(wrap_pyfunction!(subset, module)?)?;
    module.add_function(wrap_pyfunction!(resample_scores, module)?)?;
    module.add_function(wrap_pyfunction!(resample_counts, module)?)
}
