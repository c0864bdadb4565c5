"""What every account of a detector starts with: the JSON's schema, and the protocol in words."""

from __future__ import annotations

from .._protocol import DEFAULT_GEOMETRY, GEOMETRIES, Protocol
from .._render.document import Note

SCHEMA = 1


def heading(protocol: Protocol) -> Note:
    return Note(rules(protocol), wrap=True, indent="  ")


def measure(protocol: Protocol) -> str:
    return protocol._measure()[0]


def matrix_measure(protocol: Protocol, rule: str) -> str:
    """YOLO's own matrices compare whatever its Box columns do."""
    if rule == "protocol":
        return measure(protocol)
    geometry = protocol.geometry if GEOMETRIES[protocol.geometry].is_box else DEFAULT_GEOMETRY
    return measure(Protocol.preset("ultralytics").replace(geometry=geometry))


def objects(protocol: Protocol) -> str:
    return GEOMETRIES[protocol.geometry].objects


def group_name(protocol: Protocol) -> str:
    return GEOMETRIES[protocol.geometry].group


def map_name(iou: float) -> str:
    return f"mAP{iou * 100:g}"


def rules(protocol: Protocol) -> str:
    thresholds = [f"{threshold:g}" for threshold in protocol.iou_thresholds]
    iou = ", ".join(thresholds) if len(thresholds) < 4 else f"{thresholds[0]} to {thresholds[-1]}"
    iou = f"above {iou}" if protocol._strict_thresholds else iou
    cap = f"cap {protocol.max_detections}" if protocol.max_detections else "no cap"
    changed = " (changed)" if set(protocol._changed()) - {"geometry"} else ""
    settings = f"{measure(protocol)} {iou}, {protocol.rule} matching, {protocol.integration} AP, {cap}"
    return f"Protocol {protocol.name}{changed}: {settings}, on {objects(protocol)}"


def ap_columns(protocol: Protocol) -> list[str]:
    """The columns of `per_class` that a table of classes shows."""
    has_ap50 = protocol._position(0.5) is not None and len(protocol.iou_thresholds) > 1
    return ["ap50", "ap"] if has_ap50 else ["ap"]
