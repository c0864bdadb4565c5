//! The tables that accompany boxes: image sizes, class names and class maps.

use super::cells::intern_image;
use crate::base::error::{Result, excerpt};
use crate::base::id::{Id, Interner};
use crate::base::parallel::Workers;
use crate::dataset::MAX_CLASSES;
use crate::read::columns::role;
use crate::read::csv::{CsvColumn, CsvTable, Text};
use crate::refuse;

const MAX_CLASS_COLUMNS: usize = 32;

/// The cells of a table with a row per class, from the first row that fills two on. Empty if no row does.
pub fn class_rows(text: Text, workers: Workers) -> Result<Vec<Vec<String>>> {
    let name = text.name.clone();
    let pair = |cells: &[String]| cells.iter().filter(|cell| !cell.is_empty()).count() > 1;
    let Ok(table) = CsvTable::named(text, "two columns", pair) else { return Ok(Vec::new()) };
    let width = table.header().len();
    if width > MAX_CLASS_COLUMNS {
        refuse!(Limit at name, "{name} has more than the limit of {MAX_CLASS_COLUMNS} columns; give a row to each class");
    }
    let mut rows = vec![table.header().to_vec()];
    table.rows(workers, |row| {
        if rows.len() > MAX_CLASSES {
            refuse!(Limit at name, "{name} lists more than {MAX_CLASSES} classes, which is the limit");
        }
        rows.push((0..width).map(|column| row.text(CsvColumn(column)).into()).collect());
        Ok(())
    })?;
    Ok(rows)
}

/// Each image's width and height. Without a header, the columns are image, width and height.
pub fn image_sizes(text: Text, workers: Workers) -> Result<Vec<(Id, [f64; 2])>> {
    let name = text.name.clone();
    let locate = |cells: &[String]| {
        let best = |roles: &[&str]| {
            let ranked = |(at, cell): (usize, &String)| {
                let (role, rank) = role(cell)?;
                Some((roles.iter().position(|found| *found == role)?, rank, at))
            };
            cells.iter().enumerate().filter_map(ranked).min().map(|found| found.2)
        };
        let lengths = [best(&["image_width", "w"])?, best(&["image_height", "h"])?];
        let first = || (0..cells.len()).find(|at| !lengths.contains(at) && !cells[*at].is_empty());
        Some((best(&["image"]).or_else(first)?, lengths))
    };
    let wanted = "the columns image, width and height";
    let table = CsvTable::named(text.clone(), wanted, |cells| locate(cells).is_some())
        .or_else(|error| CsvTable::positional(text, &["image", "width", "height"], &[1, 2]).or(Err(error)))?;
    let Some((image, lengths)) = locate(table.header()) else {
        refuse!(Columns at name, "{name} has no header with {wanted}; rename {:?}", excerpt(&table.header().join(",")));
    };

    let (mut ids, mut sizes) = (Interner::default(), Vec::new());
    table.rows(workers, |row| {
        let [width, height] = lengths.map(|column| match row.number(CsvColumn(column))? {
            length if length > 0.0 => Ok(length),
            _ => Err(row.error(CsvColumn(column), "is no size; give a positive number of pixels")),
        });
        let size = [width?, height?];
        match sizes.get(intern_image(&mut ids, row.text(CsvColumn(image))) as usize) {
            Some(before) if *before != size => {
                return Err(row.error(CsvColumn(image), "is listed twice, with two sizes; keep one"));
            }
            Some(_) => {}
            None => sizes.push(size),
        }
        Ok(())
    })?;
    Ok(ids.ids.into_iter().zip(sizes).collect())
}
