//! The findings behind a result's warnings. Each is a dict of its "kind" and its facts, for Python to word.

use pyo3::prelude::*;

use super::analysis::Dict;
use super::dataset::Dataset;
use super::ledger::Ledger;
use super::run;
use super::summary::Summary;
use crate::analysis::input_warnings::{self, Finding};
use crate::analysis::low_score::{self, Cause, Correction, MixUp, Rescaling, SplitTrial};
use crate::base::error::Warning;
use crate::geometry::Turn;

#[pyfunction]
pub fn check_input<'py>(py: Python<'py>, summary: &Summary) -> PyResult<Vec<Dict<'py>>> {
    let describe = |finding| match finding {
        Finding::Reported(Warning { code, count, message }) => {
            dict! { py; kind: "reported", code, count, message }
        }
        Finding::FalseCrowds { crowds, truths } => dict! { py; kind: "crowd-flags", crowds, truths },
        Finding::NoTruth => dict! { py; kind: "no-truth" },
        Finding::NoPredictions => dict! { py; kind: "no-predictions" },
        Finding::ClassesWithoutTruth { classes, predictions } => {
            dict! { py; kind: "class-without-truth", classes, predictions }
        }
        Finding::SimilarClasses { count, example } => dict! { py; kind: "similar-classes", count, example },
        Finding::Ties { predictions, spread, class, size, score } => {
            dict! { py; kind: "ties", predictions, spread, class, size, score }
        }
        Finding::CutScores { predictions, lowest } => dict! { py; kind: "cut-scores", predictions, lowest },
    };
    let findings = run(py, summary.threads, |workers| input_warnings::check(&summary.summary, workers))?;
    findings.into_iter().map(describe).collect()
}

/// `other_splits` is as for [`better_split`].
#[pyfunction]
pub fn diagnose_low_score<'py>(
    summary: &Summary,
    map75: Option<usize>,
    other_splits: &Bound<'py, PyAny>,
) -> PyResult<Option<Dict<'py>>> {
    let (py, threads) = (other_splits.py(), summary.threads);
    let diagnosis = run(py, threads, |workers| low_score::diagnose(&summary.summary, map75, workers))?;
    let finding = match (try_splits(diagnosis.split_trial, other_splits, threads)?, diagnosis.cause) {
        (Some(split), _) => split,
        (None, Some(cause)) => describe_cause(py, cause)?,
        (None, None) => return Ok(None),
    };
    finding.set_item("iou", diagnosis.iou)?;
    finding.set_item("score", diagnosis.score)?;
    Ok(Some(finding))
}

/// A split that fits predictions which `truth` refused. `other_splits` takes the truth's path and a limit on
/// the number of images, and yields the name and the truth of each split.
#[pyfunction]
pub fn better_split<'py>(
    ledger: &Ledger,
    truth: &Dataset,
    predictions: &Dataset,
    iou: f64,
    other_splits: &Bound<'py, PyAny>,
    threads: Option<usize>,
) -> PyResult<Option<Dict<'py>>> {
    let trial = SplitTrial::new(&ledger.lock(), truth.0.clone(), predictions.0.clone(), iou, 0.0);
    try_splits(trial, other_splits, threads)
}

fn try_splits<'py>(
    trial: Option<SplitTrial>,
    other_splits: &Bound<'py, PyAny>,
    threads: Option<usize>,
) -> PyResult<Option<Dict<'py>>> {
    let (py, Some(trial)) = (other_splits.py(), trial) else { return Ok(None) };
    for other in other_splits.call1((trial.source(), trial.most_images()))?.try_iter()? {
        let (split, truth): (String, Py<Dataset>) = other?.extract()?;
        if let Some(corrected) = run(py, threads, |workers| trial.passed_by(&truth.get().0, workers))? {
            return dict! { py; kind: "other-split", split, corrected }.map(Some);
        }
    }
    Ok(None)
}

fn describe_cause(py: Python, cause: Cause) -> PyResult<Dict> {
    match cause {
        Cause::SingleClass { predicted, classes } => dict! { py; kind: "single-class", predicted, classes },
        Cause::Misread { corrections, corrected } => {
            let options =
                corrections.into_iter().filter_map(Correction::option).map(|(side, argument, value)| {
                    dict! { py; side: side.name(), argument, value }
                });
            dict! { py; kind: "misread", options: options.collect::<PyResult<Vec<_>>>()?, corrected }
        }
        Cause::FurtherOffset { offset, corrected } => dict! { py; kind: "further-offset", offset, corrected },
        Cause::Angle { side, turn: Turn { radians, reversed }, corrected } => {
            dict! { py; kind: "angle", side: side.name(), radians, reversed, corrected }
        }
        Cause::Unpredicted { share, corrected } => dict! { py; kind: "unpredicted", share, corrected },
        Cause::ClassOrder(MixUp { classes, objects, found, example, .. }) => {
            dict! { py; kind: "class-order", classes, objects, found, example }
        }
        Cause::InputSize(Rescaling {
            scale: [across, down],
            padded,
            iou,
            objects,
            found: [before, after],
        }) => {
            dict! { py; kind: "input-size", across, down, padded, fit_iou: iou, objects, before, after }
        }
        Cause::Normalized(side) => dict! { py; kind: "normalized", side: side.name() },
        Cause::Unexplained => dict! { py; kind: "unexplained" },
    }
}
