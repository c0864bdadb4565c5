//! pycocotools' steps for one image and class, on the caller's records as they are at the time of the call.

use std::sync::Arc;

use numpy::ndarray::{Array2, ShapeBuilder};
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyKeyError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList, PyString, PyTuple};

use super::coco_entries::{CocoCell, entry, number};
use crate::base::memory::room;
use crate::base::parallel::Workers;
use crate::compat::coco_cells::{Cell, CellPrediction, CellTruth};
use crate::compat::coco_matching::{Matrix, best};
use crate::compat::coco_shapes::box_iou;
use crate::refusal;

type Record<'py> = Bound<'py, PyAny>;

fn optional<'py>(record: &Record<'py>, key: &Bound<'py, PyString>) -> PyResult<Option<Bound<'py, PyAny>>> {
    match record.cast_exact::<PyDict>() {
        Ok(dict) => dict.get_item(key),
        Err(_) => match record.get_item(key) {
            Err(error) if error.is_instance_of::<PyKeyError>(key.py()) => Ok(None),
            found => found.map(Some),
        },
    }
}

fn listed<'py>(records: &Bound<'py, PyAny>) -> PyResult<Vec<Record<'py>>> {
    match records.cast_exact::<PyList>() {
        Ok(list) => Ok(list.iter().collect()),
        Err(_) => records.try_iter()?.collect(),
    }
}

fn is_crowd(truth: &Record) -> PyResult<bool> {
    optional(truth, intern!(truth.py(), "iscrowd"))?
        .map_or(Ok(false), |flag| Ok(number(&flag)?.trunc() != 0.0))
}

fn warn_of_nan(py: Python) -> PyResult<()> {
    py.import("boxscore.compat.pycocotools._traps")?.call_method0("warn_of_nan").map(drop)
}

/// The results within the cap, by falling score, each with its score. A cap of None is no cap.
fn ranked<'py>(results: &Bound<'py, PyAny>, cap: Option<f64>) -> PyResult<Vec<(Record<'py>, f64)>> {
    let (py, results) = (results.py(), listed(results)?);
    let score = |result: &Record| result.get_item(intern!(py, "score"))?.extract();
    let scores = results.iter().map(score).collect::<PyResult<Vec<f64>>>()?;
    if scores.iter().any(|score| score.is_nan()) {
        warn_of_nan(py)?;
    }
    let order = best(&scores, cap.map_or(i64::MAX, |cap| cap as i64));
    Ok(order.into_iter().map(|position| (results[position].clone(), scores[position])).collect())
}

/// The results within the cap, by falling score and then in the order given.
#[pyfunction]
pub fn coco_best<'py>(results: &Bound<'py, PyAny>, cap: Option<f64>) -> PyResult<Vec<Record<'py>>> {
    Ok(ranked(results, cap)?.into_iter().map(|(result, _)| result).collect())
}

/// `[result, truth]`, for the results within the cap. None unless there are some, and every box is a list of
/// four numbers.
#[pyfunction]
pub fn coco_box_ious<'py>(
    truths: &Bound<'py, PyAny>,
    results: &Bound<'py, PyAny>,
    cap: Option<f64>,
) -> PyResult<Option<Bound<'py, PyArray2<f64>>>> {
    let (py, truths, results) = (truths.py(), listed(truths)?, coco_best(results, cap)?);
    let read = |record: &Record| {
        let values = record.get_item(intern!(py, "bbox")).ok()?.cast_into::<PyList>().ok()?;
        let value = |place| number(&values.get_item(place).ok()?).ok();
        (values.len() == 4).then_some([value(0)?, value(1)?, value(2)?, value(3)?])
    };
    let boxes = |records: &[Record]| records.iter().map(read).collect::<Option<Vec<_>>>();
    let (Some(true_boxes), Some(found), false) = (boxes(&truths), boxes(&results), results.is_empty()) else {
        return Ok(None);
    };
    if true_boxes.iter().chain(&found).flatten().any(|value| value.is_nan()) {
        warn_of_nan(py)?;
    }
    let crowds = truths.iter().map(is_crowd).collect::<PyResult<Vec<_>>>()?;
    let ious = box_iou(&true_boxes, &found, &crowds, Workers::new(Some(1), None))?;
    let ious = Array2::from_shape_vec((found.len(), truths.len()).f(), ious).expect("every pair has an IoU");
    Ok(Some(ious.into_pyarray(py)))
}

/// An area range's ends.
struct Range<'py> {
    ends: [Bound<'py, PyAny>; 2],
    values: [f64; 2],
}

impl<'py> Range<'py> {
    fn new(range: &Bound<'py, PyAny>) -> PyResult<Self> {
        let ends = [range.get_item(0)?, range.get_item(1)?];
        Ok(Self { values: [ends[0].extract()?, ends[1].extract()?], ends })
    }

    /// `measure` gives the area of a record that states none. A narrow float is compared in its own width.
    fn excludes(&self, record: &Record<'py>, measure: &Bound<'py, PyAny>) -> PyResult<bool> {
        let area =
            optional(record, intern!(record.py(), "area"))?.map_or_else(|| measure.call1((record,)), Ok)?;
        Ok(match area.cast_exact::<PyFloat>().map(|area| area.value()) {
            Ok(area) => area < self.values[0] || area > self.values[1],
            Err(_) => area.lt(&self.ends[0])? || area.gt(&self.ends[1])?,
        })
    }
}

/// One entry of `evalImgs`, of the class `kind`. It also sets each truth's `_ignore`.
///
/// `head` is the image, category, area range and cap. `compared` is the IoUs, as `[result, truth]`, and the
/// `thresholds` of them. `measures` give the area of a truth and of a result that state none.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "it is called for every cell, and a record of them costs time")]
pub fn coco_entry<'py>(
    kind: &Bound<'py, PyAny>,
    head: (Record<'py>, Record<'py>, Record<'py>, Record<'py>),
    truths: &Bound<'py, PyAny>,
    results: &Bound<'py, PyAny>,
    thresholds: usize,
    compared: Option<(PyReadonlyArray2<f64>, PyReadonlyArray1<f64>)>,
    unfinished: &Bound<'py, PyAny>,
    measures: (Record<'py>, Record<'py>),
) -> PyResult<Bound<'py, PyAny>> {
    let (py, (image, category, areas, cap)) = (kind.py(), &head);
    let (range, truths, results) = (Range::new(areas)?, listed(truths)?, ranked(results, cap.extract()?)?);
    let mut ids = Vec::with_capacity(truths.len() + results.len());
    let mut cell = Cell { thresholds, ..Cell::default() };
    for (position, truth) in truths.iter().enumerate() {
        let ignored =
            truth.get_item(intern!(py, "ignore"))?.is_truthy()? || range.excludes(truth, &measures.0)?;
        truth.set_item(intern!(py, "_ignore"), u8::from(ignored))?;
        ids.push(truth.get_item(intern!(py, "id"))?);
        cell.truths.push(CellTruth { position, ignored: ignored.into(), credited: true });
    }
    let excuses = unfinished.len()? > 0;
    cell.predictions.reserve_exact(results.len());
    for (result, score) in &results {
        let outside = range.excludes(result, &measures.1)?
            || (excuses && unfinished.contains(result.get_item(intern!(py, "category_id"))?)?);
        cell.predictions.push(CellPrediction {
            score: *score,
            position: ids.len() as u32,
            outside: outside.into(),
        });
        ids.push(result.get_item(intern!(py, "id"))?);
    }

    if let (Some((ious, least)), false) = (compared, truths.is_empty()) {
        let (ious, least, shape) =
            (ious.as_array(), least.as_array().to_vec(), (results.len(), truths.len()));
        if ious.nrows() < shape.0 || ious.ncols() < shape.1 || least.len() != thresholds {
            return Err(refusal!(
                Argument,
                "image {image:?}: its IoUs have the shape {:?}, but it has {shape:?} results and annotations; \
                 compute them again after any change to the records or to maxDets",
                ious.dim()
            )
            .into());
        }
        let given = (0..shape.0).flat_map(|row| (0..shape.1).map(move |column| ious[(row, column)]));
        let mut ious = Vec::with_capacity(room::<f64>([shape.0, shape.1])?);
        ious.extend(given);
        if ious.iter().any(|iou| iou.is_nan()) {
            warn_of_nan(py)?;
        }
        let crowds = truths.iter().map(is_crowd).collect::<PyResult<Vec<_>>>()?;
        // pycocotools needs an id to be a number only if its record is matched.
        let uses_up: Vec<_> = ids[shape.1..].iter().map(|id| number(id).is_ok_and(|id| id > 0.0)).collect();
        Matrix { thresholds: &least, ious: &ious, crowds: &crowds, uses_up: &uses_up }.pair(&mut cell);
        for pair in &cell.pairs {
            number(&ids[shape.1 + pair.prediction as usize])?;
            cell.truths[pair.truth as usize].credited = number(&ids[pair.truth as usize])? != 0.0;
        }
    }
    let ids = PyTuple::new(py, ids)?.into_any().unbind();
    let cell = CocoCell { cell: Arc::new(cell), truth_ids: Some(ids.clone_ref(py)), result_ids: Some(ids) };
    entry(kind, [image, category, areas, cap], &Bound::new(py, cell)?, 0)
}
