//! Tries the usual mistakes on a sample of images, to explain a suspiciously low score.

use std::sync::Arc;

use crate::base::error::Result;
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::{Builder, Checks, Dataset, Keep, Listing, Origin, Row};
use crate::geometry::{BoxFormat, Geometry};
use crate::join::{Join, PairedImage, coco80};
use crate::ledger::{Batch, Ledger};
use crate::ranking::Ranking;
use crate::read::columns::looks_normalized;

/// At most so many images and boxes.
type Sample = (usize, usize);
/// Enough to tell which cure works.
const SMALL: Sample = (300, 12_000);
/// Enough to say what it scores: with few truths in a class, AP comes out high.
const LARGE: Sample = (5_000, 300_000);

/// Another way to read the input. Each cure is named by the option that applies it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cure {
    ClassOffset(i64),
    /// An offset on top of the user's own offset or map.
    FurtherOffset(i64),
    ClassMapCoco80,
    ClassMapCoco91,
    PredictionBoxFormat(BoxFormat),
    TruthBoxFormat(BoxFormat),
    PredictionNormalized,
    TruthNormalized,
    /// In YOLO's rows, the score follows the class instead of the box.
    ScoreSecond,
    /// Leave out the images that the predictions never mention.
    Split,
}

/// Of the images with truth, how many the predictions never mention, and how many there are.
pub fn unpredicted(ledger: &Ledger) -> (usize, usize) {
    let joins = ledger.batches.iter().filter_map(|batch| batch.boxes.as_ref());
    let labelled = joins.flat_map(|join| {
        join.images.iter().filter(|image| image.truth.is_some_and(|own| join.truth.boxes_in(own) > 0))
    });
    labelled.fold((0, 0), |sum, image| (sum.0 + usize::from(image.predictions.is_none()), sum.1 + 1))
}

/// The fewest cures that raise `given`, the mean AP at `iou`, well beyond chance, and what they raise it to.
pub fn best_cure(
    ledger: &Ledger,
    iou: f64,
    given: f64,
    try_split: bool,
    workers: Workers,
) -> Result<Option<(Vec<Cure>, f64)>> {
    let Some(joins) = ledger.batches.iter().map(|batch| batch.boxes.as_ref()).collect::<Option<Vec<_>>>()
    else {
        return Ok(None);
    };
    let small = sample(&joins, SMALL);
    let Some(example) = joins.iter().find(|join| join.predictions.boxes() > 0) else {
        return Ok(None);
    };
    let mut choices = choices(&example.truth, &example.predictions, ledger.protocol.view.geometry);
    if try_split {
        choices.push(vec![Cure::Split]);
    }
    let scores = workers.map(&choices, |cures| score(ledger, &small, cures, iou, workers.serial()))?;
    let best = scores.iter().flatten().fold(0.0, |best, &score| score.max(best));
    let convincing = |found: f64, before: f64| found >= 1.3 * before + 0.1;
    if !convincing(best, scores[0].unwrap_or(0.0).max(given)) {
        return Ok(None);
    }
    let good = choices.into_iter().zip(scores).filter(|(_, score)| *score >= Some(best - 0.02));
    let Some((cures, _)) = good.min_by_key(|(cures, _)| cures.len()) else { return Ok(None) };
    let found = score(ledger, &sample(&joins, LARGE), &cures, iou, workers)?;
    Ok(found.filter(|&found| convincing(found, given)).map(|found| (cures, found)))
}

/// Mean AP at `iou` if `other`, another split, took the truth's place. None if it does not fit.
pub fn score_against(
    ledger: &Ledger,
    (truth, predictions): (&Dataset, &Arc<Dataset>),
    other: &Dataset,
    iou: f64,
    workers: Workers,
) -> Result<Option<f64>> {
    let mut other = other.clone();
    (other.names, other.sizes) = (truth.names.clone(), truth.sizes.clone());
    match Join::new(Arc::new(other), predictions.clone(), &ledger.options, &mut Vec::new(), workers) {
        Ok((join, _)) => score(ledger, &sample(&[&join], LARGE), &[], iou, workers),
        Err(_) => workers.check().map(|()| None),
    }
}

/// The cures to try. The first choice is none at all.
fn choices(truth: &Dataset, predictions: &Dataset, geometry: Geometry) -> Vec<Vec<Cure>> {
    let formats = |own: BoxFormat| {
        [BoxFormat::Xyxy, BoxFormat::Xywh, BoxFormat::Cxcywh].into_iter().filter(move |other| *other != own)
    };
    let mut boxes: Vec<Vec<Cure>> = vec![vec![]];
    boxes.extend(formats(predictions.box_format).map(|format| vec![Cure::PredictionBoxFormat(format)]));
    boxes.extend(formats(truth.box_format).map(|format| vec![Cure::TruthBoxFormat(format)]));
    for (side, cure) in [(predictions, Cure::PredictionNormalized), (truth, Cure::TruthNormalized)] {
        if !side.normalized && looks_normalized(side) {
            boxes.extend(boxes.clone().into_iter().map(|cures| [cures, vec![cure]].concat()));
        }
    }
    if predictions.origin == Origin::TextFiles && predictions.normalized {
        boxes.push(vec![Cure::ScoreSecond]);
    }
    if geometry.has_shapes() {
        boxes.truncate(1);
    }
    // After the user's own mapping, another could not be given as one option.
    if predictions.relabelled {
        boxes.extend([-1, 1].map(|offset| vec![Cure::FurtherOffset(offset)]));
        return boxes;
    }
    let (down, coco) = (Cure::ClassOffset(-1), Cure::ClassMapCoco80);
    let classes: [&[Cure]; 6] =
        [&[], &[down], &[Cure::ClassOffset(1)], &[coco], &[Cure::ClassMapCoco91], &[down, coco]];
    classes.iter().flat_map(|a| boxes.iter().map(move |b| [*a, b].concat())).collect()
}

/// Images spread evenly over the whole run.
fn sample(joins: &[&Join], (most_images, most_boxes): Sample) -> Vec<Join> {
    let images: usize = joins.iter().map(|join| join.images.len()).sum();
    let boxes: usize = joins.iter().map(|join| join.truth.boxes() + join.predictions.boxes()).sum();
    let step = images.div_ceil(most_images).max(boxes.div_ceil(most_boxes)).max(1);
    let mut seen = 0..;
    let thinned = joins.iter().filter_map(|&join| {
        let kept = join.images.iter().zip(&mut seen).filter(|(_, index)| index % step == 0);
        let images: Vec<_> = kept.map(|(image, _)| *image).collect();
        (!images.is_empty()).then(|| Join { images, ..join.clone() })
    });
    thinned.collect()
}

/// None if the cures do not apply to this input.
fn score(
    ledger: &Ledger,
    sample: &[Join],
    cures: &[Cure],
    iou: f64,
    workers: Workers,
) -> Result<Option<f64>> {
    let mut trial = Ledger::new(ledger.protocol.at(iou), ledger.options.clone());
    for join in sample {
        let Some(join) = cured(join, cures, ledger, workers) else { return Ok(None) };
        let ids = (0..join.images.len() as i64).map(Id::Int).collect();
        let batch = Batch::matched(join, ids, Vec::new(), &trial.protocol, workers)?;
        trial.batches.push(Arc::new(Batch { numbered: true, ..batch }));
    }
    let mut ap = Ranking::new(&trial, workers)?.scores(u32::MAX, &[], workers)?.ap;
    ap.retain(|ap| !ap.is_nan());
    Ok((!ap.is_empty()).then(|| ap.iter().sum::<f64>() / ap.len() as f64))
}

fn cured(join: &Join, cures: &[Cure], ledger: &Ledger, workers: Workers) -> Option<Join> {
    let (mut truth, mut predictions) = (Dataset::clone(&join.truth), Dataset::clone(&join.predictions));
    let mut images = join.images.clone();
    for cure in cures {
        match *cure {
            Cure::ClassOffset(offset) | Cure::FurtherOffset(offset) => {
                predictions = predictions.relabelled(offset, None).ok()?
            }
            Cure::ClassMapCoco91 => {
                let positions: Vec<_> = coco80().into_iter().map(|(position, id)| (id, position)).collect();
                predictions = predictions.relabelled(0, Some(&positions)).ok()?;
            }
            Cure::ScoreSecond => predictions = score_second(&predictions, &images, workers).ok()?,
            Cure::ClassMapCoco80 => predictions = predictions.relabelled(0, Some(&coco80())).ok()?,
            Cure::PredictionBoxFormat(format) => predictions.box_format = format,
            Cure::TruthBoxFormat(format) => truth.box_format = format,
            Cure::PredictionNormalized => predictions.normalized = true,
            Cure::TruthNormalized => truth.normalized = true,
            Cure::Split => images.retain(|image| image.predictions.is_some()),
        }
    }
    Join::of_images(Arc::new(truth), Arc::new(predictions), images, &ledger.options).ok()
}

/// The predictions of `images`, with each row's first coordinate as its score and its score as its last.
fn score_second(given: &Dataset, images: &[PairedImage], workers: Workers) -> Result<Dataset> {
    let checks = Checks {
        side: given.side,
        box_format: given.box_format,
        drop_invalid: false,
        geometry: Geometry::default(),
        keep: Keep::All,
    };
    let mut builder = Builder::new(checks, String::new(), 0);
    for own in images.iter().filter_map(|image| image.predictions) {
        given.visit(own, |&Row { coordinates: [value, x, y, w], value: h, flags, .. }, class| {
            let image = builder.images.id(&given.images[own as usize].id);
            let class = builder.classes.id(&given.classes[class as usize].label);
            builder.push(0, image, Row { coordinates: [x, y, w, h], value, class, flags });
        });
    }
    let listing = Listing { images: given.images.to_vec(), ..Listing::default() };
    let mut dataset =
        Dataset::assemble(&given.source, checks, given.origin, listing, vec![builder], workers)?;
    (dataset.normalized, dataset.relabelled) = (given.normalized, given.relabelled);
    dataset.names.clone_from(&given.names);
    Ok(dataset)
}
