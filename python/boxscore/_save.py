"""Writes a result's folder: report.html, result.json, the pictures, and the numbers behind each."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._errors import BoxscoreWarning, InputError, announce
from ._plots import charts
from ._plots.canvas import Picture, require_matplotlib
from ._plots.lettering import Lettering
from ._plots.lines import LinePicture
from ._plots.matrix import MatrixPicture
from ._plots.tables import chart_lines, matrix_lines
from ._report import page
from ._report.content import Report
from ._values import path_text

if TYPE_CHECKING:
    from ._confusion import Confusion
    from ._curves import ConfidenceCurve, FrocCurve, PrCurve, RocCurve

_DPI = 160
_STEMS = ("confusion_matrix", *(f"{curve}_curve" for curve in ("P", "R", "F1", "PR", "ROC", "FROC")))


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
    """Write `summary` as result.json, and a PNG and a CSV for each view of whatever is not None.

    Files take their places only once all are written, so a failure leaves an earlier run's as they were.
    """
    require_matplotlib()
    protocol = (summary.get("protocol") or {}).get("name")
    lettering = Lettering()
    with _staging(Path(path_text(folder, "the folder (--out)"))) as staging:
        _write_json(Path(staging, "result.json"), summary)
        curves = dict(_charts(confidence_curve, pr_curve, roc, froc))
        if report is not None:
            _write_text(Path(staging, "report.html"), [page(report, curves)])
        for stem, picture, lines in _views(confusion, curves):
            _write_picture(Path(staging, f"{stem}.png"), picture, lettering, protocol)
            _write_text(Path(staging, f"{stem}.csv"), lines)
        stale = _stale(Path(folder), os.listdir(staging))
    announce(filter(None, (lettering.warning(), report.missing_pictures if report else None, stale)))


def save_comparison(
    folder: str | os.PathLike[str], summary: dict[str, Any], markdown: str, pictures: Mapping[str, Picture]
) -> None:
    """The names differ from a result's, so that both can share a folder."""
    require_matplotlib()
    lettering = Lettering()
    with _staging(Path(path_text(folder, "the folder (--out)"))) as staging:
        _write_json(Path(staging, "comparison.json"), summary)
        _write_text(Path(staging, "comparison.md"), [markdown, "\n"])
        for stem, picture in pictures.items():
            path = Path(staging, f"comparison_{stem}.png")
            _write_picture(path, picture, lettering, summary["protocol"]["name"])
    announce(filter(None, [lettering.warning()]))


def _stale(folder: Path, written: list[str]) -> BoxscoreWarning | None:
    """They are not removed, since YOLO writes pictures of the same names."""
    left = [name for stem in _STEMS if (name := f"{stem}.png") not in written and (folder / name).exists()]
    message = (
        f"{str(folder)!r} still holds {', '.join(left)} from an earlier run, which this result does not "
        "replace; clear it, or choose another folder"
    )
    return BoxscoreWarning("stale-files", message) if left else None


@contextmanager
def _staging(folder: Path) -> Iterator[str]:
    """A folder whose files move to `folder` at the end. It lies inside, so that each move is atomic."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        temporary = tempfile.TemporaryDirectory(prefix=".boxscore-", dir=folder)
    except OSError as error:
        raise InputError(
            f"cannot write into {str(folder)!r}: {error.strerror}; choose another folder"
        ) from error
    with temporary as staging:
        yield staging
        for name in os.listdir(staging):
            os.replace(Path(staging, name), folder / name)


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


def _write_picture(path: Path, picture: Picture, lettering: Lettering, protocol: str | None) -> None:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import TightLayoutEngine

    # It measures the text once, where the constrained layout does so twice.
    figure = Figure(figsize=picture.inches, dpi=_DPI, layout=TightLayoutEngine(pad=1.2))
    picture.draw(figure.add_subplot(), lettering, protocol)
    # savefig would draw the whole figure twice.
    canvas: Any = FigureCanvasAgg(figure)
    canvas.print_png(path, pil_kwargs={"compress_level": 3})


def _write_json(path: Path, summary: dict[str, Any]) -> None:
    _write_text(path, [json.dumps(summary, ensure_ascii=False, allow_nan=False), "\n"])


def _write_text(path: Path, lines: Iterable[str]) -> None:
    # A name taken from an undecodable file name holds lone surrogates; escaped, they are still valid JSON.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.writelines(lines)
