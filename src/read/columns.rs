//! What the columns of a text file or a table mean.

use super::table::rotated::{Part, RotatedColumns};
use crate::base::error::{Result, excerpt};
use crate::base::id::Id;
use crate::dataset::{Builder, Checks, Dataset, Row, ShapeBuffer, Side};
use crate::geometry::{BoxFormat, Fault};
use crate::protocol::{CROWD, DIFFICULT, Flags};
use crate::refuse;

const BOXES: [(BoxFormat, [&str; 4]); 3] = [
    (BoxFormat::Xyxy, ["x1", "y1", "x2", "y2"]),
    (BoxFormat::Cxcywh, ["cx", "cy", "w", "h"]),
    (BoxFormat::Xywh, ["x", "y", "w", "h"]),
];

/// Each role, and other names that people give it, the likeliest first.
const ROLES: [(&str, &str); 27] = [
    (
        "image",
        "imageid imageids imgid imagename imagepath imagefile img imgname imgpath filename filepath \
         file path frame",
    ),
    ("label", "labels labelid class classid cls categoryid labelname classname category categoryname name"),
    ("score", "scores confidence conf confidencescore probability prob"),
    ("x1", "xmin minx left xtl bboxleft"),
    ("y1", "ymin miny top ytl bboxtop"),
    ("x2", "xmax maxx right xbr"),
    ("y2", "ymax maxy bottom ybr"),
    ("x3", ""),
    ("y3", ""),
    ("x4", ""),
    ("y4", ""),
    ("cx", "xcenter xcentre centerx centrex xc"),
    ("cy", "ycenter ycentre centery centrey yc"),
    ("x", "bboxx"),
    ("y", "bboxy"),
    ("w", "bboxw bboxwidth boxwidth width"),
    ("h", "bboxh bboxheight boxheight height"),
    ("angle", "angles theta θ rotation rot rotate degrees deg radians rad"),
    ("box", "bbox boxes"),
    ("corners", "xyxyxyxy obbcorners"),
    ("rbox", "obb rboxes rbbox rotatedbox rotatedbbox cxcywhr cxcywha"),
    ("image_width", "imagewidth imgwidth imgw"),
    ("image_height", "imageheight imgheight imgh"),
    ("area", ""),
    ("iscrowd", ""),
    ("difficult", ""),
    ("split", "datasplit datasetsplit subset imageset set"),
];

/// What may stand before and after the name of a column of angles, as in box_angle_deg.
const ANGLE_PREFIXES: &str = "bbox box rbox obb rect rotation rot orientation object pred predicted gt true";
const ANGLE_SUFFIXES: &str =
    "counterclockwise clockwise ccw cw degrees degree degs deg radians radian rads rad in";

/// A column's name without letter case, spaces or punctuation.
pub fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The role that a name stands for, and how far down its list of names it is.
pub fn role(name: &str) -> Option<(&'static str, usize)> {
    let named = |name: &str| {
        ROLES.iter().find_map(|(role, others)| {
            Some((
                *role,
                [*role].into_iter().chain(others.split_whitespace()).position(|known| known == name)?,
            ))
        })
    };
    let name = plain(name);
    named(&name).or_else(|| {
        let shorten = |name, suffix| str::strip_suffix(name, suffix).unwrap_or(name);
        let stem = ANGLE_SUFFIXES.split(' ').fold(name.as_str(), shorten);
        let mut cores =
            ANGLE_PREFIXES.split(' ').filter_map(|prefix| stem.strip_prefix(prefix)).chain([stem]);
        // "rectangle" is no angle of a rect.
        let is_angle =
            name != "rectangle" && cores.any(|core| named(core).is_some_and(|found| found.0 == "angle"));
        is_angle.then_some(("angle", 50 + name.len()))
    })
}

/// The format and the columns of the first of `boxes` that the roles have.
fn upright_box<'a>(
    roles: &[Option<&str>],
    mut boxes: impl Iterator<Item = &'a (BoxFormat, [&'static str; 4])>,
) -> Option<(BoxFormat, [(usize, &'static str); 4])> {
    let find = |role: &str| roles.iter().position(|found| *found == Some(role));
    // The corner may be called x1 beside a width, or x beside an x2.
    let either = |role: &'static str| {
        let other = match role {
            "x" => "x1",
            "y" => "y1",
            "x1" => "x",
            "y1" => "y",
            same => same,
        };
        Some((find(role).or(find(other))?, role))
    };
    boxes.find_map(|(format, [a, b, c, d])| Some((*format, [either(a)?, either(b)?, either(c)?, either(d)?])))
}

pub fn has_upright_box(roles: &[Option<&str>]) -> bool {
    upright_box(roles, BOXES.iter()).is_some()
}

/// The roles that the user typed. "_" skips a column.
pub fn typed_roles(names: &[impl AsRef<str>], side: Side) -> Result<Vec<Option<&'static str>>> {
    let mut roles = Vec::new();
    for name in names.iter().map(AsRef::as_ref) {
        match role(name) {
            None if !plain(name).is_empty() => {
                let known = ROLES.map(|role| role.0).join(", ");
                refuse!(
                    Columns,
                    "{}: {name:?} is unknown; choose from {known}, or _ to skip a column",
                    side.option("columns")
                );
            }
            Some((role, _)) if roles.contains(&Some(role)) => {
                refuse!(Columns, "{} names {role} twice", side.option("columns"))
            }
            found => roles.push(found.map(|found| found.0)),
        }
    }
    Ok(roles)
}

#[derive(Debug, Clone)]
pub struct ColumnRoles {
    pub count: usize,
    pub image: Option<usize>,
    pub label: Option<usize>,
    pub box_format: BoxFormat,
    /// These are not read if there is a rotated box, which gives its row its bounds.
    pub coordinates: [(usize, &'static str); 4],
    pub rotated: Option<RotatedColumns>,
    pub score: Option<usize>,
    pub area: Option<usize>,
    pub flags: Vec<(usize, &'static str, Flags)>,
}

impl ColumnRoles {
    /// From the names that the user typed, in column order.
    pub fn typed(names: &[impl AsRef<str>], side: Side, box_format: Option<BoxFormat>) -> Result<Self> {
        let roles = typed_roles(names, side)?;
        if roles.contains(&Some("split")) {
            refuse!(
                Columns,
                "{}: only a table can have a column of splits; write _ to skip it",
                side.option("columns")
            );
        }
        if let Some(role) = roles.iter().flatten().find(|role| ["corners", "rbox"].contains(role)) {
            refuse!(
                Columns,
                "{}: only a table can have {role} in one column; name each number, as in \
                 x1,y1,x2,y2,x3,y3,x4,y4 or cx,cy,w,h,angle",
                side.option("columns")
            );
        }
        Self::new(&roles, side, box_format)
            .or_else(|fault| refuse!(Columns, "{}: {fault}", side.option("columns")))
    }

    pub fn new(roles: &[Option<&str>], side: Side, box_format: Option<BoxFormat>) -> Fault<Self> {
        let find = |role: &str| roles.iter().position(|found| *found == Some(role));
        let (named_format, coordinates, rotated) = match RotatedColumns::whole(roles)? {
            Some(rotated) => {
                (BoxFormat::Cxcywh, [(rotated.parts[0].column, rotated.parts[0].role); 4], Some(rotated))
            }
            None => {
                // Beside a centre, a size and an angle, two corners are only the bounds.
                let centred =
                    BOXES.iter().filter(|found| found.0 == BoxFormat::Cxcywh && find("angle").is_some());
                let (format, coordinates) = upright_box(roles, centred.chain(&BOXES))
                    .ok_or("the box needs four columns: x1,y1,x2,y2 or x,y,w,h or cx,cy,w,h")?;
                let turned = |angle| {
                    let columns = coordinates.into_iter().chain([(angle, "angle")]);
                    RotatedColumns::new(columns.map(|(column, role)| Part { column, role, numbers: 1 }))
                };
                (format, coordinates, find("angle").map(turned))
            }
        };
        if side == Side::Predictions && find("score").is_none() {
            return Err(
                "there is no score column, and AP needs a confidence for each prediction; add one or, if \
                        this is the truth, swap the arguments"
                    .into(),
            );
        }
        let truth = |role| find(role).filter(|_| side == Side::Truth);
        let flags = [("iscrowd", CROWD), ("difficult", DIFFICULT)];
        Ok(Self {
            count: roles.len(),
            image: find("image"),
            label: find("label"),
            box_format: box_format.unwrap_or(named_format),
            coordinates,
            rotated,
            score: find("score").filter(|_| side == Side::Predictions),
            area: truth("area"),
            flags: flags.into_iter().filter_map(|(role, flag)| Some((truth(role)?, role, flag))).collect(),
        })
    }

    /// The checked row, without its class. A rotated box is left in `shape`.
    pub fn row(&self, fields: &[&str], shape: &mut ShapeBuffer, checks: Checks) -> Fault<Row> {
        let [a, b, c, d] = self.coordinates.map(|(column, role)| number(role, fields[column]));
        let value = match (self.score, self.area.filter(|&column| !fields[column].is_empty())) {
            (Some(column), _) => number("score", fields[column])?,
            (None, Some(column)) => {
                Some(number("area", fields[column])?).filter(|area| !area.is_nan()).ok_or("area is NaN")?
            }
            (None, None) => f64::NAN,
        };
        let mut row = Row { coordinates: [a?, b?, c?, d?], value, class: 0, flags: 0 };
        for &(column, role, flag) in &self.flags {
            row.flags |= flag * Flags::from(boolean(role, fields[column])?);
        }
        if let Some(rotated) = &self.rotated {
            let mut numbers = [0.0; 8];
            for (value, part) in numbers.iter_mut().zip(&rotated.parts) {
                *value = number(part.role, fields[part.column])?;
            }
            return rotated.complete(&numbers, &mut row, shape, checks).map(|()| row);
        }
        if checks.accepts(&row) { Ok(row) } else { Err(checks.fault(&row, "the box")) }
    }
}

pub fn boolean(role: &str, text: &str) -> Fault<bool> {
    match text.to_ascii_lowercase().as_str() {
        "" | "0" | "0.0" | "0,0" | "false" | "no" | "unspecified" => Ok(false),
        "1" | "1.0" | "1,0" | "true" | "yes" => Ok(true),
        _ => Err(format!("{role} is \"{}\"; give 0 or 1", excerpt(text))),
    }
}

/// A number with a decimal point or a decimal comma.
#[inline]
pub fn number(role: &str, text: &str) -> Fault<f64> {
    fast_float2::parse(text)
        .or_else(|_| fast_float2::parse(text.replacen(',', ".", 1)))
        .map_err(|_| format!("{role} is \"{}\"; give a number", excerpt(text)))
}

/// A class that only its position in the row marks as one. A fraction there is a misplaced score or
/// coordinate.
pub fn positional_label(text: &str) -> Fault<Id> {
    match Id::label(text) {
        _ if text.is_empty() => Err("the class is missing".into()),
        Id::Text(_) if number("", text).is_ok_and(|value| 0.0 < value && value < 1.0) => Err(format!(
            "the class is {}, which is not a whole number; check the order of the columns",
            excerpt(text)
        )),
        label => Ok(label),
    }
}

/// The number in the builder of a [`positional_label`].
pub fn class(text: &str, builder: &mut Builder) -> Fault<u32> {
    if text.is_ascii() && text.starts_with(char::is_alphabetic) {
        return Ok(builder.classes.text(text));
    }
    match text.parse() {
        Ok(label) if text == "0" || !text.starts_with(['0', '+', '-']) => Ok(builder.classes.int(label)),
        _ => Ok(builder.classes.id(&positional_label(text)?)),
    }
}

/// Boxes that are all zeros are a detector's padding, and tell nothing.
pub fn looks_normalized(dataset: &Dataset) -> bool {
    dataset.all_rows().all(Row::could_be_fractions)
        && dataset.all_rows().any(|row| row.coordinates != [0.0; 4])
}
