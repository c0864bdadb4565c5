//! An object's points as a dataset holds them. Predictions fill most of its memory, and fresh memory is slow,
//! so those that were written as short decimals stay so, in half the room.

use std::borrow::Cow;
use std::fmt;

use fearless_simd::{Level, dispatch};

use super::Keypoint;

/// An integer of up to eight digits over a power of ten, whose exponent is in the low [`EXPONENT_BITS`].
pub type Decimal = i32;
pub const EXPONENT_BITS: u32 = 3;

#[derive(Clone, Copy)]
pub enum Keypoints<'a> {
    Floats(&'a [Keypoint]),
    Decimals(&'a [[Decimal; 2]]),
}

impl<'a> Keypoints<'a> {
    #[inline]
    pub(in crate::geometry) fn len(self) -> usize {
        match self {
            Self::Floats(points) => points.len(),
            Self::Decimals(points) => points.len(),
        }
    }

    pub fn floats(self) -> Cow<'a, [Keypoint]> {
        match self {
            Self::Floats(points) => points.into(),
            Self::Decimals(decimals) => {
                let mut points = Vec::new();
                convert(decimals, &mut points);
                points.into()
            }
        }
    }
}

impl fmt::Debug for Keypoints<'_> {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        self.floats().fmt(to)
    }
}

/// The floats of the last object of an image that had decimals, since it is compared with several in turn.
#[derive(Debug, Default)]
pub(super) struct Converted {
    number: Option<usize>,
    points: Vec<Keypoint>,
}

impl Converted {
    pub(super) fn reset(&mut self) {
        self.number = None;
    }

    #[inline]
    pub(super) fn floats<'a>(&'a mut self, points: Keypoints<'a>, number: usize) -> &'a [Keypoint] {
        match points {
            Keypoints::Floats(points) => points,
            Keypoints::Decimals(decimals) => {
                if self.number.replace(number) != Some(number) {
                    convert(decimals, &mut self.points);
                }
                &self.points
            }
        }
    }
}

/// Both the integer and the power are exact, so there is one rounding.
fn convert(decimals: &[[Decimal; 2]], points: &mut Vec<Keypoint>) {
    points.resize(decimals.len(), [0.0; 2]);
    dispatch!(Level::new(), _ => {
        for (value, decimal) in points.as_flattened_mut().iter_mut().zip(decimals.as_flattened()) {
            // Unlike a table, a product is vectorised.
            let factor = |bit: i32, power: i32| if decimal & bit == 0 { 1 } else { power };
            let power = factor(1, 10) * factor(2, 100) * factor(4, 10_000);
            *value = f64::from(decimal >> EXPONENT_BITS) / f64::from(power);
        }
    })
}
