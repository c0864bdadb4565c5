"""What the layers for YOLOv5 and Ultralytics share."""
