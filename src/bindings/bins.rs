//! Scores in bins. A histogram crosses as its shift and its bins, flat.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::run;
use crate::classifier::bins::{Binning, Histogram};

type Flat<'py> = (u32, Bound<'py, PyArray1<f64>>);

fn flat(py: Python, histogram: Histogram) -> Flat {
    let mut bins = histogram.bins.into_flattened();
    bins.shrink_to_fit();
    (histogram.shift, bins.into_pyarray(py))
}

#[pyfunction]
fn count_bins<'py>(
    py: Python<'py>,
    hits: PyReadonlyArray1<u8>,
    scores: PyReadonlyArray1<f64>,
    shift: u32,
    limit: usize,
    threshold: f64,
) -> PyResult<Flat<'py>> {
    let (hits, scores) = (hits.as_slice()?, scores.as_slice()?);
    Ok(flat(py, run(py, None, |workers| Binning { limit, threshold }.count(hits, scores, shift, workers))?))
}

#[pyfunction]
fn merge_bins<'py>(
    py: Python<'py>,
    parts: Vec<(u32, PyReadonlyArray1<f64>)>,
    limit: usize,
    threshold: f64,
) -> PyResult<Flat<'py>> {
    let parts = (parts.iter())
        .map(|(shift, bins)| Ok(Histogram { shift: *shift, bins: bins.as_slice()?.as_chunks().0.to_vec() }))
        .collect::<PyResult<_>>()?;
    Ok(flat(py, py.detach(|| Binning { limit, threshold }.merge(parts))))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(count_bins, module)?)?;
    module.add_function(wrap_pyfunction!(merge_bins, module)?)
}
