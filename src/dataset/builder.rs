//! Checks rows as they are read, and joins the threads' shares into a dataset.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Block, Class, Dataset, Image, MAX_CLASSES, Origin, Row, Rows, Run, ShapeBuffer, Shapes, Side};
use crate::base::error::{Error, Result, Warning, setting, without_unit};
use crate::base::id::{Id, Interner};
use crate::base::parallel::Workers;
use crate::geometry::{BoxFormat, Geometry};
use crate::protocol::UNBOXED;
use crate::refuse;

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
    filed: FxHashMap<(Id, String), u32>,
    shapes: Shapes,
    /// Whether the first row with a shape, kept or not, came without a box.
    first_unboxed: Option<bool>,
    place: String,
    records_before: u64,
    rows: Vec<Row>,
    /// Each run's image and its first row.
    runs: Vec<(u32, u32)>,
    /// The record that first gave each image a row.
    mentions: Vec<Option<u64>>,
    /// Good rows that were not kept.
    passed: usize,
    kept_pixels: bool,
    dropped: usize,
    /// The first dropped row's place, its record and its fault.
    first_dropped: Option<(String, u64, String)>,
}

/// What the input lists apart from its rows.
#[derive(Debug, Default)]
pub struct Listing {
    pub images: Vec<Image>,
    /// Whether a row's image must be among `images`.
    pub complete: bool,
    /// If there are any, truths of other classes are left out, as pycocotools leaves them.
    pub classes: Vec<Class>,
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

    pub fn follows(&mut self, records: u64) {
        self.records_before = records;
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

    /// Drops a bad record, or refuses it.
    pub fn reject(&mut self, record: u64, fault: String) -> Result<()> {
        self.drop_record(record, fault).map_err(|fault| self.refusal(record, &fault))
    }

    /// Names the file that the next records come from, in a block that spans several.
    pub fn enter(&mut self, place: String) {
        self.place = place;
    }

    fn locate(&self, record: u64) -> String {
        format!("{} {}", self.place, self.records_before + record)
    }

    pub fn refusal(&self, record: u64, fault: &str) -> Error {
        let advice = match self.checks.side {
            Side::Truth => String::new(),
            Side::Predictions => format!("; {} leaves bad predictions out", setting("on_invalid", "drop")),
        };
        Error::record(&self.place, self.records_before + record, fault, &advice)
    }
}

impl Dataset {
    /// Joins the blocks of `builders`, which are in input order.
    pub fn assemble(
        source: &str,
        checks: Checks,
        origin: Origin,
        listing: Listing,
        builders: Vec<Builder>,
        workers: Workers,
    ) -> Result<Self> {
        let mut warnings = Vec::new();
        if let Some((builder, (place, record, fault))) =
            builders.iter().find_map(|b| Some((b, b.first_dropped.as_ref()?)))
        {
            let place = format!("{place} {}", builder.records_before + record);
            let count = builders.iter().map(|builder| builder.dropped).sum();
            warnings.push(Warning::new(
                "dropped",
                count,
                format!("bad prediction(s) dropped; first, {place}: {fault}"),
            ));
        }

        let geometry = builders.first().map_or(checks, |builder| builder.checks).geometry;
        let first_unboxed = builders.iter().find_map(|builder| builder.first_unboxed).unwrap_or(false);
        let Listing { mut images, complete, mut classes } = listing;
        let (mut image_ids, mut labels) = (Interner::default(), Interner::default());
        distinct_images(source, &mut images, &mut image_ids, workers)?;
        distinct_classes(source, &mut classes, &mut labels, workers)?;
        let closed = checks.side == Side::Truth && !classes.is_empty();
        let mut mentions = vec![None; images.len()];
        let mut namesakes = FxHashMap::default();
        let mut unlisted = (0, None);
        let mut blocks = Vec::new();
        let mut block_runs = Vec::new();

        for mut builder in builders {
            workers.check()?;
            let mut numbers = Vec::with_capacity(builder.mentions.len());
            let mut files: FxHashMap<_, _> =
                builder.filed.drain().map(|((_, file), number)| (number, file)).collect();
            for (id, &record) in builder.images.ids.iter().zip(&builder.mentions) {
                workers.check_at(numbers.len())?;
                let listed = if complete { image_ids.get_alike(id) } else { None };
                let mut number = listed.unwrap_or_else(|| image_ids.id(id));
                let file = files.remove(&(numbers.len() as u32));
                if let (Some(file), Some(image)) = (&file, images.get_mut(number as usize))
                    && image.file.get_or_insert_with(|| file.clone()) != file
                {
                    let key = (id.clone(), file.clone());
                    number = *namesakes.entry(key).or_insert_with(|| image_ids.add_apart(id.clone()));
                }
                numbers.push(number);
                if number as usize == images.len() {
                    if complete {
                        let (place, id) = (builder.locate(record.unwrap_or(0)), id.quoted());
                        refuse!(
                            Images at without_unit(&builder.place), "{place}: image_id {id} is not among the listed images; list it, or remove its boxes"
                        );
                    }
                    images.push(Image { file, ..Image::new(id.clone()) });
                    mentions.push(None);
                }
                if let Some(record) = record
                    && origin == Origin::Records
                {
                    mentions[number as usize]
                        .get_or_insert((blocks.len() as u32, builder.records_before + record));
                }
            }
            builder.runs.iter_mut().for_each(|run| run.0 = numbers[run.0 as usize]);

            let number = |label| if closed { labels.get_alike(label) } else { Some(labels.id(label)) };
            let numbers: Vec<_> = builder.classes.ids.iter().map(number).collect();
            if let Some(class) = numbers.iter().position(Option::is_none) {
                unlisted.0 += builder.rows.iter().filter(|row| numbers[row.class as usize].is_none()).count();
                unlisted.1.get_or_insert(builder.classes.ids[class].quoted());
            }
            if labels.ids.len() > MAX_CLASSES || u32::try_from(builder.rows.len()).is_err() {
                refuse!(Limit at source, "{source} has more than {MAX_CLASSES} classes or 2^32 boxes; check the class column");
            }
            builder.rows.shrink_to_fit();
            let Builder { rows, shapes, place, .. } = builder;
            blocks.push(Block { rows, shapes, classes: numbers, place });
            block_runs.push(builder.runs);
        }
        classes.extend(labels.ids.drain(classes.len()..).map(|label| Class { label, name: None }));
        if let (count, Some(label)) = unlisted {
            let message = format!(
                "truth(s) left out, as pycocotools leaves them, because {source} does not list their category \
                 (first, category_id {label}); add it to \"categories\" to count them"
            );
            warnings.push(Warning::new("unlisted-class", count, message));
        }

        let (runs, starts) = group(&blocks, &block_runs, images.len());
        Ok(Self {
            source: source.into(),
            side: checks.side,
            origin,
            box_format: checks.box_format,
            geometry,
            first_unboxed,
            normalized: false,
            images: Arc::new(images),
            lists_images: complete,
            classes,
            frequencies: Arc::default(),
            names: Vec::new(),
            sizes: Arc::default(),
            relabelled: false,
            class_offset: None,
            classless: None,
            coco: false,
            from_ultralytics: false,
            warnings,
            zero_id: None,
            corrupt: Vec::new(),
            rows: Arc::new(Rows { blocks, runs, starts, mentions }),
        })
    }
}

/// A record repeated identically counts once. Returns the first that is repeated with a difference.
fn distinct<T: PartialEq + Clone>(
    items: &mut Vec<T>,
    mut number: impl FnMut(&T) -> u32,
    workers: Workers,
) -> Result<Option<T>> {
    let mut kept = 0;
    for index in 0..items.len() {
        workers.check_at(index)?;
        let number = number(&items[index]) as usize;
        if number == kept {
            items.swap(kept, index);
            kept += 1;
        } else if items[number] != items[index] {
            return Ok(Some(items[index].clone()));
        }
    }
    items.truncate(kept);
    Ok(None)
}

fn distinct_images(
    source: &str,
    images: &mut Vec<Image>,
    ids: &mut Interner,
    workers: Workers,
) -> Result<()> {
    if let Some(image) = distinct(images, |image| ids.id(&image.id), workers)? {
        let id = image.id.quoted();
        refuse!(Images at source, "{source}: duplicate image id {id} stands for two different images; give each a unique id");
    }
    Ok(())
}

fn distinct_classes(
    source: &str,
    classes: &mut Vec<Class>,
    labels: &mut Interner,
    workers: Workers,
) -> Result<()> {
    if let Some(class) = distinct(classes, |class| labels.id(&class.label), workers)? {
        let label = class.label.quoted();
        refuse!(Classes at source, "{source}: duplicate category id {label} has two different names; give each a unique id");
    }
    if classes.len() > MAX_CLASSES {
        refuse!(Limit at source, "{source} lists more than {MAX_CLASSES} classes, which is the limit");
    }
    Ok(())
}

/// A counting sort of the runs by image. Input that is already grouped has one run per image.
fn group(blocks: &[Block], block_runs: &[Vec<(u32, u32)>], images: usize) -> (Vec<Run>, Vec<usize>) {
    let mut starts = vec![0; images + 2];
    for &(image, _) in block_runs.iter().flatten() {
        starts[image as usize + 2] += 1;
    }
    for index in 1..starts.len() {
        starts[index] += starts[index - 1];
    }
    let mut runs = vec![Run::default(); starts[images + 1]];
    for (block, starts_in_block) in block_runs.iter().enumerate() {
        let ends = starts_in_block.iter().skip(1).map(|run| run.1).chain([blocks[block].rows.len() as u32]);
        for (&(image, start), end) in starts_in_block.iter().zip(ends) {
            let place = &mut starts[image as usize + 1];
            runs[*place] = Run { block: block as u32, start, end };
            *place += 1;
        }
    }
    starts.pop();
    (runs, starts)
}
