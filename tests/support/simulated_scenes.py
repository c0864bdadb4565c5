"""Scenes large enough for statistics."""

import numpy as np

from boxscore._reference.scene import Image, Prediction, Scene, Truth


def sloppy_scene(seed, crowds):
    """A detector that makes every kind of error often, with no ties."""
    random, images = np.random.default_rng(seed), []
    for number in range(60):
        truths, predictions = [], []
        for _ in range(random.integers(0, 7)):
            box, label = random.uniform([0, 0, 30, 30], [300, 300, 120, 120]), int(random.integers(3))
            truths.append(Truth(tuple(box), label, bool(crowds and random.random() < 0.15)))
            for _ in range(random.integers(0, 4)):
                moved = np.abs(box + random.normal(0, random.choice([3, 20]), 4))
                guess = label if random.random() < 0.7 else int(random.integers(3))
                predictions.append(Prediction(tuple(moved), guess, random.random()))
        predictions.append(Prediction((*random.uniform(0, 400, 2), 40.0, 40.0), 0, random.random()))
        images.append(Image(number, tuple(truths), tuple(predictions)))
    return Scene(tuple(images), "xywh", (0, 1, 2))
