"""What the pictures show: legends, lines, tick labels and headings."""

from __future__ import annotations

import io
import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import matplotlib
import numpy as np
import pytest
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from boxscore import BoxscoreWarning, Confusion, InputError
from boxscore._render.plots import fonts
from boxscore._render.plots.axes import outline
from boxscore._render.series import thin
from simulated_curves import Detections, confidence_curve, froc_curve, pr_curve, roc_curve, simulate

# matplotlib reports a missing glyph or a collapsed layout as a warning.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

CAT = Detections("cat", [0.9, 0.7, 0.4], [1, 0, 1], truths=2)
DOG = Detections("dog", [0.8, 0.2], [1, 0], truths=2)
UNSEEN = Detections("unseen", [], [], truths=1)
PETS = confidence_curve([CAT, DOG])


@pytest.fixture
def ax() -> Axes:
    return Figure(figsize=(9, 6), dpi=40, layout="constrained").add_subplot()


@pytest.fixture
def pyplot() -> Iterator[Any]:
    from matplotlib import pyplot

    yield pyplot
    pyplot.close("all")


def legend(ax: Axes) -> list[str]:
    drawn = ax.get_legend()
    assert drawn is not None
    return [text.get_text() for text in drawn.get_texts()]


def line(ax: Axes, name: str) -> Any:
    (found,) = (line for line in ax.lines if str(line.get_label()).startswith(name))
    return np.asarray(found.get_xydata())


def words(ax: Axes) -> str:
    return " ".join([ax.get_title("left"), *(text.get_text() for text in ax.texts)]).replace("\n", " ")


def ticks(ax: Axes) -> tuple[list[str], list[str]]:
    return [t.get_text() for t in ax.get_xticklabels()], [t.get_text() for t in ax.get_yticklabels()]


def figures(ax: Axes) -> dict[tuple[float, float], str]:
    """The text in each cell, by (across, down)."""
    return {text.get_position(): text.get_text() for text in ax.texts if type(text).__name__ == "Text"}


def stamps(ax: Axes, *texts: str) -> dict[tuple[float, float], str]:
    """Where a crowded matrix shows these figures."""
    shapes, drawn = {outline(text).vertices.tobytes(): text for text in texts}, ax.collections[-1]
    cells = zip(drawn.get_offsets(), (path.vertices.tobytes() for path in drawn.get_paths()), strict=True)
    return {tuple(place): shapes[shape] for place, shape in cells if shape in shapes}


def render(ax: Axes) -> None:
    ax.figure.figure.savefig(io.BytesIO(), format="raw", dpi=40)


def matrix(labels: list[str], counts: ArrayLike, *, background: bool = True) -> Confusion:
    return Confusion(
        labels=(*labels, *["background"] * background),
        counts=np.array(counts),
        background=background,
        confidence=0.25 if background else None,
        iou=0.45 if background else None,
    )


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("f1", ["all classes 0.73 at 0.400", "F1 at 0.400:", "cat 0.80", "dog 0.67"]),
        ("precision", ["all classes 1.00 at 0.800", "Precision at 0.400:", "cat 0.67", "dog 1.00"]),
        ("recall", ["all classes 0.75 at 0.400", "Recall at 0.400:", "cat 1.00", "dog 0.50"]),
    ],
)
def test_confidence_legend_gives_the_peak_and_each_class_at_best_f1(
    ax: Axes, metric: str, expected: list[str]
) -> None:
    assert PETS.plot(ax, metric=metric) is ax
    assert legend(ax) == expected
    assert "IoU 0.5" in words(ax)


def test_a_value_holds_from_its_score_down_to_the_next(ax: Axes) -> None:
    points = line(PETS.plot(ax, metric="recall"), "cat")[::-1]
    assert np.interp([0.95, 0.89, 0.41, 0.39, 0.0], *points.T).tolist() == [0, 0.5, 0.5, 1, 1]


def test_logits_widen_the_confidence_axis(ax: Axes) -> None:
    confidence_curve([Detections("spam", [7.5, -3], [1, 1], 2)], iou=None).per_class[0].plot(ax)
    assert ax.get_xlim() == pytest.approx((-3, 7.5), abs=0.5)
    assert legend(ax) == ["spam 1.00 at -3.000"]
    assert "IoU" not in words(ax)


def test_pr_draws_the_classes_and_their_mean_with_unseen_classes_at_zero(ax: Axes) -> None:
    pr_curve(confidence_curve([CAT, DOG, UNSEEN], iou=0.75)).plot(ax)
    assert legend(ax) == ["all classes 0.444 mAP@0.75", "AP@0.75:", "cat 0.833", "dog 0.500", "unseen 0.000"]
    assert line(ax, "cat")[-1] == pytest.approx([1, 2 / 3])
    assert np.interp([0.25, 0.75], *line(ax, "all classes").T) == pytest.approx([2 / 3, 2 / 9])


def test_one_class_of_a_classifier_has_its_raw_pr_curve_and_no_iou(ax: Axes) -> None:
    pr_curve(confidence_curve([CAT], iou=None)).per_class[0].plot(ax)
    assert legend(ax) == ["cat 0.833 AP"]
    assert line(ax, "cat")[:, 1].min() == 0.5


def test_many_classes_name_the_best_and_worst(ax: Axes) -> None:
    classes = [Detections(f"c{i}", [1 / (i + 1)], [1], truths=1 + (i * 7) % 30) for i in range(30)]
    names = [text.split()[0] for text in legend(pr_curve(confidence_curve([*classes, UNSEEN])).plot(ax))]
    assert names[2:7] == ["c0", "c13", "c26", "c9", "c22"]
    assert names[8:13] == ["c8", "c21", "c4", "c17", "unseen"]
    assert legend(ax)[-1] == "21 other classes"
    assert len(ax.collections[0].get_paths()) == 21


def test_a_long_curve_is_thinned_but_keeps_its_spikes(ax: Axes) -> None:
    scores = np.linspace(1, 0, 500_000)
    f1 = 0.5 + 0.1 * np.sin(scores * 1e4)
    f1[123_457], f1[400_001] = 0.97, 0.03
    curve = confidence_curve([Detections("long", scores, np.ones_like(scores), 500_000)]).per_class[0]
    points = line(replace(curve, f1=f1).plot(ax), "long").tolist()
    assert len(points) < 10_000
    assert [scores[123_457], 0.97] in points
    assert [scores[400_001], 0.03] in points


def test_thinning_keeps_the_ends_through_infinite_and_undefined_values() -> None:
    x = np.r_[np.inf, np.linspace(1, 0, 98), -np.inf]
    assert thin(x, np.full(100, np.nan), 2).tolist() == [0, 49, 50, 99]


@pytest.mark.parametrize(
    ("level", "title"),
    [("image", "ROC Curve, image level"), ("object", "ROC Curve, object level"), (None, "ROC Curve")],
)
def test_roc_names_its_level(ax: Axes, level: str | None, title: str) -> None:
    roc_curve("cat", [1, 0, 1, 0], level).plot(ax)
    assert ax.get_title("left") == title
    assert legend(ax) == ["cat 0.750 AUC"]
    assert line(ax, "cat").tolist() == [[0, 0], [0, 0.5], [0.5, 0.5], [0.5, 1], [1, 1]]


@pytest.mark.parametrize(
    ("overall", "classes", "first", "note"),
    [
        ([1, 1], [[1, 1]], "any class (no negative images)", "No class has negative images"),
        ([1, 1], [[1, 0], [1, 1]], "any class (no negative images)", "No curve for 1 of 2 classes"),
        ([1, 0], [[1, 1]], "any class 1.000 AUC", "No class has negative images"),
        ([0, 0], [], "any class (no positive images)", "There are no positive images"),
    ],
)
def test_roc_says_what_is_undefined(
    ax: Axes, overall: list[int], classes: list[list[int]], first: str, note: str
) -> None:
    roc_curve("any class", overall, per_class=[roc_curve("c", hits) for hits in classes]).plot(ax)
    assert legend(ax)[0] == first
    assert note in words(ax)


def test_froc_quotes_recall_at_one_false_alarm_per_image(ax: Axes) -> None:
    late = Detections("late", [0.95, 0.1], [0, 1], truths=1)
    froc_curve(confidence_curve([CAT, late]), images=1).plot(ax)
    assert legend(ax) == [
        "all classes 0.25 at 1 per image",
        "Recall at 1 per image:",
        "cat 1.00",
        "late 1.00",
    ]
    assert line(ax, "all classes")[-1].tolist() == [2, 1]


@pytest.mark.parametrize("make", [lambda curve: curve, pr_curve, lambda curve: froc_curve(curve, 3)])
def test_an_empty_curve_says_so(ax: Axes, make: Any) -> None:
    render(make(confidence_curve([UNSEEN])).plot(ax))
    assert "No predictions" in words(ax)


def test_matrix_has_true_across_predicted_down_and_named_edges(ax: Axes) -> None:
    assert matrix(["cat", "dog"], [[5, 1, 2], [0, 7, 0], [0, 1200, 0]]).plot(ax) is ax
    assert ticks(ax) == (["cat", "dog", "false alarm"], ["cat", "dog", "missed"])
    assert (ax.get_xlabel(), ax.get_ylabel(), bool(ax.yaxis_inverted())) == ("True", "Predicted", True)
    assert figures(ax) == {(0, 0): "5", (0, 1): "1", (0, 2): "2", (1, 1): "7", (2, 1): "1,200"}
    assert np.ma.array(ax.collections[0].get_array()).filled(0).ravel().tolist() == [
        5,
        0,
        0,
        1,
        7,
        1200,
        2,
        0,
        0,
    ]
    assert "confidence 0.250" in words(ax)
    assert "IoU 0.45" in words(ax)


@pytest.mark.parametrize(
    ("normalize", "expected"),
    [(None, ["1.5", "0.5"]), ("truth", ["0.75", "0.25"]), ("prediction", ["1.00", "1.00"])],
)
def test_weighted_matrix_without_background(ax: Axes, normalize: str | None, expected: list[str]) -> None:
    matrix(["a", "b"], [[1.5, 0.5], [0.0, 0.0]], background=False).plot(ax, normalize=normalize)
    assert ticks(ax) == (["a", "b"], ["a", "b"])
    assert figures(ax) == {(0, 0): expected[0], (0, 1): expected[1]}


def test_eighty_classes_are_all_named_without_overlap(pyplot: Any) -> None:
    names = [f"class {i}" for i in range(80)]
    ax = matrix(names, np.eye(81, dtype=np.int64) + 1).plot()
    ax.figure.figure.draw_without_rendering()
    assert ticks(ax)[1] == [*names, "missed"]
    labels = ax.get_yticklabels()
    pitch = ax.get_window_extent().height / 81 * 72 / ax.figure.dpi
    assert 6 <= float(labels[0].get_fontsize()) < pitch
    written = stamps(ax, "1", "2")
    assert all((written[i, i], written[i, 80], written[80, i]) == ("2", "1", "1") for i in range(80))


def test_a_huge_matrix_shows_the_classes_with_most_mistakes(pyplot: Any) -> None:
    counts = np.eye(1204, dtype=np.int64) * 100
    counts[1100, 7], counts[1100, -1] = 30, 70
    ax = matrix([f"c{i}" for i in range(1203)], counts).plot(normalize="truth")
    assert ticks(ax)[0][:2] == ["c1100", "c7"]
    assert "50 of 1,203 classes" in words(ax)
    assert stamps(ax, ".15", ".35") == {(0, 1): ".15", (0, 50): ".35"}


@pytest.mark.parametrize("view", ["pr_curve", "confusion"])
def test_odd_names_stay_text(ax: Axes, view: str) -> None:
    render(simulate([r"$\nosuch{$", "_hidden", "a\nb\x00", "start" + "x" * 5000 + "end"])[view].plot(ax))
    shown = ticks(ax)[0][:4] if view == "confusion" else [text.split()[0] for text in legend(ax)[2:]]
    assert shown == [r"$\nosuch{$", "_hidden", r"a\nb\x00", "startxxxxxxxx…xxxxxxxxxxend"]


@pytest.mark.parametrize("view", ["pr_curve", "confusion"])
def test_a_character_is_drawn_from_whichever_font_has_it(ax: Axes, view: str) -> None:
    # Not in matplotlib's default font, but in another that it ships.
    render(simulate(["\N{SCRIPT SMALL G}"])[view].plot(ax))
    assert (ticks(ax)[0][0] if view == "confusion" else legend(ax)[2])[0] == "\N{SCRIPT SMALL G}"


def test_without_a_font_there_is_one_warning(ax: Axes, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(fonts, "installed_families", list)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        render(simulate(["划痕", "凹坑"])["confusion"].plot(ax))
    (warning,) = (found for found in caught if issubclass(found.category, UserWarning))
    assert (warning.category, warning.filename) == (BoxscoreWarning, __file__)
    assert "fonts-noto-cjk" in str(warning.message)
    assert ticks(ax)[0][:2] == [r"\u5212\u75d5", r"\u51f9\u5751"]


def test_plotting_leaves_settings_alone(pyplot: Any) -> None:
    pyplot.figure()
    before = dict(matplotlib.rcParams)
    ax = simulate(["\N{SCRIPT SMALL G}"])["froc"].plot()
    assert ax.figure is pyplot.gcf()
    assert dict(matplotlib.rcParams) == before


def test_bad_options_are_refused_before_a_figure_opens(pyplot: Any) -> None:
    with pytest.raises(InputError, match="metric is 'map'"):
        PETS.plot(metric="map")
    with pytest.raises(InputError, match="normalize is 'rows'"):
        matrix(["a"], [[1, 0], [0, 0]]).plot(normalize="rows")
    assert pyplot.get_fignums() == []


def test_missing_matplotlib_gives_the_install_command(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        PETS.plot()
