"""Working through a large map in pieces that stay in the processor's cache."""

from collections.abc import Iterator

STRIP_PIXELS = 1 << 19


def strips(shape: tuple[int, ...]) -> Iterator[slice]:
    """Slices of the rows of a map of (height, width)."""
    rows = max(1, STRIP_PIXELS // shape[1])
    return (slice(top, top + rows) for top in range(0, shape[0], rows))
