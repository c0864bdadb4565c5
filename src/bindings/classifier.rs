//! Classifiers. Matrices are `[class, sample]`, and the Python side has checked shapes and values.

use std::ops::Range;
use std::path::PathBuf;

use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyKeyError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::run;
use super::sweep::Sweep;
use super::tally::BinCounts;
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::classifier::counts::{self, Outcomes};
use crate::classifier::samples::{ClassMatrix, Labels, SampleWeights, Samples};
use crate::classifier::{self, Data, areas, fast_auc, score_kind, sweeps, table};

type Floats<'py> = Bound<'py, PyArray1<f64>>;
type Positions<'py> = Bound<'py, PyArray1<u32>>;

fn matrix<'a, T: Element>(array: &'a PyReadonlyArray2<T>) -> PyResult<ClassMatrix<'a, T>> {
    // `as_slice` also accepts column-major arrays, whose chunks would not be rows.
    if !array.is_c_contiguous() {
        return Err(PyTypeError::new_err("the matrix must be in row-major order"));
    }
    Ok(ClassMatrix { values: array.as_slice()?, rows: array.shape()[0], columns: array.shape()[1] })
}

#[derive(FromPyObject)]
pub enum LabelArray<'py> {
    Positions(PyReadonlyArray1<'py, u32>),
    Flags(PyReadonlyArray2<'py, u8>),
}

impl LabelArray<'_> {
    fn view(&self) -> PyResult<Labels<'_>> {
        Ok(match self {
            Self::Positions(positions) => Labels::Positions(positions.as_slice()?),
            Self::Flags(flags) => Labels::Flags(matrix(flags)?),
        })
    }
}

/// Holds the caller's arrays without copying them. `truth` is an array of labels, or `BinCounts`.
#[pyclass(frozen, module = "boxscore._core")]
pub struct Classification {
    truth: Py<PyAny>,
    predicted: Option<Py<PyAny>>,
    scores: Option<Py<PyArray2<f64>>>,
    weights: Option<Py<PyArray1<f64>>>,
    classes: usize,
    positive: Option<usize>,
    threshold: Option<f64>,
}

impl Classification {
    fn view<T>(&self, py: Python, read: impl FnOnce(classifier::Classification) -> T) -> PyResult<T> {
        let Self { classes, positive, threshold, .. } = *self;
        let read = |data: Data| read(classifier::Classification { data, classes, positive, threshold });
        if let Ok(counts) = self.truth.bind(py).cast::<BinCounts>() {
            return Ok(read(Data::Binned(&counts.get().0)));
        }
        let truth: LabelArray = self.truth.extract(py)?;
        let predicted: Option<LabelArray> =
            self.predicted.as_ref().map(|array| array.extract(py)).transpose()?;
        let scores = self.scores.as_ref().map(|array| array.bind(py).try_readonly()).transpose()?;
        let weights = self.weights.as_ref().map(|array| array.bind(py).try_readonly()).transpose()?;
        Ok(read(Data::Exact(Samples {
            truth: truth.view()?,
            predicted: predicted.as_ref().map(LabelArray::view).transpose()?,
            scores: scores.as_ref().map(matrix).transpose()?.unwrap_or_default(),
            weights: SampleWeights(weights.as_ref().map(|weights| weights.as_slice()).transpose()?),
        })))
    }

    /// Runs `work` without the interpreter lock.
    pub fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(classifier::Classification, Workers) -> Result<T> + Send,
    ) -> PyResult<T> {
        self.view(py, |view| run(py, None, |workers| work(view, workers)))?
    }
}

/// One row of scores, or else all.
fn rows(view: classifier::Classification, row: Option<usize>) -> Range<usize> {
    row.map_or(0..view.rows(), |row| row..row + 1)
}

#[pymethods]
impl Classification {
    #[new]
    #[pyo3(signature = (
        truth, *, classes, predicted=None, scores=None, weights=None, positive=None, threshold=None
    ))]
    fn new(
        truth: Py<PyAny>,
        classes: usize,
        predicted: Option<Py<PyAny>>,
        scores: Option<Py<PyArray2<f64>>>,
        weights: Option<Py<PyArray1<f64>>>,
        positive: Option<usize>,
        threshold: Option<f64>,
    ) -> Self {
        Self { truth, predicted, scores, weights, classes, positive, threshold }
    }

    fn outline<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.view(py, |view| {
            dict!(py;
                task: view.task().name(),
                size: view.size(),
                rows: view.rows(),
                decided: view.is_decided(),
                samples_to_draw: view.samples_to_draw(),
            )
        })?
    }

    fn score_kind<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let kind = self.run(py, |view, _| Ok(view.score_kind()))?;
        dict!(py;
            low: kind.low,
            high: kind.high,
            needs_softmax: kind.needs_softmax,
            suits_default_threshold: kind.suits_default_threshold,
        )
    }

    fn is_one_hot_multi_class(&self, py: Python) -> PyResult<bool> {
        self.run(py, |view, _| Ok(view.is_one_hot_multi_class()))
    }

    fn predicted_classes<'py>(&self, py: Python<'py>) -> PyResult<Positions<'py>> {
        Ok(self.run(py, |view, _| Ok(view.predicted_classes(view.samples()?).into_owned()))?.into_pyarray(py))
    }

    fn counts(&self, py: Python) -> PyResult<DecisionCounts> {
        let counts = self.run(py, |view, _| Ok(view.counts()))?;
        Ok(DecisionCounts { counts, whole: self.weights.is_none() })
    }

    fn confusion<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        // NumPy raises MemoryError for a matrix that is too large, where Rust would abort.
        let zeros = py.import("numpy")?.call_method1("zeros", ((self.classes, self.classes),))?;
        let matrix = zeros.cast_into::<PyArray2<f64>>()?;
        let mut borrowed = matrix.try_readwrite()?;
        let cells = borrowed.as_slice_mut()?;
        self.view(py, |view| py.detach(|| view.confusion(cells)))?;
        Ok(matrix)
    }

    #[pyo3(signature = (*, row=None, pooled=false, max_fpr=1.0))]
    fn areas(&self, py: Python, row: Option<usize>, pooled: bool, max_fpr: f64) -> PyResult<Areas> {
        self.run(py, |view, workers| view.areas(rows(view, row), pooled, max_fpr, workers)).map(Areas)
    }

    fn one_vs_one(&self, py: Python, average: &str) -> PyResult<f64> {
        self.run(py, |view, workers| areas::one_vs_one(view.samples()?, average.parse()?, workers))
    }

    fn auc_error_bound(&self, py: Python, row: Option<usize>, average: &str) -> PyResult<f64> {
        self.run(py, |view, _| Ok(view.auc_error_bound(rows(view, row), average.parse()?)))
    }

    #[pyo3(signature = (*, pooled=false))]
    fn sweeps<'py>(&self, py: Python<'py>, pooled: bool) -> PyResult<Bound<'py, PyDict>> {
        let read = |sweep| (sweeps::negatives(&sweep), Sweep(sweep));
        let found = self.run(py, |view, workers| view.map_sweeps(rows(view, None), pooled, workers, read))?;
        let (negatives, sweeps): (Vec<f64>, Vec<Sweep>) = found.into_iter().unzip();
        dict!(py; sweeps, negatives)
    }

    fn top_score_sweep(&self, py: Python) -> PyResult<Sweep> {
        self.run(py, |view, workers| view.top_score_sweep(workers)).map(Sweep)
    }

    fn diagnosis<'py>(
        &self,
        py: Python<'py>,
        counts: &DecisionCounts,
        drawn: Vec<usize>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let diagnosis = self.run(py, |view, _| Ok(view.diagnosis(&counts.counts, &drawn)))?;
        dict!(py;
            without_negatives: diagnosis.without_negatives,
            one_hot: diagnosis.one_hot,
            mixup: diagnosis.mixup.map(|mixup| mixup.name()),
            moves: diagnosis.moves,
        )
    }
}

#[pyclass(frozen, module = "boxscore._core")]
pub struct DecisionCounts {
    counts: counts::DecisionCounts,
    /// Whether the counts are given as integers, as they are without weights.
    whole: bool,
}

#[pymethods]
impl DecisionCounts {
    #[getter]
    fn right(&self) -> f64 {
        self.counts.right
    }

    #[getter]
    fn accuracy(&self) -> f64 {
        self.counts.accuracy()
    }

    fn column<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        let counts = &self.counts;
        let each = |read: fn(Outcomes) -> f64| counts.classes.iter().copied().map(read).collect::<Vec<f64>>();
        let (values, is_count) = match name {
            "averaged" => return Ok(PyArray1::from_slice(py, &counts.averaged).into_any()),
            "truths" => (counts.truths.clone(), true),
            "predictions" => (each(Outcomes::predictions), true),
            "tp" => (each(|class| class.tp), true),
            "fp" => (each(|class| class.fp), true),
            "fn" => (each(|class| class.misses), true),
            "tn" => ((0..counts.classes.len()).map(|class| counts.true_negatives(class)).collect(), true),
            "precision" => (each(|class| class.rates(1.0).precision), false),
            "recall" => (each(|class| class.rates(1.0).recall), false),
            "f1" => (each(|class| class.rates(1.0).f_score), false),
            _ => return Err(PyKeyError::new_err(name.to_owned())),
        };
        Ok(if is_count && self.whole && !values.iter().any(|value| value.is_nan()) {
            PyArray1::from_iter(py, values.into_iter().map(|value| value as i64)).into_any()
        } else {
            values.into_pyarray(py).into_any()
        })
    }

    fn rates<'py>(&self, py: Python<'py>, average: Option<&str>) -> PyResult<Bound<'py, PyDict>> {
        let rates = self.counts.rates(average.map(str::parse).transpose()?);
        dict!(py; precision: rates.precision, recall: rates.recall, f1: rates.f_score)
    }

    fn operating_point<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (outcomes, rates) = self.counts.operating_point();
        let count =
            |count: f64| if self.whole { (count as i64).into_py_any(py) } else { count.into_py_any(py) };
        dict!(py;
            precision: rates.precision,
            recall: rates.recall,
            f1: rates.f_score,
            tp: count(outcomes.tp)?,
            fp: count(outcomes.fp)?,
            fn: count(outcomes.misses)?,
        )
    }
}

#[pyclass(frozen, module = "boxscore._core")]
pub struct Areas(areas::Areas);

#[pymethods]
impl Areas {
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        dict!(py;
            roc_auc: PyArray1::from_slice(py, &self.0.auc),
            average_precision: PyArray1::from_slice(py, &self.0.average_precision),
            positives: PyArray1::from_slice(py, &self.0.positives),
        )
    }

    #[pyo3(signature = (row, average="macro"))]
    fn figures<'py>(
        &self,
        py: Python<'py>,
        row: Option<usize>,
        average: &str,
    ) -> PyResult<Bound<'py, PyDict>> {
        let average = average.parse()?;
        let figure = |areas: &[f64]| row.map_or_else(|| self.0.mean(areas, average), |row| areas[row]);
        dict!(py; roc_auc: figure(&self.0.auc), average_precision: figure(&self.0.average_precision))
    }

    fn interval(&self, row: usize, z: f64) -> (f64, f64) {
        self.0.interval(row, z)
    }
}

#[pyfunction]
pub fn one_hot_positions<'py>(
    py: Python<'py>,
    flags: PyReadonlyArray2<u8>,
) -> PyResult<Option<Positions<'py>>> {
    let flags = Labels::Flags(matrix(&flags)?);
    Ok(py.detach(|| flags.positions()).map(|positions| positions.into_owned().into_pyarray(py)))
}

#[pyfunction]
pub fn sum_to_one(py: Python, scores: PyReadonlyArray2<f64>) -> PyResult<bool> {
    let scores = matrix(&scores)?;
    Ok(py.detach(|| score_kind::sum_to_one(scores)))
}

#[pyfunction]
pub fn class_rates<'py>(
    py: Python<'py>,
    tp: PyReadonlyArray1<f64>,
    fp: PyReadonlyArray1<f64>,
    misses: PyReadonlyArray1<f64>,
    beta: f64,
) -> PyResult<Bound<'py, PyDict>> {
    let counts = tp.as_array().into_iter().zip(fp.as_array()).zip(misses.as_array());
    let rates: Vec<_> = counts.map(|((&tp, &fp), &misses)| Outcomes { tp, fp, misses }.rates(beta)).collect();
    let each =
        |read: fn(&counts::Rates) -> f64| -> Floats { PyArray1::from_iter(py, rates.iter().map(read)) };
    dict!(py;
        precision: each(|rates| rates.precision),
        recall: each(|rates| rates.recall),
        f_score: each(|rates| rates.f_score),
    )
}

#[derive(FromPyObject)]
pub enum ScoreArray<'py> {
    Narrow(PyReadonlyArray1<'py, f32>),
    Wide(PyReadonlyArray1<'py, f64>),
}

#[pyfunction]
pub fn binary_auc(py: Python, hits: PyReadonlyArray1<u8>, scores: ScoreArray) -> PyResult<f64> {
    fn auc<S: fast_auc::Score>(py: Python, hits: &[u8], scores: &[S]) -> PyResult<f64> {
        run(py, None, |workers| fast_auc::auc(hits, scores, workers))
    }
    match scores {
        ScoreArray::Narrow(scores) => auc(py, hits.as_slice()?, scores.as_slice()?),
        ScoreArray::Wide(scores) => auc(py, hits.as_slice()?, scores.as_slice()?),
    }
}

#[pyfunction]
#[pyo3(signature = (path, *, truth, predicted, scores, weights))]
pub fn read_classifier_table<'py>(
    py: Python<'py>,
    path: PathBuf,
    truth: Vec<String>,
    predicted: Vec<String>,
    scores: Vec<String>,
    weights: Option<String>,
) -> PyResult<Bound<'py, PyDict>> {
    let table =
        run(py, None, |workers| table::read(&path, &truth, &predicted, &scores, weights.as_ref(), workers))?;
    let column = |column: table::LabelColumn| {
        let (texts, numbers, lines): (Vec<_>, Vec<_>, Vec<_>) =
            column.distinct.into_iter().map(|label| (label.text, label.number, label.line)).collect();
        dict!(py; texts, numbers, lines, rows: column.rows.into_pyarray(py))
    };
    dict!(py;
        labels: table.labels.into_iter().map(column).collect::<PyResult<Vec<_>>>()?,
        scores: table.scores.into_pyarray(py),
        weights: table.weights.map(|weights| weights.into_pyarray(py)),
    )
}
