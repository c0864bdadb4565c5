"""`compare`, and its command."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import boxscore
import strategies
from boxscore._cli import main
from boxscore._reference import bootstrap as twin
from boxscore._reference.compare import changed_images, same_truth_counts
from boxscore._reference.protocol import preset
from locations import EXAMPLE
from scoring import close, quietly, score
from shaped_results import shaped_results
from simulated_scenes import sloppy_scene

TRUTH, OLD = str(EXAMPLE / "truth.json"), str(EXAMPLE / "predictions.json")


def compare(a, b, resamples=100):
    return quietly(boxscore.compare, a, b, resamples=resamples)


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    """The example's detector, now blind to the cars of every other image."""
    records = json.loads(Path(OLD).read_text(encoding="utf-8"))
    path = tmp_path_factory.mktemp("compare") / "new.json"
    path.write_text(json.dumps([row for row in records if row["category_id"] != 2 or row["image_id"] % 2]))
    return str(path)


@pytest.fixture(scope="module")
def results(new):
    return [quietly(boxscore.evaluate, TRUTH, path, keep_boxes=path == OLD) for path in (OLD, new)]


def test_only_the_class_that_changed_differs(results):
    a, b = results
    found = compare(a, b)
    assert (found.map.a, found.map.b, found.map.difference) == (a.map, b.map, b.map - a.map)
    assert found.map.low < found.map.difference < found.map.high < 0
    classes = found.per_class()
    assert classes["ap50_b"].tolist() == b.per_class()["ap50"].tolist()
    for key in ("ap_difference", "ap_low", "ap_high"):
        assert np.sign(classes[key]).tolist() == [0, -1, 0, 0]
    assert found.at(0.3, label="car")["recall"].b == b.at(0.3, label="car").recall


def test_intervals_are_of_the_differences_within_each_resample(results):
    a, b = (quietly(side.bootstrap, resamples=100)._resamples.metric("map50") for side in results)
    found, back = compare(*results).map50, compare(*reversed(results)).map50
    assert (found.low, found.high) == close(
        twin.interval(b.value - a.value, (b.samples - a.samples).tolist(), -1)
    )
    assert (back.low, back.high) == close((-found.high, -found.low))


@settings(max_examples=settings.default.max_examples // 4)
@given(shaped_results())
def test_a_result_does_not_differ_from_itself(problem):
    found = compare(problem[0], problem[0], 20)
    assert list(found.metrics()) == list(problem[0].metrics())
    assert not np.nan_to_num([[gap.difference, gap.low, gap.high] for gap in found.metrics().values()]).any()
    assert found.changed_images()["image_id"] == []
    assert "B is" not in str(found)


def test_changed_images_are_those_of_scoring_each_alone():
    scene = sloppy_scene(0, crowds=True)
    halved = tuple(replace(image, predictions=image.predictions[::2]) for image in scene.images)
    a, b = (score(side, preset("coco")) for side in (scene, replace(scene, images=halved)))
    changed = compare(a, b).changed_images(1000, confidence=0.3)
    expected = {}
    for image in scene.images:
        old, new = (result.subset([image.id]).at(0.3) for result in (a, b))
        if difference := new.fp + new.fn - old.fp - old.fn:
            expected[image.id] = (old.fp, old.fn, new.fp, new.fn, difference)
    columns = [changed[key].tolist() for key in ("fp_a", "fn_a", "fp_b", "fn_b", "difference")]
    assert dict(zip(changed["image_id"], zip(*columns, strict=True), strict=True)) == expected
    assert (np.diff(np.abs(changed["difference"])) <= 0).all()
    assert min(changed["difference"]) < 0 < max(changed["difference"])


@given(strategies.scenes(ids=("int", "text", "mixed")), strategies.protocols(), strategies.scores, st.data())
def test_changed_images_are_the_references(scene, protocol, confidence, data):
    cut = data.draw(st.integers(0, 2))
    images = (replace(image, predictions=image.predictions[cut::2]) for image in scene.images)
    scenes = data.draw(st.permutations([scene, replace(scene, images=tuple(images))]))
    iou = data.draw(st.sampled_from(protocol.iou_thresholds))
    comparison = compare(*(score(side, protocol) for side in scenes), 1)
    changed = comparison.changed_images(1000, confidence=confidence, iou=iou)
    keys = ("image_id", "fp_a", "fn_a", "fp_b", "fn_b", "difference")
    rows = list(zip(*(changed[key] for key in keys), strict=True))
    assert rows == changed_images(*scenes, protocol, confidence, iou)


@given(strategies.scenes(), strategies.protocols(), st.data())
def test_truths_with_other_counts_are_refused(scene, protocol, data):
    def edited(image):
        kept = image.truths[data.draw(st.integers(0, 1)) :]
        labels = (data.draw(st.sampled_from([truth.label, scene.labels[0]])) for truth in kept)
        return replace(
            image, truths=tuple(replace(t, label=label) for t, label in zip(kept, labels, strict=True))
        )

    other = replace(scene, images=tuple(map(edited, scene.images)))
    try:
        compare(score(scene, protocol), score(other, protocol), 1)
        refusal = ""
    except boxscore.InputError as error:
        refusal = str(error)
    assert ("truth(s) in a" not in refusal) == same_truth_counts(scene, other, protocol)


def test_an_image_or_a_class_that_only_one_side_predicts():
    box = [0, 0, 9, 9]
    truth = {"image_ids": ["a", "c"], "boxes": [box] * 2, "labels": [5, 5]}
    old = {**truth, "scores": [0.5, 0.5]}
    new = {"image_ids": ["a", "c", "b", "b"], "boxes": [box] * 4, "labels": [5, 5, 5, 1]}
    a, b = (
        quietly(boxscore.evaluate, truth, side, box_format="xyxy")
        for side in (old, {**new, "scores": [0.5, 0.5, 0.9, 0.9]})
    )
    found = compare(a, b)
    assert (found.to_dict()["images"], found.per_class()["label"]) == (3, [5])
    assert found.changed_images()["image_id"] == ["b"]
    assert found.map.difference == close(-1 / 3)
    assert any(
        each.message.startswith("B: ") and each.code == "class-without-truth" for each in found.warnings
    )


def test_refusals(results):
    a, b = results
    other = quietly(boxscore.evaluate, TRUTH, OLD, protocol="voc12")
    for pair, message in (
        ((a, other), "one protocol"),
        ((a, b.subset(range(1, 9))), "same truth"),
        ((OLD, b), "a is a str"),
    ):
        with pytest.raises(boxscore.InputError, match=message):
            boxscore.compare(*pair)


def command(new, *options):
    return main(["compare", TRUTH, OLD, new, "--resamples", "100", *options])


def test_json_is_the_librarys(results, new, capsys):
    assert command(new, "--json", "--confidence", "0.3") == 0
    found = pickle.loads(pickle.dumps(compare(*results)))
    assert json.loads(capsys.readouterr().out) == found.to_dict(confidence=0.3)


def test_text(new, capsys):
    assert command(new) == 0
    out, err = capsys.readouterr()
    assert "B is worse: map 0.555 -> " in out
    assert "street_" in out
    assert all(len(line) <= 80 for line in out.splitlines() if not line.startswith(("A: ", "B: ")))
    assert err.count("fewer than 200 truths") == 1


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--max-drop", "map=0.01"], 1),
        (["--max-drop", "map=0.2", "--max-drop", "precision=0.2"], 0),
        (["--max-drop", "recall=0.01", "--confidence", "0.3"], 1),
        (["--max-drop", "map50=1", "--iou", "0.3"], 1),
        (["--max-drop", "auc=0.1"], 2),
    ],
)
def test_the_gate(new, options, status):
    assert command(new, *options) == status


def test_a_gain_passes_the_gate(new):
    assert main(["compare", TRUTH, new, OLD, "--resamples", "20", "--max-drop", "map=0"]) == 0


def test_markdown_names_the_failure_and_keeps_names_as_text(new, tmp_path, capsys):
    truth = json.loads(Path(TRUTH).read_text(encoding="utf-8"))
    for category, name in zip(truth["categories"], ["@team", "a|`<b>", "[x](y)\n# z", "truck"], strict=True):
        category["name"] = name
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    options = ["--markdown", "--resamples", "100", "--max-drop", "map=0.01"]
    assert main(["compare", str(tmp_path / "truth.json"), OLD, new, *options]) == 1
    out = capsys.readouterr().out
    assert out.startswith("### B is worse")
    assert "**Failed:** `the drop in map is" in out
    assert all(
        f"| {cell} |" in out for cell in ("`@team`", "<code>a&#124;&#96;&#60;b&#62;</code>", r"`[x](y)\n# z`")
    )
    assert "<b>" not in out


def test_curves_are_overlaid_and_saved(results, new, tmp_path):
    from matplotlib.figure import Figure

    ax = compare(*results).plot(Figure().add_subplot(), label="car")
    aps = [result.ap(label="car", iou=0.5) for result in results]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [
        f"{side} {ap:.3f} AP@0.5" for side, ap in zip("AB", aps, strict=True)
    ]
    assert command(new, "--out", str(tmp_path)) == 0
    assert {path.name for path in tmp_path.iterdir()} == {
        "comparison.json",
        "comparison.md",
        *(f"comparison_{stem}_curve.png" for stem in ("PR", "P", "R", "F1")),
    }
