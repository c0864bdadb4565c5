"""Runs users' scripts in processes of their own."""

import os
import subprocess
import sys
import textwrap


def python(folder, script, *words, files=None):
    """Runs `python WORDS`, by default script.py, in `folder`. Packages in site/ count as installed."""
    for name, text in {"script.py": script, **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    path = os.pathsep.join(filter(None, [str(folder / "site"), os.environ.get("PYTHONPATH")]))
    return subprocess.run(
        [sys.executable, *(words or ["script.py"])],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
        check=False,
    )
