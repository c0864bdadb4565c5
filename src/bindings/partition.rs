//! The steps of ranking in partitions, for a cluster to run. What passes between them is opaque bytes.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::ledger::Ledger;
use super::protocol::Rules;
use super::run;
use super::state::{self, dump, load};
use super::summary::Summary;
use crate::ranking::SummaryOptions;
use crate::ranking::partition::cluster::{ClusterPlan, Sample};
use crate::ranking::partition::reduce;
use crate::ranking::partition::stretch::{ClassScores, Ranked, Totals};
use crate::state::Encoded;

type Bytes<'py> = Bound<'py, PyBytes>;

/// A worker's tasks run side by side, so each gets one thread.
const ONE_THREAD: Option<usize> = Some(1);

fn load_each<T: Encoded>(py: Python, values: &[Bytes]) -> PyResult<Vec<T>> {
    values.iter().map(|bytes| load(py, bytes.as_bytes())).collect()
}

#[pyfunction]
pub fn sample_shard<'py>(py: Python<'py>, size: usize, ledger: &Ledger) -> PyResult<Bytes<'py>> {
    let ledger = ledger.snapshot();
    dump(py, &run(py, ONE_THREAD, |workers| Sample::new(&ledger, size, workers))?)
}

#[pyfunction]
pub fn merge_samples<'py>(py: Python<'py>, samples: Vec<Bytes>) -> PyResult<Bytes<'py>> {
    dump(py, &Sample::merged(load_each(py, &samples)?))
}

#[pyclass(frozen, module = "boxscore._core")]
pub struct PartitionPlan(ClusterPlan);

#[pymethods]
impl PartitionPlan {
    #[new]
    fn new(py: Python, bytes: &[u8]) -> PyResult<Self> {
        load(py, bytes).map(Self)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<state::Pickle<'py>> {
        state::pickle::<Self>(py, &self.0)
    }

    #[staticmethod]
    fn of(py: Python, rules: Rules, options: SummaryOptions, sample: &[u8], tasks: usize) -> PyResult<Self> {
        Ok(Self(ClusterPlan::new(rules.protocol()?, options, load(py, sample)?, tasks)))
    }

    #[getter]
    fn partitions(&self) -> usize {
        self.0.plan.starts.len()
    }

    /// A shard's part of each partition.
    fn deal<'py>(&self, py: Python<'py>, ledger: &Ledger) -> PyResult<Vec<Bytes<'py>>> {
        let ledger = ledger.snapshot();
        let parts = run(py, ONE_THREAD, |workers| self.0.deal(&ledger, workers))?;
        parts.into_iter().map(|part| dump(py, &part)).collect()
    }

    /// What [`Reducer::add_ranked`] takes, and the stretch if the partition leaves one.
    fn rank<'py>(
        &self,
        py: Python<'py>,
        partition: usize,
        parts: Vec<Bytes>,
    ) -> PyResult<(Bytes<'py>, Option<Bytes<'py>>)> {
        let parts = load_each(py, &parts)?;
        let (classes, stretch) = match run(py, ONE_THREAD, |workers| self.0.rank(partition, parts, workers))?
        {
            Ranked::Whole(classes) => (classes, None),
            Ranked::Cut(stretch) => (Vec::new(), stretch),
        };
        let totals = stretch.as_ref().map(|stretch| (stretch.class, stretch.totals.clone()));
        Ok((dump(py, &(classes, totals))?, stretch.map(|stretch| dump(py, &stretch)).transpose()?))
    }

    fn piece<'py>(&self, py: Python<'py>, above: &[u8], stretch: &[u8]) -> PyResult<Bytes<'py>> {
        let (above, stretch) = (load(py, above)?, load(py, stretch)?);
        dump(py, &py.detach(|| self.0.plan.piece(&stretch, &above)))
    }
}

/// It takes what the partitions leave in their order, and then their pieces in that order.
#[pyclass(module = "boxscore._core")]
pub struct Reducer {
    plan: Py<PartitionPlan>,
    reducer: Option<reduce::Reducer>,
}

fn unfinished<T>(reducer: Option<T>) -> PyResult<T> {
    reducer.ok_or_else(|| PyValueError::new_err("the reducer has finished"))
}

#[pymethods]
impl Reducer {
    #[new]
    fn new(plan: Py<PartitionPlan>) -> Self {
        Self { reducer: Some(reduce::Reducer::new(&plan.get().0.plan)), plan }
    }

    /// Returns the totals above the partition's stretch, if it has one.
    fn add_ranked<'py>(&mut self, py: Python<'py>, ranked: &[u8]) -> PyResult<Option<Bytes<'py>>> {
        let (classes, totals): (Vec<ClassScores>, Option<(usize, Totals)>) = load(py, ranked)?;
        let reducer = unfinished(self.reducer.as_mut())?;
        classes.into_iter().for_each(|class| reducer.add_class(&self.plan.get().0.plan, class));
        totals.map(|(class, totals)| dump(py, &reducer.above(class, &totals)?)).transpose()
    }

    fn add_piece(&mut self, py: Python, piece: &[u8]) -> PyResult<()> {
        let (plan, piece) = (&self.plan.get().0.plan, load(py, piece)?);
        let reducer = unfinished(self.reducer.as_mut())?;
        run(py, None, |workers| reducer.add_piece(plan, piece, workers))
    }

    fn finish(&mut self, py: Python) -> PyResult<Summary> {
        let (plan, reducer) = (self.plan.get().0.plan.clone(), unfinished(self.reducer.take())?);
        Ok(Summary { summary: run(py, None, |workers| reducer.finish(plan, workers))?, threads: None })
    }
}
