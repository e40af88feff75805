"""A truth that has checked only some classes on each image, as in LVIS and Open Images."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hitmiss.base.arrays import Ints, running_total
from hitmiss.base.categorical import Categorical, Key, encode
from hitmiss.base.errors import InputError, InputWarning, format_some
from hitmiss.base.language import N_, option_name
from hitmiss.detection.image_pairing import image_list
from hitmiss.detection.options import DetectionOptions
from hitmiss.detection.protocols import LVIS, OPEN_IMAGES, Protocol, geometries_of
from hitmiss.detection.scene import CheckedClasses
from hitmiss.formats.detection.columns import ImageLabels, ObjectColumns
from hitmiss.geometry.search import concatenated_ranges
from hitmiss.geometry.shapes import are_most
from hitmiss.inputs.images import KeyList, pair_names

_FREQUENCIES = "rcf"
"""LVIS's ratings of a class: rare, common and frequent."""

_NO_IMAGE_FITS = N_(
    "{source}: none of its images ({own}) is among those of {truth} ({true}). Give the labels of "
    "the same split."
)
_NO_CLASS_FITS = N_(
    "{source}: none of its classes ({own}) is among those of {truth} ({true}). Give the labels of "
    "the same split."
)


def protocol_of_truth(truth: ObjectColumns, geometry: str) -> str | None:
    """Name the benchmark that the truth is of, if its rules are its own and fit the geometry."""
    labels, name = truth.labels.values, truth.facts.protocol
    if truth.image_labels is not None:
        name = LVIS.name
    elif are_most([str(label).startswith("/m/") for label in labels]):
        name = OPEN_IMAGES.name
    return name if name and geometry in geometries_of(name) else None


def for_protocol(
    truth: ObjectColumns, protocol: Protocol, options: DetectionOptions
) -> ObjectColumns:
    """Give the truth what the protocol needs."""
    image_labels, hierarchy, encoding = options.image_labels, options.hierarchy, options.encoding
    for keyword, given in (("image_labels", image_labels), ("hierarchy", hierarchy)):
        if given is not None and protocol.verified_by != "labels file":
            raise InputError("{option} needs --protocol=openimages.", option=option_name(keyword))
    if protocol.verified_by == "truth file":
        _require_lvis_fields(truth, protocol)
    needless = "ignore-field" if protocol.honours_ignore else None
    warnings = [warning for warning in truth.warnings if warning.code != needless]
    if protocol.verified_by == "labels file" and image_labels is None:
        warnings.append(
            InputWarning(
                "image-labels",
                "Open Images' rules need the classes that were checked on each image. Without "
                "them, most false alarms go unseen, and AP is too high. Give --image-labels, or "
                "--protocol=coco if every object has a box.",
            )
        )
    kept = truth.image_labels if protocol.verified_by == "truth file" else None
    truth = replace(truth, warnings=tuple(warnings), image_labels=kept)
    if image_labels is not None:
        from hitmiss.formats.detection.image_labels import read_image_labels

        truth = _with_image_labels(truth, read_image_labels(image_labels, encoding))
    if hierarchy is not None:
        from hitmiss.formats.detection.image_labels import read_ancestors

        truth = _expanded(truth, read_ancestors(hierarchy, encoding))
    return truth


def with_checked_classes(truth: ObjectColumns, predictions: ObjectColumns) -> ObjectColumns:
    """Add the classes that are only known to be absent, if anything refers to them."""
    if truth.image_labels is None:
        return truth
    known = truth.names or {*predictions.labels.values, *(predictions.names or {}).values()}
    checked = (key for key in truth.image_labels.labels.values if key in known)
    return replace(truth, labels=truth.labels.with_values(checked))


def checked_classes(
    truth: ObjectColumns, images: Sequence[Key], class_of: Ints
) -> CheckedClasses | None:
    """Give the truth's image labels under the scene's numbers.

    `class_of` gives the scene's class for each value of the truth's label column, or -1.
    """
    if (given := truth.image_labels) is None:
        return None
    image = given.images.positions_in(images)
    label = np.append(class_of, -1)[given.labels.positions_in(truth.labels.values)]
    return CheckedClasses(image, label, given.incomplete).where((image >= 0) & (label >= 0))


def class_frequencies(
    ratings: Sequence[str | None], class_of: Ints, classes: int
) -> tuple[str, ...]:
    """Rate each class as the most frequent of its parts. `class_of` gives each part's class."""
    if not any(ratings):
        return ()
    parts = zip(class_of.tolist(), ratings, strict=True)
    ranks = sorted((_FREQUENCIES.index(rating), label) for label, rating in parts if rating)
    highest = {label: rank for rank, label in ranks}
    return tuple(_FREQUENCIES[highest.get(label, 0)] for label in range(classes))


def _require_lvis_fields(truth: ObjectColumns, protocol: Protocol) -> None:
    if truth.image_labels is None:
        raise InputError(
            "{name}: under {protocol}, every image needs `neg_category_ids` and "
            "`not_exhaustive_category_ids`. Give an LVIS file, or use --protocol=coco.",
            name=truth.origin.name,
            protocol=protocol.name,
        )
    if unrated := [key for key in truth.labels.values if key not in truth.frequencies]:
        raise InputError(
            "{name}: under {protocol}, the category {label!r} needs a `frequency` of r, c or f. "
            "Give an LVIS file, or use --protocol=coco.",
            name=truth.origin.name,
            protocol=protocol.name,
            label=unrated[0],
        )


def _with_image_labels(truth: ObjectColumns, labels: ImageLabels) -> ObjectColumns:
    """Add a table of image labels. An image with labels alone becomes part of the truth."""
    known_of = pair_names(image_list(truth), KeyList(labels.images.values, labels.source)).known_of
    images = _recoded(labels.images, [known_of.get(key, key) for key in labels.images.values])
    classes = _recoded(labels.labels, _ids(truth, labels.labels.values))
    for template, own, true in (
        (_NO_IMAGE_FITS, images.values, truth.images.values),
        (_NO_CLASS_FITS, classes.values, truth.names or truth.labels.values),
    ):
        if true and set(own).isdisjoint(true):
            raise InputError(
                template,
                source=labels.source,
                own=format_some(own),
                truth=truth.origin.name,
                true=format_some(true),
            )
    return replace(
        truth,
        images=truth.images.with_values(images.values),
        image_labels=replace(labels, images=images, labels=classes),
    )


def _expanded(truth: ObjectColumns, written: Mapping[Key, set[Key]]) -> ObjectColumns:
    """Copy objects and present classes to every ancestor, and absent ones to every descendant."""
    id_of = dict(zip(written, _ids(truth, list(written)), strict=True))
    ancestors = {
        id_of[key]: sorted({id_of[each] for each in above}, key=str)
        for key, above in written.items()
    }
    if len(truth) and ancestors.keys().isdisjoint(truth.labels.values):
        raise InputError(
            "--hierarchy has none of the classes of {truth}: it has {own}, and the truth {true}.",
            truth=truth.origin.name,
            own=format_some(ancestors),
            true=format_some(truth.labels.values),
        )
    rows, labels = _with_copies(truth.labels, np.arange(len(truth)), ancestors)
    expanded = replace(truth.take(rows), labels=labels, is_copy=np.arange(len(rows)) >= len(truth))
    if (given := truth.image_labels) is None:
        return expanded
    descendants: dict[Key, list[Key]] = defaultdict(list)
    for key, above in ancestors.items():
        for ancestor in above:
            descendants[ancestor].append(key)
    for is_present, related in ((True, ancestors), (False, descendants)):
        chosen = np.flatnonzero(given.present == is_present)
        rows, labels = _with_copies(given.labels, chosen, related)
        given = replace(given.take(rows), labels=labels)
    return replace(expanded, image_labels=given)


def _with_copies(
    labels: Categorical, chosen: Ints, related: Mapping[Key, Sequence[Key]]
) -> tuple[Ints, Categorical]:
    """Give every row, then a copy of each chosen row for each class related to its own."""
    lists = [related.get(key, ()) for key in labels.values]
    keys = encode([*labels.values, *(key for each in lists for key in each)], "classes")
    lengths = np.fromiter(map(len, lists), np.int64, len(lists))
    codes = labels.codes[chosen]
    copied = concatenated_ranges(running_total(lengths)[codes] + len(lists), lengths[codes])
    rows = np.append(np.arange(len(labels)), np.repeat(chosen, lengths[codes]))
    return rows, keys.take(np.append(labels.codes, copied))


def _ids(truth: ObjectColumns, keys: Sequence[Key]) -> list[Key]:
    """Give the truth's id for each class, which may be given by its name."""
    names = truth.names or {}
    id_of: dict[Key, Key] = {name: key for key, name in names.items()}
    return [key if key in names else id_of.get(key, key) for key in keys]


def _recoded(column: Categorical, values: list[Key]) -> Categorical:
    keys = encode(values, "labels")
    return keys.take(column.codes)
