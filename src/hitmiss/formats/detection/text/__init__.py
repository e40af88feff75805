"""Boxes as lines of text: a file per image, YOLO data sets, and VOC's file per class."""
