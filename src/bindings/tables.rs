//! Tables of boxes: CSV files, and the batches that Python decodes from Parquet and dataframes.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use super::dataset::Dataset;
use super::{run, state};
use crate::base::id::Id;
use crate::read::ReadOptions;
use crate::read::csv::Text;
use crate::read::table::batch::{Column, ColumnBatch, Values};
use crate::read::table::header::Header;
use crate::read::table::{self, RowReader};
use crate::refusal;

type Array<'py, T> = PyReadonlyArray1<'py, T>;

#[pyfunction]
pub fn table_layout<'py>(
    py: Python<'py>,
    name: &str,
    titles: Vec<String>,
    options: ReadOptions,
) -> PyResult<Bound<'py, PyDict>> {
    let header = run(py, None, |workers| Header::of_titles(name, &titles, &options, workers))?;
    let rotated = header.columns.rotated.as_ref();
    let corners = rotated.and_then(|rotated| rotated.parts.iter().find(|part| part.role == "corners"));
    dict!(py;
        used: Vec::from_iter(header.used()),
        image: header.image,
        names_files: !header.other_images.is_empty(),
        labelled: header.columns.label.is_some(),
        box_format: header.columns.checks(&options).box_format.name(),
        geometry: header.columns.geometry().name(),
        has_angles: rotated.is_some_and(|rotated| rotated.angled().is_some()),
        corners: corners.map(|part| part.column),
    )
}

#[pyfunction]
pub fn names_a_box(titles: Vec<String>) -> bool {
    table::header::names_a_box(&titles, &[])
}

#[derive(FromPyObject)]
pub enum Buffer<'py> {
    Integers(Array<'py, i64>),
    Doubles(Array<'py, f64>),
    Singles(Array<'py, f32>),
    Text(Array<'py, u8>),
    Items(Vec<ArrowColumn<'py>>),
}

/// With `offsets`, the values are text or the one column of a list's items. With `codes`, they are the one
/// column of a dictionary.
#[derive(FromPyObject)]
pub struct ArrowColumn<'py> {
    values: Buffer<'py>,
    nulls: Option<Array<'py, bool>>,
    offsets: Option<Array<'py, i64>>,
    codes: Option<Array<'py, i64>>,
}

impl ArrowColumn<'_> {
    fn view(&self, source: &str) -> PyResult<Column<'_>> {
        let offsets = self.offsets.as_ref().map(Array::as_slice).transpose()?.unwrap_or_default();
        let values = match (&self.values, &self.codes) {
            (Buffer::Integers(values), _) => Values::Integers(values.as_slice()?),
            (Buffer::Doubles(values), _) => Values::Doubles(values.as_slice()?),
            (Buffer::Singles(values), _) => Values::Singles(values.as_slice()?),
            (Buffer::Text(bytes), _) => {
                let broken =
                    |_| refusal!(Format at source, "{source} has text that is not UTF-8; write it again");
                Values::Texts { offsets, text: std::str::from_utf8(bytes.as_slice()?).map_err(broken)? }
            }
            (Buffer::Items(items), None) => Values::Lists { offsets, items: items[0].view(source)?.into() },
            (Buffer::Items(items), Some(codes)) => {
                Values::Dictionary { codes: codes.as_slice()?, items: items[0].view(source)?.into() }
            }
        };
        Ok(Column { values, nulls: self.nulls.as_ref().map(Array::as_slice).transpose()? })
    }
}

#[derive(FromPyObject)]
pub struct RowBatch<'py> {
    source: String,
    layout: Bound<'py, PyAny>,
    #[pyo3(attribute("aligned_numbers"))]
    numbers: Array<'py, i64>,
    /// Each comes with its position in the header.
    columns: Vec<(usize, ArrowColumn<'py>)>,
}

/// Some of a table's rows. `layout` is that of its first file or frame.
#[derive(FromPyObject)]
pub struct TableRows<'py> {
    layout: Bound<'py, PyAny>,
    batches: Bound<'py, PyAny>,
    whole: Option<Py<Survey>>,
}

impl TableRows<'_> {
    fn read<'a>(&'a self, name: &'a str, options: &'a ReadOptions) -> PyResult<RowReader<'a>> {
        let py = self.batches.py();
        let open = |name: &str, layout: &Bound<PyAny>| {
            let titles: Vec<String> = layout.getattr("titles")?.extract()?;
            run(py, None, |workers| Header::of_titles(name, &titles, options, workers))
        };
        let (mut header, mut current) = (open(name, &self.layout)?, None);
        let mut reader =
            RowReader::new(name, &header, options, self.whole.as_ref().map(|whole| &whole.get().0));
        for batch in self.batches.try_iter()? {
            let batch: RowBatch = batch?.extract()?;
            if current.as_ref() != Some(&batch.source) {
                if current.is_some() || !batch.layout.is(&self.layout) {
                    header = open(&batch.source, &batch.layout)?;
                }
                reader.enter(current.insert(batch.source.clone()), "row", &header)?;
            }
            let mut columns: Vec<_> = header.titles.iter().map(|_| Column::default()).collect();
            for (position, column) in &batch.columns {
                columns[*position] = column.view(&batch.source)?;
            }
            let batch = ColumnBatch { numbers: batch.numbers.as_slice()?, ..ColumnBatch::typed(&columns) };
            run(py, None, |_| reader.add(&header, &batch))?;
        }
        Ok(reader)
    }
}

/// `table` is the path of a CSV file, or batches of rows.
#[pyfunction]
pub fn read_table(py: Python, name: &str, table: &Bound<PyAny>, options: ReadOptions) -> PyResult<Dataset> {
    let dataset = if table.is_instance_of::<PyString>() {
        let path: PathBuf = table.extract()?;
        run(py, None, |workers| table::read_csv(Text::open(&path, workers)?, &options, workers))?
    } else {
        let rows: TableRows = table.extract()?;
        let reader = rows.read(name, &options)?;
        run(py, None, |workers| reader.finish(workers))?
    };
    Ok(options.amend(dataset)?.into())
}

#[pyclass(frozen, module = "boxscore._core")]
pub struct Survey(table::Survey);

#[pymethods]
impl Survey {
    #[new]
    fn new(py: Python, bytes: &[u8]) -> PyResult<Self> {
        state::load(py, bytes).map(Self)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<state::Pickle<'py>> {
        state::pickle::<Self>(py, &self.0)
    }

    #[staticmethod]
    fn of(name: &str, rows: TableRows, options: ReadOptions, with_images: bool) -> PyResult<Self> {
        Ok(Self(rows.read(name, &options)?.survey(with_images)))
    }

    /// The survey of a whole table, which is refused as it would be if it were read at once.
    #[staticmethod]
    fn merged(parts: Vec<Py<Self>>, name: &str, options: ReadOptions) -> PyResult<Self> {
        let whole = table::Survey::merged(parts.iter().map(|part| &part.get().0));
        whole.check(name, options.side, options.split.as_deref())?;
        Ok(Self(whole))
    }

    #[staticmethod]
    fn joined(py: Python, truth: &Self, predictions: &Self, source: &str) -> PyResult<[Self; 2]> {
        Ok(run(py, None, |workers| table::Survey::joined(&truth.0, &predictions.0, source, workers))?
            .map(Self))
    }

    #[getter]
    fn has_boxes(&self) -> bool {
        !self.0.classes.is_empty()
    }

    fn shard_rows<'py>(
        &self,
        py: Python<'py>,
        images: ArrowColumn,
        rows: usize,
        shards: usize,
    ) -> PyResult<Vec<Bound<'py, PyArray1<u64>>>> {
        let images = images.view("the column of images")?;
        let positions = py.detach(|| self.0.shard_rows(&images, rows, shards));
        Ok(positions.into_iter().map(|positions| positions.into_pyarray(py)).collect())
    }
}

/// A key keeps the order of 64-bit integers.
#[pyfunction]
pub fn image_key(id: i64) -> u64 {
    Id::Int(id).key()
}
