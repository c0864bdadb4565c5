//! A classifier's scores, in the caller's own arrays.

use std::sync::OnceLock;

use numpy::{Element, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::run;
use crate::classifier::score_kind;
use crate::classifier::scores::{self, Part, Parts, Row};

#[derive(FromPyObject)]
pub enum ScoreArray<'py> {
    Narrow(PyReadonlyArray1<'py, f32>),
    Wide(PyReadonlyArray1<'py, f64>),
}

impl ScoreArray<'_> {
    pub fn view(&self) -> PyResult<Row<'_>> {
        Ok(match self {
            Self::Narrow(scores) => Row::Narrow(scores.as_slice()?),
            Self::Wide(scores) => Row::Wide(scores.as_slice()?),
        })
    }
}

/// Both are NaN if any score is not finite.
#[pyfunction]
pub fn score_range(py: Python, scores: ScoreArray) -> PyResult<(f64, f64)> {
    let scores = scores.view()?;
    run(py, None, |workers| scores.range(workers))
}

/// Matrices `[sample, column]` of one width, one below the other, each in row-major or column-major order.
#[derive(FromPyObject)]
enum PartArrays<'py> {
    Narrow(Vec<PyReadonlyArray2<'py, f32>>),
    Wide(Vec<PyReadonlyArray2<'py, f64>>),
}

fn parts<'a, S: Element>(arrays: &'a [PyReadonlyArray2<S>]) -> PyResult<Vec<Part<'a, S>>> {
    let mut end = 0;
    let part = |array: &'a PyReadonlyArray2<S>| {
        let samples = end..end + array.shape()[0];
        end = samples.end;
        Ok(Part { values: array.as_slice()?, samples, by_class: array.is_fortran_contiguous() })
    };
    arrays.iter().map(part).collect()
}

/// Holds the arrays without copying them. With `watched`, scores that change are refused.
#[pyclass(frozen, module = "boxscore._core")]
pub struct Scores {
    parts: Py<PyTuple>,
    columns: Vec<usize>,
    range: (f64, f64),
    checksums: Vec<OnceLock<u64>>,
}

impl Scores {
    pub fn view<T>(&self, py: Python, read: impl FnOnce(scores::Scores) -> T) -> PyResult<T> {
        let (arrays, narrow, wide): (PartArrays, _, _);
        arrays = self.parts.extract(py)?;
        let parts = match &arrays {
            PartArrays::Narrow(arrays) => {
                narrow = parts(arrays)?;
                Parts::Narrow(&narrow)
            }
            PartArrays::Wide(arrays) => {
                wide = parts(arrays)?;
                Parts::Wide(&wide)
            }
        };
        let Self { columns, range, checksums, .. } = self;
        Ok(read(scores::Scores { parts, columns, range: *range, checksums }))
    }
}

#[pymethods]
impl Scores {
    #[new]
    #[pyo3(signature = (parts, *, columns, range, watched))]
    fn new(parts: Py<PyTuple>, columns: Vec<usize>, range: (f64, f64), watched: bool) -> Self {
        let checksums = vec![OnceLock::new(); if watched { columns.len() } else { 0 }];
        Self { parts, columns, range, checksums }
    }

    fn sum_to_one(&self, py: Python) -> PyResult<bool> {
        self.view(py, |scores| run(py, None, |workers| score_kind::sum_to_one(scores, workers)))?
    }

    fn check_unchanged(&self, py: Python) -> PyResult<()> {
        self.view(py, |scores| run(py, None, |workers| scores.check_unchanged(workers)))?
    }
}
