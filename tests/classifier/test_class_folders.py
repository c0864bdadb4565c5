"""Class folders against YOLO's saved text and its `Results`."""

import json
import math
import os
import pickle
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxscore import ClassifierEvaluator, InputError, evaluate_classifier
from boxscore._cli import main
from boxscore._reference import classifier as reference
from boxscore._reference import saved_rankings as twin
from classifier_problems import assert_close

pytestmark = [
    pytest.mark.filterwarnings("ignore::boxscore.BoxscoreWarning"),
    pytest.mark.usefixtures("_in_a_new_folder"),
]

NAMES = ["10", "2", "<b>&", "café", "stag beetle", "1 2", "猫", "#1"]
CAT, DOG = "0.90 cat\n0.10 dog\n", "0.50 dog\n0.50 cat\n"
# The second cat is taken for a dog.
PETS = {"cat/a.jpg": CAT, "cat/b.jpg": DOG, "dog/c.jpg": DOG, "dog/d.jpg": DOG}


def write(folder, files):
    for name, content in files.items() if isinstance(files, dict) else ((name, "") for name in files):
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def pets(split="data/val", run="run/labels", files=PETS):
    write(split, list(files))
    write(run, {f"{Path(name).stem}.txt": text for name, text in files.items()})


def scored(dataset="data", run="run", **options):
    return evaluate_classifier(dataset, predicted=run, **options)


def accuracy(*paths, **options):
    return scored(*paths, **options).metrics()["accuracy"]


def refused(code, words, *paths, **options):
    with pytest.raises(InputError, match=words) as caught:
        scored(*paths, **options)
    assert caught.value.code == code


def codes(result):
    return {warning.code for warning in result.warnings}


@st.composite
def runs(draw):
    """The classes that a model was trained on or None, and each picture's class and lines."""
    model = draw(st.lists(st.sampled_from(NAMES), min_size=2, unique=True))
    most = draw(st.sampled_from([5, 5, 5, 1, 3, 8]))

    def lines():
        shares = sorted(draw(st.lists(st.integers(1, 3), min_size=len(model), max_size=len(model))))[::-1]
        ranked = zip(shares, draw(st.permutations(model)), strict=True)
        return [(round(share / sum(shares), 2), name) for share, name in ranked][:most]

    truth = draw(st.lists(st.sampled_from(model * 4 + NAMES), min_size=1, max_size=6))
    return model if draw(st.booleans()) else None, truth, [lines() for _ in truth]


@given(runs())
def test_the_engine_agrees_with_the_twin(run):
    trained, truth, files = run
    # Windows allows no angle brackets in a folder's name.
    folder_of = {name: name if os.name == "posix" else name.strip("<").replace(">", "") for name in NAMES}
    with tempfile.TemporaryDirectory() as root:
        write(root, [f"data/train/{folder_of[name]}/t.png" for name in trained or ()])
        write(root, [f"data/val/{folder_of[name]}/{number}.png" for number, name in enumerate(truth)])
        texts = ("".join(f"{share:.2f} {name}\n" for share, name in lines) for lines in files)
        write(root, {f"run/{number}.txt": text for number, text in enumerate(texts)})
        paths, classes = (Path(root, "data"), Path(root, "run")), {folder_of[name]: name for name in NAMES}
        if {*truth, *(trained or ())}.isdisjoint(name for lines in files for _, name in lines):
            return refused("classes", "has none of them", *paths, classes=classes)
        result = scored(*paths, classes=classes)

    absent, firsts = twin.lacking(truth, files, trained), [lines[0][1] for lines in files]
    expected = [twin.top_k_accuracy(truth, files, absent, k) for k in range(1, 11)]
    assert_close([result.top_k_accuracy(k) for k in range(1, 11)], expected)
    assert_close([result.metrics()[key] for key in ("accuracy", "top5_accuracy")], [expected[0], expected[4]])
    printed = [math.nan if value is None else value for value in result.to_dict()["printed_point"].values()]
    assert_close(printed, twin.printed(truth, files, trained))
    names = sorted({*truth, *firsts, *(trained or ())})
    cells = reference.confusion(
        *([*map(names.index, side)] for side in (truth, firsts)), [1] * len(truth), len(names)
    )
    assert (result.confusion().labels, result.confusion().counts.tolist()) == (tuple(names), cells)
    assert ("class-not-in-model" in codes(result)) == bool(absent | twin.doubtful(truth, files, trained))
    assert ("short-files" in codes(result)) == math.isnan(expected[4])
    return None


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["cat", "cat", "dog", None]), st.sampled_from(["a", "a-2", "a-3", "b", "c"])
        ),
        min_size=1,
        max_size=5,
    ).filter(lambda pictures: any(name for name, _ in pictures))
)
def test_numbered_files_are_never_given_to_the_wrong_picture(pictures):
    """The run meets the pictures in any order, among others of no class. It is right on the split's alone."""
    stems = twin.file_stems([stem for _, stem in pictures])
    with tempfile.TemporaryDirectory() as root:
        write(root, [f"val/{name}/{at}/{stem}.jpg" for at, (name, stem) in enumerate(pictures) if name])
        write(root, {f"run/{stem}.txt": f"1 {name}" for stem, (name, _) in zip(stems, pictures, strict=True)})
        if len({stem for _, stem in pictures}) == len(pictures) and all(name for name, _ in pictures):
            assert accuracy(f"{root}/val", f"{root}/run") == 1
        try:
            outcome = accuracy(f"{root}/val", f"{root}/run")
        except InputError as error:
            outcome = error.code
    assert outcome in (1, "images")


def test_the_command(capsys):
    pets()
    assert main(["classify", "data", "run", "--json", "--fail-under", "top5_accuracy=1"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert (answer["task"], answer["split"], answer["samples"]) == ("multi-class", "val", 4)
    assert answer["printed_point"] == {"top1_acc": 0.75, "top5_acc": 1, "fitness": 0.875}
    assert answer["metrics"]["roc_auc"] is answer["metrics"]["average_precision"] is None
    assert [(row["name"], row["precision"], row["recall"], row["f1"]) for row in answer["per_class"]] == [
        ("cat", 1, 0.5, 2 / 3),
        ("dog", 2 / 3, 1, 0.8),
    ]
    assert main(["classify", "data/val/", "run/labels", "--fail-under", "accuracy=0.8", "--out", "out"]) == 1
    assert "top1_acc 0.750  top5_acc 1.000  fitness 0.875" in capsys.readouterr().out
    assert {"result.json", "confusion_matrix.png"} < set(os.listdir("out"))
    assert "PR_curve.png" not in os.listdir("out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "b.jpg" in page
    assert "fitness 0.875" in page
    assert main(["classify", "data", "run", "--fail-under", "roc_auc=0"]) == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "give DATASET PREDICTIONS"),
        ("data", "give the folder of its saved predictions"),
        ("data run --scores p", "two paths were given"),
        ("data nowhere", "no such folder"),
        ("data run/labels/a.txt", "is not a folder"),
        ("run data", "has no pictures in class folders"),
        ("data data", "save_txt=True"),
        ("data run --threshold 0.3", "no effect"),
        ("t.csv --truth a --split val", "--split is for"),
    ],
)
def test_mistaken_commands(capsys, arguments, words):
    pets()
    assert main(["classify", *arguments.split()]) == 2
    assert words in capsys.readouterr().err


def test_a_result_pickles_and_has_no_curves():
    pets()
    result = pickle.loads(pickle.dumps(scored(Path("data"), Path("run"), positive="cat")))
    assert (result.metrics()["recall"], result.metrics()["top5_accuracy"]) == (0.5, 1)
    with pytest.raises(InputError, match="only the best few"):
        result.roc()


@pytest.mark.parametrize(
    ("folders", "split", "chosen"),
    [
        ("train val validation valid test", None, "val"),
        ("train validation valid test", None, "validation"),
        ("train valid test", None, "valid"),
        ("train test", None, "test"),
        ("Train Val Test", None, "Val"),
        ("test", None, "test"),
        ("val notes", None, "val"),
        ("train val test", "test", "test"),
        ("train val test", "train", "train"),
        ("train valid", "val", "valid"),
        ("train night", "night", "night"),
    ],
)
def test_the_split_that_is_scored(folders, split, chosen):
    for folder in set(folders.split()) - {chosen}:
        write(f"data/{folder}", ["cat/x.jpg", "dog/y.jpg"])
    pets(f"data/{chosen}")
    answer = scored(split=split).to_dict()
    assert (answer["split"], answer["metrics"]["accuracy"]) == (chosen, 0.75)


def test_a_split_that_is_not_there():
    pets("data/train")
    refused("split", "no split 'val'")
    pets("data/val")
    refused("split", "'test'", split="test")
    refused("split", "no split 'test'", "data/val", split="test")
    assert accuracy("data/val", split="val") == 0.75


@pytest.mark.parametrize("names", [("train", "bus"), ("valid", "invalid"), ("train", "test")])
def test_classes_may_be_named_as_splits_are(names):
    pets("data", files={f"{name}/{name}.jpg": f"0.9 {name}" for name in names})
    assert scored().confusion().labels == tuple(sorted(names))


def test_only_visible_pictures_count_at_any_depth():
    pets(
        files={
            **PETS,
            "dog/x/y/e.v2.PNG": CAT,
            "dog/labels.jpg": DOG,
            "dog/f.png.jpg": DOG,
            "dog/g.webp": DOG,
        }
    )
    os.rename("run/labels/g.txt", "run/labels/g.webp.TXT")
    others = [
        ".DS_Store",
        "cat/._a.jpg",
        "cat/.ipynb_checkpoints/a.jpg",
        "__MACOSX/z.jpg",
        "cat/a.npy",
        "cat/v.gif",
    ]
    write("data/val", [*others, "cat/a.txt"])
    write("run", ["labels/._a.txt", "a.jpg", "notes.txt"])
    result = scored()
    assert (result.to_dict()["samples"], result.metrics()["accuracy"], codes(result)) == (8, 0.75, set())
    write(".", ["data/val/loose.jpg", "run/labels/other.txt"])
    assert (accuracy(), codes(scored())) == (0.75, {"pictures-without-class", "unused-predictions"})


@pytest.mark.skipif(sys.platform != "linux", reason="needs links, and names that are no text")
def test_links_and_odd_names(capsys):
    pets(files={**PETS, os.fsdecode(b"cat/\xff.jpg"): CAT, os.fsdecode(b"\xfe/\x1b.jpg"): CAT})
    os.rename("data/val/dog", "elsewhere")
    os.symlink("../../elsewhere", "data/val/dog")
    os.symlink("..", "data/val/cat/up")
    assert accuracy() == 4 / 6
    assert main(["classify", "data", "run", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["samples"] == 6


@pytest.mark.parametrize(
    "respelled",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.encode("utf-16"),
        lambda text: "# best first\n\n  " + text.replace(" ", "\t").strip(),
        lambda text: text.replace(".", ",").replace(" ", "  ").replace("\n", " \n\n"),
        str.upper,
    ],
)
def test_text_as_people_save_it(respelled):
    pets(files={name: respelled(text) for name, text in PETS.items()})
    assert scored().confusion().counts.tolist() == [[1, 1], [0, 2]]


def test_names_in_either_unicode_form():
    write("data", ["cafe\u0301/e\u0301.jpg", "tea/a.jpg"])
    write("run", {"\u00e9.txt": "1 caf\u00e9", "a.txt": "1 tea"})
    assert (accuracy(), scored().confusion().labels) == (1, ("caf\u00e9", "tea"))


def test_a_model_with_two_spellings_has_two_classes():
    pets(files={"cat/a.jpg": "0.6 Cat\n0.4 cat", "cat/b.jpg": "0.6 cat\n0.4 Cat"})
    assert accuracy() == 0.5


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (CAT + CAT, "repeated", 'line 3 names "cat" again'),
        (DOG + DOG, "repeated", "save_txt appends"),
        (CAT + "0.70 fox\n0.30 elk\n", "repeated", "rises from 0.1 to 0.7"),
        ("", "format", "is empty"),
        ("cat 0.90\n", "record", "line 1.* is not a probability"),
        ("0.90 cat\r\n\r\n0.10\r\n", "record", "line 3"),
        ("90 cat\n", "record", "from 0 to 1"),
        ("nan cat\n", "record", "from 0 to 1"),
        (b"0.9 caf\xe9", "format", "save it as UTF-8"),
        ("0 0.5 0.5 0.2 0.2 0.9\n", "geometry", "boxscore eval"),
        ("1 1 1 1 1\n", "geometry", "boxscore eval"),
        pytest.param(CAT * 60_000, "limit", "1 MiB", id="huge"),
    ],
)
def test_a_faulty_file_is_named(text, code, words):
    pets(files={**PETS, "cat/b.jpg": text})
    refused(code, rf"b\.txt.*{words}")


def test_a_detector_is_named_though_it_left_pictures_without_a_file():
    write("data/val", list(PETS))
    write("run/labels", {"a.txt": "", "c.txt": "0 0.5 0.5 0.2 0.2\n"})
    refused("geometry", "as a detector's labels do")


def test_a_picture_without_a_file():
    pets()
    os.remove("run/labels/c.txt")
    refused("images", r"1 of the 4 pictures .*c\.jpg")


def test_repeated_stems():
    pets()
    write(".", {"run/labels/a-2.txt": CAT})
    refused("images", "another picture of that name")
    write("data/val", ["cat/a.png"])
    assert accuracy() == 0.8
    write("data/val", ["dog/a.jpg"])
    refused("images", "one stem in two classes")
    write("each/cat/labels", {"a.txt": CAT, "a-2.txt": CAT, "b.txt": DOG})
    write("each/dog/labels", {"a.txt": CAT, "c.txt": DOG, "d.txt": DOG})
    assert scored("data", "each").confusion().counts.tolist() == [[2, 1], [1, 2]]


def test_a_model_that_calls_its_classes_otherwise():
    pets(files={name.replace("cat", "n01").replace("dog", "n02"): text for name, text in PETS.items()})
    refused("classes", '"cat", "dog", and .* has none of them: "n01", "n02"')
    assert accuracy(classes=["cat", "dog"]) == accuracy(classes={"n02": "dog", "n01": "cat"}) == 0.75
    refused("classes", "3 names", classes=["cat", "dog", "fox"])
    refused("classes", "in that order", classes=["n02", "cat"])
    os.rename("data/val/n01", "data/val/2")
    os.rename("data/val/n02", "data/val/10")
    assert accuracy(classes=[*"ab", "cat", *"cdefghi", "dog"]) == 0.75
    assert accuracy(classes={2: "cat", 10: "dog", 11: "fox"}) == 0.75
    refused("classes", "either order", classes=["cat", "dog"])


def test_a_class_that_the_model_lacks_counts_as_wrong_except_in_yolos_figures():
    pets(files={**PETS, "fox/e.jpg": CAT})
    answer = scored().to_dict()
    assert (answer["metrics"]["accuracy"], answer["metrics"]["top5_accuracy"]) == (0.6, 0.8)
    assert answer["printed_point"] == {"top1_acc": 0.75, "top5_acc": 1, "fitness": 0.875}
    write("run/labels", {"e.txt": "0.9 red fox"})
    assert (accuracy(), scored().to_dict()["printed_point"]["fitness"]) == (0.6, None)
    assert accuracy(classes={"fox": "red fox"}) == 0.8


def test_more_files_than_one_task_reads():
    files = {f"{n // 550}/{n}.jpg": f"0.6 {(n // 550 + (n % 10 == 0)) % 2}" for n in range(1100)}
    pets(files=files)
    assert scored().confusion().counts.tolist() == [[495, 55], [55, 495]]


def results(rows, names=("cat", "dog", "fox"), paths=None):
    return [
        SimpleNamespace(probs=SimpleNamespace(data=np.array(row)), names=dict(enumerate(names)), path=path)
        for row, path in zip(rows, paths or [""] * len(rows), strict=True)
    ]


ROWS = [[0.7, 0.2, 0.1], [0.3, 0.6, 0.1], [0.1, 0.5, 0.4], [0.2, 0.7, 0.1]]


@pytest.mark.parametrize("truth", [[0, 0, 1, 1], ["cat", "cat", "dog", "dog"]])
def test_results_are_scores(truth):
    expected = evaluate_classifier([0, 0, 1, 1], scores=ROWS, classes=["cat", "dog", "fox"]).to_dict()
    assert evaluate_classifier(truth, scores=results(ROWS)).to_dict() == expected
    assert evaluate_classifier(truth, scores=iter(results(ROWS))).to_dict() == expected
    for options in ({}, {"bins": 64}, {"classes": ["cat", "dog", "fox"]}):
        evaluator = ClassifierEvaluator(**options)
        evaluator.update(truth[:1], results(ROWS)[0])
        evaluator.update(truth[1:], results(ROWS)[1:])
        assert evaluator.compute().to_dict()["metrics"] == expected["metrics"]


def test_results_keep_their_names():
    other_order = evaluate_classifier([2, 2, 1, 1], scores=results(ROWS), classes=["fox", "dog", "cat"])
    digits = evaluate_classifier(["1", "1", "10", "10"], scores=results(ROWS, ["1", "10", "2"]))
    assert other_order.metrics()["accuracy"] == digits.metrics()["accuracy"] == 0.75


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        ([SimpleNamespace(probs=None, names={0: "cat"})], "has no probs"),
        (results(ROWS[:1]) + results(ROWS[:1], "abc"), r"scores\[1\].*one model"),
        (results([[0.5, 0.5]]), "each of the 3 classes"),
        (iter([]), "nothing left"),
    ],
)
def test_faulty_results(scores, words):
    with pytest.raises(InputError, match=words):
        evaluate_classifier([0, 1], scores=scores)


def test_results_find_their_pictures_by_path():
    pictures = ["cat/1.jpg", "cat/deep/1.jpg", "dog/1.jpg", "dog/2.jpg"]
    write("data/val", pictures)
    moved = results(ROWS, paths=[f"/elsewhere/val/{picture}" for picture in pictures])
    trained = results(ROWS[::-1], paths=[f"C:\\data\\train\\{picture}" for picture in pictures])
    result = evaluate_classifier("data", scores=trained + moved[::-1])
    expected = evaluate_classifier([0, 0, 1, 1], scores=ROWS)
    assert result.metrics() == expected.metrics()
    assert "unused-predictions" in codes(result)
    for scores, words in [(trained, "no result has the path"), (moved + moved, "are both for")]:
        with pytest.raises(InputError, match=words):
            evaluate_classifier("data", scores=scores)
    with pytest.raises(InputError, match="has pictures of 'dog'"):
        evaluate_classifier("data", scores=results(ROWS, ["cat", "elk", "fox"], pictures))
