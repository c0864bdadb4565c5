//! What the pycocotools layer asks of the engine.

use numpy::ndarray::Array2;
use numpy::{Element, IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::coco_entries::CocoScenes;
use super::dataset::Dataset;
use super::ledger::Ledger;
use super::protocol::Rules;
use super::run;
use crate::base::error::Result;
use crate::base::id::Id;
use crate::base::memory::room;
use crate::base::parallel::Workers;
use crate::compat::coco_json::value_span;
use crate::compat::coco_tables::CocoTables;
use crate::join::{Dialect, Selection};
use crate::ledger;
use crate::ranking::Ranking;

pub(super) fn tables<'py>(
    py: Python<'py>,
    [thresholds, classes, areas]: [usize; 3],
    recalls: &[f64],
    caps: &[i64],
    fill: impl FnOnce(&CocoTables, Workers) -> Result<()> + Send,
) -> PyResult<Bound<'py, PyDict>> {
    // NumPy would ask for huge pages, and every thread would wait while the first to touch one clears it.
    let zeros = |shape: &[usize]| room::<f64>(shape.iter().copied()).map(|cells| vec![0.0; cells]);
    let full = [thresholds, recalls.len(), classes, areas, caps.len()];
    let short = [thresholds, classes, areas, caps.len()];
    let mut cells = [zeros(&full)?, zeros(&short)?, zeros(&full)?];
    // A class's precisions and scores are worked out apart, and then copied in.
    room::<f64>([2, thresholds, recalls.len(), areas, caps.len()])?;
    let slices = cells.each_mut().map(Vec::as_mut_slice);
    run(py, None, |workers| fill(&CocoTables::new(slices, thresholds, recalls, classes, caps), workers))?;
    let [precision, recall, scores] = cells.map(|cells| cells.into_pyarray(py));
    let (precision, recall, scores) =
        (precision.reshape(full)?, recall.reshape(short)?, scores.reshape(full)?);
    dict!(py; precision, recall, scores)
}

/// `iou_thresholds` are some of the protocol's, in any order.
#[pyfunction]
pub fn coco_tables<'py>(
    py: Python<'py>,
    ledger: &Ledger,
    iou_thresholds: Vec<f64>,
    recalls: Vec<f64>,
    caps: Vec<i64>,
) -> PyResult<Bound<'py, PyDict>> {
    let ledger = ledger.snapshot();
    let ranking = run(py, None, |workers| Ranking::new(&ledger, workers))?;
    let shape = [iou_thresholds.len(), ranking.classes.len(), ranking.protocol.area_ranges.len()];
    tables(py, shape, &recalls, &caps, |tables, workers| {
        ranking.fill_tables(tables, &iou_thresholds, workers)
    })
}

pub(super) fn matrix<T: Element>(py: Python<'_>, shape: [usize; 2], cells: Vec<T>) -> Bound<'_, PyArray2<T>> {
    Array2::from_shape_vec(shape, cells).expect("the engine fills every cell").into_pyarray(py)
}

impl FromPyObject<'_, '_> for Dialect {
    type Error = PyErr;

    fn extract(value: Borrowed<PyAny>) -> PyResult<Self> {
        Ok(Self {
            boundary: value.getattr("boundary")?.extract()?,
            box_scaled_oks: value.getattr("box_scaled_oks")?.extract()?,
            zero_areas: value.getattr("zero_areas")?.extract()?,
        })
    }
}

/// Returns the ledger, the scenes if they are kept, and the warning about masks of the wrong size if there are
/// any.
#[pyfunction]
#[pyo3(signature = (rules, truth, predictions, *, images, classes, areas, pooled = false, sizes = None, uncredited = Vec::new(), federated = None, dialect = Dialect::default(), keep_scenes = false))]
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
    dialect: Dialect,
    keep_scenes: bool,
) -> PyResult<Bound<'py, PyDict>> {
    let areas = areas.map(|areas| areas.as_array().to_vec());
    let selection = Selection { images, classes, pooled, sizes, areas, uncredited, federated, dialect };
    let (protocol, truth, predictions) = (rules.protocol()?, truth.0.clone(), predictions.0.clone());
    let (ledger, join) = run(py, None, |workers| {
        ledger::Ledger::of_selection(protocol, truth, predictions, selection, workers)
    })?;
    let mask_size = ledger.batches[0].warnings.iter().find(|warning| warning.code == "mask-size");
    let mask_size = mask_size.map(|warning| format!("{} {}", warning.count, warning.message));
    let scenes =
        join.filter(|_| keep_scenes).map(|join| CocoScenes { join, protocol: ledger.protocol.clone() });
    dict!(py; mask_size, scenes, ledger: Ledger::from(ledger))
}

/// What a COCO object can tell of a dataset without parsing its file in Python.
#[pyclass(frozen, get_all, module = "boxscore._core")]
pub struct CocoOutline {
    images: Vec<Py<PyAny>>,
    lists_images: bool,
    /// The classes' ids, if they are known to come from the list of categories.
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

#[pyfunction]
pub fn json_span(py: Python, text: &[u8], key: &str) -> Option<(usize, usize)> {
    py.detach(|| value_span(text, key)).ok().flatten().map(|span| (span.start, span.end))
}
