//! Values that were written into the truth only because a field had to be filled.

use crate::base::error::Warning;
use crate::base::id::Id;
use crate::dataset::Row;
use crate::join::Join;
use crate::protocol::Protocol;

/// An object whose box has this many square pixels covers more than one pixel.
const SIZEABLE: f64 = 100.0;
/// Fewer objects than this may have the same area by chance.
const LEAST_EQUAL_AREAS: usize = 5;

/// How many truths have a fault, and the position and id of the first one's image.
#[derive(Debug, Clone, Default)]
pub(crate) struct Faulty {
    pub(crate) count: usize,
    pub(crate) first: Option<(usize, Id)>,
}

impl Faulty {
    #[inline]
    fn add(&mut self, faulty: bool, image: usize, ids: &[Id]) {
        if faulty && self.count == 0 {
            self.first = Some((image, ids[image].clone()));
        }
        self.count += usize::from(faulty);
    }

    /// The positions in `other` count from `start`.
    fn merged(&self, other: &Self, start: usize) -> Self {
        let first = other.first.clone().map(|(image, id)| (start + image, id));
        Self { count: self.count + other.count, first: self.first.clone().into_iter().chain(first).min() }
    }
}

/// The boxes that nothing can match, and the stated areas that misplace their objects, in some images.
#[derive(Debug, Clone)]
pub struct Placeholders {
    pub(crate) images: usize,
    pub(crate) empty: Faulty,
    pub(crate) corner_pixels: Faulty,
    pub(crate) impossible: Faulty,
    /// This counts only if all stated areas are equal.
    pub(crate) misplaced: Faulty,
    pub(crate) stated: usize,
    pub(crate) first_area: Option<f64>,
    pub(crate) all_equal: bool,
    /// The extremes of the boxes' areas.
    pub(crate) smallest: f64,
    pub(crate) largest: f64,
}

impl Default for Placeholders {
    fn default() -> Self {
        let [empty, corner_pixels, impossible, misplaced] = <[Faulty; 4]>::default();
        Self {
            images: 0,
            empty,
            corner_pixels,
            impossible,
            misplaced,
            stated: 0,
            first_area: None,
            all_equal: true,
            smallest: f64::INFINITY,
            largest: 0.0,
        }
    }
}

impl Placeholders {
    /// `ids` are those of the join's images.
    pub fn of(join: &Join, ids: &[Id], protocol: &Protocol) -> Self {
        let (truth, geometry) = (&join.truth, protocol.view.geometry);
        let mut found = Self { images: ids.len(), ..Self::default() };
        for (number, image) in join.images.iter().enumerate() {
            let Some(position) = image.truth else { continue };
            let scale = if truth.normalized { image.size } else { Some([1.0; 2]) };
            truth.visit(position, |&Row { coordinates, value: area, flags, .. }, _| {
                if flags & protocol.honoured != 0 {
                    return;
                }
                let [x, y, width, height] = truth.box_format.xywh(coordinates);
                // With inclusive pixels, a box of no width is a line of pixels.
                let is_line = protocol.arithmetic.inclusive_pixels() && (x > 0.0 || y > 0.0);
                found.empty.add((width == 0.0 || height == 0.0) && !is_line, number, ids);
                let is_corner = !truth.normalized && [x, y, width, height] == [0.0, 0.0, 1.0, 1.0];
                found.corner_pixels.add(is_corner, number, ids);

                let Some([across, down]) = scale else { return };
                let box_area = width * across * height * down;
                (found.smallest, found.largest) = (found.smallest.min(box_area), found.largest.max(box_area));
                if area.is_nan() || box_area == 0.0 {
                    return;
                }
                found.stated += 1;
                found.all_equal &= *found.first_area.get_or_insert(area) == area;
                let too_small = area <= 1.0 && box_area >= SIZEABLE || area < 0.0;
                let too_large = area > 4.0 * box_area.max(SIZEABLE);
                if too_small || too_large || found.all_equal {
                    // A similarity that divides by the area makes it matter within a range too.
                    let matters = geometry.traits().scaled_measure.is_some()
                        || protocol.outside(area) != protocol.outside(box_area);
                    found.impossible.add(matters && (too_small || too_large), number, ids);
                    found.misplaced.add(matters, number, ids);
                }
            });
        }
        found
    }

    /// Adds those of the images that come next in the join.
    pub fn merge(&mut self, later: Self) {
        let areas = self.first_area.zip(later.first_area);
        *self = Self {
            images: self.images + later.images,
            empty: self.empty.merged(&later.empty, self.images),
            corner_pixels: self.corner_pixels.merged(&later.corner_pixels, self.images),
            impossible: self.impossible.merged(&later.impossible, self.images),
            misplaced: self.misplaced.merged(&later.misplaced, self.images),
            stated: self.stated + later.stated,
            first_area: self.first_area.or(later.first_area),
            all_equal: self.all_equal && later.all_equal && areas.is_none_or(|(a, b)| a == b),
            smallest: self.smallest.min(later.smallest),
            largest: self.largest.max(later.largest),
        };
    }

    pub fn warnings(&self, protocol: &Protocol) -> Vec<Warning> {
        let (geometry, mut warnings) = (protocol.view.geometry, Vec::new());
        // Among boxes that are all tiny, one pixel is an ordinary size.
        let has_sizeable = self.largest >= SIZEABLE;
        let empty = if has_sizeable { self.empty.merged(&self.corner_pixels, 0) } else { self.empty.clone() };
        if let Some((_, id)) = empty.first.filter(|_| geometry.is_box()) {
            let message = format!(
                "true box(es) have no area, or are a placeholder such as 0, 0, 1, 1 (first, in image {}), and \
                 each counts as a missed object; remove them, and list empty images without a box",
                id.quoted()
            );
            warnings.push(Warning::new("empty-boxes", empty.count, message));
        }
        let constant = self.all_equal
            && self.stated >= LEAST_EQUAL_AREAS
            && self.largest > 4.0 * self.smallest.max(SIZEABLE);
        let areas = if constant { &self.misplaced } else { &self.impossible };
        if let Some((_, id)) = &areas.first {
            let use_of_area = geometry
                .traits()
                .scaled_measure
                .map_or("the area ranges go".into(), |name| format!("{name} goes"));
            let message = format!(
                "truth(s) state an area that does not fit their box and looks like a placeholder (first, in \
                 image {}), and {use_of_area} by the stated area; give the real areas, or remove the field",
                id.quoted()
            );
            warnings.push(Warning::new("placeholder-areas", areas.count, message));
        }
        warnings
    }
}
