"""faster_coco_eval's helpers for frameworks."""
