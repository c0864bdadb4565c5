//! Tables with a row per box. Every container is decoded to a [`batch::ColumnBatch`], and `rows` reads that.

pub mod batch;
pub mod cells;
pub mod header;
mod known;
mod lists;
mod numbering;
pub(super) mod plain;
mod record;
pub mod rotated;
mod rows;
mod survey;
mod text;
mod titles;

pub use lists::{class_rows, image_sizes};
pub(super) use record::TableRow;
pub use rows::RowReader;
pub(crate) use survey::SampledImage;
pub use survey::Survey;
pub use text::read_csv;

/// This many rows stay in a core's cache.
pub(super) const BATCH_ROWS: usize = 1 << 10;
