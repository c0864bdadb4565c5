"""A saved picture, beside what matplotlib draws of the same chart."""

import io

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image, ImageFilter

from boxscore import Confusion, _core
from boxscore._metrics.curves import overlay
from boxscore._render.plots import axes
from boxscore._render.plots.fonts import Fonts
from boxscore._render.plots.pictures import _tick_texts, picture
from boxscore._render.plots.sheet import Letterer
from simulated_curves import Detections, confidence_curve, simulate

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

FEW = simulate(["cat", "traffic light", "\N{SCRIPT SMALL G} $x$ ёж"])
MANY = simulate([f"c{number}" for number in range(33)])
LOGITS = confidence_curve([Detections("spam", [7.5, 1, -3], [1, 0, 1], 2)], iou=None)
CHARTS = {
    "named classes": FEW["confidence_curve"]._chart("precision"),
    "other classes": MANY["pr_curve"]._chart(),
    "logarithmic": FEW["froc"]._chart(),
    "logits": LOGITS._chart(),
    "baseline": overlay([FEW["pr_curve"], MANY["pr_curve"]], ["a", "b"], "f1"),
    "empty": confidence_curve([Detections("unseen", [], [], 1)])._chart(),
    "slanted names": simulate([f"a long name {number}" for number in range(6)])["confusion"]._chart("truth"),
    "upright names": MANY["confusion"]._chart(None),
}


def saved(chart):
    (png,) = _core.png_files([picture(chart, Letterer(Fonts()), None)], 1)
    return Image.open(io.BytesIO(png))


def ink(image):
    """How dark each channel is around each pixel, so that a shift of a few pixels matters little."""
    return 255 - np.asarray(image.convert("RGB").reduce(4).filter(ImageFilter.GaussianBlur(3)), float)


def edges(image):
    grey = np.asarray(image.convert("L"))
    return np.concatenate([grey[:8].ravel(), grey[-8:].ravel(), grey[:, :8].ravel(), grey[:, -8:].ravel()])


@pytest.mark.parametrize("name", CHARTS)
def test_it_looks_as_matplotlib_draws_it(name):
    chart, file = CHARTS[name], io.BytesIO()
    figure = Figure(figsize=axes.inches(chart), dpi=160)
    figure.set_layout_engine("tight", pad=1.2)
    axes.draw(chart, figure.add_subplot(), Fonts())
    figure.savefig(file, format="png", pil_kwargs={"compress_level": 0})
    ours, theirs = saved(chart), Image.open(file)
    assert (ours.size, ours.info["dpi"]) == (theirs.size, theirs.info["dpi"])
    assert np.abs(ink(ours) - ink(theirs)).sum() < 0.2 * ink(theirs).sum()


@pytest.mark.parametrize("classes", [1, 5, 20])
def test_the_widest_names_and_long_notes_stay_inside(classes):
    run = simulate([f"{number}{'W' * 40}" for number in range(classes)])
    curve = run["confidence_curve"]._chart().noting(["A long note. " * 60])
    for chart in (curve, run["confusion"]._chart("truth")):
        assert edges(saved(chart)).min() == 255


@pytest.mark.parametrize(
    "scores", [[1e300, -1e300], [1e15 + 1, 1e15], [-5e-300], [-2.0], [1000.002, 1000.001]]
)
def test_scores_of_any_size_are_drawn(scores):
    image = saved(confidence_curve([Detections("a", scores, [1] * len(scores), 2)], iou=None)._chart())
    bold = (np.asarray(image)[:, :900] == (0x12, 0x30, 0x6B)).all(axis=2)
    assert bold.any(axis=0).sum() > 300


@pytest.mark.parametrize(
    "counts", [np.zeros((0, 0)), np.zeros((2, 2), int), np.array([[1e-9, 0], [0, 3e12]])]
)
def test_a_matrix_of_any_counts_is_drawn(counts):
    labels = ("a", "b")[: len(counts)]
    matrix = Confusion(labels=labels, counts=counts, background=False, confidence=None, iou=None)
    image = saved(matrix._chart(None))
    assert (np.asarray(image).min(), edges(image).min()) == (0, 255)


def test_an_undefined_confidence_is_shown_as_a_dash():
    matrix = Confusion(
        labels=("a",), counts=np.eye(2, dtype=int), background=True, confidence=np.nan, iou=None
    )
    assert matrix._chart(None).facts == ["confidence -"]


@pytest.mark.parametrize(
    ("ticks", "texts"),
    [
        ([-2.5, 1e-17, 2.5], ["\N{MINUS SIGN}2.5", "0.0", "2.5"]),
        ([0, 1000, 2000], ["0", "1000", "2000"]),
        ([0, 1.5e12], ["0", "1.5e+12"]),
        ([1e-9, 2e-9], ["1e\N{MINUS SIGN}09", "2e\N{MINUS SIGN}09"]),
    ],
)
def test_ticks_have_the_fewest_digits_that_are_true(ticks, texts):
    assert _tick_texts(np.array(ticks, float)) == texts


def test_a_style_does_not_reach_a_saved_picture():
    plain = saved(CHARTS["logits"]).tobytes()
    with matplotlib.rc_context(
        {"figure.facecolor": "black", "font.size": 30, "font.family": ["no such font"]}
    ):
        assert saved(CHARTS["logits"]).tobytes() == plain
