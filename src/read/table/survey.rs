//! What only the whole of a table can show. Surveys of its parts merge, so a cluster learns the same.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::base::error::{Result, option};
use crate::base::id::{Id, Interner};
use crate::base::parallel::Workers;
use crate::dataset::{Class, Image, Side};
use crate::join::look_up;
use crate::read::csv::listed;
use crate::read::repeats::Repeats;
use crate::refuse;

/// A message lists no more.
const MOST_SPLITS: usize = 20;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Survey {
    pub(super) rows: u64,
    pub(super) classes: Vec<Class>,
    /// Whether a class has two names, so that the column of names holds something else.
    pub(super) misnamed: bool,
    /// Whether some row's width and height are not its box's, so that they are the image's.
    pub(super) sizes_images: bool,
    /// Whether some box cannot be in fractions, and whether some coordinate is not 0.
    pub(super) in_pixels: bool,
    pub(super) placed: bool,
    /// The first values of the split column, and whether any row is of the chosen split.
    pub(super) splits: Vec<String>,
    pub(super) has_chosen: bool,
    pub(super) repeats: Repeats,
    /// Only until [`Self::joined`], and only where file names may decide the join.
    pub(super) images: Vec<Image>,
    /// The truth's id for each predicted image whose own id differs from it.
    pub(super) true_ids: FxHashMap<Id, Id>,
}

/// Whether two names stand for one split.
pub fn same_split(a: &str, b: &str) -> bool {
    const SPELLINGS: [&[&str]; 3] =
        [&["train", "training"], &["val", "valid", "validation", "validate"], &["test", "testing"]];
    let among = |names: &[&str], name: &str| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    a.eq_ignore_ascii_case(b) || SPELLINGS.iter().any(|names| among(names, a) && among(names, b))
}

/// Folds or camera groups may share such a column's title, and are meant to be scored together.
fn is_split_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
    words.any(|word| ["train", "val", "test", "trainval", "dev"].iter().any(|known| same_split(known, word)))
}

impl Survey {
    pub fn normalized(&self) -> bool {
        self.placed && !self.in_pixels
    }

    pub(super) fn note_split(&mut self, name: &str) {
        let room = self.splits.len() < MOST_SPLITS;
        if room && !name.is_empty() && !self.splits.iter().any(|known| same_split(known, name)) {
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

    /// Refuses a table that is not one split, once. `split` is the user's choice.
    pub fn check(&self, source: &str, side: Side, split: Option<&str>) -> Result<()> {
        let splits = listed(&self.splits);
        match split {
            Some(split) if !self.has_chosen && !self.splits.is_empty() => {
                refuse!(Split at source, "{source} has no row of the split {split:?}; give {option} one of {splits}", option = option("split"))
            }
            None if self.splits.len() > 1 && self.splits.iter().any(|name| is_split_name(name)) => refuse!(
                Split at source, "{source} holds several splits ({splits}); choose one with {option} or, to score them \
                 together, leave their column out with {}, as in _=split",
                side.option("columns"), option = option("split")),
            _ => self.repeats.check(source, 1),
        }
    }

    pub(super) fn named_classes(&self) -> Vec<Class> {
        let named =
            |class: &Class| Class { name: class.name.clone().filter(|_| !self.misnamed), ..class.clone() };
        self.classes.iter().map(named).collect()
    }

    /// Joins the sides' images as one machine would, so that their rows can then meet by id. `source` names
    /// the truth.
    pub fn joined(truth: &Self, predictions: &Self, source: &str, workers: Workers) -> Result<[Self; 2]> {
        let taken: FxHashSet<_> = truth.images.iter().map(|image| &image.id).collect();
        let found = look_up(&truth.images, &predictions.images, source, workers)?;
        let (mut true_ids, mut joined) = (FxHashMap::default(), vec![None; truth.images.len()]);
        for (Image { id, file, .. }, found) in predictions.images.iter().zip(found) {
            let true_id = match found.map(|index| index as usize) {
                Some(index) => {
                    let true_id = &truth.images[index].id;
                    if let Some(other) = joined[index].replace(id) {
                        let [a, b, image] = [other, id, true_id].map(Id::quoted);
                        refuse!(
                            Images,
                            "the predicted images {a} and {b} both name image {image} of {source}; keep one"
                        );
                    }
                    true_id.clone()
                }
                // The id is another image's in the truth.
                None if taken.contains(id) => {
                    file.as_deref().map_or_else(|| format!("#{id}"), Into::into).as_str().into()
                }
                None => continue,
            };
            if true_id != *id {
                true_ids.insert(id.clone(), true_id);
            }
        }
        let settled = |side: &Self| Self { images: Vec::new(), repeats: Repeats::default(), ..side.clone() };
        Ok([settled(truth), Self { true_ids, ..settled(predictions) }])
    }

    /// The id under which an image's rows meet the other side's.
    pub fn true_id<'a>(&'a self, id: &'a Id) -> &'a Id {
        self.true_ids.get(id).unwrap_or(id)
    }
}
