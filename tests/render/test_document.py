"""One document, as each medium shows it."""

from boxscore import BoxscoreWarning
from boxscore._render.document import Document, Figures, Heading, Name, Note, Section, Table

DOCUMENT = Document(
    Heading("B is better"),
    None,
    Note("A is ", Name("<a>|\x1b")),
    BoxscoreWarning("code", "too few"),
    Section(Table(["class", "AP"], [["<b>", "0.5"]]), "* A note.", title="Each one's AP"),
)


def test_a_terminal_gets_no_warning_and_no_control_character():
    assert DOCUMENT.text().split("\n\n") == [
        "B is better",
        "A is <a>|\\x1b",
        "Each one's AP:\nclass   AP\n<b>    0.5\n* A note.",
    ]


def test_markdown_shows_names_as_code_and_folds_a_titled_section():
    assert DOCUMENT.markdown().split("\n\n") == [
        "### B is better",
        "A is <code>&#60;a&#62;&#124;&#92;x1b</code>",
        "Warning: `too few`",
        "<details><summary>Each one's AP</summary>",
        "| class | AP |\n| :-- | --: |\n| `<b>` | 0.5 |",
        "\\* A note.",
        "</details>",
    ]


def test_html_shows_warnings_and_escapes_names():
    for part in ("<p>A is &lt;a&gt;|\\x1b</p>", "<b>Warning:</b> too few", "<td>&lt;b&gt;</td>"):
        assert part in DOCUMENT.html()


def test_remarks_wrap_under_themselves_and_figures_line_up():
    _, first, second = Table(["step", "gap"], [["a", "1"]], ["word " * 20]).text().splitlines()
    assert first.index("word") == second.index("word") == 11
    grid = Figures({"map": "0.500", "map50": "-"}, {"mar": "1.000"}, aligned=True)
    assert grid.text() == "  map   0.500     map50     -\n  mar   1.000"
