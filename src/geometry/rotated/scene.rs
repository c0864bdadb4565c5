//! Compares the rotated boxes of one image.

use super::Rotated;
use super::exact::{Quadrilateral, uncrossed};
use super::probiou::{Gaussian, MOST_WHEN_APART};
use crate::base::error::Warning;
use crate::geometry::{Operand, Owner, ShapeRules, extent, scaled};

/// Each shape of an image is made ready when it is first needed.
#[derive(Debug)]
struct Prepared<T> {
    /// For each shape's number, 0 or its position in `items` from 1.
    slots: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Prepared<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), items: Vec::new() }
    }
}

impl<T> Prepared<T> {
    fn clear(&mut self) {
        self.slots.clear();
        self.items.clear();
    }

    #[inline]
    fn position(&mut self, number: usize, prepare: impl FnOnce() -> T) -> usize {
        if number >= self.slots.len() {
            self.slots.resize(number + 64, 0);
        }
        if self.slots[number] == 0 {
            self.items.push(prepare());
            self.slots[number] = self.items.len() as u32;
        }
        self.slots[number] as usize - 1
    }
}

#[derive(Debug, Default)]
pub(in crate::geometry) struct RotatedScene {
    probiou: bool,
    quadrilaterals: Prepared<Quadrilateral>,
    gaussians: Prepared<Gaussian>,
    /// Whether a prediction, and whether a truth, is a speck to ProbIoU.
    has_speck: [bool; 2],
}

impl RotatedScene {
    pub(in crate::geometry) fn reset(&mut self, rules: ShapeRules) {
        (self.probiou, self.has_speck) = (rules.probiou, [false; 2]);
        self.quadrilaterals.clear();
        self.gaussians.clear();
    }

    /// Counts a crossed outline, to which other tools give a meaningless IoU. ProbIoU sees only corners.
    pub(in crate::geometry) fn check(&self, one: Rotated, owner: Owner, warning: &mut Option<Warning>) {
        if !self.probiou && one.stated_area.is_nan() && uncrossed(*one.corners).is_some() {
            let first = || {
                let message = format!(
                    "rotated box(es) cross themselves, and are scored as the convex shape of their corners \
                     (first, in image {} of {}); list the corners in order around each box",
                    owner.image.quoted(),
                    owner.source
                );
                Warning::new("crossed-outline", 0, message)
            };
            warning.get_or_insert_with(first).count += 1;
        }
    }

    /// Every shape of the image must pass through here before any is compared.
    pub(in crate::geometry) fn bounds(
        &mut self,
        number: usize,
        one: Rotated,
        scale: [f64; 2],
        truth: bool,
    ) -> [f64; 4] {
        let corners = one.corners.map(|corner| scaled(corner, scale));
        if !self.probiou {
            return extent(corners);
        }
        let position = self.gaussians.position(number, || Gaussian::new(corners));
        let gaussian = &self.gaussians.items[position];
        self.has_speck[usize::from(truth)] |= gaussian.is_speck();
        gaussian.widen(extent(corners))
    }

    /// As [`crate::geometry::Comparer::margin`].
    pub(in crate::geometry) fn margin(&self, least: f64) -> Option<f64> {
        if !self.probiou {
            return (least > 0.0).then_some(0.0);
        }
        let [margin, _] = MOST_WHEN_APART.into_iter().find(|&[_, most]| least >= most)?;
        (self.has_speck != [true; 2]).then_some(margin)
    }

    /// The truth comes first. A similarity below `least` may be given as 0.
    #[inline]
    pub(in crate::geometry) fn similarity(
        &mut self,
        boxes: [Rotated; 2],
        objects: [&Operand; 2],
        crowd: bool,
        least: f64,
    ) -> f64 {
        let corners = |i: usize| boxes[i].corners.map(|corner| scaled(corner, objects[i].scale));
        let least = least - 1e-12;
        let similarity = if self.probiou {
            let all = &mut self.gaussians;
            let [a, b] = [0, 1].map(|i| all.position(objects[i].number, || Gaussian::new(corners(i))));
            all.items[a].probiou(&all.items[b], least)
        } else {
            let all = &mut self.quadrilaterals;
            let [a, b] = [0, 1].map(|i| all.position(objects[i].number, || Quadrilateral::new(corners(i))));
            all.items[a].iou(&all.items[b], crowd, least)
        };
        // Turning a pair changes the last digits. Rounding them away keeps it on its threshold, or tied with
        // another pair.
        (similarity * 1e12 + 0.5) as i64 as f64 / 1e12
    }
}
