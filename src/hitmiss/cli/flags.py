"""The flags that both tasks share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from hitmiss.base.arrays import to_number
from hitmiss.base.errors import InputError, require_choice
from hitmiss.metrics.thresholds import checked_miss_cost
from hitmiss.report.locale import ENGLISH, LANGUAGES
from hitmiss.report.views.matrix import NORMALIZATIONS, ORIENTATIONS
from hitmiss.results.result import Score
from hitmiss.results.scored import ScoredResult

AnyResult = TypeVar("AnyResult", bound=ScoredResult)

READING = "Reading the input"
_THRESHOLD = "Threshold"
_QUESTIONS = "Further questions"
_OUTPUT = "Output"
_FILE_SUFFIXES = (".csv", ".xlsx", ".png", ".svg", ".jpg", ".pdf")


def option(panel: str, metavar: str, help: str) -> Any:
    """A flag that takes a value, named after its field."""
    return typer.Option(metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


def switch(panel: str, flag: str, help: str) -> Any:
    return typer.Option(flag, metavar="", help=help, rich_help_panel=panel)


@dataclass(frozen=True)
class Common:
    score: Annotated[
        str | None,
        option(_THRESHOLD, "S|best", "Keep scores >= S (boxes: 0.25), or choose the best F."),
    ] = None
    min_precision: Annotated[
        float | None, option(_THRESHOLD, "P", "Choose the most recall at this precision.")
    ] = None
    min_recall: Annotated[
        float | None, option(_THRESHOLD, "R", "Choose the most precision at this recall.")
    ] = None
    miss_cost: Annotated[
        float | None, option(_THRESHOLD, "C", "A miss costs C false alarms: choose the least cost.")
    ] = None
    threshold_per_class: Annotated[
        bool, switch(_THRESHOLD, "--threshold-per-class", "Choose a threshold for each class.")
    ] = False
    beta: Annotated[
        float, option(_THRESHOLD, "B", "The F-score's beta (1); above 1 favours recall.")
    ] = 1.0
    names: Annotated[
        Path | None, option(READING, "FILE", "Class names: one per line, YAML or JSON.")
    ] = None
    class_map: Annotated[
        Path | None, option(READING, "FILE", "Rename, merge or drop classes: old name, then new.")
    ] = None
    encoding: Annotated[
        str, option(READING, "E", "Of text without a byte-order mark (utf-8), such as gbk.")
    ] = "utf-8"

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


@dataclass(frozen=True)
class Resampling:
    resamples: Annotated[
        int, option(_QUESTIONS, "N", "Bootstrap resamples behind each interval (1000).")
    ] = 1000
    seed: Annotated[int, option(_QUESTIONS, "N", "The bootstrap's seed (0).")] = 0


@dataclass(frozen=True)
class Questions:
    details: Annotated[
        bool,
        switch(_QUESTIONS, "--details", "Also print error types, ROC, calibration, worst images."),
    ] = False
    cell: Annotated[
        tuple[str, str] | None,
        option(_QUESTIONS, "TRUTH PRED", "List what one cell counts; - is the background."),
    ] = None
    intervals: Annotated[
        bool, switch(_QUESTIONS, "--intervals", "Add 95% bootstrap intervals.")
    ] = False
    label_issues: Annotated[
        bool, switch(_QUESTIONS, "--label-issues", "List the true labels that may be wrong.")
    ] = False
    group_by: Annotated[
        str | None,
        option(_QUESTIONS, "NAME", "Also report each value of this attribute, such as camera."),
    ] = None
    attributes: Annotated[
        Path | None,
        option(_QUESTIONS, "FILE", "The table that holds that attribute, if the truth does not."),
    ] = None

    def __post_init__(self) -> None:
        if self.attributes is not None and self.group_by is None:
            raise InputError("--attributes needs --group-by, to name one of its columns.")


@dataclass(frozen=True)
class Outputs:
    json: Annotated[
        str | None, option(_OUTPUT, "PATH|-", "Write the JSON report; - is standard output.")
    ] = None
    csv: Annotated[Path | None, option(_OUTPUT, "DIR", "Write tables and curves as CSV.")] = None
    plots: Annotated[Path | None, option(_OUTPUT, "DIR", "Write plots as PNG and SVG.")] = None
    html: Annotated[Path | None, option(_OUTPUT, "FILE", "Write the one-file report.")] = None
    serve: Annotated[
        bool, switch(_OUTPUT, "--serve", "Show the report with every image, on a local server.")
    ] = False
    port: Annotated[int | None, option(_OUTPUT, "N", "That server's port (any free one).")] = None
    markdown: Annotated[
        str | None, option(_OUTPUT, "PATH|-", "Write the main tables for a pull request.")
    ] = None
    latex: Annotated[
        str | None, option(_OUTPUT, "PATH|-", "Write the main tables for a paper (booktabs).")
    ] = None
    lang: Annotated[
        str, option(_OUTPUT, "en|zh", "The reports' language: English (default) or Chinese.")
    ] = ENGLISH
    show_rows: Annotated[
        str, option(_OUTPUT, "AXIS", "The matrix's rows: truth (default) or predicted.")
    ] = "truth"
    normalize: Annotated[
        str | None, option(_OUTPUT, "BY", "Show the matrix as shares: truth, predicted or all.")
    ] = None
    require: Annotated[
        list[str] | None,
        option(_OUTPUT, "TEST", 'Exit 1 unless it holds: "ap50>=0.6", "cat:recall>=0.9".'),
    ] = None

    def __post_init__(self) -> None:
        if len(piped := [flag for flag, path in self.texts.items() if path == "-"]) > 1:
            raise InputError(
                f"{' and '.join(piped)} cannot share standard output. Name a file for all but one."
            )
        if self.port is not None and not self.serve:
            raise InputError("--port is that of the server. Add --serve, or leave it out.")
        require_choice("--lang", self.lang, LANGUAGES)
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


Scheduler = Annotated[
    str | None, option(READING, "local|ADDRESS", "Evaluate Parquet files on a Dask cluster.")
]
