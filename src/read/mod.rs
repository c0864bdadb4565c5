//! One reader per format. Each produces a dataset and nothing else.

mod appended;
pub mod arrays;
pub mod coco;
pub mod columns;
pub mod csv;
pub mod dota;
pub mod file;
pub mod folder;
pub mod image_size;
pub mod letterbox;
mod lines;
mod options;
pub mod repeats;
mod seekable;
pub mod splits;
pub mod table;
pub mod text;
pub mod voc;
pub mod yolo;

pub use options::ReadOptions;
