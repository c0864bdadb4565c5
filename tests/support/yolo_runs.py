"""A validation loop over YOLO's functions, whoever provides them.

An image is `(truth boxes, truth classes, boxes, confidences, classes)`, with boxes by falling confidence.
"""

import numpy as np

IOUV = np.float32([0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95])


def images_of(scene):
    """A scene's images in id order, which is how the engine ranks equal scores."""
    images = []
    for image in sorted(scene.images, key=lambda image: image.id):
        found = sorted(image.predictions, key=lambda each: -each.score)
        images.append(
            (
                np.float32([each.box for each in image.truths]).reshape(-1, 4),
                np.float32([each.label for each in image.truths]),
                np.float32([each.box for each in found]).reshape(-1, 4),
                np.array([each.score for each in found]),
                np.float32([each.label for each in found]),
            )
        )
    return images


def yolov5_run(tool, images, classes, convert=np.asarray):
    """Each image's hits, what ap_per_class returns, and the confusion matrix."""
    confusion, hits = tool.ConfusionMatrix(classes), []
    for true_boxes, true_classes, *found in images:
        detections = convert(np.column_stack(found).astype(np.float32))
        labels = convert(np.column_stack([true_classes, true_boxes]))
        hits.append(np.asarray(tool.process_batch(detections, labels, convert(IOUV))))
        if len(detections):
            confusion.process_batch(detections, labels)
        else:
            confusion.process_batch(None, labels[:, 0])
    return hits, _integrated(tool, hits, images), confusion


def ultralytics_run(tool, images, classes, convert=np.asarray, conf=0.25):
    confusion, hits = tool.ConfusionMatrix(dict(enumerate(map(str, range(classes))))), []
    for image in images:
        true_boxes, true_classes, boxes, scores, labels = (convert(np.float32(each)) for each in image)
        hits.append(np.asarray(tool.match_predictions(labels, true_classes, tool.box_iou(true_boxes, boxes))))
        confusion.process_batch(
            {"bboxes": boxes, "conf": scores, "cls": labels},
            {"bboxes": true_boxes, "cls": true_classes},
            conf,
        )
    return hits, _integrated(tool, hits, images), confusion


def _integrated(tool, hits, images):
    columns = (np.concatenate([image[field] for image in images]).astype(np.float32) for field in (3, 4, 1))
    return tool.ap_per_class(np.concatenate(hits), *columns, names={})
