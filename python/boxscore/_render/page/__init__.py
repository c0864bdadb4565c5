"""report.html: one file that needs no network.

What does not move is written here, so that it shows even where scripts do not run. The scripts in assets/
draw the rest from `data.page_data`, and put users' text into the page only as text.
"""

from __future__ import annotations

from collections.abc import Mapping
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING

from ... import _core
from ..._base.paths import without_paths
from ..._detection.errors import KINDS, Errors
from ..html import text
from ..text import rate, shortened
from .content import Report
from .data import page_data

if TYPE_CHECKING:
    from ..plots.charts import Chart

_SCRIPTS = ("common.js", "slider.js", "matrix.js", "charts.js", "classes.js")


def page(report: Report, charts: Mapping[str, Chart]) -> str:
    """`charts` are those of the saved folder, by stem."""

    def read(name: str) -> str:
        return (files(__name__) / "assets" / name).read_text(encoding="utf-8")

    def each(pattern: str, lines: list[str]) -> str:
        return "".join(pattern.format(text(shortened(line, 2000))) for line in lines)

    return Template(read("report.html")).substitute(
        title=report.title,
        version=_core.__version__,
        facts=each("<p>{}</p>", report.facts),
        headline=_figures(report.headline),
        figures=_figures(report.figures),
        remarks=each('<p class="note">{}</p>', report.remarks),
        warnings=each("<li><b>Warning:</b> {}</li>", [without_paths(own.message) for own in report.warnings]),
        slider_note=text(report.slider.note) if report.slider else "",
        no_matrix=text(report.matrix) if isinstance(report.matrix, str) else "",
        errors="" if report.errors is None else _errors(report.errors),
        data=page_data(report, charts),
        style=read("report.css"),
        script="\n".join(map(read, _SCRIPTS)),
    )


def _figures(figures: dict[str, str]) -> str:
    return "".join(f"<div><dt>{text(key)}</dt><dd>{value}</dd></div>" for key, value in figures.items())


def _errors(errors: Errors | str) -> str:
    if isinstance(errors, str):
        body = f'<p class="note">{text(errors)}</p>'
    else:
        cost, counts = errors.cost, errors.counts
        most = max((value for value in cost.values() if value > 0), default=1.0)
        rows = "".join(
            f'<tr><th scope="row">{kind}<small>{meaning}</small></th><td>{counts[kind]:,}</td>'
            f'<td>{rate(cost[kind])}</td><td class="bar">'
            f'<span style="width:{100 * cost[kind] / most if cost[kind] > 0 else 0:.1f}%"></span></td></tr>'
            for kind, meaning in KINDS.items()
        )
        body = (
            f'<p class="note">mAP@{errors.iou:g} is {rate(errors.ap)}. Fixing one kind of error alone '
            "would add its cost. Fixes overlap, so costs do not add up. The slider plays no part.</p>"
            "<table><thead><tr><th>Error</th><th>Count</th><th>Cost</th><td></td></tr></thead>"
            f"<tbody>{rows}</tbody></table>"
        )
    return f'<section id="errors" class="card"><h2>What the errors cost</h2>{body}</section>'
