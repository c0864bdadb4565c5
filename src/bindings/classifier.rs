//! Classifiers. Matrices are `[class, sample]`, and the Python side has checked shapes and values.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;

use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

use super::run;
use super::sweep::{Fields, Sweep, point_fields};
use super::tally::BinCounts;
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::classifier::counts::DecisionCounts;
use crate::classifier::samples::{ClassMatrix, Labels, SampleWeights, Samples};
use crate::classifier::{self, Average, Data, areas, fast_auc, score_kind, sweeps, table};
use crate::curves::sweep::Point;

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
    pub fn view(&self) -> PyResult<Labels<'_>> {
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
    counts: OnceLock<DecisionCounts>,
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

    /// The decisions are counted only once, since that takes a pass over all the scores.
    fn counted(&self, py: Python) -> PyResult<&DecisionCounts> {
        self.run(py, |view, _| Ok(self.counts.get_or_init(|| view.counts())))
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
        Self { truth, predicted, scores, weights, classes, positive, threshold, counts: OnceLock::new() }
    }

    fn outline<'py>(&self, py: Python<'py>) -> Fields<'py> {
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

    fn score_kind<'py>(&self, py: Python<'py>) -> Fields<'py> {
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

    fn counts<'py>(&self, py: Python<'py>) -> Fields<'py> {
        let counts = self.counted(py)?;
        let classes = || counts.classes.iter();
        let column =
            |field: fn(Point) -> f64| PyArray1::from_iter(py, classes().map(|class| field(class.point())));
        let per_class = dict!(py;
            truths: PyArray1::from_slice(py, &counts.truths),
            predictions: PyArray1::from_iter(py, classes().map(|class| class.predictions())),
            tp: column(|point| point.tp),
            fp: column(|point| point.fp),
            fn: column(|point| point.misses),
            tn: PyArray1::from_iter(py, (0..self.classes).map(|class| counts.true_negatives(class))),
            precision: column(|point| point.precision),
            recall: column(|point| point.recall),
            f1: column(|point| point.f_score),
        )?;
        let averaged = PyArray1::from_slice(py, &counts.averaged);
        dict!(py; per_class, averaged, right: counts.right, accuracy: counts.accuracy())
    }

    fn top_k_accuracy(&self, py: Python, k: usize) -> PyResult<f64> {
        let counts = self.counted(py)?;
        self.run(py, |view, _| Ok(view.top_k_accuracy(k, counts)))
    }

    fn rates<'py>(&self, py: Python<'py>) -> Fields<'py> {
        let counts = self.counted(py)?;
        let rates = |average| {
            let Point { precision, recall, f_score, .. } = counts.rates(average);
            dict!(py; precision, recall, f1: f_score)
        };
        dict!(py;
            default: rates(None)?,
            macro: rates(Some(Average::Macro))?,
            weighted: rates(Some(Average::Weighted))?,
            micro: rates(Some(Average::Micro))?,
            operating_point: point_fields(py, counts.operating_point())?,
        )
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
    fn areas<'py>(&self, py: Python<'py>, row: Option<usize>, pooled: bool, max_fpr: f64) -> Fields<'py> {
        let areas = self.run(py, |view, workers| view.areas(rows(view, row), pooled, max_fpr, workers))?;
        let means = |average| {
            let [roc_auc, average_precision] =
                [&areas.auc, &areas.average_precision].map(|column| areas.mean(column, average));
            dict!(py; roc_auc, average_precision)
        };
        let means = dict!(py; macro: means(Average::Macro)?, weighted: means(Average::Weighted)?)?;
        let [roc_auc, average_precision, positives, variance] =
            [areas.auc, areas.average_precision, areas.positives, areas.variance]
                .map(|column| column.into_pyarray(py));
        dict!(py; means, per_row: dict!(py; roc_auc, average_precision, positives, variance)?)
    }

    fn one_vs_one(&self, py: Python, average: &str) -> PyResult<f64> {
        self.run(py, |view, workers| areas::one_vs_one(view.samples()?, average.parse()?, workers))
    }

    fn auc_error_bound(&self, py: Python, row: Option<usize>, average: &str) -> PyResult<f64> {
        self.run(py, |view, _| Ok(view.auc_error_bound(rows(view, row), average.parse()?)))
    }

    #[pyo3(signature = (*, pooled=false))]
    fn sweeps<'py>(&self, py: Python<'py>, pooled: bool) -> Fields<'py> {
        let read = |sweep| (sweeps::negatives(&sweep), Sweep(sweep));
        let found = self.run(py, |view, workers| view.map_sweeps(rows(view, None), pooled, workers, read))?;
        let (negatives, sweeps): (Vec<f64>, Vec<Sweep>) = found.into_iter().unzip();
        dict!(py; sweeps, negatives)
    }

    fn top_score_sweep(&self, py: Python) -> PyResult<Sweep> {
        self.run(py, |view, workers| view.top_score_sweep(workers)).map(Sweep)
    }

    fn diagnosis<'py>(&self, py: Python<'py>, drawn: Vec<usize>) -> Fields<'py> {
        let counts = self.counted(py)?;
        let diagnosis = self.run(py, |view, _| Ok(view.diagnosis(counts, &drawn)))?;
        dict!(py;
            without_negatives: diagnosis.without_negatives,
            one_hot: diagnosis.one_hot,
            mixup: diagnosis.mixup.map(|mixup| mixup.name()),
            moves: diagnosis.moves,
        )
    }
}

#[pyfunction]
#[pyo3(signature = (auc, *, variance, z))]
pub fn auc_interval(auc: f64, variance: f64, z: f64) -> (f64, f64) {
    areas::auc_interval(auc, variance, z)
}

#[pyfunction]
pub fn one_hot_positions<'py>(
    py: Python<'py>,
    flags: PyReadonlyArray2<u8>,
) -> PyResult<Option<Positions<'py>>> {
    let flags = Labels::Flags(matrix(&flags)?);
    Ok(py.detach(|| flags.positions()).map(|positions| positions.into_owned().into_pyarray(py)))
}

/// The first of each distinct row, and every row's place among those. A row holds one text's code points.
#[pyfunction]
pub fn distinct_texts<'py>(
    py: Python<'py>,
    texts: PyReadonlyArray2<u32>,
) -> PyResult<(Vec<usize>, Bound<'py, PyArray1<isize>>)> {
    let (texts, mut firsts, mut known) = (matrix(&texts)?, Vec::new(), FxHashMap::default());
    let place = |row| {
        *known.entry(texts.row(row)).or_insert_with(|| {
            firsts.push(row);
            firsts.len() as isize - 1
        })
    };
    let places: Vec<isize> = py.detach(|| (0..texts.rows).map(place).collect());
    Ok((firsts, places.into_pyarray(py)))
}

#[pyfunction]
pub fn sum_to_one(py: Python, scores: PyReadonlyArray2<f64>) -> PyResult<bool> {
    let scores = matrix(&scores)?;
    Ok(py.detach(|| score_kind::sum_to_one(scores)))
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
) -> Fields<'py> {
    let wanted =
        table::Wanted { truth: &truth, predicted: &predicted, scores: &scores, weights: weights.as_ref() };
    let table = run(py, None, |workers| table::read(&path, &wanted, workers))?;
    let column = |column| super::sample_columns::label_fields(py, column);
    dict!(py;
        labels: table.labels.into_iter().map(column).collect::<PyResult<Vec<_>>>()?,
        scores: table.scores.into_pyarray(py),
        weights: table.weights.map(|weights| weights.into_pyarray(py)),
    )
}
