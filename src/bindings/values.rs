//! Conversions between Python's values and the engine's.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::dataset::{Checks, Class};
use crate::error::{Error, Result};
use crate::geometry::Geometry;
use crate::id::Id;
use crate::refuse;

/// Opens every pickle of engine state.
const STATE_VERSION: &[u8] = b"boxscore state 0\n";

impl FromPyObject<'_, '_> for Id {
    type Error = PyErr;

    fn extract(value: Borrowed<PyAny>) -> PyResult<Self> {
        match value.cast::<PyString>() {
            Ok(text) => Ok(text.to_string_lossy().as_ref().into()),
            Err(_) => value.extract().map(Self::Int).or_else(|_| value.extract().map(Self::integer)),
        }
    }
}

impl Id {
    pub(super) fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match self {
            Self::Int(value) => value.into_bound_py_any(py),
            Self::Big(value) => (&**value).into_bound_py_any(py),
            Self::Text(text) => (&**text).into_bound_py_any(py),
        }
    }
}

/// Side, box format, whether bad predictions are dropped and, unless it is box, the geometry.
impl FromPyObject<'_, '_> for Checks {
    type Error = PyErr;

    fn extract(value: Borrowed<PyAny>) -> PyResult<Self> {
        let text = |index: usize| value.get_item(index)?.extract::<String>();
        Ok(Self {
            side: text(0)?.parse()?,
            box_format: text(1)?.parse()?,
            drop_invalid: value.get_item(2)?.extract()?,
            geometry: if value.len()? > 3 { text(3)?.parse()? } else { Geometry::Box },
        })
    }
}

/// Label and name.
impl FromPyObject<'_, '_> for Class {
    type Error = PyErr;

    fn extract(value: Borrowed<PyAny>) -> PyResult<Self> {
        let (label, name): (Id, Id) = value.extract()?;
        Ok(Self { label, name: Some(name.to_string()) })
    }
}

pub fn dump<'py>(py: Python<'py>, state: &(impl Serialize + Sync)) -> PyResult<Bound<'py, PyBytes>> {
    let bytes = py.detach(|| postcard::to_extend(state, STATE_VERSION.to_vec()));
    Ok(PyBytes::new(py, &bytes.map_err(|error| Error::Input(error.to_string()))?))
}

pub fn load<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match bytes.strip_prefix(STATE_VERSION).map(postcard::from_bytes) {
        Some(Ok(state)) => Ok(state),
        _ => refuse!("this pickle is damaged, or comes from another version of boxscore; evaluate again"),
    }
}
