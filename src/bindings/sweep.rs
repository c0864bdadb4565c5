//! Sweeps, curves and confusion rates, for detectors and classifiers alike. Results are dicts whose keys are
//! the fields of Python's values.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::run;
use crate::base::memory::room;
use crate::curves::confusion::{ClassRates, ConfusionMatrix};
use crate::curves::sweep::{self, Point};
use crate::curves::{calibration as reliability, roc, thin, threshold};

pub type Floats<'py> = Bound<'py, PyArray1<f64>>;
pub type Fields<'py> = PyResult<Bound<'py, PyDict>>;

#[pyclass(frozen, module = "boxscore._core")]
pub struct Sweep(pub sweep::Sweep);

#[pyclass(frozen, module = "boxscore._core")]
pub struct Curve(pub sweep::Curve);

pub fn point_fields(py: Python<'_>, point: Point) -> Fields<'_> {
    let Point { tp, fp, misses, precision, recall, f_score } = point;
    dict! { py; tp, fp, fn: misses, precision, recall, f1: f_score }
}

fn curve_fields(py: Python<'_>, c: sweep::Curve) -> Fields<'_> {
    let [confidence, tp, fp, misses, precision, recall, f1] =
        [c.confidence, c.tp, c.fp, c.misses, c.precision, c.recall, c.f_score]
            .map(|column| column.into_pyarray(py));
    dict! { py; confidence, tp, fp, fn: misses, precision, recall, f1 }
}

fn copied<'py>(py: Python<'py>, column: &[f64]) -> PyResult<Floats<'py>> {
    room::<f64>([column.len()])?;
    Ok(PyArray1::from_slice(py, column))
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

    #[getter]
    fn confidence<'py>(&self, py: Python<'py>) -> PyResult<Floats<'py>> {
        copied(py, &self.0.confidence)
    }

    #[getter]
    fn tp<'py>(&self, py: Python<'py>) -> PyResult<Floats<'py>> {
        copied(py, &self.0.tp)
    }

    #[getter]
    fn fp<'py>(&self, py: Python<'py>) -> PyResult<Floats<'py>> {
        copied(py, &self.0.fp)
    }

    fn score_range(&self) -> Option<[f64; 2]> {
        self.0.score_range()
    }

    fn point<'py>(&self, py: Python<'py>, confidence: f64, beta: f64) -> Fields<'py> {
        point_fields(py, self.0.point(confidence, beta))
    }

    fn curve(&self, py: Python, beta: f64) -> PyResult<Curve> {
        room::<[f64; 7]>([self.0.tp.len()])?;
        Ok(Curve(py.detach(|| self.0.curve(beta))))
    }

    /// What `curve(1).columns()` gives, without the copy.
    fn columns<'py>(&self, py: Python<'py>) -> Fields<'py> {
        curve_fields(py, self.curve(py, 1.0)?.0)
    }

    fn roc<'py>(&self, py: Python<'py>, negatives: f64) -> Fields<'py> {
        room::<[f64; 6]>([self.0.tp.len()])?;
        let roc::Roc { confidence, fpr, tpr, auc } = py.detach(|| roc::roc(&self.0, negatives));
        let [confidence, fpr, tpr] = [confidence, fpr, tpr].map(|column| column.into_pyarray(py));
        dict! { py; confidence, fpr, tpr, auc }
    }
}

#[pymethods]
impl Curve {
    fn columns<'py>(&self, py: Python<'py>) -> Fields<'py> {
        room::<[f64; 7]>([self.0.tp.len()])?;
        curve_fields(py, self.0.clone())
    }

    /// The confidence of an empty curve is NaN.
    #[pyo3(signature = (*, min_precision=None, min_recall=None, max_fp=None))]
    fn best<'py>(
        &self,
        py: Python<'py>,
        min_precision: Option<f64>,
        min_recall: Option<f64>,
        max_fp: Option<f64>,
    ) -> Fields<'py> {
        let best = threshold::best(&self.0, threshold::Target { min_precision, min_recall, max_fp });
        let confidence = best.map_or(f64::NAN, |(index, _)| self.0.confidence[index]);
        dict! { py; confidence, reached: best.is_some_and(|(_, reached)| reached) }
    }
}

#[pyfunction]
pub fn mean_point<'py>(
    py: Python<'py>,
    sweeps: Vec<Bound<Sweep>>,
    confidences: Vec<f64>,
    beta: f64,
) -> Fields<'py> {
    point_fields(py, sweep::mean_point(&borrowed(&sweeps), &confidences, beta))
}

#[pyfunction]
pub fn mean_curve(
    py: Python,
    sweeps: Vec<Bound<Sweep>>,
    beta: f64,
    threads: Option<usize>,
) -> PyResult<Curve> {
    let sweeps = borrowed(&sweeps);
    run(py, threads, |workers| sweep::mean_curve(&sweeps, beta, workers)).map(Curve)
}

#[pyfunction]
pub fn improbable_score(sweeps: Vec<Bound<Sweep>>) -> Option<f64> {
    reliability::improbable_score(&borrowed(&sweeps))
}

#[pyfunction]
pub fn calibration<'py>(py: Python<'py>, sweeps: Vec<Bound<Sweep>>, bins: usize, least: f64) -> Fields<'py> {
    let sweeps = borrowed(&sweeps);
    calibration_fields(py, py.detach(|| reliability::calibration(&sweeps, bins, least)))
}

pub fn calibration_fields(py: Python<'_>, curve: reliability::Calibration) -> Fields<'_> {
    let reliability::Calibration { predictions, confidence, precision, ece } = curve;
    let [predictions, confidence, precision] =
        [predictions, confidence, precision].map(|column| column.into_pyarray(py));
    dict! { py; predictions, confidence, precision, ece }
}

#[pyfunction]
pub fn thin_curve<'py>(
    x: PyReadonlyArray1<'py, f64>,
    y: PyReadonlyArray1<f64>,
    strips: usize,
) -> PyResult<Bound<'py, PyArray1<isize>>> {
    let kept = thin::thin(x.as_slice()?, y.as_slice()?, strips);
    Ok(PyArray1::from_iter(x.py(), kept.into_iter().map(|index| index as isize)))
}

#[derive(FromPyObject)]
pub enum CellArray<'py> {
    Counts(PyReadonlyArray2<'py, i64>),
    Weights(PyReadonlyArray2<'py, f64>),
}

/// Evaluates `$body` with the matrix of whichever type the cells have.
macro_rules! with_matrix {
    ($cells:expr, |$matrix:ident| $body:expr) => {
        match $cells {
            CellArray::Counts(cells) => {
                let $matrix = ConfusionMatrix::new(cells.as_slice()?);
                $body
            }
            CellArray::Weights(cells) => {
                let $matrix = ConfusionMatrix::new(cells.as_slice()?);
                $body
            }
        }
    };
}

#[pyfunction]
pub fn confusion_rates<'py>(py: Python<'py>, cells: CellArray) -> Fields<'py> {
    let (classes, accuracy) = with_matrix!(cells, |matrix| (matrix.per_class(), matrix.accuracy()));
    let column = |field: fn(&ClassRates) -> f64| PyArray1::from_iter(py, classes.iter().map(field));
    let per_class = dict! { py;
        tp: column(|class| class.point.tp),
        fp: column(|class| class.point.fp),
        fn: column(|class| class.point.misses),
        tn: column(|class| class.tn),
        accuracy: column(|class| class.accuracy),
        precision: column(|class| class.point.precision),
        recall: column(|class| class.point.recall),
        f1: column(|class| class.point.f_score),
        fpr: column(|class| class.fpr),
    }?;
    dict! { py; accuracy, per_class }
}

/// NumPy allocates `out`, since running out of memory here would abort.
#[pyfunction]
pub fn confusion_shares(cells: CellArray, by_truth: bool, mut out: PyReadwriteArray2<f64>) -> PyResult<()> {
    with_matrix!(cells, |matrix| matrix.shares(by_truth, out.as_slice_mut()?));
    Ok(())
}
