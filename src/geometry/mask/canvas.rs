//! Draws and compares the masks of one image. A mask is drawn only when a pair needs it.

use std::ops::Range;

use super::Mask;
use super::boundary::Boundaries;
use super::outline::Restorer;
use super::polygon::{self, Vertex};
use super::rle;
use super::spans::{self, Size, Span};
use crate::base::error::{Result, Warning};
use crate::geometry::{Fault, Operand, Owner, Rect};
use crate::refuse;

/// Drawn masks are kept for the image's other pairs until they hold this many spans.
const MAX_KEPT_SPANS: usize = 1 << 22;

/// A mask's area, and its place among the kept spans.
type Drawn = (u32, Range<usize>);

#[derive(Debug, Default)]
pub(in crate::geometry) struct Canvas {
    /// What polygons are drawn on, or why they cannot be. None if the image's size is unknown.
    size: Option<Fault<Size>>,
    /// The size of the first true mask that was checked.
    true_size: Option<Size>,
    /// Whether predicted outlines are restored, and not filled as polygons.
    restores: bool,
    /// The number and the bounds of each truth, if truths may not share a pixel.
    rivals: Vec<(usize, [f64; 4])>,
    /// By shape number: each whole mask, and what its rivals leave of each truth.
    whole: Vec<Option<Drawn>>,
    exclusive: Vec<Option<Drawn>>,
    spans: Vec<Span>,
    fresh: Vec<Span>,
    changes: Vec<u32>,
    vertices: Vec<Vertex>,
    restorer: Restorer,
    boundaries: Boundaries,
}

impl Canvas {
    /// Polygons are drawn at the image's stated width and height, or else at the size of its first runs.
    pub fn reset<'a>(
        &mut self,
        restores: bool,
        stated: Option<[f64; 2]>,
        mut masks: impl Iterator<Item = Mask<'a>>,
    ) {
        let stated = stated.map(|[width, height]| Size::new(height, width));
        self.size = stated.or_else(|| masks.find_map(Mask::measures).map(|measures| Ok(measures.size)));
        (self.true_size, self.restores) = (None, restores);
        self.rivals.clear();
        self.forget();
    }

    /// With a ratio, a pair has the lower of its IoU and its boundaries', unless the truth is a crowd.
    pub fn compare_boundaries(&mut self, ratio: Option<f64>) {
        self.boundaries.ratio = ratio;
    }

    /// Gives each pixel of these truths, by their numbers and bounds, to the smallest that holds it.
    pub fn make_exclusive<'a>(&mut self, truths: impl Iterator<Item = (usize, &'a Rect)>) {
        self.rivals.extend(truths.map(|(number, bounds)| (number, bounds.corners)));
    }

    #[inline]
    fn size(&self) -> Option<Size> {
        self.size.as_ref()?.as_ref().ok().copied()
    }

    /// Refuses polygons that cannot be drawn, and counts in `warning` each mask of the wrong size.
    pub fn check(
        &mut self,
        mask: Mask,
        scale: [f64; 2],
        owner: Owner,
        warning: &mut Option<Warning>,
    ) -> Result<()> {
        let Owner { source, image, truth } = owner;
        let size = match (mask, &self.size) {
            (Mask::Runs(measures, _), _) => Ok(measures.size),
            (_, None) => Err("its size is unknown; give its width and height in \"images\"".into()),
            (Mask::Polygons(_), Some(size)) => size.clone(),
            (Mask::Outline(outline), Some(size)) => {
                size.clone().and_then(|size| outline.check(scale).map(|()| size))
            }
        };
        let size = match size {
            Ok(size) => size,
            Err(fault) => {
                let image = image.quoted();
                refuse!(Record at source, "{source}: the polygons of image {image} cannot be drawn: {fault}")
            }
        };
        self.true_size = self.true_size.or(truth.then_some(size));
        if let Some(expected) = self.true_size.filter(|expected| *expected != size) {
            let first = || {
                let message = format!(
                    "mask(s) differ in size from the truth of their image, and so cannot match it (first, \
                     {size} against {expected} in image {}); resize each mask to its image's [height, width]",
                    image.quoted()
                );
                Warning::new("mask-size", 0, message)
            };
            warning.get_or_insert_with(first).count += 1;
        }
        Ok(())
    }

    /// A truth's bounds are those of its whole mask.
    pub fn bounds(&self, mask: Mask, scale: [f64; 2], truth: bool) -> [f64; 4] {
        match mask {
            Mask::Outline(outline) if self.restores && !truth => {
                outline.restored_bounds(scale).map(f64::from)
            }
            Mask::Outline(outline) => outline.polygon_bounds(scale).map(f64::from),
            Mask::Runs(..) | Mask::Polygons(_) => mask.bounds(),
        }
    }

    /// A truth's area is that of its whole mask. Polygons have none on an image of unknown size.
    pub fn area(&mut self, number: usize, mask: Mask, scale: [f64; 2], truth: bool) -> Option<u32> {
        if let Some(measures) = mask.measures() {
            return Some(measures.area);
        }
        self.size()?;
        self.make_room();
        Some(self.draw(number, mask, scale, truth).0)
    }

    /// Masks of different sizes have -1, as in pycocotools. An IoU below `least` may be given as 0.
    /// `true_mask` gives the image's truths by their numbers.
    #[inline]
    pub fn iou<'a>(
        &mut self,
        masks: [Mask; 2],
        [truth, prediction]: [&Operand; 2],
        crowd: bool,
        least: f64,
        true_mask: impl Fn(usize) -> Option<Mask<'a>>,
    ) -> f64 {
        let [(true_size, true_area), (predicted_size, predicted_area)] = masks.map(|mask| match mask {
            Mask::Runs(measures, _) => (Some(measures.size), Some(measures.area)),
            Mask::Polygons(_) | Mask::Outline(_) => (self.size(), None),
        });
        if true_size != predicted_size {
            return -1.0;
        }
        // The best IoU that the boxes and the known areas allow spares most masks their drawing.
        let (a, b) = (truth.rect.corners, prediction.rect.corners);
        let length = |axis: usize| (a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis])).max(0.0);
        let shared = (length(0) * length(1)) as u32;
        let hopeless = |true_area: Option<u32>| {
            let overlap = [true_area, predicted_area].into_iter().flatten().fold(shared, u32::min);
            let best =
                spans::iou(overlap, true_area.unwrap_or(overlap), predicted_area.unwrap_or(overlap), crowd);
            best < 0.999 * least
        };
        let has_rivals = self.rivals.len() > 1;
        if hopeless(true_area.filter(|_| !has_rivals)) {
            return 0.0;
        }
        self.make_room();
        let (true_area, true_spans) = if has_rivals {
            self.draw_exclusive(truth, masks[0], &true_mask)
        } else {
            self.draw(truth.number, masks[0], truth.scale, true)
        };
        if hopeless(Some(true_area)) {
            return 0.0;
        }
        let (predicted_area, predicted_spans) =
            self.draw(prediction.number, masks[1], prediction.scale, false);
        let (a, b) = (&self.spans[true_spans], &self.spans[predicted_spans]);
        let iou = spans::iou(spans::overlap(a, b), true_area, predicted_area, crowd);
        match (self.boundaries.ratio, true_size) {
            (Some(ratio), Some(size)) if !crowd && iou >= least => {
                iou.min(self.boundaries.iou(ratio, [(truth.number, a), (prediction.number, b)], size))
            }
            _ => iou,
        }
    }

    fn draw(&mut self, number: usize, mask: Mask, scale: [f64; 2], truth: bool) -> Drawn {
        if let Some(Some(drawn)) = self.whole.get(number) {
            return drawn.clone();
        }
        let size = self.size();
        let Self { fresh, changes, vertices, .. } = self;
        match (mask, size) {
            // The text was checked when it was read.
            (Mask::Runs(measures, text), _) => _ = rle::decode(text, measures.size, fresh),
            (Mask::Polygons(vertices), Some(size)) => polygon::draw(vertices, size, changes, fresh),
            (Mask::Outline(outline), Some(size)) if self.restores && !truth => {
                self.restorer.draw(outline, scale, size, fresh)
            }
            (Mask::Outline(outline), Some(size)) => {
                polygon::draw(outline.as_polygon(scale, vertices), size, changes, fresh)
            }
            (Mask::Polygons(_) | Mask::Outline(_), None) => fresh.clear(),
        }
        keep(&self.fresh, &mut self.spans, &mut self.whole, number)
    }

    /// Draws what the smaller truths leave of one. YOLO paints the largest first and equal ones in input
    /// order, so the later of those keeps what they share.
    #[inline(never)]
    fn draw_exclusive<'a>(
        &mut self,
        truth: &Operand,
        mask: Mask,
        true_mask: &dyn Fn(usize) -> Option<Mask<'a>>,
    ) -> Drawn {
        if let Some(Some(drawn)) = self.exclusive.get(truth.number) {
            return drawn.clone();
        }
        let (area, whole) = self.draw(truth.number, mask, truth.scale, true);
        let (mut left, own) = (self.spans[whole].to_vec(), truth.rect.corners);
        for index in 0..self.rivals.len() {
            let (number, other) = self.rivals[index];
            let touches = (0..2).all(|axis| other[axis] <= own[axis + 2] && own[axis] <= other[axis + 2]);
            if touches
                && number != truth.number
                && let Some(rival) = true_mask(number)
            {
                self.make_room();
                let (rival_area, taken) = self.draw(number, rival, truth.scale, true);
                if rival_area < area || (rival_area == area && number > truth.number) {
                    left = spans::difference(&left, &self.spans[taken]);
                }
                if left.is_empty() {
                    break;
                }
            }
        }
        keep(&left, &mut self.spans, &mut self.exclusive, truth.number)
    }

    fn make_room(&mut self) {
        if self.spans.len() > MAX_KEPT_SPANS {
            self.forget();
        }
    }

    fn forget(&mut self) {
        self.spans.clear();
        self.whole.clear();
        self.exclusive.clear();
        self.boundaries.forget();
    }
}

/// Adds a mask to the kept spans, and enters it in `table` under its number.
fn keep(mask: &[Span], kept: &mut Vec<Span>, table: &mut Vec<Option<Drawn>>, number: usize) -> Drawn {
    kept.extend_from_slice(mask);
    table.resize(table.len().max(number + 1), None);
    table[number].insert((spans::area(mask), kept.len() - mask.len()..kept.len())).clone()
}
