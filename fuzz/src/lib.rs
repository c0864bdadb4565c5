//! What the fuzz targets share.

use boxscore::base::error::Result;
use boxscore::base::id::Id;
use boxscore::base::parallel::Workers;
use boxscore::dataset::{Builder, Checks, Dataset, Listing, Origin, Side};
use boxscore::geometry::{BoxFormat, Geometry};
use boxscore::protocol::{UNBOXED, UNLABELLED};
use boxscore::read::ReadOptions;
use boxscore::read::coco::rules::RecordRules;
use boxscore::read::coco::{Reading, Source, Tuning};

/// Image, label, coordinates, score or area if there is one, and flags.
pub type Found = (Id, Id, [f64; 4], Option<f64>, u8);

pub fn serial() -> Workers<'static> {
    Workers::new(Some(1), None)
}

pub fn checks(side: Side, box_format: BoxFormat, drop_invalid: bool) -> Checks {
    Checks { side, box_format, drop_invalid, geometry: Geometry::Box, infer_geometry: false }
}

/// The JSON library alone, on one share.
pub const PLAIN: Tuning = Tuning { share_bytes: None, window_bytes: 1 << 16, learn_layouts: false };

pub fn read_coco(bytes: &[u8], options: &ReadOptions, tuning: Tuning) -> Option<Dataset> {
    let (source, rules) = (Source::Bytes(bytes), RecordRules::new(options, false));
    Reading { source, name: "", rules, tuning, store: None, workers: serial() }.read().ok()
}

/// A dataset with shapes also serves where boxes are scored, so its boxes must be those of `upright`.
pub fn check_same_boxes(shaped: &Dataset, upright: &Dataset) {
    assert_eq!(boxes(rows(shaped)), boxes(rows(upright)));
}

/// Every row, by image. Whatever the input was, each must pass the checks.
pub fn rows(dataset: &Dataset) -> Vec<Found> {
    let mut rows = Vec::new();
    for (number, image) in (0..).zip(dataset.images.iter()) {
        dataset.visit(number, |row, class| {
            assert!(checks(dataset.side, dataset.box_format, false).accepts(row));
            let label = dataset.classes[class as usize].label.clone();
            let value = Some(row.value).filter(|value| !value.is_nan());
            rows.push((image.id.clone(), label, row.coordinates, value, row.flags));
        });
    }
    rows
}

/// The rows without the flags that only their shapes give them.
pub fn boxes(mut rows: Vec<Found>) -> Vec<Found> {
    rows.iter_mut().for_each(|row| row.4 &= !(UNBOXED | UNLABELLED));
    rows
}

/// The rows that `read` adds to image 0 of a fresh builder.
pub fn one_file<T>(checks: Checks, read: impl FnOnce(u32, &mut Builder) -> Result<T>) -> Result<Vec<Found>> {
    let mut builder = Builder::new(checks, String::new(), 0);
    read(builder.images.int(0), &mut builder)?;
    Ok(rows(&Dataset::assemble("", checks, Origin::TextFiles, Listing::default(), vec![builder], serial())?))
}

/// Numbers as the standard library reads them, if they are all there and make a box of modest size.
pub fn plain_numbers<'a, const N: usize>(fields: impl Iterator<Item = &'a str>) -> Option<[f64; N]> {
    let modest = |field: &str| field.parse().ok().filter(|value| (0.0..1e15).contains(value));
    fields.map(modest).collect::<Option<Vec<f64>>>()?.try_into().ok()
}
