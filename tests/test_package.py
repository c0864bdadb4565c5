"""The public surface, which is permanent, and what importing it loads."""

import subprocess
import sys

import boxscore


def test_every_public_name_resolves():
    assert [name for name in dir(boxscore) if name[0] != "_" and name not in ("compat", "dask")] == [
        name for name in sorted(boxscore.__all__) if name[0] != "_"
    ]
    for name in set(boxscore.__all__) - {"__version__"}:
        assert getattr(boxscore, name).__name__ == name


def test_scoring_loads_no_package_but_numpy():
    program = """
import sys, numpy
before = set(sys.modules)
import boxscore
image = {"boxes": [[0, 0, 9, 9]], "labels": [0]}
str(boxscore.evaluate([image], [{**image, "scores": [0.05]}], box_format="xywh"))
print(*{name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names - {"numpy"})
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["boxscore"]
