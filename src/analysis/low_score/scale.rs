//! Predictions that were left in the frame of the network's input.
//!
//! The input's size is unknown, so it is estimated. For each way to resize an image, a few likely pairs of
//! boxes each suggest a scale and an offset, and the best suggestion is refined by least squares.

use rustc_hash::FxHashSet;

use crate::analysis::sample::{self, Boxes, SampledImage, is_crowd};
use crate::geometry::{Arithmetic, BoxFormat, Rect};
use crate::join::Object;

const MOST_TARGETS: usize = 128;
const MOST_CANDIDATES: usize = 24;
const SEEDS: usize = 12;
/// Boxes that overlap by less are not taken for the same object.
const LOOSE_FIT: f64 = 0.3;

/// How the predictions' frame differs from the truth's. The counts are those of a sample.
pub struct Rescaling {
    /// One image's horizontal and vertical scale.
    pub scale: [f64; 2],
    pub padded: bool,
    pub iou: f64,
    pub objects: usize,
    /// How many objects are found at `iou`, as given and once the boxes are mapped back.
    pub found: [usize; 2],
}

/// Scales and then shifts each axis.
#[derive(Clone, Copy)]
struct AxisMap {
    scale: [f64; 2],
    offset: [f64; 2],
}

impl AxisMap {
    fn scaling(scale: [f64; 2]) -> Self {
        Self { scale, offset: [0.0; 2] }
    }

    fn apply(self, corners: [f64; 4]) -> [f64; 4] {
        std::array::from_fn(|side| corners[side] * self.scale[side % 2] + self.offset[side % 2])
    }

    fn then(self, next: Self) -> Self {
        let [x, y, ..] = next.apply([self.offset[0], self.offset[1], 0.0, 0.0]);
        Self { scale: [0, 1].map(|axis| self.scale[axis] * next.scale[axis]), offset: [x, y] }
    }

    /// The map that best takes each first box to the second.
    fn fitted(pairs: &[([f64; 4], [f64; 4])]) -> Self {
        let [across, down] = [0, 1].map(|axis| {
            let points = || pairs.iter().flat_map(|(a, b)| [axis, axis + 2].map(|side| (a[side], b[side])));
            let count = 2.0 * pairs.len() as f64;
            let (from, to) = points().fold((0.0, 0.0), |sum, (a, b)| (sum.0 + a / count, sum.1 + b / count));
            let covariance: f64 = points().map(|(a, b)| (a - from) * (b - to)).sum();
            let scale = covariance / points().map(|(a, _)| (a - from).powi(2)).sum::<f64>();
            (scale, to - scale * from)
        });
        Self { scale: [across.0, down.0], offset: [across.1, down.1] }
    }
}

/// The ways to resize an image of a given width and height, up to a map that all images share.
const RESIZINGS: [fn(f64, f64) -> AxisMap; 6] = [
    // All images alike. This is the only way that needs no sizes.
    |_, _| AxisMap::scaling([1.0; 2]),
    // Stretched.
    |width, height| AxisMap::scaling([1.0 / width, 1.0 / height]),
    // By the longer side.
    |width, height| AxisMap::scaling([1.0 / width.max(height); 2]),
    // By the shorter side.
    |width, height| AxisMap::scaling([1.0 / width.min(height); 2]),
    letterbox,
    // Fractions of the letterboxed input that were taken for fractions of the image.
    |width, height| letterbox(width, height).then(AxisMap::scaling([width, height])),
];

fn letterbox(width: f64, height: f64) -> AxisMap {
    let side = width.max(height);
    AxisMap { scale: [1.0 / side; 2], offset: [width, height].map(|length| (1.0 - length / side) / 2.0) }
}

/// A truth, and the predictions that may be of it. Resizing keeps the order of sizes within an image, so an
/// image's largest truths go with its largest predictions.
struct TargetBox {
    corners: [f64; 4],
    size: [f64; 2],
    candidates: Vec<Rect>,
    /// The prediction that has the same place by size among its class's confident predictions.
    partner: Option<Object>,
    /// Its place by size among its class's truths in the image, from 0.
    place: usize,
    /// Its best IoU as given.
    given: f64,
}

/// The best IoU of a box with one of the candidates, and that candidate.
fn closest<'a>(corners: [f64; 4], candidates: impl IntoIterator<Item = &'a Rect>) -> (f64, [f64; 4]) {
    let rect = Arithmetic::Coco.rect(BoxFormat::Xyxy, corners);
    let overlaps =
        candidates.into_iter().map(|other| (Arithmetic::Coco.iou(&rect, other, false), other.corners));
    overlaps.fold((0.0, corners), |best, next| if next.0 > best.0 { next } else { best })
}

fn targets(sample: &[SampledImage]) -> Vec<TargetBox> {
    let larger_first = |a: &Object, b: &Object| b.rect.area.total_cmp(&a.rect.area);
    let per_image = (MOST_TARGETS / sample.len().max(1)).clamp(2, MOST_CANDIDATES / 2);
    // Many copies of one box would fit any map that one of them fits.
    let mut seen = FxHashSet::default();
    let mut targets = Vec::new();
    for SampledImage { size, scene } in sample {
        let mut truths = scene.truths.clone();
        truths.retain(|truth| !is_crowd(truth) && truth.rect.area > 0.0);
        truths.sort_by(larger_first);
        for (index, truth) in truths.iter().enumerate().take(per_image) {
            let corners = truth.rect.corners;
            if !seen.insert(corners.map(f64::to_bits)) {
                continue;
            }
            let alike = |object: &&Object| object.class == truth.class;
            let mut predictions: Vec<_> = scene.predictions.iter().filter(alike).copied().collect();
            let given = closest(corners, predictions.iter().map(|prediction| &prediction.rect)).0;
            let mut confident = predictions.clone();
            confident.truncate(truths.iter().filter(alike).count());
            confident.sort_by(larger_first);
            predictions.sort_by(larger_first);
            let place = truths[..index].iter().filter(alike).count();
            targets.push(TargetBox {
                corners,
                size: size.unwrap_or([1.0; 2]),
                candidates: predictions
                    .iter()
                    .take(MOST_CANDIDATES)
                    .map(|prediction| prediction.rect)
                    .collect(),
                partner: confident.get(place).copied(),
                place,
                given,
            });
        }
    }
    // The likeliest pairs come first.
    let score = |target: &TargetBox| target.partner.map_or(f64::NEG_INFINITY, |partner| partner.score);
    targets.sort_by(|a, b| a.place.cmp(&b.place).then(score(b).total_cmp(&score(a))));
    targets
}

/// Each target's map under one way to resize, and how well they fit in all.
fn estimate(targets: &[TargetBox], resizing: fn(f64, f64) -> AxisMap) -> Option<(f64, Vec<AxisMap>)> {
    let first_steps = || targets.iter().map(|target| resizing(target.size[0], target.size[1]));
    let boxes: Vec<_> = first_steps().zip(targets).map(|(map, target)| map.apply(target.corners)).collect();
    let matches = |map: AxisMap| {
        let all = boxes
            .iter()
            .zip(targets)
            .map(move |(&from, target)| (from, closest(map.apply(from), &target.candidates)));
        all.filter(|(_, (iou, _))| *iou >= LOOSE_FIT)
    };
    let quality = |map: AxisMap| matches(map).map(|(_, (iou, _))| iou).sum::<f64>();

    let pairs =
        boxes.iter().zip(targets).filter_map(|(&from, target)| Some((from, target.partner?.rect.corners)));
    // The far corner gives a steadier scale than a box's size does, but only where nothing was padded.
    let seeds = pairs.take(SEEDS).flat_map(|(from, to)| {
        [AxisMap::fitted(&[(from, to)]), AxisMap::scaling([to[2] / from[2], to[3] / from[3]])]
    });
    let (_, mut map) = seeds.map(|map| (quality(map), map)).max_by(|a, b| a.0.total_cmp(&b.0))?;
    for _ in 0..3 {
        map = AxisMap::fitted(&matches(map).map(|(from, (_, to))| (from, to)).collect::<Vec<_>>());
    }
    let finite = map.scale.iter().chain(&map.offset).all(|value| value.is_finite());
    finite.then(|| (quality(map), first_steps().map(|first| first.then(map)).collect()))
}

/// Finds a resizing under which far more objects are found than as given.
pub fn rescaling(kept: &Boxes) -> Option<Rescaling> {
    let sample = sample::spread(kept);
    let targets = targets(&sample);
    let objects = targets.len();
    let given = |iou: f64| targets.iter().filter(|target| target.given >= iou).count();
    // A map has four free numbers, so up to three objects may fit by chance.
    let convincing = |[before, after]: [usize; 2]| 20 * after >= 26 * before + 4 * objects + 60;
    // Most runs end here: they find most objects, and too few of those loosely for a better fit to matter.
    if !convincing([given(0.5), objects]) && !convincing([given(0.75), given(0.5)]) {
        return None;
    }
    let ways = if sample.iter().all(|image| image.size.is_some()) { &RESIZINGS[..] } else { &RESIZINGS[..1] };
    let (_, maps) =
        ways.iter().filter_map(|&way| estimate(&targets, way)).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let mapped: Vec<f64> = (targets.iter().zip(&maps))
        .map(|(target, map)| closest(map.apply(target.corners), &target.candidates).0)
        .collect();
    let counts = |iou: f64| (iou, [given(iou), mapped.iter().filter(|&&best| best >= iou).count()]);
    let (iou, found) = [0.5, 0.75].map(counts).into_iter().find(|&(_, found)| convincing(found))?;

    // The farthest predicted edge stands for the input's size.
    let edges = targets.iter().flat_map(|target| &target.candidates).flat_map(|rect| rect.corners);
    let slack = 0.025 * edges.fold(0.0, f64::max);
    let gained = (0..objects).filter(|&index| mapped[index] >= iou && targets[index].given < iou);
    gained.map(|index| maps[index]).find_map(|AxisMap { scale, offset: [x, y] }| {
        // Padding moves boxes away from the origin, and along one axis hardly at all.
        let possible = (-slack..=2.0 * slack).contains(&x.min(y));
        let (resized, padded) = (scale.iter().any(|scale| (scale - 1.0).abs() >= 0.04), x.max(y) > slack);
        (possible && (resized || padded)).then_some(Rescaling { scale, padded, iou, objects, found })
    })
}
