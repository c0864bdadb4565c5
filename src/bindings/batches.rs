//! Tables of boxes: CSV files, and the batches that Python decodes from Parquet and dataframes.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

use super::dataset::Dataset;
use super::{run, state};
use crate::base::error::Result;
use crate::base::id::{Id, Interner};
use crate::dataset::{Checks, Side};
use crate::geometry::BoxFormat;
use crate::join::shard_key;
use crate::read::csv::Text;
use crate::read::table::batch::{self, Cell, ColumnBatch, Values};
use crate::read::table::header::{self, Header};
use crate::read::table::{self, ReadOptions, RowReader, cells};
use crate::refusal;

type Array<'py, T> = PyReadonlyArray1<'py, T>;
type Roles = Vec<(String, Option<String>)>;

/// What decides the roles of a table's columns.
#[derive(FromPyObject)]
struct Schema {
    /// A line of CSV, so that every kind of table follows the same rules.
    header: String,
    roles: Roles,
    box_format: Option<String>,
}

impl Schema {
    fn open(&self, py: Python, source: &str, side: Side) -> PyResult<Header> {
        let box_format = self.box_format.as_deref().map(str::parse::<BoxFormat>).transpose()?;
        run(py, None, |workers| {
            let text = Text::read(source.into(), self.header.as_bytes(), workers)?;
            Ok(header::open(text, &self.roles, side, box_format)?.1)
        })
    }
}

#[derive(IntoPyObject)]
struct Layout {
    used: Vec<usize>,
    image: usize,
    names_files: bool,
    labelled: bool,
    box_format: &'static str,
}

#[pyfunction]
fn table_layout(py: Python, source: &str, schema: Schema, side: &str) -> PyResult<Layout> {
    let header = schema.open(py, source, side.parse()?)?;
    Ok(Layout {
        used: header.used().collect(),
        image: header.image,
        names_files: !header.other_images.is_empty(),
        labelled: header.columns.label.is_some(),
        box_format: header.columns.box_format.name(),
    })
}

#[derive(FromPyObject)]
enum Buffer<'py> {
    Integers(Array<'py, i64>),
    Doubles(Array<'py, f64>),
    Singles(Array<'py, f32>),
    Text(Array<'py, u8>),
    Items(Vec<Column<'py>>),
}

/// With `offsets`, the values are text or the one column of a list's items. With `codes`, they are the one
/// column of a dictionary.
#[derive(FromPyObject)]
struct Column<'py> {
    values: Buffer<'py>,
    nulls: Option<Array<'py, bool>>,
    offsets: Option<Array<'py, i64>>,
    codes: Option<Array<'py, i64>>,
}

impl Column<'_> {
    fn view(&self, source: &str) -> PyResult<batch::Column<'_>> {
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
        Ok(batch::Column { values, nulls: self.nulls.as_ref().map(Array::as_slice).transpose()? })
    }
}

#[derive(FromPyObject)]
struct Batch<'py> {
    source: String,
    schema: Bound<'py, PyAny>,
    #[pyo3(attribute("aligned_numbers"))]
    numbers: Array<'py, i64>,
    /// Each with its position in the header.
    columns: Vec<(usize, Column<'py>)>,
}

/// As [`ReadOptions`].
#[derive(FromPyObject)]
struct Options {
    split: Option<String>,
    may_be_split: bool,
    images: Option<Vec<Id>>,
    partial: bool,
    whole: Option<Py<Survey>>,
}

impl Options {
    fn view(&self) -> ReadOptions<'_> {
        ReadOptions {
            split: self.split.as_deref(),
            may_be_split: self.may_be_split,
            images: self.images.as_deref(),
            partial: self.partial,
            whole: self.whole.as_ref().map(|whole| &whole.get().0),
        }
    }
}

/// The box format of `checks` counts only if it was `given`.
#[pyfunction]
fn read_table(
    py: Python,
    path: PathBuf,
    roles: Roles,
    checks: Checks,
    given: bool,
    options: Options,
) -> PyResult<Dataset> {
    let (box_format, options) = (given.then_some(checks.box_format), options.view());
    run(py, None, |workers| {
        table::read(Text::open(&path, workers)?, &roles, checks, box_format, options, workers)
    })
    .map(Into::into)
}

/// `schema` is that of the table's first file or frame.
fn read<'a>(
    source: &'a str,
    schema: &Schema,
    checks: Checks,
    batches: &Bound<PyAny>,
    options: &'a Options,
) -> PyResult<RowReader<'a>> {
    let py = batches.py();
    let (mut header, mut current) = (schema.open(py, source, checks.side)?, None);
    let mut reader = RowReader::new(source, &header, checks, options.view());
    for batch in batches.try_iter()? {
        let batch: Batch = batch?.extract()?;
        if current.as_ref() != Some(&batch.source) {
            let next: Schema = batch.schema.extract()?;
            if current.is_some() || next.header != schema.header {
                header = next.open(py, &batch.source, checks.side)?;
            }
            reader.enter(current.insert(batch.source.clone()), "row", &header)?;
        }
        let mut columns: Vec<_> = header.titles.iter().map(|_| batch::Column::default()).collect();
        for (position, column) in &batch.columns {
            columns[*position] = column.view(&batch.source)?;
        }
        let numbers = batch.numbers.as_slice()?;
        // Programs write numbers with a decimal point.
        let is_decimal = |_, mark| Result::Ok(mark == '.');
        run(py, None, |_| reader.add(&header, &ColumnBatch { numbers, columns, is_decimal: &is_decimal }))?;
    }
    Ok(reader)
}

#[pyfunction]
fn from_batches(
    source: &str,
    schema: Schema,
    checks: Checks,
    batches: &Bound<PyAny>,
    options: Options,
) -> PyResult<Dataset> {
    let reader = read(source, &schema, checks, batches, &options)?;
    run(batches.py(), None, |workers| reader.finish(workers)).map(Into::into)
}

#[pyclass(frozen, module = "boxscore._core")]
struct Survey(table::Survey);

#[pymethods]
impl Survey {
    #[new]
    fn new(py: Python, bytes: &[u8]) -> PyResult<Self> {
        state::load(py, bytes).map(Self)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyBytes>,))> {
        Ok((py.get_type::<Self>(), (state::dump(py, &self.0)?,)))
    }

    #[staticmethod]
    fn of(
        source: &str,
        schema: Schema,
        checks: Checks,
        batches: &Bound<PyAny>,
        options: Options,
        with_images: bool,
    ) -> PyResult<Self> {
        Ok(Self(read(source, &schema, checks, batches, &options)?.survey(with_images)))
    }

    /// The survey of a whole table, which is refused as it would be if it were read at once.
    #[staticmethod]
    fn merged(parts: Vec<Py<Self>>, source: &str, side: &str, split: Option<&str>) -> PyResult<Self> {
        let whole = table::Survey::merged(parts.iter().map(|part| &part.get().0));
        whole.check(source, side.parse()?, split)?;
        Ok(Self(whole))
    }

    #[staticmethod]
    fn joined(py: Python, truth: &Self, predictions: &Self, source: &str) -> PyResult<[Self; 2]> {
        Ok(run(py, None, |workers| table::Survey::joined(&truth.0, &predictions.0, source, workers))?
            .map(Self))
    }

    #[getter]
    fn normalized(&self) -> bool {
        self.0.normalized()
    }

    /// The key of each row's image, which is the same in every process, and for every way to name the image.
    fn shard_keys<'py>(
        &self,
        py: Python<'py>,
        images: Column,
        rows: usize,
    ) -> PyResult<Bound<'py, PyArray1<u64>>> {
        let images = images.view("the column of images")?;
        let (mut ids, mut keys, mut previous) = (Interner::default(), Vec::new(), (Cell::Null, 0));
        let key = |row| {
            let cell = images.cell(row);
            // The shard that gets a bad row refuses it.
            if cell != previous.0
                && let Ok(number) = cells::image(cell, &mut ids)
            {
                keys.extend(ids.ids[keys.len()..].iter().map(|id| shard_key(self.0.true_id(id))));
                previous = (cell, keys[number as usize]);
            }
            previous.1
        };
        Ok(py.detach(|| (0..rows).map(key).collect::<Vec<_>>()).into_pyarray(py))
    }
}

/// A key keeps the order of 64-bit integers.
#[pyfunction]
fn image_key(id: i64) -> u64 {
    Id::Int(id).key()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Survey>()?;
    module.add_function(wrap_pyfunction!(from_batches, module)?)?;
    module.add_function(wrap_pyfunction!(image_key, module)?)?;
    module.add_function(wrap_pyfunction!(read_table, module)?)?;
    module.add_function(wrap_pyfunction!(table_layout, module)?)
}
