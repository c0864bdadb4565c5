//! Looks for the causes of a score that is right for the input, but not the one that its owner meant.

mod classes;
mod crowds;
mod cures;
mod sample;
mod scale;

pub use classes::{MixUp, mix_up, single_class};
pub use crowds::false_crowds;
pub use cures::{Cure, best_cure, score_against, unpredicted};
pub use scale::{Rescaling, rescaling};
