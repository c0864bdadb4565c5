//! Decides what each column of a table of boxes holds.

use super::rotated::{CORNERS, Part, RotatedColumns};
use super::titles::{LOOSE, familiar};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::dataset::Side;
use crate::geometry::{BoxFormat, Geometry};
use crate::read::ReadOptions;
use crate::read::columns::{ColumnRoles, has_upright_box, plain, role, typed_roles};
use crate::read::csv::{CsvTable, Text, listed, normalize};
use crate::{refusal, refuse};

type Roles = Vec<Option<&'static str>>;

const COORDINATES: [&str; 11] = ["x1", "y1", "x2", "y2", "cx", "cy", "x", "y", "w", "h", "box"];
/// Each of these shows that a table has a box, with no other column.
const WHOLE_BOXES: [&str; 4] = ["box", "corners", "rbox", "x3"];
/// What a dataframe calls the shapes of [`Geometry::BESIDE_BOXES`], which are read as arrays.
const SHAPE_TITLES: [&str; 2] = ["masks", "keypoints"];

/// Words in the title of a column that does not hold the class.
const NO_CLASS_WORDS: &str = "index idx unnamed row ann annotation annotator labeller labeler author user track tracker \
     instance detection time timestamp date created updated video sequence camera source url model \
     run epoch fold note notes comment comments occluded occlusion truncated visibility ignore \
     segmentation geometry";

pub struct Header {
    /// The columns' names as the table spells them.
    pub titles: Vec<String>,
    /// Whether the user gave the columns' roles in order.
    pub positional: bool,
    /// A cell that holds a whole box counts as four more columns, after the last real one.
    pub columns: ColumnRoles,
    pub image: usize,
    pub whole_box: Option<usize>,
    /// The image's width and height, unless they turn out to be the box's.
    pub size: Option<[usize; 2]>,
    /// Further columns that name the image, such as a file beside an id.
    pub other_images: Vec<usize>,
    /// The class's name, beside its label.
    pub class_name: Option<usize>,
    pub split: Option<usize>,
    /// Where no column is known to hold the class, the titles of those that might.
    pub possible_labels: Vec<String>,
}

impl Header {
    /// The header of columns whose roles are fixed, with each box in one of them.
    pub fn fixed(titles: &[&str], columns: ColumnRoles, image: usize, boxes: usize) -> Self {
        Self {
            titles: titles.iter().map(|&title| title.into()).collect(),
            positional: false,
            columns,
            image,
            whole_box: Some(boxes),
            size: None,
            other_images: Vec::new(),
            class_name: None,
            split: None,
            possible_labels: Vec::new(),
        }
    }

    /// The header of Parquet or a dataframe.
    pub fn of_titles(name: &str, titles: &[String], options: &ReadOptions, workers: Workers) -> Result<Self> {
        Ok(open(Text::of_titles(name, titles, workers)?, options)?.1)
    }

    /// The columns that hold the box.
    pub fn boxes(&self) -> impl Iterator<Item = usize> {
        let ColumnRoles { coordinates, rotated, .. } = &self.columns;
        let four = coordinates.iter().map(|column| column.0).filter(|_| self.whole_box.is_none());
        let upright = self.whole_box.into_iter().chain(four).filter(|_| rotated.is_none());
        upright.chain(rotated.iter().flat_map(|rotated| &rotated.parts).map(|part| part.column))
    }

    /// The shapes that the table has beside its upright boxes.
    pub fn beside_boxes(&self) -> Vec<Geometry> {
        let has =
            |wanted: &str| self.columns.rotated.is_none() && self.titles.iter().any(|title| title == wanted);
        Geometry::BESIDE_BOXES
            .into_iter()
            .zip(SHAPE_TITLES)
            .filter(|pair| has(pair.1))
            .map(|pair| pair.0)
            .collect()
    }

    /// The columns that the rules read, in order.
    pub fn used(&self) -> impl Iterator<Item = usize> {
        let ColumnRoles { image, label, score, area, flags, .. } = &self.columns;
        let mut used: Vec<_> =
            [*image, *label, *score, *area, self.class_name, self.split].into_iter().flatten().collect();
        used.extend(
            self.boxes().chain(flags.iter().map(|column| column.0)).chain(self.size.into_iter().flatten()),
        );
        used.extend(&self.other_images);
        used.sort_unstable();
        used.dedup();
        used.into_iter()
    }
}

/// What to do about a table with no known class column, given the `titles` of those that might be one.
pub fn class_advice(titles: &[String], side: Side) -> String {
    if titles.is_empty() {
        return format!("add one, or pick it with {}", side.option("columns"));
    }
    format!(
        "if one of {} holds the class, pick it with {}, as in label=header, or else leave them out, as in _=header",
        listed(titles),
        side.option("columns")
    )
}

fn may_hold_class(title: &str) -> bool {
    let title = normalize(title);
    let mut words = title.split(|c: char| !c.is_alphabetic());
    !matches!(&*plain(&title), "" | "id" | "uuid")
        && !words.any(|word| NO_CLASS_WORDS.split(' ').any(|known| known == word))
}

/// The options describe roles in column order, or roles with their headers. Other roles are found by name.
pub fn open(text: Text, options: &ReadOptions) -> Result<(CsvTable, Header)> {
    let ReadOptions { side, box_format, columns: ref described, .. } = *options;
    let name = text.name.clone();
    let typed = typed_roles(&described.iter().map(|(role, _)| role).collect::<Vec<_>>(), side)?;
    let headers: Vec<&str> = described.iter().filter_map(|(_, header)| header.as_deref()).collect();
    let positional = headers.is_empty() && !described.is_empty();
    let (table, mut roles) = if positional {
        let is_coordinate = |&at: &usize| {
            typed[at].is_some_and(|role| COORDINATES.contains(&role) || WHOLE_BOXES.contains(&role))
        };
        let names: Vec<_> = typed.iter().map(|role| role.unwrap_or("_")).collect();
        let table =
            CsvTable::positional(text, &names, &(0..typed.len()).filter(is_coordinate).collect::<Vec<_>>())?;
        // An angle past the described columns would change what their box means.
        let rest = familiar(table.header(), &typed).into_iter().skip(typed.len());
        let angles = rest.map(|found| found.map(|found| found.0).filter(|role| *role == "angle"));
        let roles = typed.iter().copied().chain(angles).take(table.header().len()).collect();
        (table, roles)
    } else if headers.len() < described.len() {
        refuse!(
            Columns,
            "{}: give every column in order, or each as role=header, but not a mixture",
            side.option("columns")
        );
    } else {
        named(text, &typed, &headers, side)?
    };

    let find = |roles: &Roles, role: &str| roles.iter().position(|found| *found == Some(role));
    let guessed = |role: &str| !typed.contains(&Some(role));
    let titles: Vec<_> = table.header().iter().map(|title| plain(title)).collect();
    check_corners(&name, &titles, &roles, &typed, side)?;
    let is_rotated = WHOLE_BOXES[1..].iter().any(|role| find(&roles, role).is_some());
    let whole_box =
        find(&roles, "box").filter(|_| !is_rotated && (!guessed("box") || !has_upright_box(&roles)));
    let beside_box = roles.clone();
    if whole_box.is_some() {
        roles.iter_mut().for_each(|found| *found = found.filter(|role| !COORDINATES.contains(role)));
        roles.extend(["x", "y", "w", "h"].map(Some));
    }
    let mut columns = ColumnRoles::new(&roles, side, box_format).map_err(|fault| {
        refusal!(Columns at name, "{name}: {fault}; {} says which column is which", side.option("columns"))
    })?;
    let Some(image) = columns.image else {
        refuse!(
            Columns at name, "{name}: no column names the image; add one, or pick it with {}, as in image=photo",
            side.option("columns")
        );
    };
    let first = columns.coordinates[0].0;
    let ambiguous = whole_box.is_some()
        || (columns.box_format == BoxFormat::Xywh && roles[first] == Some("x") && guessed("x"));
    if let Some(column) = whole_box {
        let cell = |numbers| Part { column, role: "box", numbers };
        columns.rotated = match columns.rotated.as_ref().and_then(RotatedColumns::angled) {
            Some(angle) => Some(RotatedColumns::new([cell(4), angle])),
            None => options.angle.map(|_| RotatedColumns::new([cell(5)])),
        };
    }
    match box_format.or(options.default_box_format) {
        _ if !ambiguous => {}
        Some(format) => columns.box_format = format,
        // Only a centre will do for these, and `read_angles` says so.
        None if columns.rotated.is_some() => {}
        None => refuse!(
            BoxFormat at name, "{name}: the column {:?} does not say whether a box starts with its corner or its centre; give \
             {} xywh, cxcywh or xyxy",
            table.header()[whole_box.unwrap_or(first)],
            side.option("box_format")
        ),
    }
    let skip = |title: &str| match positional {
        true => format!("write _ in its place in {}", side.option("columns")),
        false => format!("leave it out with {}, as in _={title}", side.option("columns")),
    };
    columns.read_angles(&name, options, |part| table.header()[part.column].clone(), skip)?;

    let picked = |title: &str| headers.iter().any(|header| normalize(header) == normalize(title));
    // Beside corners, a centre shows that the width and the height are the box's.
    let sizes_box = is_rotated && find(&roles, "cx").or(find(&roles, "x")).is_some();
    // A spare column has a familiar name, but no role yet, and the user has not picked it.
    let used = |at: &usize| {
        [columns.image, columns.label].contains(&Some(*at))
            || columns.coordinates.iter().any(|column| column.0 == *at)
            || picked(&table.header()[*at])
            || (sizes_box && matches!(roles[*at], Some("w" | "h")))
    };
    let spare = |wanted: &'static str| {
        let alike = |&at: &usize| !positional && role(&titles[at]).is_some_and(|found| found.0 == wanted);
        (0..titles.len()).filter(alike).filter(|at| !used(at)).collect::<Vec<_>>()
    };
    let length = |long: &str, short: &'static str| {
        find(&beside_box, long).or(spare(short).into_iter().find(|&at| !titles[at].contains("box")))
    };
    let unexplained = |&(at, title): &(usize, &String)| {
        !positional
            && columns.label.is_none()
            && may_hold_class(title)
            && role(title).is_none()
            && beside_box[at].is_none()
            && !picked(title)
    };
    let header = Header {
        possible_labels: table
            .header()
            .iter()
            .enumerate()
            .filter(unexplained)
            .map(|found| found.1.clone())
            .collect(),
        titles: table.header().to_vec(),
        positional,
        image,
        whole_box,
        split: find(&roles, "split"),
        size: length("image_width", "w").zip(length("image_height", "h")).map(Into::into),
        other_images: if guessed("image") { spare("image") } else { Vec::new() },
        class_name: spare("label").into_iter().find(|&at| guessed("label") && titles[at].ends_with("name")),
        columns,
    };
    Ok((table, header))
}

/// Refuses columns that are named as corners, and that are not those of one quadrilateral.
fn check_corners(name: &str, titles: &[String], roles: &Roles, typed: &Roles, side: Side) -> Result<()> {
    let has = |wanted: &str| titles.iter().any(|title| title == wanted);
    if !roles.contains(&Some("x3")) || typed.contains(&Some("x3")) || !has("x3") {
        return Ok(());
    }
    // xmin and xmax have the roles of x1 and x2, but are no corners.
    let is_numbered = |role: &&str| typed.contains(&Some(role)) || has(role);
    if has("x5") || (has("x0") && has("x4")) || !CORNERS[..4].iter().all(is_numbered) {
        refuse!(
            Columns at name, "{name} has a column x3, so its shapes are not upright boxes, but they are not \
             four corners either; give x1, y1 and so on to y4, or pick an upright box with {}, as in \
             x1=xmin,y1=ymin,x2=xmax,y2=ymax",
            side.option("columns")
        );
    }
    Ok(())
}

/// Whether a header has the columns of a box, upright or rotated, with the roles that the user gave.
pub fn names_a_box(titles: &[String], typed: &[Option<&'static str>]) -> bool {
    let by_name = familiar(titles, typed).into_iter().map(|found| Some(found?.0));
    let found: Roles = by_name.chain(typed.iter().copied()).collect();
    WHOLE_BOXES.iter().any(|role| found.contains(&Some(role))) || has_upright_box(&found)
}

fn named(text: Text, typed: &Roles, headers: &[&str], side: Side) -> Result<(CsvTable, Roles)> {
    let name = text.name.clone();
    let is_header = |cells: &[String]| {
        names_a_box(cells, typed) && headers.iter().all(|header| cells.contains(&normalize(header)))
    };
    let wanted = match headers {
        [] => format!(
            "columns such as image, label, xmin, ymin, xmax and ymax ({} describes others)",
            side.option("columns")
        ),
        _ => format!("the columns {}, and four for the box", headers.join(", ")),
    };
    let table = CsvTable::named(text, &wanted, is_header)?;

    let mut roles: Roles = vec![None; table.header().len()];
    let mut picked = vec![false; roles.len()];
    for (role, header) in typed.iter().zip(headers) {
        let at = table.column(header)?.0;
        if std::mem::replace(&mut picked[at], true) {
            refuse!(Columns, "{} picks the column {header:?} twice", side.option("columns"));
        }
        roles[at] = *role;
    }
    // A frame's number is an image's id only within one video, so the user must pick that column.
    let is_free = |&((role, _), at): &((&str, usize), usize)| {
        !picked[at] && !typed.contains(&Some(role)) && plain(&table.header()[at]) != "frame"
    };
    let by_name = familiar(table.header(), typed).into_iter().enumerate();
    let mut candidates: Vec<_> =
        by_name.filter_map(|(at, found)| Some((found?, at))).filter(is_free).collect();
    candidates.sort_unstable();
    let has_role = |role| typed.contains(&Some(role)) || candidates.iter().any(|found| found.0.0 == role);
    let needs_angle = !WHOLE_BOXES[1..].iter().copied().any(has_role);
    for rivals in candidates.chunk_by(|a, b| a.0.0 == b.0.0) {
        let ((role, rank), at) = rivals[0];
        let is_namesake = |other: usize| plain(&table.header()[other]) == plain(&table.header()[at]);
        if let Some((_, other)) = rivals.get(1).filter(|next| is_namesake(next.1)) {
            let (first, second, title) = (at + 1, other + 1, &table.header()[at]);
            refuse!(Columns at name, "{name}: columns {first} and {second} are both named {title:?}; rename one");
        }
        // Two columns of angles may differ in their unit, or in what they measure.
        let is_alike = |other: usize| role == "angle" && needs_angle && (rank < LOOSE) == (other < LOOSE);
        if let Some((_, other)) = rivals.get(1).filter(|next| is_alike(next.0.1)) {
            let (first, second) = (&table.header()[at], &table.header()[*other]);
            refuse!(
                Columns at name, "{name}: both {first:?} and {second:?} could hold the angle of a rotated \
                 box; pick one with {}, as in angle={first}, or leave both out, as in _={first},_={second}",
                side.option("columns")
            );
        }
        roles[at] = Some(role);
    }
    Ok((table, roles))
}
