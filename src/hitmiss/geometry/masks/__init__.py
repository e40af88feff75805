"""Instance masks. They stay polygons or COCO's strings, and are measured as runs, never pixels."""
