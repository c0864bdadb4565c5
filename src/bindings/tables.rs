//! Tables of boxes: CSV files, and the batches that Python decodes from Parquet and dataframes.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator, PyString};

use super::arrow::{Array, ArrowColumn};
use super::dataset::Dataset;
use super::run;
use super::shards::Survey;
use crate::read::ReadOptions;
use crate::read::csv::Blocks;
use crate::read::table::batch::{Column, ColumnBatch};
use crate::read::table::header::Header;
use crate::read::table::{self, RowReader};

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
        describes_images: !header.other_images.is_empty() || header.size.is_some(),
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

impl<'py> TableRows<'py> {
    pub fn feed<'a>(&'a self, name: &'a str, options: &'a ReadOptions) -> PyResult<Feed<'a, 'py>> {
        let header = header_of(name, &self.layout, options)?;
        let reader = RowReader::new(name, &header, options, self.whole.as_ref().map(|whole| &whole.get().0));
        let batches = Batches(self.batches.try_iter()?);
        Ok(Feed { reader, options, batches, header, layout: self.layout.clone(), source: None })
    }

    fn read<'a>(&'a self, name: &'a str, options: &'a ReadOptions) -> PyResult<RowReader<'a>> {
        let mut feed = self.feed(name, options)?;
        super::stream::read_all(self.layout.py(), &mut feed, options)?;
        Ok(feed.reader)
    }
}

fn header_of(name: &str, layout: &Bound<PyAny>, options: &ReadOptions) -> PyResult<Header> {
    let titles: Vec<String> = layout.getattr("titles")?.extract()?;
    run(layout.py(), None, |workers| Header::of_titles(name, &titles, options, workers))
}

struct Batches<'py>(Bound<'py, PyIterator>);

impl Drop for Batches<'_> {
    /// A generator holds a file and a thread, which must not wait for a traceback to be dropped.
    fn drop(&mut self) {
        _ = self.0.call_method0("close");
    }
}

/// Hands a table's batches to the row rules, one at a time.
pub struct Feed<'a, 'py> {
    pub reader: RowReader<'a>,
    options: &'a ReadOptions,
    batches: Batches<'py>,
    /// These three are of the file or frame that the last batch came from.
    header: Header,
    layout: Bound<'py, PyAny>,
    source: Option<String>,
}

impl Feed<'_, '_> {
    /// Adds the next batch to the reader, and returns how many rows it had. None is the end.
    pub fn advance(&mut self) -> PyResult<Option<usize>> {
        let Some(batch) = self.batches.0.next() else { return Ok(None) };
        let batch: RowBatch = batch?.extract()?;
        if self.source.as_ref() != Some(&batch.source) {
            if !batch.layout.is(&self.layout) {
                self.header = header_of(&batch.source, &batch.layout, self.options)?;
                self.layout = batch.layout.clone();
            }
            self.reader.enter(self.source.insert(batch.source.clone()), "row", &self.header)?;
        }
        let Self { reader, header, layout, .. } = self;
        let mut columns: Vec<_> = header.titles.iter().map(|_| Column::default()).collect();
        for (position, column) in &batch.columns {
            columns[*position] = column.view(&batch.source)?;
        }
        let batch = ColumnBatch { numbers: batch.numbers.as_slice()?, ..ColumnBatch::typed(&columns) };
        run(layout.py(), None, |_| reader.add(header, &batch))?;
        layout.py().check_signals()?;
        Ok(Some(batch.numbers.len()))
    }
}

/// `table` is the path of a CSV file, or batches of rows.
#[pyfunction]
pub fn read_table(py: Python, name: &str, table: &Bound<PyAny>, options: ReadOptions) -> PyResult<Dataset> {
    let dataset = if table.is_instance_of::<PyString>() {
        let path: PathBuf = table.extract()?;
        run(py, None, |workers| table::read_csv(Blocks::open(&path)?, &options, workers))?
    } else {
        let rows: TableRows = table.extract()?;
        let reader = rows.read(name, &options)?;
        run(py, None, |workers| reader.finish(workers))?
    };
    Ok(options.amend(dataset)?.into())
}
