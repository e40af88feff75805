"""A result's weak spots: the features that every task has, and the findings in rows and words."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hitmiss.base.arrays import Array, Floats, Ints
from hitmiss.base.categorical import Key
from hitmiss.base.errors import InputWarning
from hitmiss.base.language import N_, Message, _, listed, remarked
from hitmiss.base.names import normalize_name
from hitmiss.base.text import format_rate
from hitmiss.metrics.weak_spots import MIN_IMAGES, Feature, Finding, Items, find_weak_spots
from hitmiss.report.table import Table
from hitmiss.report.titles import metric_title
from hitmiss.report.views import Block, Example, ExampleList, Images, Section

OBJECTS = N_("{count:,} objects on {images:,} images")
PREDICTIONS = N_("{count:,} predictions on {images:,} images")

_COLUMNS = ("feature", "condition", "figure", "inside", "outside", "count", "images")
_FEW = 5
_STORED_EXAMPLES = 12
_MAX_VALUES = 50
"""Of an attribute's values, only the most common are tried."""
_WORDS = {
    "size": (N_("size"), N_("Small objects"), N_("Large objects")),
    "aspect": (N_("width / height"), N_("Taller objects"), N_("Wider objects")),
    "border": (
        N_("contact with the border"),
        "",
        N_("Objects at the border"),
    ),
    "overlap": (
        N_("IoU with a neighbour"),
        "",
        N_("Objects that overlap"),
    ),
    "objects": (N_("objects per image"), N_("Images with few objects"), N_("Crowded images")),
    "image size": (N_("image size"), N_("Small images"), N_("Large images")),
    "folder": (N_("folder"), "", ""),
    "brightness": (N_("brightness"), N_("Dark images"), N_("Bright images")),
    "contrast": (N_("contrast"), N_("Images of low contrast"), N_("Images of high contrast")),
    "sharpness": (N_("sharpness"), N_("Blurred images"), N_("Sharp images")),
}
"""Each feature's title, and what its low and its high end are called."""


class Outcomes(NamedTuple):
    """What a task gives the search for one figure. The items have only their own features."""

    figure: str
    items: Items
    amount: str
    """How to say how many they are, marked with `N_`."""
    examples: Callable[[Ints], Sequence[Example]]


class _Attribute(NamedTuple):
    """The key of a user's feature, which may be named like one of hitmiss's."""

    name: str


class WeakSpots:
    """The search of one result.

    Args:
        outcomes: What to search.
        labels: The classes, as people call them.
        names: Each image's path or id.
        images: Their sizes and pictures.
        attributes: By name, a value for each image.
        warnings: About how those were read.
    """

    def __init__(
        self,
        outcomes: Sequence[Outcomes],
        labels: Sequence[Key],
        names: Sequence[Any],
        images: Images | None,
        attributes: Mapping[str, Sequence[Any]],
        warnings: Sequence[InputWarning],
    ) -> None:
        self.warnings = warnings
        features: dict[Hashable, Feature] = {"folder": _folders(names), **_of_pictures(images)}
        features |= {_Attribute(name): _of_values(name, one) for name, one in attributes.items()}
        self._kinds = [_with_features(one.items, features) for one in outcomes]
        self._outcomes, self._labels, self._images = outcomes, labels, len(names)
        self._findings = find_weak_spots(self._kinds)
        self.searched = list(dict.fromkeys(name for one in self._kinds for name in one.features))

    def table(self) -> Table:
        rows = list(map(self._row, self._findings))
        return Table._from_rows(rows) if rows else Table({name: [] for name in _COLUMNS})

    def section(self, *, whole: bool = False, examples: bool = False) -> Section:
        """Say the first few findings, or with `whole` all. With `examples`, each opens its own."""
        findings = self._findings[: None if whole else _FEW]
        blocks: list[Block] = []
        for number, finding in enumerate(findings):
            outcome, text = self._kinds[finding.kind].outcome[finding.rows], self._sentence(finding)
            rows = finding.rows[np.argsort(outcome, kind="stable")][: np.count_nonzero(outcome < 1)]
            show = partial(_some_examples, self._outcomes[finding.kind], rows)
            opening = ExampleList(f"weak-spot-{number}", text, len(rows), show, _STORED_EXAMPLES)
            blocks.append(opening if examples else text)
        if examples and findings:
            blocks.append(_("Open a finding to see its mistakes."))
        title = _("Weak spots: {count:,}", count=len(self._findings))
        remark = _("most costly first") if findings else ""
        return Section("weak_spots", title, [*blocks, *self._notes(len(findings))], remark)

    def _notes(self, shown: int) -> Iterator[str]:
        if shown < len(self._findings):
            yield _(Message("--weak-spots lists them all."))
        if shown:
            yield _("These are associations, not causes. Each class is compared with itself.")
        if not self.searched:
            yield _(Message("There was nothing to search by. Give --attributes or --images."))
            return
        features = listed(map(_title, self.searched))
        if shown:
            yield _("Searched: {features}.", features=features)
            return
        yield _("None found. Searched: {features}.", features=features)
        if self._images < MIN_IMAGES:
            yield _("Under {count} images or samples are too few to tell.", count=MIN_IMAGES)

    def _row(self, finding: Finding) -> dict[str, Any]:
        (feature, low, high, label), items = finding.slice, self._kinds[finding.kind]
        if names := items.features[feature].names:
            condition = names[int(low)]
        elif math.isinf(low) or math.isinf(high):
            condition = f"< {_number(high)}" if math.isinf(low) else f">= {_number(low)}"
        else:
            condition = f">= {_number(low)} and < {_number(high)}"
        values = (
            feature.name if isinstance(feature, _Attribute) else feature,
            condition if label is None else f"{condition}, class {self._labels[label]}",
            self._outcomes[finding.kind].figure,
            *(finding.inside, finding.outside),
            *(len(finding.rows), len(np.unique(items.image[finding.rows]))),
        )
        return dict(zip(_COLUMNS, values, strict=True))

    def _sentence(self, finding: Finding) -> str:
        row, where = self._row(finding), self._where(finding)
        if (label := finding.slice.label) is not None:
            where = _("{where}, in the class “{name}”", where=where, name=self._labels[label])
        return _(
            "{where}: {figure} {inside} against {outside} elsewhere; {amount}.",
            where=where,
            figure=metric_title(row["figure"]),
            inside=format_rate(finding.inside),
            outside=format_rate(finding.outside),
            amount=_(self._outcomes[finding.kind].amount, count=row["count"], images=row["images"]),
        )

    def _where(self, finding: Finding) -> str:
        feature, low, high, _label = finding.slice
        fields = {"feature": _title(feature), "low": _number(low), "high": _number(high)}
        if feature == "border":
            return _(_WORDS["border"][2])
        if names := self._kinds[finding.kind].features[feature].names:
            return _("Where {feature} is “{value}”", value=names[int(low)], **fields)
        if math.isinf(low):
            end, condition = 1, _("{feature} under {high}", **fields)
        elif math.isinf(high):
            end, condition = 2, _("{feature} {low} or more", **fields)
        else:
            end, condition = 0, _("{feature} from {low} to under {high}", **fields)
        if end and isinstance(feature, str):
            return remarked(_(_WORDS[feature][end]), condition)
        return _("With {condition}", condition=condition)


def objects_per_image(image: Ints) -> Feature:
    """Count, for each true object, those on its image."""
    return Feature(np.bincount(image)[image])


def _with_features(items: Items, of_images: Mapping[Hashable, Feature]) -> Items:
    """Add the images' features, and drop those in which no two items differ."""
    features = {**items.features, **{key: one.take(items.image) for key, one in of_images.items()}}
    return items._replace(features={key: one for key, one in features.items() if _varies(one)})


def _varies(feature: Feature) -> bool:
    """Items without a name differ from those with one, but an unknown number says nothing."""
    known = feature.values[np.isfinite(feature.values)]
    return len(known) > 0 and bool(((feature.values if feature.names else known) != known[0]).any())


def _folders(names: Sequence[Any]) -> Feature:
    """Name each folder by the end of its path, as little of it as tells all apart."""
    folders = [
        name.replace("\\", "/").rpartition("/")[0] if isinstance(name, str) else ""
        for name in names
    ]
    paths = set(folders) - {""}
    depths = range(1, max((path.count("/") for path in paths), default=1) + 1)
    tails = ({path: "/".join(path.split("/")[-n:]) for path in paths} for n in (*depths, 0))
    short = next(one for one in tails if len(set(one.values())) == len(paths))
    return _categories([short.get(folder, "") for folder in folders])


def _of_pictures(images: Images | None) -> dict[Hashable, Feature]:
    if images is None:
        return {}
    views = [images[position] for position in range(len(images))]
    sizes: Floats = np.array([math.prod(view.size or [math.nan]) for view in views], float)
    features: dict[str, Array] = {}
    if images.folder is not None:
        from hitmiss.inputs.pictures import measure_pictures

        features = measure_pictures(images.folder, [view.file for view in views])
        sizes = np.where(np.isnan(sizes), features.pop("pixels"), sizes)
    return {name: Feature(one) for name, one in {"image size": np.sqrt(sizes), **features}.items()}


def _of_values(name: str, values: Sequence[Any]) -> Feature:
    # A result of arrays loads none of the readers.
    from hitmiss.inputs.attributes import as_numbers

    texts = ["" if value is None else normalize_name(str(value)) for value in values]
    if number_of := as_numbers(texts, name):
        return Feature(np.array([number_of.get(text, math.nan) for text in texts]))
    return _categories(["" if text in ("nan", "<NA>", "NaT") else text for text in texts])


def _categories(texts: Sequence[str]) -> Feature:
    """Number the common values. An id or a free text has none."""
    counts = sorted(Counter(filter(None, texts)).items(), key=lambda one: (-one[1], one[0]))
    codes = {text: code for code, (text, count) in enumerate(counts[:_MAX_VALUES]) if count > 4}
    values = np.array([codes.get(text, math.nan) for text in texts])
    return Feature(values, list(codes))


def _title(feature: Hashable) -> str:
    return feature.name if isinstance(feature, _Attribute) else _(_WORDS[str(feature)][0])


def _number(value: float) -> str:
    return np.format_float_positional(float(value), trim="-")


def _some_examples(outcomes: Outcomes, rows: Ints, part: slice) -> Sequence[Example]:
    return outcomes.examples(rows[part])
