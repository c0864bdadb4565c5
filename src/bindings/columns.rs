//! What the layers for lvis and xtcocotools learn of a file without making Python's dicts.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::dataset::Dataset;
use super::run;
use crate::compat::json_columns::{Columns, Keys};

/// A flat array for each key that the records have. Returns None unless they are all alike.
#[pyfunction]
#[pyo3(signature = (text, *, ids, numbers = Vec::new(), list = None))]
pub fn json_columns<'py>(
    py: Python<'py>,
    text: &[u8],
    ids: Vec<String>,
    numbers: Vec<String>,
    list: Option<&str>,
) -> PyResult<Option<Bound<'py, PyDict>>> {
    let keys = Keys { ids: &ids, numbers: &numbers };
    let Some(columns) = run(py, None, |workers| Ok(Columns::read(text, list, &keys, workers)))? else {
        return Ok(None);
    };
    let arrays = PyDict::new(py);
    for (key, column) in ids.iter().zip(columns.ids).filter(|(_, column)| !column.is_empty()) {
        arrays.set_item(key, column.into_pyarray(py))?;
    }
    for (key, column) in numbers.iter().zip(columns.numbers).filter(|(_, column)| !column.is_empty()) {
        arrays.set_item(key, column.into_pyarray(py))?;
    }
    Ok(Some(arrays))
}

/// For each image that has both of LVIS's lists: the classes known to be absent, and the unfinished ones.
#[pyfunction]
pub fn lvis_lists<'py>(py: Python<'py>, truth: &Dataset) -> PyResult<Bound<'py, PyDict>> {
    let lists = PyDict::new(py);
    for image in truth.0.images.iter() {
        if let Some(checked) = &image.checked {
            lists.set_item(image.id.to_python(py)?, (checked.absent.clone(), checked.unfinished.clone()))?;
        }
    }
    Ok(lists)
}

/// The first letter of the frequency, for each class that has one.
#[pyfunction]
pub fn lvis_frequencies<'py>(py: Python<'py>, truth: &Dataset) -> PyResult<Bound<'py, PyDict>> {
    let letters = PyDict::new(py);
    for (label, frequency) in truth.0.frequencies.iter() {
        letters.set_item(label.to_python(py)?, &frequency.name()[..1])?;
    }
    Ok(letters)
}
