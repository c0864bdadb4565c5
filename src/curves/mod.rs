//! What follows from hits and false alarms in order of score, for detectors and classifiers alike.

pub mod average_precision;
pub mod calibration;
pub mod confusion;
mod corners;
pub mod interval;
pub mod mean;
pub mod roc;
pub mod sweep;
pub mod thin;
pub mod threshold;
