//! Checks, measures and compares the shapes of one image, in pixels.

use super::keypoints::KeypointScene;
use super::mask::Canvas;
use super::rotated::RotatedScene;
use super::{Geometry, Rect, Shape};
use crate::base::error::{Result, Warning};
use crate::base::id::Id;

/// Where tools differ in how they compare shapes. The defaults are pycocotools' ways, and exact areas.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ShapeRules {
    /// Rotated boxes are compared as Gaussians.
    pub probiou: bool,
    /// A pixel in several true masks belongs only to the smallest.
    pub exclusive_masks: bool,
    /// A predicted outline runs through its mask's boundary pixels, and not around them.
    pub restored_outlines: bool,
    /// OKS is scaled by a share of the true box, and a truth with no labelled point can match nothing.
    pub yolo_oks: bool,
}

impl ShapeRules {
    /// Whether a similarity changes when an image is stretched, so that fractions of it cannot be compared.
    pub fn need_pixels(self, geometry: Geometry) -> bool {
        match geometry {
            Geometry::Box => false,
            Geometry::Rotated => self.probiou,
            Geometry::Mask | Geometry::Keypoints => true,
        }
    }
}

/// How all the shapes of two sides are compared.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub geometry: Geometry,
    pub rules: ShapeRules,
    pub sigmas: &'a [f64],
    /// Whether the truth's keypoints came with no visibility.
    pub true_pairs: bool,
    /// If masks' boundaries are compared too, their depth as a share of the image's diagonal.
    pub boundary: Option<f64>,
}

/// A shape on its image.
#[derive(Debug, Clone, Copy)]
pub struct Placed<'a> {
    pub shape: Shape<'a>,
    /// What its x and y are multiplied by to give pixels.
    pub scale: [f64; 2],
    pub truth: bool,
}

impl Placed<'_> {
    /// Left, top, width and height, in pixels.
    pub fn bounds(self) -> [f64; 4] {
        let bounds = self.shape.bounds();
        std::array::from_fn(|index| bounds[index] * self.scale[index % 2])
    }
}

/// Where a shape comes from, for the message that refuses it.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub source: &'a str,
    pub image: &'a Id,
    pub truth: bool,
}

/// One of the two objects whose similarity is asked for.
pub struct Operand<'a> {
    pub shape: Shape<'a>,
    pub scale: [f64; 2],
    /// The shape's position among those that the image began with.
    pub number: usize,
    /// The bounds of a region, and otherwise the object's box.
    pub rect: &'a Rect,
    /// The left, top, width and height that the input gave, in pixels.
    pub xywh: [f64; 4],
    /// Whether the input gave that box. If not, it is the shape's bounds.
    pub boxed: bool,
    pub area: f64,
}

#[derive(Debug, Default)]
pub struct Comparer {
    geometry: Geometry,
    canvas: Canvas,
    keypoints: KeypointScene,
    rotated: RotatedScene,
}

impl Comparer {
    /// Begins an image, given any stated width and height, and its shapes with the truth's first.
    pub fn reset<'a>(
        &mut self,
        Setting { geometry, rules, sigmas, true_pairs, boundary }: Setting,
        size: Option<[f64; 2]>,
        shapes: impl Iterator<Item = Placed<'a>>,
    ) {
        self.geometry = geometry;
        match geometry {
            // With no size to draw on, polygons leave their objects the areas of their boxes.
            Geometry::Box => self.canvas.reset(false, None, std::iter::empty()),
            Geometry::Mask => {
                let mask =
                    |one: Placed<'a>| if let Shape::Mask(mask) = one.shape { Some(mask) } else { None };
                self.canvas.reset(rules.restored_outlines, size, shapes.filter_map(mask));
                self.canvas.compare_boundaries(boundary);
            }
            Geometry::Keypoints => self.keypoints.reset(rules.yolo_oks, sigmas, true_pairs),
            Geometry::Rotated => self.rotated.reset(rules),
        }
    }

    /// Gives each pixel of these truths, by their numbers and bounds, to the smallest that holds it.
    pub fn make_exclusive<'a>(&mut self, truths: impl Iterator<Item = (usize, &'a Rect)>) {
        self.canvas.make_exclusive(truths);
    }

    /// Refuses a shape that cannot be compared, and counts in `warning` one that can match nothing.
    pub fn check(&mut self, one: Placed, owner: Owner, warning: &mut Option<Warning>) -> Result<()> {
        match one.shape {
            Shape::Mask(mask) => self.canvas.check(mask, one.scale, owner, warning),
            Shape::Keypoints(points) => self.keypoints.check(points.len(), owner),
            Shape::Rotated(rotated) => {
                self.rotated.check(rotated, owner, warning);
                Ok(())
            }
        }
    }

    /// Left, top, width and height of a box that holds all that is compared of a shape.
    pub fn bounds(&mut self, number: usize, one @ Placed { shape, scale, truth }: Placed) -> [f64; 4] {
        match shape {
            Shape::Mask(mask) => self.canvas.bounds(mask, scale, truth),
            Shape::Rotated(rotated) => self.rotated.bounds(number, rotated, scale, truth),
            Shape::Keypoints(_) => one.bounds(),
        }
    }

    /// The area that places a shape in an area range, if it can be measured.
    pub fn area(&mut self, number: usize, one: Placed) -> Option<f64> {
        match one.shape {
            Shape::Mask(mask) => self.canvas.area(number, mask, one.scale, one.truth).map(f64::from),
            Shape::Keypoints(_) => Some(self.bounds(number, one)[2..].iter().product()),
            Shape::Rotated(rotated) => self.geometry.has_shapes().then(|| rotated.area(one.scale)),
        }
    }

    /// How far outside a prediction's bounds, as a share of their size, a truth's bounds can lie if the
    /// similarity reaches `least`. None if they can lie anywhere.
    pub fn margin(&self, least: f64) -> Option<f64> {
        match self.geometry {
            Geometry::Mask => (least > 0.0).then_some(0.0),
            Geometry::Rotated => self.rotated.margin(least),
            Geometry::Box | Geometry::Keypoints => None,
        }
    }

    /// Visits each point that the truth labels, with its position, its distance in pixels and its share of
    /// the similarity. Only keypoints have such points.
    pub fn each_point(&mut self, truth: &Operand, prediction: &Operand, visit: impl FnMut(usize, f64, f64)) {
        if let (Shape::Keypoints(a), Shape::Keypoints(b)) = (truth.shape, prediction.shape) {
            self.keypoints.each_point([a, b], [truth, prediction], visit);
        }
    }

    /// A similarity below `least` may be given as 0. `true_shape` gives the image's truths by their numbers.
    #[inline]
    pub fn similarity<'a>(
        &mut self,
        [truth, prediction]: [&Operand; 2],
        crowd: bool,
        least: f64,
        true_shape: impl Fn(usize) -> Shape<'a>,
    ) -> f64 {
        match (truth.shape, prediction.shape) {
            (Shape::Mask(a), Shape::Mask(b)) => {
                let true_mask =
                    |number| if let Shape::Mask(mask) = true_shape(number) { Some(mask) } else { None };
                self.canvas.iou([a, b], [truth, prediction], crowd, least, true_mask)
            }
            (Shape::Keypoints(a), Shape::Keypoints(b)) => {
                self.keypoints.similarity([a, b], [truth, prediction], least)
            }
            (Shape::Rotated(a), Shape::Rotated(b)) => {
                self.rotated.similarity([a, b], [truth, prediction], crowd, least)
            }
            // A join refuses sides of different geometries.
            (Shape::Mask(_) | Shape::Keypoints(_) | Shape::Rotated(_), _) => 0.0,
        }
    }
}
