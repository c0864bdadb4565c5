"""report.html in headless Chromium."""

import shutil

import numpy as np
import pytest

import boxscore
from boxscore._render.text import rate
from reports import detector, example, saved
from scoring import quietly
from task_runs import TASKS, write_run

pytestmark = pytest.mark.filterwarnings("ignore::boxscore.BoxscoreWarning")

ODD_NAMES = [
    "</script><b>",
    "<!--<script>",
    "<img src=x onerror=document.title=1>",
    "$x$ &amp; ${data}",
    "划痕",
]
RANDOM = np.random.default_rng(0)
TRUTH, SCORES = RANDOM.integers(0, 3, 80), RANDOM.dirichlet([1, 1, 1], 80)


@pytest.fixture(scope="module")
def tab():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright, to drive Chromium")
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("needs Chromium on the PATH: apt-get install chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path).new_page()


@pytest.fixture
def show(tab, tmp_path):
    """Opens a result's report. Its script may not fail, and it may ask for nothing but itself."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: faults.append(message.text),
        "request": lambda request: request.url.endswith("report.html") or faults.append(request.url),
    }

    def open_report(result, width=1280, **options):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(saved(result, tmp_path, **options).as_uri())
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_report
    assert not tab.evaluate(
        "/NaN|null|undefined[^.]|Infinity/.exec(document.querySelector('main').innerText)"
    )
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults


def slide(page, confidence):
    page.eval_on_selector(
        "#slider", "(e, to) => { e.value = to; e.dispatchEvent(new Event('input')) }", confidence
    )


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def assert_point(page, point):
    expected = [
        *map(rate, (point.precision, point.recall, point.f1)),
        *(f"{n:,}" for n in (point.tp, point.fp, point.fn)),
    ]
    assert texts(page, "#point dd") == expected


def assert_matrix(page, counts):
    cells = page.eval_on_selector_all(
        "#matrix button", "all => all.map(e => [e.dataset.cell, e.textContent])"
    )
    assert len(cells) >= 3
    for key, text in cells:
        assert float(text.replace(",", "") or 0) == counts[tuple(map(int, key.split(",")))]


def column(page, title):
    place = texts(page, "#class-table thead th").index(title) + 1
    return texts(page, f"#class-table tbody tr > :nth-child({place})")


def test_the_slider_gives_the_librarys_values(show):
    result = example()
    page, best = show(result), result.best_threshold()
    assert texts(page, "#headline dd") == [rate(result.map), rate(result.map50), rate(result.map75)]
    assert "Protocol coco" in page.inner_text("header")
    assert texts(page, "#errors tbody td:nth-child(3)") == list(map(rate, result.errors().cost.values()))
    assert_point(page, best)
    for confidence in (0, 0.07, 0.5, 0.83, 1):
        slide(page, confidence)
        assert float(page.inner_text("#confidence")) == confidence
        assert_point(page, result.at(confidence))
        assert_matrix(page, result.confusion(confidence=confidence).counts)
        assert column(page, "Precision") == [
            rate(result.at(confidence, label=n).precision) for n in (1, 2, 3, 4)
        ]
    page.press("#slider", "ArrowLeft")
    assert_point(page, result.at(0.99))
    page.click("#best")
    assert_point(page, result.at(float(page.inner_text("#confidence"))))
    assert_matrix(page, result.confusion().counts)
    page.select_option("#scope", label="truck")
    assert_point(page, result.at(best.confidence, label="truck"))


def test_a_cell_lists_its_members_at_the_sliders_confidence(show):
    result = example()
    page = show(result)
    for confidence, key, cell in ((0.2, "2,1", (3, 2)), (0.6, "2,1", (3, 2)), (0.3, "3,4", (4, None))):
        slide(page, confidence)
        page.click(f"[data-cell='{key}']")
        files = result.matches(confidence=confidence).cell(*cell).columns()["file"]
        assert sorted(texts(page, "#example-list b")) == sorted(files)
        assert page.inner_text("#examples-note").startswith(f"All {len(files)}.")
    page.click("[data-cell='1,1']")
    assert f"A sample: 12 of {result.at(0.3, label=2).tp}." in page.inner_text("#examples-note")


@pytest.mark.parametrize("task", TASKS)
def test_shapes_and_the_second_group_are_drawn_and_names_stay_text(task, show, tmp_path):
    truth, _, run = write_run(tmp_path / "data", task, names=ODD_NAMES[:3:2], images=3)
    result = boxscore.evaluate(truth, run, protocol="ultralytics")
    page = show(result, images=True)
    page.click("[data-cell='1,1']")
    for side in ("truth", "prediction"):
        widths = page.eval_on_selector_all(f"path.{side}.strokes", "all => all.map(e => e.getBBox().width)")
        assert len(widths) == len(texts(page, "#example-list b")) > 0
        assert min(widths) > 30
    assert page.locator("#example-list rect").count() == (0 if task == "obb" else 2 * len(widths))
    assert not page.locator(".fixed :is(b, img, script)").count()
    for other in result.other_geometries.values():
        assert texts(page, "#headline dd")[2:] == [rate(other.map), rate(other.map50)]
        assert texts(page, ".fixed td:first-child")[:3] == ["all", *ODD_NAMES[:3:2]]
        assert texts(page, ".fixed td:last-child")[0] == rate(other.map)
        assert page.locator("#group-curves path.main").count() == 4
    assert ("approximate" in page.inner_text("body")) == (task == "segment")
    assert ("left_wrist" in page.inner_text("body")) == (task == "pose")


def test_the_table_sorts_with_undefined_values_last(show):
    page = show(example())
    for descending in (False, True):
        page.click("#class-table thead >> text=AP50")
        assert column(page, "AP50") == sorted(column(page, "AP50"), reverse=descending)
    slide(page, 0.95)
    page.click("#class-table thead >> text=Precision")
    assert column(page, "Precision")[-1] == "-" != column(page, "Precision")[0]


def test_names_stay_text_and_a_phone_needs_no_sideways_scroll(show):
    for result in (
        detector(ODD_NAMES, 40),
        boxscore.evaluate_classifier(ODD_NAMES[:2], scores=[0, 1], positive=ODD_NAMES[0]),
    ):
        page = show(result, width=360)
        assert column(page, "Class") == result.per_class()["name"]
        assert ODD_NAMES[0] in texts(page, "#matrix th")
        assert page.locator("img, b:not(li > b)").count() == 0
        assert page.locator("script").count() == 2
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert f"positive class {ODD_NAMES[0]}" in page.inner_text("header")


def test_many_classes_are_shown_a_part_at_a_time(show, tmp_path):
    result = detector([f"class {number}" for number in range(1203)], 6000)
    page = show(result)
    assert (tmp_path / "report.html").stat().st_size < 5_000_000
    assert page.locator("*").count() < 8000
    assert "20 most confused of 1,203" in page.inner_text("#matrix-note")
    assert page.inner_text("#rows") == "1 to 100 of 1,203"
    page.fill("#search", "ASS 1202")
    page.click("#class-table tbody button")
    slide(page, 0.25)
    assert_point(page, result.at(0.25, label=1202))
    assert_matrix(page, result.confusion(confidence=0.25).counts)
    assert page.locator("[data-cell='1202,1202']").count() == 1


@pytest.mark.parametrize("positive", [0, 1])
def test_a_binary_classifier(show, positive):
    truth, scores = TRUTH % 2, SCORES[:, 0] * 8 - 4
    result = boxscore.evaluate_classifier(truth, scores=scores, positive=positive, threshold=0)
    page = show(result)
    assert page.inner_text("#confidence") == "0"
    for confidence in (-2.5, 1.5):
        slide(page, confidence)
        assert_point(page, result.at(confidence))
        assert_matrix(page, result.confusion(confidence=confidence).counts)
        assert column(page, "F1") == [
            rate(row["f1"]) for row in result.to_dict(confidence=confidence)["per_class"]
        ]
    page.click(f"[data-cell='0,{positive}']")
    members = sorted(np.flatnonzero((truth == 0) & (scores >= 1.5)), key=lambda sample: -scores[sample])
    assert texts(page, "#example-list b") == [f"sample {sample}" for sample in members] != []


def test_a_multi_class_matrix_goes_by_the_top_score(show):
    result = boxscore.evaluate_classifier(TRUTH, scores=SCORES)
    page = show(result)
    slide(page, 0.7)
    assert_point(page, result.at(0.7))
    assert_matrix(page, result.confusion().counts)
    assert "By top score" in page.inner_text("#matrix-note")
    assert column(page, "F1") == list(map(rate, result.per_class()["f1"]))
    page.click("[data-cell='2,0']")
    members = np.flatnonzero((TRUTH == 2) & (SCORES.argmax(axis=1) == 0))
    assert texts(page, "#example-list b")[0] == f"sample {members[SCORES[members, 0].argmax()]}"


def binned():
    evaluator = boxscore.ClassifierEvaluator(bins=8)
    evaluator.update(TRUTH % 2, SCORES[:, 0])
    return evaluator.compute()


def boxes(truth, predictions):
    sides = [
        {"boxes": [[0, 0, 9, 9]] * n, "labels": [0] * n, "scores": [0.5] * n} for n in (truth, predictions)
    ]
    return boxscore.evaluate(sides[:1], sides[1:], box_format="xyxy")


def shapes(geometry, **shape):
    annotation = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [2, 2, 6, 6], "area": 36, **shape}
    truth = {
        "images": [{"id": 1, "width": 20, "height": 20}],
        "annotations": [annotation],
        "categories": [{"id": 1}],
    }
    protocol = boxscore.Protocol.preset("coco").replace(geometry=geometry)
    return boxscore.evaluate(truth, [{**annotation, "score": 0.9}], protocol=protocol)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: example(keep_boxes=False), "keep_boxes=False"),
        (lambda: example(protocol="yolov5"), "As the tool prints it"),
        (lambda: boxes(1, 0), "0, missed"),
        (lambda: boxes(0, 1), "No truth to find"),
        (lambda: boxes(0, 0), "There are no classes"),
        (lambda: shapes("mask", segmentation=[[2, 2, 8, 2, 8, 8, 2, 8]]), "mask IoU 1.00"),
        (lambda: shapes("keypoints", keypoints=[2, 2, 2, *[8, 8, 2] * 16], num_keypoints=17), "OKS 1.00"),
        (lambda: boxscore.evaluate_classifier(TRUTH, predicted=TRUTH[::-1]), "as predicted"),
        (lambda: boxscore.evaluate_classifier(SCORES[::-1] > 0.3, scores=SCORES), "no single matrix"),
        (
            lambda: boxscore.evaluate_classifier(TRUTH % 2, scores=SCORES[:, 0], weights=SCORES[:, 1]),
            "weighted",
        ),
        (
            lambda: boxscore.evaluate_classifier([1, 1], scores=[0.2, 0.9]),
            "Warning: every sample is of class",
        ),
        (binned, "Scores were binned"),
    ],
)
def test_what_is_lacking_is_said(show, make, words):
    assert words in show(quietly(make)).inner_text("body")
