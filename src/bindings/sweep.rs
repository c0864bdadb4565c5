//! Sweeps and what is read from them, for detectors and classifiers alike.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use super::run;
use crate::curves::sweep::{self, Point};
use crate::curves::{roc, threshold};

type Column<'py> = Bound<'py, PyArray1<f64>>;

#[pyclass(frozen, module = "boxscore._core")]
pub struct Sweep(pub sweep::Sweep);

#[pyclass(frozen, module = "boxscore._core")]
pub struct Curve(sweep::Curve);

fn fields(point: Point) -> [f64; 6] {
    [point.tp, point.fp, point.misses, point.precision, point.recall, point.f_score]
}

fn borrowed<'a>(sweeps: &'a [Bound<Sweep>]) -> Vec<&'a sweep::Sweep> {
    sweeps.iter().map(|sweep| &sweep.get().0).collect()
}

#[pymethods]
impl Sweep {
    #[getter]
    fn positives(&self) -> f64 {
        self.0.positives
    }

    fn score_range(&self) -> Option<(f64, f64)> {
        Some((*self.0.confidence.last()?, *self.0.confidence.first()?))
    }

    fn point(&self, confidence: f64, beta: f64) -> [f64; 6] {
        let (tp, fp) = self.0.counts_at(confidence);
        fields(Point::new(tp, fp, self.0.positives, beta))
    }

    /// Confidence, tp and fp.
    fn counts<'py>(&self, py: Python<'py>) -> [Column<'py>; 3] {
        [&self.0.confidence, &self.0.tp, &self.0.fp].map(|column| PyArray1::from_slice(py, column))
    }

    fn curve(&self, py: Python, beta: f64) -> Curve {
        Curve(py.detach(|| self.0.curve(beta)))
    }

    /// What `curve(1).columns()` gives, without the copy.
    fn columns<'py>(&self, py: Python<'py>) -> [Column<'py>; 7] {
        let c = py.detach(|| self.0.curve(1.0));
        [c.confidence, c.tp, c.fp, c.misses, c.precision, c.recall, c.f_score].map(|own| own.into_pyarray(py))
    }

    fn roc<'py>(&self, py: Python<'py>, negatives: f64) -> (Column<'py>, Column<'py>, Column<'py>, f64) {
        let roc = py.detach(|| roc::roc(&self.0, negatives));
        (roc.confidence.into_pyarray(py), roc.fpr.into_pyarray(py), roc.tpr.into_pyarray(py), roc.auc)
    }
}

#[pymethods]
impl Curve {
    fn columns<'py>(&self, py: Python<'py>) -> [Column<'py>; 7] {
        let c = &self.0;
        [&c.confidence, &c.tp, &c.fp, &c.misses, &c.precision, &c.recall, &c.f_score]
            .map(|column| PyArray1::from_slice(py, column))
    }

    fn best(
        &self,
        min_precision: Option<f64>,
        min_recall: Option<f64>,
        max_fp: Option<f64>,
    ) -> Option<(f64, bool)> {
        let best = threshold::best(&self.0, threshold::Target { min_precision, min_recall, max_fp });
        best.map(|(index, reached)| (self.0.confidence[index], reached))
    }
}

#[pyfunction]
fn mean_point(sweeps: Vec<Bound<Sweep>>, confidences: Vec<f64>, beta: f64) -> [f64; 6] {
    fields(sweep::mean_point(&borrowed(&sweeps), &confidences, beta))
}

#[pyfunction]
fn mean_curve(py: Python, sweeps: Vec<Bound<Sweep>>, beta: f64, threads: Option<usize>) -> PyResult<Curve> {
    let sweeps = borrowed(&sweeps);
    run(py, threads, |workers| sweep::mean_curve(&sweeps, beta, workers)).map(Curve)
}

#[pyfunction]
fn calibration<'py>(
    py: Python<'py>,
    sweeps: Vec<Bound<Sweep>>,
    bins: usize,
    least: f64,
) -> (Column<'py>, Column<'py>, Column<'py>, f64) {
    let sweeps = borrowed(&sweeps);
    let c = py.detach(|| crate::curves::calibration::calibration(&sweeps, bins, least));
    (c.predictions.into_pyarray(py), c.confidence.into_pyarray(py), c.precision.into_pyarray(py), c.ece)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Sweep>()?;
    module.add_class::<Curve>()?;
    module.add_function(wrap_pyfunction!(calibration, module)?)?;
    module.add_function(wrap_pyfunction!(mean_point, module)?)?;
    module.add_function(wrap_pyfunction!(mean_curve, module)?)
}
