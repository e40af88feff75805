"""The limits on input that the manual states, all well above real data."""

MAX_NESTING = 100
MAX_UNPACKED_BYTES = 4 << 30
"""Of a gzip file or an archive, which must also stay under `MAX_PACKING_RATIO`."""
MAX_PACKING_RATIO = 100
ALWAYS_UNPACKED_BYTES = 64 << 20
MAX_YAML_CHARACTERS = 2_000_000
MAX_COORDINATE = 1e15
MAX_CLASSES = 100_000
MAX_BOXES_PER_IMAGE = 200_000
MAX_ANCESTORS = 100
"""Of one class in a hierarchy. Each gets a copy of the class's objects."""
MAX_MASK_PIXELS = 2_000_000_000
MAX_LABEL_MAP_PIXELS = 400_000_000
MAX_VALUE_PAIRS = 1_000_000
"""Of a true and a predicted value, in one image's label maps."""
MAX_MASK_RUNS = 10_000_000
"""Of one mask, and of all that a side draws from outlines, beyond their free runs."""
MAX_COMPARED_RUNS = 20_000_000
"""Beyond the free runs, over all pairs of masks."""
FREE_RUNS_PER_MASK = 10_000
FREE_RUNS_PER_POINT = 100
MAX_POLYGON_POINTS = 1_000_000
"""Of one object."""
MAX_POLYGON_COORDINATE = 1e8
