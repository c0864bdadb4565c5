//! Pictures and tables, for the files that Python writes.

use numpy::{PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use super::run;
use crate::render::csv::{self, Column};
use crate::render::picture::{self, Colour, Mark};

#[pyclass(module = "boxscore._core")]
pub struct Picture(picture::Picture);

#[pymethods]
impl Picture {
    #[new]
    fn new(width: usize, height: usize, dpi: f64) -> Self {
        Self(picture::Picture { width, height, dpi, marks: Vec::new() })
    }

    fn cells(&mut self, columns: Vec<usize>, rows: Vec<usize>, colours: &[u8]) {
        self.0.marks.push(Mark::Cells { columns, rows, colours: colours.as_chunks().0.to_vec() });
    }

    fn lines(
        &mut self,
        points: PyReadonlyArray2<f32>,
        thickness: f32,
        colour: Colour,
        opacity: f32,
        dashes: Option<[f32; 2]>,
    ) -> PyResult<()> {
        let points = points.as_slice()?.as_chunks().0.to_vec();
        self.0.marks.push(Mark::Lines { points, thickness, colour, opacity, dashes });
        Ok(())
    }

    fn stamp(&mut self, left: isize, top: isize, width: usize, shares: &[u8], colour: Colour) {
        self.0.marks.push(Mark::Stamp { left, top, width, shares: shares.to_vec(), colour });
    }
}

/// Each picture's PNG file.
#[pyfunction]
pub fn png_files(
    py: Python,
    pictures: Vec<PyRef<Picture>>,
    threads: Option<usize>,
) -> PyResult<Vec<Vec<u8>>> {
    let pictures: Vec<_> = pictures.iter().map(|picture| &picture.0).collect();
    run(py, threads, |workers| workers.map(pictures, |picture| picture.png(workers)))
}

#[derive(FromPyObject)]
pub enum GivenColumn<'py> {
    Floats(PyReadonlyArray2<'py, f64>),
    Integers(PyReadonlyArray2<'py, i64>),
    Repeated(PyBackedBytes),
    Texts(Vec<PyBackedBytes>),
}

#[pyfunction]
pub fn csv_rows<'py>(
    py: Python<'py>,
    columns: Vec<GivenColumn>,
    count: usize,
) -> PyResult<Bound<'py, PyBytes>> {
    let columns = columns.iter().map(|column| {
        Ok(match column {
            GivenColumn::Floats(values) => Column::Floats(values.as_slice()?, values.shape()[1]),
            GivenColumn::Integers(values) => Column::Integers(values.as_slice()?, values.shape()[1]),
            GivenColumn::Repeated(text) => Column::Repeated(text),
            GivenColumn::Texts(texts) => Column::Texts(texts.iter().map(|text| &**text).collect()),
        })
    });
    Ok(PyBytes::new(py, &csv::rows(&columns.collect::<PyResult<Vec<_>>>()?, count)))
}
