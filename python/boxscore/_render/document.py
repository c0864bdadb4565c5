"""A result's headings, notes, warnings and tables, as text for a terminal, as HTML or as Markdown."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from .._base.errors import BoxscoreWarning
from .._base.late import np
from .text import WIDTH, columns_aligned, confidence_text, count, escaped, printable, rate, shortened

_MOST_HTML_ROWS = 100
_COUNTS = frozenset(["tp", "fp", "fn", "tn", "truths", "predictions"])


class Name(str):
    """Users' text within a note. Markdown shows it as code, where it can be no markup, link or mention."""


class Note:
    """A line of text. With `wrap`, a terminal breaks it, and starts each later line with `indent`."""

    def __init__(self, *parts: str, wrap: bool = False, indent: str = "") -> None:
        self.parts, self.wrap, self.indent = parts, wrap, indent

    def text(self) -> str:
        line = printable("".join(self.parts))
        return textwrap.fill(line, WIDTH, subsequent_indent=self.indent) if self.wrap else line

    def html(self) -> str:
        return f"<p>{escaped(''.join(self.parts).strip())}</p>"

    def markdown(self) -> str:
        return "".join(
            _code(part) if isinstance(part, Name) else part.replace("*", r"\*") for part in self.parts
        )


class Heading(Note):
    def html(self) -> str:
        return f"<h4>{escaped(''.join(self.parts))}</h4>"

    def markdown(self) -> str:
        return f"### {super().markdown()}"


class Alert:
    """A warning or a failed gate. A terminal's text leaves it out, since it goes to standard error there."""

    def __init__(self, kind: Literal["Warning", "Failed"], message: str) -> None:
        from .._base.paths import without_paths

        self.kind, self.message = kind, without_paths(message)

    def text(self) -> str:
        return ""

    def html(self) -> str:
        return f"<p><b>{self.kind}:</b> {escaped(self.message)}</p>"

    def markdown(self) -> str:
        return ("**Failed:** " if self.kind == "Failed" else "Warning: ") + _code(self.message)


class Table:
    """Each row is a name, which may be users' text, and then figures. A remark is prose that ends its row."""

    def __init__(
        self, header: Sequence[str], rows: Iterable[Sequence[str]], remarks: Sequence[str] = ()
    ) -> None:
        self.header, self.rows, self.remarks = header, list(rows), remarks

    @staticmethod
    def of(columns: Mapping[str, Iterable[Any]]) -> Table:
        """Makes a table of a dataframe's columns. A column's title decides how its floats are written."""
        cells = ([_cell(title, value) for value in values] for title, values in columns.items())
        return Table(list(columns), zip(*cells, strict=True))

    def text(self) -> str:
        header, *lines = columns_aligned([self.header, *self.rows])
        for row, remark in enumerate(self.remarks):
            start = f"{lines[row]}  "
            lines[row] = textwrap.fill(
                remark, WIDTH, initial_indent=start, subsequent_indent=" " * len(start)
            )
        return "\n".join(line.rstrip() for line in (header, *lines))

    def html(self, most: int = _MOST_HTML_ROWS) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escaped(cell).strip()}</{tag}>" for cell in cells) + "</tr>"

        header, *rows = self._with_remarks()
        body = "".join(line("td", row) for row in rows[:most])
        cut = f"<p>The first {most:,} of {len(rows):,} rows.</p>" * (len(rows) > most)
        return f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>{cut}"

    def markdown(self) -> str:
        header, *rows = self._with_remarks()
        rule = [":--", *["--:"] * (len(header) - 1)]
        lines = [header, rule, *([_code(shortened(name, 60)), *figures] for name, *figures in rows)]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def _with_remarks(self) -> list[Sequence[str]]:
        lines = [self.header, *self.rows]
        if not self.remarks:
            return lines
        return [[*line, remark] for line, remark in zip(lines, ["", *self.remarks], strict=True)]


class Figures(Table):
    """A few named figures. A terminal has a line for each group, and with `aligned` a grid."""

    def __init__(self, *groups: Mapping[str, str], aligned: bool = False) -> None:
        figures = {name: value for group in groups for name, value in group.items()}
        super().__init__(list(figures), [list(figures.values())])
        self.groups, self.aligned = groups, aligned

    def text(self) -> str:
        width, lines = max(map(len, self.header)), []
        for group in self.groups:
            if not self.aligned:
                lines.append("  ".join(f"{name} {value}" for name, value in group.items()))
                continue
            cells = [f"{printable(name):<{width}} {value:>5}" for name, value in group.items()]
            step = max(1, WIDTH // (width + 11))
            lines += ["     ".join(cells[start : start + step]) for start in range(0, len(cells), step)]
        return "\n".join(f"  {line}" for line in lines)


class Section:
    """Blocks that a terminal shows with no blank line between. Markdown folds them away under a `title`."""

    def __init__(self, *parts: Part, title: str = "") -> None:
        self.blocks, self.title = _blocks(parts), title

    def text(self) -> str:
        return "\n".join(filter(None, (block.text() for block in self._titled())))

    def html(self) -> str:
        return "".join(block.html() for block in self._titled())

    def markdown(self) -> str:
        body = "\n\n".join(block.markdown() for block in self.blocks)
        title = escaped(self.title, quote=False)
        return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>" if self.title else body

    def _titled(self) -> list[Block]:
        return [Note(self.title, ":"), *self.blocks] if self.title else self.blocks


Block: TypeAlias = Note | Alert | Table | Section
# A string stands for a note and a warning for an alert. None and "" are left out.
Part: TypeAlias = Block | str | BoxscoreWarning | None


class Document:
    def __init__(self, *parts: Part) -> None:
        self.blocks = _blocks(parts)

    def text(self) -> str:
        return "\n\n".join(filter(None, (block.text() for block in self.blocks)))

    def html(self) -> str:
        # Without these classes, a notebook would typeset a name that holds dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{Section(*self.blocks).html()}</div>'

    def markdown(self) -> str:
        return Section(*self.blocks).markdown()


class Displayed:
    """A value that prints, and shows in a notebook, as its `_document()`."""

    def _document(self) -> Document:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._document().text()

    def __str__(self) -> str:
        return self._document().text()

    def _repr_html_(self) -> str:
        return self._document().html()


def paragraphs(texts: Iterable[str]) -> list[Note]:
    return [Note(text, wrap=True) for text in texts]


def _blocks(parts: Iterable[Part]) -> list[Block]:
    def block(part: Block | str | BoxscoreWarning) -> Block:
        if isinstance(part, BoxscoreWarning):
            return Alert("Warning", part.message)
        return Note(part) if isinstance(part, str) else part

    return [block(part) for part in parts if part]


def _cell(title: str, value: object) -> str:
    if not isinstance(value, float | np.floating):
        return "-" if value is None else str(value)
    if title == "confidence":
        return confidence_text(float(value))
    return count(float(value)) if title in _COUNTS else rate(float(value))


def _code(text: str) -> str:
    text = printable(text)
    if text.strip() and not any(character in text for character in "`|"):
        return f"`{text}`"
    return "<code>" + "".join(c if c.isalnum() or c == " " else f"&#{ord(c)};" for c in text) + "</code>"
