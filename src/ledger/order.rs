//! The order of images, which decides between equal scores.

use std::cmp::Ordering;
use std::sync::Arc;

use super::Batch;
use crate::base::id::Id;
use crate::join::by_name;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ImageOrder {
    /// The images came without ids.
    Arrival,
    /// pycocotools sorts text ids as text, so COCO truth does too.
    Id,
    Name,
}

impl ImageOrder {
    pub fn of<'a>(batches: impl IntoIterator<Item = &'a Batch>) -> Self {
        let filled = batches.into_iter().filter(|batch| !batch.ids.is_empty());
        filled.fold(Self::Name, |order, batch| match order {
            _ if batch.numbered => Self::Arrival,
            Self::Name if !batch.by_name => Self::Id,
            _ => order,
        })
    }

    pub fn compare(self, a: &Id, b: &Id) -> Ordering {
        match self {
            Self::Arrival => Ordering::Equal,
            Self::Id => a.cmp(b),
            Self::Name => by_name(a, b),
        }
    }

    /// Each id's place in this order. Equal ones stay as they are given.
    pub fn places<'a>(self, ids: impl Iterator<Item = &'a Id> + Clone) -> Vec<u32> {
        let mut places: Vec<u32> = (0..ids.clone().count() as u32).collect();
        if !ids.clone().is_sorted_by(|a, b| self.compare(a, b).is_le()) {
            let mut sorted: Vec<_> = ids.zip(0..places.len()).collect();
            sorted.sort_by(|a, b| self.compare(a.0, b.0));
            (0..).zip(sorted).for_each(|(place, (_, given))| places[given] = place);
        }
        places
    }

    /// Whether both orders put these ids alike.
    pub(super) fn agrees(self, other: Self, ids: &[Id]) -> bool {
        self == other || ![self, other].contains(&Self::Arrival) && ids.iter().all(|id| id.text().is_none())
    }
}

/// Each batch's images' places in the order of all.
pub fn number_images(batches: &[Arc<Batch>], order: ImageOrder) -> Vec<Vec<u32>> {
    let mut places = order.places(batches.iter().flat_map(|batch| &batch.ids)).into_iter();
    batches.iter().map(|batch| places.by_ref().take(batch.ids.len()).collect()).collect()
}
