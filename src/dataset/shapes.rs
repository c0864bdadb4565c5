//! What a row takes from its shape.

use super::{Checks, Row, Side};
use crate::geometry::{Fault, RawShape, ShapeBuffer};
use crate::protocol::{UNBOXED, UNLABELLED};

impl ShapeBuffer {
    /// Takes the shape of the record being read. [`Self::complete`] must follow, once the row is known.
    pub fn parse(&mut self, raw: RawShape, checks: Checks) -> Fault<()> {
        self.set(checks.geometry, raw, checks.side == Side::Truth)
    }

    /// Checks the shape, and gives the row a box if it has none. `labelled` is whether the input counts any
    /// labelled points.
    pub fn complete(&self, row: &mut Row, labelled: Option<bool>, checks: Checks) -> Fault<()> {
        let (shape, truth, unboxed) = (self.shape(), checks.side == Side::Truth, row.flags & UNBOXED != 0);
        shape.check(truth, !(unboxed && row.value.is_nan()))?;
        if truth && !shape.is_labelled(labelled) {
            row.flags |= UNLABELLED;
        }
        if unboxed {
            row.coordinates = checks.box_format.of_xywh(shape.bounds());
        }
        Ok(())
    }
}
