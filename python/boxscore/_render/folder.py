"""Writes a result's folder: report.html, result.json, the pictures, and the numbers behind each."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._base import signatures
from .._base.arguments import path_text
from .._base.errors import InputError, announce
from .._base.files import Writer, check_replaceable, explained, is_ours, text_writer, write_files
from .page import page
from .page.content import Report
from .plots import charts
from .plots.canvas import Picture, require_matplotlib
from .plots.fonts import Fonts
from .plots.lines import LinePicture
from .plots.matrix import MatrixPicture
from .plots.overlay import STEMS
from .plots.tables import chart_lines, matrix_lines

if TYPE_CHECKING:
    from .._metrics.confusion import Confusion
    from .._metrics.curves import ConfidenceCurve, FrocCurve, PrCurve, RocCurve

_DPI = 160


def _view_files(stems: Iterable[str], table: signatures.Signature) -> dict[str, signatures.Signature]:
    return {
        f"{stem}.{kind}": own for stem in stems for kind, own in (("png", signatures.PLOT), ("csv", table))
    }


# These are the only names that a save ever writes or removes.
SUMMARY_FILES = {"result.json": signatures.RESULT_JSON, "report.html": signatures.REPORT}
MATRIX_FILES = _view_files(["confusion_matrix", "confusion_matrix_normalized"], signatures.MATRIX_CSV)
CURVE_FILES = _view_files([f"{own}_curve" for own in ("P", "R", "F1", "PR", "ROC")], signatures.CURVE_CSV)
RESULT_FILES = SUMMARY_FILES | MATRIX_FILES | CURVE_FILES | _view_files(["FROC_curve"], signatures.CURVE_CSV)
COMPARISON_FILES = {
    "comparison.json": signatures.COMPARISON_JSON,
    "comparison.md": signatures.COMPARISON_MARKDOWN,
    **{f"comparison_{stem}.png": signatures.PLOT for stem in STEMS.values()},
}


def save_folder(
    folder: str | os.PathLike[str],
    *,
    summary: dict[str, Any],
    confusion: Confusion | None,
    confidence_curve: ConfidenceCurve | None,
    pr_curve: PrCurve | None,
    roc: RocCurve | None,
    froc: FrocCurve | None,
    report: Report | None = None,
) -> None:
    """Write `summary` as result.json, and a PNG and a CSV for each view of whatever is not None."""
    protocol, fonts = (summary.get("protocol") or {}).get("name"), Fonts()
    curves = dict(_charts(confidence_curve, pr_curve, roc, froc))
    writers = {"result.json": _json_writer(summary)}
    if report is not None:
        writers["report.html"] = text_writer([page(report, curves)])
    for stem, picture, lines in _views(confusion, curves):
        writers[f"{stem}.png"] = partial(_write_picture, picture, fonts, protocol)
        writers[f"{stem}.csv"] = text_writer(lines)
    _write_folder(folder, writers, RESULT_FILES)
    announce(filter(None, (fonts.warning(), report.missing_pictures if report else None)))


def save_comparison(
    folder: str | os.PathLike[str], summary: dict[str, Any], markdown: str, pictures: Mapping[str, Picture]
) -> None:
    """The names differ from a result's, so that both can share a folder."""
    protocol, fonts = summary["protocol"]["name"], Fonts()
    writers = {"comparison.json": _json_writer(summary), "comparison.md": text_writer([markdown, "\n"])}
    for stem, picture in pictures.items():
        writers[f"comparison_{stem}.png"] = partial(_write_picture, picture, fonts, protocol)
    _write_folder(folder, writers, COMPARISON_FILES)
    announce(filter(None, [fonts.warning()]))


def check_folder(
    folder: str | os.PathLike[str], names: Iterable[str], inputs: Iterable[str | None] = ()
) -> Path:
    """Refuses a folder that cannot take files of these names. It changes nothing, so ask before long work."""
    require_matplotlib()
    path, given = Path(path_text(folder, "the folder (--out)")), list(filter(None, inputs))
    nearest = next(own for own in (path, *path.parents) if os.path.lexists(own) or own == own.parent)
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK)):
        raise InputError(
            f"cannot write into {str(path)!r}: {str(nearest)!r} is not a writable folder; choose another"
        )
    for name in names:
        check_replaceable(path / name, (RESULT_FILES | COMPARISON_FILES)[name], given)
    return path


def _write_folder(
    folder: str | os.PathLike[str], writers: Mapping[str, Writer], family: Mapping[str, signatures.Signature]
) -> None:
    """Files of the `family` that an earlier save left, and this one does not replace, are removed."""
    path = check_folder(folder, writers)
    missing = [own for own in (path, *path.parents) if not os.path.lexists(own)]
    try:
        with explained("write into", path):
            path.mkdir(parents=True, exist_ok=True)
        write_files(path, writers)
    except BaseException:
        with suppress(OSError):
            for own in missing:
                own.rmdir()
        raise
    for name in family.keys() - writers.keys():
        with explained("remove", path / name):
            if is_ours(path / name, family[name]):
                (path / name).unlink(missing_ok=True)


def _charts(
    confidence_curve: ConfidenceCurve | None,
    pr_curve: PrCurve | None,
    roc: RocCurve | None,
    froc: FrocCurve | None,
) -> Iterator[tuple[str, charts.Chart]]:
    if confidence_curve is not None:
        for stem, metric in (("P_curve", "precision"), ("R_curve", "recall"), ("F1_curve", "f1")):
            yield stem, charts.confidence_chart(confidence_curve, metric)
    if pr_curve is not None:
        yield "PR_curve", charts.pr_chart(pr_curve)
    if roc is not None:
        yield "ROC_curve", charts.roc_chart(roc)
    if froc is not None:
        yield "FROC_curve", charts.froc_chart(froc)


def _views(
    confusion: Confusion | None, curves: dict[str, charts.Chart]
) -> Iterator[tuple[str, Picture, Iterable[str]]]:
    if confusion is not None:
        for stem, normalize in (("confusion_matrix", None), ("confusion_matrix_normalized", "truth")):
            picture = MatrixPicture(confusion, normalize)
            yield stem, picture, matrix_lines(picture)
    for stem, chart in curves.items():
        yield stem, LinePicture(chart), chart_lines(chart)


def _write_picture(picture: Picture, fonts: Fonts, protocol: str | None, path: Path) -> None:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import TightLayoutEngine

    # It measures the text once, where the constrained layout does so twice.
    figure = Figure(figsize=picture.inches, dpi=_DPI, layout=TightLayoutEngine(pad=1.2))
    picture.draw(figure.add_subplot(), fonts, protocol)
    # savefig would draw the whole figure twice.
    canvas: Any = FigureCanvasAgg(figure)
    canvas.print_png(path, metadata={"Software": "boxscore"}, pil_kwargs={"compress_level": 3})


def _json_writer(summary: dict[str, Any]) -> Writer:
    return text_writer([json.dumps(summary, ensure_ascii=False, allow_nan=False), "\n"])
