"""`errors`, against its twin and against the tidecv package."""

import pickle
import sys
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import boxscore
import strategies
from boxscore._reference.integration import average_precision
from boxscore._reference.matches import KINDS, errors
from boxscore._reference.protocol import preset
from scoring import close, score
from shaped_results import shaped_results
from simulated_scenes import sloppy_scene


def assert_same_errors(result, scene, protocol, iou):
    ours, expected = result.errors(iou=iou), errors(scene, protocol, iou=iou)
    assert ours.counts == {kind: count for kind, (count, _) in expected.items()}
    columns = ours.per_class()
    for kind, (_, fixed) in expected.items():
        assert (columns["ap"] + columns[kind]).tolist() == close(fixed)


@given(strategies.scenes(ids=("int", "text", "mixed")), strategies.protocols(), st.data())
def test_errors_are_the_references(scene, protocol, data):
    iou = data.draw(st.sampled_from(protocol.iou_thresholds))
    assert_same_errors(score(scene, protocol), scene, protocol, iou)


@given(shaped_results())
def test_masks_keypoints_and_lvis(problem):
    assert_same_errors(*problem, 0.5)


@pytest.fixture(scope="module")
def tidecv():
    # It imports these only to draw. They are slow to load, and OpenCV needs a display's libraries.
    drawing = [name for name in ("cv2", "seaborn") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(drawing, mock.MagicMock()))
    try:
        return pytest.importorskip("tidecv")
    finally:
        for name in drawing:
            del sys.modules[name]


def run_tide(tidecv, scene, iou):
    truth, predictions = tidecv.Data("truth"), tidecv.Data("predictions")
    for image in scene.images:
        truth.add_image(image.id, str(image.id))
        for record in image.truths:
            (truth.add_ignore_region if record.iscrowd else truth.add_ground_truth)(
                image.id, record.label, [*record.box]
            )
        for record in image.predictions:
            predictions.add_detection(image.id, record.label, record.score, [*record.box])
    return tidecv.TIDE().evaluate(truth, predictions, pos_threshold=iou)


@pytest.mark.parametrize(("seed", "crowds", "iou"), [(0, False, 0.5), (1, True, 0.5), (2, True, 0.75)])
def test_errors_are_tides(tidecv, seed, crowds, iou):
    scene = sloppy_scene(seed, crowds)
    ours, run = score(scene, preset("coco")).errors(iou=iou), run_tide(tidecv, scene, iou)
    kinds = dict(zip(KINDS, tidecv.TIDE._error_types, strict=True))
    assert min(ours.counts.values()) > 0
    for kind, theirs in kinds.items():
        # TIDE also counts the predictions that a crowd absorbs, which cost nothing.
        found = [each for each in run.error_dict[theirs] if kind == "missed" or each.pred["used"] is not None]
        assert ours.counts[kind] == len(found)
        # Its recalls are i / 100 where COCO's are i * 0.01, so its fixed lists are integrated here.
        fixed = run.fix_errors(lambda error, theirs=theirs: isinstance(error, theirs)).objs
        for label in scene.labels:
            hits = [
                point[1] for point in sorted(fixed[label].data_points.values(), key=lambda point: -point[0])
            ]
            expected = average_precision(hits, fixed[label].num_gt_positives, "101-point")
            assert ours.per_class()["ap"][label] + ours.per_class()[kind][label] == close(expected)
    printed = run.fix_main_errors()
    assert ours.cost == pytest.approx(
        {kind: printed[theirs] / 100 for kind, theirs in kinds.items()}, abs=5e-4
    )


def test_it_prints_pickles_and_needs_boxes():
    scene = sloppy_scene(0, crowds=False)
    found = score(scene, preset("coco")).errors()
    assert pickle.loads(pickle.dumps(found)).to_dict() == found.to_dict()
    assert all(kind in repr(found) for kind in KINDS)
    assert max(map(len, repr(found).splitlines())) <= 80
    with pytest.raises(boxscore.InputError, match="keep_boxes=True"):
        score(scene, preset("coco"), keep_boxes=False).errors()
