//! The columns of a table or a text file that hold a rotated box.

use crate::base::error::{Result, setting};
use crate::dataset::{Checks, Dataset, Row, ShapeBuffer};
use crate::geometry::{Angle, BoxFormat, Fault, Geometry, RawShape};
use crate::protocol::UNBOXED;
use crate::read::ReadOptions;
use crate::read::columns::ColumnRoles;
use crate::refuse;

pub const CORNERS: [&str; 8] = ["x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"];

/// A column, and how many of the box's numbers each of its cells holds.
#[derive(Debug, Clone, Copy)]
pub struct Part {
    pub column: usize,
    pub role: &'static str,
    pub numbers: usize,
}

#[derive(Debug, Clone)]
pub struct RotatedColumns {
    /// In order, their numbers are four corners, or a centre, a size and an angle.
    pub parts: Vec<Part>,
    /// [`ColumnRoles::read_angles`] sets it, for boxes that have an angle.
    angle: Option<Angle>,
}

impl RotatedColumns {
    pub fn new(parts: impl IntoIterator<Item = Part>) -> Self {
        Self { parts: parts.into_iter().collect(), angle: None }
    }

    /// The columns that need no upright box beside them. Corners come first, since they need no convention.
    pub fn whole(roles: &[Option<&str>]) -> Fault<Option<Self>> {
        let part = |role: &'static str, numbers| {
            Some(Part { column: roles.iter().position(|found| *found == Some(role))?, role, numbers })
        };
        let corners = CORNERS.map(|role| part(role, 1));
        if corners[4..].iter().all(Option::is_none) {
            return Ok(part("corners", 8).or(part("rbox", 5)).map(|part| Self::new([part])));
        }
        match corners.iter().position(Option::is_none) {
            None => Ok(Some(Self::new(corners.into_iter().flatten()))),
            Some(at) => {
                Err(format!("a rotated box needs x1, y1 and so on to y4, and {} is missing", CORNERS[at]))
            }
        }
    }

    /// The part that ends in the angle, unless the box is given as corners.
    pub fn angled(&self) -> Option<Part> {
        self.parts.last().copied().filter(|_| self.parts.iter().map(|part| part.numbers).sum::<usize>() == 5)
    }

    /// Checks the box of these numbers, leaves it in `shape`, and gives the row its upright bounds.
    #[inline]
    pub fn complete(
        &self,
        numbers: &[f64; 8],
        row: &mut Row,
        shape: &mut ShapeBuffer,
        checks: Checks,
    ) -> Fault<()> {
        let raw = match (self.angle, *numbers) {
            (Some(angle), [x, y, width, height, turn, ..]) => {
                RawShape::Turned([x, y, width, height, turn], angle)
            }
            (None, _) => RawShape::Numbers(numbers),
        };
        shape.parse(raw, Checks { geometry: Geometry::Rotated, ..checks })?;
        row.coordinates = shape.shape().bounds();
        row.flags |= if checks.geometry.has_shapes() { UNBOXED } else { 0 };
        if checks.accepts(row) { Ok(()) } else { Err(checks.fault(row, "the box")) }
    }
}

impl ColumnRoles {
    /// Takes the unit of the angles from the options, or refuses angles whose meaning is open. `title` gives
    /// a column's name, and `skip` says how to leave that column out.
    pub fn read_angles(
        &mut self,
        source: &str,
        options: &ReadOptions,
        title: impl Fn(Part) -> String,
        skip: impl Fn(&str) -> String,
    ) -> Result<()> {
        let side = options.side;
        let Some(rotated) = &mut self.rotated else {
            if options.angle.is_some() {
                refuse!(
                    Columns at source,
                    "{source} has no column of angles for {}; leave that out, or give the column the role \
                     angle in {}",
                    side.option("angle"),
                    side.option("columns")
                );
            }
            return Ok(());
        };
        let Some(part) = rotated.angled() else { return Ok(()) };
        let title = title(part);
        rotated.angle = options.angle;
        if rotated.angle.is_none() {
            refuse!(
                BoxFormat at source,
                "{source}: the column {title:?} makes its boxes rotated, and an angle's unit and direction \
                 are never guessed; give {} degrees-clockwise, degrees-counterclockwise, radians-clockwise \
                 or radians-counterclockwise, as seen on the screen. To score the boxes as upright, {}",
                side.option("angle"),
                skip(&title)
            );
        }
        if self.box_format != BoxFormat::Cxcywh {
            refuse!(
                BoxFormat at source,
                "{source}: the column {title:?} turns boxes that are not given by their centres, and tools \
                 differ in the point that such a box turns about; give cx, cy, w and h, or the corners x1, \
                 y1 and so on to y4. If a box does start with its centre, give {}",
                side.setting("box_format", "cxcywh")
            );
        }
        Ok(())
    }

    /// What the columns hold, whichever geometry is read.
    pub fn geometry(&self) -> Geometry {
        if self.rotated.is_some() { Geometry::Rotated } else { Geometry::Box }
    }

    /// A rotated box is kept only where it is scored. Its row has its bounds.
    pub fn checks(&self, options: &ReadOptions) -> Checks {
        let checks = options.box_checks(self.box_format);
        if self.rotated.is_none() {
            return checks;
        }
        let is_kept = checks.infer_geometry || options.geometry == Geometry::Rotated;
        let geometry = if is_kept { Geometry::Rotated } else { checks.geometry };
        Checks { geometry, box_format: BoxFormat::Xywh, ..checks }
    }

    /// Refuses rows that lack the geometry which was asked for, and notes the shapes that were not kept.
    pub fn check_geometry(&self, dataset: &mut Dataset, options: &ReadOptions) -> Result<()> {
        let (source, wanted) = (&dataset.source, options.geometry);
        if wanted.has_shapes() && dataset.geometry != wanted && dataset.boxes() > 0 {
            let held = self.geometry();
            let advice = if wanted == Geometry::Rotated {
                "the corners x1, y1 and so on to y4, or a column of angles"
            } else {
                "COCO JSON or arrays"
            };
            refuse!(
                Geometry at source,
                "{source} holds only the geometry {}, and {} is being scored; give {advice}, or {} to score \
                 upright boxes",
                held.name(),
                wanted.name(),
                setting("geometry", "box")
            );
        }
        let Some(rotated) = &self.rotated else { return Ok(()) };
        if options.normalized.unwrap_or(dataset.normalized) && rotated.angle.is_some() {
            refuse!(
                Units at source,
                "{source} has angles, and its boxes are fractions of their images. Tools differ in how they \
                 divide the sides of a rotated box; give pixels or corners or, if these are pixels, {}",
                options.side.setting("normalized", "false")
            );
        }
        dataset.unread.extend((!dataset.geometry.has_shapes()).then_some(Geometry::Rotated));
        Ok(())
    }
}
