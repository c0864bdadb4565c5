//! The ledger that an evaluator fills, and the ranking that a result reads.

use std::sync::{Mutex, MutexGuard, PoisonError};

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

use super::dataset::Dataset;
use super::protocol::Rules;
use super::sweep::Sweep;
use super::{run, state};
use crate::base::id::Id;
use crate::curves::sweep;
use crate::dataset::Class;
use crate::join::Options;
use crate::ledger::{self, Batch, MAX_RANK, Repeat};
use crate::protocol::{MAX_AREA_RANGES, MAX_THRESHOLDS};
use crate::ranking;

type Column<'py, T> = Bound<'py, PyArray1<T>>;
type Pickle<'py> = (Bound<'py, PyType>, (Bound<'py, PyBytes>,));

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

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Pickle<'py>> {
        Ok((py.get_type::<Self>(), (state::dump(py, &self.snapshot())?,)))
    }

    #[staticmethod]
    fn empty(rules: Rules, classes: Vec<Class>, drop_invalid: bool, partial: bool) -> PyResult<Self> {
        let options = Options { classes, drop_invalid, partial, default_protocol: rules.default_protocol };
        Ok(ledger::Ledger::new(rules.protocol()?, options).into())
    }

    fn copy(&self) -> Self {
        self.snapshot().into()
    }

    /// Leaves out the boxes.
    fn __sizeof__(&self) -> usize {
        self.predictions() * size_of::<ledger::Entry>()
    }

    #[getter]
    fn images(&self) -> usize {
        self.lock().images()
    }

    #[getter]
    fn predictions(&self) -> usize {
        self.lock().predictions()
    }

    #[getter]
    fn numbered(&self) -> Option<bool> {
        self.lock().numbered()
    }

    #[getter]
    fn has_boxes(&self) -> bool {
        self.lock().batches.iter().all(|batch| batch.boxes.is_some())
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
        Ok(Ranking { ranking: run(py, threads, |workers| ranking::Ranking::new(&ledger, workers))?, threads })
    }
}

#[pyclass(frozen, module = "boxscore._core")]
pub struct Ranking {
    pub ranking: ranking::Ranking,
    pub threads: Option<usize>,
}

fn with_negatives(sweeps: Vec<(sweep::Sweep, f64)>) -> Vec<(Sweep, f64)> {
    sweeps.into_iter().map(|(sweep, negatives)| (Sweep(sweep), negatives)).collect()
}

/// A `threshold` is a position among the protocol's IoU thresholds.
#[pymethods]
impl Ranking {
    #[getter]
    fn images(&self) -> usize {
        self.ranking.images()
    }

    #[getter]
    fn sized(&self) -> bool {
        self.ranking.sized()
    }

    #[getter]
    fn has_boxes(&self) -> bool {
        self.ranking.batches.iter().all(|batch| batch.boxes.is_some())
    }

    /// Label, name, counted truths and predictions.
    #[expect(clippy::type_complexity)]
    fn classes<'py>(&self, py: Python<'py>) -> PyResult<Vec<(Bound<'py, PyAny>, String, u64, usize)>> {
        let describe = |ranked: &ranking::RankedClass| {
            let Class { label, name } = &ranked.class;
            Ok((
                label.to_python(py)?,
                name.clone().unwrap_or_else(|| label.to_string()),
                ranked.positives(0),
                ranked.entries.len(),
            ))
        };
        self.ranking.classes.iter().map(describe).collect()
    }

    /// The first image whose truth is not the same in `other`.
    fn first_changed_truth(&self, other: &Self) -> Option<Id> {
        let [ours, theirs] = [self, other].map(|own| {
            own.ranking.batches.iter().zip(&own.ranking.image_numbers).flat_map(|(batch, numbers)| {
                let id = |image: usize| {
                    if batch.numbered { Id::Int(numbers[image].into()) } else { batch.ids[image].clone() }
                };
                (0..batch.ids.len()).map(move |image| (id(image), &**batch, image))
            })
        });
        ledger::first_changed(ours, theirs)
    }

    fn frequencies(&self) -> Vec<(Id, &'static str)> {
        ledger::frequencies(&self.ranking.batches)
    }

    /// The lowest and the highest score.
    fn score_range(&self) -> Option<(f64, f64)> {
        let ranges = self
            .ranking
            .classes
            .iter()
            .filter_map(|class| Some((class.entries.last()?.score, class.entries.first()?.score)));
        ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }

    fn warnings(&self) -> Vec<(&str, u64, &str)> {
        self.ranking
            .warnings
            .iter()
            .map(|warning| (&warning.code[..], warning.count, &warning.message[..]))
            .collect()
    }

    /// AP, recall, and recall under each lower cap.
    fn scores<'py>(
        &self,
        py: Python<'py>,
        cap: Option<u32>,
        lower_caps: Vec<u32>,
    ) -> PyResult<Vec<Column<'py, f64>>> {
        let scores = run(py, self.threads, |workers| {
            self.ranking.scores(cap.unwrap_or(u32::MAX), &lower_caps, workers)
        })?;
        Ok([scores.ap, scores.recall]
            .into_iter()
            .chain(scores.capped_recall)
            .map(|values| values.into_pyarray(py))
            .collect())
    }

    fn coco_precision<'py>(&self, py: Python<'py>, cap: Option<u32>) -> PyResult<Column<'py, f64>> {
        Ok(run(py, self.threads, |workers| self.ranking.coco_precision(cap.unwrap_or(u32::MAX), workers))?
            .into_pyarray(py))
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

    #[pyo3(signature = (threshold, above=Vec::new()))]
    fn ties(&self, py: Python, threshold: usize, above: Vec<(u64, u64)>) -> PyResult<Vec<ranking::Ties>> {
        run(py, self.threads, |workers| self.ranking.ties(threshold, &above, workers))
    }

    fn printed(&self, py: Python, threshold: usize, smooth: bool) -> PyResult<(f64, Vec<[f64; 3]>)> {
        let printed = run(py, self.threads, |workers| self.ranking.printed(threshold, smooth, workers))?;
        Ok((printed.confidence, printed.classes))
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

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("MAX_AREA_RANGES", MAX_AREA_RANGES)?;
    module.add("MAX_CAP", MAX_RANK)?;
    module.add("MAX_THRESHOLDS", MAX_THRESHOLDS)?;
    module.add_class::<Ledger>()?;
    module.add_class::<Ranking>()
}
