"""What the warnings about the input mean for some of its images."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hitmiss.base.errors import Notice
from hitmiss.detection.inputs.scene import Scene

_WHOLE = "In the whole input: "


def slice_notices(scene: Scene) -> Iterator[Notice]:
    """`scene` is a slice that still has the notices of the whole, whose counts are not its own."""
    is_covered = np.bincount(scene.predictions.image, minlength=len(scene.images)).all()
    for notice in scene.notices:
        if not (is_covered and notice.code == "images-without-predictions"):
            yield replace(notice, message=_WHOLE + notice.message.removeprefix(_WHOLE))
