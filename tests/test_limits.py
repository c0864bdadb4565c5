"""Limits under a memory cap, interrupts, and failures that must leave nothing behind."""

import gzip
import math
import os
import pickle
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import boxscore
from box_files import coco_results, coco_truth, per_image, write
from box_scene import MAP, PREDICTIONS, TRUTHS
from boxscore._cli import main
from eval_runs import command, refusal

pytestmark = [
    pytest.mark.usefixtures("_in_a_new_folder"),
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory caps, signals and terminals"),
]
MIB = 1 << 20


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], text=True, timeout=120, check=False, **options)


def capped(code, megabytes):
    """What `code` prints in a process whose data may grow by only so much."""
    start = f"""
        import re, resource, warnings, numpy as np, boxscore
        warnings.simplefilter("ignore")
        held = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
        resource.setrlimit(resource.RLIMIT_DATA, (held + {megabytes} * 10**6,) * 2)
    """
    done = python(textwrap.dedent(start) + textwrap.dedent(code), capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def sparse(path, size):
    os.truncate(write(path, ""), size)


@pytest.mark.parametrize("step", ["held.update(*batch)", "held.merge(other)", "pickle.dumps(held)"])
def test_a_binned_matrix_that_does_not_fit_raises_memory_error(step):
    # Each matrix of 3,000 classes takes 72 MB, so there is room for two and not for a third.
    code = f"""
        import pickle
        batch = [0, 1], np.eye(2, 3000)
        held, other = (boxscore.ClassifierEvaluator(bins=4) for _ in range(2))
        held.update(*batch)
        other.update(*batch)
        try:
            {step}
        except MemoryError:
            print(held.compute().metrics()["accuracy"], held.compute().per_class()["truths"].sum())
    """
    assert capped(code, 190) == "1.0 2\n"


def test_input_past_a_limit_is_refused_under_a_memory_cap():
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    aliases = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(12))
    write("deep.json", '{"info": ' + "[" * 100_000)
    write("value.json.gz", gzip.compress(b'{"info": "') + gzip.compress(b"a" * MIB) * 4_000)
    write("bomb.json.gz", gzip.compress(b"[") + gzip.compress(b" " * MIB) * 200)
    write("deep.xml", "<annotation>" + "<a>" * 100_000)
    write("laughs.xml", f'<!DOCTYPE a [<!ENTITY e0 "ha">{laughs}]><annotation>&e12;</annotation>')
    write("outside.xml", '<!DOCTYPE a [<!ENTITY e SYSTEM "deep.xml">]><annotation>&e;</annotation>')
    write("line.txt", "0 " * MIB), write("line.csv", "0" * 6 * MIB)
    write("classes/a.txt", "".join(f"{label} .5 .5 .1 .1\n" for label in range(100_001)))
    write("deep.yaml", "val: " + "[" * 600)
    write("labels/a.txt", ""), write("aliases.yaml", f"val: images\na0: &a0 x\n{aliases}names: *a12")
    write("late.csv", "title\n" * 100 + "image,x1,y1,x2,y2\n")
    for path, size in [("large.txt", 65), ("many.txt", 1025), ("large.yaml", 5)]:
        sparse(path, size * MIB)
    sparse("large.csv", 2049 * MIB), sparse("zeros.json", 4096 * MIB)
    limits = {
        "deep.json": "limit of 200 deep",
        "value.json.gz": "limit of 64 MiB",
        "bomb.json.gz": "limit of 200 times its size",
        "zeros.json": "not valid JSON",
        "deep.xml": "limit of 200 deep",
        "laughs.xml": "never expanded",
        "outside.xml": "never expanded",
        "line.txt": "limit of 1 MiB",
        "large.txt": "limit of 64 MiB",
        "many.txt": "limit of 1024 MiB",
        "classes": "more than 100000 classes",
        "deep.yaml": "nested too deeply",
        "aliases.yaml": "give plain names",
        "large.yaml": "limit of 4 MiB",
        "line.csv": "limit of 4 MiB",
        "large.csv": "not UTF-8 text",
        "late.csv": "has no header",
    }
    code = f"""
        for path in {list(limits)}:
            try:
                print(boxscore.read_truth(path, columns="image,x,y,w,h" if path == "many.txt" else None))
            except boxscore.InputError as error:
                print(error)
    """
    for (path, limit), message in zip(limits.items(), capped(code, 150).splitlines(), strict=True):
        assert path in message
        assert limit in message


def test_a_classifiers_table_is_held_whole_and_so_has_a_limit(capsys):
    sparse("large.csv", 2049 * MIB)
    assert main(["classify", "large.csv", "--truth", "y", "--scores", "s"]) == 2
    assert "limit of 2 GiB" in capsys.readouterr().err


def test_a_class_id_of_a_billion_allocates_nothing_large():
    write("t/a.txt", "1000000000 .5 .5 .1 .1"), write("p/a.txt", "1000000000 .5 .5 .1 .1 .9")
    code = """
        for protocol in ("coco", "ultralytics"):
            found = boxscore.evaluate("t", "p", protocol=protocol).to_dict()
            print(round(found["metrics"]["map"], 3), found["confusion"]["counts"])
    """
    assert capped(code, 30) == "1.0 [[1, 0], [0, 0]]\n0.995 [[1, 0], [0, 0]]\n"


def test_one_uncapped_image_of_ten_thousand_boxes_a_side_needs_under_200_mb():
    code = """
        rng, labels = np.random.default_rng(0), np.zeros(10_000, int)
        boxes = np.hstack([rng.uniform(0, 300, (10_000, 2)), np.full((10_000, 2), 100)])
        truth = {"boxes": boxes, "labels": labels}
        for name in ("coco", "yolov5"):
            protocol = boxscore.Protocol.preset(name).replace(max_detections=None)
            found = truth | {"scores": rng.random(10_000)}
            result = boxscore.evaluate([truth], [found], box_format="xywh", protocol=protocol, threads=2)
            print(round(result.map, 3), result.confusion(confidence=0).counts[0, 0])
    """
    assert capped(code, 100) == "1.0 10000\n0.995 10000\n"


def test_an_interrupt_stops_matching_and_leaves_the_evaluator_unchanged():
    # Ten billion overlapping pairs take far longer than the time-out, so only an interrupt can end this.
    code = """
        import signal, numpy as np, boxscore
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        one = {"boxes": np.ones((10**5, 4)), "labels": np.zeros(10**5), "scores": np.ones(10**5)}
        protocol = boxscore.Protocol.preset("coco").replace(max_detections=None)
        evaluator = boxscore.Evaluator(box_format="xywh", protocol=protocol, threads=2)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
        try:
            evaluator.update([one] * 2, [one] * 2)
        except KeyboardInterrupt:
            print(len(evaluator.compute().per_class()["label"]))
    """
    assert python(textwrap.dedent(code), capture_output=True).stdout == "0\n"


def start(*arguments, **streams):
    return subprocess.Popen([sys.executable, "-m", "boxscore", *arguments], **streams)


def test_progress_shows_on_a_terminal_and_ctrl_c_ends_a_read_quietly():
    import pty

    os.mkfifo("t.json")
    screen, terminal = pty.openpty()
    with start("eval", "t.json", "p.json", stderr=terminal) as process, open("t.json", "wb", 0) as pipe:
        os.close(terminal)
        shown = os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
        # The file never ends, so the command can end only by the interrupt.
        with pytest.raises(BrokenPipeError):  # noqa: PT012
            while True:
                pipe.write(b" " * MIB)
        assert process.wait() == 130
    shown += os.read(screen, 100_000)
    os.close(screen)
    assert b"reading the truth" in shown
    assert shown.endswith(b"\r\x1b[K")
    assert b"Traceback" not in shown


def test_no_progress_shows_in_a_pipe(monkeypatch):
    monkeypatch.setattr("boxscore._cli.progress._DELAY", 0)
    status, _, errors = command(write("t.json", coco_truth()), write("p.json", coco_results()))
    assert (status, errors) == (0, "")


@pytest.mark.parametrize("arguments", [["eval", "t.json", "p.json"], ["eval", "--help"]])
def test_a_closed_pipe_is_quiet(arguments):
    write("t.json", coco_truth()), write("p.json", coco_results())
    reading, writing = os.pipe()
    os.close(reading)
    with start(*arguments, stdout=writing, stderr=subprocess.PIPE) as process:
        os.close(writing)
        assert process.stderr.read() == b""
    assert process.returncode in (0, 141)


def test_a_warning_that_cannot_be_shown_does_not_lose_the_result():
    reading, writing = os.pipe()
    os.close(reading)
    arguments = per_image("labels", TRUTHS), per_image("found", PREDICTIONS)
    with start("eval", *arguments, stdout=subprocess.PIPE, stderr=writing) as process:
        os.close(writing)
        assert b"4 truths" in process.stdout.read()
    assert process.returncode == 0


def test_a_failed_out_leaves_no_half_written_file():
    write("t.json", coco_truth()), write("p.json", coco_results()), write("out/result.json", "")
    code = """
        import resource, sys, matplotlib.font_manager
        from boxscore._cli import main
        sys.dont_write_bytecode = True  # The limit would leave truncated files in Python's cache.
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))
        sys.exit(main(["eval", "t.json", "p.json", "--out", "out"]))
    """
    done = python(textwrap.dedent(code), capture_output=True)
    assert done.returncode == 2
    assert done.stderr.endswith("cannot write 'out/report.html': File too large\n")
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {"result.json": ""}
    assert "cannot write into" in refusal("t.json", "p.json", "--out", "t.json")


@pytest.mark.parametrize(
    ("change", "again"), [({"score": math.nan}, set()), ({"image_id": 99}, set()), ({"score": 0.1}, {3})]
)
def test_a_failed_update_leaves_the_evaluator_unchanged(change, again):
    def part(ids):
        truth = coco_truth()
        truth["images"] = [image for image in truth["images"] if image["id"] in ids]
        truth["annotations"] = [record for record in truth["annotations"] if record["image_id"] in ids]
        return truth, [record for record in coco_results() if record["image_id"] in ids]

    evaluator = boxscore.Evaluator(box_format=None)
    evaluator.update(*part({3}))
    before = pickle.dumps(evaluator)
    truth, predictions = part({1, 2, 4} | again)
    predictions[-1] |= change
    with pytest.raises(boxscore.InputError):
        evaluator.update(truth, predictions)
    assert pickle.dumps(evaluator) == before
    evaluator.update(*part({1, 2, 4}))
    assert evaluator.compute().map == MAP
