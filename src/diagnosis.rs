//! Tries the usual mistakes on a sample of images, to explain a suspiciously low score.

use std::sync::Arc;

use crate::dataset::Dataset;
use crate::error::Result;
use crate::formats::columns::looks_normalized;
use crate::geometry::{BoxFormat, Geometry};
use crate::id::Id;
use crate::ledger::{Batch, Ledger};
use crate::pairing::Pairing;
use crate::parallel::Workers;
use crate::ranking::Ranking;

const SAMPLE_IMAGES: usize = 300;
/// Crowded images make the sample smaller.
const SAMPLE_BOXES: usize = 12_000;

/// Another way to read the input. Each cure is named by the option that applies it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cure {
    ClassOffset(i64),
    ClassMapCoco80,
    PredictionBoxFormat(BoxFormat),
    TruthBoxFormat(BoxFormat),
    PredictionNormalized,
    TruthNormalized,
    /// Leave out the images that have no prediction.
    Split,
}

/// The ids that COCO's 80 classes have among its 91 categories.
pub fn coco80() -> Vec<(Id, Id)> {
    const UNUSED: [i64; 10] = [12, 26, 29, 30, 45, 66, 68, 69, 71, 83];
    (0..).map(Id::Int).zip((1..=90).filter(|id| !UNUSED.contains(id)).map(Id::Int)).collect()
}

/// The share of the images with truth that have no prediction at all. NaN without the boxes.
pub fn unpredicted_share(ledger: &Ledger) -> f64 {
    let (mut labelled, mut unpredicted) = (0.0, 0.0);
    for pairing in ledger.batches.iter().filter_map(|batch| batch.boxes.as_ref()) {
        for image in pairing
            .images
            .iter()
            .filter(|image| image.truth.is_some_and(|own| pairing.truth.boxes_in(own) > 0))
        {
            labelled += 1.0;
            unpredicted +=
                f64::from(image.predictions.is_none_or(|own| pairing.predictions.boxes_in(own) == 0));
        }
    }
    unpredicted / labelled
}

/// Mean AP at `iou` of a sample, as it is and under each cure that applies. Empty without the boxes.
pub fn trials(ledger: &Ledger, iou: f64, workers: Workers) -> Result<Vec<(Vec<Cure>, f64)>> {
    let Some(sample) = sample(ledger) else { return Ok(Vec::new()) };
    let formats = |own: BoxFormat| {
        [BoxFormat::Xyxy, BoxFormat::Xywh, BoxFormat::Cxcywh].into_iter().filter(move |other| *other != own)
    };
    let mut boxes: Vec<Vec<Cure>> = vec![vec![]];
    let (truth, predictions) = (&sample[0].truth, &sample[0].predictions);
    boxes.extend(formats(predictions.box_format).map(|format| vec![Cure::PredictionBoxFormat(format)]));
    boxes.extend(formats(truth.box_format).map(|format| vec![Cure::TruthBoxFormat(format)]));
    for (side, cure) in [(predictions, Cure::PredictionNormalized), (truth, Cure::TruthNormalized)] {
        if !side.normalized && looks_normalized(side) {
            boxes.extend(boxes.clone().into_iter().map(|cures| [cures, vec![cure]].concat()));
        }
    }
    if ledger.protocol.view.geometry != Geometry::Box {
        boxes.truncate(1);
    }
    let mut classes = vec![vec![]];
    // After the user's own mapping, another could not be given as one option.
    if !predictions.relabelled {
        let (down, coco) = (Cure::ClassOffset(-1), Cure::ClassMapCoco80);
        classes.extend([vec![down], vec![Cure::ClassOffset(1)], vec![coco], vec![down, coco]]);
    }

    let mut choices: Vec<Vec<Cure>> =
        classes.iter().flat_map(|a| boxes.iter().map(move |b| [&a[..], b].concat())).collect();
    // A detector that misses some images is not on the wrong split.
    if unpredicted_share(ledger) >= 0.5 {
        choices.push(vec![Cure::Split]);
    }
    let scores = workers.map(&choices, |cures| score(ledger, &sample, cures, iou, workers.serial()))?;
    Ok(choices.into_iter().zip(scores).filter_map(|(cures, score)| Some((cures, score?))).collect())
}

/// Images spread evenly over the whole run.
fn sample(ledger: &Ledger) -> Option<Vec<Pairing>> {
    let pairings: Vec<&Pairing> =
        ledger.batches.iter().map(|batch| batch.boxes.as_ref()).collect::<Option<_>>()?;
    let images: usize = pairings.iter().map(|pairing| pairing.images.len()).sum();
    let boxes: usize =
        pairings.iter().map(|pairing| pairing.truth.boxes() + pairing.predictions.boxes()).sum();
    let step = images.div_ceil(SAMPLE_IMAGES).max(boxes.div_ceil(SAMPLE_BOXES)).max(1);
    let mut seen = 0..;
    let thinned = pairings.into_iter().filter_map(|pairing| {
        let kept = pairing.images.iter().zip(&mut seen).filter(|(_, index)| index % step == 0);
        let images: Vec<_> = kept.map(|(image, _)| *image).collect();
        (!images.is_empty()).then(|| Pairing { images, ..pairing.clone() })
    });
    // The batch that is looked at for its formats should have predictions.
    let mut sample: Vec<_> = thinned.collect();
    sample.sort_by_key(|pairing| pairing.predictions.boxes() == 0);
    (!sample.is_empty()).then_some(sample)
}

/// None if the cures do not apply to this input.
fn score(
    ledger: &Ledger,
    sample: &[Pairing],
    cures: &[Cure],
    iou: f64,
    workers: Workers,
) -> Result<Option<f64>> {
    let mut trial = Ledger::new(ledger.protocol.at(iou), ledger.options.clone());
    for pairing in sample {
        let Some(pairing) = cured(pairing, cures, ledger) else { return Ok(None) };
        let ids = (0..pairing.images.len() as i64).map(Id::Int).collect();
        let batch = Batch::matched(pairing, ids, Vec::new(), &trial.protocol, workers)?;
        trial.batches.push(Arc::new(Batch { numbered: true, ..batch }));
    }
    let mut ap = Ranking::new(&trial, workers)?.scores(u32::MAX, &[], workers)?.ap;
    ap.retain(|ap| !ap.is_nan());
    Ok((!ap.is_empty()).then(|| ap.iter().sum::<f64>() / ap.len() as f64))
}

fn cured(pairing: &Pairing, cures: &[Cure], ledger: &Ledger) -> Option<Pairing> {
    let (mut truth, mut predictions) = (Dataset::clone(&pairing.truth), Dataset::clone(&pairing.predictions));
    let mut images = pairing.images.clone();
    for cure in cures {
        match *cure {
            Cure::ClassOffset(offset) => predictions = predictions.relabelled(offset, None).ok()?,
            Cure::ClassMapCoco80 => predictions = predictions.relabelled(0, Some(&coco80())).ok()?,
            Cure::PredictionBoxFormat(format) => predictions.box_format = format,
            Cure::TruthBoxFormat(format) => truth.box_format = format,
            Cure::PredictionNormalized => predictions.normalized = true,
            Cure::TruthNormalized => truth.normalized = true,
            Cure::Split => {
                images.retain(|image| image.predictions.is_some_and(|own| predictions.boxes_in(own) > 0))
            }
        }
    }
    Pairing::of_images(Arc::new(truth), Arc::new(predictions), images, &ledger.options).ok()
}
