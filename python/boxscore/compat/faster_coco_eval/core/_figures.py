"""The figures of faster_coco_eval's summary, which follow the area ranges and the caps."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...._base.errors import InputError

REGIONS = ("bbox", "segm", "boundary")
CROWDING = ("easy", "medium", "hard")


class Figure(NamedTuple):
    name: str
    # Those of `_summarize`, if that gives the figure.
    arguments: dict[str, Any] | None = None
    # Figures are printed by turn, and then in their order.
    turn: int = 0
    in_stats: bool = True


def unknown(iou_type: object) -> InputError:
    choices = ", ".join((*REGIONS, "keypoints", "keypoints_crowd"))
    return InputError(f"iouType not supported: {iou_type!r}; choose from {choices}")


def listed(params: Any, lvis_style: bool) -> list[Figure]:
    """In the order of `all_stats`. Two may share a name: AR_50 can mean a cap of 50 or an IoU of 0.5."""
    caps = list(params.maxDets)

    def figure(kind: str, name: object, cap: int = caps[-1], **more: Any) -> Figure:
        return Figure(f"{kind}{name}", {"ap": int(kind == "AP"), "maxDets": cap, **more}, int(kind == "AR"))

    def by_iou(kind: str) -> list[Figure]:
        return [figure(kind, f"_{iou}", iouThr=iou / 100) for iou in (50, 75)]

    def by_size(kind: str, sizes: Any) -> list[Figure]:
        return [figure(kind, f"_{size}", areaRng=size) for size in sizes]

    def overall(kind: str, sizes: Any) -> list[Figure]:
        return [figure(kind, "_all"), *by_iou(kind), *by_size(kind, sizes)]

    if params.iouType == "keypoints":
        return [*overall("AP", ("medium", "large")), *overall("AR", ("medium", "large"))]
    if params.iouType == "keypoints_crowd":
        return [*overall("AP", ()), *overall("AR", ()), *(Figure(f"AP_{group}") for group in CROWDING)]
    if params.iouType not in REGIONS:
        raise unknown(params.iouType)

    names: list[object] = [*caps]
    if lvis_style or caps == [1, 10, 100]:
        names[:3] = ["all", "second", "third"]
    # Under lvis_style, the names that have no cap stay 0.
    by_cap = [figure("AR", f"_{name}", cap) for name, cap in zip(names, caps, strict=False)]
    by_cap += [Figure(f"AR_{name}") for name in names[len(caps) :]]
    by_frequency = [figure("AP", key, freq_group_idx=place) for place, key in enumerate("rcf") if lvis_style]
    sizes = params.areaRngLbl[1:]
    extra = [one._replace(in_stats=False) for one in by_iou("AR") + by_frequency]
    return overall("AP", sizes) + by_cap + by_size("AR", sizes) + extra
