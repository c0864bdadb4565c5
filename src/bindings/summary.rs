//! The summary that a result reads.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;

use super::ledger::{Ledger, Ranking, ScoreTables};
use super::sweep::Sweep;
use super::{run, state};
use crate::base::id::Id;
use crate::curves::mean;
use crate::dataset::Frequency;
use crate::ranking::{self, SummaryOptions};

type Column<'py, T> = Bound<'py, PyArray1<T>>;

impl FromPyObject<'_, '_> for SummaryOptions {
    type Error = PyErr;

    fn extract(options: Borrowed<PyAny>) -> PyResult<Self> {
        Ok(Self {
            main: options.get_item("main")?.extract()?,
            map50: options.get_item("map50")?.extract()?,
            lower_caps: options.get_item("lower_caps")?.extract()?,
            fitness_map50: options.get_item("fitness_map50")?.extract()?,
            smooth: options.get_item("smooth")?.extract()?,
            partition_size: options.get_item("partition_size")?.extract()?,
            curve_points: options.get_item("curve_points")?.extract()?,
            confidences: options.get_item("confidences")?.extract()?,
        })
    }
}

#[derive(IntoPyObject)]
struct ClassColumns<'py> {
    label: Vec<Id>,
    name: Vec<String>,
    frequency: Vec<Option<&'static str>>,
    truths: Column<'py, i64>,
    predictions: Column<'py, i64>,
    ap: Column<'py, f64>,
    ar: Column<'py, f64>,
}

#[derive(IntoPyObject)]
struct PrintedFigures {
    confidence: f64,
    precision: f64,
    recall: f64,
    f1: f64,
    fitness: f64,
    classes: Vec<[f64; 3]>,
}

#[pyclass(frozen, module = "boxscore._core")]
pub struct Summary {
    pub summary: ranking::Summary,
    pub threads: Option<usize>,
}

/// A `threshold` is a position among the protocol's IoU thresholds.
#[pymethods]
impl Summary {
    #[new]
    fn new(py: Python, bytes: &[u8]) -> PyResult<Self> {
        Ok(Self { summary: state::load(py, bytes)?, threads: None })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<state::Pickle<'py>> {
        state::pickle::<Self>(py, &self.summary)
    }

    #[staticmethod]
    fn of(py: Python, ledger: &Ledger, options: SummaryOptions, threads: Option<usize>) -> PyResult<Self> {
        let ledger = ledger.snapshot();
        Ok(Self {
            summary: run(py, threads, |workers| ranking::Summary::new(&ledger, options, workers))?,
            threads,
        })
    }

    #[getter]
    fn ranking(&self) -> Option<Ranking> {
        self.summary.ranking().map(|ranking| Ranking { ranking: ranking.clone(), threads: self.threads })
    }

    #[getter]
    fn images(&self) -> usize {
        self.summary.counts.images
    }

    #[getter]
    fn sized(&self) -> bool {
        self.summary.counts.sized
    }

    fn warnings(&self) -> Vec<(&str, u64, &str)> {
        let warnings = self.summary.counts.warnings.iter();
        warnings.map(|warning| (&warning.code[..], warning.count, &warning.message[..])).collect()
    }

    fn classes<'py>(&self, py: Python<'py>) -> ClassColumns<'py> {
        let (classes, [ap, ar]) = (self.summary.counts.classes.iter(), self.summary.class_means());
        ClassColumns {
            label: classes.clone().map(|counts| counts.class.label.clone()).collect(),
            name: classes.clone().map(|counts| counts.name()).collect(),
            frequency: classes.clone().map(|counts| counts.frequency.map(Frequency::name)).collect(),
            truths: PyArray1::from_iter(py, classes.clone().map(|counts| counts.positives[0] as i64)),
            predictions: PyArray1::from_iter(py, classes.map(|counts| counts.predictions as i64)),
            ap: ap.into_pyarray(py),
            ar: ar.into_pyarray(py),
        }
    }

    fn tables<'py>(&self, py: Python<'py>, cap: Option<u32>) -> ScoreTables<'py> {
        let tables = self.summary.tables(cap.unwrap_or(u32::MAX));
        let [ap, recall] = tables.map(|table| Some(PyArray1::from_slice(py, table?)));
        ScoreTables { ap, recall }
    }

    fn per_image<'py>(&self, py: Python<'py>, false_alarms: PyReadonlyArray1<i64>) -> Column<'py, f64> {
        false_alarms.as_array().mapv(|count| self.summary.per_image(count as f64)).into_pyarray(py)
    }

    fn printed_point(&self, py: Python) -> PyResult<Option<PrintedFigures>> {
        let point = run(py, self.threads, |workers| self.summary.printed_point(workers))?;
        Ok(point.map(|point| {
            let ([precision, recall, f1], fitness, printed) = (point.means, point.fitness, point.printed);
            PrintedFigures {
                confidence: printed.confidence,
                precision,
                recall,
                f1,
                fitness,
                classes: printed.classes,
            }
        }))
    }

    fn sweeps(&self, threshold: usize) -> PyResult<Vec<Sweep>> {
        let sweeps = self.summary.thinned_sweeps(threshold).ok_or_else(|| PyKeyError::new_err(threshold))?;
        Ok(sweeps.into_iter().map(Sweep).collect())
    }

    fn pr_lines<'py>(&self, py: Python<'py>, threshold: usize) -> PyResult<Vec<Column<'py, f64>>> {
        let lines = self.summary.pr_lines(threshold).ok_or_else(|| PyKeyError::new_err(threshold))?;
        Ok(lines.into_iter().map(|line| line.into_flattened().into_pyarray(py)).collect())
    }

    fn sweeps_at(
        &self,
        py: Python,
        confidence: f64,
        ledger: Option<&Ledger>,
    ) -> PyResult<Option<Vec<Sweep>>> {
        let ledger = ledger.map(Ledger::snapshot);
        let sweeps =
            run(py, self.threads, |workers| self.summary.sweeps_at(confidence, ledger.as_ref(), workers))?;
        Ok(sweeps.map(|sweeps| sweeps.into_iter().map(Sweep).collect()))
    }
}

#[pyfunction(name = "mean", signature = (values, weights=None))]
pub fn mean_of(values: PyReadonlyArrayDyn<f64>, weights: Option<PyReadonlyArrayDyn<f64>>) -> PyResult<f64> {
    Ok(match weights {
        Some(weights) => mean::weighted_mean(values.as_slice()?, Some(weights.as_slice()?)),
        None => mean::mean(values.as_array().iter().copied()),
    })
}
