//! What only the whole of a table can show. Surveys of its parts merge, so a cluster learns the same.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::error::{Result, option};
use crate::base::id::{Id, Interner};
use crate::dataset::{Class, Image, Row, Side};
use crate::geometry::BoxFormat;
use crate::read::csv::listed;
use crate::read::repeats::Repeats;
use crate::read::splits;
use crate::refuse;

/// A message lists no more splits than this.
const MOST_SPLITS: usize = 20;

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
    /// These are kept until the sides are joined, and only where file names may decide the join.
    pub(crate) images: Vec<Image>,
    /// The truth's id for each predicted image whose id differs from it.
    pub(crate) true_ids: FxHashMap<Id, Id>,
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

    /// What a shard needs of the survey, once the images are joined.
    pub(crate) fn for_shards(&self, true_ids: FxHashMap<Id, Id>) -> Self {
        Self { images: Vec::new(), repeats: Repeats::default(), true_ids, ..self.clone() }
    }

    /// The id under which an image's rows meet the other side's.
    pub fn true_id<'a>(&'a self, id: &'a Id) -> &'a Id {
        self.true_ids.get(id).unwrap_or(id)
    }
}
