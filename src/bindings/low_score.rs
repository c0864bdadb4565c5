//! What explains a low score.

use pyo3::prelude::*;

use super::dataset::Dataset;
use super::ledger::{Ledger, Ranking};
use super::run;
use crate::analysis::low_score::{self, Cure, MixUp, Rescaling};
use crate::dataset::Origin;
use crate::read::columns::looks_normalized;

#[pyfunction]
fn unpredicted(ledger: &Ledger) -> (usize, usize) {
    low_score::unpredicted(&ledger.lock())
}

/// Whether the truth's, and the predictions', boxes are taken for pixels but look normalised.
#[pyfunction]
fn undeclared_fractions(ledger: &Ledger) -> (bool, bool) {
    let ledger = ledger.lock();
    let side = |pick: fn(&crate::join::Join) -> &crate::dataset::Dataset| {
        let datasets = ledger.batches.iter().filter_map(|batch| batch.boxes.as_ref()).map(pick);
        let mut filled = datasets.filter(|dataset| dataset.boxes() > 0).peekable();
        filled.peek().is_some() && filled.all(|dataset| !dataset.normalized && looks_normalized(dataset))
    };
    (side(|join| &join.truth), side(|join| &join.predictions))
}

/// The truth and the predictions, if they came in one batch and were kept.
#[pyfunction]
fn only_batch(ledger: &Ledger) -> Option<(Dataset, Dataset)> {
    let [batch] = &ledger.lock().batches[..] else { return None };
    batch.boxes.as_ref().map(|join| (Dataset(join.truth.clone()), Dataset(join.predictions.clone())))
}

/// The path that a dataset of per-image files was read from.
#[pyfunction]
fn folder_source(dataset: &Dataset) -> Option<String> {
    matches!(dataset.0.origin, Origin::TextFiles | Origin::XmlFiles).then(|| dataset.0.source.clone())
}

type Options = Vec<(&'static str, String)>;

/// The options that raise `score`, the mean AP at `iou`, as names and values, and what they raise it to.
#[pyfunction]
fn best_cure(
    py: Python,
    ledger: &Ledger,
    iou: f64,
    score: f64,
    try_split: bool,
    threads: Option<usize>,
) -> PyResult<Option<(Options, f64)>> {
    let option = |cure| match cure {
        Cure::ClassOffset(offset) => ("class-offset", offset.to_string()),
        Cure::FurtherOffset(offset) => ("further-offset", offset.to_string()),
        Cure::ClassMapCoco80 => ("class-map", "coco80".into()),
        Cure::ClassMapCoco91 => ("class-map", "coco91".into()),
        Cure::PredictionBoxFormat(format) => ("prediction-box-format", format.name().into()),
        Cure::TruthBoxFormat(format) => ("truth-box-format", format.name().into()),
        Cure::PredictionNormalized => ("prediction-normalized", "true".into()),
        Cure::TruthNormalized => ("truth-normalized", "true".into()),
        Cure::ScoreSecond => ("prediction-columns", "label,score,cx,cy,w,h".into()),
        Cure::Split => ("split", String::new()),
    };
    let ledger = ledger.snapshot();
    let best = run(py, threads, |workers| low_score::best_cure(&ledger, iou, score, try_split, workers))?;
    Ok(best.map(|(cures, score)| (cures.into_iter().map(option).collect(), score)))
}

/// Mean AP at `iou` if `other` took the place of the truth in `given`.
#[pyfunction]
fn score_against(
    py: Python,
    ledger: &Ledger,
    given: (Bound<Dataset>, Bound<Dataset>),
    other: &Dataset,
    iou: f64,
    threads: Option<usize>,
) -> PyResult<Option<f64>> {
    let (ledger, truth, predictions) = (ledger.snapshot(), given.0.get(), given.1.get());
    run(py, threads, |workers| {
        low_score::score_against(&ledger, (&truth.0, &predictions.0), &other.0, iou, workers)
    })
}

/// The fields of [`MixUp`], in order.
type MixUpFields = (usize, usize, usize, (usize, usize), bool);

#[pyfunction]
fn mix_up(py: Python, ranking: &Ranking, ap: Vec<f64>) -> PyResult<Option<MixUpFields>> {
    let mix_up = run(py, ranking.threads, |workers| low_score::mix_up(&ranking.ranking, &ap, workers))?;
    Ok(mix_up
        .map(|MixUp { classes, objects, found, example, shift }| (classes, objects, found, example, shift)))
}

#[pyfunction]
fn single_class(py: Python, ranking: &Ranking) -> PyResult<Option<(usize, usize)>> {
    run(py, ranking.threads, |workers| low_score::single_class(&ranking.ranking, workers))
}

#[pyfunction]
fn false_crowds(py: Python, ranking: &Ranking) -> PyResult<Option<(usize, usize)>> {
    run(py, ranking.threads, |workers| low_score::false_crowds(&ranking.ranking, workers))
}

/// The fields of [`Rescaling`], in order.
type RescalingFields = ([f64; 2], bool, f64, usize, [usize; 2]);

#[pyfunction]
fn rescaling(py: Python, ranking: &Ranking) -> Option<RescalingFields> {
    let Rescaling { scale, padded, iou, objects, found } =
        py.detach(|| low_score::rescaling(&ranking.ranking))?;
    Some((scale, padded, iou, objects, found))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(false_crowds, module)?)?;
    module.add_function(wrap_pyfunction!(mix_up, module)?)?;
    module.add_function(wrap_pyfunction!(rescaling, module)?)?;
    module.add_function(wrap_pyfunction!(single_class, module)?)?;
    module.add_function(wrap_pyfunction!(best_cure, module)?)?;
    module.add_function(wrap_pyfunction!(folder_source, module)?)?;
    module.add_function(wrap_pyfunction!(only_batch, module)?)?;
    module.add_function(wrap_pyfunction!(score_against, module)?)?;
    module.add_function(wrap_pyfunction!(undeclared_fractions, module)?)?;
    module.add_function(wrap_pyfunction!(unpredicted, module)?)
}
