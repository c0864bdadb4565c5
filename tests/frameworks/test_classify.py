"""Class folders, saved text and `Results`, against Ultralytics' own dataset, predictor and validator."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from ultralytics import YOLO
from ultralytics.data.utils import check_cls_dataset
from ultralytics.engine.results import Results
from ultralytics.models.yolo.classify import ClassificationValidator

from boxscore import evaluate_classifier
from boxscore._reference.saved_rankings import file_stems

pytestmark = [
    pytest.mark.filterwarnings("ignore::boxscore.BoxscoreWarning"),
    pytest.mark.usefixtures("_in_a_new_folder"),
]

NAMES = ["10", "2", "Cicada", "ant", "café", "moth", "stag beetle", "wasp"]
BLANK = np.zeros((16, 16, 3), np.uint8)


def picture(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(BLANK).save(path)
    return str(Path(path).absolute())


def validated(chances):
    """YOLO's figures and its matrix, for a model that gives each picture these probabilities."""
    validator = ClassificationValidator(
        save_dir=Path("val"), args={"imgsz": 32, "workers": 0, "plots": False}
    )
    validator.data = check_cls_dataset(Path("data").absolute())
    validator.init_metrics(SimpleNamespace(names=validator.data["names"]))
    for path, label, *_ in validator.build_dataset(validator.data["val"]).samples:
        validator.update_metrics(chances[Path(path).name][None], {"cls": torch.tensor([label])})
    figures = list(validator.get_stats().values())
    validator.finalize_metrics()
    return figures, validator.confusion_matrix.matrix.T.tolist()


@pytest.mark.parametrize(("classes", "untrained"), [(2, 0), (3, 1), (5, 0), (8, 0), (7, 1)])
def test_saved_text_and_results_give_the_validators_figures(classes, untrained):
    random, names = np.random.default_rng(classes), dict(enumerate(NAMES[:classes]))
    chances, results = {}, []
    for name in names.values():
        picture(f"data/train/{name}/sample.png")
    for number in range(60):
        label = number % (classes + untrained)
        path = picture(f"data/valid/{NAMES[label]}/{'deep/' * (number % 3)}{number}.png")
        # Logits close together print alike, and whole ones tie.
        logits = random.normal(0, 2, classes).round() + 2 * (np.arange(classes) == label)
        logits += random.normal(0, 0.002, classes) * (number % 2)
        chances[f"{number}.png"] = torch.tensor(logits).float().softmax(0)
        results.append(Results(BLANK, path, names, probs=chances[f"{number}.png"]))
        results[-1].save_txt(f"run/labels/{number}.txt")
    figures, matrix = validated(chances)

    saved = evaluate_classifier("data", predicted="run")
    assert list(saved.to_dict()["printed_point"].values()) == pytest.approx(figures, abs=1e-6)
    if not untrained:
        for result in (saved, evaluate_classifier("data", scores=results)):
            metrics = result.metrics()
            assert [metrics["accuracy"], metrics["top5_accuracy"]] == pytest.approx(figures[:2], abs=1e-6)
            assert result.confusion().counts.tolist() == matrix


def test_predict_numbers_repeated_stems_as_the_twin_does():
    paths = [picture(f"data/class0/{name}") for name in ("a.jpg", "a.png", "b.png", "deep/a.png")]
    model = YOLO("yolo11n-cls.yaml")
    options = {"imgsz": 32, "save_txt": True, "project": Path("runs").absolute(), "name": "run"}
    results = model.predict("data/**/*.*", **options)
    saved = sorted(path.stem for path in Path("runs/run/labels").iterdir())
    assert saved == sorted(file_stems([Path(path).stem for path in paths])) == ["a", "a-2", "a-3", "b"]
    classes = {"class0": model.names[results[0].probs.top5[1]]}
    for predictions in ({"predicted": "runs/run"}, {"scores": results}):
        assert evaluate_classifier("data", classes=classes, **predictions).metrics()["accuracy"] == 0
    assert evaluate_classifier("data", classes=classes, predicted="runs/run").top_k_accuracy(2) == 1
