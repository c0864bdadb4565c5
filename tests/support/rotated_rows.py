"""One scene of rotated boxes, as columns that a test can spell in any format."""

import numpy as np
import pandas

CORNERS = [f"{axis}{number}" for number in (1, 2, 3, 4) for axis in "xy"]
CENTRED = ["cx", "cy", "w", "h"]


def corners_of(frame):
    """Worked out apart from the engine. The angle is in degrees, clockwise on the screen."""
    turn = np.exp(1j * np.radians(frame["angle"].to_numpy()))[:, None]
    cx, cy, w, h = (frame[name].to_numpy()[:, None] for name in CENTRED)
    points = cx + 1j * cy + turn * (w * np.array([-1, 1, 1, -1]) + 1j * h * np.array([-1, -1, 1, 1])) / 2
    return np.stack([points.real, points.imag], axis=2)


def scene(images=6):
    """Frames of truth and predictions, each with a centre, a size and an angle, and the same as corners."""
    rng = np.random.default_rng(5)
    count = 5 * images
    truth = pandas.DataFrame(
        {"image": rng.integers(1, images + 1, count), "label": rng.integers(1, 3, count)}
    )
    truth[[*CENTRED, "angle"]] = rng.uniform([150, 150, 40, 10, -90], [400, 300, 200, 70, 90], (count, 5))
    found = pandas.concat([truth, truth], ignore_index=True)
    found[[*CENTRED, "angle"]] += rng.normal(0, 3, (2 * count, 5))
    found["score"] = rng.random(2 * count).round(2)
    for frame in (truth, found):
        frame[CORNERS] = corners_of(frame).reshape(-1, 8)
    return truth, found


def only(frame, *columns):
    """Without the other spellings of the box."""
    return frame[[name for name in ("image", "label", *columns, "score") if name in frame]]


def as_arrays(frame, key="corners"):
    """Flat columns of the corners or, for the key "boxes", of their bounds as xyxy."""
    corners = corners_of(frame)
    shapes = corners if key == "corners" else np.c_[corners.min(1), corners.max(1)]
    names = {"image_ids": "image", "labels": "label", "scores": "score"}
    return {key: shapes} | {key: frame[name].to_numpy() for key, name in names.items() if name in frame}
