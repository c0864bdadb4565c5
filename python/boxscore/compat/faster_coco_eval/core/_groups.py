"""What an evaluator's `gt_dataset` and `dt_dataset` are."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...pycocotools._sources import Record


class Groups:
    """Records by image and category. It has the methods of faster_coco_eval's native class."""

    def __init__(self) -> None:
        self.cells: dict[tuple[Any, Any], list[Record]] = {}

    def append(self, img_id: Any, cat_id: Any, record: Record) -> None:
        self.cells.setdefault((img_id, cat_id), []).append(record)

    append_ref = append

    def append_batch(self, annotations: Iterable[Record], skip_dropped: bool = False) -> set[tuple[Any, Any]]:
        """Returns the images and categories that gained a record."""
        kept = [record for record in annotations if not (skip_dropped and record.get("drop"))]
        for record in kept:
            self.append(record["image_id"], record["category_id"], record)
        return {(record["image_id"], record["category_id"]) for record in kept}

    def clean(self) -> None:
        self.cells.clear()

    def get(self, img_id: Any, cat_id: Any) -> list[Record]:
        return list(self.cells.get((img_id, cat_id), ()))

    def get_instances(self, img_ids: Any, cat_ids: Any, useCats: bool) -> list[list[list[Record]]]:
        """[image, category, record]. Without `useCats`, an image's categories are joined into one."""
        images = [[self.get(image, label) for label in cat_ids] for image in img_ids]
        return images if useCats else [[[record for cell in cells for record in cell]] for cells in images]

    def __len__(self) -> int:
        return len(self.cells)
