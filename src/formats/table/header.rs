//! Decides what each column of a table of boxes holds.

use crate::dataset::Side;
use crate::error::{Error, Result};
use crate::formats::columns::{Columns, option, plain, role, typed_roles};
use crate::geometry::BoxFormat;
use crate::refuse;
use crate::table::{Table, Text, listed, normalize};

type Roles = Vec<Option<&'static str>>;

const COORDINATES: [&str; 11] = ["x1", "y1", "x2", "y2", "cx", "cy", "x", "y", "w", "h", "box"];

pub struct Header {
    /// A cell that holds a whole box counts as four more columns, after the table's own.
    pub columns: Columns,
    pub whole_box: Option<usize>,
    /// The image's width and height, unless they turn out to be the box's.
    pub size: Option<[usize; 2]>,
    /// Further columns that name the image, such as a file beside an id.
    pub other_images: Vec<usize>,
    /// The class's name, beside its label.
    pub class_name: Option<usize>,
    /// Where no column is known to hold the class, those that might.
    possible_labels: Vec<String>,
}

impl Header {
    /// The warning, if no column is known to hold the class though one might.
    pub fn unlabelled(&self, name: &str, side: Side) -> Option<String> {
        (!self.possible_labels.is_empty()).then(|| {
            format!(
                "box(es) in {name} count as one class, since no column is named label or class; if one of {} \
                 holds the class, pick it with {}, as in label=header",
                listed(&self.possible_labels),
                option(side)
            )
        })
    }
}

/// `described` are roles in column order, or roles with their headers. Other roles are found by name.
pub fn open(
    text: Text,
    described: &[(String, Option<String>)],
    side: Side,
    box_format: Option<BoxFormat>,
) -> Result<(Table, Header)> {
    let name = text.name.clone();
    let typed = typed_roles(&described.iter().map(|(role, _)| role).collect::<Vec<_>>(), side)?;
    let headers: Vec<&str> = described.iter().filter_map(|(_, header)| header.as_deref()).collect();
    let positional = headers.is_empty() && !described.is_empty();
    let (table, mut roles) = if positional {
        let is_coordinate = |&at: &usize| typed[at].is_some_and(|role| COORDINATES.contains(&role));
        let names: Vec<_> = typed.iter().map(|role| role.unwrap_or("_")).collect();
        let table =
            Table::positional(text, &names, &(0..typed.len()).filter(is_coordinate).collect::<Vec<_>>())?;
        let mut roles = typed.clone();
        roles.resize(table.header().len(), None);
        (table, roles)
    } else if headers.len() < described.len() {
        refuse!("{}: give every column in order, or each as role=header, but not a mixture", option(side));
    } else {
        named(text, &typed, &headers, side)?
    };

    let find = |roles: &Roles, role: &str| roles.iter().position(|own| *own == Some(role));
    let guessed = |role: &str| !typed.contains(&Some(role));
    let titles: Vec<_> = table.header().iter().map(|title| plain(title)).collect();
    let whole_box =
        find(&roles, "box").filter(|_| !guessed("box") || Columns::new(&roles, Side::Truth, None).is_err());
    let beside_box = roles.clone();
    if whole_box.is_some() {
        roles.iter_mut().for_each(|own| *own = own.filter(|role| !COORDINATES.contains(role)));
        roles.extend(["x", "y", "w", "h"].map(Some));
    }
    let columns = Columns::new(&roles, side, box_format).map_err(|fault| {
        Error::Input(format!("{name}: {fault}; {} says which column is which", option(side)))
    })?;
    if columns.image.is_none() {
        refuse!(
            "{name}: no column names the image; add one, or pick it with {}, as in image=photo",
            option(side)
        );
    }
    let first = columns.coordinates[0].0;
    let open = whole_box.is_some()
        || (columns.box_format == BoxFormat::Xywh && roles[first] == Some("x") && guessed("x"));
    if open && box_format.is_none() {
        refuse!(
            "{name}: the column {:?} does not say whether a box starts with its corner or its centre; give \
             --{}-box-format xywh, cxcywh or xyxy (in Python, box_format= of read_truth or read_predictions)",
            table.header()[whole_box.unwrap_or(first)],
            side.name()
        );
    }
    if guessed("x1") && titles.iter().any(|title| title == "x3") {
        refuse!(
            "{name} has a column x3, so its shapes are not upright boxes; give xmin, ymin, xmax and ymax"
        );
    }

    let picked = |title: &str| headers.iter().any(|header| normalize(header) == normalize(title));
    // Columns with a familiar name that the row does not use, and the user has not spoken for.
    let used = |at: &usize| {
        [columns.image, columns.label].contains(&Some(*at))
            || columns.coordinates.iter().any(|own| own.0 == *at)
            || picked(&table.header()[*at])
    };
    let spare = |wanted: &'static str| {
        let alike = |&at: &usize| !positional && role(&titles[at]).is_some_and(|found| found.0 == wanted);
        (0..titles.len()).filter(alike).filter(|at| !used(at)).collect::<Vec<_>>()
    };
    let length = |own: &str, short: &'static str| {
        find(&beside_box, own).or(spare(short).into_iter().find(|&at| !titles[at].contains("box")))
    };
    let unexplained = |title: &&String| {
        !positional && columns.label.is_none() && !title.is_empty() && role(title).is_none() && !picked(title)
    };
    let header = Header {
        possible_labels: table.header().iter().filter(unexplained).cloned().collect(),
        whole_box,
        size: length("image_width", "w").zip(length("image_height", "h")).map(Into::into),
        other_images: if guessed("image") { spare("image") } else { Vec::new() },
        class_name: spare("label").into_iter().find(|&at| guessed("label") && titles[at].ends_with("name")),
        columns,
    };
    Ok((table, header))
}

fn named(text: Text, typed: &Roles, headers: &[&str], side: Side) -> Result<(Table, Roles)> {
    let name = text.name.clone();
    let is_header = |cells: &[String]| {
        let found: Roles =
            cells.iter().map(|cell| Some(role(cell)?.0)).chain(typed.iter().copied()).collect();
        let boxed = found.contains(&Some("box")) || Columns::new(&found, Side::Truth, None).is_ok();
        boxed && headers.iter().all(|header| cells.contains(&normalize(header)))
    };
    let wanted = match headers {
        [] => format!(
            "columns such as image, label, xmin, ymin, xmax and ymax ({} describes others)",
            option(side)
        ),
        _ => format!("the columns {}, and four for the box", headers.join(", ")),
    };
    let table = Table::named(text, &wanted, is_header)?;

    let mut roles: Roles = vec![None; table.header().len()];
    let mut picked = vec![false; roles.len()];
    for (role, header) in typed.iter().zip(headers) {
        let at = table.column(&[header])?.0;
        if std::mem::replace(&mut picked[at], true) {
            refuse!("{} picks the column {header:?} twice", option(side));
        }
        roles[at] = *role;
    }
    // A frame's number is an image's id only within one video, so that takes the user's word.
    let familiar = |(at, title): (usize, &String)| {
        role(title)
            .filter(|found| !picked[at] && !typed.contains(&Some(found.0)) && plain(title) != "frame")
            .map(|found| (found, at))
    };
    let mut candidates: Vec<_> = table.header().iter().enumerate().filter_map(familiar).collect();
    candidates.sort_unstable();
    for rivals in candidates.chunk_by(|a, b| a.0.0 == b.0.0) {
        let ((role, _), at) = rivals[0];
        if let Some((_, other)) = rivals.get(1).filter(|next| next.0 == rivals[0].0) {
            let (first, second, title) = (at + 1, other + 1, &table.header()[at]);
            refuse!("{name}: columns {first} and {second} are both named {title:?}; rename one");
        }
        roles[at] = Some(role);
    }
    Ok((table, roles))
}
