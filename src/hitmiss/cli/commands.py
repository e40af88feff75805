"""The commands: one for each task, `compare`, `agree` and `summarize`."""

import warnings
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from hitmiss import __version__
from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import N_, spelled_as_flags
from hitmiss.classification.options import ClassificationOptions
from hitmiss.cli.flags import (
    NEED_SCORES,
    Cluster,
    Gate,
    Outputs,
    ProgramFlags,
    Questions,
    Resampling,
    TaskChoice,
    Thresholds,
    WholeImages,
    given_paths,
)
from hitmiss.cli.outputs import OutputWriter
from hitmiss.cli.questions import answer
from hitmiss.cli.tasks import Job, choose_job, model_names
from hitmiss.cli.usage import Command, Group, with_flags
from hitmiss.comparison.pairs import AgreementOptions
from hitmiss.detection.options import DetectionOptions
from hitmiss.formats.io.temporary import copying_pipes
from hitmiss.inputs.classes import one_map_for_several_models
from hitmiss.panoptic.options import PanopticOptions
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
    "panoptic": (
        "hitmiss panoptic panoptic_val2017.json predictions.json",
        "hitmiss panoptic truth.json predictions.json --pred-maps pngs/ --html report.html",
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
    "agree": (
        "hitmiss agree pytorch.json onnx.json",
        'hitmiss agree fp32.csv int8.csv --require "agreement>=0.98"',
        "hitmiss agree labels_li/ labels_wang/ --images images/ --html agreement.html",
    ),
    "summarize": (
        "hitmiss summarize fold1.json fold2.json fold3.json",
        "hitmiss summarize seed1.json seed2.json --latex table.tex",
    ),
}
_NEED_A_RESULT = ("plots", "serve", "port", "show_rows", "normalize", "baseline")

app = typer.Typer(
    cls=Group,
    help=N_("How good is the model, which threshold should ship, and where does it fail?"),
    epilog="\n".join(lines[0] for lines in EXAMPLES.values()),
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def run(arguments: list[str]) -> int:
    """Run a command line, and give the exit status."""
    try:
        with warnings.catch_warnings(), spelled_as_flags(), copying_pipes():
            # The report lists them.
            warnings.simplefilter("ignore", InputWarning)
            app(arguments, prog_name="hitmiss")
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def _command(help: str, without: Collection[str] = ()) -> Callable[[Callable[..., None]], Any]:
    """Register a command, with a flag for each of its options but those in `without`."""

    def register(function: Callable[..., None]) -> Any:
        epilog = "\n".join(EXAMPLES[function.__name__])
        return app.command(cls=Command, help=help, epilog=epilog)(with_flags(function, without))

    return register


def _argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, readable=False)


@app.callback(invoke_without_command=True)
@with_flags
def hitmiss(context: typer.Context, flags: ProgramFlags) -> None:
    if flags.version:
        print(f"hitmiss {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())
        raise typer.Exit(2)


@_command(N_("Evaluate an object detector."))
def detection(
    truth: Annotated[Path, _argument("TRUTH", N_("The ground truth: a file or a folder."))],
    predictions: Annotated[Path, _argument("PREDICTIONS", N_("The predictions, with scores."))],
    options: DetectionOptions,
    whole_images: WholeImages,
    cluster: Cluster,
    thresholds: Thresholds,
    questions: Questions,
    resampling: Resampling,
    outputs: Outputs,
) -> None:
    job = Job("detection", options, thresholds, whole_images.image_level)
    _report(job, [truth, predictions], cluster, questions, resampling, outputs)


@_command(
    N_("Evaluate a semantic segmenter, which gives every pixel a class."), without=NEED_SCORES
)
def segmentation(
    truth: Annotated[Path, _argument("TRUTH", N_("The true label maps: a folder or an archive."))],
    predictions: Annotated[Path, _argument("PREDICTIONS", N_("The predicted maps, named alike."))],
    options: SegmentationOptions,
    cluster: Cluster,
    questions: Questions,
    resampling: Resampling,
    outputs: Outputs,
) -> None:
    job = Job("segmentation", options)
    _report(job, [truth, predictions], cluster, questions, resampling, outputs)


@_command(
    N_("Evaluate a panoptic segmenter, which gives every pixel a segment."), without=NEED_SCORES
)
def panoptic(
    truth: Annotated[Path, _argument("TRUTH", N_("The truth: a COCO panoptic JSON file."))],
    predictions: Annotated[Path, _argument("PREDICTIONS", N_("The predictions, likewise."))],
    options: PanopticOptions,
    questions: Questions,
    resampling: Resampling,
    outputs: Outputs,
) -> None:
    job = Job("panoptic", options)
    _report(job, [truth, predictions], Cluster(), questions, resampling, outputs)


@_command(N_("Evaluate a classifier."))
def classification(
    paths: Annotated[
        list[Path],
        _argument(
            "TABLE | TRUTH PREDICTIONS", N_("One table with both sides, or a file for each.")
        ),
    ],
    options: ClassificationOptions,
    cluster: Cluster,
    thresholds: Thresholds,
    questions: Questions,
    resampling: Resampling,
    outputs: Outputs,
) -> None:
    if len(paths) > 2:
        raise InputError(
            "Give one table, or truth and predictions, not {count} files. For several models, use "
            "hitmiss compare.",
            count=len(paths),
        )
    job = Job("classification", options, thresholds)
    _report(job, paths, cluster, questions, resampling, outputs)


@_command(
    N_("Say whether later models beat the first, with bootstrap intervals."), without=["pred_maps"]
)
def compare(
    truth: Annotated[Path, _argument("TRUTH", N_("The ground truth."))],
    models: Annotated[list[Path], _argument("A B ...", N_("Predictions; A is the baseline."))],
    choice: TaskChoice,
    boxes: DetectionOptions,
    labels: ClassificationOptions,
    pixels: SegmentationOptions,
    segments: PanopticOptions,
    whole_images: WholeImages,
    thresholds: Thresholds,
    resampling: Resampling,
    outputs: Outputs,
    gate: Gate,
) -> None:
    from hitmiss.comparison.result import compare as compare_results
    from hitmiss.results.stored import refuse_reports

    refuse_reports(truth, *models)
    if len(models) < 2:
        raise InputError("Give the truth, then the predictions of at least two models.")
    inputs = [truth, *models, *given_paths(boxes, labels, pixels, segments)]
    with OutputWriter(outputs, inputs, thresholds) as writer:
        options = {"detection": boxes, "segmentation": pixels, "classification": labels}
        options["panoptic"] = segments
        job = choose_job(choice.task, [truth, *models], options, thresholds, whole_images)
        with one_map_for_several_models():
            results = [job.evaluate([truth, model]) for model in models]
        comparison = compare_results(
            *map(thresholds.at_threshold, results),
            names=model_names(models),
            resamples=resampling.resamples,
            seed=resampling.seed,
        )
        writer.write(comparison, fail_if_worse=gate.fail_if_worse)


@_command(
    N_("Say how far two models, or two people's labels, agree. It needs no truth."),
    without=_NEED_A_RESULT,
)
def agree(
    a: Annotated[Path, _argument("A", N_("A model's predictions, or a person's labels."))],
    b: Annotated[Path, _argument("B", N_("Another's, of the same images or samples."))],
    options: AgreementOptions,
    outputs: Outputs,
) -> None:
    from hitmiss.comparison.agreement import agree as agree_on

    with OutputWriter(outputs, [a, b, *given_paths(options)]) as writer:
        writer.write(agree_on(a, b, **options.given()))


@_command(
    N_("Give the mean and SD of each figure over folds or seeds."),
    without=(*_NEED_A_RESULT, "require"),
)
def summarize(
    reports: Annotated[list[Path], _argument("REPORT ...", N_("A JSON report for each run."))],
    outputs: Outputs,
) -> None:
    from hitmiss.comparison.summary import summarize as summarize_reports

    with OutputWriter(outputs, reports) as writer:
        writer.write(summarize_reports(reports))


def _report(
    job: Job,
    paths: list[Path],
    cluster: Cluster,
    questions: Questions,
    resampling: Resampling,
    outputs: Outputs,
) -> None:
    inputs = [*paths, *given_paths(job.options, questions)]
    with OutputWriter(outputs, inputs, job.thresholds, paths[-1]) as writer:
        if cluster.scheduler is not None:
            from hitmiss.cli.cluster import evaluate_on

            result = evaluate_on(cluster.scheduler, job, paths, questions, outputs)
        else:
            try:
                result = job.evaluate(paths)
            except InputError as error:
                raise job.with_other_command(error, paths) from None
        result = job.thresholds.at_threshold(result)
        writer.write(*answer(result, questions, resampling, paths[0], job.options))
