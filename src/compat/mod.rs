//! The engine's steps in the shapes that the drop-ins for pycocotools and YOLO need.

pub mod coco_cells;
pub mod coco_json;
mod coco_ledger;
pub mod coco_matching;
pub mod coco_shapes;
pub mod coco_tables;
pub mod json_columns;
pub mod yolo;
