//! Classifiers. Matrices are `[class, sample]`, and the Python side has checked shapes and values.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;

use numpy::{
    Element, IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::run;
use super::scores::{ScoreArray, Scores};
use super::sweep::{Curve, Fields, Floats, Sweep, point_fields};
use super::tally::BinCounts;
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::parallel::Workers;
use crate::classifier::counts::DecisionCounts;
use crate::classifier::decisions::Leaders;
use crate::classifier::ranked::Ranked;
use crate::classifier::samples::{ClassMatrix, Labels, SampleWeights, Samples};
use crate::classifier::scores::{self, Row, in_width};
use crate::classifier::texts;
use crate::classifier::thinning::{Overview, Thinned};
use crate::classifier::{self, Average, Data, areas, fast_auc, sweeps, table};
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
    Binary(PyReadonlyArray1<'py, u8>),
    Flags(PyReadonlyArray2<'py, u8>),
}

impl LabelArray<'_> {
    pub fn view(&self) -> PyResult<Labels<'_>> {
        Ok(match self {
            Self::Positions(positions) => Labels::Positions(positions.as_slice()?),
            Self::Binary(positions) => Labels::Binary(positions.as_slice()?),
            Self::Flags(flags) => Labels::Flags(matrix(flags)?),
        })
    }
}

/// Holds the caller's arrays without copying them. `truth` is an array of labels, or `BinCounts`.
#[pyclass(frozen, module = "boxscore._core")]
pub struct Classification {
    truth: Py<PyAny>,
    predicted: Option<Py<PyAny>>,
    scores: Option<Py<Scores>>,
    weights: Option<Py<PyArray1<f64>>>,
    classes: usize,
    positive: Option<usize>,
    threshold: Option<f64>,
    counts: OnceLock<DecisionCounts>,
    leaders: OnceLock<Leaders>,
}

impl Classification {
    fn view<T>(&self, py: Python, read: impl FnOnce(classifier::Classification) -> T) -> PyResult<T> {
        let (mut read, mut answer) = (Some(read), None);
        self.borrow(py, &mut |view| answer = read.take().map(|read| read(view)))?;
        Ok(answer.expect("it is read once"))
    }

    /// It has no type parameter, so that it is compiled once.
    fn borrow(&self, py: Python, read: &mut dyn FnMut(classifier::Classification)) -> PyResult<()> {
        let Self { classes, positive, threshold, .. } = *self;
        let mut read = |data: Data| read(classifier::Classification { data, classes, positive, threshold });
        if let Ok(counts) = self.truth.bind(py).cast::<BinCounts>() {
            read(Data::Binned(&counts.get().0));
            return Ok(());
        }
        let truth: LabelArray = self.truth.extract(py)?;
        let predicted: Option<LabelArray> =
            self.predicted.as_ref().map(|array| array.extract(py)).transpose()?;
        let weights = self.weights.as_ref().map(|array| array.bind(py).try_readonly()).transpose()?;
        let samples = Samples {
            truth: truth.view()?,
            predicted: predicted.as_ref().map(LabelArray::view).transpose()?,
            scores: scores::Scores::default(),
            weights: SampleWeights(weights.as_ref().map(|weights| weights.as_slice()).transpose()?),
            leaders: &self.leaders,
        };
        match &self.scores {
            Some(scores) => {
                scores.get().view(py, |scores| read(Data::Exact(Samples { scores, ..samples })))?
            }
            None => read(Data::Exact(samples)),
        }
        Ok(())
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
        if let Some(counts) = self.counts.get() {
            return Ok(counts);
        }
        let counts = self.run(py, |view, workers| view.counts(workers))?;
        Ok(self.counts.get_or_init(|| counts))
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
        scores: Option<Py<Scores>>,
        weights: Option<Py<PyArray1<f64>>>,
        positive: Option<usize>,
        threshold: Option<f64>,
    ) -> Self {
        let (counts, leaders) = Default::default();
        Self { truth, predicted, scores, weights, classes, positive, threshold, counts, leaders }
    }

    fn outline<'py>(&self, py: Python<'py>) -> Fields<'py> {
        self.view(py, |view| {
            dict!(py;
                task: view.task().name(),
                size: view.size(),
                rows: view.rows(),
                most_points: view.most_points(),
                decided: view.is_decided(),
                samples_to_draw: view.samples_to_draw(),
            )
        })?
    }

    fn score_kind<'py>(&self, py: Python<'py>) -> Fields<'py> {
        let kind = self.run(py, |view, workers| view.score_kind(workers))?;
        dict!(py;
            low: kind.low,
            high: kind.high,
            needs_softmax: kind.needs_softmax,
            suits_default_threshold: kind.suits_default_threshold,
        )
    }

    fn is_one_hot_multi_class(&self, py: Python) -> PyResult<bool> {
        self.run(py, |view, workers| view.is_one_hot_multi_class(workers))
    }

    fn predicted_classes<'py>(&self, py: Python<'py>) -> PyResult<Positions<'py>> {
        let classes =
            self.run(py, |view, workers| Ok(view.predicted_classes(view.samples()?, workers)?.into_owned()));
        Ok(classes?.into_pyarray(py))
    }

    /// The score that each sample gives to its one of `classes`.
    fn scores_of<'py>(&self, py: Python<'py>, classes: PyReadonlyArray1<u32>) -> PyResult<Floats<'py>> {
        let classes = classes.as_slice()?;
        Ok(self.run(py, |view, workers| view.samples()?.scores_of(classes, workers))?.into_pyarray(py))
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
        self.run(py, |view, workers| view.top_k_accuracy(k, counts, workers))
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

    /// With `whole`, the cells are integers.
    #[pyo3(signature = (*, whole=false))]
    fn confusion<'py>(&self, py: Python<'py>, whole: bool) -> PyResult<Bound<'py, PyAny>> {
        // NumPy would ask for huge pages, and one sample in each row would then fill them all.
        let (shape, size) = ([self.classes; 2], room::<f64>([self.classes; 2])?);
        if whole {
            let mut cells = vec![0; size];
            let add = |truth, predicted, count: f64| cells[truth * self.classes + predicted] += count as i64;
            self.run(py, |view, workers| view.for_each_pair(workers, add))?;
            return Ok(PyArray1::<i64>::from_vec(py, cells).reshape(shape)?.into_any());
        }
        let mut cells = vec![0.0; size];
        self.run(py, |view, workers| view.confusion(&mut cells, workers))?;
        Ok(cells.into_pyarray(py).reshape(shape)?.into_any())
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
        let [roc_auc, average_precision, positives] =
            [areas.auc, areas.average_precision, areas.positives].map(|column| column.into_pyarray(py));
        dict!(py; means, per_row: dict!(py; roc_auc, average_precision, positives)?)
    }

    fn auc_variance(&self, py: Python, row: usize, auc: f64) -> PyResult<f64> {
        let variance = |_, class: Ranked, workers: Workers| class.auc_variance(auc, workers);
        Ok(self.run(py, |view, workers| view.map_ranked(row..row + 1, workers, variance))?[0])
    }

    fn one_vs_one(&self, py: Python, average: &str) -> PyResult<f64> {
        self.run(py, |view, workers| areas::one_vs_one(view.samples()?, average.parse()?, workers))
    }

    fn auc_error_bound(&self, py: Python, row: Option<usize>, average: &str) -> PyResult<f64> {
        self.run(py, |view, _| view.auc_error_bound(rows(view, row), average.parse()?))
    }

    #[pyo3(signature = (*, row=None, pooled=false))]
    fn sweeps<'py>(&self, py: Python<'py>, row: Option<usize>, pooled: bool) -> Fields<'py> {
        let found = self.run(py, |view, workers| view.sweeps(rows(view, row), pooled, workers))?;
        let negatives = Vec::from_iter(found.iter().map(sweeps::negatives));
        let points: usize = found.iter().map(|sweep| sweep.tp.len()).sum();
        dict!(py; sweeps: Vec::from_iter(found.into_iter().map(Sweep)), negatives, points)
    }

    fn overview<'py>(&self, py: Python<'py>, row: Option<usize>, most: usize) -> Fields<'py> {
        let Overview { curve, auc } =
            self.run(py, |view, workers| view.overview(rows(view, row), most, workers))?;
        dict!(py; curve: Curve(curve), auc)
    }

    fn thinned<'py>(&self, py: Python<'py>, row: Option<usize>, stops: Vec<f64>, strips: f64) -> Fields<'py> {
        let found = self.run(py, |view, workers| view.thinned(rows(view, row), &stops, strips, workers))?;
        let parts = |Thinned { sweep, heights, means }| {
            (sweeps::negatives(&sweep), Sweep(sweep), heights.into_pyarray(py), Sweep(means))
        };
        let (negatives, sweeps, heights, means): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            found.into_iter().map(parts).collect();
        dict!(py; sweeps, negatives, heights, means)
    }

    fn top_score_sweep(&self, py: Python) -> PyResult<Sweep> {
        self.run(py, |view, workers| view.top_score_sweep(workers)).map(Sweep)
    }

    fn diagnosis<'py>(&self, py: Python<'py>, drawn: Vec<usize>) -> Fields<'py> {
        let counts = self.counted(py)?;
        let diagnosis = self.run(py, |view, workers| view.diagnosis(counts, &drawn, workers))?;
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
) -> PyResult<(Vec<usize>, Positions<'py>)> {
    let texts = matrix(&texts)?;
    let (firsts, places) = run(py, None, |workers| texts::distinct(texts, workers))?;
    Ok((firsts, places.into_pyarray(py)))
}

#[pyfunction]
pub fn binary_auc(py: Python, hits: PyReadonlyArray1<u8>, scores: ScoreArray) -> PyResult<f64> {
    let (hits, scores) = (hits.as_slice()?, scores.view()?);
    run(py, None, |workers| in_width!(Row, scores, |scores| fast_auc::auc(hits, scores, workers)))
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
