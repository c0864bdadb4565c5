//! The summary that a result reads.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use super::analysis::{Dict, list};
use super::ledger::Ledger;
use super::{run, state};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::mean;
use crate::dataset::Frequency;
use crate::ledger::ClassCounts;
use crate::ranking::{self, PrintedPoint, Ranking, SummaryOptions};

type Floats<'py> = Bound<'py, PyArray1<f64>>;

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
        })
    }
}

#[pyclass(frozen, module = "boxscore._core")]
pub struct Summary {
    pub summary: ranking::Summary,
    pub threads: Option<usize>,
}

impl Summary {
    pub fn ranking(&self, py: Python) -> PyResult<&Ranking> {
        run(py, self.threads, |workers| self.summary.ranking(workers))
    }

    /// Runs `work` on the ranking, which is made first if need be.
    pub fn ranked<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Ranking, Workers) -> Result<T> + Send,
    ) -> PyResult<T> {
        run(py, self.threads, |workers| work(self.summary.ranking(workers)?, workers))
    }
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
        let summary = run(py, threads, |workers| ranking::Summary::new(ledger, options, workers))?;
        Ok(Self { summary, threads })
    }

    #[getter]
    fn is_ranked(&self) -> bool {
        self.summary.ranking.get().is_some()
    }

    #[getter]
    fn images(&self) -> usize {
        self.summary.counts.images
    }

    #[getter]
    fn sized(&self) -> bool {
        self.summary.counts.sized
    }

    fn require_ledger(&self, question: &str) -> PyResult<()> {
        Ok(self.summary.require_ledger(question).map(drop)?)
    }

    fn classes<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        let (classes, [ap, ar]) = (&self.summary.counts.classes, self.summary.class_means());
        dict! { py;
            label: list(classes, |counts| counts.class.label.clone()),
            name: list(classes, ClassCounts::name),
            frequency: list(classes, |counts| counts.frequency.map(Frequency::name)),
            truths: list(classes, |counts| counts.positives[0]),
            predictions: list(classes, |counts| counts.predictions),
            ap,
            ar,
        }
    }

    fn table(
        &self,
        py: Python,
        figure: &str,
        cap: Option<u32>,
        areas: usize,
        thresholds: usize,
    ) -> PyResult<Table> {
        let (figure, cap) = (figure.parse()?, cap.unwrap_or(u32::MAX));
        let values = run(py, self.threads, |workers| self.summary.table(figure, cap, workers))?;
        Ok(Table { values, areas, thresholds })
    }

    fn per_image<'py>(&self, py: Python<'py>, false_alarms: PyReadonlyArray1<i64>) -> Floats<'py> {
        false_alarms.as_array().mapv(|count| self.summary.per_image(count as f64)).into_pyarray(py)
    }

    fn printed_point<'py>(&self, py: Python<'py>) -> PyResult<Option<Dict<'py>>> {
        let fields = |PrintedPoint { confidence, classes, means: [precision, recall, f1], fitness }| {
            dict! { py; confidence, precision, recall, f1, fitness, classes }
        };
        run(py, self.threads, |workers| self.summary.printed_point(workers))?.map(fields).transpose()
    }

    /// Each class's line holds recall and precision in turn.
    fn pr_lines<'py>(&self, py: Python<'py>, threshold: usize) -> PyResult<Vec<Floats<'py>>> {
        let lines = run(py, self.threads, |workers| self.summary.pr_lines(threshold, workers))?;
        Ok(lines.into_iter().map(|line| line.into_flattened().into_pyarray(py)).collect())
    }
}

/// AP or recall by class, area range and threshold. It is no array, so that reading it needs no NumPy.
#[pyclass(frozen, module = "boxscore._core")]
pub struct Table {
    values: Vec<f64>,
    areas: usize,
    thresholds: usize,
}

impl Table {
    fn classes(&self) -> usize {
        self.values.len() / (self.areas * self.thresholds)
    }

    fn row(&self, class: usize, area: usize) -> &[f64] {
        &self.values[(class * self.areas + area) * self.thresholds..][..self.thresholds]
    }
}

#[pymethods]
impl Table {
    fn column(&self, area: usize, threshold: usize) -> Vec<f64> {
        (0..self.classes()).map(|class| self.row(class, area)[threshold]).collect()
    }

    /// None means every threshold, or every class.
    fn mean(&self, area: usize, threshold: Option<usize>, classes: Option<Vec<usize>>) -> f64 {
        let classes = classes.unwrap_or_else(|| (0..self.classes()).collect());
        let chosen = threshold.map_or(0..self.thresholds, |threshold| threshold..threshold + 1);
        mean::mean(classes.into_iter().flat_map(|class| &self.row(class, area)[chosen.clone()]).copied())
    }
}

#[pyfunction(name = "mean", signature = (values, weights=None))]
pub fn mean_of(values: PyReadonlyArrayDyn<f64>, weights: Option<PyReadonlyArrayDyn<f64>>) -> PyResult<f64> {
    Ok(match weights {
        Some(weights) => mean::weighted_mean(values.as_slice()?, Some(weights.as_slice()?)),
        None => mean::mean(values.as_array().iter().copied()),
    })
}
