//! The ledger that an evaluator fills.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::dataset::Dataset;
use super::protocol::Rules;
use super::{run, state};
use crate::base::parallel::Workers;
use crate::dataset::Class;
use crate::join::Options;
use crate::ledger::{self, Batch, Repeat, Waiting};

/// The lock is held only while batches are added or shared, not while boxes are matched, so several
/// threads may update one evaluator.
#[pyclass(frozen, module = "boxscore._core")]
pub struct Ledger(Mutex<ledger::Ledger>);

impl From<ledger::Ledger> for Ledger {
    fn from(ledger: ledger::Ledger) -> Self {
        Self(Mutex::new(ledger))
    }
}

impl Ledger {
    /// The ledger with every batch matched. After [`Self::settle`] there is next to nothing left to match.
    pub fn lock(&self) -> MutexGuard<'_, ledger::Ledger> {
        let mut ledger = self.unsettled();
        if !ledger.waiting.is_empty() {
            let waiting = ledger.waiting.clone();
            let matched = waiting.matched(&ledger.protocol, Workers::new(Some(1), None));
            ledger.settle(waiting, matched.expect("batches that wait cannot be refused"));
        }
        ledger
    }

    fn unsettled(&self) -> MutexGuard<'_, ledger::Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Matches the batches that wait, on every thread and outside the lock.
    fn settle(&self, py: Python, threads: Option<usize>) -> PyResult<()> {
        let (waiting, protocol) = match &*self.unsettled() {
            ledger if ledger.waiting.is_empty() => return Ok(()),
            ledger => (ledger.waiting.clone(), ledger.protocol.clone()),
        };
        let matched = run(py, threads, |workers| waiting.matched(&protocol, workers))?;
        self.unsettled().settle(waiting, matched);
        Ok(())
    }

    pub fn snapshot(&self) -> ledger::Ledger {
        self.lock().clone()
    }

    /// Adds all of one update's batches, or none.
    pub fn add(&self, py: Python, mut batches: Vec<Arc<Batch>>, threads: Option<usize>) -> PyResult<()> {
        if let Some(batch) = batches.first_mut().and_then(Arc::get_mut) {
            batch.share_lists(self.lock().batches.last().map(|last| &**last));
        }
        self.make_room(py, &mut [&mut batches], threads)?;
        Ok(self.lock().extend(&batches)?)
    }

    /// Spills what must go before the ledger takes the `incoming` lists, which may be those too.
    fn make_room(
        &self,
        py: Python,
        incoming: &mut [&mut Vec<Arc<Batch>>],
        threads: Option<usize>,
    ) -> PyResult<()> {
        let excess = self.lock().excess(incoming.iter().flat_map(|batches| batches.iter()));
        if let Some(excess) = excess {
            let excess = run(py, threads, |workers| excess.spill(incoming, workers))?;
            self.lock().relieve(excess);
        }
        Ok(())
    }
}

/// A `share` is how many bytes of pages a ledger may hold before it spills.
#[pymethods]
impl Ledger {
    #[new]
    #[pyo3(signature = (bytes, share=None))]
    fn new(py: Python, bytes: &[u8], share: Option<usize>) -> PyResult<Self> {
        let mut ledger: ledger::Ledger = state::load_within(py, bytes, share)?;
        ledger.set_share(share);
        Ok(ledger.into())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let ledger = self.snapshot();
        (py.get_type::<Self>(), (state::dump(py, &ledger)?, ledger.share())).into_pyobject(py)
    }

    #[staticmethod]
    fn empty(rules: Rules, classes: Vec<Class>, drop_invalid: bool, partial: bool) -> PyResult<Self> {
        let options = Options { classes, drop_invalid, partial, default_protocol: rules.default_protocol };
        Ok(ledger::Ledger::new(rules.protocol()?, options).into())
    }

    fn set_share(&self, share: Option<usize>) {
        self.lock().set_share(share);
    }

    #[pyo3(signature = (threads=None))]
    fn copy(&self, py: Python, threads: Option<usize>) -> PyResult<Self> {
        self.settle(py, threads).map(|()| self.snapshot().into())
    }

    /// Tells a Dask worker when to spill to disk. It leaves out the boxes, which a cluster does not keep.
    fn __sizeof__(&self) -> usize {
        let bytes = |batch: &Arc<Batch>| {
            batch.held_bytes() + size_of_val(&batch.ids[..]) + size_of_val(&batch.checksums[..])
        };
        self.lock().batches.iter().map(bytes).sum()
    }

    #[getter]
    fn geometry(&self) -> &'static str {
        self.unsettled().protocol.view.geometry.name()
    }

    #[getter]
    fn sigmas(&self) -> Vec<f64> {
        self.lock().sigmas().to_vec()
    }

    #[getter]
    fn batches(&self) -> usize {
        self.lock().batches.len()
    }

    #[getter]
    fn updates(&self) -> usize {
        self.lock().updates()
    }

    fn undo(&self, updates: usize) {
        self.lock().undo(updates);
    }

    #[getter]
    fn is_spilled(&self) -> bool {
        self.lock().is_spilled()
    }

    #[getter]
    fn has_truth(&self) -> bool {
        self.lock().batches.iter().any(|batch| batch.truths() > 0)
    }

    #[getter]
    fn has_predictions(&self) -> bool {
        self.lock().batches.iter().any(|batch| batch.predictions() > 0)
    }

    #[getter]
    fn has_boxes(&self) -> bool {
        self.lock().has_boxes()
    }

    #[getter]
    fn sources(&self) -> Vec<String> {
        self.lock().sources().collect::<BTreeSet<_>>().into_iter().map(String::from).collect()
    }

    #[getter]
    fn files(&self) -> Vec<String> {
        self.lock().files().map(String::from).collect()
    }

    #[getter]
    fn messages(&self) -> Vec<String> {
        self.lock().messages().map(String::from).collect()
    }

    fn update(
        &self,
        py: Python,
        truth: &Dataset,
        predictions: &Dataset,
        threads: Option<usize>,
        keep_boxes: bool,
    ) -> PyResult<()> {
        let (protocol, options, is_full) = {
            let ledger = self.unsettled();
            (ledger.protocol.clone(), ledger.options.clone(), ledger.waiting.is_full())
        };
        if is_full {
            self.settle(py, threads)?;
        }
        let (batch, waits) = run(py, threads, |workers| {
            let joined = Batch::join(truth.0.clone(), predictions.0.clone(), &protocol, &options, workers)?;
            let waits = keep_boxes && options.partial && Waiting::admits(&joined.0, &protocol);
            let batch = if waits { Batch::unmatched } else { Batch::of_joined }(joined, &protocol, workers)?;
            Ok((batch.sealed(options.partial, keep_boxes), waits))
        })?;
        if waits {
            Ok(self.unsettled().add_unmatched(batch)?)
        } else {
            self.add(py, vec![Arc::new(batch)], threads)
        }
    }

    /// `padded` says that a sampler may have given one image to several of the ledgers.
    #[pyo3(signature = (others, padded, threads=None))]
    fn merge(
        &self,
        py: Python,
        others: Vec<Bound<Self>>,
        padded: bool,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let mut others: Vec<_> = others.iter().map(|other| other.get().snapshot()).collect();
        self.make_room(py, &mut Vec::from_iter(others.iter_mut().map(|other| &mut other.batches)), threads)?;
        Ok(self.lock().merge(&others, if padded { Repeat::SameTruth } else { Repeat::Identical })?)
    }
}
