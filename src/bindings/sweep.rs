//! Sweeps, curves and confusion rates, for detectors and classifiers alike. Results are dicts whose keys are
//! the fields of Python's values.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use super::run;
use crate::curves::confusion::{ClassRates, ConfusionMatrix};
use crate::curves::sweep::{self, Point};
use crate::curves::{calibration as reliability, roc, threshold};

type Column<'py> = Bound<'py, PyArray1<f64>>;
type Fields<'py> = PyResult<Bound<'py, PyDict>>;

#[pyclass(frozen, module = "boxscore._core")]
pub struct Sweep(pub sweep::Sweep);

#[pyclass(frozen, module = "boxscore._core")]
pub struct Curve(sweep::Curve);

fn point_fields(py: Python<'_>, point: Point) -> Fields<'_> {
    let Point { tp, fp, misses, precision, recall, f_score } = point;
    COLUMNS[1..].iter().zip([tp, fp, misses, precision, recall, f_score]).into_py_dict(py)
}

const COLUMNS: [&str; 7] = ["confidence", "tp", "fp", "fn", "precision", "recall", "f1"];

fn curve_fields(py: Python<'_>, curve: sweep::Curve) -> Fields<'_> {
    let sweep::Curve { confidence, tp, fp, misses, precision, recall, f_score } = curve;
    columns(py, COLUMNS.into_iter().zip([confidence, tp, fp, misses, precision, recall, f_score]))
}

fn columns<'py>(py: Python<'py>, named: impl IntoIterator<Item = (&'static str, Vec<f64>)>) -> Fields<'py> {
    named.into_iter().map(|(name, column)| (name, column.into_pyarray(py))).into_py_dict(py)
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
    fn confidence<'py>(&self, py: Python<'py>) -> Column<'py> {
        PyArray1::from_slice(py, &self.0.confidence)
    }

    #[getter]
    fn tp<'py>(&self, py: Python<'py>) -> Column<'py> {
        PyArray1::from_slice(py, &self.0.tp)
    }

    #[getter]
    fn fp<'py>(&self, py: Python<'py>) -> Column<'py> {
        PyArray1::from_slice(py, &self.0.fp)
    }

    fn score_range(&self) -> Option<[f64; 2]> {
        self.0.score_range()
    }

    fn point<'py>(&self, py: Python<'py>, confidence: f64, beta: f64) -> Fields<'py> {
        point_fields(py, self.0.point(confidence, beta))
    }

    fn curve(&self, py: Python, beta: f64) -> Curve {
        Curve(py.detach(|| self.0.curve(beta)))
    }

    /// What `curve(1).columns()` gives, without the copy.
    fn columns<'py>(&self, py: Python<'py>) -> Fields<'py> {
        curve_fields(py, py.detach(|| self.0.curve(1.0)))
    }

    fn roc<'py>(&self, py: Python<'py>, negatives: f64) -> Fields<'py> {
        let roc::Roc { confidence, fpr, tpr, auc } = py.detach(|| roc::roc(&self.0, negatives));
        let fields = columns(py, [("confidence", confidence), ("fpr", fpr), ("tpr", tpr)])?;
        fields.set_item("auc", auc).map(|()| fields)
    }
}

#[derive(IntoPyObject)]
struct Chosen {
    confidence: f64,
    reached: bool,
}

#[pymethods]
impl Curve {
    fn columns<'py>(&self, py: Python<'py>) -> Fields<'py> {
        curve_fields(py, self.0.clone())
    }

    /// The confidence of an empty curve is NaN.
    #[pyo3(signature = (*, min_precision=None, min_recall=None, max_fp=None))]
    fn best(&self, min_precision: Option<f64>, min_recall: Option<f64>, max_fp: Option<f64>) -> Chosen {
        match threshold::best(&self.0, threshold::Target { min_precision, min_recall, max_fp }) {
            Some((index, reached)) => Chosen { confidence: self.0.confidence[index], reached },
            None => Chosen { confidence: f64::NAN, reached: false },
        }
    }
}

#[pyfunction]
fn mean_point<'py>(
    py: Python<'py>,
    sweeps: Vec<Bound<Sweep>>,
    confidences: Vec<f64>,
    beta: f64,
) -> Fields<'py> {
    point_fields(py, sweep::mean_point(&borrowed(&sweeps), &confidences, beta))
}

#[pyfunction]
fn mean_curve(py: Python, sweeps: Vec<Bound<Sweep>>, beta: f64, threads: Option<usize>) -> PyResult<Curve> {
    let sweeps = borrowed(&sweeps);
    run(py, threads, |workers| sweep::mean_curve(&sweeps, beta, workers)).map(Curve)
}

#[pyfunction]
fn mean_ap(sweeps: Vec<Bound<Sweep>>, ap: Vec<f64>) -> f64 {
    sweep::mean_ap(&borrowed(&sweeps), &ap)
}

#[pyfunction]
fn improbable_score(sweeps: Vec<Bound<Sweep>>) -> Option<f64> {
    reliability::improbable_score(&borrowed(&sweeps))
}

#[pyfunction]
fn calibration<'py>(py: Python<'py>, sweeps: Vec<Bound<Sweep>>, bins: usize, least: f64) -> Fields<'py> {
    let sweeps = borrowed(&sweeps);
    let reliability::Calibration { predictions, confidence, precision, ece } =
        py.detach(|| reliability::calibration(&sweeps, bins, least));
    let fields =
        columns(py, [("predictions", predictions), ("confidence", confidence), ("precision", precision)])?;
    fields.set_item("ece", ece).map(|()| fields)
}

#[derive(FromPyObject)]
enum Cells<'py> {
    Counts(PyReadonlyArray2<'py, i64>),
    Weights(PyReadonlyArray2<'py, f64>),
}

/// Evaluates `$body` with the matrix of whichever type the cells have.
macro_rules! with_matrix {
    ($cells:expr, |$matrix:ident| $body:expr) => {
        match $cells {
            Cells::Counts(cells) => {
                let $matrix = ConfusionMatrix::new(cells.as_slice()?);
                $body
            }
            Cells::Weights(cells) => {
                let $matrix = ConfusionMatrix::new(cells.as_slice()?);
                $body
            }
        }
    };
}

#[pyfunction]
fn confusion_rates<'py>(py: Python<'py>, cells: Cells) -> Fields<'py> {
    let (classes, accuracy) = with_matrix!(cells, |matrix| (matrix.per_class(), matrix.accuracy()));
    let column = |field: fn(&ClassRates) -> f64| classes.iter().map(field).collect();
    let per_class = [
        ("tp", column(|class| class.tp)),
        ("fp", column(|class| class.fp)),
        ("fn", column(|class| class.misses)),
        ("tn", column(|class| class.tn)),
        ("accuracy", column(|class| class.accuracy)),
        ("precision", column(|class| class.precision)),
        ("recall", column(|class| class.recall)),
        ("f1", column(|class| class.f1)),
        ("fpr", column(|class| class.fpr)),
    ];
    let fields = [("per_class", columns(py, per_class)?)].into_py_dict(py)?;
    fields.set_item("accuracy", accuracy).map(|()| fields)
}

/// NumPy allocates `out`, since running out of memory here would abort.
#[pyfunction]
fn confusion_shares(cells: Cells, by_truth: bool, mut out: PyReadwriteArray2<f64>) -> PyResult<()> {
    with_matrix!(cells, |matrix| matrix.shares(by_truth, out.as_slice_mut()?));
    Ok(())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Sweep>()?;
    module.add_class::<Curve>()?;
    module.add_function(wrap_pyfunction!(calibration, module)?)?;
    module.add_function(wrap_pyfunction!(confusion_rates, module)?)?;
    module.add_function(wrap_pyfunction!(confusion_shares, module)?)?;
    module.add_function(wrap_pyfunction!(improbable_score, module)?)?;
    module.add_function(wrap_pyfunction!(mean_ap, module)?)?;
    module.add_function(wrap_pyfunction!(mean_point, module)?)?;
    module.add_function(wrap_pyfunction!(mean_curve, module)?)
}
