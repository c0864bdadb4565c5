//! The ledger that an evaluator fills, and the ranking that a result reads.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use super::dataset::Dataset;
use super::protocol::Rules;
use super::sweep::Sweep;
use super::{run, state};
use crate::curves::sweep;
use crate::dataset::Class;
use crate::join::Options;
use crate::ledger::{self, Batch, Repeat, Stream};
use crate::ranking;

type Column<'py, T> = Bound<'py, PyArray1<T>>;

/// The lock is held only while batches are added or shared, never while boxes are matched, so several
/// threads may update one evaluator.
#[pyclass(frozen, module = "boxscore._core")]
pub struct Ledger(pub Mutex<ledger::Ledger>);

impl From<ledger::Ledger> for Ledger {
    fn from(ledger: ledger::Ledger) -> Self {
        Self(Mutex::new(ledger))
    }
}

impl Ledger {
    pub fn lock(&self) -> MutexGuard<'_, ledger::Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn snapshot(&self) -> ledger::Ledger {
        self.lock().clone()
    }
}

#[pymethods]
impl Ledger {
    #[new]
    fn new(py: Python, bytes: &[u8]) -> PyResult<Self> {
        state::load::<ledger::Ledger>(py, bytes).map(Self::from)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<state::Pickle<'py>> {
        state::pickle::<Self>(py, &self.snapshot())
    }

    #[staticmethod]
    fn empty(rules: Rules, classes: Vec<Class>, drop_invalid: bool, partial: bool) -> PyResult<Self> {
        let options = Options { classes, drop_invalid, partial, default_protocol: rules.default_protocol };
        Ok(ledger::Ledger::new(rules.protocol()?, options).into())
    }

    fn copy(&self) -> Self {
        self.snapshot().into()
    }

    /// Tells a Dask worker when to spill to disk. It leaves out the boxes, which a cluster does not keep.
    fn __sizeof__(&self) -> usize {
        self.lock().predictions() * size_of::<ledger::Entry>()
    }

    #[getter]
    fn has_boxes(&self) -> bool {
        self.lock().has_boxes()
    }

    #[getter]
    fn sources(&self) -> Vec<String> {
        self.lock().sources().collect::<BTreeSet<_>>().into_iter().map(String::from).collect()
    }

    #[getter]
    fn files(&self) -> Vec<String> {
        self.lock().files().map(String::from).collect()
    }

    #[getter]
    fn messages(&self) -> Vec<String> {
        self.lock().messages().map(String::from).collect()
    }

    fn update(
        &self,
        py: Python,
        truth: &Dataset,
        predictions: &Dataset,
        threads: Option<usize>,
        keep_boxes: bool,
    ) -> PyResult<()> {
        let (protocol, options) = {
            let ledger = self.lock();
            (ledger.protocol.clone(), ledger.options.clone())
        };
        let batch = run(py, threads, |workers| {
            let batch = Batch::new(truth.0.clone(), predictions.0.clone(), &protocol, &options, workers)?;
            Ok(batch.sealed(options.partial, keep_boxes))
        })?;
        Ok(self.lock().add(batch)?)
    }

    /// `padded` says that a sampler may have given one image to several of the ledgers.
    fn merge(&self, others: Vec<Bound<Self>>, padded: bool) -> PyResult<()> {
        let others: Vec<_> = others.iter().map(|other| other.get().snapshot()).collect();
        Ok(self.lock().merge(&others, if padded { Repeat::SameTruth } else { Repeat::Identical })?)
    }

    fn rank(&self, py: Python, threads: Option<usize>) -> PyResult<Ranking> {
        let ledger = self.snapshot();
        let ranking = run(py, threads, |workers| ranking::Ranking::new(&ledger, workers))?;
        Ok(Ranking { ranking: Arc::new(ranking), threads })
    }
}

/// `read((low, high))` gives the predictions of the images whose keys lie in that closed range.
#[pyfunction]
pub fn update_in_parts(
    ledger: &Ledger,
    truth: &Dataset,
    outline: &Dataset,
    parts: usize,
    read: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (py, held) = (read.py(), ledger.snapshot());
    let mut stream =
        run(py, threads, |workers| Stream::new(&held, truth.0.clone(), outline.0.clone(), workers))?;
    let cuts = stream.cuts(parts.max(1));
    for (&low, high) in cuts.iter().zip(cuts[1..].iter().map(|next| next - 1).chain([u64::MAX])) {
        let part = read.call1(((low, high),))?.cast_into::<Dataset>()?;
        let part = &part.get().0;
        run(py, threads, |workers| stream.add(part, workers))?;
    }
    let batches = run(py, threads, |workers| stream.finish(workers))?;
    Ok(ledger.lock().extend(&batches)?)
}

#[pyclass(frozen, module = "boxscore._core")]
pub struct Ranking {
    pub ranking: Arc<ranking::Ranking>,
    pub threads: Option<usize>,
}

/// Flat `[class, area, threshold]` arrays.
#[derive(IntoPyObject)]
pub struct ScoreTables<'py> {
    pub ap: Option<Column<'py, f64>>,
    pub recall: Option<Column<'py, f64>>,
}

fn with_negatives(sweeps: Vec<(sweep::Sweep, f64)>) -> Vec<(Sweep, f64)> {
    sweeps.into_iter().map(|(sweep, negatives)| (Sweep(sweep), negatives)).collect()
}

/// A `threshold` is a position among the protocol's IoU thresholds.
#[pymethods]
impl Ranking {
    fn tables<'py>(&self, py: Python<'py>, cap: Option<u32>) -> PyResult<ScoreTables<'py>> {
        let tables =
            run(py, self.threads, |workers| self.ranking.scores(cap.unwrap_or(u32::MAX), &[], workers))?;
        Ok(ScoreTables { ap: Some(tables.ap.into_pyarray(py)), recall: Some(tables.recall.into_pyarray(py)) })
    }

    fn sweeps(&self, py: Python, threshold: usize) -> PyResult<Vec<Sweep>> {
        Ok(run(py, self.threads, |workers| self.ranking.sweeps(threshold, workers))?
            .into_iter()
            .map(Sweep)
            .collect())
    }

    /// For each class, the line that encloses its AP: recall and precision in turn.
    fn pr_lines<'py>(&self, py: Python<'py>, threshold: usize) -> PyResult<Vec<Column<'py, f64>>> {
        let lines = run(py, self.threads, |workers| self.ranking.pr_lines(threshold, workers))?;
        Ok(lines.into_iter().map(|line| line.into_flattened().into_pyarray(py)).collect())
    }

    fn image_sweeps(&self, py: Python) -> PyResult<Vec<(Sweep, f64)>> {
        run(py, self.threads, |workers| self.ranking.image_sweeps(workers)).map(with_negatives)
    }

    fn object_sweeps(&self, py: Python, iou: f64) -> PyResult<Vec<(Sweep, f64)>> {
        run(py, self.threads, |workers| self.ranking.object_sweeps(iou, workers)).map(with_negatives)
    }

    fn confusion<'py>(
        &self,
        py: Python<'py>,
        confidence: f64,
        iou: f64,
        rule: &str,
    ) -> PyResult<Column<'py, i64>> {
        Ok(run(py, self.threads, |workers| self.ranking.confusion(confidence, iou, rule.parse()?, workers))?
            .into_pyarray(py))
    }
}
