//! Joins the images of two tables that a cluster holds, and sends each image's rows to one shard.

use rustc_hash::{FxHashMap, FxHashSet};

use super::names::{look_up, shard_key};
use crate::base::error::Result;
use crate::base::id::{Id, Interner};
use crate::base::parallel::Workers;
use crate::dataset::Image;
use crate::read::table::batch::{Cell, Column};
use crate::read::table::{Survey, cells};
use crate::refuse;

impl Survey {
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
        Ok([truth.for_shards(FxHashMap::default()), predictions.for_shards(true_ids)])
    }

    /// The positions of each shard's rows. An image's shard is the same in every process, and for every way
    /// to name the image.
    pub fn shard_rows(&self, images: &Column, rows: usize, shards: usize) -> Vec<Vec<u64>> {
        // Keys are mixed first, since ids are often all multiples of some round number.
        let mixed = |id: &Id| shard_key(self.true_id(id)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let mut positions = vec![Vec::new(); shards.max(1)];
        let (mut ids, mut homes, mut previous) = (Interner::default(), Vec::new(), (Cell::Null, 0));
        for row in 0..rows {
            let cell = images.cell(row);
            // A bad row goes with the row before, and that shard refuses it.
            if cell != previous.0
                && let Ok(number) = cells::image(cell, &mut ids)
            {
                for id in &ids.ids[homes.len()..] {
                    homes.push(mixed(id) as usize % positions.len());
                }
                previous = (cell, homes[number as usize]);
            }
            positions[previous.1].push(row as u64);
        }
        positions
    }
}
