//! Tells YOLO's tasks apart by the whole of an input. It counts rows, so how they are shared out plays no
//! part.

use super::signs::{self, Corners};
use super::{Yolo, ending, row};
use crate::base::error::setting;
use crate::dataset::{Checks, Side};
use crate::geometry::{Fault, Geometry};

/// The rows that look like poses with as many points as the first such row has.
#[derive(Debug, Clone, Copy, Default)]
struct Poses {
    points: usize,
    rows: usize,
}

impl Poses {
    fn add(&mut self, later: Self) {
        if self.rows == 0 {
            *self = later;
        } else if self.points == later.points {
            self.rows += later.rows;
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Survey {
    /// The rows that hold only a box.
    boxes: usize,
    /// Those that hold more.
    longer: usize,
    /// Of the longer rows: those that could be polygons, with a confidence if they need one.
    outlines: usize,
    /// Those of four corners, by [`Corners`].
    corners: [usize; 4],
    /// Those that fit the stated kpt_shape.
    fitting: usize,
    /// Those that look like poses: with two numbers a point, with three, and with three but no confidence.
    poses: [Poses; 3],
    /// The most numbers that one has, and the fewest. Both are 0 until there is one.
    lengths: [usize; 2],
    /// The predictions that seem to end in a track id, and those that seem to lack a confidence.
    pub tracked: usize,
    pub unscored: usize,
    /// How many numbers the last row had.
    last_length: usize,
}

/// How an input is to be read.
#[derive(Debug)]
pub struct Verdict {
    /// How many keypoints follow each box, and how many numbers each has.
    pub keypoints: Option<[usize; 2]>,
    pub geometry: Geometry,
    /// The shapes that the rows could be read as.
    pub held: Vec<Geometry>,
    /// Why the input must be refused instead.
    pub refusal: Option<String>,
}

impl Survey {
    pub fn of_boxes(boxes: usize) -> Self {
        Self { boxes, ..Self::default() }
    }

    /// Whether these first rows are enough to expect a verdict by.
    pub fn is_sample(&self) -> bool {
        self.longer >= 64 || (self.boxes > 0 && self.longer == 0)
    }

    /// Counts the numbers after a row's class.
    pub fn add(&mut self, values: &[f64], yolo: Yolo, side: Side) {
        let Some(after_box) = values.len().checked_sub(4) else { return };
        let scored = side == Side::Predictions;
        let tracked = scored && after_box > 1 && ending::is_tracked(values);
        // Whether so many numbers may follow the object.
        let may_trail = |count: usize| count == usize::from(scored) || (count == 2 && tracked);
        if let Some([points, numbers]) = yolo.stated_keypoints
            && after_box.wrapping_sub(points * numbers) <= 2 * usize::from(scored)
        {
            (self.longer, self.fitting) = (self.longer + 1, self.fitting + 1);
            return;
        }
        let trailing = if scored { 2 - after_box % 2 } else { after_box % 2 };
        if may_trail(trailing) && after_box >= trailing {
            self.tracked += usize::from(trailing == 2);
        } else {
            self.unscored += usize::from(scored);
        }
        if after_box <= 2 * usize::from(scored) {
            self.boxes += usize::from(may_trail(after_box));
            return;
        }
        self.longer += 1;
        self.widen([values.len(); 2]);
        let object = &values[..values.len() - trailing];
        let corners = row::open_ring(object).try_into().ok().map(|four| Corners::of(four, yolo.normalized));
        if may_trail(trailing) {
            self.outlines += 1;
            corners.inspect(|&corners| self.corners[corners as usize] += 1);
        }
        // Poses are all of one length, which spares most outlines the tests below.
        let length = std::mem::replace(&mut self.last_length, values.len());
        if length != 0 && length.abs_diff(values.len()) > 1 {
            return;
        }
        let (points, extra) = (after_box / 3, after_box % 3);
        let triples =
            (points > 0 && (extra == 0 || may_trail(extra))).then(|| &values[..values.len() - extra]);
        // A model with other keypoints than the dataset's still has boxes.
        let is_sure = |triples| match scored {
            true => matches!(yolo.stated_keypoints, Some([_, 3])),
            false => signs::has_visibilities(triples, yolo.normalized),
        };
        let sure = triples.is_some_and(is_sure);
        if sure || triples.is_some_and(|triples| signs::has_keypoints(triples, 3)) {
            self.poses[1 + usize::from(scored && extra == 0)].add(Poses { points, rows: 1 });
        }
        if !sure
            && may_trail(trailing)
            && corners != Some(Corners::Rectangle)
            && signs::has_keypoints(object, 2)
        {
            self.poses[0].add(Poses { points: object.len() / 2 - 2, rows: 1 });
        }
    }

    fn widen(&mut self, [most, fewest]: [usize; 2]) {
        if self.lengths[0] == 0 {
            self.lengths = [most, fewest];
        } else if most > 0 {
            self.lengths = [self.lengths[0].max(most), self.lengths[1].min(fewest)];
        }
    }

    pub fn merge(mut self, later: &Self) -> Self {
        self.widen(later.lengths);
        self.boxes += later.boxes;
        self.longer += later.longer;
        self.outlines += later.outlines;
        self.fitting += later.fitting;
        self.tracked += later.tracked;
        self.unscored += later.unscored;
        self.corners.iter_mut().zip(later.corners).for_each(|(count, more)| *count += more);
        self.poses.iter_mut().zip(later.poses).for_each(|(poses, more)| poses.add(more));
        self
    }

    /// The kpt_shape that the rows have, if they are poses. It fails if they may be, and nothing settles it.
    fn keypoints(&self, stated: Option<[usize; 2]>, checks: Checks) -> Fault<Option<[usize; 2]>> {
        let most = |Poses { points, rows }, numbers| {
            // One thin triangle may look like a box and a point.
            (2 * rows > self.longer && (numbers == 3 || rows * points > 1)).then_some([points, numbers])
        };
        let [pairs, triples, unscored] = self.poses;
        let or_polygons = format!("or, if they are polygons, give {}", setting("geometry", "mask"));
        match (stated, most(pairs, 2), most(triples, 3)) {
            (Some([_, 3]), _, Some(other)) if checks.side == Side::Predictions && self.fitting == 0 => {
                Ok(Some(other))
            }
            (Some(_), ..) => Ok(stated),
            (None, None, Some(shape)) => Ok(Some(shape)),
            (None, Some(shape), None) if checks.geometry == Geometry::Keypoints => Ok(Some(shape)),
            (None, Some([points, _]), None) => Err(format!(
                "its rows seem to hold a box and {points} keypoint(s), but could be polygons; give as the \
                 truth the data.yaml that has kpt_shape, or say which they are with {}, mask or rotated",
                setting("geometry", "keypoints")
            )),
            (None, Some(pairs), Some(triples)) => Err(format!(
                "its rows seem to hold keypoints, of kpt_shape {pairs:?} or {triples:?}; give as the truth \
                 the data.yaml that says which {or_polygons}"
            )),
            (None, None, None) if most(unscored, 3).is_some() => Err(format!(
                "its rows seem to hold a box and keypoints of kpt_shape {:?}, which leaves no confidence; \
                 save predictions with save_conf=True (--save-conf) {or_polygons}",
                [unscored.points, 3]
            )),
            // A poor model scatters its keypoints. Traced outlines are never all of one length.
            (None, None, None)
                if self.lengths[0] - self.lengths[1] <= 1
                    && self.poses.iter().any(|poses| poses.rows > 3 && 5 * poses.rows > self.longer) =>
            {
                Err(format!(
                    "its rows are all of one length, and many seem to hold keypoints; give as the truth the \
                     data.yaml that has kpt_shape {or_polygons}"
                ))
            }
            (None, None, None) => Ok(None),
        }
    }

    /// `named` is whether the caller chose `checks.geometry`, and not the other side.
    pub fn verdict(&self, stated: Option<[usize; 2]>, checks: Checks, named: bool) -> Verdict {
        let wanted = checks.geometry;
        let wants_outlines = [Geometry::Mask, Geometry::Rotated].contains(&wanted);
        let (keypoints, mut refusal) = match self.keypoints(stated, checks) {
            _ if stated.is_none() && wants_outlines && named => (None, None),
            Ok(keypoints) => (keypoints, None),
            Err(refusal) => (None, Some(refusal)),
        };
        let held = match keypoints {
            Some(_) if self.longer > 0 => vec![Geometry::Keypoints],
            None if self.outlines > 0 && self.corners.iter().sum::<usize>() == self.outlines => {
                vec![Geometry::Mask, Geometry::Rotated]
            }
            None if self.outlines > 0 => vec![Geometry::Mask],
            _ => Vec::new(),
        };

        let mut geometry = wanted;
        if checks.infer_geometry && !wanted.has_shapes() && !held.is_empty() {
            match keypoints {
                Some(_) if stated.is_some_and(|stated| Some(stated) != keypoints) => {}
                Some(_) => geometry = Geometry::Keypoints,
                None if refusal.is_some() || checks.side == Side::Truth => {}
                None => (geometry, refusal) = self.outlines_geometry(),
            }
        } else if wanted.has_shapes() && self.boxes + self.longer > 0 {
            let lacks = match keypoints {
                _ if self.longer == 0 => Some("only boxes".into()),
                Some(shape) if wants_outlines || stated.is_some_and(|stated| stated != shape) => {
                    Some(format!("boxes with keypoints of kpt_shape {shape:?}"))
                }
                None if !wants_outlines => Some("polygons, unless a data.yaml gives kpt_shape".into()),
                _ => None,
            };
            if let Some(lacks) = lacks {
                refusal.get_or_insert(format!(
                    "its rows hold {lacks}, and the geometry {} is being scored; give both sides the same \
                     shapes, or {} to score their upright bounds",
                    wanted.name(),
                    setting("geometry", "box")
                ));
            }
        }
        // The rows of an input that is refused are only counted.
        Verdict {
            keypoints,
            geometry: if refusal.is_some() { Geometry::default() } else { geometry },
            held,
            refusal,
        }
    }

    /// What predictions that hold outlines are scored as, or why they are refused.
    fn outlines_geometry(&self) -> (Geometry, Option<String>) {
        let [rectangles, clipped, near, other] = self.corners;
        let refusal = if self.boxes > 0 {
            format!(
                "{} of its rows hold a box and {} an outline; keep one run's files, or give {} to score \
                 their upright bounds. If the former are outlines of two points, as older releases of YOLO \
                 saved, give {} and {}",
                self.boxes,
                self.outlines,
                setting("geometry", "box"),
                setting("geometry", "mask"),
                setting("on_invalid", "drop")
            )
        } else if rectangles > 0 && rectangles + clipped == self.outlines {
            return (Geometry::Rotated, None);
        } else if rectangles + clipped + near + other < self.outlines || 2 * other >= self.outlines {
            return (Geometry::Mask, None);
        } else {
            format!(
                "its {} row(s) all have four corners, but {} of them are not rectangles, so they could be \
                 rotated boxes or the outlines of masks; give {}, or mask",
                self.outlines,
                self.outlines - rectangles,
                setting("geometry", "rotated")
            )
        };
        (Geometry::default(), Some(refusal))
    }
}
