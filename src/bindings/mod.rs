//! `boxscore._core`: the only code that knows Python.

/// A `PyResult` of a dict with these keys. A key without a value takes the variable of that name.
macro_rules! dict {
    ($py:expr; $($key:ident $(: $value:expr)?),* $(,)?) => {{
        let dict = pyo3::types::PyDict::new($py);
        $(dict.set_item(stringify!($key), dict!(@value $key $($value)?))?;)*
        PyResult::Ok(dict)
    }};
    (@value $key:ident) => { $key };
    (@value $key:ident $value:expr) => { $value };
}

mod analysis;
mod arrays;
mod arrow;
mod class_folders;
mod classifier;
mod coco;
mod coco_entries;
mod coco_lists;
mod coco_opaque;
mod coco_steps;
mod columns;
mod counting;
mod dataset;
mod entries;
mod ledger;
mod objects;
mod parsed;
mod partition;
mod progress;
mod protocol;
mod readers;
mod render;
mod sample_columns;
mod scores;
mod shapes;
mod shards;
mod sklearn;
mod state;
mod stream;
mod summary;
mod sweep;
mod tables;
mod tally;
mod tensors;
mod validator;
mod values;
mod warnings;
mod yolo;

use std::sync::Mutex;

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError};
use pyo3::prelude::*;

use crate::base::error::{Error, Refusal, Result};
use crate::base::parallel::{Interrupt, Workers, thread_limit};

pyo3::import_exception!(boxscore._base.errors, InputError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(refusal) => {
                let Refusal { code, place, record, message } = *refusal;
                InputError::new_err((message, code.name(), place, record))
            }
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
            Error::OutOfMemory(_) => PyMemoryError::new_err(error.to_string()),
        }
    }
}

/// Runs `work` without the interpreter lock, and stops it when a signal handler raises.
fn run<T: Send>(
    py: Python,
    threads: Option<usize>,
    work: impl FnOnce(Workers) -> Result<T> + Send,
) -> PyResult<T> {
    let raised = Mutex::new(None);
    let poll = || {
        let error = Python::attach(|py| py.check_signals()).err();
        error.is_some() && raised.lock().map(|mut slot| *slot = error).is_ok()
    };
    // The interpreter lock keeps Python's other threads from changing the environment while it is read.
    let limit = thread_limit()?;
    let result = py.detach(|| work(Workers::new(threads, Some(&Interrupt::new(&poll))).limited(limit)));
    match raised.into_inner() {
        Ok(Some(error)) => Err(error),
        _ => Ok(result?),
    }
}

/// How many threads the engine uses where none are asked for.
#[pyfunction]
fn default_threads(py: Python) -> PyResult<usize> {
    run(py, None, |workers| Ok(workers.threads()))
}

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::analysis::{
        changed_images, confusion, confusion_at_stops, error_costs, interval, keypoint_errors, list_images,
        list_matches, pool_images, resample_metrics, resample_rates, roc_sweeps, shape_lines, subset,
        worst_images,
    };
    #[pymodule_export]
    use super::arrays::{average_precision, box_iou, match_iou, rotated_corners, rotated_iou, sweep_hits};
    #[pymodule_export]
    use super::class_folders::{list_class_pictures, read_saved_rankings};
    #[pymodule_export]
    use super::classifier::{
        Classification, auc_interval, binary_auc, distinct_texts, one_hot_positions, read_classifier_table,
    };
    #[pymodule_export]
    use super::coco::{CocoOutline, coco_match, coco_tables, json_span};
    #[pymodule_export]
    use super::coco_entries::{CocoCell, CocoScenes, coco_tables_of_entries};
    #[pymodule_export]
    use super::coco_lists::{complete_boxes, read_surveyed, select_records, shares_records, survey_results};
    #[pymodule_export]
    use super::coco_opaque::{OpaqueEntry, coco_pairs};
    #[pymodule_export]
    use super::coco_steps::{coco_best, coco_box_ious, coco_entry};
    #[pymodule_export]
    use super::columns::{json_columns, lvis_frequencies, lvis_lists};
    #[pymodule_export]
    use super::counting::{Counter, add_answers, answer};
    #[pymodule_export]
    use super::dataset::Dataset;
    #[pymodule_export]
    use super::default_threads;
    #[pymodule_export]
    use super::entries::read_arrays;
    #[pymodule_export]
    use super::ledger::Ledger;
    #[pymodule_export]
    use super::objects::{deep_copy, parse_json};
    #[pymodule_export]
    use super::partition::{PartitionPlan, Reducer, merge_samples, sample_shard};
    #[pymodule_export]
    use super::progress::{advance_progress, begin_progress, current_progress};
    #[pymodule_export]
    use super::readers::{class_label, read_class_rows, read_coco, read_files, read_image_sizes, read_text};
    #[pymodule_export]
    use super::render::{Picture, csv_rows, png_files};
    #[pymodule_export]
    use super::sample_columns::SampleColumns;
    #[pymodule_export]
    use super::scores::{Scores, score_range};
    #[pymodule_export]
    use super::shapes::{
        crowd_box_iou, decode_masks, encode_columns, encode_letterboxed, encode_masks, encode_polygon,
        encode_runs, keypoint_oks, mask_area, mask_boundary, mask_iou, measure_masks, merge_masks,
    };
    #[pymodule_export]
    use super::shards::{
        ShardFindings, ShardPlan, Survey, checksum, conclude_shards, is_read_alike, pack_ledger,
        unpack_ledger,
    };
    #[pymodule_export]
    use super::sklearn::{
        agreement, class_rates, jaccard, margins, sample_losses, sparse_margins, top_k_hits,
    };
    #[pymodule_export]
    use super::state::{dump_evaluator, load_evaluator, save_evaluator, saved_settings, split_ledger};
    #[pymodule_export]
    use super::stream::{RowStore, update_sorted, update_stored};
    #[pymodule_export]
    use super::summary::{Summary, Table, mean_of};
    #[pymodule_export]
    use super::sweep::{
        Curve, Sweep, calibration, confusion_rates, confusion_shares, improbable_score, mean_curve,
        mean_point, thin_curve,
    };
    #[pymodule_export]
    use super::tables::{names_a_box, read_table, table_layout};
    #[pymodule_export]
    use super::tally::BinCounts;
    #[pymodule_export]
    use super::validator::ValidatorSteps;
    #[pymodule_export]
    use super::warnings::{better_split, check_input, diagnose_low_score};
    #[pymodule_export]
    use super::yolo::{
        YoloCurves, yolo_ap, yolo_confusion, yolo_curves, yolo_hits, yolo_iou, yolo_mask_iou, yolo_oks,
        yolo_probiou,
    };
    use crate::{analysis, curves, dataset, geometry, join, ledger, protocol, read};

    #[pymodule_init]
    fn constants(module: &Bound<PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        module.add("COCO80_IDS", Vec::from_iter(join::coco80().into_iter().map(|(_, id)| id)))?;
        module.add("COCO_SIGMAS", geometry::keypoints::coco_sigmas())?;
        module.add("IMAGE_EXTENSIONS", read::image_size::EXTENSIONS)?;
        module.add("INTERVAL_LEVEL", curves::interval::LEVEL)?;
        module.add("MAX_AREA_RANGES", protocol::MAX_AREA_RANGES)?;
        module.add("MAX_CAP", ledger::MAX_RANK)?;
        module.add("MAX_CLASSES", dataset::MAX_CLASSES)?;
        module.add("MAX_THRESHOLDS", protocol::MAX_THRESHOLDS)?;
        module.add("SIGMA_RANGE", geometry::keypoints::SIGMA_RANGE)?;
        module.add("SPLIT_SPELLINGS", read::splits::SPELLINGS)?;
        module.add("VERDICTS", analysis::Verdict::ALL.map(analysis::Verdict::name))
    }
}
