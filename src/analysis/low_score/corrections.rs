//! Scores a sample of the images again, with the input read in another way.

use std::sync::Arc;

use crate::base::error::Result;
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::curves::mean::mean;
use crate::dataset::{Builder, Checks, Dataset, Listing, Origin, Row, Side};
use crate::geometry::{BoxFormat, Geometry, Turn};
use crate::join::{Join, PairedImage, coco80};
use crate::ledger::{Batch, Ledger};
use crate::ranking::Scored;
use crate::read::columns::looks_normalized;

struct SampleSize {
    images: usize,
    boxes: usize,
}

/// This is enough to tell which correction works.
const SMALL: SampleSize = SampleSize { images: 300, boxes: 12_000 };
/// Saying what it scores takes more, since AP comes out high in a class with few truths.
const LARGE: SampleSize = SampleSize { images: 5_000, boxes: 300_000 };

/// Reversing the truth's angles would do as much as reversing the predictions', so the two are not told
/// apart.
const ANGLES: [(Side, Turn); 5] = [
    (Side::Predictions, Turn { radians: false, reversed: true }),
    (Side::Predictions, Turn { radians: true, reversed: false }),
    (Side::Predictions, Turn { radians: true, reversed: true }),
    (Side::Truth, Turn { radians: true, reversed: false }),
    (Side::Truth, Turn { radians: true, reversed: true }),
];

/// Another way to read the input.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Correction {
    ClassOffset(i64),
    /// An offset on top of the user's own offset or map.
    FurtherOffset(i64),
    ClassMapCoco80,
    ClassMapCoco91,
    BoxFormat(Side, BoxFormat),
    Normalized(Side),
    /// In YOLO's rows, the score follows the class instead of the box.
    ScoreSecond,
    /// The angles of rotated boxes are in another unit or direction.
    Angle(Side, Turn),
    /// Leaves out the images that the predictions never mention.
    PredictedImagesOnly,
}

impl Correction {
    /// The side, the reader's argument and the value that apply it, if there are such.
    pub fn option(self) -> Option<(Side, &'static str, String)> {
        Some(match self {
            Self::ClassOffset(offset) => (Side::Predictions, "class_offset", offset.to_string()),
            Self::ClassMapCoco80 => (Side::Predictions, "class_map", "coco80".into()),
            Self::ClassMapCoco91 => (Side::Predictions, "class_map", "coco91".into()),
            Self::BoxFormat(side, format) => (side, "box_format", format.name().into()),
            Self::Normalized(side) => (side, "normalized", "true".into()),
            Self::ScoreSecond => (Side::Predictions, "columns", "label,score,cx,cy,w,h".into()),
            Self::FurtherOffset(_) | Self::Angle(..) | Self::PredictedImagesOnly => return None,
        })
    }
}

/// Which mistakes to try.
#[derive(Clone, Copy)]
pub struct Suspicion {
    /// Classes, box formats and the like, which leave hardly any score.
    pub usual: bool,
    /// Whether many labelled images have no prediction.
    pub unpredicted: bool,
}

/// The fewest corrections that raise `given`, the mean AP at `iou`, well beyond chance, and what they raise
/// it to. The ledger must have its boxes. Angles are always tried, since a box that is nearly square or
/// upright survives any reading of them.
pub fn best(
    ledger: &Ledger,
    iou: f64,
    given: f64,
    suspicion: Suspicion,
    workers: Workers,
) -> Result<Option<(Vec<Correction>, f64)>> {
    let (joins, geometry): (Vec<_>, _) = (ledger.joins().collect(), ledger.protocol.view.geometry);
    let small = sample(&joins, SMALL);
    let Some(example) = joins.iter().find(|join| join.predictions.boxes() > 0) else {
        return Ok(None);
    };
    let mut choices =
        if suspicion.usual { choices(&example.truth, &example.predictions, geometry) } else { vec![vec![]] };
    if suspicion.unpredicted {
        choices.push(vec![Correction::PredictedImagesOnly]);
    }
    if geometry.has_angles() {
        choices.extend(ANGLES.map(|(side, turn)| vec![Correction::Angle(side, turn)]));
    }
    let scores =
        workers.map(&choices, |corrections| score(ledger, &small, corrections, iou, workers.serial()))?;
    let best = scores.iter().flatten().fold(0.0, |best, &score| score.max(best));
    let convincing = |found: f64, before: f64| found >= 1.3 * before + 0.1;
    if !convincing(best, scores[0].unwrap_or(0.0).max(given)) {
        return Ok(None);
    }
    let good = choices.into_iter().zip(scores).filter(|(_, score)| *score >= Some(best - 0.02));
    let Some((corrections, _)) = good.min_by_key(|(corrections, _)| corrections.len()) else {
        return Ok(None);
    };
    let found = score(ledger, &sample(&joins, LARGE), &corrections, iou, workers)?;
    Ok(found.filter(|&found| convincing(found, given)).map(|found| (corrections, found)))
}

/// Tests whether predictions were made for another split of the dataset that the truth came from.
pub struct SplitTrial {
    /// It has no batches, and gives only the protocol and the options.
    ledger: Ledger,
    truth: Arc<Dataset>,
    predictions: Arc<Dataset>,
    iou: f64,
    /// The mean AP at `iou` against `truth`.
    score: f64,
}

impl SplitTrial {
    /// None unless the truth has a file per image, since only such datasets have splits.
    pub fn new(
        ledger: &Ledger,
        truth: Arc<Dataset>,
        predictions: Arc<Dataset>,
        iou: f64,
        score: f64,
    ) -> Option<Self> {
        let ledger = Ledger::new(ledger.protocol.clone(), ledger.options.clone());
        matches!(truth.origin, Origin::TextFiles | Origin::AnnotationFiles).then_some(Self {
            ledger,
            truth,
            predictions,
            iou,
            score,
        })
    }

    /// The path that the truth was read from.
    pub fn source(&self) -> &str {
        &self.truth.source
    }

    /// A larger split would be mostly unpredicted, so it could not score well, and it would be slow to read.
    pub fn most_images(&self) -> usize {
        4 * self.predictions.images.len()
    }

    /// The score against another split's truth, if that is far better.
    pub fn passed_by(&self, other: &Dataset, workers: Workers) -> Result<Option<f64>> {
        let mut other = other.clone();
        (other.names, other.sizes) = (self.truth.names.clone(), self.truth.sizes.clone());
        let (other, predictions) = (Arc::new(other), self.predictions.clone());
        let Ok((join, _)) = Join::new(other, predictions, &self.ledger.options, &mut Vec::new(), workers)
        else {
            return workers.check().map(|()| None);
        };
        let loaded =
            sample(&[&join], LARGE).iter().map(|join| join.loaded(workers)).collect::<Result<Vec<_>>>()?;
        let found = score(&self.ledger, &loaded, &[], self.iou, workers)?;
        Ok(found.filter(|&found| found >= 2.0 * self.score + 0.1))
    }
}

/// The sets of corrections to try. The first is empty.
fn choices(truth: &Dataset, predictions: &Dataset, geometry: Geometry) -> Vec<Vec<Correction>> {
    let formats = |given: BoxFormat| {
        [BoxFormat::Xyxy, BoxFormat::Xywh, BoxFormat::Cxcywh].into_iter().filter(move |other| *other != given)
    };
    let mut boxes: Vec<Vec<Correction>> = vec![vec![]];
    boxes.extend(
        formats(predictions.box_format).map(|format| vec![Correction::BoxFormat(Side::Predictions, format)]),
    );
    boxes.extend(formats(truth.box_format).map(|format| vec![Correction::BoxFormat(Side::Truth, format)]));
    for dataset in [predictions, truth] {
        if !dataset.normalized && looks_normalized(dataset) {
            let correction = Correction::Normalized(dataset.side);
            boxes.extend(
                boxes.clone().into_iter().map(|corrections| [corrections, vec![correction]].concat()),
            );
        }
    }
    if predictions.origin == Origin::TextFiles && predictions.normalized {
        boxes.push(vec![Correction::ScoreSecond]);
    }
    if geometry.has_shapes() {
        boxes.truncate(1);
    }
    // After the user's own mapping, another could not be given as one option.
    if predictions.relabelled {
        boxes.extend([-1, 1].map(|offset| vec![Correction::FurtherOffset(offset)]));
        return boxes;
    }
    let (down, coco) = (Correction::ClassOffset(-1), Correction::ClassMapCoco80);
    let classes: [&[Correction]; 6] =
        [&[], &[down], &[Correction::ClassOffset(1)], &[coco], &[Correction::ClassMapCoco91], &[down, coco]];
    classes.iter().flat_map(|a| boxes.iter().map(move |b| [*a, b].concat())).collect()
}

/// Images spread evenly over the whole run.
fn sample(joins: &[&Join], most: SampleSize) -> Vec<Join> {
    let images: usize = joins.iter().map(|join| join.images.len()).sum();
    let boxes: usize = joins.iter().map(|join| join.truth.boxes() + join.predictions.boxes()).sum();
    let step = images.div_ceil(most.images).max(boxes.div_ceil(most.boxes)).max(1);
    let mut seen = 0..;
    let thinned = joins.iter().filter_map(|&join| {
        let kept = join.images.iter().zip(&mut seen).filter(|(_, index)| index % step == 0);
        let images: Vec<_> = kept.map(|(image, _)| *image).collect();
        (!images.is_empty()).then(|| Join { images, ..join.clone() })
    });
    thinned.collect()
}

/// The sample's mean AP at `iou` after the corrections. None if they do not apply to this input.
fn score(
    ledger: &Ledger,
    sample: &[Join],
    corrections: &[Correction],
    iou: f64,
    workers: Workers,
) -> Result<Option<f64>> {
    let mut trial = Ledger::new(ledger.protocol.at(iou), ledger.options.clone());
    for join in sample {
        let Some(join) = corrected(join, corrections, ledger, workers) else { return Ok(None) };
        let ids = (0..join.images.len() as i64).map(Id::Int).collect();
        let batch = Batch::matched(join, ids, Vec::new(), &trial.protocol, workers)?;
        trial.batches.push(Arc::new(Batch { numbered: true, ..batch }));
    }
    let score = mean(Scored::new(&trial, 0, &[], workers)?.tables.ap);
    Ok((!score.is_nan()).then_some(score))
}

fn corrected(join: &Join, corrections: &[Correction], ledger: &Ledger, workers: Workers) -> Option<Join> {
    let (mut truth, mut predictions) = (Dataset::clone(&join.truth), Dataset::clone(&join.predictions));
    let mut images = join.images.clone();
    for correction in corrections {
        match *correction {
            Correction::ClassOffset(offset) | Correction::FurtherOffset(offset) => {
                predictions = predictions.relabelled(offset, None).ok()?
            }
            Correction::ClassMapCoco91 => {
                let positions: Vec<_> = coco80().into_iter().map(|(position, id)| (id, position)).collect();
                predictions = predictions.relabelled(0, Some(&positions)).ok()?;
            }
            Correction::ScoreSecond => predictions = score_second(&predictions, &images, workers).ok()?,
            Correction::ClassMapCoco80 => predictions = predictions.relabelled(0, Some(&coco80())).ok()?,
            Correction::BoxFormat(Side::Predictions, format) => predictions.box_format = format,
            Correction::BoxFormat(Side::Truth, format) => truth.box_format = format,
            Correction::Normalized(Side::Predictions) => predictions.normalized = true,
            Correction::Normalized(Side::Truth) => truth.normalized = true,
            Correction::Angle(Side::Truth, turn) => {
                truth.keep_turned(images.iter().filter_map(|image| image.truth), turn)
            }
            Correction::Angle(Side::Predictions, turn) => {
                predictions.keep_turned(images.iter().filter_map(|image| image.predictions), turn)
            }
            Correction::PredictedImagesOnly => images.retain(|image| image.predictions.is_some()),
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
        infer_geometry: false,
    };
    let mut builder = Builder::new(checks, String::new(), 0);
    for number in images.iter().filter_map(|image| image.predictions) {
        given.visit(number, |&Row { coordinates: [value, x, y, w], value: h, flags, .. }, class| {
            let image = builder.images.id(&given.images[number as usize].id);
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
