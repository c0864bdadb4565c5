//! Classifiers. Matrices are `[class, sample]`; the Python side has checked shapes and values.

use std::path::PathBuf;

use numpy::{
    Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use super::run;
use super::sweep::Sweep;
use crate::classifier::counts::{self, Counts};
use crate::classifier::{Scored, Weights, areas, columns, negatives, pairs, sweep_each};

type Floats<'py> = Bound<'py, PyArray1<f64>>;
type GivenWeights<'py> = Option<PyReadonlyArray1<'py, f64>>;

fn borrowed<'a>(weights: &'a GivenWeights) -> PyResult<Weights<'a>> {
    Ok(Weights(weights.as_ref().map(|weights| weights.as_slice()).transpose()?))
}

fn rows<'a, T: Element>(matrix: &'a PyReadonlyArray2<T>) -> PyResult<Vec<&'a [T]>> {
    // `as_slice` also accepts column-major arrays, whose chunks would not be rows.
    if !matrix.is_c_contiguous() {
        return Err(pyo3::exceptions::PyTypeError::new_err("the matrix must be in row-major order"));
    }
    Ok(matrix.as_slice()?.chunks(matrix.shape()[1].max(1)).collect())
}

fn scored<'a>(
    hits: &'a PyReadonlyArray2<u8>,
    scores: &'a PyReadonlyArray2<f64>,
    weights: &'a GivenWeights,
) -> PyResult<Vec<Scored<'a>>> {
    let weights = borrowed(weights)?;
    Ok(rows(hits)?
        .into_iter()
        .zip(rows(scores)?)
        .map(|(hits, scores)| Scored { hits, scores, weights })
        .collect())
}

#[pyfunction]
fn class_sweeps(
    py: Python,
    hits: PyReadonlyArray2<u8>,
    scores: PyReadonlyArray2<f64>,
    weights: GivenWeights,
) -> PyResult<Vec<(f64, Sweep)>> {
    let classes = scored(&hits, &scores, &weights)?;
    run(py, None, |workers| sweep_each(&classes, workers, |sweep| (negatives(&sweep), Sweep(sweep))))
}

#[pyfunction]
fn class_areas<'py>(
    py: Python<'py>,
    hits: PyReadonlyArray2<u8>,
    scores: PyReadonlyArray2<f64>,
    weights: GivenWeights,
    max_fpr: f64,
) -> PyResult<[Floats<'py>; 4]> {
    let classes = scored(&hits, &scores, &weights)?;
    let read = |sweep| {
        [
            areas::auc(&sweep, max_fpr),
            areas::average_precision(&sweep),
            areas::auc_variance(&sweep),
            sweep.positives,
        ]
    };
    let found = run(py, None, |workers| sweep_each(&classes, workers, read))?;
    Ok(std::array::from_fn(|field| PyArray1::from_iter(py, found.iter().map(|class| class[field]))))
}

#[pyfunction]
fn one_vs_one<'py>(
    py: Python<'py>,
    truth: PyReadonlyArray1<u32>,
    scores: PyReadonlyArray2<f64>,
    weights: GivenWeights,
) -> PyResult<Floats<'py>> {
    let (truth, scores, weights) = (truth.as_slice()?, rows(&scores)?, borrowed(&weights)?);
    Ok(run(py, None, |workers| areas::one_vs_one(truth, &scores, weights, workers))?
        .concat()
        .into_pyarray(py))
}

#[derive(FromPyObject)]
enum Scores<'py> {
    Narrow(PyReadonlyArray1<'py, f32>),
    Wide(PyReadonlyArray1<'py, f64>),
}

#[pyfunction]
fn binary_auc(py: Python, hits: PyReadonlyArray1<u8>, scores: Scores) -> PyResult<f64> {
    fn auc<S: pairs::Score>(py: Python, hits: &[u8], scores: &[S]) -> PyResult<f64> {
        run(py, None, |workers| pairs::auc(hits, scores, workers))
    }
    match scores {
        Scores::Narrow(scores) => auc(py, hits.as_slice()?, scores.as_slice()?),
        Scores::Wide(scores) => auc(py, hits.as_slice()?, scores.as_slice()?),
    }
}

fn fields(py: Python, counts: Counts) -> (Floats, f64, f64) {
    (counts.classes.into_flattened().into_pyarray(py), counts.right, counts.total)
}

#[pyfunction]
fn single_label_counts<'py>(
    py: Python<'py>,
    truth: PyReadonlyArray1<u32>,
    predicted: PyReadonlyArray1<u32>,
    classes: usize,
    weights: GivenWeights,
) -> PyResult<(Floats<'py>, f64, f64)> {
    let (truth, predicted, weights) = (truth.as_slice()?, predicted.as_slice()?, borrowed(&weights)?);
    Ok(fields(py, py.detach(|| Counts::single_label(truth, predicted, classes, weights))))
}

#[pyfunction]
fn multi_label_counts<'py>(
    py: Python<'py>,
    truth: PyReadonlyArray2<u8>,
    predicted: PyReadonlyArray2<u8>,
    weights: GivenWeights,
) -> PyResult<(Floats<'py>, f64, f64)> {
    let (truth, predicted, weights) = (rows(&truth)?, rows(&predicted)?, borrowed(&weights)?);
    Ok(fields(py, py.detach(|| Counts::multi_label(&truth, &predicted, weights))))
}

#[pyfunction]
fn label_confusion(
    py: Python,
    truth: PyReadonlyArray1<u32>,
    predicted: PyReadonlyArray1<u32>,
    weights: GivenWeights,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    let (truth, predicted, weights) = (truth.as_slice()?, predicted.as_slice()?, borrowed(&weights)?);
    let (classes, cells) = (out.shape()[1], out.as_slice_mut()?);
    py.detach(|| counts::confusion(truth, predicted, classes, weights, cells));
    Ok(())
}

type Labels<'py> = (Vec<(String, Option<f64>, usize)>, Bound<'py, PyArray1<u32>>);

#[pyfunction]
fn read_classifier_table<'py>(
    py: Python<'py>,
    path: PathBuf,
    truth: Vec<String>,
    predicted: Vec<String>,
    scores: Vec<String>,
    weights: Option<String>,
) -> PyResult<(Vec<Labels<'py>>, Floats<'py>, Option<Floats<'py>>)> {
    let found = run(py, None, |workers| {
        columns::read(&path, &truth, &predicted, &scores, weights.as_ref(), workers)
    })?;
    let labels = found.labels.into_iter().map(|labels| (labels.distinct, labels.rows.into_pyarray(py)));
    Ok((
        labels.collect(),
        found.scores.into_pyarray(py),
        found.weights.map(|weights| weights.into_pyarray(py)),
    ))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(class_sweeps, module)?)?;
    module.add_function(wrap_pyfunction!(class_areas, module)?)?;
    module.add_function(wrap_pyfunction!(one_vs_one, module)?)?;
    module.add_function(wrap_pyfunction!(binary_auc, module)?)?;
    module.add_function(wrap_pyfunction!(single_label_counts, module)?)?;
    module.add_function(wrap_pyfunction!(multi_label_counts, module)?)?;
    module.add_function(wrap_pyfunction!(label_confusion, module)?)?;
    module.add_function(wrap_pyfunction!(read_classifier_table, module)?)
}
