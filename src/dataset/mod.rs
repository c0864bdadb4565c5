//! One side of an evaluation, as a reader leaves it: boxes as given, grouped by image.

mod aside;
mod assemble;
mod builder;
mod chunk;
mod dealt;
mod outline;
mod shapes;
mod store;
mod texts;

use std::sync::Arc;

pub use assemble::Listing;
pub use builder::{Builder, Checks};
pub use dealt::Dealt;
pub(crate) use outline::Outline;
pub use outline::{Outliner, Sighting};
pub use store::RowStore;

use crate::base::error::{self, Result, Warning};
use crate::base::id::Id;
pub use crate::geometry::ShapeBuffer;
use crate::geometry::{BoxFormat, Geometry, KeypointLayout, Shape, Shapes};
use crate::protocol::Flags;
use crate::refuse;

pub const MAX_CLASSES: usize = 100_000;

crate::named! {
    #[derive(Debug, Clone, Copy, Default, PartialEq)]
    pub enum Side {
        #[default]
        Truth = "truth",
        Predictions = "prediction",
    }
}

impl Side {
    /// How a message names an option that has a flag for each side.
    pub fn option(self, argument: &str) -> String {
        self.prefixed(&error::option(argument))
    }

    pub fn setting(self, argument: &str, value: &str) -> String {
        self.prefixed(&error::setting(argument, value))
    }

    fn prefixed(self, option: &str) -> String {
        option.replacen("--", &format!("--{}-", self.name()), 1)
    }
}

/// What kind of input this was, where that decides how it joins the other side.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    /// Records or rows that name their image.
    Records,
    /// A text file per image, whose class numbers are positions in a list of names.
    TextFiles,
    /// A file per image that names its classes: VOC's XML, or DOTA's labels.
    AnnotationFiles,
    /// A list with an entry per image, and their ids.
    Entries,
    /// A list with an entry per image, and no ids.
    Positions,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Row {
    pub coordinates: [f64; 4],
    /// A prediction's score, or a truth's stated area (NaN if it states none).
    pub value: f64,
    /// Numbered within the row's block.
    pub class: u32,
    pub flags: Flags,
}

impl Row {
    /// No real box lies within two pixels of the origin, so such coordinates may be normalised.
    pub fn could_be_fractions(&self) -> bool {
        self.coordinates.iter().all(|value| value.abs() <= 2.0)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Image {
    pub id: Id,
    pub file: Option<String>,
    /// Width and height.
    pub size: Option<[f64; 2]>,
    pub checked: Option<Box<Checked>>,
}

/// What LVIS says of an image's classes, by label.
#[derive(Debug, Clone, PartialEq)]
pub struct Checked {
    pub absent: Vec<Id>,
    /// Present, but not labelled exhaustively.
    pub unfinished: Vec<Id>,
}

crate::named! {
    /// How many of LVIS's training images hold a class.
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub enum Frequency {
        Rare = "rare",
        Common = "common",
        Frequent = "frequent",
    }
}

impl Checked {
    /// An image counts as checked only if it has both lists.
    pub fn new(absent: Option<Vec<Id>>, unfinished: Option<Vec<Id>>) -> Option<Box<Self>> {
        Some(Box::new(Self { absent: absent?, unfinished: unfinished? }))
    }
}

impl Frequency {
    /// From its name or, as LVIS writes it, its first letter.
    pub fn spelled(text: &str) -> Option<Self> {
        let spells = |name: &str| text.eq_ignore_ascii_case(name) || text.eq_ignore_ascii_case(&name[..1]);
        [Self::Rare, Self::Common, Self::Frequent].into_iter().find(|frequency| spells(frequency.name()))
    }
}

impl Image {
    pub fn new(id: Id) -> Self {
        Self { id, file: None, size: None, checked: None }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Class {
    pub label: Id,
    pub name: Option<String>,
}

/// The rows that one thread read. They stay where they were written: joining blocks would copy them all.
#[derive(Debug, Clone)]
pub(crate) struct Block {
    pub(crate) rows: Vec<Row>,
    pub(crate) shapes: Shapes,
    /// From the block's class numbers to the dataset's. None leaves the class out.
    pub(crate) classes: Vec<Option<u32>>,
    /// Begins a message about one of the rows: "results.json, record".
    pub(crate) place: String,
}

impl Block {
    /// A block that only gives mentions their place.
    fn empty(place: String) -> Self {
        Self { rows: Vec::new(), shapes: Shapes::default(), classes: Vec::new(), place }
    }
}

/// A row's block, and its position there.
pub type Place = (u32, u32);

/// Consecutive rows of one image.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Run {
    pub(crate) block: u32,
    pub(crate) start: u32,
    pub(crate) end: u32,
}

#[derive(Debug, Clone)]
pub(crate) struct Rows {
    pub(crate) blocks: Vec<Block>,
    /// By image, then in input order.
    pub(crate) runs: Vec<Run>,
    /// Image i has `runs[starts[i]..starts[i + 1]]`.
    pub(crate) starts: Vec<usize>,
    /// For each image, the block and record that first named it.
    pub(crate) mentions: Vec<Option<(u32, u64)>>,
    /// It is there if the rows are not.
    pub(crate) outline: Option<Outline>,
}

/// Clones share the rows and the images.
#[derive(Debug, Clone)]
pub struct Dataset {
    /// The path, or the argument's name.
    pub source: String,
    pub side: Side,
    pub origin: Origin,
    pub box_format: BoxFormat,
    /// What each row has besides its box.
    pub geometry: Geometry,
    /// The shapes that the input holds beside its boxes, and that another reading would give.
    pub unread: Vec<Geometry>,
    pub keypoints: Arc<KeypointLayout>,
    /// Whether the input's first row, which a part of it may not hold, came without a box.
    pub first_unboxed: bool,
    /// Whether coordinates are fractions of the image's size.
    pub normalized: bool,
    pub images: Arc<Vec<Image>>,
    /// For each of `images`, the absolute path of the picture that was found beside a truth's labels. It is
    /// empty for any other input, and plays no part in a join.
    pub pictures: Arc<Vec<Option<String>>>,
    /// Whether `images` has every image, those with no objects too.
    pub lists_images: bool,
    pub classes: Vec<Class>,
    /// LVIS's frequency of each label.
    pub frequencies: Arc<Vec<(Id, Frequency)>>,
    /// Class names from a separate list.
    pub names: Vec<Class>,
    /// Image sizes from a separate list.
    pub sizes: Arc<Vec<Image>>,
    /// Whether the user has mapped the labels onto the truth's, so that names must not.
    pub relabelled: bool,
    /// What the user added to every label, if they gave an offset and no map.
    pub class_offset: Option<i64>,
    /// Whether it is COCO data, whose ids mean what they mean to pycocotools.
    pub coco: bool,
    /// Whether the records are as Ultralytics' `save_json` writes them.
    pub from_ultralytics: bool,
    /// If it has no class column, the titles of the columns that might be one.
    pub classless: Option<Vec<String>>,
    pub warnings: Vec<Warning>,
    /// The position in the input of the first annotation whose id is 0.
    pub zero_id: Option<usize>,
    /// The images that YOLO's validator would skip, each with a cause. An image may have several.
    pub corrupt: Vec<(u32, String)>,
    /// For a file per image, a hash that tells whether two readings were of the same files. Otherwise 0.
    pub version: u64,
    pub(crate) rows: Arc<Rows>,
}

impl Dataset {
    /// What these predictions are scored as where the caller names no geometry: boxes, if they have any.
    pub fn scored_as(&self) -> Geometry {
        if self.first_unboxed { self.geometry } else { Geometry::default() }
    }

    /// The shapes that the input holds beside its boxes, read or not.
    pub fn beside_boxes(&self) -> impl Iterator<Item = Geometry> {
        let read = (self.geometry != self.scored_as()).then_some(self.geometry);
        read.into_iter().chain(self.unread.iter().copied())
    }

    /// What coordinates are multiplied by to give pixels, on an image of this width and height.
    #[inline]
    pub fn scale(&self, size: [f64; 2]) -> [f64; 2] {
        if self.normalized { size } else { [1.0; 2] }
    }

    pub fn boxes(&self) -> usize {
        match &self.rows.outline {
            Some(outline) => outline.boxes,
            None => self.rows.blocks.iter().map(|block| block.rows.len()).sum(),
        }
    }

    pub fn boxes_in(&self, image: u32) -> usize {
        match &self.rows.outline {
            Some(outline) => outline.counts[image as usize],
            None => self.runs(image).iter().map(|run| (run.end - run.start) as usize).sum(),
        }
    }

    /// Visits an image's rows in input order, each with its position in `classes`.
    #[inline]
    pub fn visit(&self, image: u32, mut visit: impl FnMut(&Row, u32)) {
        for run in self.runs(image) {
            let block = &self.rows.blocks[run.block as usize];
            for row in &block.rows[run.start as usize..run.end as usize] {
                if let Some(class) = block.classes[row.class as usize] {
                    visit(row, class);
                }
            }
        }
    }

    /// The positions in the input of the rows that `visit` visits.
    pub fn positions(&self, image: u32) -> impl Iterator<Item = usize> {
        let before = |block: u32| {
            self.rows.blocks[..block as usize].iter().map(|earlier| earlier.rows.len()).sum::<usize>()
        };
        self.places(image).map(move |(block, row)| before(block) + row as usize)
    }

    /// Where the rows that `visit` visits are.
    pub fn places(&self, image: u32) -> impl Iterator<Item = Place> {
        self.runs(image).iter().flat_map(|run| {
            let block = &self.rows.blocks[run.block as usize];
            let kept = |&row: &u32| block.classes[block.rows[row as usize].class as usize].is_some();
            (run.start..run.end).filter(kept).map(|row| (run.block, row))
        })
    }

    /// A row and its shape. The dataset must have shapes.
    #[inline(always)]
    pub fn at(&self, (block, row): Place) -> (&Row, Shape<'_>) {
        let block = &self.rows.blocks[block as usize];
        (&block.rows[row as usize], block.shapes.get(row as usize))
    }

    /// An outline has only the rows that tell its units.
    pub fn all_rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.blocks.iter().flat_map(|block| &block.rows)
    }

    /// Whether each class has a row.
    pub fn used_classes(&self) -> Vec<bool> {
        let mut used = vec![false; self.classes.len()];
        for &class in self.rows.blocks.iter().flat_map(|block| &block.classes).flatten() {
            used[class as usize] = true;
        }
        used
    }

    /// Where an image is first named, for a message.
    pub fn mention(&self, image: u32) -> String {
        match self.rows.mentions[image as usize] {
            Some((block, record)) => format!("{} {record}", self.rows.blocks[block as usize].place),
            None => self.source.clone(),
        }
    }

    /// Adds `offset` to every label, then looks it up in `map`. Labels that `map` lacks are refused.
    pub fn relabelled(&self, offset: i64, map: Option<&[(Id, Id)]>) -> Result<Self> {
        let mut dataset = Self { class_offset: map.is_none().then_some(offset), ..self.clone() };
        if offset == 0 && map.is_none() {
            return Ok(dataset);
        }
        dataset.relabelled = true;
        let map: Option<rustc_hash::FxHashMap<_, _>> = map.map(|map| map.iter().cloned().collect());
        for (class, used) in dataset.classes.iter_mut().zip(self.used_classes()) {
            let (source, given) = (&self.source, class.label.quoted());
            let label = match &class.label {
                label if offset == 0 => label.clone(),
                Id::Int(label) => Id::integer((i128::from(*label) + i128::from(offset)).into()),
                Id::Big(label) => Id::integer(&**label + offset),
                Id::Text(_) => {
                    refuse!(Classes at source, "{source}: class {given} is a name, so no class offset can be added to it")
                }
            };
            class.name = None;
            class.label = match map.as_ref().map(|map| map.get(&label)) {
                Some(Some(mapped)) => mapped.clone(),
                Some(None) if used => refuse!(
                    Classes at source, "{source}: the class map has no entry for class {}; add one, or check that these \
                     predictions need the map",
                    label.quoted()
                ),
                _ => label,
            };
        }
        Ok(dataset)
    }

    /// The memory of its last block's rows, unless a clone shares them.
    pub fn into_buffer(self) -> Vec<Row> {
        Arc::into_inner(self.rows)
            .and_then(|mut rows| rows.blocks.pop())
            .map_or_else(Vec::new, |block| block.rows)
    }

    fn runs(&self, image: u32) -> &[Run] {
        &self.rows.runs[self.rows.starts[image as usize]..self.rows.starts[image as usize + 1]]
    }
}
