"""Presets, and what `replace` accepts."""

import pickle

import pytest

from boxscore import Evaluator, InputError, Protocol
from locations import DATA
from scoring import quietly


def test_a_changed_protocol_says_so():
    protocol = Protocol.preset("coco").replace(iou_thresholds=[0.7, 0.3], max_detections=None)
    assert repr(protocol) == "Protocol.preset('coco').replace(iou_thresholds=(0.3, 0.7), max_detections=None)"
    assert protocol.to_dict()["changed"] == ["iou_thresholds", "max_detections"]
    assert Protocol.preset("COCO").to_dict()["changed"] == []
    assert {pickle.loads(pickle.dumps(protocol))} == {protocol}


@pytest.mark.parametrize("path", sorted(DATA.glob("states/1-*.state")), ids=lambda path: path.stem)
def test_the_engine_gives_a_released_state_the_rules_that_python_does(path):
    """Format 1 lacks some settings, and each side derives them. Ledgers with other rules refuse to merge."""
    released, emptied = Evaluator.load(path), Evaluator.load(path)
    emptied.reset()
    assert quietly(emptied.merge(released).compute).map == pytest.approx(
        quietly(released.compute).map, abs=0, nan_ok=True
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [("yolo", "choose from coco"), ("ultralytics-8.4.191", "use ultralytics-8.4.190"), (None, "unknown")],
)
def test_unknown_presets(name, message):
    with pytest.raises(InputError, match=message):
        Protocol.preset(name)


@pytest.mark.parametrize(
    "change",
    [
        {"iou_thresholds": []},
        {"iou_thresholds": [50]},
        {"iou_thresholds": [float("nan")]},
        {"max_detections": 0},
        {"max_detections": 1.5},
        {"area_ranges": {"all": (0, 1)}},
        {"area_ranges": {"small": (9, 1)}},
        {"area_ranges": {str(low): (low, low + 1) for low in range(8)}},
        {"rule": "hungarian"},
        {"iou": 0.5},
    ],
)
def test_bad_settings(change):
    with pytest.raises(InputError, match=r"give|choose from|remove"):
        Protocol.preset("coco").replace(**change)
