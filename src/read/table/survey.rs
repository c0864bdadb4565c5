//! What only the whole of a table can show. Surveys of its parts merge, so a cluster learns the same.

use rustc_hash::FxHashSet;

use crate::base::error::{Result, Warning, option};
use crate::base::id::{Id, Interner};
use crate::dataset::{Class, Image, Row, Side};
use crate::geometry::BoxFormat;
use crate::read::csv::listed;
use crate::read::repeats::Repeats;
use crate::read::splits;
use crate::refuse;

/// A message lists no more splits than this.
const MOST_SPLITS: usize = 20;
const FEWEST_SAMPLES: usize = 64;
const ROWS_PER_SAMPLE: usize = 1 << 15;

#[derive(Debug, Clone, Default)]
pub struct Survey {
    pub(crate) rows: u64,
    pub(crate) classes: Vec<Class>,
    /// Whether a class has two names, so that the column of names holds something else.
    pub(crate) misnamed: bool,
    /// Whether some row's width and height are not its box's, so that they are the image's.
    pub(crate) sizes_images: bool,
    /// Whether some box cannot be in fractions, and whether some coordinate is not 0.
    pub(crate) in_pixels: bool,
    pub(crate) placed: bool,
    /// The first values of the split column, and whether any row is of the chosen split.
    pub(crate) splits: Vec<String>,
    pub(crate) has_chosen: bool,
    pub(crate) repeats: Repeats,
    /// The rest is for a cluster's client. First, the warnings of rows that were dropped, that have no box,
    /// and that have no class.
    pub(crate) warnings: [Option<Warning>; 3],
    /// What messages call each file or frame, in input order.
    pub(crate) places: Vec<String>,
    /// Whether an image is named by text or by a file, which the other side may spell differently.
    pub(crate) has_names: bool,
    /// They are listed only to join such names.
    pub(crate) images: Vec<Image>,
    pub(crate) first_image: Option<Image>,
    pub(crate) sample: Vec<SampledImage>,
}

/// One of the images by which shards are cut to about equal sizes.
#[derive(Debug, Clone)]
pub(crate) struct SampledImage {
    pub id: Id,
    /// How many rows it stands for.
    pub rows: f64,
    /// Whether it is the first of the rows that were surveyed together.
    pub starts_chunk: bool,
}

impl SampledImage {
    /// `ids` are the images of so many `rows`, in input order.
    pub fn among(ids: &[Id], rows: u64) -> Vec<Self> {
        let count = (rows as usize / ROWS_PER_SAMPLE).max(FEWEST_SAMPLES).min(ids.len());
        let sampled = |number: usize| Self {
            id: ids[number * ids.len() / count].clone(),
            rows: rows as f64 / count as f64,
            starts_chunk: number == 0,
        };
        (0..count).map(sampled).collect()
    }
}

impl Survey {
    pub fn normalized(&self) -> bool {
        self.placed && !self.in_pixels
    }

    /// `keys` are those of the row's image and class.
    #[inline(always)]
    pub(crate) fn note_box(&mut self, keys: [u64; 2], row: &Row, box_format: BoxFormat) {
        if !self.in_pixels {
            self.in_pixels = !row.could_be_fractions();
            self.placed |= row.coordinates != [0.0; 4];
        }
        self.repeats.add(self.rows, keys, row, box_format);
    }

    pub(crate) fn note_split(&mut self, name: &str) {
        let room = self.splits.len() < MOST_SPLITS;
        if room && !name.is_empty() && !self.splits.iter().any(|known| splits::same(known, name)) {
            self.splits.push(name.into());
        }
    }

    /// `parts` are in input order.
    pub fn merged<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let (mut all, mut labels, mut images) = (Self::default(), Interner::default(), FxHashSet::default());
        for part in parts {
            for class in &part.classes {
                match all.classes.get(labels.id(&class.label) as usize) {
                    Some(held) => all.misnamed |= held.name != class.name,
                    None => all.classes.push(class.clone()),
                }
            }
            part.splits.iter().for_each(|name| all.note_split(name));
            all.images.extend(part.images.iter().filter(|image| images.insert(&image.id)).cloned());
            all.repeats.merge(&part.repeats, all.rows);
            for (held, more) in all.warnings.iter_mut().zip(&part.warnings) {
                let count = held.iter().chain(more).map(|warning| warning.count).sum();
                *held = held.take().or_else(|| more.clone()).map(|first| Warning { count, ..first });
            }
            all.places.extend_from_slice(&part.places);
            all.first_image = all.first_image.or_else(|| part.first_image.clone());
            all.sample.extend_from_slice(&part.sample);
            all.has_names |= part.has_names;
            all.rows += part.rows;
            all.misnamed |= part.misnamed;
            all.sizes_images |= part.sizes_images;
            all.in_pixels |= part.in_pixels;
            all.placed |= part.placed;
            all.has_chosen |= part.has_chosen;
        }
        all
    }

    /// Refuses a table that holds several splits, or its rows twice. `split` is the user's choice.
    pub fn check(&self, source: &str, side: Side, split: Option<&str>) -> Result<()> {
        let known = listed(&self.splits);
        match split {
            Some(split) if !self.has_chosen && !self.splits.is_empty() => {
                refuse!(Split at source, "{source} has no row of the split {split:?}; give {option} one of {known}", option = option("split"))
            }
            None if self.splits.len() > 1 && self.splits.iter().any(|name| splits::is_split(name)) => {
                refuse!(
                Split at source, "{source} holds several splits ({known}); choose one with {option} or, to score them \
                 together, leave their column out with {}, as in _=split",
                side.option("columns"), option = option("split"))
            }
            _ => self.repeats.check(source, 1),
        }
    }

    pub(crate) fn named_classes(&self) -> Vec<Class> {
        let named =
            |class: &Class| Class { name: class.name.clone().filter(|_| !self.misnamed), ..class.clone() };
        self.classes.iter().map(named).collect()
    }

    /// What reading a shard's rows needs of the survey.
    pub fn for_shards(&self) -> Self {
        let Self { misnamed, sizes_images, in_pixels, placed, .. } = *self;
        let (classes, splits) = (self.classes.clone(), self.splits.clone());
        Self { classes, misnamed, sizes_images, in_pixels, placed, splits, ..Self::default() }
    }
}
