//! Objects whose boxes are found, but under other classes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::Cause;
use crate::analysis::sample::{self, Boxes, SampledImage, is_crowd};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::mean::mean;
use crate::protocol::CROWD;

/// A class is lost if its AP is under this, or under this share of the mean AP.
const LOST_AP: f64 = 0.05;
const LOST_SHARE_OF_MEAN: f64 = 0.35;
/// Fewer objects may all be mistaken for one class by chance.
const LEAST_OBJECTS: usize = 3;
/// A class with this many objects in the sample needs no more.
const ENOUGH_OBJECTS: usize = 16;

/// Classes that changed places. The counts are those of a sample.
pub struct MixUp {
    pub classes: usize,
    pub objects: usize,
    /// How many of the objects are found under the class that took their place.
    pub found: usize,
    /// A true class, and the class that it is found under.
    pub example: (usize, usize),
    /// Whether the classes all moved by the same number of places.
    pub shift: bool,
}

/// What became of one class's objects.
struct Destination {
    from: usize,
    objects: usize,
    /// How many are found, under any class.
    overlapped: usize,
    /// The class that most are found under, and how many.
    to: usize,
    found: usize,
}

fn destinations(sample: &[SampledImage], workers: Workers) -> Result<Vec<Destination>> {
    let mut votes = BTreeMap::<u32, BTreeMap<Option<u32>, usize>>::new();
    for image in sample {
        for (truth, class) in image.scene.truths.iter().zip(image.found_as(0.5, workers)?) {
            if !is_crowd(truth) {
                *votes.entry(truth.class).or_default().entry(class).or_default() += 1;
            }
        }
    }
    let destination = |(from, votes): (u32, BTreeMap<Option<u32>, usize>)| {
        let classes = || votes.iter().filter_map(|(class, &count)| Some(((*class)?, count)));
        let (to, found) = classes().max_by_key(|&(_, count)| count).unwrap_or((from, 0));
        let (objects, overlapped) = (votes.values().sum(), classes().map(|(_, count)| count).sum());
        Destination { from: from as usize, objects, overlapped, to: to as usize, found }
    };
    Ok(votes.into_iter().map(destination).collect())
}

/// Finds classes that are in another order. `ap` has each class's AP, or NaN.
///
/// An honest model loses a rare class to a common one that it finds well, so only moves between lost classes
/// count. They must explain most of a large loss, or else lead round in a circle, as a swap does.
pub fn mix_up(kept: &Boxes, ap: &[f64], workers: Workers) -> Result<Option<MixUp>> {
    let floor = LOST_AP.max(LOST_SHARE_OF_MEAN * mean(ap.iter().copied()));
    let lost: Vec<bool> = ap.iter().map(|&ap| ap.is_nan() || ap < floor).collect();
    let truths: Vec<usize> = kept.classes.iter().map(|class| class.positives[0] as usize).collect();
    let lost_objects: usize =
        truths.iter().zip(&lost).filter(|(_, lost)| **lost).map(|(count, _)| count).sum();
    let objects: usize = truths.iter().sum();
    let widespread = 10 * lost_objects >= 3 * objects;

    let least = if widespread { 1 } else { LEAST_OBJECTS };
    let suspect: Vec<bool> = truths.iter().zip(&lost).map(|(&count, &lost)| lost && count >= least).collect();
    if suspect.iter().filter(|&&suspect| suspect).count() < if widespread { 1 } else { 2 } {
        return Ok(None);
    }
    let mut seen = vec![0; suspect.len()];
    let sample = sample::holding(kept, |row, class| {
        let counts = suspect[class] && row.flags & CROWD == 0;
        seen[class] += usize::from(counts);
        counts && seen[class] <= ENOUGH_OBJECTS
    });
    let mut all = destinations(&sample, workers)?;
    all.retain(|class| suspect[class.from]);
    let mut moves: Vec<_> = all.iter().filter(|class| class.to != class.from && lost[class.to]).collect();
    if !(widespread && explains_the_loss(&moves, &all, objects)) {
        moves = in_circles(moves);
    }
    let Some(example) = moves.iter().min_by_key(|class| Reverse(class.found)) else { return Ok(None) };

    let found: usize = moves.iter().map(|class| class.found).sum();
    let mut by_distance = BTreeMap::<usize, usize>::new();
    for class in &moves {
        *by_distance.entry(class.to.wrapping_sub(class.from)).or_default() += class.found;
    }
    Ok(Some(MixUp {
        classes: moves.len(),
        objects: moves.iter().map(|class| class.objects).sum(),
        found,
        example: (example.from, example.to),
        shift: by_distance.values().any(|&count| 5 * count >= 4 * found),
    }))
}

/// Whether most of the lost classes' objects moved, each class to a different one. `objects` is the number of
/// objects in the whole run.
fn explains_the_loss(moves: &[&Destination], all: &[Destination], objects: usize) -> bool {
    let found: usize = moves.iter().map(|class| class.found).sum();
    let targets: BTreeSet<_> = moves.iter().map(|class| class.to).collect();
    // One object alone always agrees with itself, so moves must recur, or else take nearly every object.
    let recurs = found >= moves.len() + 2 || 5 * found >= 4 * objects;
    found >= LEAST_OBJECTS
        && recurs
        && 2 * found >= all.iter().map(|class| class.objects).sum()
        && 5 * found >= 4 * all.iter().map(|class| class.overlapped).sum::<usize>()
        && 10 * targets.len() >= 9 * moves.len()
}

/// The clear moves that lead back to where they began.
fn in_circles(mut moves: Vec<&Destination>) -> Vec<&Destination> {
    moves.retain(|class| {
        class.found >= LEAST_OBJECTS
            && 3 * class.found >= 2 * class.overlapped
            && 4 * class.found >= class.objects
    });
    let next: BTreeMap<_, _> = moves.iter().map(|class| (class.from, class.to)).collect();
    moves.retain(|class| {
        let path = std::iter::successors(Some(class.to), |class| next.get(class).copied());
        path.take(next.len()).any(|reached| reached == class.from)
    });
    moves
}

/// Finds a run whose predictions are all of one class, yet find the objects of several.
///
/// The class that they find most is left out of the evidence, since a detector may know only that one.
pub fn single_class(kept: &Boxes, workers: Workers) -> Result<Option<Cause>> {
    let mut predicted = (0..kept.classes.len()).filter(|&class| kept.classes[class].predictions > 0);
    let (Some(class), None) = (predicted.next(), predicted.next()) else { return Ok(None) };
    let mut labelled = BTreeSet::new();
    for (batch, numbers) in kept.ledger.batches.iter().zip(&kept.class_numbers) {
        let classes = batch.pages.iter().flat_map(|page| page.truths.classes());
        labelled.extend(classes.map(|(class, _)| numbers[class as usize]));
    }
    if labelled.len() < 2 {
        return Ok(None);
    }
    let mut seen = vec![0; kept.classes.len()];
    let sample = sample::holding(kept, |_, class| {
        seen[class] += 1;
        seen[class] <= ENOUGH_OBJECTS
    });
    let mut all = destinations(&sample, workers)?;
    all.sort_by_key(|class| Reverse(class.found));
    let others = all.get(1..).unwrap_or_default();
    let found: usize = others.iter().map(|class| class.found).sum();
    let convincing = found >= 2 && 3 * found >= others.iter().map(|class| class.objects).sum();
    let classes = all.iter().filter(|class| class.found > 0).count();
    Ok(convincing.then_some(Cause::SingleClass { predicted: class, classes }))
}
