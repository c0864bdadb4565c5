//! The boxscore engine. Data flows one way: read, match, ledger, sweep, integrate.

pub mod analysis;
pub mod average_precision;
pub mod calibration;
pub mod classifier;
pub mod confusion;
pub mod dataset;
pub mod diagnosis;
pub mod error;
pub mod formats;
pub mod geometry;
pub mod id;
pub mod ledger;
pub mod matching;
pub mod order;
pub mod pairing;
pub mod parallel;
pub mod protocol;
pub mod ranking;
pub mod roc;
pub mod state;
pub mod sweep;
pub mod table;
pub mod threshold;
pub mod yolo;

#[cfg(feature = "python")]
mod bindings;
