//! Checks and collects rows as they are read.

use rustc_hash::FxHashMap;

use super::aside::Aside;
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
    /// Its part of [`super::Dataset::version`].
    pub version: u64,
    /// The images that rows name by id and file. Files tell apart two images that have one id.
    pub(super) filed: FxHashMap<(Id, String), u32>,
    pub(super) shapes: Shapes,
    /// Whether the first row with a shape came without a box.
    pub(super) first_unboxed: Option<bool>,
    pub(super) place: String,
    pub(super) records_before: u64,
    pub(super) rows: Vec<Row>,
    /// Each run's image and its first row.
    pub(super) runs: Vec<(u32, u32)>,
    /// The record that first gave each image a row.
    pub(super) mentions: Vec<Option<u64>>,
    /// The places before `place`, each with the count of images that had a row by its end.
    pub(super) earlier_places: Vec<(usize, String)>,
    /// How many rows have left for a store or another builder.
    pub(super) passed: usize,
    pub(super) aside: Option<Box<Aside>>,
    /// How many rows there had been at the last pause, and how many bytes were held after it.
    pub(super) reported: (usize, usize),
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
            version: 0,
            filed: FxHashMap::default(),
            shapes: Shapes::default(),
            first_unboxed: None,
            place,
            records_before: 0,
            rows: Vec::with_capacity(capacity),
            runs: Vec::new(),
            mentions: Vec::new(),
            earlier_places: Vec::new(),
            passed: 0,
            aside: None,
            reported: (0, 0),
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

    /// How many good rows there have been.
    pub fn offered(&self) -> usize {
        self.rows.len() + self.passed
    }

    /// Offers a row that `checks` accepts.
    #[inline(always)]
    pub fn push(&mut self, record: u64, image: u32, row: Row) {
        if self.runs.last().is_none_or(|run| run.0 != image) {
            self.runs.push((image, self.rows.len() as u32));
            if self.mentions.len() <= image as usize {
                self.mentions.resize(image as usize, None);
                self.mentions.push(Some(record));
            }
        }
        self.rows.push(row);
    }

    /// Adds consecutive rows of one image, from `first_record` on.
    pub fn push_all(&mut self, first_record: u64, image: u32, rows: &[Row]) {
        if let [first, rest @ ..] = rows {
            self.push(first_record, image, *first);
            self.rows.extend_from_slice(rest);
        }
    }

    /// [`Self::push`], with the row's shape unless the geometry is box.
    #[inline]
    pub fn push_shaped(&mut self, record: u64, image: u32, row: Row, shape: &ShapeBuffer) {
        self.push(record, image, row);
        if self.checks.geometry.has_shapes() {
            self.first_unboxed.get_or_insert(row.flags & UNBOXED != 0);
            self.shapes.push(shape);
        }
    }

    /// Hands over the rows and images so far, with a copy of all else. The rows of `open` also stay, and that
    /// image is then the only one.
    pub fn cut(&mut self, open: &Id) -> Self {
        let mut rest = Self::new(self.checks, self.place.clone(), 0);
        self.classes.ids.iter().for_each(|label| _ = rest.classes.id(label));
        (rest.dropped, rest.first_dropped) = (self.dropped, self.first_dropped.clone());
        rest.first_unboxed = self.first_unboxed;
        if let Some(image) = self.images.get(open) {
            let ends = self.runs.iter().skip(1).map(|run| run.1).chain([self.rows.len() as u32]);
            let runs = self.runs.iter().zip(ends).filter(|(run, _)| run.0 == image);
            for row in runs.flat_map(|(run, end)| run.1 as usize..end as usize) {
                rest.rows.push(self.rows[row]);
                if self.checks.geometry.has_shapes() {
                    rest.shapes.push_from(&self.shapes, row);
                }
            }
            rest.runs.push((rest.images.id(open), 0));
            rest.mentions.push(self.mentions[image as usize]);
            rest.earlier_places.push((1, self.place_of(image as usize).1.into()));
        }
        rest.passed = self.offered() - rest.rows.len();
        std::mem::replace(self, rest)
    }

    /// Goes on in the memory of `buffer`, if that has more room.
    pub fn reuse(&mut self, mut buffer: Vec<Row>) {
        if buffer.capacity() > self.rows.capacity() {
            self.rows.clone_into(&mut buffer);
            self.rows = buffer;
        }
    }

    /// The place that first gave an image a row, and its position among the places.
    pub(super) fn place_of(&self, image: usize) -> (usize, &str) {
        let position = self.earlier_places.partition_point(|&(images, _)| images <= image);
        (position, self.earlier_places.get(position).map_or(&self.place, |(_, place)| place))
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

    /// As [`Self::enter`], where messages must still say in which file each image was first named.
    pub fn continue_in(&mut self, place: String) {
        self.earlier_places.push((self.mentions.len(), std::mem::replace(&mut self.place, place)));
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
