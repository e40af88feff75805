"""The flags that only the command has, declared like the tasks' options."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hitmiss.base.arrays import to_number
from hitmiss.base.errors import InputError
from hitmiss.base.language import N_, flag_of
from hitmiss.formats.tables.cells import is_number
from hitmiss.inputs.options import READING, Options, declare, option_group
from hitmiss.metrics.floors import Floors
from hitmiss.metrics.thresholds import checked_miss_cost

_THRESHOLD = N_("Threshold")
_QUESTIONS = N_("Further questions")
_OUTPUT = N_("Output")
_ENDINGS = {
    "json": (".json",),
    "html": (".html", ".htm"),
    "markdown": (".md", ".markdown"),
    "latex": (".tex",),
    "xlsx": (".xlsx",),
}
"""By the option that writes the format."""
_FILE_SUFFIXES = (
    *(ending for endings in _ENDINGS.values() for ending in endings),
    *(".csv", ".tsv", ".xls", ".png", ".svg", ".jpg", ".jpeg", ".pdf"),
    *(".doc", ".docx", ".pptx", ".xml", ".yaml", ".yml", ".zip"),
)


@option_group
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
    assurance: float | None = declare(
        None,
        "Meet those floors with this confidence, such as 0.95, so that they hold on new data.",
        flag=(float, "A"),
        panel=_THRESHOLD,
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
    thresholds: Path | None = declare(
        None,
        "Use the thresholds of an earlier JSON report, its classes.csv, or a table of two columns.",
        flag=(Path, "FILE"),
        panel=_THRESHOLD,
    )

    def __post_init__(self) -> None:
        self.floors.checked()
        if self.thresholds is not None and (
            others := given_flags(self, besides=("thresholds", "miss_cost"))
        ):
            raise InputError(
                "--thresholds sets the threshold, so it cannot be used with {flags}. To test a "
                "floor, use --require.",
                flags=", ".join(others),
            )
        if (path := self.thresholds) and is_number(str(path)) and not path.exists():
            raise InputError("--thresholds takes a file. Give one threshold with --score.")
        if self.miss_cost is not None:
            checked_miss_cost(self.miss_cost)
        if self.given_score is not None and self.chooses_threshold:
            raise InputError(
                "--score={score} sets the threshold, but --min-precision, --min-recall and "
                "--threshold-per-class choose it. Leave out one or the other.",
                score=self.score,
            )

    @property
    def floors(self) -> Floors:
        return Floors(self.min_precision, self.min_recall, self.assurance)

    @property
    def given_score(self) -> float | None:
        if self.score is None or self.score.lower() == "best":
            return None
        try:
            return to_number(self.score, "--score")
        except InputError:
            raise InputError(
                "--score must be a number or best, not {value!r}.", value=self.score
            ) from None

    @property
    def chooses_threshold(self) -> bool:
        floors = bool(self.floors.by_rate())
        # With a given score, the cost is only reported.
        by_cost = self.miss_cost is not None and self.score is None and self.thresholds is None
        return floors or by_cost or self.threshold_per_class or str(self.score).lower() == "best"

    def at_threshold(self, result: Any) -> Any:
        """Give the result its cost of a miss, and the threshold that these flags choose."""
        if not self.chooses_threshold:
            return result if self.miss_cost is None else result.at(miss_cost=self.miss_cost)
        choose = result.best_thresholds if self.threshold_per_class else result.best_threshold
        score = choose(**self.floors._asdict(), miss_cost=self.miss_cost)
        result = result.at(score, miss_cost=self.miss_cost)
        return replace(result, _floors=self.floors) if self.floors.by_rate() else result


NEED_SCORES = (*Thresholds.declarations(), "label_issues", "image_level")
"""The other tasks' flags that label maps cannot answer."""
WITHOUT_SCORES = ("segmentation", "panoptic")


@option_group
class Resampling(Options):
    resamples: int = declare(
        1000, "Bootstrap resamples behind each interval.", flag=(int, "N"), panel=_QUESTIONS
    )
    seed: int = declare(0, "The bootstrap's seed.", flag=(int, "N"), panel=_QUESTIONS)


@option_group
class Questions(Options):
    details: bool = declare(
        False,
        "Also print error types, ROC, calibration, worst images, weak spots.",
        panel=_QUESTIONS,
    )
    cell: tuple[str, str] | None = declare(
        None,
        "List what one cell counts; - is the background.",
        flag=(tuple[str, str], "TRUTH PRED"),
        panel=_QUESTIONS,
    )
    intervals: bool = declare(False, "Add 95% bootstrap intervals.", panel=_QUESTIONS)
    label_issues: bool = declare(False, "List the true labels that may be wrong.", panel=_QUESTIONS)
    weak_spots: bool = declare(
        False, "Search for where the model is clearly worse.", panel=_QUESTIONS
    )
    group_by: str | None = declare(
        None,
        "Also report each value of this attribute, such as camera.",
        flag=(str, "NAME"),
        panel=_QUESTIONS,
    )
    attributes: Path | None = declare(
        None,
        "A table of attributes, for --weak-spots or --group-by.",
        flag=(Path, "FILE"),
        panel=_QUESTIONS,
    )

    @property
    def lists_weak_spots(self) -> bool:
        """Attributes that nothing is grouped by are there to be searched."""
        return self.weak_spots or (self.attributes is not None and self.group_by is None)


@option_group
class Language(Options):
    """`--lang`, which `main` reads before Typer does, so that it holds for usage errors too."""

    lang: str | None = declare(
        None,
        "The language: English or Chinese. By default that of HITMISS_LANG, or English.",
        flag=(str, "en|zh"),
        panel=_OUTPUT,
    )


@dataclass(frozen=True, kw_only=True)
class Outputs(Language):
    json: str | None = declare(
        None, "Write the JSON report; - is standard output.", flag=(str, "PATH|-"), panel=_OUTPUT
    )
    csv: Path | None = declare(
        None, "Write tables and curves as CSV.", flag=(Path, "DIR"), panel=_OUTPUT
    )
    xlsx: Path | None = declare(
        None, "Write the tables as one Excel workbook.", flag=(Path, "FILE"), panel=_OUTPUT
    )
    plots: Path | None = declare(
        None, "Write plots as PNG, SVG and PDF.", flag=(Path, "DIR"), panel=_OUTPUT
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
    title: str | None = declare(
        None, "Name the HTML, Markdown or LaTeX report.", flag=(str, "TEXT"), panel=_OUTPUT
    )
    show_rows: str = declare(
        "truth", "The matrix's rows: truth or predicted.", flag=(str, "AXIS"), panel=_OUTPUT
    )
    normalize: str | None = declare(
        None, "Show the matrix as shares: truth, predicted or all.", flag=(str, "BY"), panel=_OUTPUT
    )
    baseline: Path | None = declare(
        None,
        "Show each change against this stored JSON report.",
        flag=(Path, "FILE"),
        panel=_OUTPUT,
    )
    require: list[str] | None = declare(
        None,
        'Exit 1 unless it holds: "ap50>=0.6", "cat:recall>=0.9", "*:ap>=baseline-0.01".',
        flag=(list[str], "TEST"),
        panel=_OUTPUT,
    )

    def __post_init__(self) -> None:
        if len(piped := [flag for flag, path in self.texts.items() if path == "-"]) > 1:
            raise InputError(
                "{first} and {second} cannot share standard output. Name a file for all but one.",
                first=piped[0],
                second=piped[1],
            )
        if self.port is not None and not self.serve:
            raise InputError("--port is that of the server. Add --serve, or leave it out.")
        for name, endings in _ENDINGS.items():
            ending = Path(getattr(self, name) or "").suffix.lower()
            if ending in _FILE_SUFFIXES and ending not in endings:
                raise InputError(
                    "{flag} {path}: {ending} is the ending of another format. Use {right}.",
                    flag=flag_of(name),
                    path=getattr(self, name),
                    ending=ending,
                    right=endings[0],
                )
        for flag, folder in (("--csv", self.csv), ("--plots", self.plots)):
            if folder and folder.suffix.lower() in _FILE_SUFFIXES and not folder.is_dir():
                raise InputError(
                    "{flag} {path}: names a file, but {flag} writes several. Give a folder, such "
                    "as {folder}.",
                    flag=flag,
                    path=folder,
                    folder=folder.with_suffix(""),
                )

    @property
    def texts(self) -> dict[str, str]:
        """The outputs asked for that can go to standard output, by flag."""
        paths = {"--json": self.json, "--markdown": self.markdown, "--latex": self.latex}
        return {flag: path for flag, path in paths.items() if path is not None}


@dataclass(frozen=True, kw_only=True)
class ProgramFlags(Language):
    """The flags that may stand before the command."""

    version: bool = declare(False, "Show the version and exit.", panel=_OUTPUT)


@option_group
class WholeImages(Options):
    image_level: bool = declare(False, "Judge whole images: OK or NG.")


@option_group
class Gate(Options):
    fail_if_worse: bool = declare(
        False, "Exit 1 if a later model is clearly worse than the first.", panel=_OUTPUT
    )


@option_group
class Cluster(Options):
    scheduler: str | None = declare(
        None,
        "Evaluate Parquet files on a Dask cluster.",
        flag=(str, "local|ADDRESS"),
        panel=READING,
    )


@option_group
class TaskChoice(Options):
    task: str | None = declare(
        None,
        "detection, segmentation, panoptic or classification. By default the files decide.",
        flag=(str, "NAME"),
        panel=READING,
    )


def given_paths(*groups: Options) -> list[Path]:
    """List every file or folder that a flag of these groups names."""
    values = (value for group in groups for value in group.given().values())
    return [value for value in values if isinstance(value, Path)]


def given_flags(*groups: Options, besides: Collection[str] = ()) -> list[str]:
    """List the flags that differ from their defaults. `besides` names options to pass over."""
    names = (name for group in groups for name in group.given() if name not in besides)
    return list(map(flag_of, dict.fromkeys(names)))
