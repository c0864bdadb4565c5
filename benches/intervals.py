#!/usr/bin/env python3
"""Measure how often the bootstrap's 95% intervals hold the true figure.

    intervals.py [--truths N ...] [--classes N] [--per-image N] [--trials N] [--resamples N]

Test sets are drawn from simulated detectors, whose true figures come from a set of 400,000 truths.
Objects come in groups that share an image's difficulty. Each class has --truths of them on average.

With one class, the default, the columns are the coverage of a class's figures; with more, of means
over that many classes. "paired" is the difference in AP from a noisier detector of the same objects.
The last line for each count is the mean over the detectors.
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

import boxscore

# The typical logit of a detection.
DETECTORS = {"weak": 0.0, "fair": 1.0, "good": 2.0}
FIGURES = ("ap", "ap50", "precision", "recall", "paired")
CONFIDENCE = 0.5
POPULATION = 400_000
PROTOCOL = boxscore.Protocol.preset("coco").replace(area_ranges={})


def draw_results(
    rng: np.random.Generator, skill: float, classes: int, truths: int, per_image: float
) -> list[boxscore.DetectionResult]:
    """A detector's result, and its noisier rival's. Classes are independent of one another."""
    images = max(500, 2 * truths)
    groups = rng.binomial(images, truths / per_image / images, classes)
    image = np.concatenate([rng.choice(images, count, replace=False) for count in groups])
    shared = np.repeat(np.arange(classes), groups), image, rng.normal(0, 0.8, len(image))
    sizes = rng.geometric(1 / per_image, len(image))
    label, image, difficulty = (np.repeat(column, sizes) for column in shared)
    left = 200.0 * np.arange(len(label))

    ease = skill - difficulty + rng.normal(0, 1, len(label))
    iou = logistic(0.9 + 0.4 * ease + rng.normal(0, 0.5, len(label)))
    found, alarms = ease > -1, np.repeat(np.arange(classes), rng.poisson(2 * truths, classes))
    logits = np.r_[ease[found], rng.normal(-1, 1.2, len(alarms))]
    truth = {"image_ids": image, "labels": label, "boxes": boxes(left, 100)}
    predictions = {
        "image_ids": np.r_[image[found], rng.integers(0, images, len(alarms))],
        "labels": np.r_[label[found], alarms],
        "boxes": np.r_[boxes(left, 100 * iou)[found], boxes(np.full(len(alarms), -200), 100)],
    }
    results = []
    for model in (logits, logits + rng.normal(0, 0.7, len(logits))):
        evaluator = boxscore.Evaluator(box_format="xywh", protocol=PROTOCOL, keep_boxes=False)
        evaluator.update(truth, {**predictions, "scores": logistic(model)}, image_ids=range(images))
        results.append(evaluator.compute())
    return results


def logistic(values: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-values))


def boxes(left: np.ndarray, width: Any) -> np.ndarray:
    return np.column_stack(np.broadcast_arrays(left, 0.0, width, 100.0))


def true_figures(rng: np.random.Generator, skill: float, per_image: float) -> np.ndarray:
    result, rival = draw_results(rng, skill, 1, POPULATION, per_image)
    point = result.at(CONFIDENCE)
    return np.array([result.map, result.map50, point.precision, point.recall, rival.map - result.map])


def intervals(
    rng: np.random.Generator, skill: float, truths: int, args: argparse.Namespace
) -> Iterator[list[tuple[float, float]]]:
    """For each trial, the ends of an interval for each of FIGURES."""
    for seed in range(args.trials):
        result, rival = draw_results(rng, skill, args.classes, truths, args.per_image)
        sure = result.bootstrap(resamples=args.resamples, seed=seed)
        paired = boxscore.compare(result, rival, resamples=args.resamples, seed=seed)
        rates = sure.at(CONFIDENCE)
        found = sure.map, sure.map50, rates["precision"], rates["recall"], paired.map
        yield [(interval.low, interval.high) for interval in found]


def coverage(
    rng: np.random.Generator, skill: float, truths: int, true: np.ndarray, args: argparse.Namespace
) -> np.ndarray:
    low, high = np.transpose(list(intervals(rng, skill, truths, args)), (2, 0, 1))
    return np.mean((low <= true) & (true <= high), axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--truths", type=int, nargs="+", default=[10, 30, 100, 200, 300])
    parser.add_argument("--classes", type=int, default=1)
    parser.add_argument("--per-image", type=float, default=2, help="the mean size of a group")
    parser.add_argument("--trials", type=int, default=300, help="for each detector and count")
    parser.add_argument("--resamples", type=int, default=500)
    args = parser.parse_args()
    warnings.simplefilter("ignore", boxscore.BoxscoreWarning)

    def show(truths: object, name: str, values: Any, style: str) -> None:
        print(f"{truths:>6} {name:8}" + "".join(f"{value:>10{style}}" for value in values), flush=True)

    rng = np.random.default_rng(0)
    true = {name: true_figures(rng, skill, args.per_image) for name, skill in DETECTORS.items()}
    show("truths", "detector", FIGURES, "")
    for name, figures in true.items():
        show("true", name, figures, ".3f")
    for truths in args.truths:
        shares = {name: coverage(rng, skill, truths, true[name], args) for name, skill in DETECTORS.items()}
        for name, share in {**shares, "mean": np.mean(list(shares.values()), axis=0)}.items():
            show(truths, name, share, ".1%")


if __name__ == "__main__":
    main()
