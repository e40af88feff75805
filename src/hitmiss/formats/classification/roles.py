"""Which column of a table holds the truth, the predictions, the scores or the ids."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Protocol, TypeAlias

from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import option
from hitmiss.formats.tables import Sheet
from hitmiss.formats.tables.cells import normalize_column_name

Choice: TypeAlias = str | Sequence[str] | None
"""A column's name; or several, as a list, with commas between them, or with a `*`."""

TRUTH = (
    *("y_true", "truth", "true", "true_label", "true_labels", "true_class", "ground_truth", "gt"),
    *("gt_label", "gt_class", "actual", "actual_label", "actual_class", "gold", "gold_label"),
    *("y_test", "observed"),
    *("真实标签", "真实类别", "真实值", "真实", "实际标签", "实际类别", "实际值"),
)
PREDICTED = (
    *("y_pred", "predicted", "prediction", "predictions", "pred", "preds", "pred_label", "y_hat"),
    *("predicted_label", "predicted_labels", "pred_class", "predicted_class", "prediction_label"),
    *("预测标签", "预测类别", "预测值", "预测结果", "预测"),
)
EITHER_SIDE = ("label", "labels", "target", "targets", "class", "category", "y", "标签", "类别")
SCORE = (
    *("y_score", "score", "scores", "probability", "probabilities", "prob", "probs", "proba"),
    *("y_prob", "y_proba", "pred_prob", "pred_proba", "pred_score", "logit", "logits"),
    *("predict_proba", "decision_function"),
    *("概率", "得分", "分数"),
)
CONFIDENCE = ("confidence", "conf", "置信度")
WEIGHT = ("sample_weight", "sample_weights")
IDS = (
    *("id", "sample_id", "sample", "image_id", "image", "file_name", "file", "path", "image_path"),
    *("image_name", "uid", "编号", "文件名", "file_path", "image_file", "img_path", "img_name"),
    *("图片名", "图片路径", "文件路径"),
)
USUAL_NAMES = (*TRUTH, *PREDICTED, *EITHER_SIDE, *SCORE, *CONFIDENCE, *WEIGHT, *IDS)

KEYWORD_OF_ROLE = {
    "truth": "truth_column",
    "predictions": "pred_column",
    "scores": "score_columns",
    "confidence": "confidence_column",
    "weights": "weight_column",
    "ids": "id_column",
}

_SCORE_WORD = (
    "(?:y_|pred_|predicted_)?(?:probability|proba|probs|prob|scores|score|logits|logit)|概率"
)
_CLASS_COLUMNS = (
    re.compile(rf"(?P<word>{_SCORE_WORD}|p(?![a-z]))[\s_.:(\[-]*(?P<of>.+?)[)\]]?", re.IGNORECASE),
    re.compile(rf"(?P<of>.+?)[\s_.:-]+(?P<word>{_SCORE_WORD})", re.IGNORECASE),
)
_ENDS_IN_ID = re.compile(r".*(?:[\W_][iI][dD]|[a-z]I[dD])")
_NOT_A_SAMPLE_ID = re.compile("class|label|category|pred|true|target", re.IGNORECASE)


class ReaderOptions(Protocol):
    """What the readers use of a classifier's declared options."""

    @property
    def encoding(self) -> str: ...

    @property
    def label_separator(self) -> str | None: ...

    @property
    def positive(self) -> Key | None: ...

    def chosen_columns(self) -> Mapping[str, Choice]:
        """Give the columns that the user named, by the option's keyword."""

    def class_spellings(self) -> Collection[str]:
        """List the ids and names of the declared classes."""


def expected_names(options: ReaderOptions) -> list[str]:
    """List the names that mark a header: the usual ones, and those that the user chose."""
    choices = options.chosen_columns().values()
    wholes = [choice for choice in choices if isinstance(choice, str)]
    return [*USUAL_NAMES, *wholes, *(name for choice in choices for name in _split(choice))]


@dataclass
class ColumnRoles:
    """Assigns a table's columns to roles, each column to one at most."""

    sheet: Sheet
    options: ReaderOptions
    assigned: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def chosen(self) -> dict[str, Any]:
        """The user's `Choice` for each role that has one."""
        given = self.options.chosen_columns()
        return {role: given[name] for role, name in KEYWORD_OF_ROLE.items() if name in given}

    def assign_chosen(self, *roles: str) -> None:
        """Give these roles the columns that the user chose, if any."""
        for role in filter(self.chosen.__contains__, roles):
            choice = self.chosen[role]
            whole = isinstance(choice, str) and self.sheet.find(choice)
            names = [whole] if whole and "*" not in choice else _split(choice)
            columns = [column for name in names for column in self._matching(name)]
            if not columns or len(set(columns)) < len(columns):
                raise InputError(
                    "{option} must name each column once, not {choice!r:.200}.",
                    option=option(KEYWORD_OF_ROLE[role]),
                    choice=choice,
                )
            self.assigned[role] = columns

    def assign_by_name(self, role: str, *tiers: Sequence[str]) -> list[str]:
        """Give a role's columns. If it has none yet, take the one with a usual name."""
        for aliases in () if role in self.assigned else tiers:
            wanted = set(map(normalize_column_name, aliases))
            found = [name for name in self.free() if normalize_column_name(name) in wanted]
            if len(found) > 1:
                raise InputError(
                    "{file}: any of the columns {columns} could be the one to read. Name one with "
                    "{option}.",
                    file=self.sheet.origin.name,
                    columns=format_some(found),
                    option=option(KEYWORD_OF_ROLE[role]),
                )
            if found:
                self.assigned[role] = found
                break
        return self.assigned.get(role, [])

    def require_chosen_ids(self) -> None:
        if "ids" in self.chosen:
            self.sheet.require(self.chosen["ids"])

    def free(self) -> list[str]:
        """List the columns that have no role yet, apart from ids and pandas' index."""
        used = {name for names in self.assigned.values() for name in names} | set(self.id_columns())
        return [
            name
            for name in self.sheet.columns
            if name and name not in used and not name.startswith(("Unnamed: ", "__index_level"))
        ]

    def id_columns(self) -> list[str]:
        """List the columns that may tell samples apart, likeliest first."""
        if "ids" in self.chosen:
            return [name] if (name := self.sheet.find(self.chosen["ids"])) else []
        rank = {normalize_column_name(alias): position for position, alias in enumerate(IDS)}
        roles = {name for names in self.assigned.values() for name in names}
        columns = [name for name in self.sheet.columns if name not in roles]
        usual = [name for name in columns if normalize_column_name(name) in rank]
        others = [name for name in columns if _ENDS_IN_ID.fullmatch(name) and name not in usual]
        others = [name for name in others if not _NOT_A_SAMPLE_ID.search(name)]
        return sorted(usual, key=lambda name: rank[normalize_column_name(name)]) + others

    def likeliest_id_column(self) -> str | None:
        return next(iter(self.id_columns()), None)

    def class_columns(self, classes: Iterable[object]) -> list[str]:
        """Find columns such as `prob_cat` and `prob_dog`, which share a word and name classes."""
        known = {str(key).casefold() for key in (*classes, *self.options.class_spellings())}
        families: dict[tuple[int, str], dict[str, str]] = {}
        for name in self.free():
            for form, pattern in enumerate(_CLASS_COLUMNS):
                if found := pattern.fullmatch(name):
                    family = families.setdefault((form, found["word"].casefold()), {})
                    family[name] = found["of"].casefold()
        positive = "1" if self.options.positive is None else str(self.options.positive).casefold()
        # Probabilities come before logits, since only they can be calibrated.
        for _, family in sorted(families.items(), key=lambda item: "logit" in item[0][1]):
            of = list(family.values())
            several = len(of) > 1 and (known.intersection(of) or all(map(str.isdecimal, of)))
            if several or of == [positive]:
                return list(family)
        return []

    def bare_class_columns(self, classes: Iterable[object], alone: bool) -> list[str]:
        """Find columns named just `cat` and `dog`. If `alone`, every free column must be one."""
        required = {str(key).casefold() for key in classes}
        known = required | {name.casefold() for name in self.options.class_spellings()}
        free = self.free()
        found = [name for name in free if name.casefold() in known or name.isdecimal()]
        complete = len(found) >= max(len(required), 2) and not (alone and len(found) < len(free))
        return found if complete and known.intersection(map(str.casefold, found)) else []

    def _matching(self, name: str) -> list[str]:
        if "*" in name and name not in self.sheet.columns:
            pattern = name.casefold().replace("[", "[[]")
            found = [own for own in self.sheet.columns if fnmatchcase(own.casefold(), pattern)]
            if found:
                return found
        return [self.sheet.require(name)]


def _split(choice: Choice) -> list[str]:
    names = re.split("[,，]", choice) if isinstance(choice, str) else choice or ()
    return [text for name in names if (text := str(name).strip())]
