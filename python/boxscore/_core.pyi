from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict, final

import numpy as np
from numpy.typing import NDArray

from ._io.options import ReadOptions

__version__: str

_Floats: TypeAlias = NDArray[np.float64]

# Saved pictures and tables. src/render describes the arguments.

@final
class Picture:
    def __new__(cls, width: int, height: int, dpi: float) -> Picture: ...
    def cells(self, columns: Sequence[int], rows: Sequence[int], colours: bytes) -> None: ...
    def lines(
        self,
        points: NDArray[np.float32],
        thickness: float,
        colour: bytes,
        opacity: float,
        dashes: tuple[float, float] | None,
    ) -> None: ...
    def stamp(self, left: int, top: int, width: int, shares: bytes, colour: bytes) -> None: ...

def png_files(pictures: Sequence[Picture], threads: int | None) -> list[bytes]: ...
def csv_rows(columns: Sequence[NDArray[Any] | bytes | list[bytes]], count: int) -> bytes: ...

# Sweeps. The dicts' keys are the fields of the values in `_metrics` that they fill.

@final
class Sweep:
    positives: float
    confidence: _Floats
    tp: _Floats
    fp: _Floats
    def score_range(self) -> list[float] | None: ...
    def point(self, confidence: float, beta: float) -> dict[str, float]: ...
    def curve(self, beta: float) -> Curve: ...
    def columns(self) -> dict[str, _Floats]: ...
    def roc(self, negatives: float) -> _Roc: ...

@final
class Curve:
    def columns(self) -> dict[str, _Floats]: ...
    def best(
        self,
        *,
        min_precision: float | None = None,
        min_recall: float | None = None,
        max_fp: float | None = None,
    ) -> _Chosen: ...

class _Chosen(TypedDict):
    confidence: float
    reached: bool

class _Roc(TypedDict):
    confidence: _Floats
    fpr: _Floats
    tpr: _Floats
    auc: float

class _Calibration(TypedDict):
    predictions: _Floats
    confidence: _Floats
    precision: _Floats
    ece: float

class _ConfusionRates(TypedDict):
    accuracy: float
    per_class: dict[str, _Floats]

def default_threads() -> int: ...
def begin_progress(stage: str, total: int) -> None: ...
def advance_progress(count: int) -> None: ...
def current_progress() -> tuple[str, int, int]: ...
def confusion_rates(cells: NDArray[np.int64] | _Floats) -> _ConfusionRates: ...
def confusion_shares(cells: NDArray[np.int64] | _Floats, by_truth: bool, out: _Floats) -> None: ...
def calibration(sweeps: Sequence[Sweep], bins: int, least: float) -> _Calibration: ...
def thin_curve(x: _Floats, y: _Floats, strips: int) -> NDArray[np.intp]: ...
def improbable_score(sweeps: Sequence[Sweep]) -> float | None: ...
def mean_point(sweeps: Sequence[Sweep], confidences: Sequence[float], beta: float) -> dict[str, float]: ...
def mean_curve(sweeps: Sequence[Sweep], beta: float, threads: int | None) -> Curve: ...

# Reading. `name` is what messages call the input.

_Id: TypeAlias = int | str

COCO80_IDS: list[int]
COCO_SIGMAS: list[float]
IMAGE_EXTENSIONS: list[str]
SIGMA_RANGE: list[float]
SPLIT_SPELLINGS: list[list[str]]

@final
class Dataset:
    geometry: str
    scored_as: str | None
    beside_boxes: list[str]
    keypoint_shape: tuple[int, int] | None
    is_stored: bool
    version: int
    def may_hold(self, geometry: str) -> bool: ...

def read_arrays(
    name: str,
    mappings: Sequence[object],
    options: ReadOptions,
    contents: object | None,
    *,
    flat: bool,
    federated: bool,
    convert: Callable[[int, str, int | None], object],
) -> Dataset: ...
def read_coco(name: str, data: object, options: ReadOptions, *, ids_only: bool = False) -> Dataset: ...
def read_files(
    name: str,
    found: object,
    options: ReadOptions,
    *,
    format: str,
    class_names: Callable[[], list[str]],
    warnings: Sequence[tuple[str, tuple[int, str]]],
) -> Dataset: ...
def read_table(name: str, table: object, options: ReadOptions) -> Dataset: ...

@final
class Survey:
    def __new__(cls, bytes: bytes) -> Survey: ...
    @staticmethod
    def of(name: str, rows: object, options: ReadOptions, with_images: bool) -> Survey: ...
    @staticmethod
    def with_rows(name: str, rows: object, options: ReadOptions) -> tuple[Survey, Dataset]: ...
    @staticmethod
    def merged(parts: Sequence[Survey]) -> Survey: ...
    def check(self, name: str, options: ReadOptions) -> None: ...
    def for_shards(self) -> Survey: ...
    @property
    def rows(self) -> int: ...
    @property
    def has_boxes(self) -> bool: ...
    @property
    def has_names(self) -> bool: ...

class ShardPlan:
    def __new__(cls, bytes: bytes) -> ShardPlan: ...
    @staticmethod
    def of(surveys: Sequence[Survey], outline: Dataset, rows: float) -> ShardPlan: ...
    @staticmethod
    def at(cuts: Sequence[int]) -> ShardPlan: ...
    def group(
        self, side: str, images: Sequence[tuple[object, int]]
    ) -> tuple[NDArray[np.uint32] | None, list[tuple[int, int]]]: ...
    def match(self, shard: int, ledger: Ledger, sides: Sequence[Dataset]) -> ShardFindings: ...

class ShardFindings:
    def __new__(cls, bytes: bytes) -> ShardFindings: ...
    @property
    def predictions(self) -> int: ...

def conclude_shards(
    ledger: Ledger, shards: Sequence[ShardFindings], sides: Sequence[Dataset], surveys: Sequence[Survey]
) -> None: ...
def is_read_alike(
    ledger: Ledger, truth: Dataset, surveys: Sequence[Survey], predictions: Sequence[Dataset]
) -> bool: ...
def pack_ledger(ledger: Ledger) -> NDArray[np.uint8]: ...
def unpack_ledger(packed: NDArray[np.uint8]) -> Ledger: ...
def checksum(columns: Sequence[object], start: int) -> int: ...

class _TableLayout(TypedDict):
    used: list[int]
    image: int
    describes_images: bool
    labelled: bool
    box_format: str
    geometry: str
    has_angles: bool
    corners: int | None

def names_a_box(titles: Sequence[str]) -> bool: ...
def table_layout(name: str, titles: Sequence[str], options: ReadOptions) -> _TableLayout: ...
def read_class_rows(path: str) -> list[list[str]]: ...
def read_image_sizes(path: str) -> list[tuple[_Id, list[float]]]: ...
def read_text(path: str, limit: int | None) -> str: ...
def class_label(text: str, *, padded: bool = False) -> _Id: ...

# Evaluation. A threshold is a position among the protocol's IoU thresholds.

MAX_AREA_RANGES: int
MAX_CAP: int
MAX_CLASSES: int
MAX_THRESHOLDS: int

class Rules(TypedDict):
    geometry: str
    sigmas: Sequence[float]
    probiou: bool
    exclusive_masks: bool
    restored_outlines: bool
    yolo_oks: bool
    arithmetic: str
    inclusive_pixels: bool
    iou_thresholds: Sequence[float]
    strict_thresholds: bool
    rule: str
    equal_iou: str
    ignore: Sequence[str]
    marks: str
    counts_difficult: bool
    federated: bool
    area_ranges: Sequence[tuple[float, float]]
    max_detections: int | None
    cap_per_image: bool
    integration: str
    multiplied_recalls: bool
    default_protocol: bool

@final
class Ledger:
    @staticmethod
    def empty(
        rules: Rules, classes: Sequence[tuple[_Id, str]], drop_invalid: bool, partial: bool
    ) -> Ledger: ...
    sources: list[str]
    files: list[str]
    messages: list[str]
    geometry: str
    sigmas: list[float]
    batches: int
    updates: int
    is_spilled: bool
    has_truth: bool
    has_predictions: bool
    has_boxes: bool
    def copy(self, threads: int | None = None) -> Ledger: ...
    def set_share(self, share: int | None) -> None: ...
    def undo(self, updates: int) -> None: ...
    def update(self, truth: Dataset, predictions: Dataset, threads: int | None, keep_boxes: bool) -> None: ...
    def merge(self, others: Sequence[Ledger], padded: bool, threads: int | None = None) -> None: ...

def dump_evaluator(settings: str, ledgers: Sequence[Ledger]) -> bytes: ...
def save_evaluator(settings: str, ledgers: Sequence[Ledger], changes: dict[str, str], path: Path) -> None: ...
def split_ledger(ledger: Ledger, bytes: int) -> list[Ledger]: ...
def saved_settings(saved: bytes | str) -> str | None: ...
def load_evaluator(saved: bytes | str, share: int | None) -> tuple[str, list[Ledger]]: ...

class RowStore:
    def __new__(cls, budget: int) -> RowStore: ...
    def close(self) -> None: ...

def update_sorted(
    ledger: Ledger, truth: object, predictions: object, threads: int | None
) -> Dataset | None: ...
def update_stored(ledger: Ledger, truth: Dataset, predictions: Dataset, threads: int | None) -> None: ...

class SummaryOptions(TypedDict):
    main: int
    map50: int | None
    lower_caps: Sequence[int]
    fitness_map50: float | None
    smooth: bool
    partition_size: int

class ClassColumns(TypedDict):
    label: list[_Id]
    name: list[str]
    frequency: list[str | None]
    truths: list[int]
    predictions: list[int]
    ap: list[float]
    ar: list[float]

@final
class Table:
    def column(self, area: int, threshold: int) -> list[float]: ...
    def mean(self, area: int, threshold: int | None, classes: Sequence[int] | None) -> float: ...

class _PrintedFigures(TypedDict):
    confidence: float
    precision: float
    recall: float
    f1: float
    fitness: float
    classes: list[list[float]]

@final
class Summary:
    @staticmethod
    def of(ledger: Ledger, options: SummaryOptions, threads: int | None) -> Summary: ...
    images: int
    sized: bool
    is_ranked: bool
    def require_ledger(self, question: str) -> None: ...
    def classes(self) -> ClassColumns: ...
    def table(self, figure: str, cap: int | None, areas: int, thresholds: int) -> Table: ...
    def per_image(self, false_alarms: NDArray[np.int64]) -> _Floats: ...
    def printed_point(self) -> _PrintedFigures | None: ...
    def pr_lines(self, threshold: int) -> list[_Floats]: ...

def mean(values: _Floats, weights: _Floats | None = None) -> float: ...

# Counting. A `threshold` is a position among the protocol's, and the bytes are opaque.

class Best(TypedDict):
    confidence: float
    reached: bool
    sweeps: list[Sweep]
    score_range: list[float] | None

@final
class Counter:
    def __new__(
        cls,
        summary: Summary,
        ask: Callable[[bytes], Iterable[bytes]] | None,
        cells: int,
        listed: int,
        whole: int,
    ) -> Counter: ...
    def sweeps(self, threshold: int) -> list[Sweep]: ...
    def sweeps_at(self, threshold: int, confidences: Sequence[float]) -> list[Sweep]: ...
    def best(
        self,
        threshold: int,
        classes: Sequence[int | None],
        beta: float,
        *,
        min_precision: float | None = None,
        min_recall: float | None = None,
        max_fp: float | None = None,
    ) -> list[Best]: ...
    def thinned(self, threshold: int, stops: Sequence[float], points: int) -> tuple[list[Sweep], Curve]: ...
    def image_sweeps(
        self, stops: Sequence[float], points: int | None
    ) -> list[tuple[Sweep, float, float | None]]: ...
    def improbable_ends(self, threshold: int) -> list[Sweep] | None: ...
    def calibration(
        self, threshold: int, index: int | None, in_order: bool, bins: int, least: float
    ) -> _Calibration: ...

def answer(ledger: Ledger, question: bytes) -> bytes: ...
def add_answers(answers: Iterable[bytes]) -> bytes: ...

# Ranking in partitions, on a cluster. The bytes are opaque.

def sample_shard(size: int, ledger: Ledger) -> bytes: ...
def merge_samples(samples: Sequence[bytes]) -> bytes: ...

@final
class PartitionPlan:
    @staticmethod
    def of(rules: Rules, options: SummaryOptions, sample: bytes, tasks: int) -> PartitionPlan: ...
    partitions: int
    def deal(self, ledger: Ledger) -> list[bytes]: ...
    def rank(self, partition: int, parts: Sequence[bytes]) -> tuple[bytes, bytes | None]: ...
    def piece(self, above: bytes, stretch: bytes) -> bytes: ...

@final
class Reducer:
    def __new__(cls, plan: PartitionPlan) -> Reducer: ...
    def add_ranked(self, ranked: bytes) -> bytes | None: ...
    def add_piece(self, piece: bytes) -> None: ...
    def finish(self) -> Summary: ...

# The pycocotools layer. Dicts have the keys and shapes of pycocotools' `evalImgs` and `eval`.

_Bools: TypeAlias = NDArray[np.bool_]

_Record: TypeAlias = dict[str, Any]

@final
class CocoCell:
    def fields(self, area: int, zeros: Any) -> _Record: ...
    def __new__(cls, packed: bytes, ids: Sequence[Any]) -> CocoCell: ...

@final
class OpaqueEntry:
    def __new__(cls, cell: CocoCell, area: int) -> OpaqueEntry: ...

@final
class CocoScenes:
    def entries(
        self,
        kind: type[_Record],
        images: list[Any],
        categories: list[Any],
        ranges: list[Any],
        cap: Any,
        thresholds: list[float],
        truth_ids: Any,
        result_ids: Any,
    ) -> list[_Record | None]: ...

@final
class CocoOutline:
    def __new__(cls, dataset: Dataset) -> CocoOutline: ...
    images: list[_Id]
    lists_images: bool
    classes: list[_Id] | None
    warnings: list[str]
    zero_id: int | None

def coco_pairs(entries: list[Any]) -> dict[str, float]: ...
def coco_match(
    rules: Rules,
    truth: Dataset,
    predictions: Dataset,
    *,
    images: Sequence[_Id],
    classes: Sequence[_Id],
    areas: _Floats | None,
    **selection: object,
) -> dict[Literal["ledger", "mask_size", "scenes"], Any]: ...
def coco_best(results: Sequence[_Record], cap: float | None) -> list[_Record]: ...
def coco_box_ious(
    truths: Sequence[_Record], results: Sequence[_Record], cap: float | None
) -> _Floats | None: ...
def coco_entry(
    kind: type[_Record],
    head: tuple[Any, Any, Any, Any],
    truths: Sequence[_Record],
    results: Sequence[_Record],
    thresholds: int,
    compared: tuple[_Floats, _Floats] | None,
    unfinished: Any,
    measures: tuple[Any, Any],
) -> _Record: ...
def coco_tables(
    ledger: Ledger, *, iou_thresholds: Sequence[float], recalls: Sequence[float], caps: list[int]
) -> dict[str, _Floats]: ...
def coco_tables_of_entries(
    entries: list[Any],
    kind: type[_Record],
    starts: list[int],
    images: list[int],
    shape: tuple[int, int, int],
    recalls: list[float],
    caps: list[int],
) -> dict[str, _Floats]: ...

class _ListMeasures(TypedDict):
    boxes: _Floats
    areas: _Floats
    # For results that have boxes, a bit for each coordinate that is an integer.
    integers: NDArray[np.uint8]

class _ListSurvey(TypedDict):
    records: NDArray[np.object_]
    labels: NDArray[np.object_]
    # A run is consecutive records of one image. `starts` has where each begins, and where the last ends.
    images: NDArray[np.object_]
    starts: NDArray[np.intp]
    # None if a shape is not made of Python's own lists and numbers.
    measures: _ListMeasures | None
    # Whether no record has a key that `loadRes` writes, and whether all have a segmentation.
    untouched: bool
    masked: bool

class _ReadResults(TypedDict):
    dataset: Dataset
    # None if each is its box's.
    areas: _Floats | None

def survey_results(list: list[Any], shape: str, written: list[str]) -> _ListSurvey | None: ...
def complete_boxes(
    records: NDArray[np.object_],
    boxes: _Floats,
    integers: NDArray[np.uint8],
    replace: bool,
    crowd_flags: bool,
    polygons: bool,
) -> None: ...
def read_surveyed(
    survey: _ListSurvey, runs: NDArray[np.intp], unwritten: _Floats | None, options: ReadOptions
) -> _ReadResults | None: ...
def shares_records(records: NDArray[np.object_], others: list[Any]) -> bool: ...
def parse_json(text: bytes) -> Any: ...
def deep_copy(value: Any, memo: dict[int, Any]) -> Any: ...
def select_records(
    by_image: Any, by_id: Any, images: list[Any], labels: set[Any] | None
) -> tuple[list[Any], list[Any], bool]: ...
def json_columns(
    text: bytes, *, ids: Sequence[str], numbers: Sequence[str] = (), list: str | None = None
) -> dict[str, NDArray[Any]] | None: ...
def lvis_lists(truth: Dataset) -> dict[_Id, tuple[list[_Id], list[_Id]]]: ...
def lvis_frequencies(truth: Dataset) -> dict[_Id, str]: ...
def json_span(text: bytes, key: str) -> tuple[int, int] | None: ...

# Analysis. The fields are described in src/analysis and src/ranking/resample.rs.

INTERVAL_LEVEL: float
VERDICTS: list[str]

_Counts: TypeAlias = NDArray[np.int64]
_Numbers: TypeAlias = NDArray[np.int32]

class MatchColumns(TypedDict):
    image: NDArray[np.uint32]
    verdict: NDArray[np.uint8]
    label: _Numbers
    position: _Numbers
    score: _Floats
    corners: _Floats
    iou: _Floats
    partner_label: _Numbers
    partner_position: _Numbers
    partner_score: _Floats
    partner_corners: _Floats
    cell_true: _Numbers
    cell_predicted: _Numbers

class ShapeLines(TypedDict):
    line_counts: _Counts
    point_counts: _Counts
    points: _Floats

class _ConfusionAtStops(TypedDict):
    changes: dict[Literal["cell_true", "cell_predicted", "stop", "count"], _Counts]
    examples: MatchColumns
    first: _Numbers
    end: _Numbers
    place: _Numbers

class ErrorCost(TypedDict):
    kind: str
    count: int
    cost: float
    per_class: _Floats

class _KeypointErrors(TypedDict):
    truths: int
    hits: int
    poorly_placed: int
    points: dict[str, Any]

class ImagePool(TypedDict):
    size: int
    places: Sequence[int]

class Draws(TypedDict):
    resamples: int
    seed: int
    pool: ImagePool

class ResampledMetric(TypedDict):
    kind: str
    threshold: int | None
    cap: int | None
    classes: list[bool] | None
    per_class: bool

Resampled: TypeAlias = dict[Literal["mean", "per_class"], _Floats]

def list_matches(summary: Summary, confidence: float, iou: float, rule: str) -> MatchColumns: ...
def confusion(summary: Summary, confidence: float, iou: float, rule: str) -> _Counts: ...
def roc_sweeps(summary: Summary, iou: float) -> ClassSweeps: ...
def worst_images(
    images: NDArray[np.uint32], verdicts: NDArray[np.uint8], count: int
) -> dict[str, _Counts]: ...
def confusion_at_stops(
    summary: Summary, stops: list[float], iou: float, per_cell: int
) -> _ConfusionAtStops: ...
def shape_lines(summary: Summary, images: _Counts, positions: _Numbers, scores: _Floats) -> ShapeLines: ...
def error_costs(summary: Summary, iou: float, ap: list[float]) -> list[ErrorCost]: ...
def keypoint_errors(
    summary: Summary, confidence: float, iou: float, label: int | None
) -> _KeypointErrors: ...
def list_images(summary: Summary) -> dict[str, list[Any]]: ...
def subset(summary: Summary, image_ids: Sequence[_Id]) -> Ledger: ...
def pool_images(a: Summary, b: Summary) -> list[ImagePool]: ...
def changed_images(
    a: Summary, b: Summary, threshold: int, confidences: list[list[float]], count: int
) -> dict[str, Any]: ...
def resample_metrics(
    summary: Summary, draws: Draws, area: int, metrics: list[ResampledMetric]
) -> list[Resampled]: ...
def resample_rates(
    summary: Summary, draws: Draws, threshold: int, confidences: list[float], only: int | None
) -> dict[str, _Floats]: ...
def interval(
    estimate: tuple[float, _Floats], baseline: tuple[float, _Floats] | None = None
) -> dict[str, float]: ...

# Warnings. A finding has a "kind", and the facts that src/bindings/warnings.rs gives that kind.

Finding: TypeAlias = dict[str, Any]
_OtherSplits: TypeAlias = Callable[[str, int], Iterable[tuple[str, Dataset]]]

def check_input(summary: Summary) -> list[Finding]: ...
def diagnose_low_score(summary: Summary, map75: int | None, other_splits: _OtherSplits) -> Finding | None: ...
def better_split(
    ledger: Ledger,
    truth: Dataset,
    predictions: Dataset,
    iou: float,
    other_splits: _OtherSplits,
    threads: int | None,
) -> Finding | None: ...

# The engine's steps on plain arrays.

def box_iou(a: _Floats, b: _Floats, box_format: str, out: _Floats) -> None: ...
def rotated_iou(a: _Floats, b: _Floats, probiou: bool, out: _Floats) -> None: ...
def rotated_corners(boxes: _Floats, angle: str) -> _Floats: ...
def match_iou(iou: _Floats, scores: _Floats, thresholds: Sequence[float], rule: str) -> NDArray[np.int64]: ...
def sweep_hits(hits: _Flags, scores: NDArray[Any], positives: int) -> Sweep: ...
def average_precision(hits: _Flags, scores: NDArray[Any], positives: int, method: str) -> float: ...

# Masks and keypoints on their own. A size is height and width; matrices are [prediction, truth].

_Size: TypeAlias = tuple[int, int]
_Masks: TypeAlias = Sequence[tuple[_Size, bytes]]
ShapeColumn: TypeAlias = _Floats | _Masks

class _MaskMeasures(TypedDict):
    areas: NDArray[np.uint32]
    boxes: _Floats

def encode_masks(
    pixels: NDArray[Any], size: _Size, *, source: str, by_column: bool, unchecked: bool, threads: int | None
) -> list[bytes]: ...
def encode_letterboxed(masks: NDArray[np.uint8], size: _Size, threads: int | None) -> list[bytes]: ...
def encode_columns(pixels: NDArray[np.uint8]) -> bytes: ...
def mask_area(size: _Size, text: bytes) -> int: ...
def encode_runs(runs: _Floats | list[float], size: _Size) -> bytes: ...
def encode_polygon(coordinates: _Floats | list[float], size: _Size) -> bytes: ...
def decode_masks(masks: _Masks, out: NDArray[np.uint8]) -> None: ...
def measure_masks(masks: _Masks) -> _MaskMeasures: ...
def merge_masks(masks: _Masks, size: _Size, intersect: bool) -> bytes: ...
def mask_boundary(text: bytes, size: tuple[int, int], ratio: float, opencv: bool) -> bytes: ...
def mask_iou(predictions: _Masks, truths: _Masks, crowds: Sequence[bool]) -> _Floats: ...
def crowd_box_iou(predictions: _Floats, truths: _Floats, crowds: Sequence[bool]) -> _Floats: ...
def keypoint_oks(
    predictions: _Floats, truths: _Floats, boxes: _Floats, areas: _Floats, sigmas: Sequence[float] | _Floats
) -> _Floats: ...

# YOLO's functions. A call's matrices and scores share one float width. `truths` and `predictions` are labels.

_Reals: TypeAlias = NDArray[np.float32] | _Floats

@final
class YoloCurves:
    best: int
    ap: _Floats
    precision: _Floats
    recall: _Floats
    f1: _Floats
    envelope: _Floats
    lines: list[_Floats]

def yolo_iou(a: _Reals, b: _Reals, epsilon: float, out: _Reals) -> None: ...
def yolo_mask_iou(first: _Reals, second: _Reals, epsilon: float) -> NDArray[np.float32] | None: ...
def yolo_oks(
    truths: _Reals,
    predictions: _Reals,
    areas: _Reals,
    sigmas: _Reals,
    epsilon: float,
    library: Callable[..., Any],
) -> NDArray[np.float32]: ...
def yolo_probiou(
    first: _Reals, second: _Reals, epsilon: float, library: Callable[..., Any]
) -> NDArray[np.float32]: ...
def yolo_hits(
    iou: _Reals, *, truths: _Floats, predictions: _Floats, thresholds: list[float], rule: str, equal_iou: str
) -> _Bools: ...
def yolo_confusion(
    iou: _Reals,
    *,
    truths: _Floats,
    predictions: _Floats,
    scores: _Reals,
    confidence: float,
    threshold: float,
    classes: int,
    rule: str,
) -> dict[Literal["predicted", "truth"], NDArray[np.uintp]]: ...
def yolo_ap(
    *, recall: _Floats, precision: _Floats, method: str
) -> dict[Literal["ap", "precision", "recall"], Any]: ...
def yolo_curves(
    hits: _Flags,
    *,
    scores: _Reals,
    labels: _Reals,
    order: NDArray[np.intp] | None,
    classes: list[float],
    truths: list[int],
    method: str,
) -> YoloCurves: ...

# Ultralytics' validator. `given` is an array of IoUs, or the two sides' boxes. The rest are tensors.

@final
class ValidatorSteps:
    def __new__(cls, rule: str, equal_iou: str) -> ValidatorSteps: ...
    def hits(self, given: Any, true_classes: Any, classes: Any, thresholds: Any) -> _Bools: ...
    def mask_hits(
        self, masks: tuple[Any, Any], true_classes: Any, classes: Any, thresholds: Any
    ) -> _Bools: ...
    def count(
        self,
        counts: _Floats,
        given: Any,
        true_classes: Any,
        classes: Any,
        scores: Any,
        limits: tuple[float, float],
    ) -> None: ...

# Classifiers. Matrices are [class, sample]. A `row` is one row of the scores, and None means all.

_Flags: TypeAlias = NDArray[np.uint8]
_Positions: TypeAlias = NDArray[np.uint32]

class ClassificationOutline(TypedDict):
    task: str
    size: int
    rows: int
    decided: bool
    most_points: int
    samples_to_draw: int

class _ScoreKind(TypedDict):
    low: float
    high: float
    needs_softmax: bool
    suits_default_threshold: bool

class DecisionCounts(TypedDict):
    per_class: dict[str, NDArray[Any]]
    averaged: _Bools
    right: float
    accuracy: float

class ClassAreas(TypedDict):
    per_row: dict[str, _Floats]
    means: dict[str, dict[str, float]]

class ClassSweeps(TypedDict):
    sweeps: list[Sweep]
    negatives: list[float]
    points: int

class _Overview(TypedDict):
    curve: Curve
    auc: float

class _ThinnedSweeps(TypedDict):
    sweeps: list[Sweep]
    negatives: list[float]
    heights: list[_Floats]
    means: list[Sweep]

class _ClassifierDiagnosis(TypedDict):
    without_negatives: list[int]
    one_hot: bool
    mixup: str | None
    moves: dict[int, int]

class _LabelColumn(TypedDict):
    texts: list[str]
    numbers: list[float | None]
    lines: list[int]
    rows: _Positions

class _SavedRankings(TypedDict):
    pictures: list[str]
    unused: list[str]
    names: list[str]
    truth: _Positions
    predicted: _Positions
    top_k: list[float]
    printed: dict[str, float]
    lacking: list[int]
    doubtful: list[int]

class _SampleTable(TypedDict):
    labels: list[_LabelColumn]
    scores: _Floats
    weights: _Floats | None

@final
class Scores:
    def __new__(
        cls,
        parts: tuple[NDArray[Any], ...],
        *,
        columns: Sequence[int],
        range: tuple[float, float],
        watched: bool,
    ) -> Scores: ...
    def sum_to_one(self) -> bool: ...
    def check_unchanged(self) -> None: ...

@final
class Classification:
    def __new__(
        cls,
        truth: _Positions | _Flags | BinCounts,
        *,
        classes: int,
        predicted: _Positions | _Flags | None = None,
        scores: Scores | None = None,
        weights: _Floats | None = None,
        positive: int | None = None,
        threshold: float | None = None,
    ) -> Classification: ...
    def outline(self) -> ClassificationOutline: ...
    def score_kind(self) -> _ScoreKind: ...
    def is_one_hot_multi_class(self) -> bool: ...
    def predicted_classes(self) -> _Positions: ...
    def scores_of(self, classes: _Positions) -> _Floats: ...
    def counts(self) -> DecisionCounts: ...
    def top_k_accuracy(self, k: int) -> float: ...
    def rates(self) -> dict[str, dict[str, float]]: ...
    def confusion(self, *, whole: bool = False) -> NDArray[Any]: ...
    def auc_variance(self, row: int, auc: float) -> float: ...
    def areas(self, *, row: int | None = None, pooled: bool = False, max_fpr: float = 1.0) -> ClassAreas: ...
    def one_vs_one(self, average: str) -> float: ...
    def auc_error_bound(self, row: int | None, average: str) -> float: ...
    def sweeps(self, *, row: int | None = None, pooled: bool = False) -> ClassSweeps: ...
    def overview(self, row: int | None, most: int) -> _Overview: ...
    def thinned(self, row: int | None, stops: Sequence[float], strips: float) -> _ThinnedSweeps: ...
    def top_score_sweep(self) -> Sweep: ...
    def diagnosis(self, drawn: Sequence[int]) -> _ClassifierDiagnosis: ...

@final
class BinCounts:
    def __new__(cls, limit: int, threshold: float, state: dict[str, Any]) -> BinCounts: ...
    @staticmethod
    def count(
        batch: Classification, *, held: BinCounts | None, limit: int, threshold: float, one_hot: bool
    ) -> BinCounts: ...
    def merged(self, other: BinCounts) -> BinCounts: ...
    def state(self) -> dict[str, Any]: ...

def one_hot_positions(flags: _Flags) -> _Positions | None: ...
def distinct_texts(texts: NDArray[np.uint32]) -> tuple[list[int], _Positions]: ...
def score_range(scores: NDArray[np.float32] | _Floats) -> tuple[float, float]: ...
def auc_interval(auc: float, *, variance: float, z: float) -> tuple[float, float]: ...
def binary_auc(hits: _Flags, scores: NDArray[np.float32] | _Floats) -> float: ...
def list_class_pictures(split: str, classes: Sequence[object]) -> list[str]: ...
def read_saved_rankings(split: str, classes: Sequence[object], predictions: str) -> _SavedRankings: ...
def read_classifier_table(
    path: str, *, truth: Sequence[str], predicted: Sequence[str], scores: Sequence[str], weights: str | None
) -> _SampleTable: ...

@final
class SampleColumns:
    def __new__(
        cls,
        name: str,
        titles: Sequence[str],
        files: Sequence[tuple[str, int]],
        wanted: tuple[Sequence[str], Sequence[str], Sequence[str], str | None],
    ) -> SampleColumns: ...
    @property
    def roles(self) -> list[tuple[str, int]]: ...
    def add(self, source: str, at: int, first_row: int, rows: int, column: object) -> _Floats | None: ...
    def finish(self) -> list[_LabelColumn]: ...

# The scikit-learn layer. Scores are [sample, column], and margins are true positives, truths and predictions.

_Columns: TypeAlias = tuple[_Floats, _Floats, _Floats]
_SparseRows: TypeAlias = tuple[NDArray[np.uintp], _Positions]

class _Agreement(TypedDict):
    balanced_accuracy: float
    matthews: float
    kappa: float
    truths: _Floats

def margins(decisions: Classification) -> _Columns: ...
def sparse_margins(
    truth: _SparseRows, predicted: _SparseRows, classes: int, weights: _Floats | None, by_sample: bool
) -> _Columns: ...
def class_rates(tp: _Floats, truths: _Floats, predictions: _Floats, beta: float) -> _Columns: ...
def jaccard(tp: _Floats, fp: _Floats, misses: _Floats) -> _Floats: ...
def agreement(
    decisions: Classification, classes: int, *, adjusted: bool = False, penalty: str = "flat"
) -> _Agreement: ...
def top_k_hits(truth: _Positions, scores: NDArray[np.float32] | _Floats, k: int) -> _Bools: ...
def sample_losses(
    truth: _Positions | _Flags,
    probabilities: NDArray[np.float32] | _Floats,
    *,
    half: bool,
    log: Callable[[NDArray[Any]], NDArray[Any]] | None,
) -> tuple[NDArray[Any], bool]: ...
