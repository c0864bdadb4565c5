//! The boxscore engine. A module uses only those above it in this list, which tests/test_layers.py checks.

pub mod base;

pub mod geometry;

pub mod curves;

pub mod protocol;

pub mod dataset;

pub mod read;

pub mod join;

pub mod matching;

pub mod ledger;

pub mod ranking;

pub mod counting;

pub mod analysis;

pub mod classifier;

pub mod compat;

pub mod render;

pub mod state;

#[cfg(feature = "python")]
mod bindings;
