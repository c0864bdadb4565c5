"""What import-linter cannot see of the layers. Its own rules are in pyproject.toml."""

import ast
import re

import pytest

import boxscore
from locations import ROOT

SOURCE = ROOT / "src"
LAYERS = re.findall(r"mod (\w+);", (SOURCE / "lib.rs").read_text(encoding="utf-8"))


def code(layer):
    """Each file of a module, without its unit tests."""
    files = [*SOURCE.glob(f"{layer}.rs"), *SOURCE.glob(f"{layer}/**/*.rs")]
    assert files
    return {file: file.read_text(encoding="utf-8").partition("#[cfg(test)]")[0] for file in files}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_module_uses_only_those_listed_above_it(layer):
    later = set(LAYERS[LAYERS.index(layer) + 1 :])
    for file, text in code(layer).items():
        paths = " ".join(re.findall(r"crate::(\w+|\{.*?\})", text, re.DOTALL))
        assert not later.intersection(re.findall(r"\w+", paths)), file


@pytest.mark.parametrize(("crate", "home"), [("serde", "state"), ("pyo3", "bindings")])
def test_one_module_alone_uses(crate, home):
    assert {layer for layer in LAYERS if any(f"{crate}::" in text for text in code(layer).values())} == {home}


@pytest.mark.parametrize(("types", "others"), [("Shape|ShapeKind", set()), ("Geometry", {"read"})])
def test_only_the_dispatch_asks_which_geometry_it_has(types, others):
    """The stored types must spell every variant too, and a reader says which geometry its input holds."""
    variant = re.compile(rf"\b({types})::[A-Z][a-z]")
    layers = {layer for layer in LAYERS if any(map(variant.search, code(layer).values()))}
    assert {"geometry"} <= layers <= {"geometry", "state", *others}


def test_no_layer_takes_a_name_from_the_public_package():
    package = ROOT / "python" / "boxscore"
    public = set(boxscore.__all__) - {"__version__"}
    for file in package.rglob("*.py"):
        roots = (len(file.relative_to(package).parts), None), (0, "boxscore")
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and (node.level, node.module) in roots:
                assert public.isdisjoint(alias.name for alias in node.names), file
