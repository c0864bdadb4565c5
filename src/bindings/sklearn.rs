//! What the scikit-learn layer asks of a classifier. The Python side has checked shapes and values.

use numpy::{
    Element, IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use super::classifier::{Classification, LabelArray};
use super::run;
use super::sweep::Fields;
use crate::classifier::agreement::Penalty;
use crate::classifier::counts::Outcomes;
use crate::classifier::losses::{Double, Forecasts, Half, Single, Width};
use crate::classifier::margins::{ClassLists, Margins};
use crate::classifier::ranks;
use crate::classifier::rows::ScoreRows;
use crate::classifier::samples::{Labels, SampleWeights};
use crate::curves::sweep::Point;

type Floats<'py> = Bound<'py, PyArray1<f64>>;
type Columns<'py> = (Floats<'py>, Floats<'py>, Floats<'py>);

fn columns(py: Python, Margins { tp, truths, predictions }: Margins) -> Columns {
    (tp.into_pyarray(py), truths.into_pyarray(py), predictions.into_pyarray(py))
}

#[pyfunction]
pub fn margins<'py>(py: Python<'py>, decisions: &Classification) -> PyResult<Columns<'py>> {
    Ok(columns(py, decisions.run(py, |view, workers| view.margins(workers))?))
}

#[derive(FromPyObject)]
pub struct SparseRows<'py>(PyReadonlyArray1<'py, usize>, PyReadonlyArray1<'py, u32>);

impl SparseRows<'_> {
    fn view(&self) -> PyResult<ClassLists<'_>> {
        Ok(ClassLists { starts: self.0.as_slice()?, classes: self.1.as_slice()? })
    }
}

#[pyfunction]
pub fn sparse_margins<'py>(
    py: Python<'py>,
    truth: SparseRows,
    predicted: SparseRows,
    classes: usize,
    weights: Option<PyReadonlyArray1<f64>>,
    by_sample: bool,
) -> PyResult<Columns<'py>> {
    let sides = [truth.view()?, predicted.view()?];
    let weights = SampleWeights(weights.as_ref().map(|weights| weights.as_slice()).transpose()?);
    Ok(columns(py, py.detach(|| Margins::of_lists(sides, classes, weights, by_sample))))
}

#[pyfunction]
pub fn class_rates<'py>(
    py: Python<'py>,
    tp: PyReadonlyArray1<f64>,
    truths: PyReadonlyArray1<f64>,
    predictions: PyReadonlyArray1<f64>,
    beta: f64,
) -> Columns<'py> {
    let counts = tp.as_array().into_iter().zip(truths.as_array()).zip(predictions.as_array());
    let points: Vec<_> = counts
        .map(|((&tp, &truths), &predictions)| Point::with_margins(tp, truths, predictions, beta))
        .collect();
    let column = |rate: fn(&Point) -> f64| PyArray1::from_iter(py, points.iter().map(rate));
    (column(|point| point.precision), column(|point| point.recall), column(|point| point.f_score))
}

#[pyfunction]
pub fn jaccard<'py>(
    py: Python<'py>,
    tp: PyReadonlyArray1<f64>,
    fp: PyReadonlyArray1<f64>,
    misses: PyReadonlyArray1<f64>,
) -> Floats<'py> {
    let counts = tp.as_array().into_iter().zip(fp.as_array()).zip(misses.as_array());
    PyArray1::from_iter(py, counts.map(|((&tp, &fp), &misses)| Outcomes { tp, fp, misses }.jaccard()))
}

#[pyfunction]
#[pyo3(signature = (decisions, classes, *, adjusted=false, penalty="flat"))]
pub fn agreement<'py>(
    py: Python<'py>,
    decisions: &Classification,
    classes: usize,
    adjusted: bool,
    penalty: &str,
) -> Fields<'py> {
    let penalty: Penalty = penalty.parse()?;
    let agreement = decisions.run(py, |view, workers| view.agreement(classes, workers))?;
    dict!(py;
        balanced_accuracy: agreement.balanced_accuracy(adjusted),
        matthews: agreement.matthews(),
        kappa: agreement.kappa(penalty),
        truths: agreement.margins.truths.into_pyarray(py),
    )
}

/// `[sample, column]`, in row-major or column-major order.
#[derive(FromPyObject)]
pub enum ScoreMatrix<'py> {
    Narrow(PyReadonlyArray2<'py, f32>),
    Wide(PyReadonlyArray2<'py, f64>),
}

fn score_rows<'a, T: Element>(array: &'a PyReadonlyArray2<T>) -> PyResult<ScoreRows<'a, T>> {
    Ok(ScoreRows {
        values: array.as_slice()?,
        columns: array.shape()[1],
        by_class: array.is_fortran_contiguous(),
    })
}

#[pyfunction]
pub fn top_k_hits<'py>(
    py: Python<'py>,
    truth: PyReadonlyArray1<u32>,
    scores: ScoreMatrix,
    k: usize,
) -> PyResult<Bound<'py, PyArray1<bool>>> {
    fn hits<T>(py: Python, truth: &[u32], scores: ScoreRows<T>, k: usize) -> PyResult<Vec<bool>>
    where
        T: Copy + Default + PartialOrd + From<f32> + Sync,
    {
        run(py, None, |workers| ranks::sklearn_top_k(truth, scores, k, workers))
    }
    let hits = match scores {
        ScoreMatrix::Narrow(scores) => hits(py, truth.as_slice()?, score_rows(&scores)?, k),
        ScoreMatrix::Wide(scores) => hits(py, truth.as_slice()?, score_rows(&scores)?, k),
    };
    Ok(hits?.into_pyarray(py))
}

/// Each sample's log loss if `log` is given, and otherwise its squared error; and whether every sample's
/// probabilities sum to one. `log` takes an array and returns one of the same type.
#[pyfunction]
#[pyo3(signature = (truth, probabilities, *, half, log))]
pub fn sample_losses<'py>(
    py: Python<'py>,
    truth: LabelArray,
    probabilities: ScoreMatrix,
    half: bool,
    log: Option<&Bound<'py, PyAny>>,
) -> PyResult<(Bound<'py, PyAny>, bool)> {
    let truth = truth.view()?;
    // One-hot flags need one logarithm for each sample, rather than one for each class.
    let positions = truth.positions();
    let truth = positions.as_deref().map_or(truth, Labels::Positions);
    match probabilities {
        ScoreMatrix::Narrow(values) if half => losses::<Half>(py, truth, score_rows(&values)?, log),
        ScoreMatrix::Narrow(values) => losses::<Single>(py, truth, score_rows(&values)?, log),
        ScoreMatrix::Wide(values) => losses::<Double>(py, truth, score_rows(&values)?, log),
    }
}

fn losses<'py, W: Width<Float: Element>>(
    py: Python<'py>,
    truth: Labels,
    probabilities: ScoreRows<W::Float>,
    log: Option<&Bound<'py, PyAny>>,
) -> PyResult<(Bound<'py, PyAny>, bool)> {
    let forecasts = Forecasts::<W> { truth, probabilities };
    let losses = match log {
        Some(log) => {
            let likelihoods = run(py, None, |workers| forecasts.likelihoods(workers))?.into_pyarray(py);
            let logarithms = log.call1((likelihoods,))?.cast_into::<PyArray1<W::Float>>()?;
            forecasts.log_losses(logarithms.try_readonly()?.as_slice()?)
        }
        None => run(py, None, |workers| forecasts.squared_errors(workers))?,
    };
    Ok((losses.into_pyarray(py).into_any(), run(py, None, |workers| forecasts.sum_to_one(workers))?))
}
