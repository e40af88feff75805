"""A result that knows each image or sample, and so has examples, slices, groups and intervals."""

import zlib
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from hitmiss.base.arrays import Flags, Floats, Ints
from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import NOUNS, InputError, InputWarning, emit_warnings, format_some
from hitmiss.base.language import _
from hitmiss.base.names import normalize_name, spelling_key, stem_of
from hitmiss.base.progress import shows_progress, track
from hitmiss.inputs.images import KeyList, find_keys, values_by_key
from hitmiss.inputs.options import Options
from hitmiss.metrics.resampling import Bootstrap, Resampler
from hitmiss.report.display import Reportable
from hitmiss.report.paths import ITEM_COLUMNS
from hitmiss.report.table import Table
from hitmiss.report.views import (
    CountsView,
    Example,
    Images,
    ModelView,
    ReportView,
    Section,
    Threshold,
    Verdict,
)
from hitmiss.results.result import Result
from hitmiss.results.views import TaskViews, class_columns, counts_view, fields_of, verdict
from hitmiss.results.weak_spots import Outcomes, WeakSpots

Subset = TypeVar("Subset")
Attributes = dict[str, list[Any]]
"""By name, a value for each image or sample."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ItemizedResult(Result, Reportable):
    """Counts with the items behind them, which give examples, slices and intervals."""

    @abstractmethod
    def examples(self, *, truth: Key | None, predicted: Key | None) -> Table:
        """Exactly what one cell of the matrix counts."""

    @shows_progress("Resampling")
    def intervals(self, *, resamples: int = 1000, seed: int = 0, level: float = 0.95) -> Table:
        """Bootstrap intervals: how far each figure could move on other images or samples.

        Args:
            resamples: How often to draw the images or samples, from 20 to 100,000.
            seed: Decides the draws. The same seed gives the same intervals.
            level: The share of the resampled figures that an interval holds.

        Returns:
            The columns `metric`, `class`, `value`, `low` and `high`. `class` is None in the rows
            for the whole model.
        """
        bootstrap = Bootstrap(resamples, seed, level)
        resampler = self._resampler()
        values, samples = bootstrap.run(resampler)
        low, high = bootstrap.interval(samples)
        metrics, labels = map(list, zip(*resampler.metrics, strict=True))
        return Table(
            {"metric": metrics, "class": labels, "value": values, "low": low, "high": high}
        )

    @shows_progress("Analysing")
    def weak_spots(self, attributes: Any = None) -> Table:
        """Search for the kinds of object, image or sample on which the model is clearly worse.

        It tries the objects' size, shape, place and overlap, the images' size, folder and look, and
        every attribute, at the threshold in use. The findings are associations, not causes.

        Args:
            attributes: Further facts about each image or sample: a table's path, a data frame, or a
                dict of each attribute's name to what `group_by` takes.

        Returns:
            The columns `feature`, `condition`, `figure` (such as "recall"), its value `inside` and
            `outside`, and the `count` of items inside and of their `images`. The finding that costs
            the most errors comes first.
        """
        search = self._search_weak_spots(attributes)
        emit_warnings(search.warnings)
        return search.table()

    # What each task supplies to the shared code.

    @abstractmethod
    def _weak_spot_outcomes(self) -> list[Outcomes]:
        """The items behind each figure that `weak_spots` searches."""

    @abstractmethod
    def _item_paths(self) -> list[Any]:
        """Each image's or sample's file, or else its id."""

    @abstractmethod
    def _group_of_each(self, groups: Any) -> list[Any]:
        """Each image's or sample's value, from what `group_by` takes."""

    @abstractmethod
    def _read_attributes(
        self, table: Any, options: Any, only: str | None = None
    ) -> tuple[Attributes, list[InputWarning]]:
        """Read the `only` attribute from a table, or else all but the truth's own columns."""

    @abstractmethod
    def _on_items(self, positions: list[int], /) -> Self:
        """The result of the images or samples at these positions, which rise."""

    @property
    def _truth_file(self) -> Path | None:
        """Where the truth was read from, if that is known."""
        return None

    @property
    def _has_items(self) -> bool:
        """False where only counts were kept after all."""
        return True

    @abstractmethod
    def _resampler(self) -> Resampler:
        """The figures that get intervals, at the threshold in use."""

    def _binary_scores(self) -> tuple[Flags, Floats] | None:
        """Which samples are positive, and their scores, for a binary classifier without weights."""
        return None

    @abstractmethod
    def _truth_items(self) -> tuple[Table, Flags]:
        """Each true object or sample, and whether the model gets it right.

        The table holds the truth alone, so it is equal for two models of one truth.
        """

    def _truth_examples(self, rows: Ints) -> list[Example]:
        """Some rows of `_truth_items`, each with what the model made of it as its `reason`."""
        return [Example(fields=fields) for fields in fields_of(self._truth_items()[0][rows])]

    def _item_names(self) -> list[Iterable[Key]]:
        items = self._truth_items()[0]
        return [items[key].tolist() for key in ITEM_COLUMNS if key in items.columns]

    def _images(self) -> Images | None:
        """The images that examples lie on."""
        return None

    def _model_view(self, views: TaskViews) -> ModelView:
        """Build what follows from the counts. A task adds its examples, bars and sections."""
        headline_class = views.headline_class()

        @lru_cache(1)
        def result_at(score: float | None) -> ItemizedResult:
            return self if score is None else self.at(score)

        def counts_at(score: float | None) -> CountsView:
            result = result_at(score)
            counts = counts_view(
                result.confusion(), result._thresholds(), self.beta, headline_class
            )
            return counts._replace(matrix=views.matrix_in_words(counts.matrix))

        def verdict_at(score: float | None) -> Verdict:
            if score is None:
                return verdict(views)
            return verdict(self._views(result_at(score)._document(best=False)))

        return ModelView(
            counts_at=counts_at,
            verdict_at=verdict_at,
            in_use=Threshold(views.settings["score"], views.score_text()),
            setting=views.setting(),
            columns=class_columns(views, self._class_metrics()),
            terms=views.terms(),
            mistakes=views.mistake_sentences(),
            lead_rates=views.lead_rates,
            is_weighted=views.settings.get("weighted", False),
        )

    # The shared code.

    def _document(
        self, *, details: bool = False, cells: bool = False, best: bool = True
    ) -> dict[str, Any]:
        document = super()._document(details=details, cells=cells, best=best)
        return document | ({"truth_checksum": self._truth_checksum} if details else {})

    @cached_property
    def _truth_checksum(self) -> str | None:
        """Tells two truths of equal counts apart, in whatever order they are listed."""
        return _checksum(self._truth_items()[0])

    def _holds_attributes(self, truth: Path) -> bool:
        """Whether the truth is a file that can hold attributes too, such as a table."""
        return bool(self._truth_columns()) and not truth.is_dir()

    def _truth_columns(self) -> list[str]:
        """The columns that were read, where the truth is a table."""
        settings = self._settings()
        columns = settings.get("columns", {})
        fields = columns if "truth" in columns else settings.get("truth_fields", ())
        names = fields.values() if isinstance(fields, Mapping) else fields
        return [name for one in names for name in ([one] if isinstance(one, str) else one)]

    def _groups_by_attribute(
        self, name: str, table: Path, options: Options
    ) -> tuple[dict[Any, Self], list[InputWarning]]:
        """Give a result for each value of an attribute, or for each range of a measurement."""
        from hitmiss.inputs.attributes import in_ranges

        attributes, warnings = self._read_attributes(table, options, name)
        (values,) = attributes.values()
        if not (ranges := in_ranges(values, name)):
            return by_group((value or None for value in values), self._on_items), warnings
        groups = by_group(map(ranges.get, values), self._on_items)
        return {key: groups[key] for key in (*ranges.values(), None) if key in groups}, warnings

    def _search_weak_spots(
        self, attributes: Any = None, truth: Path | None = None, options: Options | None = None
    ) -> WeakSpots:
        outcomes, options = self._weak_spot_outcomes(), options or self._views.options()
        known, warnings, truth = Attributes(), list[InputWarning](), truth or self._truth_file
        if truth and truth.is_file() and self._holds_attributes(truth):
            # Nobody asked for the truth's own, so a file that has none must not cost the search.
            with suppress(InputError):
                known = self._read_attributes(truth, options)[0]
        if isinstance(attributes, Mapping):
            known |= {str(name): self._group_of_each(one) for name, one in attributes.items()}
        elif attributes is not None:
            given, warnings = self._read_attributes(attributes, options)
            known |= given
        labels = [self._views.class_words.get(str(label), label) for label in self.labels]
        return WeakSpots(outcomes, labels, self._item_paths(), self._images(), known, warnings)

    def _view(self, search: Callable[[], WeakSpots] | None = None) -> ReportView:
        views = self._views(self._document())
        model = self._model_view(views)

        def sections() -> list[Section]:
            found = (search or self._search_weak_spots)() if self._has_items else None
            cards = [found.section(whole=True, examples=True)] if found and found.searched else []
            return [*cards, *model.sections()]

        facts = [views.truth_size(), *views.facts()]
        models = {"model": model._replace(sections=sections)}
        warnings = self._report_warnings
        return ReportView(
            _(views.title), facts, models, warnings, self._images(), lambda: self._short_names
        )


class NamedImages(ItemizedResult):
    """A result whose items are images, which tables name by id or by file."""

    @property
    @abstractmethod
    def _image_names(self) -> KeyList:
        """The images, with their file names if those differ."""

    def _canonical_name(self, name: Any) -> Any:
        """A name that the user gave, as the task would write it."""
        return name

    def _item_names(self) -> list[Iterable[Key]]:
        return [self._image_names.keys, self._image_names.file_names.values()]

    def _holds_attributes(self, truth: Path) -> bool:
        is_coco = truth.name.lower().endswith((".json", ".json.gz")) and not truth.is_dir()
        return is_coco or super()._holds_attributes(truth)

    def _read_attributes(
        self, table: Any, options: Any, only: str | None = None
    ) -> tuple[Attributes, list[InputWarning]]:
        from hitmiss.inputs.attributes import read_image_attributes

        names, rename, skip = self._image_names, self._canonical_name, self._truth_columns()
        return read_image_attributes(table, names, rename, options.encoding, skip, only), []


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ImageResult(NamedImages):
    """Slices and groups, for a task that can evaluate some of its images."""

    @property
    @abstractmethod
    def images(self) -> list[Key]:
        """The truth's image ids."""

    def slice(self, images: Iterable[Key]) -> Self:
        """The evaluation of some of the images.

        Args:
            images: Their ids or file names.

        Returns:
            A full result, as if the other images had never been there.
        """
        wanted = checked_selection(images, "image", len(self.images))
        if is_mask(wanted):
            raise InputError(
                "slice takes image ids or file names, not a mask. List the images to keep."
            )
        names = KeyList(dict.fromkeys(map(self._canonical_name, wanted.values)), "slice")
        found = set(find_keys(self._image_names, names))
        return self._on_items([index for index, key in enumerate(self.images) if key in found])

    def group_by(
        self, groups: Mapping[Any, Hashable] | Callable[[Key], Hashable]
    ) -> dict[Any, Self]:
        """An evaluation for each value of an image attribute, such as the camera.

        Args:
            groups: A dict of image (id or file name) to value, or a function of the image id.
                Images that a dict leaves out form the group None.

        Returns:
            Value to full result.
        """
        return by_group(self._group_of_each(groups), self._on_items)

    def _group_of_each(self, groups: Any) -> list[Any]:
        images = self.images
        if isinstance(groups, Mapping):
            by_name = {self._canonical_name(name): value for name, value in groups.items()}
            values = map(values_by_key(self._image_names, by_name, "groups").get, images)
        elif callable(groups):
            values = map(groups, images)
        else:
            raise InputError(
                "group_by takes a dict of image to value, or a function of the image id, not a "
                "{kind}. For a series indexed by image, give its to_dict().",
                kind=type(groups).__name__,
            )
        return list(values)

    def _item_paths(self) -> list[Any]:
        return list(self._image_names.names().values())


def checked_selection(wanted: Any, noun: str, available: int) -> Categorical:
    """Check the ids, or the mask, that `slice` was given. `noun` is one of `NOUNS`."""
    if isinstance(wanted, str) or not np.iterable(wanted):
        raise InputError(
            "slice takes a list of {noun}s, not {value!r:.80}.", noun=NOUNS[noun], value=wanted
        )
    chosen = encode(wanted if hasattr(wanted, "shape") else list(wanted), "slice")
    if all(key is False for key in chosen.values):
        raise InputError("The slice holds no {noun}.", noun=NOUNS[noun])
    if len(chosen) == available > 2 and set(chosen.values) <= {0, 1} and not is_mask(chosen):
        raise InputError(
            "slice got a 0 or 1 for every {noun}, which looks like a mask but would choose the "
            "{noun}s 0 and 1. List the {noun}s to keep.",
            noun=NOUNS[noun],
        )
    return chosen


def is_mask(chosen: Categorical) -> bool:
    return all(isinstance(key, bool) for key in chosen.values)


def by_group(groups: Iterable[Any], take: Callable[[list[int]], Subset]) -> dict[Any, Subset]:
    """Call `take` with the positions of each value, and give the results by value."""
    members, subsets = _positions_by_group(groups), {}
    for group, positions in track(members.items(), "Grouping", len(members)):
        subsets[group] = take(positions)
    emit_warnings(group_warnings(subsets))
    return subsets


def group_warnings(groups: Iterable[Any]) -> list[InputWarning]:
    """Warn of groups such as `day` and `Day`. `a` beside `A` is meant to differ."""
    spellings: dict[str, list[str]] = {}
    for group in groups:
        if isinstance(group, str) and len(key := spelling_key(group)) > 1 and not key.isdecimal():
            spellings.setdefault(key, []).append(group)
    alike = [group for names in spellings.values() if len(names) > 1 for group in names]
    warning = InputWarning(
        "class-spelling",
        "Some groups differ only in spelling, and each is reported alone: {groups}. If they are "
        "one, spell them alike.",
        groups=format_some(alike, 10),
    )
    return [warning] if alike else []


def _checksum(truth: Table) -> str | None:
    """Add up a hash of each row. Images are left out, since formats name them differently."""
    # Whether boxes are in 0-1 or in pixels may depend on the predictions.
    is_scaled = "truth_box" in truth.columns and not (truth["truth_box"] > 2).any()
    if is_scaled:
        return None
    hashes = np.zeros(len(truth), np.uint64)
    for name, column in truth._flat_columns().items():
        if name.startswith("truth_") or name == "pixels":
            values = (
                np.nan_to_num(column.astype(float) * 100).round().astype(np.int64).view(np.uint64)
            )
        elif name in ("truth", "sample"):
            keys = list(map(str, column.tolist()))
            plain = stem_of if name == "sample" else normalize_name
            codes = {key: zlib.crc32(plain(key).encode(errors="replace")) for key in set(keys)}
            values = np.array([codes[key] for key in keys], np.uint64)
        else:
            continue
        hashes = (hashes ^ values) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    return f"{int(hashes.sum()):016x}"


def _positions_by_group(groups: Iterable[Any]) -> dict[Hashable, list[int]]:
    """Find where each value occurs. Missing values form the group None."""
    members: dict[Hashable, list[int]] = {}
    for position, group in enumerate(groups):
        try:
            members.setdefault(group, []).append(position)
        except TypeError:
            raise InputError(
                "A group cannot be {group!r:.80}. Give a number, a text or a tuple.", group=group
            ) from None
    # No NaN or tensor hashes like another, so each has become a group of its own.
    merged: dict[Hashable, list[int]] = {}
    for group, positions in members.items():
        merged.setdefault(_group_key(group), []).extend(positions)
    return {group: sorted(positions) for group, positions in merged.items()}


def _group_key(group: Any) -> Any:
    if hasattr(group, "detach") and group.numel() == 1:
        group = group.item()
    if isinstance(group, str):
        return normalize_name(group)
    return None if str(group) in ("nan", "<NA>", "NaT") else group
