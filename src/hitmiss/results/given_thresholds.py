"""Thresholds that were chosen elsewhere: reading them, and fitting them to a result's classes."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.names import class_name
from hitmiss.base.text import without_stray_bytes
from hitmiss.formats.io.decoding import first_bytes, read_text
from hitmiss.formats.io.json_files import decode_document
from hitmiss.formats.io.temporary import copying_pipes
from hitmiss.formats.origin import PathLike
from hitmiss.inputs.options import Score, checked_threshold

_CLASS_COLUMNS = ("name", "class", "label", "category", "类别", "名称")
_THRESHOLD_COLUMNS = ("threshold", "score", "conf", "confidence", "阈值")
_GUARDED_FORMULA = re.compile(r"\A'(?=\s*[=+\-@＝＋－＠])")


class ThresholdSource(NamedTuple):
    path: Path
    is_report: bool = False
    """Whether hitmiss wrote the file, so that no name in it is mistyped."""
    positive: str | None = None
    """The class that a classifier's one threshold is about."""
    of_boxes: bool | None = None
    """Whether a detector's scores are meant, where that is known."""

    @property
    def name(self) -> str:
        return without_stray_bytes(self.path.name)


class _OneThreshold(float):
    source: ThresholdSource


class _ClassThresholds(dict[str, float]):
    source: ThresholdSource


def read_thresholds(path: PathLike, *, encoding: str = "utf-8") -> Score:
    """Read thresholds that were chosen earlier, to judge them on other data.

    Args:
        path: A JSON report, its `classes.csv`, a table with the two columns class and threshold,
            or a JSON object of class to threshold.
        encoding: The encoding of a table that has no byte-order mark, such as gbk.

    Returns:
        A number, or a dict of class to number, to give to a result's `at`. That report then names
        the file, and suggests no other threshold.

    Raises:
        InputError: The file holds no threshold.
    """
    path = Path(path)
    if path.is_dir():
        raise InputError("{path}: is a folder. Give the classes.csv in it, or a report.", path=path)
    with copying_pipes():
        is_json = path.suffix.lower() == ".json" or first_bytes(path).lstrip().startswith(b"{")
        by_class, is_one, source = (_from_json if is_json else _from_table)(path, encoding)
    if not by_class:
        raise InputError(
            "{path}: holds no threshold. Choose one with --score=best or a floor.", path=path
        )
    given = _OneThreshold(next(iter(by_class.values()))) if is_one else _ClassThresholds(by_class)
    given.source = source
    return given


def source_of(score: Any) -> ThresholdSource | None:
    return score.source if isinstance(score, _OneThreshold | _ClassThresholds) else None


def fitted(
    score: Score, source: ThresholdSource, labels: Sequence[Key], settings: Mapping[str, Any]
) -> Score:
    """Give a file's thresholds to a result's classes, by name or else by the model's number."""
    if source.of_boxes not in (None, "protocol" in settings):
        raise InputError("{path}: holds the thresholds of another task.", path=source.path)
    if not isinstance(score, Mapping):
        if source.positive and settings.get("positive") not in (None, source.positive):
            raise InputError(
                "{path}: its threshold is for the class {theirs!r}, but here the positive class is "
                "{ours!r}. Give --positive={theirs}.",
                path=source.path,
                theirs=source.positive,
                ours=settings["positive"],
            )
        return score
    by_name = {class_name(label): label for label in labels}
    if by_name.keys().isdisjoint(score) and not source.is_report:
        numbers = settings.get("class_ids", {})
        by_name = {str(numbers[str(label)]): label for label in labels if str(label) in numbers}
    known = {by_name[name]: value for name, value in score.items() if name in by_name}
    unknown = [name for name in score if name not in by_name]
    # Other data may lack a class. But a mistyped name would leave its class at the default.
    if not known or (unknown and len(known) < len(labels) and not source.is_report):
        raise InputError(
            "{path}: has thresholds for {unknown}, but the classes are {labels}. Name them alike.",
            path=source.path,
            unknown=format_some(unknown),
            labels=format_some(labels, 20),
        )
    return known


def _from_json(path: Path, encoding: str) -> tuple[dict[str, float], bool, ThresholdSource]:
    from hitmiss.results.stored import read_report

    content = decode_document(read_text(path, encoding), object, path)
    if isinstance(content, dict) and all(type(one) in (int, float) for one in content.values()):
        by_class = {class_name(name): checked_threshold(one) for name, one in content.items()}
        return by_class, False, ThresholdSource(path)
    report = read_report(content, str(path)).document
    settings, rows = report["settings"], report["classes"]
    source = ThresholdSource(path, True, settings.get("positive"), "protocol" in settings)
    if settings["score"] is not None:
        return {"": settings["score"]}, True, source
    given = (row for row in rows if row.get("threshold") is not None)
    return {class_name(row["name"]): row["threshold"] for row in given}, False, source


def _from_table(path: Path, encoding: str) -> tuple[dict[str, float], bool, ThresholdSource]:
    from hitmiss.formats.tables import read_sheet

    sheet = read_sheet(path, encoding, expected=_THRESHOLD_COLUMNS)
    names: str | int | None = sheet.find(*_CLASS_COLUMNS)
    values: str | int | None = sheet.find(*_THRESHOLD_COLUMNS)
    if len(sheet.columns) == 2:
        if (
            values is None
            and not sheet.has_schema
            and re.fullmatch(r"[-+\d.,eE]+", sheet.columns[1])
        ):
            sheet = read_sheet(path, encoding, header=False)
        names, values = (1, 0) if values and values == sheet.columns[0] else (0, 1)
    if names is None or values is None:
        raise InputError(
            "{path}: needs the two columns class and threshold, but has {columns}.",
            path=path,
            columns=format_some(sheet.columns, 20),
        )
    by_class: dict[str, float] = {}
    numbers = sheet.numbers(values, empty=0).tolist()
    for row, (name, text) in enumerate(zip(sheet.texts(names), sheet.texts(values), strict=True)):
        name = class_name(_GUARDED_FORMULA.sub("", name))
        if text and by_class.setdefault(name, numbers[row]) != numbers[row]:
            raise InputError(
                "{place}: {key!r} had another value before.",
                place=sheet.place(values, row),
                key=name,
            )
    is_report = {"support", "tp", "fn"} <= set(sheet.columns)
    # Of two classes, `classes.csv` gives only the positive one a threshold.
    positive = next(iter(by_class)) if is_report and (len(sheet), len(by_class)) == (2, 1) else None
    is_one = is_report and "threshold_text" not in sheet.columns and len({*by_class.values()}) == 1
    return by_class, is_one, ThresholdSource(path, is_report, positive)
