"""The commands: one for each task, and `compare`."""

import io
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from hitmiss import __version__
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.options import spelled_as_flags
from hitmiss.cli.classification import ClassificationFlags
from hitmiss.cli.detection import DetectionFlags
from hitmiss.cli.flags import READING, Common, Outputs, Questions, Resampling, Scheduler, option
from hitmiss.cli.groups import given_paths, with_groups
from hitmiss.cli.help import Command, Group, examples
from hitmiss.cli.outputs import OutputWriter
from hitmiss.cli.page import Asked
from hitmiss.cli.questions import answer
from hitmiss.cli.segmentation import NEED_SCORES, SegmentationFlags
from hitmiss.results.scored import ScoredResult

_OTHER_NAMES_OF_SCORE = ("--conf", "--conf-thres", "--confidence", "--threshold")

app = typer.Typer(
    cls=Group,
    epilog=examples(),
    add_completion=False,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False)


def _evaluated(task: str, flags: Any, paths: list[Path], common: Common) -> Any:
    try:
        return flags.evaluate(paths, common)
    except InputError as error:
        from hitmiss.cli.models import other_command_hint

        hint = other_command_hint(task, paths, flags, common.encoding)
        raise InputError(f"{error}{hint}") from None


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hitmiss {__version__}")
        raise typer.Exit


@app.callback()
def hitmiss(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    """How good is the model, which threshold should ship, and where does it fail?"""


@app.command(cls=Command, epilog=examples("detection"))
@with_groups
def detection(
    truth: Annotated[Path, _argument("TRUTH", "The ground truth: a file or a folder.")],
    predictions: Annotated[Path, _argument("PREDICTIONS", "The predictions, with scores.")],
    flags: DetectionFlags,
    common: Common,
    questions: Questions,
    resampling: Resampling,
    outputs: Outputs,
    scheduler: Scheduler = None,
) -> None:
    """Evaluate an object detector."""
    inputs = [truth, predictions, *given_paths(flags, common, questions)]
    with OutputWriter(outputs, inputs, Asked(common, predictions)) as writer:
        if scheduler is not None:
            from hitmiss.cli.cluster import evaluate_detection_on, refuse_single_machine_flags

            refuse_single_machine_flags(questions, outputs)
            writer.write(evaluate_detection_on(scheduler, truth, predictions, flags, common), {})
            return
        result = common.at_threshold(_evaluated("detection", flags, [truth, predictions], common))
        answered = answer(result, questions, resampling, flags, truth, common)
        writer.write(*answered, details=questions.details)


@app.command(cls=Command, epilog=examples("segmentation"))
@partial(with_groups, without=NEED_SCORES)
def segmentation(
    truth: Annotated[Path, _argument("TRUTH", "The true label maps: a folder or an archive.")],
    predictions: Annotated[Path, _argument("PREDICTIONS", "The predicted maps, named alike.")],
    flags: SegmentationFlags,
    common: Common,
    questions: Questions,
    resampling: Resampling,
    outputs: Outputs,
) -> None:
    """Evaluate a semantic segmenter, which gives every pixel a class."""
    inputs = [truth, predictions, *given_paths(flags, common, questions)]
    with OutputWriter(outputs, inputs, Asked(common, predictions)) as writer:
        result = _evaluated("segmentation", flags, [truth, predictions], common)
        answered = answer(result, questions, resampling, flags, truth, common)
        writer.write(*answered, details=questions.details)


@app.command(cls=Command, epilog=examples("classification"))
@with_groups
def classification(
    paths: Annotated[
        list[Path],
        _argument("TABLE | TRUTH PREDICTIONS", "One table with both sides, or a file for each."),
    ],
    flags: ClassificationFlags,
    common: Common,
    questions: Questions,
    resampling: Resampling,
    outputs: Outputs,
    scheduler: Scheduler = None,
) -> None:
    """Evaluate a classifier."""
    if len(paths) > 2:
        raise InputError(
            f"Give one table, or truth and predictions, not {len(paths)} files. "
            "For several models, use hitmiss compare."
        )
    inputs = [*paths, *given_paths(flags, common, questions)]
    with OutputWriter(outputs, inputs, Asked(common, paths[-1])) as writer:
        if scheduler is not None:
            from hitmiss.cli.cluster import evaluate_classification_on, refuse_single_machine_flags

            refuse_single_machine_flags(questions, outputs)
            writer.write(evaluate_classification_on(scheduler, paths, flags, common), {})
            return
        result = common.at_threshold(_evaluated("classification", flags, paths, common))
        answered = answer(result, questions, resampling, flags, paths[0], common)
        writer.write(*answered, details=questions.details)


@app.command(cls=Command, epilog=examples("compare"))
@with_groups
def compare(
    truth: Annotated[Path, _argument("TRUTH", "The ground truth.")],
    models: Annotated[list[Path], _argument("A B ...", "Predictions; A is the baseline.")],
    boxes: DetectionFlags,
    labels: ClassificationFlags,
    pixels: SegmentationFlags,
    common: Common,
    resampling: Resampling,
    outputs: Outputs,
    task: Annotated[
        str | None,
        option(READING, "NAME", "detection, segmentation or classification (recognised)."),
    ] = None,
) -> None:
    """Say whether later models beat the first, with bootstrap intervals."""
    from hitmiss.cli.models import TaskFlags, flags_of_task, model_names
    from hitmiss.comparison.result import compare as compare_results
    from hitmiss.formats.class_map import one_map_for_several_models

    if len(models) < 2:
        raise InputError("Give the truth, then the predictions of at least two models.")
    inputs = [truth, *models, *given_paths(boxes, labels, pixels, common)]
    with OutputWriter(outputs, inputs, Asked(common)) as writer:
        by_task: dict[str, TaskFlags]
        by_task = {"detection": boxes, "segmentation": pixels, "classification": labels}
        flags = flags_of_task(task, [truth, *models], by_task, common)
        with one_map_for_several_models():
            results = [flags.evaluate([truth, model], common) for model in models]
        results = [
            common.at_threshold(one) if isinstance(one, ScoredResult) else one for one in results
        ]
        comparison = compare_results(
            *results,
            names=model_names(models),
            resamples=resampling.resamples,
            seed=resampling.seed,
        )
        writer.write(comparison, {})


def _refuse_missing_flags(arguments: list[str]) -> None:
    """Typer suggests flags by their spelling, which for these leads to the wrong one."""
    for argument in arguments:
        flag = argument.partition("=")[0]
        is_of_scores = flag in _OTHER_NAMES_OF_SCORE or (
            flag.startswith("--") and flag[2:].replace("-", "_") in NEED_SCORES
        )
        if is_of_scores and arguments[0] == "segmentation":
            raise InputError(f"{flag} cannot be used for segmentation: label maps have no scores.")
        if flag in _OTHER_NAMES_OF_SCORE:
            raise InputError(f"There is no {flag}. Give the threshold with --score.")


def run(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        # A console that cannot show a class name must not end the run.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        _refuse_missing_flags(arguments)
        with warnings.catch_warnings(), spelled_as_flags():
            # The report lists them.
            warnings.simplefilter("ignore", InputWarning)
            app(arguments, prog_name="hitmiss")
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0
