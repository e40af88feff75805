"""What `hitmiss compare` works out from its paths: the task, and a name for each model."""

from collections import Counter
from pathlib import Path

from hitmiss.base.errors import InputError, require_choice
from hitmiss.base.wording import without_stray_bytes
from hitmiss.cli.classification import ClassificationFlags
from hitmiss.cli.detection import DetectionFlags
from hitmiss.cli.flags import Common
from hitmiss.cli.groups import given_flags
from hitmiss.formats.classification.class_folders import holds_class_folders
from hitmiss.formats.detection.registry import holds_boxes


def flags_of_task(
    task: str | None,
    truth: Path,
    boxes: DetectionFlags,
    labels: ClassificationFlags,
    common: Common,
) -> DetectionFlags | ClassificationFlags:
    if task is None:
        are_folders = truth.is_dir() and holds_class_folders(truth)
        detects = (
            boxes.truth_format
            or boxes.truth_fields
            or (not are_folders and holds_boxes(truth, common.encoding))
        )
        task = "detection" if detects else "classification"
    require_choice("--task", task, ("detection", "classification"))
    if unused := given_flags(labels if task == "detection" else boxes):
        raise InputError(
            f"{', '.join(unused)} cannot be used for {task}, which {truth} was taken for. "
            "Leave that out, or name the other task with --task."
        )
    return boxes if task == "detection" else labels


def model_names(paths: list[Path]) -> list[str]:
    """The shortest endings of the paths that tell them apart; a repeated path gets a number."""
    parts = [path.absolute().parts for path in paths]
    names = [path.absolute().stem for path in paths]
    for length in range(1, max(map(len, parts)) + 1):
        if len(set(names)) == len(set(parts)):
            break
        names = ["/".join(path[-length:]) for path in parts]
    names = [without_stray_bytes(name) for name in names]
    uses = Counter(names)
    return [
        name if uses[name] == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)
    ]
