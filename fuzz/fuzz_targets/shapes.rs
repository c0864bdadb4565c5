//! Masks, keypoints and rotated boxes. The fast reader against the plain path, run-length text against its
//! decoding, and the search for candidates, with its shortcuts, against comparing every pair in full.

#![no_main]

use std::sync::Arc;

use boxscore::curves::average_precision::Integration;
use boxscore::dataset::{Dataset, Side};
use boxscore::geometry::mask::spans::Size;
use boxscore::geometry::mask::{self, Mask, rle};
use boxscore::geometry::{Arithmetic, Geometry, Shape, ShapeRules};
use boxscore::join::{Join, Options, Scene};
use boxscore::matching::Finder;
use boxscore::protocol::{CROWD, EqualIou, Marks, Protocol, Rule, View};
use boxscore::read::ReadOptions;
use boxscore::read::coco::Tuning;
use boxscore_fuzz::{PLAIN, read_coco, rows, serial};

fn shapes(dataset: &Dataset) -> Vec<Shape<'_>> {
    let images = if dataset.geometry == Geometry::Box { 0 } else { dataset.images.len() as u32 };
    (0..images).flat_map(|image| dataset.places(image)).map(|place| dataset.at(place).1).collect()
}

fn read(bytes: &[u8], options: &ReadOptions, tuned: Tuning) -> Option<Arc<Dataset>> {
    let [fast, plain] = [tuned, PLAIN].map(|tuning| read_coco(bytes, options, tuning));
    // As text, because an unlabelled point is NaN. The fast path reads negative zero as zero.
    let shown = |dataset: &Dataset| format!("{:?}", shapes(dataset)).replace("-0.0", "0.0");
    let found = |dataset: &Dataset| (rows(dataset), shown(dataset));
    assert_eq!(fast.as_ref().map(found), plain.as_ref().map(found));
    plain.iter().flat_map(shapes).for_each(check_runs);
    plain.map(Arc::new)
}

fn check_runs(shape: Shape) {
    let Shape::Mask(Mask::Runs(measures, text)) = shape else { return };
    let (size, mut spans) = (measures.size, Vec::new());
    rle::decode(text, size, &mut spans).unwrap();
    let mut plain = Vec::new();
    rle::decode_plainly(text, size, &mut plain).unwrap();
    assert_eq!((&spans, Ok(*measures)), (&plain, rle::measure_plainly(text, size)));
    assert!(spans.as_flattened().is_sorted_by(|a, b| a < b));
    assert_eq!(mask::spans::area(&spans), measures.area);
    assert_eq!(rle::measure(&rle::encode(&spans, size), size).as_ref(), Ok(measures));
    let [left, top, width, height] = measures.bounds;
    for pixel in spans.iter().flat_map(|&[start, end]| [start, end - 1]) {
        assert!((left..left + width).contains(&(pixel / size.height())));
        assert!((top..top + height).contains(&(pixel % size.height())));
    }
}

/// Takes any bytes as runs, since the fuzzer would seldom find a long text whose runs fill its size.
fn check_long_runs(bytes: &[u8], height: u32) {
    let run = |&byte: &u8| u32::from(byte & 15) << [0, 0, 0, 4, 8, 13, 0, 0][usize::from(byte >> 4 & 7)];
    let mut runs: Vec<u32> = bytes.iter().take(4096).map(run).chain([0]).collect();
    let (pixels, last) = (runs.iter().sum::<u32>(), runs.len() - 1);
    runs[last] = pixels.next_multiple_of(height) - pixels;
    let (size, mut text) = (Size::new(height.into(), pixels.div_ceil(height).into()).unwrap(), Vec::new());
    rle::write_list(&runs.into_iter().map(f64::from).collect::<Vec<_>>(), &mut text).unwrap();
    check_runs(Shape::Mask(Mask::Runs(&rle::measure(&text, size).unwrap(), &text)));
    let at = height as usize % text.len();
    text[at] = bytes.first().copied().unwrap_or(0);
    assert_eq!(rle::measure(&text, size), rle::measure_plainly(&text, size));
}

fn check_search(scene: &Scene, least: f64) {
    let mut finder = Finder::new(Arithmetic::Coco, CROWD, least, serial());
    finder.reset(&scene.truths, 0..scene.truths.len() as u32);
    for prediction in &scene.predictions {
        let in_full = (0..).zip(&scene.truths).map(|(number, truth)| {
            let similarity =
                scene.shapes.similarity_to(prediction, 0.0).unwrap()(truth, truth.flags & CROWD != 0);
            assert!((0.0..=1.0).contains(&similarity) || similarity == -1.0);
            (number, similarity)
        });
        let found = finder.among_all(scene, prediction).unwrap();
        assert_eq!(
            found.iter().map(|candidate| (candidate.truth, candidate.iou)).collect::<Vec<_>>(),
            in_full.filter(|pair| pair.1 >= least).collect::<Vec<_>>()
        );
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [mode, window, least, bytes @ ..] = data else { return };
    check_long_runs(bytes, u32::from(*window) * u32::from(*least) + 1);
    let geometry =
        [Geometry::Mask, Geometry::Keypoints, Geometry::Rotated, Geometry::Box][usize::from(mode & 3)];
    let share_bytes = (mode & 4 != 0).then_some(200);
    let tuned = Tuning { share_bytes, window_bytes: 4 * usize::from(*window) + 1, learn_layouts: true };

    // Lists are read by vectors only where a whole block of text follows them.
    let bytes = &[bytes, &[b' '; 72]].concat();

    // Annotations that have scores serve as both sides.
    let (drop_invalid, keypoint_shape) = (mode & 8 != 0, (mode & 32 != 0).then_some([2, 2]));
    let options = |side| ReadOptions { side, geometry, drop_invalid, keypoint_shape, ..Default::default() };
    let [Some(truth), Some(predictions)] =
        [Side::Truth, Side::Predictions].map(|side| read(bytes, &options(side), tuned))
    else {
        return;
    };
    let Ok((mut join, ids)) = Join::new(truth, predictions, &Options::default(), &mut Vec::new(), serial())
    else {
        return;
    };
    let yolo = mode & 64 != 0;
    let rules = ShapeRules {
        probiou: mode & 32 != 0,
        exclusive_masks: yolo,
        restored_outlines: yolo,
        yolo_oks: yolo,
    };
    let sigmas = [0.025, 0.5].repeat(if mode & 128 == 0 { 1 } else { 3 });
    let view = View { geometry, rules, sigmas, federated: mode & 16 != 0, ..View::default() };
    let protocol = Protocol {
        arithmetic: Arithmetic::Coco,
        rule: Rule::Free,
        equal_iou: EqualIou::First,
        honoured: CROWD,
        marks: Marks::AsGiven,
        iou_thresholds: vec![0.5],
        strict_thresholds: false,
        area_ranges: vec![[0.0, 1e10]],
        max_detections: None,
        cap_per_image: false,
        integration: Integration::ElevenPoint,
        view,
    };
    if join.prepare(&protocol, &ids, &mut Vec::new(), serial()).is_ok() {
        let mut scene = Scene::default();
        for image in 0..ids.len() {
            join.load(image, Arithmetic::Coco, &mut scene);
            if geometry != Geometry::Box {
                check_search(&scene, f64::from(*least) / 256.0);
            }
        }
    }
});
