//! Questions that are answered by counting, on a ledger in this process or on a cluster's shards.

use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::analysis::Dict;
use super::ledger::Ledger;
use super::run;
use super::summary::Summary;
use super::sweep::{Curve, Sweep, calibration_fields};
use crate::base::error::{Error, Result};
use crate::counting::question::{Answer, Question};
use crate::counting::{self, Best, ImageSweep, Limits, ShardQuestions, Thinned};
use crate::curves::sweep;
use crate::curves::threshold::Target;
use crate::state::{pack, unpack};

#[pyclass(frozen, module = "boxscore._core")]
pub struct Counter {
    summary: Py<Summary>,
    /// Takes packed questions to a cluster's shards, and yields their packed answers.
    ask: Option<Py<PyAny>>,
    limits: Limits,
}

impl Counter {
    fn count<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&counting::Counter) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (Summary { summary, threads }, raised) = (self.summary.get(), Mutex::new(None));
        let result = run(py, *threads, |workers| {
            let pass = |questions: &[Question]| {
                let Some(ask) = &self.ask else {
                    let ledger = summary.require_ledger("counting")?;
                    return counting::answers(ledger, summary.counts.classes.len(), questions, workers);
                };
                let labels = summary.counts.classes.iter().map(|counts| counts.class.label.clone()).collect();
                let questions = ShardQuestions { labels, questions: questions.to_vec() };
                Python::attach(|py| ask_shards(ask.bind(py), questions)).map_err(|error| {
                    _ = raised.lock().map(|mut slot| *slot = Some(error));
                    Error::Interrupted
                })
            };
            work(&counting::Counter { counts: &summary.counts, limits: self.limits, workers, pass: &pass })
        });
        raised.into_inner().ok().flatten().map_or(result, Err)
    }
}

fn ask_shards(ask: &Bound<PyAny>, asked: ShardQuestions) -> PyResult<Vec<Answer>> {
    let packed = PyBytes::new(ask.py(), &pack(&asked)?);
    let blank = || asked.questions.iter().map(Question::blank).collect();
    Ok(sum(&ask.call1((packed,))?)?.unwrap_or_else(blank))
}

/// Adds up an iterable of packed answers, one at a time.
fn sum(packed: &Bound<PyAny>) -> PyResult<Option<Vec<Answer>>> {
    let mut total = None;
    for item in packed.try_iter()? {
        let item = item?;
        let bytes: &[u8] = item.extract()?;
        total = packed
            .py()
            .detach(|| unpack(bytes).map(|more| total.into_iter().chain([more]).reduce(Answer::add_all)))?;
    }
    Ok(total)
}

fn wrapped(sweeps: Vec<sweep::Sweep>) -> Vec<Sweep> {
    sweeps.into_iter().map(Sweep).collect()
}

/// A `threshold` is a position among the protocol's IoU thresholds.
#[pymethods]
impl Counter {
    #[new]
    fn new(summary: Py<Summary>, ask: Option<Py<PyAny>>, cells: usize, listed: usize, whole: usize) -> Self {
        Self { summary, ask, limits: Limits { cells, listed, whole } }
    }

    fn sweeps(&self, py: Python, threshold: usize) -> PyResult<Vec<Sweep>> {
        let summary = &self.summary.get().summary;
        // The lines that go with a small ledger's curves rank it anyway, so it is not sorted twice.
        let sweeps = |counter: &counting::Counter| match summary.stays_unranked() {
            true => counter.sweeps(threshold),
            false => summary.ranking(counter.workers)?.sweeps(threshold, counter.workers),
        };
        self.count(py, sweeps).map(wrapped)
    }

    fn sweeps_at(&self, py: Python, threshold: usize, confidences: Vec<f64>) -> PyResult<Vec<Sweep>> {
        self.count(py, |counter| counter.sweeps_at(threshold, &confidences)).map(wrapped)
    }

    #[pyo3(signature = (threshold, classes, beta, *, min_precision=None, min_recall=None, max_fp=None))]
    fn best<'py>(
        this: &Bound<'py, Self>,
        threshold: usize,
        classes: Vec<Option<usize>>,
        beta: f64,
        min_precision: Option<f64>,
        min_recall: Option<f64>,
        max_fp: Option<f64>,
    ) -> PyResult<Vec<Dict<'py>>> {
        let (py, target) = (this.py(), Target { min_precision, min_recall, max_fp });
        let fields = |Best { confidence, reached, sweeps, score_range }| {
            dict! { py; confidence, reached, sweeps: wrapped(sweeps), score_range }
        };
        this.get()
            .count(py, |counter| counter.best(threshold, &classes, beta, target))?
            .into_iter()
            .map(fields)
            .collect()
    }

    fn thinned(
        &self,
        py: Python,
        threshold: usize,
        stops: Vec<f64>,
        points: usize,
    ) -> PyResult<(Vec<Sweep>, Curve)> {
        let Thinned { sweeps, mean } =
            self.count(py, |counter| counter.thinned(threshold, &stops, points))?;
        Ok((wrapped(sweeps), Curve(mean)))
    }

    /// Each sweep, with its negatives and, if it is thinned to `points`, its AUC.
    fn image_sweeps(
        &self,
        py: Python,
        stops: Vec<f64>,
        points: Option<usize>,
    ) -> PyResult<Vec<(Sweep, f64, Option<f64>)>> {
        let sweeps = self.count(py, |counter| match points {
            Some(points) => counter.thinned_image_sweeps(&stops, points),
            None => counter.image_sweeps(),
        })?;
        Ok(sweeps
            .into_iter()
            .map(|ImageSweep { sweep, negatives, auc }| (Sweep(sweep), negatives, auc))
            .collect())
    }

    fn improbable_ends(&self, py: Python, threshold: usize) -> PyResult<Option<Vec<Sweep>>> {
        Ok(self.count(py, |counter| counter.improbable_ends(threshold))?.map(wrapped))
    }

    fn calibration<'py>(
        &self,
        py: Python<'py>,
        threshold: usize,
        index: Option<usize>,
        in_order: bool,
        bins: usize,
        least: f64,
    ) -> PyResult<Dict<'py>> {
        calibration_fields(
            py,
            self.count(py, |counter| counter.calibration(threshold, index, bins, least, in_order))?,
        )
    }
}

/// One shard's answer. A worker's tasks run side by side, so this takes one thread.
#[pyfunction]
pub fn answer<'py>(py: Python<'py>, ledger: &Ledger, question: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    let shard = ledger.snapshot();
    let packed = run(py, Some(1), |workers| {
        Ok(pack(&unpack::<ShardQuestions>(question)?.answers(&shard, workers)?))
    })??;
    Ok(PyBytes::new(py, &packed))
}

#[pyfunction]
pub fn add_answers<'py>(answers: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    let total =
        sum(answers)?.ok_or_else(|| pyo3::exceptions::PyValueError::new_err("give at least one answer"))?;
    Ok(PyBytes::new(answers.py(), &answers.py().detach(|| pack(&total))?))
}
