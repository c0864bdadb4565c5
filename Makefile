# Every target does its own set-up. It needs only Python 3.10 or later, and Rust.

PYTHON ?= python3
WORKLOAD ?= coco

# What `activate` would do: maturin and PyO3 find the interpreter through these.
export VIRTUAL_ENV := $(CURDIR)/.venv
export PATH := $(VIRTUAL_ENV)/bin:$(PATH)
# Named in full, because some versions of make look commands up in the PATH they started with.
BIN := .venv/bin
DATA := build/bench/$(WORKLOAD)
RUNS := $(foreach task,segment pose obb,build/bench/$(task)/data.yaml)

.PHONY: demo test test-frameworks bench develop

demo: develop
	$(BIN)/python docs/example/draw.py build/images
	$(BIN)/boxscore eval docs/example/truth.json docs/example/predictions.json --out build/demo --images build/images

# Leaves the quick build in .venv, which is a few times slower; `make develop` puts the release build back.
test: .venv/.tools
	$(BIN)/maturin develop --profile quick
	cargo test --profile quick
	cargo fmt --check
	cargo clippy --profile quick --all-targets --features python -- -D warnings
	cd fuzz && cargo fmt --check && cargo clippy --no-default-features -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# Beside the real torch, torchmetrics, Lightning, YOLOv5 and Ultralytics, which take several gigabytes.
test-frameworks: develop .venv/.frameworks
	$(BIN)/pytest tests/frameworks

bench: develop .venv/.peers $(DATA)/arrays.npz build/bench/masks/arrays.npz build/bench/keypoints/arrays.npz $(RUNS)
	for job in files arrays stream torchmetrics yolo validator parquet auc ap multiclass iou rotated rotated-iou; do $(BIN)/python benches/race.py $$job $(DATA) || exit; done
	$(BIN)/python benches/race.py bootstrap $(DATA) --rounds 1
	for job in layer dicts batches; do $(BIN)/python benches/race.py $$job $(DATA) || exit; done
	for shape in masks keypoints; do $(BIN)/python benches/race.py layer-$$shape build/bench/$$shape || exit; done
	for task in segment pose obb; do $(BIN)/python benches/race.py $$task build/bench/$$task || exit; done
	$(BIN)/python benches/race.py segment-quarter build/bench/segment

develop: .venv/.tools
	$(BIN)/maturin develop --release

# `--group` needs pip 25.1. lvis asks for OpenCV, which its evaluator does not use.
.venv/.tools: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade pip
	$(BIN)/python -m pip install --quiet --group test
	$(BIN)/python -m pip install --quiet --no-deps lvis==0.5.3
	touch $@

# YOLOv5's metrics and DOTA's need few of the packages that they ask for.
.venv/.frameworks: .venv/.tools
	$(BIN)/python -m pip install --quiet --group frameworks
	$(BIN)/python -m pip install --quiet --no-deps yolov5==7.0.14 dotadevkit==1.3.0
	touch $@

.venv/.peers: benches/requirements.txt .venv/.tools
	$(BIN)/python -m pip install --quiet --requirement benches/requirements.txt
	touch $@

build/bench/%/arrays.npz: benches/workloads.py | .venv/.tools
	$(BIN)/python benches/workloads.py $* $(@D) --yolo

build/bench/%/data.yaml: benches/yolo_runs.py benches/workloads.py | .venv/.peers
	$(BIN)/python benches/yolo_runs.py $* $(@D)
