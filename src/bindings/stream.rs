//! Updates in bounded memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;

use super::dataset::Dataset;
use super::ledger::Ledger;
use super::tables::{Feed, TableRows};
use super::{InputError, run};
use crate::base::error::{Error, Result};
use crate::base::parallel::{Interrupt, Workers};
use crate::base::progress::{self, Stage};
use crate::dataset::{self, Row, Side};
use crate::ledger::{SortedUpdate, Step, Window, Zip};
use crate::read::ReadOptions;

#[pyclass(frozen, module = "boxscore._core")]
pub struct RowStore(pub Arc<dataset::RowStore>);

#[pymethods]
impl RowStore {
    #[new]
    fn new(budget: usize) -> Self {
        Self(Arc::new(dataset::RowStore::new(budget)))
    }

    fn close(&self) {
        self.0.close();
    }
}

/// An update in which the rows of at least one side wait in a store.
#[pyfunction]
pub fn update_stored(
    py: Python,
    ledger: &Ledger,
    truth: &Dataset,
    predictions: &Dataset,
    threads: Option<usize>,
) -> PyResult<()> {
    let held = ledger.snapshot();
    let batches =
        run(py, threads, |workers| held.match_stored(truth.0.clone(), predictions.0.clone(), workers))?;
    ledger.add(py, batches, threads)
}

/// `SortedTable` in `_io/sorted_tables.py`.
#[derive(FromPyObject)]
struct SortedTable<'py> {
    name: String,
    rows: TableRows<'py>,
    options: ReadOptions,
    count: usize,
}

/// Reads a table a window at a time.
struct Windows<'a, 'py> {
    table: &'a Bound<'py, PyAny>,
    options: &'a ReadOptions,
    /// It is gone once the table has ended or been refused.
    feed: Option<Feed<'a, 'py>>,
    /// Whether a window was refused, which the whole may yet put in other words.
    is_refused: bool,
}

impl<'a, 'py> Windows<'a, 'py> {
    fn new(table: &'a Bound<'py, PyAny>, fields: &'a SortedTable<'py>) -> PyResult<Self> {
        let SortedTable { name, rows, options, .. } = fields;
        Ok(Self { table, options, feed: Some(rows.feed(name, options)?), is_refused: false })
    }

    fn next(&mut self, py: Python, buffer: Vec<Row>) -> PyResult<Option<Window>> {
        let (options, Some(mut feed)) = (self.options, self.feed.take()) else { return Ok(None) };
        feed.reader.builder().reuse(buffer);
        loop {
            if feed.advance()?.is_none() {
                let reader = feed.reader;
                let dataset = run(py, None, |workers| options.clone().amend(reader.finish(workers)?))?;
                return Ok(Some(Window { dataset, open: None }));
            }
            if self.table.getattr("ends_window")?.extract()? {
                break;
            }
        }
        let reader = &mut self.feed.insert(feed).reader;
        run(py, None, |workers| {
            let amended =
                |(dataset, open)| Ok(Window { dataset: options.clone().amend(dataset)?, open: Some(open) });
            let window = reader.cut(workers).and_then(|cut| cut.map(amended).transpose());
            self.is_refused |= matches!(window, Err(Error::Input(_)));
            if self.is_refused { Ok(None) } else { window }
        })
    }

    /// Raises what reading the rest refuses.
    fn drain(&mut self, py: Python) -> PyResult<()> {
        while self.feed.is_some() {
            self.next(py, Vec::new())?;
        }
        Ok(())
    }

    /// Raises the other side's error, unless this side has a fault to report first. A refusal that only a window
    /// showed is left to the general way.
    fn before(&mut self, py: Python, error: PyErr) -> PyResult<()> {
        if !error.is_instance_of::<InputError>(py) {
            return Err(error);
        }
        self.drain(py)?;
        if self.is_refused { Ok(()) } else { Err(error) }
    }
}

/// Matches two tables as they are read, and returns the truth's outline. None says that they must be read in the
/// general way, and leaves the ledger as it was.
#[pyfunction]
pub fn update_sorted<'py>(
    py: Python<'py>,
    ledger: &Ledger,
    truth: &Bound<'py, PyAny>,
    predictions: &Bound<'py, PyAny>,
    threads: Option<usize>,
) -> PyResult<Option<Dataset>> {
    let held = ledger.snapshot();
    let fields: [SortedTable; 2] = [truth.extract()?, predictions.extract()?];
    progress::begin(Stage::Matched, fields[1].count);
    let (mut zip, mut update) = (Zip::default(), SortedUpdate::new(&held, fields[1].count));
    let (mut truth, mut predictions) =
        (Windows::new(truth, &fields[0])?, Windows::new(predictions, &fields[1])?);
    let mut step = |truth: &mut Windows, predictions: &mut Windows| {
        zip.step(|side, buffer| match side {
            Side::Truth => truth.next(py, buffer),
            Side::Predictions => {
                predictions.next(py, buffer).or_else(|error| truth.before(py, error).map(|()| None))
            }
        })
    };
    let mut next = step(&mut truth, &mut predictions)?;
    while let Step::Match(part) = next {
        next =
            beside(py, threads, |workers| update.add(part, workers), || step(&mut truth, &mut predictions))?;
    }
    if let Step::Stop = next {
        if truth.is_refused || predictions.is_refused {
            truth.drain(py)?;
            predictions.drain(py).or_else(|error| truth.before(py, error))?;
        }
        return Ok(None);
    }
    let Some((batches, truth)) = run(py, threads, |workers| update.finish(zip, workers))? else {
        return Ok(None);
    };
    ledger.add(py, batches, threads)?;
    Ok(Some(Dataset(truth)))
}

/// Reads a whole table. Given a store, one chunk of rows goes there while the next is read.
pub fn read_all(py: Python, feed: &mut Feed, options: &ReadOptions) -> PyResult<()> {
    let fill = |feed: &mut Feed| {
        while feed.advance()?.is_some() {
            if let Some(store) = feed.reader.builder().full(options.store.as_ref()) {
                return Ok(Some(store));
            }
        }
        PyResult::Ok(None)
    };
    let mut full = fill(feed)?;
    while let Some(store) = full {
        let mut aside = feed.reader.builder().hand_over(store)?;
        full = beside(py, options.threads, |_| aside.pack(), || fill(feed))?;
        feed.reader.builder().take_back(aside);
    }
    Ok(())
}

/// Does `work` on other threads, if any are allowed, while this one does what needs Python.
fn beside<T>(
    py: Python,
    threads: Option<usize>,
    work: impl FnOnce(Workers) -> Result<()> + Send,
    here: impl FnOnce() -> PyResult<T>,
) -> PyResult<T> {
    let threads = run(py, threads, |workers| Ok(workers.threads()))?;
    if threads == 1 {
        return run(py, Some(1), work).and_then(|()| here());
    }
    let (is_stopped, (sender, receiver)) = (&AtomicBool::new(false), channel());
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, move || {
            _ = sender
                .send(work(Workers::new(Some(threads), Some(&Interrupt::new(&|| is_stopped.load(Relaxed))))));
        })?;
        let wait = move |workers: Workers| loop {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Err(RecvTimeoutError::Timeout) => workers.check()?,
                // If the thread has panicked, so will the scope.
                done => return done.unwrap_or(Err(Error::Interrupted)),
            }
        };
        let outcome = here().and_then(|value| run(py, None, wait).map(|()| value));
        is_stopped.store(true, Relaxed);
        outcome
    })
}
