//! Tells an image that comes again from another image under the same id.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Batch;
use crate::base::error::{Result, Warning};
use crate::base::id::Id;
use crate::dataset::Dataset;
use crate::join::Join;
use crate::refuse;

/// Hashes of an image's rows as they were given. They are saved, so the way they are made is fixed.
#[derive(Debug, Clone, Copy)]
pub struct Fingerprint {
    pub(crate) truth: u64,
    pub(crate) predictions: u64,
    /// A hash of each side's masks or keypoints, where those are compared. Earlier releases saved none.
    pub(crate) shapes: Option<[u32; 2]>,
}

impl Fingerprint {
    /// Whether the truth is the same, and whether the predictions are.
    fn agrees(self, other: Self) -> [bool; 2] {
        let shapes = |side: usize| self.shapes.zip(other.shapes).is_none_or(|(a, b)| a[side] == b[side]);
        [self.truth == other.truth && shapes(0), self.predictions == other.predictions && shapes(1)]
    }
}

/// What makes a second image under an id a repeat, which is left out. Any other is refused.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Repeat {
    Identical,
    /// A sampler's padding puts an image in another batch, where the model's output can differ a little.
    SameTruth,
}

pub fn fingerprints(join: &Join) -> Vec<Fingerprint> {
    let labels: Vec<u64> = join.classes.classes.iter().map(|class| class.label.key()).collect();
    let hash = |dataset: &Dataset, image: Option<u32>, classes: &[u32]| {
        let mut state = 0;
        if let Some(image) = image {
            dataset.visit(image, |row, class| {
                let [a, b, c, d] = row.coordinates.map(|value| (value + 0.0).to_bits());
                let value = if row.value.is_nan() { u64::MAX } else { row.value.to_bits() };
                let label = labels[classes[class as usize] as usize];
                // Three independent products, so that only the last waits for the row before.
                let hash = mix(a, b).rotate_left(21) ^ mix(c, d).rotate_left(42) ^ mix(value, label);
                state = mix(state, hash ^ u64::from(row.flags));
            });
        }
        state
    };
    let shapes = |dataset: &Dataset, image: Option<u32>| {
        let places = image.into_iter().flat_map(|image| dataset.places(image));
        places.fold(0, |state, place| mix(state, dataset.at(place).1.hash().into())) as u32
    };
    (join.images.iter())
        .map(|image| Fingerprint {
            truth: hash(&join.truth, image.truth, &join.classes.of_truth),
            predictions: hash(&join.predictions, image.predictions, &join.classes.of_predictions),
            shapes: join
                .view
                .geometry
                .has_shapes()
                .then(|| [shapes(&join.truth, image.truth), shapes(&join.predictions, image.predictions)]),
        })
        .collect()
}

#[inline]
fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x9e37_79b9_7f4a_7c15) * u128::from(b ^ 0xc2b2_ae3d_27d4_eb4f);
    (product >> 64) as u64 ^ product as u64
}

/// The images that a ledger holds, in few bytes each: their ids stay in the batches.
#[derive(Debug, Clone, Default)]
pub struct Seen {
    /// Each image's place by arrival, under its id's key. Where another id has that, it takes the next.
    arrivals: FxHashMap<[u32; 2], u32>,
    /// The place of each batch's first image.
    starts: Vec<u32>,
}

impl Seen {
    pub(super) fn of(batches: &[Arc<Batch>]) -> Self {
        let mut seen = Self::default();
        seen.arrivals.reserve(batches.iter().map(|batch| batch.ids.len()).sum());
        seen.follow(batches, 0);
        for (arrival, id) in (0..).zip(batches.iter().flat_map(|batch| &batch.ids)) {
            let free = keys(id).find(|key| !seen.arrivals.contains_key(key));
            seen.arrivals.extend(free.map(|key| (key, arrival)));
        }
        seen
    }

    /// Takes note that the batches from `first` on are new, or are cut differently.
    pub(super) fn follow(&mut self, batches: &[Arc<Batch>], first: usize) {
        self.starts.truncate(first);
        while self.starts.len() < batches.len() {
            self.starts.push(self.images(batches));
        }
    }

    /// Forgets the images that were `added` under these keys, and all batches but the first.
    pub(super) fn forget(&mut self, added: &[[u32; 2]], batches: usize) {
        added.iter().for_each(|key| _ = self.arrivals.remove(key));
        self.starts.truncate(batches);
    }

    fn images(&self, batches: &[Arc<Batch>]) -> u32 {
        self.starts.last().map_or(0, |start| start + batches[self.starts.len() - 1].ids.len() as u32)
    }
}

/// Halves keep the table's slots at 12 bytes.
fn keys(id: &Id) -> impl Iterator<Item = [u32; 2]> {
    let first = id.key();
    (0..).map(move |step| bytemuck::cast(first.wrapping_add(step)))
}

impl Batch {
    /// Adds this batch's new images to those `seen` in the `earlier` batches, and their keys to `added`.
    /// Returns the batch without its repeats, if it has any.
    pub(super) fn admit(
        &self,
        earlier: &[Arc<Self>],
        seen: &mut Seen,
        added: &mut Vec<[u32; 2]>,
        repeat: Repeat,
    ) -> Result<Option<Self>> {
        let (mut kept, mut differing, start) = (Vec::new(), Vec::new(), seen.images(earlier));
        for (image, id) in self.ids.iter().enumerate() {
            let fingerprint = self.fingerprints.get(image).copied();
            let place = |arrival: u32| match arrival.checked_sub(start) {
                Some(index) => (self, kept[index as usize]),
                None => {
                    let batch = seen.starts.partition_point(|&start| start <= arrival) - 1;
                    (&*earlier[batch], (arrival - seen.starts[batch]) as usize)
                }
            };
            let slots = keys(id).map(|key| (key, seen.arrivals.get(&key).copied().map(place)));
            let found = { slots }.find(|(_, held)| held.is_none_or(|(batch, index)| batch.ids[index] == *id));
            let (key, held) = found.expect("the keys have no end");
            let Some((batch, index)) = held else {
                seen.arrivals.insert(key, start + kept.len() as u32);
                added.push(key);
                kept.push(image);
                continue;
            };
            let earlier = batch.fingerprints.get(index).copied();
            match fingerprint.zip(earlier).map_or([false; 2], |(a, b)| a.agrees(b)) {
                [true, true] => {}
                [true, false] if repeat == Repeat::SameTruth => differing.push(id),
                [true, false] => refuse!(
                    Repeated,
                    "image {} is given twice, with different predictions; give all of an image's boxes in one \
                     update, and reset the evaluator between runs",
                    id.quoted()
                ),
                [false, _] => refuse!(
                    Repeated,
                    "image {} is given twice, for two different images; give each a unique id, and all of its \
                     boxes in one update",
                    id.quoted()
                ),
            }
        }
        if kept.len() == self.ids.len() {
            return Ok(None);
        }
        let mut rest = self.select(&kept)?;
        (rest.warnings, rest.warned) = self.warnings_of(&kept);
        if let Some(id) = differing.first() {
            let message = format!(
                "image(s) came from several ranks with the same truth but different predictions (first, {}), and \
                 the lowest rank's count. A sampler's padding does that; otherwise give each image a unique id",
                id.quoted()
            );
            rest.warnings.push(Warning::new("repeated-images", differing.len(), message));
        }
        Ok(Some(rest))
    }
}
