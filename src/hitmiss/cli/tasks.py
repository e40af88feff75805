"""Running one task's evaluation for the command, and telling the task from its files."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import hitmiss
from hitmiss.base.errors import InputError, require_choice
from hitmiss.base.text import without_stray_bytes
from hitmiss.cli.flags import WITHOUT_SCORES, Thresholds, WholeImages, given_flags
from hitmiss.inputs.options import CommonOptions, ReadingOptions
from hitmiss.report.paths import shortest_endings


class Job(NamedTuple):
    """One task's evaluation, as the flags describe it."""

    task: str
    options: CommonOptions
    thresholds: Thresholds = Thresholds()
    image_level: bool = False

    def keywords(self) -> dict[str, Any]:
        """Give the flags as the library takes them."""
        score = self.thresholds.given_score
        return self.options.given() | ({} if score is None else {"score": score})

    def evaluate(self, paths: list[Path]) -> Any:
        keywords = self.keywords()
        if keywords.get("matrix") and len(paths) > 1:
            raise InputError("--matrix takes one file, which holds the whole confusion matrix.")
        if self.image_level and self.thresholds.threshold_per_class:
            raise InputError(
                "--threshold-per-class cannot be used with --image-level, which judges an image by "
                "its best score of any class. Leave out one or the other."
            )
        path, encoding = self.thresholds.thresholds, self.options.encoding
        given = None if path is None else hitmiss.read_thresholds(path, encoding=encoding)
        result = getattr(hitmiss, f"evaluate_{self.task}")(*paths, **keywords)
        result = result if given is None else result.at(given)
        return result.image_level() if self.image_level else result

    def with_other_command(self, error: InputError, paths: list[Path]) -> InputError:
        """Add to a refusal the command that the files seem to be for, if that one takes them."""
        if error.code or len(paths) < 2 or not all(map(Path.exists, paths)):
            return error
        try:
            if (likely := _recognise_task(paths, self.options)) == self.task:
                return error
            reading = self.options.as_type(ReadingOptions).given()
            getattr(hitmiss, f"evaluate_{likely}")(*paths, **reading)
        except InputError:
            return error
        return InputError(
            "{error} If these files are for {task}, use hitmiss {task}.",
            error=error.message,
            task=likely,
        )


def choose_job(
    task: str | None,
    paths: list[Path],
    options: Mapping[str, CommonOptions],
    thresholds: Thresholds,
    whole_images: WholeImages,
) -> Job:
    """Choose the task for a command that takes the flags of all, and refuse the others' flags."""
    task = task or _recognise_task(paths, options["detection"])
    require_choice("--task", task, options)
    unused = given_flags(*options.values(), besides=options[task].declarations())
    unused += given_flags(thresholds) if task in WITHOUT_SCORES else []
    unused += given_flags(whole_images) if task != "detection" else []
    if unused:
        raise InputError(
            "{flags} cannot be used for {task}, which {path} was taken for. Leave that out, or "
            "name another task with --task.",
            flags=", ".join(unused),
            task=task,
            path=paths[0],
        )
    return Job(task, options[task], thresholds, whole_images.image_level)


def model_names(paths: list[Path]) -> list[str]:
    """Name models by the shortest endings that tell their paths apart. Equal ones get numbers."""
    endings = shortest_endings(whole := [os.path.abspath(path) for path in paths])  # noqa: PTH100
    names = [Path(path).stem for path in whole]
    if len(set(names)) < len(endings):
        names = [endings[path] for path in whole]
    names = [without_stray_bytes(name) for name in names]
    uses = Counter(names)
    return [
        name if uses[name] == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)
    ]


def _recognise_task(paths: list[Path], options: CommonOptions) -> str:
    """Tell from the truth and the first predictions which task they are for."""
    from hitmiss.comparison.tasks import task_of_files

    if options.given().keys() & {"truth_format", "truth_fields"}:
        return "detection"
    truth, first_model = (paths * 2)[:2]
    return task_of_files(truth, first_model, options.encoding)
