//! The steps of ranking in partitions, for a cluster to run. What passes between them is opaque bytes.

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::analysis::Dict;
use super::dataset::Dataset;
use super::ledger::Ledger;
use super::protocol::Rules;
use super::run;
use super::state::{self, dump};
use super::summary::Summary;
use crate::ranking::partition::{Partitioner, ShardSample};
use crate::ranking::reduce::{self, Focus};
use crate::ranking::{self, SummaryOptions};
use crate::state::Encoded;

type Bytes<'py> = Bound<'py, PyBytes>;

/// A worker's tasks run side by side, so each gets one thread.
const ONE_THREAD: Option<usize> = Some(1);

fn load_each<T: Encoded>(py: Python, values: &[Bytes]) -> PyResult<Vec<T>> {
    values.iter().map(|bytes| state::load(py, bytes.as_bytes())).collect()
}

fn load_flat<T: Encoded>(py: Python, lists: &[Bytes]) -> PyResult<Vec<T>>
where
    Vec<T>: Encoded,
{
    Ok(load_each::<Vec<T>>(py, lists)?.into_iter().flatten().collect())
}

#[pyfunction]
pub fn sample_shard<'py>(
    py: Python<'py>,
    ledger: &Ledger,
    truth: &Dataset,
    predictions: &Dataset,
    shards: usize,
) -> PyResult<Bytes<'py>> {
    let (ledger, sides) = (ledger.snapshot(), [&*truth.0, &*predictions.0]);
    dump(py, &run(py, ONE_THREAD, |workers| ShardSample::new(&ledger, sides, shards, workers))?)
}

#[pyclass(frozen, module = "boxscore._core")]
pub struct PartitionPlan(ranking::PartitionPlan);

#[pymethods]
impl PartitionPlan {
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
        rules: Rules,
        options: SummaryOptions,
        samples: Vec<Bytes>,
        tasks: usize,
    ) -> PyResult<Self> {
        let (protocol, samples) = (rules.protocol()?, load_each(py, &samples)?);
        Ok(Self(ranking::PartitionPlan::for_cluster(&protocol, options, samples, tasks)?))
    }

    fn partition(&self, py: Python, ledger: &Ledger) -> PyResult<Vec<(usize, Ledger)>> {
        let ledger = ledger.snapshot();
        let parts =
            run(py, ONE_THREAD, |workers| Partitioner::new(&ledger)?.partition(&self.0, None, workers))?;
        Ok(parts.into_iter().map(|(number, part)| (number, part.into())).collect())
    }

    /// The first pass. Each stretch is paired with its cell, by which `integrate` needs them grouped.
    fn read<'py>(&self, py: Python<'py>, number: usize, partition: &Ledger) -> PyResult<Dict<'py>> {
        let partition = partition.snapshot();
        let (pass, stretches) = run(py, ONE_THREAD, |workers| self.0.read(number, &partition, workers))?;
        let stretches = stretches.into_iter().map(|stretch| Ok((stretch.cell, dump(py, &stretch)?)));
        dict! { py; first_pass: dump(py, &pass)?, stretches: stretches.collect::<PyResult<Vec<_>>>()? }
    }

    fn integrate<'py>(&self, py: Python<'py>, stretches: Vec<Bytes>) -> PyResult<Bytes<'py>> {
        let stretches = load_each(py, &stretches)?;
        dump(py, &run(py, ONE_THREAD, |workers| self.0.integrate(stretches, workers))?)
    }

    fn reread<'py>(
        &self,
        py: Python<'py>,
        focus: &[u8],
        number: usize,
        partition: &Ledger,
    ) -> PyResult<Bytes<'py>> {
        let (focus, partition): (Focus, _) = (state::load(py, focus)?, partition.snapshot());
        dump(py, &run(py, ONE_THREAD, |workers| self.0.reread(number, &partition, &focus, workers))?)
    }
}

#[pyclass(frozen, module = "boxscore._core")]
pub struct Reducer(reduce::Reducer);

#[pymethods]
impl Reducer {
    #[new]
    fn new(py: Python, plan: &PartitionPlan, passes: Vec<Bytes>, scores: Vec<Bytes>) -> PyResult<Self> {
        Ok(Self(reduce::Reducer::new(plan.0.clone(), load_each(py, &passes)?, load_flat(py, &scores)?)))
    }

    #[getter]
    fn focus<'py>(&self, py: Python<'py>) -> PyResult<Bytes<'py>> {
        dump(py, &self.0.focus)
    }

    fn finish(&self, py: Python, passes: Vec<Bytes>) -> PyResult<Summary> {
        let passes = load_flat(py, &passes)?;
        let summary = run(py, None, |workers| self.0.clone().finish(passes, workers))?;
        Ok(Summary { summary, threads: None })
    }
}
