"""Stored JSON reports of any release: reading them, and whether their figures can be compared."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from hitmiss.base.errors import InputError
from hitmiss.base.language import Message, option_name
from hitmiss.base.text import format_count, without_stray_bytes
from hitmiss.formats.io.decoding import first_bytes, read_text
from hitmiss.formats.io.json_files import decode_document
from hitmiss.inputs.options import SCORING, Options
from hitmiss.metrics.floors import Floors
from hitmiss.report.table import Table
from hitmiss.results.document import SCHEMA, Document, named_figures, numbers_in

_THIS_RUN = Message("This run")
_START = re.compile(rb'\W*"schema"\s*:\s*\d+\s*,\s*"task"')
_OF_SEVERAL = ("comparison", "summary", "agreement")
_TRUTH_SIZES = ("images", "truths", "samples", "pixels")
_NO_FIGURES = ("support", "negatives", "threshold", "classes")
_TYPED_PLACES = 3
"""A threshold with more decimals than this was chosen from a model's scores."""

_OF_THE_INPUT = (
    *("pred_class_map", "resize", "details", "label_separator"),
    *("single_label", "multi_label", "keep_unlabelled"),
)
"""Options that say how one run's files are written, and not how they are scored."""
_IF_BOTH_HAVE = ("mask_threshold", "ap_average", "raw_scores", "tolerance")
"""Settings that a run lacks where its input leaves no choice."""


class _Class(msgspec.Struct):
    name: str
    support: float
    threshold: float | None = None


class _Settings(msgspec.Struct):
    score: float | None
    beta: float


class _Shape(msgspec.Struct):
    """What the code relies on in a report."""

    settings: _Settings
    inputs: dict[str, Any]
    summary: dict[str, float | None]
    classes: list[_Class]
    micro: dict[str, float | None]
    macro: dict[str, float | None]
    weighted: dict[str, float | None]
    best_threshold: dict[str, Any] | None = None


class Stored(NamedTuple):
    """A report, and what messages call it."""

    name: str
    document: Document

    @classmethod
    def current(cls, document: Document) -> "Stored":
        """Name a report of this run: in a comparison, after its model."""
        return cls(document.get("name", _THIS_RUN), document)

    @property
    def short_name(self) -> str:
        """The name without folders, for reports."""
        is_path = not isinstance(self.name, Message)
        return without_stray_bytes(Path(self.name).name) if is_path else self.name


def refuse_reports(*sides: Any) -> None:
    """Refuse a file that starts as a JSON report does, as an input. A pipe is left unread."""
    for path in (Path(side) for side in sides if isinstance(side, str | os.PathLike)):
        start = b""
        with suppress(OSError, InputError):
            start = first_bytes(path) if path.is_file() else b""
        if _START.match(start.replace(b"\0", b"")):
            raise InputError(
                "{path}: is a report, and holds no labels or predictions. To set a run against a "
                "report, give its task's command --baseline. For the mean of several, use hitmiss "
                "summarize.",
                path=path,
            )


def read_report(source: Any, name: str) -> Stored:
    """Take one model's report: a JSON file, a result, or its dict. `name` is for the last two."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        name, source = str(path), decode_document(read_text(path, "utf-8"), object, path)
    elif hasattr(source, "_document"):
        source = source._document() | {"truth_checksum": getattr(source, "_truth_checksum", None)}
    if not isinstance(source, Mapping) or not isinstance(source.get("task"), str):
        raise InputError("{name}: is no report of hitmiss. Write one with --json.", name=name)
    if source.get("schema") != SCHEMA:
        raise InputError("{name}: comes from another release. Update hitmiss.", name=name)
    try:
        msgspec.convert(source, _Shape)
    except msgspec.ValidationError as error:
        raise InputError(
            "{name}: is no whole report of one model ({cause}). Write one with --json.",
            name=name,
            cause=source["task"] if source["task"] in _OF_SEVERAL else error,
        ) from None
    return Stored(name, source)


def require_same_rules(
    first: Stored, second: Stored, options: type[Options], *, may_decide: bool = False
) -> None:
    """Refuse reports that were scored in different ways, apart from their thresholds.

    With `may_decide`, what a run decided for itself may differ, but for geometry and protocol.
    """
    ours, theirs = (_rules(each.document, options) for each in (first, second))
    decided = {
        key for each in (first, second) for key in each.document["settings"].get("decided", ())
    }
    if "lifted_cap" in decided:
        decided.add("max_detections")
    free = decided - {"geometry", "protocol"} if may_decide else set()
    free |= {key for key in _IF_BOTH_HAVE if None in (ours.get(key), theirs.get(key))}
    if _nms_in_use(first.document) == _nms_in_use(second.document):
        free.add("nms")
    fixed = {key: value for key, value in ours.items() if key not in free}
    require_alike(first.name, second.name, fixed, theirs)


def require_alike(first: str, second: str, ours: Document, theirs: Document) -> None:
    """Refuse two named runs that differ in one of the settings in `ours`."""
    for key, value in ours.items():
        if value != theirs[key]:
            remedy = Message("Evaluate them alike.")
            if key == "positive":
                remedy = Message("Name the same class for both, with --positive.")
            raise InputError(
                "{first} and {second} differ in {setting}: {ours!r:.80} and {theirs!r:.80}. "
                "{remedy}",
                first=first,
                second=second,
                setting=key,
                ours=value,
                theirs=theirs[key],
                remedy=remedy,
            )


def require_same_threshold(first: Stored, second: Stored) -> None:
    if conflict := threshold_conflict(first, second):
        raise InputError("{cause} Evaluate them alike.", cause=conflict)


def threshold_conflict(first: Stored, second: Stored) -> str:
    """Say how the thresholds were given differently. One that each run chose may differ."""
    documents = first.document, second.document
    ours, theirs = (
        {row["name"]: row.get("threshold") for row in one["classes"]} for one in documents
    )
    goals = list(map(_threshold_goal, documents))
    is_same = all(ours[name] == theirs[name] for name in ours.keys() & theirs.keys())
    is_chosen = None in goals and not any("score" in goal for goal in goals if goal)
    costs = {one["settings"].get("miss_cost") for one in documents} - {None}
    if len(costs) < 2 and (is_same or is_chosen or goals[0] == goals[1]):
        return ""
    return Message(
        "{first} and {second} differ in the threshold: {ours} and {theirs}.",
        first=first.name,
        second=second.name,
        ours=_goal_text(goals[0]),
        theirs=_goal_text(goals[1]),
    )


def changes(result: Any, baseline: Stored, name: str = _THIS_RUN) -> Table:
    """Set each figure against the baseline's. If the thresholds conflict, those that need none."""
    current = read_report(result, name)
    require_same_rules(current, baseline, result._views.options)
    _require_same_truth(current, baseline)
    free = current.document["summary"] if threshold_conflict(current, baseline) else None
    earlier = all_figures(baseline.document)
    rows = [
        {
            "class": label,
            "metric": metric,
            "baseline_value": (before := earlier[label, metric]),
            "value": value,
            "difference": None if value is None or before is None else value - before,
        }
        for (label, metric), value in all_figures(current.document).items()
        if (label, metric) in earlier and (free is None or metric in free)
    ]
    if not rows:
        require_same_threshold(current, baseline)
    return Table._from_rows(rows)


def all_figures(document: Document) -> dict[tuple[str | None, str], float | None]:
    """List the figures by class and name. The whole model's have the class None."""
    parts = [(None, named_figures(document))]
    parts += [(row["name"], numbers_in(row)) for row in document["classes"]]
    return {
        (label, metric): value
        for label, figures in parts
        for metric, value in figures.items()
        if metric.rpartition(".")[2] not in _NO_FIGURES
    }


def _rules(document: Document, options: type[Options]) -> dict[str, Any]:
    """Give what decides how a report was scored. What an earlier release lacks was not in use."""
    settings = dict(document["settings"])
    if "protocol" in settings:
        settings.setdefault("geometry", "box")
    if settings.get("black_and_white"):
        settings["ignore_label"] = None
    settings["raw_scores"] = "raw" if settings.get("raw_scores") else settings.get("scores_from")
    settings["classes"] = sorted(map(str, settings.get("classes") or ()))
    settings["multilabel"] = settings.get("kind") == "multilabel"
    scoring = (
        name
        for name, declared in options.declarations().items()
        if (declared.shared or declared.panel == SCORING) and name not in (*_OF_THE_INPUT, "score")
    )
    keys = ("image_level", "geometry", "protocol", *scoring, "multilabel", "weighted", "ap_average")
    unused: tuple[Any, ...] = ([], {})
    return {"task": document["task"]} | {
        key: None if (value := settings.get(key)) is False or value in unused else value
        for key in keys
    }


def _nms_in_use(document: Document) -> Any:
    settings = document["settings"]
    decided = settings.get("decided", {})
    return decided["best_nms"] if "best_nms" in decided else settings.get("nms")


def _threshold_goal(document: Document) -> dict[str, Any] | None:
    """Give the options behind the threshold, or None if it was chosen in a way that is not told."""
    settings, score = document["settings"], document["settings"]["score"]
    if goal := {key: settings[key] for key in (*Floors._fields, "miss_cost") if key in settings}:
        return goal
    if (
        "thresholds_from" in settings
        or "score_rule" in settings
        or "score" in settings.get("decided", ())
    ):
        return None
    if score is None:
        is_per_class = any(row.get("threshold") is not None for row in document["classes"])
        return None if is_per_class else {"score": None}
    if score == (document.get("best_threshold") or {}).get("score"):
        return {"best": True}
    return {"score": score} if round(score, _TYPED_PLACES) == score else None


def _goal_text(goal: Mapping[str, Any] | None) -> str:
    if goal is None or "best" in goal:
        return Message("its own") if goal is None else Message("that of the best F-score")
    given = (f"{option_name(key)} {value:g}" for key, value in goal.items() if value is not None)
    return " ".join(given) or Message("none")


def _require_same_truth(first: Stored, second: Stored) -> None:
    ours, theirs = (_truth_counts(each.document) for each in (first, second))
    for key in ours | theirs:
        one, other = ours.get(key, 0), theirs.get(key, 0)
        # Weights add up a little differently in another order.
        if one is not None and other is not None and abs(one - other) > 1e-12 * one:
            raise InputError(
                "{first} and {second} were evaluated on different truth ({what}: {ours} and "
                "{theirs}). Make the baseline again, on this truth.",
                first=first.name,
                second=second.name,
                what=key[1],
                ours=format_count(one),
                theirs=format_count(other),
            )
    checksums = {each.document.get("truth_checksum") for each in (first, second)} - {None}
    if len(checksums) > 1:
        raise InputError(
            "{first} and {second} were evaluated on different truth: the counts agree, but labels, "
            "shapes or ids do not. Make the baseline again, on this truth.",
            first=first.name,
            second=second.name,
        )


def _truth_counts(document: Document) -> dict[tuple[str, str], float | None]:
    sizes = {("inputs", key): document["inputs"].get(key) for key in _TRUTH_SIZES}
    return sizes | {("classes", row["name"]): row["support"] for row in document["classes"]}
