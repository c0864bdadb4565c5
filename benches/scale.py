#!/usr/bin/env python3
"""Measure boxscore against itself.

    scale.py growth SMALL LARGE    time and memory on two workloads from workloads.py
    scale.py threads FOLDER ...    two threads against one
    scale.py import                what `import boxscore` adds to NumPy's import
    scale.py command FOLDER        the whole `boxscore eval` command, over NumPy's import
    scale.py parquet FOLDER [--millions N] [--workload NAME] [--shuffled] [--workers N]

`parquet` writes that many million predictions into FOLDER, unless they are there, and runs the whole
command on them with --no-keep-boxes or, with --workers, on a Dask cluster of that many processes.
Each run is a fresh process, and medians are reported.
"""

import argparse
import compileall
import contextlib
import functools
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from workloads import SHAPES, generate, table_columns

# A LocalCluster changes the environment for its workers, and a timed process must not inherit that.
_ENVIRONMENT = dict(os.environ)
_FILES = """
import json, re, sys, time, warnings
from boxscore import evaluate
warnings.simplefilter("ignore")
resident = lambda key: int(re.findall(key + r":\\s+(\\d+)", open("/proc/self/status").read())[0]) / 1024
folder, threads = sys.argv[1], json.loads(sys.argv[2])
before, start = resident("VmRSS"), time.perf_counter()
evaluate(folder + "/truth.json", folder + "/predictions.json", threads=threads).metrics()
print(json.dumps([time.perf_counter() - start, resident("VmHWM") - before]))
"""
_IMPORT = """
import time, numpy
start = time.perf_counter()
import boxscore
imported = time.perf_counter()
boxscore.evaluate
print([imported - start, time.perf_counter() - imported])
"""
_COMMAND = """
import resource
from boxscore._cli import launch
assert launch() == 0
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
"""


def python(code: str, *arguments: object) -> list[str]:
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, text=True, env=_ENVIRONMENT).splitlines()


def medians(rounds: int, code: str, *contestants: tuple[object, ...]) -> list[list[float]]:
    """The contestants take turns."""
    runs = [[json.loads(python(code, *contestant)[-1]) for contestant in contestants] for _ in range(rounds)]
    return [
        [statistics.median(column) for column in zip(*figures, strict=True)]
        for figures in zip(*runs, strict=True)
    ]


def command_times(folder: Path, rounds: int) -> None:
    """From the start of each process to its end. The contestants take turns, after one round to warm up."""
    command = ["-m", "boxscore", "eval", folder / "truth.json", folder / "predictions.json"]

    def seconds(arguments: list[Any]) -> float:
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as out:
        contestants = {
            "import numpy": ["-c", "import numpy"],
            "eval": command,
            "eval --json": [*command, "--json"],
            "eval --out": [*command, "--out", out],
        }
        _, *runs = (list(map(seconds, contestants.values())) for _ in range(rounds + 1))
    times = list(map(statistics.median, zip(*runs, strict=True)))
    for name, taken in zip(contestants, times, strict=True):
        print(f"{name}: {taken:.3f} s, {taken / times[0]:.1f}x")


def blocks(millions: int, workload: str) -> Iterator[dict[str, Any]]:
    """Each side's table of a million predictions. Past a hundred, the boxes come again under new ids."""
    pyarrow = importlib.import_module("pyarrow")
    shape = SHAPES[workload]
    shape = shape._replace(images=1_000_000 // shape.detections_per_image)
    drawn = functools.cache(lambda seed: generate(shape, seed))
    for block in range(millions):
        sides = table_columns(drawn(block % 100), block * shape.images)
        yield {side: pyarrow.table(columns) for side, columns in sides.items()}


def write_parquet(folder: Path, millions: int, workload: str, shuffled: bool) -> None:
    """A row group for each block or, shuffled in memory, for each million rows of any image."""
    pyarrow, parquet = map(importlib.import_module, ("pyarrow", "pyarrow.parquet"))
    made: Iterable[dict[str, Any]] = blocks(millions, workload)
    if shuffled:
        held, random = list(made), np.random.default_rng(0)
        wholes = {side: pyarrow.concat_tables(tables[side] for tables in held) for side in held[0]}
        made = [{side: whole.take(random.permutation(len(whole))) for side, whole in wholes.items()}]
    with contextlib.ExitStack() as stack:
        files = {}
        for tables in made:
            for side, table in tables.items():
                if side not in files:
                    path = folder / f"{side}.parquet"
                    files[side] = stack.enter_context(parquet.ParquetWriter(path, table.schema))
                files[side].write_table(table)


def on_parquet(folder: Path, *options: str) -> None:
    start = time.perf_counter()
    printed, peak = python(
        _COMMAND, "eval", folder / "truth.parquet", folder / "predictions.parquet", "--json", *options
    )
    result = json.loads(printed)
    count = sum(row["predictions"] for row in result["per_class"])
    print(
        f"{count:,} predictions: {time.perf_counter() - start:.1f} s, {int(peak) / 1e9:.2f} GB at the peak, "
        f"mAP {result['metrics']['map']!r}"
    )


def on_cluster(folder: Path, workers: int) -> None:
    distributed = importlib.import_module("distributed")
    cluster = distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster) as client:
        on_parquet(folder, "--scheduler", cluster.scheduler_address)
        peaks = client.run(lambda: importlib.import_module("resource").getrusage(0).ru_maxrss * 1024 / 1e9)
    print("the workers' peaks:", ", ".join(f"{peak:.2f} GB" for peak in peaks.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=("growth", "threads", "import", "command", "parquet"))
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--millions", type=int, default=100)
    parser.add_argument("--workload", choices=SHAPES, default="coco")
    parser.add_argument("--shuffled", action="store_true")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    # pip compiles what it installs, but a clone may not have been.
    compileall.compile_dir(Path(importlib.util.find_spec("boxscore").origin).parent, quiet=1)

    if args.job == "growth":
        small, large = medians(args.rounds, _FILES, *((folder, "null") for folder in args.folders))
        print(f"{large[0] / small[0]:.1f}x the time, {large[1] / small[1]:.1f}x the memory")
    elif args.job == "threads":
        for folder in args.folders:
            one, two = medians(args.rounds, _FILES, (folder, 1), (folder, 2))
            print(f"{folder.name}: {one[0] / two[0]:.2f}x ({one[0]:.3f} s with one thread, {two[0]:.3f} s)")
    elif args.job == "import":
        ((package, rest),) = medians(args.rounds, _IMPORT, ())
        print(f"{package * 1000:.1f} ms, and {rest * 1000:.1f} ms more when evaluate is first used")
    elif args.job == "command":
        command_times(*args.folders, args.rounds)
    else:
        (folder,) = args.folders
        if not (folder / "predictions.parquet").exists():
            folder.mkdir(parents=True, exist_ok=True)
            write_parquet(folder, args.millions, args.workload, args.shuffled)
        if args.workers:
            on_cluster(folder, args.workers)
        else:
            on_parquet(folder, "--no-keep-boxes")


if __name__ == "__main__":
    main()
