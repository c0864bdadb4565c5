"""boxscore's own interface takes torch's tensors as they come."""

import numpy as np
import pytest
import torch

import boxscore
from boxscore.compat import sklearn

pytestmark = pytest.mark.filterwarnings("ignore::boxscore.BoxscoreWarning")

FORMS = {
    "half": lambda values: values.half(),
    "bfloat16": lambda values: values.bfloat16(),
    "double": lambda values: values.double(),
    "with gradients": lambda values: values.requires_grad_() * 1,
    "parameter": torch.nn.Parameter,
    "non-contiguous": lambda values: torch.stack([values, values], dim=-1)[..., 0],
}
if torch.cuda.is_available():
    FORMS["cuda"] = lambda values: values.cuda().half()
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def as_arrays(entries):
    return [{key: np.array(values.tolist()) for key, values in entry.items()} for entry in entries]


@each_form
def test_detections(form):
    torch.manual_seed(0)
    truth, found = [], []
    for number, count in enumerate([5, 0, 1, 8]):
        boxes, labels = torch.rand(count, 4) * 100 + 20, torch.randint(3, (count,))
        crowds = torch.rand(count) < 0.2
        truth.append(
            {"boxes": form(boxes), "labels": labels, "iscrowd": crowds, "image_id": torch.tensor(number)}
        )
        near = boxes.detach().repeat(2, 1) + torch.rand(2 * count, 4) * 15
        found.append(
            {"boxes": form(near), "labels": labels.repeat(2).int(), "scores": form(torch.rand(2 * count))}
        )
    expected = boxscore.evaluate(as_arrays(truth), as_arrays(found), box_format="xywh")
    assert 0 < expected.map < 1
    assert boxscore.evaluate(truth, found, box_format="xywh").to_dict() == expected.to_dict()

    evaluator = boxscore.Evaluator(box_format="xywh")
    for start in (2, 0):
        evaluator.update(
            truth[start : start + 2], found[start : start + 2], image_ids=torch.arange(2) + start
        )
    # The evaluator keeps no view of what it was given.
    found[0]["scores"].detach().zero_()
    np.testing.assert_equal(evaluator.compute().metrics(), expected.metrics())


@each_form
@pytest.mark.parametrize(("geometry", "key"), [("mask", "masks"), ("keypoints", "keypoints")])
def test_shapes(form, geometry, key):
    torch.manual_seed(0)
    if geometry == "mask":
        true = (torch.rand(6, 1, 20, 30) < 0.5).float()
        near = true * (torch.rand(true.shape) < torch.rand(6, 1, 1, 1) + 0.3)
    else:
        true = torch.rand(6, 17, 3) * 90 + 1
        near = true + torch.randn(true.shape) * 4
    labels = torch.arange(6) % 2
    truth = [{key: form(true), "labels": labels, "area": form(torch.full((6,), 3000.0))}]
    found = [{key: form(near), "labels": labels, "scores": form(torch.rand(6))}]
    protocol = boxscore.Protocol.preset("coco").replace(geometry=geometry)
    expected = boxscore.evaluate(as_arrays(truth), as_arrays(found), protocol=protocol, box_format="xywh")
    assert 0 < expected.map < 1
    evaluator = boxscore.Evaluator(protocol=protocol, box_format="xywh")
    evaluator.update(truth, found)
    np.testing.assert_equal(evaluator.compute().metrics(), expected.metrics())


@each_form
def test_classifiers(form):
    torch.manual_seed(0)
    truth, scores, weights = torch.arange(60) % 3, form(torch.rand(60, 3).softmax(1)), form(torch.rand(60))
    expected = boxscore.evaluate_classifier(truth.tolist(), scores=scores.tolist(), weights=weights.tolist())
    assert boxscore.evaluate_classifier(truth, scores=scores, weights=weights).to_dict() == expected.to_dict()
    for score in (sklearn.roc_auc_score, sklearn.average_precision_score):
        assert score(truth == 1, scores[:, 1]) == score((truth == 1).tolist(), scores[:, 1].tolist())
    # scikit-learn scores a tensor of any width as float64, as it does a list.
    for score in (sklearn.log_loss, sklearn.brier_score_loss, sklearn.top_k_accuracy_score):
        assert score(truth, scores) == score(truth.tolist(), scores.tolist())
    assert (
        sklearn.accuracy_score(truth, scores.argmax(1)) == (scores.argmax(1).cpu() == truth).double().mean()
    )


@pytest.mark.parametrize("given", ["xyxy", "xywh", "cxcywh"])
def test_a_tensor_that_states_its_box_format_is_believed(given):
    from torchvision.tv_tensors import BoundingBoxes

    true = BoundingBoxes([[30, 40, 20, 20]], format="CXCYWH", canvas_size=(100, 100))
    found = BoundingBoxes([[20, 30, 40, 50]], format="XYXY", canvas_size=(100, 100))
    result = boxscore.evaluate(
        [{"boxes": true, "labels": [0]}], [{"boxes": found, "labels": [0], "scores": [0.9]}], box_format=given
    )
    assert result.map == pytest.approx(1)
    assert boxscore.box_iou(true, true + 0, box_format="cxcywh")[0, 0] == 1
