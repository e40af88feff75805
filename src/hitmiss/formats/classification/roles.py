"""Which column of a table holds what."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TypeAlias

from hitmiss.base.errors import InputError, format_some
from hitmiss.base.language import option
from hitmiss.formats.tables import Sheet
from hitmiss.formats.tables.cells import simplified

Choice: TypeAlias = str | Sequence[str] | None
"""A column's name; or several, as a list, with commas between them, or with a `*`."""

TRUTH = (
    *("y_true", "truth", "true", "true_label", "true_labels", "true_class", "ground_truth", "gt"),
    *("gt_label", "gt_class", "actual", "actual_label", "actual_class", "gold", "gold_label"),
    *(
        "y_test",
        "observed",
        "真实标签",
        "真实类别",
        "真实值",
        "真实",
        "实际标签",
        "实际类别",
        "实际值",
    ),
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
    *("概率", "得分", "分数"),
)
CONFIDENCE = ("confidence", "conf", "置信度")
WEIGHT = ("sample_weight", "sample_weights")
IDS = (
    *("id", "sample_id", "sample", "image_id", "image", "file_name", "file", "path", "image_path"),
    *("image_name", "uid", "编号", "文件名", "file_path", "image_file", "img_path", "img_name"),
    *("图片名", "图片路径", "文件路径"),
)
KNOWN = (*TRUTH, *PREDICTED, *EITHER_SIDE, *SCORE, *CONFIDENCE, *WEIGHT, *IDS)

KEYWORD_OF_ROLE = {
    "truth": "truth_column",
    "predictions": "pred_column",
    "scores": "score_columns",
    "confidence": "confidence_column",
    "weights": "weight_column",
}

_WORD = "(?:y_|pred_|predicted_)?(?:probability|proba|probs|prob|scores|score|logits|logit)|概率"
_CLASS_COLUMNS = (
    re.compile(rf"(?P<word>{_WORD}|p(?![a-z]))[\s_.:(\[-]*(?P<of>.+?)[)\]]?", re.IGNORECASE),
    re.compile(rf"(?P<of>.+?)[\s_.:-]+(?P<word>{_WORD})", re.IGNORECASE),
)
_ENDS_IN_ID = re.compile(r".*(?:[\W_][iI][dD]|[a-z]I[dD])")


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """What a user may tell the reader."""

    truth_column: Choice = None
    pred_column: Choice = None
    score_columns: Choice = None
    confidence_column: str | None = None
    weight_column: str | None = None
    id_column: str | None = None
    encoding: str = "utf-8"
    classes: Collection[str] = ()
    """The ids and names of classes that the user declared."""
    positive: str | None = None
    expects_scores: bool = False
    """Whether unnamed numbers are scores, even if all are whole."""
    label_separator: str | None = None
    """With it, cells of labels stay text as they are, and may be empty."""

    @property
    def choices(self) -> list[Choice]:
        sides = [self.truth_column, self.pred_column, self.score_columns]
        return [*sides, self.confidence_column, self.weight_column, self.id_column]

    @property
    def named(self) -> list[str]:
        """Every column that may have been asked for by name."""
        wholes = [choice for choice in self.choices if isinstance(choice, str)]
        return [*wholes, *(name for choice in self.choices for name in _parts(choice))]


@dataclass
class Roles:
    """Hands out a table's columns, each for one role at most."""

    sheet: Sheet
    options: TableOptions
    taken: dict[str, list[str]] = field(default_factory=dict)

    def claim(self, role: str, choice: Choice) -> list[str]:
        """The columns that the user chose for a role."""
        if choice is None:
            return []
        whole = isinstance(choice, str) and self.sheet.find(choice)
        names = [whole] if whole and "*" not in choice else _parts(choice)
        columns = [column for name in names for column in self._matching(name)]
        if not columns or len(set(columns)) < len(columns):
            raise InputError(f"Name each column for the {role} once, not {choice!r:.200}.")
        self.taken[role] = columns
        return columns

    def recognise(self, role: str, *tiers: Sequence[str]) -> list[str]:
        """The role's chosen columns, or else the one that has a usual name."""
        for aliases in () if role in self.taken else tiers:
            wanted = set(map(simplified, aliases))
            found = [name for name in self.free() if simplified(name) in wanted]
            if len(found) > 1:
                raise InputError(
                    f"{self.sheet.origin.name}: any of the columns {format_some(found)} could hold "
                    f"the {role}. Name one with {option(KEYWORD_OF_ROLE[role])}."
                )
            if found:
                self.taken[role] = found
                break
        return self.taken.get(role, [])

    def free(self) -> list[str]:
        """The columns that have no role yet, apart from ids and the index that pandas writes."""
        used = {name for names in self.taken.values() for name in names} | set(self.id_columns())
        return [
            name
            for name in self.sheet.columns
            if name and name not in used and not name.startswith(("Unnamed: ", "__index_level"))
        ]

    def id_columns(self) -> list[str]:
        """The columns that may tell samples apart, likeliest first."""
        if self.options.id_column is not None:
            return [name] if (name := self.sheet.find(self.options.id_column)) else []
        rank = {simplified(alias): position for position, alias in enumerate(IDS)}
        roles = {name for names in self.taken.values() for name in names}
        columns = [name for name in self.sheet.columns if name not in roles]
        usual = [name for name in columns if simplified(name) in rank]
        others = [name for name in columns if _ENDS_IN_ID.fullmatch(name) and name not in usual]
        unlikely = re.compile("class|label|category|pred|true|target", re.IGNORECASE)
        others = [name for name in others if not unlikely.search(name)]
        return sorted(usual, key=lambda name: rank[simplified(name)]) + others

    def class_columns(self, classes: Iterable[object]) -> list[str]:
        """The columns such as `prob_cat` and `prob_dog`, which share a word and name classes."""
        known = {str(key).casefold() for key in (*classes, *self.options.classes)}
        families: dict[tuple[int, str], dict[str, str]] = {}
        for name in self.free():
            for form, pattern in enumerate(_CLASS_COLUMNS):
                if found := pattern.fullmatch(name):
                    family = families.setdefault((form, found["word"].casefold()), {})
                    family[name] = found["of"].casefold()
        positive = (self.options.positive or "1").casefold()
        # Probabilities come before logits, since only they can be calibrated.
        for _, family in sorted(families.items(), key=lambda item: "logit" in item[0][1]):
            of = list(family.values())
            several = len(of) > 1 and (known.intersection(of) or all(map(str.isdecimal, of)))
            if several or of == [positive]:
                return list(family)
        return []

    def bare_class_columns(self, classes: Iterable[object], alone: bool) -> list[str]:
        """Columns named just `cat` and `dog`. If `alone`, every free column must be one."""
        required = {str(key).casefold() for key in classes}
        known = required | {name.casefold() for name in self.options.classes}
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


def _parts(choice: Choice) -> list[str]:
    names = re.split("[,，]", choice) if isinstance(choice, str) else choice or ()
    return [text for name in names if (text := str(name).strip())]
