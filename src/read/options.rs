//! What the caller says of an input, and how that amends what a reader found.

use std::sync::Arc;

use crate::base::error::Result;
use crate::base::id::Id;
use crate::dataset::{Checks, Class, Dataset, Image, RowStore, Side};
use crate::geometry::{Angle, BoxFormat, Geometry, KeypointLayout};

/// `_io/options.py` has the same fields.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    pub side: Side,
    /// For boxes, an input that has only shapes gives their bounds. For any other geometry, an input that
    /// lacks it is refused.
    pub geometry: Geometry,
    /// Whether predictions that have no boxes are read as the shapes that they have, though `geometry` is
    /// box. On the truth it says that the caller named no geometry, which only YOLO's reader asks.
    pub infer_geometry: bool,
    /// How to read a column of angles.
    pub angle: Option<Angle>,
    pub drop_invalid: bool,
    /// Takes the rows of a large input as they are read, which leaves its outline.
    pub store: Option<Arc<RowStore>>,
    pub threads: Option<usize>,
    /// Overrules the format's usual one, and the names of a table's columns.
    pub box_format: Option<BoxFormat>,
    /// Serves where nothing else tells: for arrays, and for columns such as x, y, w and h.
    pub default_box_format: Option<BoxFormat>,
    pub normalized: Option<bool>,
    /// Each described column's role and, where it is picked by name, its header.
    pub columns: Vec<(String, Option<String>)>,
    /// A table's rows of other splits are left out.
    pub split: Option<String>,
    /// Whether a table with no column of splits may stand for `split` as a whole.
    pub may_be_split: bool,
    /// Every image's id, where the caller knows them.
    pub image_ids: Option<Vec<Id>>,
    /// Whether this is one batch of many, which cannot show whether a column names the classes.
    pub partial: bool,
    /// In a pose dataset, how many keypoints follow each box, and how many numbers each has.
    pub keypoint_shape: Option<[usize; 2]>,
    pub keypoint_sigmas: Vec<f64>,
    pub keypoint_names: Vec<String>,
    pub skeleton: Vec<[u32; 2]>,
    pub names: Vec<Class>,
    pub image_sizes: Vec<Image>,
    pub class_offset: Option<i64>,
    pub class_map: Option<Vec<(Id, Id)>>,
}

impl ReadOptions {
    /// The checks for a format that can hold shapes, and whose boxes are usually `box_format`.
    pub fn checks(&self, box_format: BoxFormat) -> Checks {
        let Self { side, geometry, infer_geometry, drop_invalid, .. } = *self;
        let box_format = self.box_format.unwrap_or(box_format);
        let infer_geometry = infer_geometry && side == Side::Predictions && !geometry.has_shapes();
        Checks { side, box_format, drop_invalid, geometry, infer_geometry }
    }

    /// The checks for a format that holds only boxes.
    pub fn box_checks(&self, box_format: BoxFormat) -> Checks {
        Checks { geometry: Geometry::default(), ..self.checks(box_format) }
    }

    /// The last step of reading any input. Units that the caller gave overrule those that the reader
    /// inferred.
    pub fn amend(self, mut dataset: Dataset) -> Result<Dataset> {
        dataset.normalized = self.normalized.unwrap_or(dataset.normalized);
        (dataset.names, dataset.sizes) = (self.names, Arc::new(self.image_sizes));
        if self.keypoint_shape.is_some() {
            dataset.keypoints = Arc::new(KeypointLayout {
                shape: self.keypoint_shape,
                sigmas: self.keypoint_sigmas,
                names: self.keypoint_names,
                skeleton: self.skeleton,
            });
        }
        if self.class_offset.is_none() && self.class_map.is_none() {
            return Ok(dataset);
        }
        dataset.relabelled(self.class_offset.unwrap_or(0), self.class_map.as_deref())
    }
}
