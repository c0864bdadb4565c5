"""report.html: one file that needs no network.

What does not move is written here, so that it shows even where scripts do not run. The scripts in assets/
draw the rest from `data.page_data`, and put users' text into the page only as text.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING

from ... import _core
from ..._base.paths import without_paths
from ..document import Block, Section, Table
from ..text import escaped, rate, shortened
from .content import Cost, Report
from .data import page_data

if TYPE_CHECKING:
    from ..chart import Chart, Floats

_MOST_ROWS = 500
_SCRIPTS = ("common.js", "slider.js", "matrix.js", "charts.js", "classes.js")


def page(report: Report, charts: Mapping[str, Chart], marks: Mapping[str, Sequence[Floats]]) -> str:
    """`charts` and `marks` have the files' stems as keys. A mark is a bold line's x and y at each stop."""

    def read(name: str) -> str:
        return (files(__name__) / "assets" / name).read_text(encoding="utf-8")

    def each(pattern: str, lines: list[str]) -> str:
        return "".join(pattern.format(escaped(shortened(line, 2000))) for line in lines)

    return Template(read("report.html")).substitute(
        title=report.title,
        version=_core.__version__,
        facts=each("<p>{}</p>", report.facts),
        headline=_figures(report.headline),
        figures=_figures(report.figures),
        remarks=each('<p class="note">{}</p>', report.remarks),
        warnings=each(
            "<li><b>Warning:</b> {}</li>", [without_paths(warning.message) for warning in report.warnings]
        ),
        slider_note=escaped(report.slider.note) if report.slider else "",
        no_matrix=escaped(report.matrix) if isinstance(report.matrix, str) else "",
        errors=_costs(report.costs_note, report.costs) if report.costs_note else "",
        tables="".join(map(_table, report.tables)),
        data=page_data(report, charts, marks),
        style=read("report.css"),
        script="\n".join(map(read, _SCRIPTS)),
    )


def _figures(figures: dict[str, str]) -> str:
    return "".join(f"<div><dt>{escaped(key)}</dt><dd>{value}</dd></div>" for key, value in figures.items())


def _table(section: Section) -> str:
    def html(block: Block) -> str:
        if isinstance(block, Table):
            return f'<div class="scroll">{block.html(_MOST_ROWS)}</div>'
        return block.html()

    body = "".join(map(html, section.blocks))
    return f'<section class="card fixed"><h2>{escaped(section.title)}</h2>{body}</section>'


def _costs(note: str, costs: Sequence[Cost]) -> str:
    most = max((row.cost for row in costs if row.cost > 0), default=1.0)
    rows = "".join(
        f'<tr><th scope="row">{kind}<small>{meaning}</small></th><td>{errors:,}</td><td>{rate(cost)}</td>'
        f'<td class="bar"><span style="width:{100 * cost / most if cost > 0 else 0:.1f}%"></span></td></tr>'
        for kind, meaning, errors, cost in costs
    )
    body = f'<p class="note">{escaped(note)}</p>'
    if costs:
        body += (
            "<table><thead><tr><th>Error</th><th>Count</th><th>Cost</th><td></td></tr></thead>"
            f"<tbody>{rows}</tbody></table>"
        )
    return f'<section id="errors" class="card"><h2>What the errors cost</h2>{body}</section>'
