//! Conversions between Python's values and the engine's.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyString;
use pyo3::{IntoPyObjectExt, intern};

use super::stream::RowStore;
use crate::base::id::Id;
use crate::dataset::{Class, Image};
use crate::read::ReadOptions;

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

/// Python gives the `ReadOptions` of `_io/options.py`.
impl FromPyObject<'_, '_> for ReadOptions {
    type Error = PyErr;

    fn extract(value: Borrowed<PyAny>) -> PyResult<Self> {
        macro_rules! field {
            ($name:literal $(as $type:ty)?) => {
                value.getattr(intern!(value.py(), $name))?.extract$(::<$type>)?()?
            };
        }
        let box_format = |name: Option<PyBackedStr>| name.map(|name| name.parse()).transpose();
        // An id takes any text, even what a terminal of another encoding has garbled.
        let text = |text: Option<Id>| text.map(|text| text.to_string());
        let column = |(role, header): (Id, _)| (role.to_string(), text(header));
        let sized = |(id, size)| Image { size: Some(size), ..Image::new(id) };
        Ok(Self {
            side: field!("side" as PyBackedStr).parse()?,
            geometry: field!("geometry" as PyBackedStr).parse()?,
            infer_geometry: field!("infer_geometry"),
            angle: field!("angle" as Option<PyBackedStr>).map(|name| name.parse()).transpose()?,
            drop_invalid: field!("drop_invalid"),
            store: field!("store" as Option<Bound<RowStore>>).map(|store| store.get().0.clone()),
            threads: field!("threads"),
            box_format: box_format(field!("box_format"))?,
            default_box_format: box_format(field!("default_box_format"))?,
            normalized: field!("normalized"),
            columns: field!("columns" as Option<Vec<_>>).into_iter().flatten().map(column).collect(),
            split: text(field!("split")),
            may_be_split: field!("may_be_split"),
            image_ids: field!("image_ids"),
            partial: field!("partial"),
            keypoint_shape: field!("keypoint_shape"),
            keypoint_sigmas: field!("keypoint_sigmas"),
            keypoint_names: field!("keypoint_names"),
            skeleton: field!("skeleton"),
            names: field!("names"),
            image_sizes: field!("image_sizes" as Vec<_>).into_iter().map(sized).collect(),
            class_offset: field!("class_offset"),
            class_map: field!("class_map"),
        })
    }
}

/// Python gives a label and its name.
impl FromPyObject<'_, '_> for Class {
    type Error = PyErr;

    fn extract(value: Borrowed<PyAny>) -> PyResult<Self> {
        let (label, name): (Id, Id) = value.extract()?;
        Ok(Self { label, name: Some(name.to_string()) })
    }
}
