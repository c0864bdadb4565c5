//! What the pycocotools layer asks of the engine.

use std::ops::Range;

use jiter::{Jiter, JiterResult};
use numpy::ndarray::Array2;
use numpy::{Element, IntoPyArray, PyArray2, PyArrayDyn, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::dataset::Dataset;
use super::ledger::{Ledger, Ranking};
use super::protocol::Rules;
use super::run;
use crate::base::error::Result;
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::compat::coco_matching::ImageRecords;
use crate::compat::coco_tables::{RecordedMatches, Tables};
use crate::join::Selection;
use crate::ledger;
use crate::refusal;

type Matrix<'py, T> = Bound<'py, PyArray2<T>>;
type Table<'py> = Bound<'py, PyArrayDyn<f64>>;

#[derive(IntoPyObject)]
pub struct CocoTables<'py> {
    precision: Table<'py>,
    recall: Table<'py>,
    scores: Table<'py>,
}

fn tables<'py>(
    py: Python<'py>,
    threads: Option<usize>,
    [thresholds, classes, areas]: [usize; 3],
    recalls: &[f64],
    caps: &[u32],
    fill: impl FnOnce(&Tables, Workers) -> Result<()> + Send,
) -> PyResult<CocoTables<'py>> {
    // NumPy's own call raises MemoryError where the crate's would panic.
    let empty = |shape: &[usize]| -> PyResult<Table> {
        Ok(py.import("numpy")?.call_method1("empty", (shape.to_vec(),))?.cast_into()?)
    };
    let full = [thresholds, recalls.len(), classes, areas, caps.len()];
    let made = CocoTables {
        precision: empty(&full)?,
        recall: empty(&[thresholds, classes, areas, caps.len()])?,
        scores: empty(&full)?,
    };
    let (mut precision, mut recall, mut scores) =
        (made.precision.readwrite(), made.recall.readwrite(), made.scores.readwrite());
    let slices = [precision.as_slice_mut()?, recall.as_slice_mut()?, scores.as_slice_mut()?];
    run(py, threads, |workers| fill(&Tables::new(slices, thresholds, recalls, classes, caps), workers))?;
    Ok(made)
}

/// `iou_thresholds` are some of the protocol's, in any order.
#[pyfunction]
pub fn coco_tables<'py>(
    py: Python<'py>,
    ranking: &Ranking,
    iou_thresholds: Vec<f64>,
    recalls: Vec<f64>,
    caps: Vec<u32>,
) -> PyResult<CocoTables<'py>> {
    let Ranking { ranking, threads } = ranking;
    let shape = [iou_thresholds.len(), ranking.classes.len(), ranking.protocol.area_ranges.len()];
    tables(py, *threads, shape, &recalls, &caps, |tables, workers| {
        ranking.fill_tables(tables, &iou_thresholds, workers)
    })
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct MatchArrays<'py> {
    scores: PyReadonlyArray1<'py, f64>,
    ranks: PyReadonlyArray1<'py, u32>,
    matched: PyReadonlyArray2<'py, bool>,
    ignored: PyReadonlyArray2<'py, bool>,
    positives: u64,
}

impl MatchArrays<'_> {
    fn view(&self) -> PyResult<RecordedMatches<'_>> {
        Ok(RecordedMatches {
            scores: self.scores.as_slice()?,
            ranks: self.ranks.as_slice()?,
            matched: self.matched.as_slice()?,
            ignored: self.ignored.as_slice()?,
            positives: self.positives,
        })
    }
}

/// `matches` are `[class, area]`.
#[pyfunction]
pub fn coco_tables_of_matches<'py>(
    py: Python<'py>,
    matches: Vec<MatchArrays>,
    thresholds: usize,
    classes: usize,
    areas: usize,
    recalls: Vec<f64>,
    caps: Vec<u32>,
) -> PyResult<CocoTables<'py>> {
    let matches = matches.iter().map(MatchArrays::view).collect::<PyResult<Vec<_>>>()?;
    tables(py, None, [thresholds, classes, areas], &recalls, &caps, |tables, workers| {
        tables.fill(&matches, workers)
    })
}

/// The fields have the names that they have in an entry of `evalImgs`.
#[derive(IntoPyObject)]
#[pyo3(rename_all = "camelCase")]
pub struct ImageMatches<'py> {
    dt_matches: Matrix<'py, f64>,
    gt_matches: Matrix<'py, f64>,
    dt_ignore: Matrix<'py, bool>,
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "Python gives them by keyword")]
pub fn coco_match_image<'py>(
    thresholds: PyReadonlyArray1<'py, f64>,
    ious: Option<PyReadonlyArray2<f64>>,
    truth_ids: Vec<f64>,
    ignored: Vec<bool>,
    crowds: Vec<bool>,
    columns: Vec<usize>,
    prediction_ids: Vec<f64>,
    excused: Vec<bool>,
) -> PyResult<ImageMatches<'py>> {
    let (py, predictions, truths) = (thresholds.py(), prediction_ids.len(), truth_ids.len());
    let (thresholds, ious) = (thresholds.as_slice()?, ious.as_ref().map(|ious| ious.as_array()));
    if let Some(ious) = ious
        && (ious.nrows() < predictions || ious.ncols() < truths || ious.iter().any(|iou| iou.is_nan()))
    {
        return Err(refusal!(
            Argument,
            "its IoUs, of shape {:?}, lack a number for some of its {predictions} x {truths} pairs of result \
             and annotation; check for NaN, and compute them again after any change to maxDets",
            ious.dim()
        )
        .into());
    }
    let iou =
        |row, column| ious.as_ref().and_then(|ious| ious.get((row, column))).map_or(f64::NAN, |iou| *iou);
    let partners = ImageRecords { truth_ids, ignored, crowds, columns, prediction_ids, excused }
        .partners(thresholds, iou);
    Ok(ImageMatches {
        dt_matches: matrix(py, thresholds.len(), predictions, partners.of_predictions),
        gt_matches: matrix(py, thresholds.len(), truths, partners.of_truths),
        dt_ignore: matrix(py, thresholds.len(), predictions, partners.ignored),
    })
}

pub(super) fn matrix<T: Element>(
    py: Python<'_>,
    rows: usize,
    columns: usize,
    cells: Vec<T>,
) -> Matrix<'_, T> {
    Array2::from_shape_vec((rows, columns), cells).expect("the engine fills every cell").into_pyarray(py)
}

/// Returns the ledger, and the warning about masks of the wrong size if there are any.
#[pyfunction]
#[pyo3(signature = (rules, truth, predictions, *, images, classes, areas, pooled = false, sizes = None, uncredited = Vec::new(), federated = None))]
#[expect(clippy::too_many_arguments, reason = "Python gives them by keyword")]
pub fn coco_match<'py>(
    py: Python<'py>,
    rules: Rules,
    truth: &Dataset,
    predictions: &Dataset,
    images: Vec<Id>,
    classes: Vec<Id>,
    areas: Option<PyReadonlyArray1<f64>>,
    pooled: bool,
    sizes: Option<Vec<Option<[f64; 2]>>>,
    uncredited: Vec<usize>,
    federated: Option<Vec<[Vec<Id>; 2]>>,
) -> PyResult<Bound<'py, PyDict>> {
    let areas = areas.map(|areas| areas.as_array().to_vec());
    let selection = Selection { images, classes, pooled, sizes, areas, uncredited, federated };
    let ledger = run(py, None, |workers| {
        ledger::Ledger::of_selection(
            rules.protocol()?,
            truth.0.clone(),
            predictions.0.clone(),
            selection,
            workers,
        )
    })?;
    let mask_size = ledger.batches[0].warnings.iter().find(|warning| warning.code == "mask-size");
    dict!(py; mask_size: mask_size.map(|warning| format!("{} {}", warning.count, warning.message)), ledger: Ledger::from(ledger))
}

/// What a COCO object can tell of a dataset without parsing its file in Python.
#[pyclass(frozen, get_all, module = "boxscore._core")]
pub struct CocoOutline {
    images: Vec<Py<PyAny>>,
    lists_images: bool,
    /// None unless they are known to come from the list of categories.
    classes: Option<Vec<Py<PyAny>>>,
    warnings: Vec<String>,
    zero_id: Option<usize>,
}

#[pymethods]
impl CocoOutline {
    #[new]
    fn new(py: Python, dataset: &Dataset) -> PyResult<Self> {
        let (dataset, convert) = (&dataset.0, |id: &Id| id.to_python(py).map(Bound::unbind));
        let named = dataset.classes.iter().any(|class| class.name.is_some());
        let classes = named.then(|| dataset.classes.iter().map(|class| convert(&class.label)).collect());
        Ok(Self {
            images: dataset.images.iter().map(|image| convert(&image.id)).collect::<PyResult<_>>()?,
            lists_images: dataset.lists_images,
            classes: classes.transpose()?,
            warnings: dataset.warnings.iter().map(|warning| warning.code.clone()).collect(),
            zero_id: dataset.zero_id,
        })
    }
}

/// Where the value of `key` begins and ends in a JSON object. Of repeated keys the last counts, as in Python.
#[pyfunction]
pub fn json_span(py: Python, text: &[u8], key: &str) -> Option<(usize, usize)> {
    let find = || -> JiterResult<Option<Range<usize>>> {
        let (mut parser, mut span) = (Jiter::new(text).with_allow_inf_nan(), None);
        let mut next = parser.next_object()?.map(|name| name == key);
        while let Some(wanted) = next {
            let start = parser.current_index();
            parser.next_skip()?;
            span = if wanted { Some(start..parser.current_index()) } else { span };
            next = parser.next_key()?.map(|name| name == key);
        }
        Ok(span)
    };
    py.detach(find).ok().flatten().map(|span| (span.start, span.end))
}
