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

/// How many truths have a fault, and the image of the first.
#[derive(Default)]
struct Faulty {
    count: usize,
    first: usize,
}

impl Faulty {
    fn add(&mut self, faulty: bool, image: usize) {
        if faulty && self.count == 0 {
            self.first = image;
        }
        self.count += usize::from(faulty);
    }
}

/// Warns of boxes that nothing can match, and of stated areas that misplace their objects. `ids` are those of
/// the join's images.
pub fn placeholders(join: &Join, ids: &[Id], protocol: &Protocol) -> Vec<Warning> {
    let (truth, geometry) = (&join.truth, protocol.view.geometry);
    let [mut empty, mut corner_pixels, mut impossible, mut misplaced] = <[Faulty; 4]>::default();
    let (mut stated, mut first_area, mut all_equal) = (0, None, true);
    let (mut smallest, mut largest) = (f64::INFINITY, 0.0_f64);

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
            empty.add((width == 0.0 || height == 0.0) && !is_line, number);
            corner_pixels.add(!truth.normalized && [x, y, width, height] == [0.0, 0.0, 1.0, 1.0], number);

            let Some([across, down]) = scale else { return };
            let box_area = width * across * height * down;
            (smallest, largest) = (smallest.min(box_area), largest.max(box_area));
            if area.is_nan() || box_area == 0.0 {
                return;
            }
            stated += 1;
            all_equal &= *first_area.get_or_insert(area) == area;
            let too_small = area <= 1.0 && box_area >= SIZEABLE || area < 0.0;
            let too_large = area > 4.0 * box_area.max(SIZEABLE);
            if too_small || too_large || all_equal {
                // A similarity that divides by the area makes it matter within a range too.
                let matters = geometry.traits().scaled_measure.is_some()
                    || protocol.outside(area) != protocol.outside(box_area);
                impossible.add(matters && (too_small || too_large), number);
                misplaced.add(matters, number);
            }
        });
    }

    let mut warnings = Vec::new();
    // Among boxes that are all tiny, one pixel is an ordinary size.
    if largest >= SIZEABLE && corner_pixels.count > 0 {
        let first = if empty.count > 0 { empty.first.min(corner_pixels.first) } else { corner_pixels.first };
        empty = Faulty { count: empty.count + corner_pixels.count, first };
    }
    if geometry.is_box() && empty.count > 0 {
        let message = format!(
            "true box(es) have no area, or are a placeholder such as 0, 0, 1, 1 (first, in image {}), and \
             each counts as a missed object; remove them, and list empty images without a box",
            ids[empty.first].quoted()
        );
        warnings.push(Warning::new("empty-boxes", empty.count, message));
    }
    let constant = all_equal && stated >= LEAST_EQUAL_AREAS && largest > 4.0 * smallest.max(SIZEABLE);
    let areas = if constant { misplaced } else { impossible };
    if areas.count > 0 {
        let use_of_area = geometry
            .traits()
            .scaled_measure
            .map_or("the area ranges go".into(), |name| format!("{name} goes"));
        let message = format!(
            "truth(s) state an area that does not fit their box and looks like a placeholder (first, in \
             image {}), and {use_of_area} by the stated area; give the real areas, or remove the field",
            ids[areas.first].quoted()
        );
        warnings.push(Warning::new("placeholder-areas", areas.count, message));
    }
    warnings
}
