"""The commands: one for each task, and `compare`."""

import io
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from hitmiss import __version__
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import spelled_as_flags
from hitmiss.classification.options import ClassificationOptions
from hitmiss.cli.flags import (
    Cluster,
    Outputs,
    Questions,
    Resampling,
    TaskChoice,
    Thresholds,
    WholeImages,
    given_paths,
    with_flags,
)
from hitmiss.cli.outputs import OutputWriter
from hitmiss.cli.questions import Asked, answer
from hitmiss.cli.tasks import (
    NEED_SCORES,
    Job,
    choose_job,
    model_names,
)
from hitmiss.detection.options import DetectionOptions
from hitmiss.inputs.classes import one_map_for_several_models
from hitmiss.segmentation.options import SegmentationOptions

EXAMPLES = {
    "detection": (
        "hitmiss detection instances_val.json results.json",
        "hitmiss detection data.yaml predictions.json --score best --html report.html",
        "hitmiss detection Annotations/ results/ --protocol voc --cell cat dog",
    ),
    "segmentation": (
        "hitmiss segmentation masks/ predictions/",
        "hitmiss segmentation gtFine/val results/ --resize --html report.html",
        'hitmiss segmentation masks.zip predictions.zip --require "miou>=0.7"',
    ),
    "classification": (
        "hitmiss classification predictions.csv",
        "hitmiss classification labels.npy scores.npy --html report.html",
        "hitmiss classification scores.csv --positive spam --min-precision 0.95",
    ),
    "compare": (
        "hitmiss compare instances_val.json old.json new.json",
        "hitmiss compare labels.csv old.csv new.csv --html comparison.html",
    ),
}


def examples(command: str | None = None) -> str:
    """One command's, or else the first of each. Typer keeps only paragraphs apart."""
    lines = EXAMPLES[command] if command else [lines[0] for lines in EXAMPLES.values()]
    return "\n\n".join(["Examples:", *lines])


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_type_names(super().get_params(ctx))


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_type_names(super().get_params(ctx))


def _without_type_names(parameters: list[Any]) -> list[Any]:
    """Typer writes `<path>` beside arguments and `<bool>` beside switches, with no setting."""
    for parameter in parameters:
        if parameter.param_type_name == "argument" or parameter.metavar is None:
            parameter.display_type_rich = lambda ctx: None
    return parameters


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
@with_flags
def detection(
    truth: Annotated[Path, _argument("TRUTH", "The ground truth: a file or a folder.")],
    predictions: Annotated[Path, _argument("PREDICTIONS", "The predictions, with scores.")],
    options: DetectionOptions,
    whole_images: WholeImages,
    cluster: Cluster,
    thresholds: Thresholds,
    questions: Questions,
    resampling: Resampling,
    outputs: Outputs,
) -> None:
    """Evaluate an object detector."""
    job = Job("detection", options, thresholds, whole_images.image_level)
    _report(job, [truth, predictions], cluster, questions, resampling, outputs)


@app.command(cls=Command, epilog=examples("segmentation"))
@partial(with_flags, without=NEED_SCORES)
def segmentation(
    truth: Annotated[Path, _argument("TRUTH", "The true label maps: a folder or an archive.")],
    predictions: Annotated[Path, _argument("PREDICTIONS", "The predicted maps, named alike.")],
    options: SegmentationOptions,
    questions: Questions,
    resampling: Resampling,
    outputs: Outputs,
) -> None:
    """Evaluate a semantic segmenter, which gives every pixel a class."""
    job = Job("segmentation", options, Thresholds())
    _report(job, [truth, predictions], Cluster(), questions, resampling, outputs)


@app.command(cls=Command, epilog=examples("classification"))
@with_flags
def classification(
    paths: Annotated[
        list[Path],
        _argument("TABLE | TRUTH PREDICTIONS", "One table with both sides, or a file for each."),
    ],
    options: ClassificationOptions,
    cluster: Cluster,
    thresholds: Thresholds,
    questions: Questions,
    resampling: Resampling,
    outputs: Outputs,
) -> None:
    """Evaluate a classifier."""
    if len(paths) > 2:
        raise InputError(
            "Give one table, or truth and predictions, not {count} files. For several models, use "
            "hitmiss compare.",
            count=len(paths),
        )
    job = Job("classification", options, thresholds)
    _report(job, paths, cluster, questions, resampling, outputs)


def _report(
    job: Job,
    paths: list[Path],
    cluster: Cluster,
    questions: Questions,
    resampling: Resampling,
    outputs: Outputs,
) -> None:
    inputs = [*paths, *given_paths(job.options, questions)]
    with OutputWriter(
        outputs, inputs, Asked(job.thresholds, job.options.beta, paths[-1])
    ) as writer:
        if cluster.scheduler is not None:
            from hitmiss.cli.cluster import evaluate_on

            writer.write(evaluate_on(cluster.scheduler, job, paths, questions, outputs), {})
            return
        try:
            result = job.evaluate(paths)
        except InputError as error:
            raise job.with_other_command(error, paths) from None
        answered = answer(job.at_threshold(result), questions, resampling, paths[0], job.options)
        writer.write(*answered, details=questions.details)


@app.command(cls=Command, epilog=examples("compare"))
@with_flags
def compare(
    truth: Annotated[Path, _argument("TRUTH", "The ground truth.")],
    models: Annotated[list[Path], _argument("A B ...", "Predictions; A is the baseline.")],
    choice: TaskChoice,
    boxes: DetectionOptions,
    labels: ClassificationOptions,
    pixels: SegmentationOptions,
    whole_images: WholeImages,
    thresholds: Thresholds,
    resampling: Resampling,
    outputs: Outputs,
) -> None:
    """Say whether later models beat the first, with bootstrap intervals."""
    from hitmiss.comparison.result import compare as compare_results

    if len(models) < 2:
        raise InputError("Give the truth, then the predictions of at least two models.")
    inputs = [truth, *models, *given_paths(boxes, labels, pixels)]
    with OutputWriter(outputs, inputs, Asked(thresholds, boxes.beta)) as writer:
        options = {"detection": boxes, "segmentation": pixels, "classification": labels}
        job = choose_job(choice.task, [truth, *models], options, thresholds, whole_images)
        with one_map_for_several_models():
            results = [job.evaluate([truth, model]) for model in models]
        comparison = compare_results(
            *map(job.at_threshold, results),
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
        with warnings.catch_warnings(), spelled_as_flags():
            _refuse_missing_flags(arguments)
            # The report lists them.
            warnings.simplefilter("ignore", InputWarning)
            app(arguments, prog_name="hitmiss")
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0
