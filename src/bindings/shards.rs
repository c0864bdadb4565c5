//! The steps by which a cluster surveys two tables, cuts them into shards of images, and matches those.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arrow::ArrowColumn;
use super::dataset::Dataset;
use super::ledger::Ledger;
use super::tables::TableRows;
use super::{run, state};
use crate::read::{ReadOptions, table};
use crate::{join, ledger};

/// A worker's tasks run side by side, so each gets one thread.
const ONE_THREAD: Option<usize> = Some(1);

#[pyclass(frozen, module = "boxscore._core")]
pub struct Survey(pub table::Survey);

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
    fn of(
        py: Python,
        name: &str,
        rows: TableRows,
        options: ReadOptions,
        with_images: bool,
    ) -> PyResult<Self> {
        let mut feed = rows.feed(name, &options)?;
        while feed.advance()?.is_some() {
            feed.reader.forget_rows();
        }
        let reader = feed.reader;
        Ok(Self(py.detach(move || reader.survey(with_images))))
    }

    /// Also keeps the rows, which are read as if the rest of their table were like them.
    #[staticmethod]
    fn with_rows(py: Python, name: &str, rows: TableRows, options: ReadOptions) -> PyResult<(Self, Dataset)> {
        let (survey, dataset) = {
            let mut feed = rows.feed(name, &options)?;
            while feed.advance()?.is_some() {}
            let reader = feed.reader;
            run(py, ONE_THREAD, |workers| reader.finish_chunk(workers))?
        };
        Ok((Self(survey), options.amend(dataset)?.into()))
    }

    /// `parts` are in input order.
    #[staticmethod]
    fn merged(py: Python, parts: Vec<Py<Self>>) -> Self {
        Self(py.detach(|| table::Survey::merged(parts.iter().map(|part| &part.get().0))))
    }

    /// Refuses a whole table as reading it at once would.
    fn check(&self, name: &str, options: ReadOptions) -> PyResult<()> {
        Ok(self.0.check(name, options.side, options.split.as_deref())?)
    }

    fn for_shards(&self) -> Self {
        Self(self.0.for_shards())
    }

    #[getter]
    fn rows(&self) -> u64 {
        self.0.rows
    }

    #[getter]
    fn has_boxes(&self) -> bool {
        !self.0.classes.is_empty()
    }

    #[getter]
    fn has_names(&self) -> bool {
        self.0.has_names
    }
}

/// The two fields of [`join::Grouped`].
type Grouped<'py> = (Option<Bound<'py, PyArray1<u32>>>, Vec<(usize, usize)>);

#[pyclass(frozen, module = "boxscore._core")]
pub struct ShardPlan(join::ShardPlan);

#[pymethods]
impl ShardPlan {
    #[new]
    fn new(py: Python, bytes: &[u8]) -> PyResult<Self> {
        state::load(py, bytes).map(Self)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<state::Pickle<'py>> {
        state::pickle::<Self>(py, &self.0)
    }

    #[staticmethod]
    fn of(py: Python, surveys: [Py<Survey>; 2], outline: &Dataset, rows: f64) -> PyResult<Self> {
        let surveys = surveys.each_ref().map(|survey| &survey.get().0);
        run(py, None, |workers| join::ShardPlan::new(surveys, &outline.0, rows, workers)).map(Self)
    }

    #[staticmethod]
    fn at(cuts: Vec<i64>) -> Self {
        Self(join::ShardPlan::at(&cuts))
    }

    fn group<'py>(
        &self,
        py: Python<'py>,
        side: &str,
        images: Vec<(ArrowColumn, usize)>,
    ) -> PyResult<Grouped<'py>> {
        let views = images.iter().map(|(images, rows)| Ok((images.view("the column of images")?, *rows)));
        let (side, views) = (side.parse()?, views.collect::<PyResult<Vec<_>>>()?);
        let join::Grouped { order, counts } = py.detach(|| self.0.group(side, &views));
        Ok((order.map(|order| order.into_pyarray(py)), counts))
    }

    /// Adds a shard's truth and predictions to `ledger`.
    #[pyo3(name = "match")]
    fn matched(
        &self,
        py: Python,
        shard: usize,
        ledger: &Ledger,
        sides: [Py<Dataset>; 2],
    ) -> PyResult<ShardFindings> {
        let (rules, [truth, predictions]) = (ledger.snapshot(), sides.map(|side| side.get().0.clone()));
        let (batch, findings) = run(py, ONE_THREAD, |workers| {
            ledger::ShardFindings::matched(&rules, (&self.0, shard), truth, &predictions, workers)
        })?;
        ledger.add(py, Vec::from_iter(batch.map(Into::into)), ONE_THREAD)?;
        Ok(ShardFindings(findings))
    }
}

#[pyclass(frozen, module = "boxscore._core")]
pub struct ShardFindings(ledger::ShardFindings);

#[pymethods]
impl ShardFindings {
    #[new]
    fn new(py: Python, bytes: &[u8]) -> PyResult<Self> {
        state::load(py, bytes).map(Self)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<state::Pickle<'py>> {
        state::pickle::<Self>(py, &self.0)
    }

    #[getter]
    fn predictions(&self) -> usize {
        self.0.predictions
    }
}

/// Gives `ledger` the warnings of the whole input, or refuses that. `sides` have no rows.
#[pyfunction]
pub fn conclude_shards(
    py: Python,
    ledger: &Ledger,
    shards: Vec<Py<ShardFindings>>,
    sides: [Py<Dataset>; 2],
    surveys: [Py<Survey>; 2],
) -> PyResult<()> {
    let (rules, shards) = (ledger.snapshot(), Vec::from_iter(shards.iter().map(|shard| &shard.get().0)));
    let (sides, surveys) =
        (sides.map(|side| side.get().0.clone()), surveys.each_ref().map(|each| &each.get().0));
    let batch =
        run(py, None, |workers| ledger::ShardFindings::concluded(&rules, &shards, sides, surveys, workers))?;
    ledger.add(py, vec![batch.into()], None)
}

#[pyfunction]
pub fn is_read_alike(
    ledger: &Ledger,
    truth: &Dataset,
    surveys: [Py<Survey>; 2],
    predictions: [Py<Dataset>; 2],
) -> PyResult<bool> {
    let pairs = [0, 1].map(|at| (&surveys[at].get().0, &*predictions[at].get().0));
    Ok(join::is_read_alike(&truth.0, pairs, &ledger.lock().options)?)
}

/// Dask sends an array as it lies, where it would copy a pickle's bytes twice more.
#[pyfunction]
pub fn pack_ledger<'py>(py: Python<'py>, ledger: &Ledger) -> PyResult<Bound<'py, PyArray1<u8>>> {
    let (ledger, mut bytes) = (ledger.snapshot(), Vec::new());
    run(py, ONE_THREAD, |workers| crate::state::write(&ledger, &mut bytes, workers))??;
    Ok(bytes.into_pyarray(py))
}

#[pyfunction]
pub fn unpack_ledger(py: Python, packed: PyReadonlyArray1<u8>) -> PyResult<Ledger> {
    state::load::<ledger::Ledger>(py, packed.as_slice()?).map(Ledger::from)
}

/// Continues a CRC-32 over the columns' contents.
#[pyfunction]
pub fn checksum(columns: Vec<ArrowColumn>, start: u32) -> PyResult<u32> {
    let mut sum = flate2::Crc::new();
    sum.update(&start.to_le_bytes());
    for column in &columns {
        column.each_buffer(&mut |bytes| sum.update(bytes))?;
    }
    Ok(sum.sum())
}
