//! Summarises a ledger in partitions, so that its predictions are never all sorted in one place.
//!
//! A partition holds some whole classes, or a range of one large class's ranking. Each is gathered and sorted
//! once. Whole classes are scored there and then. A class that is cut leaves a *stretch* in each of its
//! partitions, which shrinks to a *piece* once the counts above it are known. `local` runs these steps on one
//! machine's threads, and `cluster` offers them as tasks.

pub mod cluster;
pub(super) mod local;
pub(crate) mod part;
pub(crate) mod plan;
pub(crate) mod reduce;
pub(crate) mod stretch;
