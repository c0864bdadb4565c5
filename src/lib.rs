//! The boxscore engine. Data flows one way: read, match, ledger, sweep, integrate.

pub mod classifier;
pub mod error;
pub mod order;
pub mod parallel;
pub mod roc;
pub mod sweep;
pub mod table;
pub mod threshold;

#[cfg(feature = "python")]
mod bindings;
