//! A classifier's table, from the columns that Python decodes from Parquet.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrow::ArrowColumn;
use super::run;
use crate::classifier::columns::{self, Piece, Role};
use crate::classifier::table::{LabelColumn, Wanted};

#[pyclass(module = "boxscore._core")]
pub struct SampleColumns(columns::SampleColumns);

#[pymethods]
impl SampleColumns {
    /// `wanted` is the titles of the truth, the predicted labels, the scores and the weights.
    #[new]
    fn new(
        py: Python,
        name: &str,
        titles: Vec<String>,
        files: Vec<(String, usize)>,
        wanted: (Vec<String>, Vec<String>, Vec<String>, Option<String>),
    ) -> PyResult<Self> {
        let (truth, predicted, scores, weights) = &wanted;
        let wanted = Wanted { truth, predicted, scores, weights: weights.as_ref() };
        run(py, None, |workers| columns::SampleColumns::new(name, &titles, files, &wanted, workers)).map(Self)
    }

    /// Each column's role, and its position among those of that role.
    #[getter]
    fn roles(&self) -> Vec<(&'static str, usize)> {
        let named = |role: &Role| match *role {
            Role::Label(position) => ("label", position),
            Role::Score(position) => ("score", position),
            Role::Weight => ("weight", 0),
            Role::Unread => ("unread", 0),
        };
        self.0.roles.iter().map(named).collect()
    }

    fn add<'py>(
        &mut self,
        py: Python<'py>,
        source: &str,
        at: usize,
        first_row: usize,
        rows: usize,
        column: ArrowColumn,
    ) -> PyResult<Option<Bound<'py, PyArray1<f64>>>> {
        let piece = Piece { at, column: &column.view(source)?, first_row, rows };
        Ok(run(py, None, |_| self.0.add(piece))?.map(|numbers| numbers.into_pyarray(py)))
    }

    fn finish<'py>(&mut self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        run(py, None, |_| self.0.finish())?.into_iter().map(|column| label_fields(py, column)).collect()
    }
}

pub fn label_fields(py: Python<'_>, column: LabelColumn) -> PyResult<Bound<'_, PyDict>> {
    let (texts, numbers, lines): (Vec<_>, Vec<_>, Vec<_>) =
        column.distinct.into_iter().map(|label| (label.text, label.number, label.line)).collect();
    dict!(py; texts, numbers, lines, rows: column.rows.into_pyarray(py))
}
