//! Evaluation in parts and pieces, for input too large to hold at once.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::dataset::Dataset;
use super::ledger::{Ledger, Ranking};
use super::run;
use super::sweep::Sweep;
use crate::base::id::Id;
use crate::curves::average_precision::Hits;
use crate::curves::sweep;
use crate::ledger::{self, Route, Stream, Tally};
use crate::ranking::printed::{self, Knot};
use crate::ranking::{self, Stretch};

type Column<'py, T> = Bound<'py, PyArray1<T>>;

/// `read((low, high))` gives the predictions of the images whose keys lie in that closed range.
#[pyfunction]
fn update_in_parts(
    ledger: &Ledger,
    truth: &Dataset,
    outline: &Dataset,
    parts: usize,
    read: &Bound<PyAny>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (py, held) = (read.py(), ledger.snapshot());
    let mut stream =
        run(py, threads, |workers| Stream::new(&held, truth.0.clone(), outline.0.clone(), workers))?;
    let cuts = stream.cuts(parts.max(1));
    for (&low, high) in cuts.iter().zip(cuts[1..].iter().map(|next| next - 1).chain([u64::MAX])) {
        let part = read.call1(((low, high),))?.cast_into::<Dataset>()?;
        let part = &part.get().0;
        run(py, threads, |workers| stream.add(part, workers))?;
    }
    let batches = run(py, threads, |workers| stream.finish(workers))?;
    Ok(ledger.lock().extend(&batches)?)
}

#[derive(IntoPyObject)]
struct Census {
    images: usize,
    sized: bool,
    /// Label, name, counted truths in each area range, and predictions.
    classes: Vec<(Id, Option<String>, Vec<u64>, usize)>,
    frequencies: Vec<(Id, &'static str)>,
    warnings: Vec<(String, u64, String)>,
    score_range: (f64, f64),
    sample: Vec<(Id, f64)>,
    matches: Vec<(Id, f64)>,
}

#[pyclass(frozen, module = "boxscore._core")]
struct Dealer(ledger::Dealer);

#[pymethods]
impl Dealer {
    #[new]
    fn new(ledger: &Ledger) -> PyResult<Self> {
        Ok(Self(ledger::Dealer::new(ledger.snapshot())?))
    }

    /// With samples of about `count` predictions, and of as many matches.
    fn census(&self, py: Python, count: usize) -> PyResult<Census> {
        let (dealer, ledger) = (&self.0, &self.0.ledger);
        let row = |own: Tally| (own.class.label, own.class.name, own.positives, own.predictions);
        run(py, None, |workers| {
            Ok(Census {
                images: ledger.images(),
                sized: ledger.batches.iter().all(|batch| batch.sized),
                classes: dealer.tallies().into_iter().map(row).collect(),
                frequencies: ledger::frequencies(&ledger.batches),
                warnings: ledger
                    .warnings()
                    .into_iter()
                    .map(|own| (own.code, own.count, own.message))
                    .collect(),
                score_range: workers.check().map(|()| dealer.score_range())?,
                sample: workers.check().map(|()| dealer.sample(count, false))?,
                matches: workers.check().map(|()| dealer.sample(count, true))?,
            })
        })
    }

    /// A route is a label, its first piece and its cuts.
    fn deal(
        &self,
        py: Python,
        routes: Vec<(Id, usize, Vec<f64>)>,
        only: Option<usize>,
    ) -> PyResult<Vec<(usize, Ledger)>> {
        let routes = routes.into_iter().map(|(label, first, cuts)| (label, Route { first, cuts })).collect();
        let pieces = run(py, None, |workers| self.0.deal(&routes, only, workers))?;
        Ok(pieces.into_iter().map(|(number, piece)| (number, piece.into())).collect())
    }
}

#[pyfunction]
fn stretches<'py>(
    py: Python<'py>,
    ranking: &Ranking,
    cap: Option<u32>,
) -> PyResult<Vec<Vec<Stretch<Column<'py, u32>>>>> {
    let classes =
        run(py, ranking.threads, |workers| ranking.ranking.stretches(cap.unwrap_or(u32::MAX), workers))?;
    let convert = |(positions, counted): Stretch<Vec<u32>>| (positions.into_pyarray(py), counted);
    Ok(classes.into_iter().map(|lanes| lanes.into_iter().map(convert).collect()).collect())
}

type Lane<'py> = Vec<Stretch<PyReadonlyArray1<'py, u32>>>;

fn read_lane<R: Send>(
    py: Python,
    lane: Lane,
    positives: u64,
    read: impl Fn(Hits) -> R + Send + Sync,
) -> PyResult<R> {
    let slices = lane.iter().map(|(positions, counted)| Ok((positions.as_slice()?, *counted)));
    let slices = slices.collect::<PyResult<Vec<_>>>()?;
    run(py, None, |_| ranking::read_lane(&slices, positives, &read))
}

/// AP and recall.
#[pyfunction]
fn integrate(py: Python, stretches: Lane, positives: u64, method: &str) -> PyResult<(f64, f64)> {
    let method = method.parse()?;
    read_lane(py, stretches, positives, |hits| {
        (hits.average_precision(method), hits.positions.len() as f64 / positives as f64)
    })
}

/// The line that encloses a lane's AP: recall and precision in turn.
#[pyfunction]
fn pr_line<'py>(
    py: Python<'py>,
    stretches: Lane,
    positives: u64,
    method: &str,
) -> PyResult<Column<'py, f64>> {
    let method = method.parse()?;
    Ok(read_lane(py, stretches, positives, |hits| hits.line(method))?.into_flattened().into_pyarray(py))
}

/// For each class, the confidences of a thinned sweep, and the hits and false alarms that each adds.
#[pyfunction]
fn thinned_steps<'py>(
    py: Python<'py>,
    ranking: &Ranking,
    threshold: usize,
    grid: Vec<f64>,
    exact: [f64; 2],
) -> PyResult<Vec<[Column<'py, f64>; 3]>> {
    let sweeps =
        run(py, ranking.threads, |workers| ranking.ranking.thinned_sweeps(threshold, &grid, exact, workers))?;
    let added =
        |sums: &[f64]| sums.iter().zip([0.0].iter().chain(sums)).map(|(now, then)| now - then).collect();
    let steps = |sweep: sweep::Sweep| {
        let (tp, fp) = (added(&sweep.tp), added(&sweep.fp));
        [sweep.confidence, tp, fp].map(|column| column.into_pyarray(py))
    };
    Ok(sweeps.into_iter().map(steps).collect())
}

/// `steps` are rows of confidence, hits and false alarms, by falling confidence.
#[pyfunction]
fn sweep_of_steps(steps: PyReadonlyArray1<f64>, positives: f64) -> PyResult<Sweep> {
    let steps = steps.as_slice()?.as_chunks::<3>().0.iter().map(|&step| step.into());
    Ok(Sweep(sweep::Sweep::from_sorted(steps, positives)))
}

/// For each class, the knots that YOLO's printed point depends on. `above` are the hits and the counted
/// predictions in the pieces before.
#[pyfunction]
fn knots(py: Python, ranking: &Ranking, threshold: usize, above: Vec<(u64, u64)>) -> Vec<Vec<Knot>> {
    py.detach(|| ranking.ranking.knots(threshold, &above))
}

/// From each class's knots and positives.
#[pyfunction]
fn printed_from_knots(classes: Vec<(Vec<Knot>, u64)>, smooth: bool) -> (f64, Vec<[f64; 3]>) {
    let curve = |(knots, positives): (Vec<Knot>, u64)| {
        (positives > 0).then(|| printed::through(knots.into_iter(), positives as f64))
    };
    let printed = ranking::Printed::new(&classes.into_iter().map(curve).collect::<Vec<_>>(), smooth);
    (printed.confidence, printed.classes)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Dealer>()?;
    module.add_function(wrap_pyfunction!(integrate, module)?)?;
    module.add_function(wrap_pyfunction!(knots, module)?)?;
    module.add_function(wrap_pyfunction!(pr_line, module)?)?;
    module.add_function(wrap_pyfunction!(printed_from_knots, module)?)?;
    module.add_function(wrap_pyfunction!(stretches, module)?)?;
    module.add_function(wrap_pyfunction!(sweep_of_steps, module)?)?;
    module.add_function(wrap_pyfunction!(thinned_steps, module)?)?;
    module.add_function(wrap_pyfunction!(update_in_parts, module)?)
}
