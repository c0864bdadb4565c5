//! Checks and collects rows as they are read.

use rustc_hash::FxHashMap;

use super::{Row, ShapeBuffer, Shapes, Side};
use crate::base::error::{Code, Error, Result, Warning, setting};
use crate::base::id::{Id, Interner};
use crate::geometry::{BoxFormat, Geometry};
use crate::protocol::UNBOXED;

/// Up to here, an area fits an f32.
const MAX_COORDINATE: f64 = 1e15;

#[derive(Debug, Clone, Copy)]
pub struct Checks {
    pub side: Side,
    pub box_format: BoxFormat,
    /// Drop bad predictions instead of refusing them. Bad truth is always refused.
    pub drop_invalid: bool,
    /// What is read besides the box.
    pub geometry: Geometry,
    /// Whether predictions that have no boxes are read as the shapes that they have.
    pub infer_geometry: bool,
    pub keep: Keep,
}

/// Which of the good rows a reader keeps. It checks them all.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Keep {
    #[default]
    All,
    /// Enough to show every image, and whether the boxes are in pixels.
    Outline,
    /// Those of the images whose keys lie in this closed range.
    Keys(u64, u64),
}

impl Checks {
    #[inline]
    pub fn accepts(self, row: &Row) -> bool {
        let [width, height] = self.box_format.size(row.coordinates);
        let value = match self.side {
            Side::Truth => !(row.value < 0.0 || row.value.is_infinite()),
            Side::Predictions => row.value.is_finite(),
        };
        row.coordinates
            .iter()
            .fold(value & (width >= 0.0) & (height >= 0.0), |ok, c| ok & (c.abs() <= MAX_COORDINATE))
    }

    /// What is wrong with a row that is not accepted. `field` is what the input calls the box.
    #[cold]
    pub fn fault(self, row: &Row, field: &str) -> String {
        let shown = format!("{field} {:?}", row.coordinates);
        let [width, height] = self.box_format.size(row.coordinates);
        if row.coordinates.iter().any(|c| !c.is_finite()) {
            format!("{shown} is not finite; repair or remove it")
        } else if row.coordinates.iter().any(|c| c.abs() > MAX_COORDINATE) {
            format!("{shown} is past the limit of {MAX_COORDINATE:e}; repair or remove it")
        } else if width < 0.0 || height < 0.0 {
            let (size, format) = (if width < 0.0 { "width" } else { "height" }, self.box_format.name());
            format!("{shown} has a negative {size} when read as {format}; check the box format, or repair it")
        } else if self.side == Side::Truth {
            format!("area is {:?}; give a finite area that is not negative, or none", row.value)
        } else {
            format!("score is {:?}, which is not finite; repair or remove it", row.value)
        }
    }
}

/// Collects one block. Record numbers are local to it until [`Builder::follows`] places it in its file.
#[derive(Debug)]
pub struct Builder {
    pub checks: Checks,
    pub images: Interner,
    pub classes: Interner,
    /// The images that rows name by id and file. Files tell apart two images that have one id.
    pub(super) filed: FxHashMap<(Id, String), u32>,
    pub(super) shapes: Shapes,
    /// Whether the first row with a shape, kept or not, came without a box.
    pub(super) first_unboxed: Option<bool>,
    pub(super) place: String,
    pub(super) records_before: u64,
    pub(super) rows: Vec<Row>,
    /// Each run's image and its first row.
    pub(super) runs: Vec<(u32, u32)>,
    /// The record that first gave each image a row.
    pub(super) mentions: Vec<Option<u64>>,
    /// Good rows that were not kept.
    passed: usize,
    kept_pixels: bool,
    pub(super) dropped: usize,
    /// The first dropped row's place, its record and its fault.
    pub(super) first_dropped: Option<(String, u64, String)>,
}

impl Builder {
    /// `place` begins a message about one of the rows: "results.json, record".
    pub fn new(checks: Checks, place: String, capacity: usize) -> Self {
        Self {
            checks,
            images: Interner::default(),
            classes: Interner::default(),
            filed: FxHashMap::default(),
            shapes: Shapes::default(),
            first_unboxed: None,
            place,
            records_before: 0,
            rows: Vec::with_capacity(if checks.keep == Keep::All { capacity } else { 0 }),
            runs: Vec::new(),
            mentions: Vec::new(),
            passed: 0,
            kept_pixels: false,
            dropped: 0,
            first_dropped: None,
        }
    }

    /// The number of the image that a row names by both id and file.
    pub fn filed_image(&mut self, id: Id, file: String) -> u32 {
        *self.filed.entry((id, file)).or_insert_with_key(|(id, _)| self.images.add_apart(id.clone()))
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Keeps only the count of the rows so far.
    pub fn forget_rows(&mut self) {
        self.passed += self.rows.len();
        self.rows.clear();
        self.runs.clear();
        self.shapes = Shapes::default();
    }

    pub fn follows(&mut self, records: u64) {
        self.records_before = records;
    }

    /// Makes room for `times` as many more shapes as there are, which spares copying them as they grow.
    pub fn expect_shapes(&mut self, times: usize) {
        self.shapes.reserve_times(times);
    }

    /// How many good rows there were, kept or not.
    pub fn offered(&self) -> usize {
        self.rows.len() + self.passed
    }

    /// Offers a row that `checks` accepts.
    #[inline(always)]
    pub fn push(&mut self, record: u64, image: u32, row: Row) {
        if self.checks.keep != Keep::All && !self.keeps(image, &row) {
            self.passed += 1;
            return;
        }
        if self.runs.last().is_none_or(|run| run.0 != image) {
            self.runs.push((image, self.rows.len() as u32));
            if self.mentions.len() <= image as usize {
                self.mentions.resize(image as usize, None);
                self.mentions.push(Some(record));
            }
        }
        self.rows.push(row);
    }

    /// Adds consecutive rows of one image, from `first_record` on, to a builder that keeps every row.
    pub fn push_all(&mut self, first_record: u64, image: u32, rows: &[Row]) {
        if let [first, rest @ ..] = rows {
            self.push(first_record, image, *first);
            self.rows.extend_from_slice(rest);
        }
    }

    /// [`Self::push`], with the row's shape unless the geometry is box.
    #[inline]
    pub fn push_shaped(&mut self, record: u64, image: u32, row: Row, shape: &ShapeBuffer) {
        let before = self.rows.len();
        self.push(record, image, row);
        if self.checks.geometry.has_shapes() {
            self.first_unboxed.get_or_insert(row.flags & UNBOXED != 0);
            if self.rows.len() > before {
                self.shapes.push(shape);
            }
        }
    }

    #[inline(always)]
    fn keeps(&mut self, image: u32, row: &Row) -> bool {
        if let Keep::Keys(low, high) = self.checks.keep {
            return (low..=high).contains(&self.images.ids[image as usize].key());
        }
        let telling = !self.kept_pixels && !row.could_be_fractions();
        self.kept_pixels |= telling;
        telling || self.mentions.get(image as usize).is_none_or(Option::is_none)
    }

    /// Drops a bad record if that is allowed, and else hands its fault back.
    #[cold]
    pub fn drop_record(&mut self, record: u64, fault: String) -> std::result::Result<(), String> {
        if !self.checks.drop_invalid || self.checks.side == Side::Truth {
            return Err(fault);
        }
        self.dropped += 1;
        self.first_dropped.get_or_insert_with(|| (self.place.clone(), record, fault));
        Ok(())
    }

    /// `builders` are in input order.
    pub fn dropped_warning(builders: &[Self]) -> Option<Warning> {
        let (builder, (place, record, fault)) =
            builders.iter().find_map(|builder| Some((builder, builder.first_dropped.as_ref()?)))?;
        let record = builder.records_before + record;
        let message = format!("bad prediction(s) dropped; first, {place} {record}: {fault}");
        Some(Warning::new("dropped", builders.iter().map(|builder| builder.dropped).sum(), message))
    }

    /// Drops a bad record, or refuses it.
    pub fn reject(&mut self, record: u64, fault: String) -> Result<()> {
        self.drop_record(record, fault).map_err(|fault| self.refusal(record, &fault))
    }

    /// Names the file that the next records come from, in a block that spans several.
    pub fn enter(&mut self, place: String) {
        self.place = place;
    }

    /// Refuses a record that does not fit the geometry.
    pub fn misfit(&self, record: u64, fault: &str) -> Error {
        let mut error = Error::record(&self.place, self.records_before + record, fault, "");
        if let Error::Input(refusal) = &mut error {
            refusal.code = Code::Geometry;
        }
        error
    }

    pub fn refusal(&self, record: u64, fault: &str) -> Error {
        let advice = match self.checks.side {
            Side::Truth => String::new(),
            Side::Predictions => format!("; {} leaves bad predictions out", setting("on_invalid", "drop")),
        };
        Error::record(&self.place, self.records_before + record, fault, &advice)
    }
}
