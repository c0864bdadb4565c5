"""Writes a folder: a summary as JSON, a page or a comment, the pictures, and the numbers behind each."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

from .. import _core
from .._base import signatures
from .._base.arguments import path_text
from .._base.background import meanwhile
from .._base.errors import InputError
from .._base.files import Writer, check_replaceable, explained, is_ours, text_writer, write_files
from .._base.signatures import Signature
from .chart import Chart, MatrixChart
from .json_text import json_pieces
from .plots.canvas import require_matplotlib
from .table_files import write_chart


def _chart_files(stems: Iterable[str], table: Signature) -> dict[str, Signature]:
    kinds = {"png": signatures.PLOT, "csv": table}
    return {f"{stem}.{kind}": signature for stem in stems for kind, signature in kinds.items()}


# The stem of each curve's files, by the name that `Comparison.plot` knows it by.
STEMS = {"pr": "PR_curve", "precision": "P_curve", "recall": "R_curve", "f1": "F1_curve"}

# These are the only names that a save ever writes or removes. A result and a comparison can share a folder.
SUMMARY_FILES = {"result.json": signatures.RESULT_JSON, "report.html": signatures.REPORT}
MATRIX_FILES = _chart_files(["confusion_matrix", "confusion_matrix_normalized"], signatures.MATRIX_CSV)
CURVE_FILES = _chart_files([f"{kind}_curve" for kind in ("P", "R", "F1", "PR", "ROC")], signatures.CURVE_CSV)
RESULT_FILES = SUMMARY_FILES | MATRIX_FILES | CURVE_FILES | _chart_files(["FROC_curve"], signatures.CURVE_CSV)
COMPARISON_FILES = {
    "comparison.json": signatures.COMPARISON_JSON,
    "comparison.md": signatures.COMPARISON_MARKDOWN,
    **{f"comparison_{stem}.png": signatures.PLOT for stem in STEMS.values()},
}
# A second group adds its curves, with its name before their stems as YOLO has it.
_GROUP_STEMS = [group + stem for group in ("Mask", "Pose") for stem in STEMS.values()]
_RESULT_FAMILY = RESULT_FILES | _chart_files(_GROUP_STEMS, signatures.CURVE_CSV)
_COMPARISON_FAMILY = COMPARISON_FILES | {f"comparison_{stem}.png": signatures.PLOT for stem in _GROUP_STEMS}


def save_result(
    folder: str | os.PathLike[str],
    summary: dict[str, Any],
    page: Callable[[], str],
    charts: Mapping[str, Chart | MatrixChart],
    threads: int | None = None,
) -> None:
    """The keys of `charts` are the stems of their files. The page is made while the pictures are painted."""
    texts = {
        "result.json": _json(summary),
        "report.html": lambda path: text_writer([page()])(path),
    }
    _save(folder, _RESULT_FAMILY, summary, texts, charts, threads)


def save_comparison(
    folder: str | os.PathLike[str],
    summary: dict[str, Any],
    markdown: str,
    charts: Mapping[str, Chart],
    threads: int | None = None,
) -> None:
    """The keys of `charts` are the stems that a result would give them."""
    texts = {"comparison.json": _json(summary), "comparison.md": text_writer([markdown, "\n"])}
    by_stem = {f"comparison_{stem}": chart for stem, chart in charts.items()}
    _save(folder, _COMPARISON_FAMILY, summary, texts, by_stem, threads)


def check_folder(
    folder: str | os.PathLike[str], names: Iterable[str], inputs: Iterable[str | None] = ()
) -> Path:
    """Refuses a folder that cannot take files of these names. It changes nothing, so ask before long work."""
    # Finding it is enough here, so that the command can import it during that work.
    if find_spec("matplotlib") is None:
        require_matplotlib()
    path, given = Path(path_text(folder, "the folder (--out)")), list(filter(None, inputs))
    nearest = next(part for part in (path, *path.parents) if os.path.lexists(part) or part == part.parent)
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK)):
        raise InputError(
            f"cannot write into {str(path)!r}: {str(nearest)!r} is not a writable folder; choose another",
            "unwritable",
            str(path),
        )
    for name in names:
        check_replaceable(path / name, (_RESULT_FAMILY | _COMPARISON_FAMILY)[name], given)
    return path


def _save(
    folder: str | os.PathLike[str],
    family: Mapping[str, Signature],
    summary: dict[str, Any],
    texts: Mapping[str, Writer],
    charts: Mapping[str, Chart | MatrixChart],
    threads: int | None,
) -> None:
    require_matplotlib()
    from .plots.fonts import Fonts
    from .plots.pictures import picture
    from .plots.sheet import Letterer

    protocol, letterer = summary.get("protocol", {}).get("name"), Letterer(Fonts())
    pictures = [picture(chart, letterer, protocol) for chart in charts.values()]
    tables = {f"{stem}.csv": partial(write_chart, charts[stem]) for stem in charts if f"{stem}.csv" in family}
    threads = threads or _core.default_threads()
    # This thread writes the text, and the others paint.
    with meanwhile(partial(_core.png_files, pictures, max(1, threads - 1)), threads) as painted:

        def write_png(index: int, path: Path) -> None:
            path.write_bytes(painted()[index])

        pngs = {f"{stem}.png": partial(write_png, index) for index, stem in enumerate(charts)}
        _replace_files(folder, {**texts, **tables, **pngs}, family)
    letterer.fonts.warn()


def _replace_files(
    folder: str | os.PathLike[str], writers: Mapping[str, Writer], family: Mapping[str, Signature]
) -> None:
    """Files of the `family` that an earlier save left, and this one does not replace, are removed."""
    path = check_folder(folder, writers)
    missing = [part for part in (path, *path.parents) if not os.path.lexists(part)]
    try:
        with explained("write into", path):
            path.mkdir(parents=True, exist_ok=True)
        write_files(path, writers)
    except BaseException:
        with suppress(OSError):
            for part in missing:
                part.rmdir()
        raise
    for name in family.keys() - writers.keys():
        with explained("remove", path / name):
            if is_ours(path / name, family[name]):
                (path / name).unlink(missing_ok=True)


def _json(summary: dict[str, Any]) -> Writer:
    return text_writer(chain(json_pieces(summary, ensure_ascii=False), "\n"))
