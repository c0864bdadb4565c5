"""Pictures of curves and matrices. matplotlib is imported only when something is drawn."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

from . import charts
from .canvas import Picture, layout, require_matplotlib
from .fonts import Fonts
from .lines import LinePicture
from .matrix import MatrixPicture
from .reliability import ReliabilityPicture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..._metrics.calibration import CalibrationCurve
    from ..._metrics.confusion import Confusion
    from ..._metrics.curves import ConfidenceCurve, FrocCurve, PrCurve, RocCurve


def confidence_curve(curve: ConfidenceCurve, ax: Axes | None, metric: str) -> Axes:
    return _show(LinePicture(charts.confidence_chart(curve, metric)), ax)


def pr_curve(curve: PrCurve, ax: Axes | None) -> Axes:
    return _show(LinePicture(charts.pr_chart(curve)), ax)


def roc_curve(curve: RocCurve, ax: Axes | None) -> Axes:
    return _show(LinePicture(charts.roc_chart(curve)), ax)


def froc_curve(curve: FrocCurve, ax: Axes | None) -> Axes:
    return _show(LinePicture(charts.froc_chart(curve)), ax)


def calibration_curve(curve: CalibrationCurve, ax: Axes | None) -> Axes:
    return _show(ReliabilityPicture(curve), ax)


def confusion(matrix: Confusion, ax: Axes | None, normalize: str | None) -> Axes:
    return _show(MatrixPicture(matrix, normalize), ax)


def comparison(overlay: Picture, ax: Axes | None) -> Axes:
    return _show(overlay, ax)


def _show(picture: Picture, ax: Axes | None) -> Axes:
    require_matplotlib()
    if ax is None:
        # Only a figure that pyplot knows appears in a notebook or under plt.show().
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=picture.inches, layout=layout()).add_subplot()
    fonts = Fonts()
    picture.draw(ax, fonts, None)
    if warning := fonts.warning():
        warnings.warn(warning, stacklevel=4)
    return ax
