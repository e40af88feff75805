"""What a command works out from its paths: the task, and a name for each model."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

from hitmiss.base.errors import InputError, require_choice
from hitmiss.base.wording import without_stray_bytes
from hitmiss.cli.classification import ClassificationFlags
from hitmiss.cli.detection import DetectionFlags
from hitmiss.cli.flags import Common
from hitmiss.cli.groups import given_flags
from hitmiss.cli.segmentation import NEED_SCORES, SegmentationFlags
from hitmiss.formats.classification.class_folders import holds_class_folders
from hitmiss.formats.detection.registry import holds_boxes
from hitmiss.formats.segmentation.recognition import are_label_maps

TaskFlags: TypeAlias = DetectionFlags | SegmentationFlags | ClassificationFlags


def flags_of_task(
    task: str | None, paths: list[Path], by_task: Mapping[str, TaskFlags], common: Common
) -> TaskFlags:
    """`paths` are the truth and the models."""
    task = task or _recognised(paths, by_task["detection"], common.encoding)
    require_choice("--task", task, by_task)
    own = vars(by_task[task])
    unused = [flag for flags in by_task.values() for flag in given_flags(flags, besides=own)]
    if task == "segmentation":
        unused += given_flags(common, besides=vars(common).keys() - NEED_SCORES)
    if unused:
        raise InputError(
            f"{', '.join(dict.fromkeys(unused))} cannot be used for {task}, which {paths[0]} was "
            "taken for. Leave that out, or name another task with --task."
        )
    return by_task[task]


def other_command_hint(task: str, paths: list[Path], flags: TaskFlags, encoding: str) -> str:
    """For input that the command of `task` has refused."""
    try:
        likely = _recognised(paths, flags, encoding) if all(map(Path.exists, paths)) else task
    except InputError:
        return ""
    return f" If these files are for {likely}, use hitmiss {likely}." * (likely != task)


def _recognised(paths: list[Path], boxes: TaskFlags, encoding: str) -> str:
    truth, first_model = (paths * 2)[:2]
    if isinstance(boxes, DetectionFlags) and (boxes.truth_format or boxes.truth_fields):
        return "detection"
    if are_label_maps(truth, first_model, encoding):
        return "segmentation"
    are_folders = truth.is_dir() and holds_class_folders(truth)
    return "detection" if not are_folders and holds_boxes(truth, encoding) else "classification"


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
