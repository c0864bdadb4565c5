//! Tells whether two evaluations had the same truth, even once the boxes are gone.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Batch, Ledger};
use crate::base::id::Id;
use crate::join::{ASSUMED_SIZE, Join, Object};
use crate::protocol::Protocol;

/// A weighted sum of an image's true objects. Unlike a hash, it survives another order of the rows, and the
/// rounding of another format. It is saved, so the way it is made is fixed.
#[derive(Debug, Clone, Copy, Default)]
pub struct Checksum {
    pub(crate) sum: f64,
    /// How far rounding alone could have moved the sum.
    pub(crate) slack: f32,
}

/// The weights of the four edges. Small whole shifts of two edges never cancel under them.
const WEIGHTS: [f64; 4] = [1.0, 1.618_034, 2.236_068, 2.645_751];
/// Six decimals of a normalised box, or single precision, lose less than this many pixels.
const ROUNDING: f64 = 0.02;

impl Checksum {
    pub(super) fn of(join: &Join, image: usize, truths: &[Object], protocol: &Protocol) -> Self {
        let mut all = Self::default();
        // A selection's ledger is never compared with another.
        if join.overrides.is_some() {
            return all;
        }
        for truth in truths {
            let label = join.classes.classes[truth.class as usize].label.key();
            let kind = label
                ^ u64::from(truth.flags & protocol.honoured) << 40
                ^ u64::from(protocol.outside(truth.area)) << 48;
            let weight = 1.0 + (kind.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as f64 / f64::from(1 << 24);
            let place: f64 = truth.rect.corners.iter().zip(WEIGHTS).map(|(edge, weight)| edge * weight).sum();
            all.sum += weight * (place + 1000.0);
            all.slack += (ROUNDING * 4.0 + place.abs() * 1e-6) as f32;
        }
        let truth = join.images[image].truth.filter(|_| protocol.view.geometry.has_shapes());
        let scale = join.truth.scale(join.images[image].size.unwrap_or(ASSUMED_SIZE));
        for place in truth.into_iter().flat_map(|number| join.truth.places(number)) {
            let shape = join.truth.at(place).1;
            let (sum, slack) = shape.checksum([WEIGHTS[0], WEIGHTS[1]], scale, ROUNDING, 2.0 * WEIGHTS[3]);
            all.sum += sum;
            all.slack += slack as f32;
        }
        all
    }

    pub fn agrees(self, other: Self) -> bool {
        (self.sum - other.sum).abs() <= f64::from(self.slack.max(other.slack))
    }
}

/// The first image of `a` that `b` holds with another truth. Each item is an image's id, its batch, and its
/// position there.
pub fn first_changed<'a>(
    a: impl Iterator<Item = (Id, &'a Batch, usize)>,
    b: impl Iterator<Item = (Id, &'a Batch, usize)>,
) -> Option<Id> {
    // Earlier releases saved no checksums, and those of normalised boxes depend on the sizes that are known.
    let checksum =
        |(id, batch, image): (Id, &Batch, usize)| Some((id, (*batch.checksums.get(image)?, batch.sized)));
    let in_b: FxHashMap<_, _> = b.filter_map(checksum).collect();
    let changed = |(id, (sum, sized)): &(Id, (Checksum, bool))| {
        in_b.get(id).is_some_and(|(other, other_sized)| other_sized == sized && !other.agrees(*sum))
    };
    a.filter_map(checksum).find(changed).map(|(id, _)| id)
}

/// Whether a sampler may have repeated an image to give the ranks equally many. It would come last on its
/// rank.
pub(super) fn may_be_padded(ranks: &[Ledger]) -> bool {
    let checksums = |rank: &Ledger| {
        let of_batch = |batch: &Arc<Batch>| {
            (0..batch.ids.len()).map(|image| batch.checksums.get(image).copied()).collect::<Vec<_>>()
        };
        rank.batches.iter().flat_map(of_batch).collect::<Vec<_>>()
    };
    let all: Vec<_> = ranks.iter().map(checksums).collect();
    let repeats = |last: &Option<Checksum>| {
        let alike = |other: &&Option<Checksum>| last.zip(**other).is_none_or(|(a, b)| a.agrees(b));
        all.iter().flatten().filter(alike).nth(1).is_some()
    };
    all.len() > 1
        && all.iter().all(|rank| rank.len() == all[0].len())
        && all.iter().filter_map(|rank| rank.last()).any(repeats)
}
