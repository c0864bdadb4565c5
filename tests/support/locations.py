"""Where the tests' data lies."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
EXAMPLE = ROOT / "docs" / "example"
# Inputs with known answers, some of them other people's. Tests that read them skip where they are absent.
CASES = ROOT.parent / "shared" / "cases"
