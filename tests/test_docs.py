"""The examples in the README and the docs run, and give the values that they show."""

import ast
import re
import shlex
import shutil

import numpy as np
import pytest
from matplotlib.figure import Figure

import boxscore
from boxscore._cli import main
from locations import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# tests/frameworks runs these, beside the packages that they need.
NEEDS_FRAMEWORK = re.compile(r"compat\.torchmetrics|compat\.ultralytics\.install|pyspark")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language, pattern=""):
    pages = [page for page in PAGES if any(pattern in block for block in blocks(page, language))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def in_a_clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs" / "example", tmp_path / "docs" / "example")
    monkeypatch.chdir(tmp_path)
    yield
    boxscore.compat.uninstall()


@pytest.mark.filterwarnings("ignore::boxscore.BoxscoreWarning")
@pages_with("python")
def test_python(page):
    """Pages may take a `result` and an `ax` as given. A comment that is only numbers is its line's value."""
    result = boxscore.evaluate("docs/example/truth.json", "docs/example/predictions.json")
    names = {"result": result, "ax": Figure().add_subplot()}
    for block in (block for block in blocks(page, "python") if not NEEDS_FRAMEWORK.search(block)):
        for statement in ast.parse(block).body:
            shown = re.search(r"  # ([\[\]\d., ]+)$", block.splitlines()[statement.end_lineno - 1])
            if shown and isinstance(statement, ast.Expr):
                digits = max(map(len, re.findall(r"\.(\d+)", shown[1])), default=0)
                value = eval(ast.unparse(statement), names)
                assert np.round(value, digits).tolist() == ast.literal_eval(shown[1]), ast.unparse(statement)
            else:
                exec(ast.unparse(statement), names)


@pages_with("sh", "docs/example")
def test_commands(page):
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("boxscore ") and "docs/example" in line:
            assert main(shlex.split(line, comments=True)[1:]) == 0


@pages_with("console")
def test_printed_output(page, capsys):
    for block in blocks(page, "console"):
        command, _, shown = block.partition("\n")
        main(shlex.split(command)[2:])
        assert capsys.readouterr().out == shown


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_the_files_that_a_guide_names_exist(page):
    names = re.findall(r"`([\w.]+/[\w./]*)`", (ROOT / page).read_text())
    homes = [ROOT, ROOT / "src", ROOT / "python" / "boxscore"]
    sought = [name for name in names if "NAME" not in name and not name.startswith(("..", "fuzz/artifacts"))]
    assert [name for name in sought if not any((home / name).exists() for home in homes)] == []
