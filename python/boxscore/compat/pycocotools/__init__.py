"""A drop-in for pycocotools: its modules `coco`, `cocoeval` and `mask`."""
