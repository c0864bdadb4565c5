//! Conversions between Python's values and the engine's.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::base::id::Id;
use crate::dataset::{Checks, Class, Keep};
use crate::geometry::Geometry;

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

impl<'py> IntoPyObject<'py> for Id {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        self.to_python(py)
    }
}

/// "all", "outline", or a range of keys.
impl FromPyObject<'_, '_> for Keep {
    type Error = PyErr;

    fn extract(value: Borrowed<PyAny>) -> PyResult<Self> {
        match value.cast::<PyString>() {
            Ok(name) => Ok(if *name == "outline" { Self::Outline } else { Self::All }),
            Err(_) => value.extract().map(|(low, high)| Self::Keys(low, high)),
        }
    }
}

/// Side, box format, whether bad predictions are dropped and, optionally, the geometry and what to keep.
impl FromPyObject<'_, '_> for Checks {
    type Error = PyErr;

    fn extract(value: Borrowed<PyAny>) -> PyResult<Self> {
        let text = |index: usize| value.get_item(index)?.extract::<String>();
        Ok(Self {
            side: text(0)?.parse()?,
            box_format: text(1)?.parse()?,
            drop_invalid: value.get_item(2)?.extract()?,
            geometry: if value.len()? > 3 { text(3)?.parse()? } else { Geometry::default() },
            keep: if value.len()? > 4 { value.get_item(4)?.extract()? } else { Keep::All },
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
