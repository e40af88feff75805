"""The command's own flags, and how any declared option becomes a flag."""

import functools
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, is_dataclass
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from hitmiss.base.arrays import to_number
from hitmiss.base.errors import InputError, require_choice
from hitmiss.base.language import ENGLISH, LANGUAGES, N_, _, flag_of
from hitmiss.inputs.options import READING, Options, Score, declare
from hitmiss.metrics.thresholds import checked_miss_cost
from hitmiss.report.views import NORMALIZATIONS, ORIENTATIONS
from hitmiss.results.scored import ScoredResult

AnyResult = TypeVar("AnyResult", bound=ScoredResult)

_THRESHOLD = N_("Threshold")
_QUESTIONS = N_("Further questions")
_OUTPUT = N_("Output")
_FILE_SUFFIXES = (".csv", ".xlsx", ".png", ".svg", ".jpg", ".pdf")


@dataclass(frozen=True, kw_only=True)
class Thresholds(Options):
    score: str | None = declare(
        None,
        "Keep scores >= S (boxes: 0.25), or choose the best F.",
        flag=(str, "S|best"),
        panel=_THRESHOLD,
    )
    min_precision: float | None = declare(
        None, "Choose the most recall at this precision.", flag=(float, "P"), panel=_THRESHOLD
    )
    min_recall: float | None = declare(
        None, "Choose the most precision at this recall.", flag=(float, "R"), panel=_THRESHOLD
    )
    miss_cost: float | None = declare(
        None,
        "A miss costs C false alarms: choose the least cost.",
        flag=(float, "C"),
        panel=_THRESHOLD,
    )
    threshold_per_class: bool = declare(
        False, "Choose a threshold for each class.", panel=_THRESHOLD
    )

    def __post_init__(self) -> None:
        if self.miss_cost is not None:
            checked_miss_cost(self.miss_cost)
        if self.typed_score is not None and self.chooses_threshold:
            raise InputError(
                f"--score {self.score} sets the threshold, but --min-precision, --min-recall and "
                "--threshold-per-class choose it. Leave out one or the other."
            )

    @property
    def typed_score(self) -> float | None:
        if self.score is None or self.score.lower() == "best":
            return None
        return to_number(self.score, "--score, unless it is best,")

    @property
    def chooses_threshold(self) -> bool:
        floors = (self.min_precision, self.min_recall) != (None, None)
        # With a typed score, the cost is only reported.
        by_cost = self.miss_cost is not None and self.score is None
        return floors or by_cost or self.threshold_per_class or str(self.score).lower() == "best"

    def at_threshold(self, result: AnyResult) -> AnyResult:
        """The result at the threshold that these flags give or choose."""
        score: Score | None = self.typed_score
        if self.chooses_threshold:
            choose = result.best_thresholds if self.threshold_per_class else result.best_threshold
            score = choose(
                min_precision=self.min_precision,
                min_recall=self.min_recall,
                miss_cost=self.miss_cost,
            )
        if score is None and self.miss_cost is None:
            return result
        return result.at(score, miss_cost=self.miss_cost)


@dataclass(frozen=True, kw_only=True)
class Resampling(Options):
    resamples: int = declare(
        1000, "Bootstrap resamples behind each interval.", flag=(int, "N"), panel=_QUESTIONS
    )
    seed: int = declare(0, "The bootstrap's seed.", flag=(int, "N"), panel=_QUESTIONS)


@dataclass(frozen=True, kw_only=True)
class Questions(Options):
    details: bool = declare(
        False, "Also print error types, ROC, calibration, worst images.", panel=_QUESTIONS
    )
    cell: tuple[str, str] | None = declare(
        None,
        "List what one cell counts; - is the background.",
        flag=(tuple[str, str], "TRUTH PRED"),
        panel=_QUESTIONS,
    )
    intervals: bool = declare(False, "Add 95% bootstrap intervals.", panel=_QUESTIONS)
    label_issues: bool = declare(False, "List the true labels that may be wrong.", panel=_QUESTIONS)
    group_by: str | None = declare(
        None,
        "Also report each value of this attribute, such as camera.",
        flag=(str, "NAME"),
        panel=_QUESTIONS,
    )
    attributes: Path | None = declare(
        None,
        "The table that holds that attribute, if the truth does not.",
        flag=(Path, "FILE"),
        panel=_QUESTIONS,
    )

    def __post_init__(self) -> None:
        if self.attributes is not None and self.group_by is None:
            raise InputError("--attributes needs --group-by, to name one of its columns.")


@dataclass(frozen=True, kw_only=True)
class Outputs(Options):
    json: str | None = declare(
        None, "Write the JSON report; - is standard output.", flag=(str, "PATH|-"), panel=_OUTPUT
    )
    csv: Path | None = declare(
        None, "Write tables and curves as CSV.", flag=(Path, "DIR"), panel=_OUTPUT
    )
    plots: Path | None = declare(
        None, "Write plots as PNG and SVG.", flag=(Path, "DIR"), panel=_OUTPUT
    )
    html: Path | None = declare(
        None, "Write the one-file report.", flag=(Path, "FILE"), panel=_OUTPUT
    )
    serve: bool = declare(
        False, "Show the report with every image, on a local server.", panel=_OUTPUT
    )
    port: int | None = declare(
        None, "That server's port (any free one).", flag=(int, "N"), panel=_OUTPUT
    )
    markdown: str | None = declare(
        None, "Write the main tables for a pull request.", flag=(str, "PATH|-"), panel=_OUTPUT
    )
    latex: str | None = declare(
        None, "Write the main tables for a paper (booktabs).", flag=(str, "PATH|-"), panel=_OUTPUT
    )
    lang: str | None = declare(
        None,
        "The language: English or Chinese. By default that of HITMISS_LANG, or English.",
        flag=(str, "en|zh"),
        panel=_OUTPUT,
    )
    show_rows: str = declare(
        "truth", "The matrix's rows: truth or predicted.", flag=(str, "AXIS"), panel=_OUTPUT
    )
    normalize: str | None = declare(
        None, "Show the matrix as shares: truth, predicted or all.", flag=(str, "BY"), panel=_OUTPUT
    )
    require: list[str] | None = declare(
        None,
        'Exit 1 unless it holds: "ap50>=0.6", "cat:recall>=0.9".',
        flag=(list[str], "TEST"),
        panel=_OUTPUT,
    )

    def __post_init__(self) -> None:
        if len(piped := [flag for flag, path in self.texts.items() if path == "-"]) > 1:
            raise InputError(
                f"{' and '.join(piped)} cannot share standard output. Name a file for all but one."
            )
        if self.port is not None and not self.serve:
            raise InputError("--port is that of the server. Add --serve, or leave it out.")
        require_choice("--lang", self.lang or ENGLISH, LANGUAGES)
        require_choice("--show-rows", self.show_rows, ORIENTATIONS)
        if self.normalize is not None:
            require_choice("--normalize", self.normalize, NORMALIZATIONS)
        for flag, folder in (("--csv", self.csv), ("--plots", self.plots)):
            if folder and folder.suffix.lower() in _FILE_SUFFIXES and not folder.is_dir():
                raise InputError(
                    f"{flag} {folder}: names a file, but {flag} writes several. Give a folder, "
                    f"such as {folder.with_suffix('')}."
                )

    @property
    def texts(self) -> dict[str, str]:
        """The outputs asked for that can go to standard output, by flag."""
        paths = {"--json": self.json, "--markdown": self.markdown, "--latex": self.latex}
        return {flag: path for flag, path in paths.items() if path is not None}


@dataclass(frozen=True, kw_only=True)
class WholeImages(Options):
    image_level: bool = declare(False, "Judge whole images: OK or NG.")


@dataclass(frozen=True, kw_only=True)
class Cluster(Options):
    scheduler: str | None = declare(
        None,
        "Evaluate Parquet files on a Dask cluster.",
        flag=(str, "local|ADDRESS"),
        panel=READING,
    )


@dataclass(frozen=True, kw_only=True)
class TaskChoice(Options):
    task: str | None = declare(
        None,
        "detection, segmentation or classification. By default the files decide.",
        flag=(str, "NAME"),
        panel=READING,
    )


def with_flags(command: Callable[..., None], without: Collection[str] = ()) -> Callable[..., None]:
    """Show Typer a flag for each option of the parameters that are `Options`.

    The command gets them unchecked. Options of one name are one flag, which the first describes.
    Those named in `without` are no flags.
    """
    own = signature(command).parameters.values()
    groups: dict[str, Any] = {
        one.name: one.annotation for one in own if is_dataclass(one.annotation)
    }
    flags = {
        group: [flag for flag in _flags_of(kind) if flag.name not in without]
        for group, kind in groups.items()
    }

    @functools.wraps(command)
    def flat(**values: Any) -> None:
        for name, value in values.items():
            if isinstance(value, Path | str) and re.fullmatch("--[a-z-]+", str(value)):
                raise InputError(
                    "{flag} needs a value, but {value} comes next.", flag=flag_of(name), value=value
                )
        arguments = {one.name: values.get(one.name) for one in own}
        for group, kind in groups.items():
            given = (flag.name for flag in flags[group] if values[flag.name] is not None)
            arguments[group] = kind(**{name: values[name] for name in given})
        command(**arguments)

    parameters: dict[str, Parameter] = {}
    for parameter in own:
        for flag in flags.get(parameter.name, [parameter.replace(kind=Parameter.KEYWORD_ONLY)]):
            parameters.setdefault(flag.name, flag)
    flat.__signature__ = Signature(list(parameters.values()))  # type: ignore[attr-defined]
    flat.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return flat


def _flags_of(kind: Any) -> Iterator[Parameter]:
    """A flag that is not given is None or False, so that the option keeps its own default."""
    for name, declared in kind.declarations().items():
        default = kind.__dataclass_fields__[name].default
        if default is not False and declared.flag is None:
            continue
        value_type, metavar = declared.flag or (bool, "")
        flag = typer.Option(
            flag_of(name),
            metavar=metavar,
            help=_(declared.help),
            rich_help_panel=_(declared.panel),
            show_default=default not in (None, False, "auto") and str(default),
        )
        annotation = Annotated[value_type | None, flag] if declared.flag else Annotated[bool, flag]
        unset = None if declared.flag else False
        yield Parameter(name, Parameter.KEYWORD_ONLY, default=unset, annotation=annotation)


def given_paths(*groups: Options) -> list[Path]:
    """List every file or folder that a flag of these groups names."""
    values = (value for group in groups for value in group.given().values())
    return [value for value in values if isinstance(value, Path)]


def given_flags(*groups: Options, besides: Collection[str] = ()) -> list[str]:
    """List the flags that differ from their defaults. `besides` names options to pass over."""
    names = (name for group in groups for name in group.given() if name not in besides)
    return list(map(flag_of, dict.fromkeys(names)))
