"""Runs the engine on the reference's scenes and protocols."""

import warnings

import pytest

import boxscore
from strategies import as_mappings


def close(expected):
    return pytest.approx(expected, rel=0, abs=1e-12, nan_ok=True)


def public(protocol):
    """The engine's spelling of one of the reference's protocols."""
    return boxscore.Protocol.preset(protocol.name).replace(
        iou_thresholds=protocol.iou_thresholds,
        max_detections=protocol.max_detections,
        area_ranges=protocol.area_ranges,
    )


def quietly(call, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", boxscore.BoxscoreWarning)
        return call(*args, **options)


def evaluator_for(scene, protocol, **options):
    classes = {label: f"class {label}" for label in scene.labels}
    return boxscore.Evaluator(
        box_format=scene.box_format, protocol=public(protocol), classes=classes, **options
    )


def score(scene, protocol, **options):
    truth, predictions, ids = as_mappings(scene)
    evaluator = evaluator_for(scene, protocol, **options)
    evaluator.update(truth, predictions, image_ids=ids)
    return quietly(evaluator.compute)
