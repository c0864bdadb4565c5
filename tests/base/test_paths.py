"""What is saved for other people holds no absolute path, and a thumbnail holds pixels only."""

import base64
import io
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import boxscore
from boxscore._base.paths import short_names, without_paths
from boxscore._cli import main
from reports import recorded_charts, saved

pytestmark = pytest.mark.filterwarnings("ignore::boxscore.BoxscoreWarning")

BOX = {"category_id": 1, "bbox": [0, 0, 40, 40]}
ROOTS = [
    "/home/secret",
    "C:\\Users\\secret",
    "D:/secret",
    "\\\\secret\\share",
    "file:///secret",
    "/a" * 50 + "/secret",
]


@pytest.mark.parametrize(
    "expected",
    [
        {"/home/me/1.jpg": "1.jpg", "C:\\me\\2.jpg": "2.jpg", "/runs/labels/": "labels"},
        {
            "/me/north/a/1.jpg": "north/a/1.jpg",
            "/me/south/a/1.jpg": "south/a/1.jpg",
            "/me/b/1.jpg": "b/1.jpg",
        },
        {"/me/p.json": "p.json", "/me/new/p.json": "new/p.json"},
        {"C:\\x\\1.jpg": "C/x/1.jpg", "D:\\x\\1.jpg": "D/x/1.jpg"},
        {"file:/a": "file/a", "/b/a": "b/a"},
        {"1.jpg": "1.jpg", "/me//1.jpg": "1.jpg (2)", "/me/1.jpg": "1.jpg (3)"},
        {name: name for name in ("val/1.jpg", "../1.jpg", "s3://bucket/1.jpg", "a:b", "/", "/m/01g317")},
    ],
)
def test_names_keep_what_tells_them_apart(expected):
    short = short_names(expected)
    assert {name: short.get(name, name) for name in expected} == expected


@given(
    st.sets(st.lists(st.sampled_from(["/", "\\", "a", "b", "C:", " (2)", "file:"]), max_size=6).map("".join))
)
def test_different_names_stay_different(names):
    short = short_names(names)
    shown = {short.get(name, name) for name in names}
    assert (len(shown), short_names(shown)) == (len(names), {})


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("/home/me/t.json: id 0", "t.json: id 0"),
        ("in /a/val/labels, not /a/run/labels.", "in val/labels, not run/labels."),
        ('in /My Data (old)/O\'Neil, Inc/t.json (first, "a/1.jpg")', 'in t.json (first, "a/1.jpg")'),
        ("/me/data.yaml lists images/val; see", "data.yaml lists images/val; see"),
        ("in C:\\Users\\Jo Ann\\t.csv, line 2", "in t.csv, line 2"),
        (
            "image \"C:\\\\Jo Ann\\\\my 1.jpg\" or '\\\\\\\\host\\\\share\\\\2.jpg'",
            "image \"my 1.jpg\" or '2.jpg'",
        ),
        ("(/me/a.txt) and names=/me/b.txt", "(a.txt) and names=b.txt"),
        ('such as "/Jo\'s/a; b/1.jpg": none', 'such as "1.jpg": none'),
        ("0/1, a / b, '/m/01g317', https://x.org/a/b, 'a/b' and ./c/d", None),
    ],
)
def test_messages_keep_their_words(message, expected):
    assert without_paths(message) == (expected or message)


def test_words_between_a_folder_and_a_relative_path_stay(tmp_path):
    (folder := tmp_path / "my runs" / "labels").mkdir(parents=True)
    assert without_paths(f"in {folder}, such as north/a.txt") == "in labels, such as north/a.txt"


def inputs(tmp_path, root):
    """The images are namesakes. Annotation 0 and the cap give warnings that name a file and an image."""
    (folder := tmp_path / "my secret files").mkdir()
    names = [f"{root}/{side}/1.jpg" for side in ("north", "south")]
    truth = {
        "images": [{"id": name, "file_name": name} for name in names],
        "categories": [{"id": 1, "name": "crate"}],
        "annotations": [BOX | {"id": id, "image_id": name} for id, name in enumerate(names)],
    }
    found = [BOX | {"image_id": name, "score": rank / 101} for name in names for rank in range(101)]
    for name, content in (("truth.json", truth), ("a.json", found), ("b.json", [])):
        (folder / name).write_text(json.dumps(content))
    return [str(folder / name) for name in ("truth.json", "a.json", "b.json")]


@pytest.mark.parametrize("root", ROOTS)
def test_no_output_of_a_command_holds_a_path(tmp_path, root, capsys):
    truth, a, b = inputs(tmp_path, root)
    out = ["--out", str(tmp_path / "out")]
    for words in (["eval", *out], ["threshold"], ["explain"], ["compare", b, "--resamples", "20", *out]):
        with recorded_charts() as charts:
            assert main([words[0], truth, a, *words[1:], "--json"]) == 0
        printed, warned = capsys.readouterr()
        assert "secret" not in printed + ascii(charts)
        assert bool(charts) == ("--out" in words)
        assert words == ["explain"] or ("truth.json" in printed and truth in warned)
    texts = {path.name: path.read_text("latin-1") for path in (tmp_path / "out").iterdir()}
    assert [name for name, text in texts.items() if "secret" in text] == []
    for name in ("report.html", "comparison.json", "comparison.md"):
        assert re.search("north/1.jpg", texts[name]) and re.search("south/1.jpg", texts[name])  # noqa: PT018


def test_saved_matches_hold_no_path_and_their_columns_do(tmp_path):
    import pyarrow.parquet

    matches = boxscore.evaluate(*inputs(tmp_path, ROOTS[1])[:2]).matches()
    matches.save(tmp_path / "m.csv")
    matches.save(tmp_path / "m.parquet")
    table = pyarrow.parquet.read_table(tmp_path / "m.parquet").to_pydict()
    assert set(table["image_id"]) == set(table["file"]) == {"north/1.jpg", "south/1.jpg"}
    assert "secret" not in f"{(tmp_path / 'm.csv').read_text()}{matches.to_dict()}{matches._repr_html_()}"
    assert matches.columns()["file"][0].startswith(ROOTS[1])


def test_a_saved_evaluator_holds_no_path_but_its_ids(tmp_path):
    truth, found, _ = inputs(tmp_path, "/home/secret")
    for path in map(Path, (truth, found)):
        path.write_text(path.read_text().replace('id": "/home/secret', 'id": "val'))
    evaluator = boxscore.Evaluator(box_format=None)
    evaluator.update(truth, found)
    evaluator.save(tmp_path / "state")
    assert b"secret" not in (tmp_path / "state").read_bytes()
    result, loaded = evaluator.compute(), boxscore.Evaluator.load(tmp_path / "state")
    assert loaded.compute().to_dict() == result.to_dict()
    assert loaded.compute().matches().to_dict() == result.matches().to_dict()
    assert result.matches().columns()["file"][0].startswith("/home/secret")


@pytest.mark.parametrize("name", ["1.jpg", "1.png", "1.webp"])
def test_a_thumbnail_holds_pixels_only(tmp_path, name):
    exif = Image.Exif()
    exif[0x010E] = "secret"
    Image.new("RGB", (100, 100)).save(
        tmp_path / name, comment=b"secret", exif=exif, icc_profile=b"secret", xmp=b"secret"
    )
    entry = {"image_id": 1, "boxes": [[0, 0, 40, 40]], "labels": [0]}
    result = boxscore.evaluate([entry], [entry | {"scores": [0.9]}], box_format="xyxy")
    page = saved(result, tmp_path / "out", images=tmp_path).read_text("utf-8")
    thumbnail = base64.b64decode(re.search('image/jpeg;base64,([^"]+)', page)[1])
    assert b"secret" not in thumbnail
    assert [marker for marker, _ in Image.open(io.BytesIO(thumbnail)).applist] == ["APP0"]
