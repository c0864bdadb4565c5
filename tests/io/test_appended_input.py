"""Input that was appended to itself is refused, and a few honest duplicates are not."""

import json

import pandas
import pytest

import boxscore
from box_files import coco_results, coco_truth, write
from boxscore._detection import engine
from eval_runs import evaluate, refusal

pytestmark = pytest.mark.usefixtures("_in_a_new_folder")

COLUMNS = ["image", "label", "x1", "y1", "x2", "y2", "score"]
ROWS = [[row // 4, row % 3, row, 0, row + 9, 9, 1 / (2 + row)] for row in range(400)]
TABLE = pandas.DataFrame(ROWS, columns=COLUMNS)
RECORDS = [
    {"image_id": image, "category_id": label, "bbox": [x, y, 9, 9], "score": score}
    for image, label, x, y, _, _, score in ROWS
]


def test_a_table_with_its_header_twice():
    write("t.csv", TABLE[:2].to_csv(index=False) * 2)
    assert "t.csv: every row is there twice" in refusal("t.csv", write("p.csv", TABLE.to_csv(index=False)))


@pytest.mark.parametrize("keep_boxes", [True, False])
@pytest.mark.parametrize("again", [400, 300])
@pytest.mark.parametrize("form", ["frame", "parquet", "list", "json", "jsonl"])
def test_a_run_that_was_repeated_in_whole_or_in_most(form, again, keep_boxes, monkeypatch):
    monkeypatch.setattr(engine, "DEFAULT_MEMORY_BUDGET", 1)
    frame, records = pandas.concat([TABLE, TABLE[:again]]), RECORDS + RECORDS[:again]
    frame.to_parquet("p.parquet")
    write("p.json", records)
    write("p.jsonl", "\n".join(map(json.dumps, records)))
    with pytest.raises(boxscore.InputError, match="there twice"):
        evaluate(TABLE, {"frame": frame, "list": records}.get(form, f"p.{form}"), keep_boxes=keep_boxes)


def test_a_short_file_of_results():
    assert "there twice" in refusal(write("t.json", coco_truth()), write("p.json", coco_results() * 2))


def test_duplicates_and_padding_are_scored_as_given():
    padding = TABLE.assign(x1=0, x2=0, y2=0, score=0.0)
    for extra in (TABLE[:30], pandas.concat([padding, padding])):
        result = evaluate(TABLE, pandas.concat([TABLE, extra]))
        assert result.per_class()["predictions"].sum() == len(TABLE) + len(extra)
