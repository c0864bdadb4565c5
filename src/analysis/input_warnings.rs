//! Finds input that has a score, but perhaps not the one that its owner meant.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::sample::{self, is_crowd};
use crate::base::error::{Result, Warning};
use crate::base::id::folded;
use crate::base::order::falling;
use crate::base::parallel::Workers;
use crate::curves::mean::mean;
use crate::ledger::ClassCounts;
use crate::protocol::CROWD;
use crate::ranking::Summary;

/// Scores that are all at least this were cut at a confidence.
pub(super) const CUT_SCORE: f64 = 0.1;
/// Ties are reported if their best and their worst order put the mean AP this far apart.
const TIE_SPREAD: f64 = 0.01;
/// A prediction finds one member of a real crowd, and seldom covers the whole of it this closely.
const CLOSE_FIT: f64 = 0.7;
/// A few crowds may each be fitted by chance.
const LEAST_FITTED: usize = 4;

/// Classes are positions in the summary.
pub enum Finding {
    /// Reading, joining or matching gave this.
    Reported(Warning),
    /// Of all the `truths`, these `crowds` seem to be single objects.
    FalseCrowds {
        crowds: usize,
        truths: usize,
    },
    NoTruth,
    NoPredictions,
    ClassesWithoutTruth {
        classes: Vec<usize>,
        predictions: usize,
    },
    /// `count` classes with truth differ from an earlier one only in how they are spelled.
    SimilarClasses {
        count: usize,
        example: [usize; 2],
    },
    /// Hits tie with false alarms. `class`, `size` and `score` describe the largest tie.
    Ties {
        predictions: u64,
        spread: f64,
        class: usize,
        size: u64,
        score: f64,
    },
    CutScores {
        predictions: usize,
        lowest: f64,
    },
}

pub fn check(summary: &Summary, workers: Workers) -> Result<Vec<Finding>> {
    let findings = [
        false_crowds(summary, workers)?,
        unscored_classes(summary),
        similar_classes(&summary.counts.classes),
        ties(summary),
        cut_scores(summary),
    ];
    let reported = summary.counts.warnings.iter().cloned().map(Finding::Reported);
    Ok(reported.chain(findings.into_iter().flatten()).collect())
}

fn unscored_classes(summary: &Summary) -> Option<Finding> {
    let all = &summary.counts.classes;
    if all.iter().all(|class| class.positives[0] == 0) {
        return Some(Finding::NoTruth);
    }
    if all.iter().all(|class| class.predictions == 0) {
        return Some(Finding::NoPredictions);
    }
    let classes: Vec<_> =
        (0..all.len()).filter(|&i| all[i].positives[0] == 0 && all[i].predictions > 0).collect();
    let predictions = classes.iter().map(|&class| all[class].predictions).sum();
    // Federated labels judge a prediction only if the truth speaks of its class, so no class is unknown.
    (predictions > 0 && !summary.protocol.view.federated)
        .then_some(Finding::ClassesWithoutTruth { classes, predictions })
}

fn similar_classes(classes: &[ClassCounts]) -> Option<Finding> {
    let (mut first_spellings, mut pairs) = (FxHashMap::default(), Vec::new());
    for (index, class) in classes.iter().enumerate().filter(|(_, class)| class.positives[0] > 0) {
        let name = class.name();
        let first = *first_spellings.entry(folded(&name)).or_insert(index);
        // An alphabet's capitals are classes of their own.
        if classes[first].name() != name && name.chars().count() > 1 {
            pairs.push([first, index]);
        }
    }
    Some(Finding::SimilarClasses { count: pairs.len(), example: *pairs.first()? })
}

fn ties(summary: &Summary) -> Option<Finding> {
    let (ties, classes) = (&summary.ties, &summary.counts.classes);
    // A class without truth has no hit, so it gives 0 / 0, which the mean leaves out.
    let spread =
        mean(ties.iter().zip(classes).map(|(ties, class)| ties.spread() / class.positives[0] as f64));
    if spread.is_nan() || spread < TIE_SPREAD {
        return None;
    }
    let predictions = ties.iter().map(|ties| ties.predictions).sum();
    let order =
        |&class: &usize| (ties[class].largest, Reverse(falling(ties[class].score)), classes[class].name());
    (0..classes.len()).max_by_key(order).map(|class| {
        let (size, score) = (ties[class].largest, ties[class].score);
        Finding::Ties { predictions, spread, class, size, score }
    })
}

fn cut_scores(summary: &Summary) -> Option<Finding> {
    let (lowest, highest) = summary.counts.score_range?;
    let predictions = summary.counts.classes.iter().map(|class| class.predictions).sum();
    // A few predictions may all be confident by chance. This many could not, if their scores spread from 0.
    let unlikely = predictions >= 20 && (1.0 - lowest).powf(predictions as f64) < 1e-4;
    (CUT_SCORE <= lowest && lowest < highest && highest <= 1.0 && unlikely)
        .then_some(Finding::CutScores { predictions, lowest })
}

/// Some labelling tools flag every mask that they save as runs as a crowd. That is suspected if all truths
/// are crowds, or if many are, and most of those are predicted as single objects.
fn false_crowds(summary: &Summary, workers: Workers) -> Result<Option<Finding>> {
    let Some(ledger) = summary.with_boxes() else { return Ok(None) };
    let (mut crowds, mut truths) = (0, 0);
    for join in ledger.joins() {
        for image in join.images.iter().filter_map(|image| image.truth) {
            join.truth.visit(image, |row, _| {
                (crowds, truths) = (crowds + usize::from(row.flags & CROWD != 0), truths + 1);
            });
        }
    }
    if crowds == 0 || 20 * crowds < truths {
        return Ok(None);
    }
    let (mut sampled, mut fitted) = (0, 0);
    for image in sample::holding(&sample::Boxes::new(ledger, &summary.counts.classes)?, |row, _| {
        row.flags & CROWD != 0
    }) {
        for (truth, class) in image.scene.truths.iter().zip(image.found_as(CLOSE_FIT, workers)?) {
            sampled += usize::from(is_crowd(truth));
            fitted += usize::from(is_crowd(truth) && class == Some(truth.class));
        }
    }
    let convincing = crowds == truths || fitted >= LEAST_FITTED && 2 * fitted >= sampled;
    Ok(convincing.then_some(Finding::FalseCrowds { crowds, truths }))
}
