"""From two sides' columns to the scene that is matched."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from hitmiss.base.arrays import Flags, Floats, first_row
from hitmiss.base.categorical import Categorical, Key, sort_keys
from hitmiss.base.errors import InputError, InputWarning, counted, format_some
from hitmiss.base.language import option, option_name
from hitmiss.base.names import UPLOAD_PREFIX, NameIndex, name_parts, stem_of
from hitmiss.detection.checks import score_warnings, scored_truth_warnings
from hitmiss.detection.classes import (
    checked_classes,
    class_table,
    filter_classes,
    frequencies,
    named_classes,
    pair_classes,
    with_checked_classes,
)
from hitmiss.detection.diagnosis.mix_ups import diagnose
from hitmiss.detection.federated import for_protocol
from hitmiss.detection.images import (
    ImageFacts,
    in_same_units,
    limit_to,
    pair_images,
    positions_of,
    with_one_spelling,
)
from hitmiss.detection.options import DetectionOptions, ScoringOptions, Sigmas, checked_sigmas
from hitmiss.detection.protocols import Protocol
from hitmiss.detection.scene import Objects, Predictions, Scene, Truths
from hitmiss.formats.detection.columns import ObjectColumns
from hitmiss.formats.detection.splits import choose_split
from hitmiss.geometry.boxes import UprightBoxes
from hitmiss.geometry.conversions import GEOMETRIES, convert, upright
from hitmiss.geometry.search import overlapping_pairs
from hitmiss.geometry.shapes import Search, Shapes

if TYPE_CHECKING:
    from hitmiss.geometry.keypoints import Keypoints
    from hitmiss.geometry.masks import Masks

_SHARE_INSIDE_REGION = 0.5


def join(
    truth: ObjectColumns,
    predictions: ObjectColumns,
    options: ScoringOptions,
) -> Scene:
    """The scene's rows stand in the order of the columns' rows."""
    require_scores(truth, predictions)
    truth = with_checked_classes(with_one_spelling(truth), predictions)
    images = sort_keys(truth.images.values)
    image_pairs = pair_images(truth, predictions)
    classes = pair_classes(truth, predictions, options)
    facts = ImageFacts(truth, predictions, image_pairs.truth_of)
    true = Objects(
        truth.images.positions_in(images), classes.of_truth[truth.labels.codes], truth.shapes
    )
    predicted = Objects(
        positions_of(predictions.images, image_pairs.truth_of, images),
        classes.of_predictions[predictions.labels.codes],
        predictions.shapes,
    )
    places = truth.origin.place, predictions.origin.place
    units = in_same_units((true, predicted), places, images, facts)
    true, predicted = units.sides
    return Scene(
        truths=_truths(true, truth),
        predictions=_predictions(predicted, predictions, _in_regions(predicted, truth, images)),
        labels=classes.labels,
        image_labels=checked_classes(truth, images, classes.of_truth),
        frequencies=frequencies(truth, classes.of_truth, len(classes.labels)),
        images=tuple(images),
        in_pixels=units.in_pixels,
        file_names={**truth.file_names, **facts.files},
        sizes=units.sizes,
        image_folder=facts.folder,
        settings=options.settings() | _settings(truth, predictions, classes.offset),
        warnings=(
            *dict.fromkeys((*truth.warnings, *predictions.warnings)),
            *image_pairs.warnings,
            *classes.warnings,
            *units.warnings,
            *score_warnings(predictions),
        ),
    )


def require_scores(truth: ObjectColumns, predictions: ObjectColumns) -> None:
    if predictions.scores is not None or not len(predictions):
        return
    name = predictions.origin.name
    if truth.scores is not None and len(truth):
        raise InputError(
            f"{name} has no scores, while {truth.origin.name} has. The arguments look swapped: "
            "the truth comes first, then the predictions."
        )
    raise InputError(
        f"{name} has no scores, and predictions need one each. "
        f"{predictions.facts.how_to_add_scores} If the arguments are swapped, "
        "put the truth first."
    )


def _truths(true: Objects, truth: ObjectColumns) -> Truths:
    difficult, unmarked = true.shapes.unlabelled(), np.zeros(len(true), bool)
    return Truths(
        true.image,
        true.label,
        true.shapes,
        _areas(truth.area, true.shapes, type(true.shapes).true_areas),
        unmarked if truth.iscrowd is None else truth.iscrowd,
        difficult if truth.difficult is None else difficult | truth.difficult,
        unmarked if truth.ignore is None else truth.ignore,
        unmarked if truth.is_copy is None else truth.is_copy,
    )


def _predictions(predicted: Objects, predictions: ObjectColumns, ignored: Flags) -> Predictions:
    return Predictions(
        predicted.image,
        predicted.label,
        predicted.shapes,
        np.zeros(0) if predictions.scores is None else predictions.scores,
        _areas(predictions.result_area, predicted.shapes, type(predicted.shapes).areas),
        ignored,
    )


def _areas(stated: Floats | None, shapes: Shapes, measure: Callable[[Shapes], Floats]) -> Floats:
    """Measuring masks takes time, so only those that state no area are measured."""
    if stated is None:
        return measure(shapes)
    areas, unstated = stated.copy(), np.flatnonzero(np.isnan(stated))
    areas[unstated] = measure(shapes.take(unstated))
    return areas


def _in_regions(predicted: Objects, truth: ObjectColumns, images: Sequence[Key]) -> Flags:
    """The predictions whose box is at least half inside one of the truth's ignored regions."""
    inside, regions = np.zeros(len(predicted), bool), truth.ignored_regions
    if regions is not None:
        image = regions.images.positions_in(images)
        rows = np.flatnonzero(image >= 0)
        every = np.ones(len(rows), bool)
        search = Search(
            predicted.image, image[rows], np.zeros(len(rows)), _SHARE_INSIDE_REGION, regions=every
        )
        pairs = overlapping_pairs(upright(predicted.shapes), regions.shapes.take(rows), search)
        inside[pairs.prediction] = True
    return inside


def _settings(truth: ObjectColumns, predictions: ObjectColumns, offset: int) -> dict[str, Any]:
    sides = {"truth_fields": truth, "pred_fields": predictions}
    return {
        **truth.shapes.settings(),
        "truth_format": truth.origin.format,
        "pred_format": predictions.origin.format,
        "truth_boxes": truth.shapes.layout,
        "pred_boxes": predictions.shapes.layout,
        **{name: side.origin.fields for name, side in sides.items() if side.origin.fields},
        "class_offset": offset,
    }


_MOST_FOLDERS = 8


def with_rewritten_names(truth: ObjectColumns, predictions: ObjectColumns) -> ObjectColumns:
    """The predictions, with the truth's name for each image that a tool has renamed.

    Ultralytics saves `day/a.jpg` as `day_a.txt`, and Label Studio stores it as `0a1b2c3d-a.jpg`.
    """
    true, predicted = truth.facts, predictions.facts
    if not (predicted.joins_folders or predicted.prefixes_uploads or true.prefixes_uploads):
        return predictions
    true_names = {key: str(truth.file_names.get(key, key)) for key in truth.images.values}
    stems = set(map(stem_of, true_names.values()))
    names = {key: str(predictions.file_names.get(key, key)) for key in predictions.images.values}
    unknown = {key: stem for key, name in names.items() if (stem := stem_of(name)) not in stems}
    if not unknown:
        return predictions
    fitting: dict[str, set[str]] = defaultdict(set)
    for key, name in true_names.items():
        for spelling in _spellings(truth, key, name, predicted.prefixes_uploads):
            fitting[spelling].add(name)
    renamed = {}
    for key, stem in unknown.items():
        found = fitting.get(UPLOAD_PREFIX.sub("", stem) if true.prefixes_uploads else stem)
        if found and len(found) == 1:
            renamed[key] = min(found)
    return replace(predictions, file_names={**predictions.file_names, **renamed})


def _spellings(truth: ObjectColumns, key: Key, name: str, drops_prefix: bool) -> Iterator[str]:
    is_found = truth.image_folder is not None and key in truth.image_files
    parts = name_parts(f"{truth.image_folder}/{truth.image_files[key]}" if is_found else name)
    yield UPLOAD_PREFIX.sub("", parts[0]) if drops_prefix else parts[0]
    for depth in range(1, min(len(parts), _MOST_FOLDERS)):
        yield "_".join(parts[depth::-1])


def in_predicted_split(truth: ObjectColumns, predictions: ObjectColumns) -> ObjectColumns:
    """A truth of several splits is cut to one, unless the predictions lie on several."""
    present = sorted(set(truth.splits.values()))
    if len(present) < 2:
        return truth
    index = NameIndex({key: truth.file_names.get(key, key) for key in truth.images.values})
    found = (index.find(predictions.file_names.get(key, key)) for key in predictions.images.used())
    predicted = {truth.splits.get(keys[0], "") for keys, _ in found if len(keys) == 1}
    if len(predicted) > 1:
        return truth
    chosen = predicted.pop() if predicted else choose_split(truth.origin.name, None, present)
    keys = [key for key in truth.images.values if truth.splits.get(key, "") == chosen]
    codes = truth.images.positions_in(keys)
    rows = np.flatnonzero(codes >= 0)
    message = (
        f"{truth.origin.name} has the splits {format_some(present)}. Only {chosen!r} was scored, "
        f"since no prediction lies on another. {option_name('split')} chooses one."
    )
    return replace(
        truth.take(rows),
        images=Categorical(codes[rows], tuple(keys)),
        labels=Categorical(truth.labels.codes[rows], truth.labels.values),
        warnings=(*truth.warnings, InputWarning("split", message)),
    )


def with_only_class(side: ObjectColumns, other: ObjectColumns, keyword: str) -> ObjectColumns:
    """A side that names no class takes the other's, if that has but one.

    `keyword` is the option that names the side's fields.
    """
    used = other.labels.used()
    if not side.origin.lacks_classes or other.origin.lacks_classes or not used:
        return side
    if len(used) > 1 and len(side):
        raise InputError(
            f"{side.origin.name} has no column such as 'class', but {other.origin.name} has the "
            f"classes {format_some(used)}. Say which it is, as in {option(keyword, 'class=Kind')}. "
            f"To disregard classes, give {option('class_agnostic', True)}."
        )
    labels = Categorical(side.labels.codes, tuple(used[: len(side.labels.values)]))
    return replace(side, labels=labels, names=other.names, names_source=other.names_source)


def prepare_scene(
    truth: ObjectColumns, predictions: ObjectColumns, rules: Protocol, options: DetectionOptions
) -> Scene:
    """Choose the shapes and the images, join the sides, look for mix-ups, and filter classes."""
    geometry = options.geometry or (None if rules.geometry == "box" else rules.geometry)
    truth, predictions = in_geometry(truth, predictions, geometry, options.sigmas)
    truth = for_protocol(truth, rules, options.image_labels, options.hierarchy, options.encoding)
    subset = options.subset
    doubts = scored_truth_warnings(truth, predictions)
    predictions = with_rewritten_names(truth, predictions)
    if subset is None:
        truth = in_predicted_split(truth, predictions)
    if not options.ignores_classes:
        truth = with_only_class(truth, predictions, "truth_fields")
        predictions = with_only_class(predictions, truth, "pred_fields")
    # A class that the subset happens to lack is still one of the truth's.
    of_truth, numbered = named_classes(with_checked_classes(truth, predictions), predictions)
    if subset is not None:
        truth, predictions = limit_to(truth, predictions, subset)
    try:
        scene = join(truth, predictions, options)
    except InputError as error:
        raise InputError(" ".join([str(error), *(each.message for each in doubts)])) from None
    table = class_table(scene.labels, of_truth, numbered, options)
    warnings = (*doubts, *diagnose(scene, truth, predictions, table.groups()), *scene.warnings)
    return filter_classes(replace(scene, warnings=warnings), table)


Sides: TypeAlias = tuple[ObjectColumns, ObjectColumns]


def in_geometry(
    truth: ObjectColumns, predictions: ObjectColumns, geometry: str | None, sigmas: Sigmas | None
) -> Sides:
    """None is upright boxes, with a warning where the input holds more."""
    if sigmas is not None and geometry != "keypoints":
        raise InputError(f"{option_name('sigmas')} needs {option('geometry', 'keypoints')}.")
    warnings = () if geometry else _unused_geometry_warnings(truth, predictions)
    truth, predictions = (_with_shapes(side, geometry or "box") for side in (truth, predictions))
    if geometry == "keypoints":
        truth = _with_sigmas(truth, predictions, sigmas)
    return replace(truth, warnings=(*truth.warnings, *warnings)), predictions


def _with_shapes(side: ObjectColumns, geometry: str) -> ObjectColumns:
    held = sorted((side.shapes, *side.more_shapes), key=lambda shapes: shapes.geometry != geometry)
    converted = (convert(shapes, geometry) for shapes in held)
    shapes = next((shapes for shapes in converted if shapes is not None), None)
    # In a file, an outline that was not read may be the rotated box.
    is_file = not side.facts.is_arrays
    sources = {geometry, "mask"} if geometry == "rotated" and is_file else {geometry}
    is_unread = held[0].geometry != geometry and not sources.isdisjoint(side.unread_geometries)
    if shapes is None or is_unread:
        raise _lacking(side, geometry)
    if shapes.geometry != held[0].geometry:
        shapes.check(side.origin.place)
    chosen = replace(side, shapes=shapes, more_shapes=())
    return _with_outlines(chosen, held) if geometry == "mask" else chosen


def _lacking(side: ObjectColumns, geometry: str) -> InputError:
    reread = " If read_truth or read_predictions read it, give them the geometry too."
    return InputError(
        f"{side.origin.name} has no {GEOMETRIES[geometry]}, which {option('geometry', geometry)} "
        f"needs on both sides. Give input that holds them, or leave {option_name('geometry')} out."
        + reread
        * (not side.facts.is_arrays and option_name("geometry") == "geometry")
    )


def _with_outlines(side: ObjectColumns, held: Sequence[Shapes]) -> ObjectColumns:
    masks = cast("Masks", side.shapes)
    lacking = masks.lacks_outline()
    if not lacking.any():
        return side
    if lacking.all():
        raise _lacking(side, "mask")
    place = side.origin.place(first_row(lacking))
    boxes = next((shapes for shapes in held if isinstance(shapes, UprightBoxes)), None)
    if boxes is None:
        raise InputError(f"{place}: has neither an outline nor a box. Give it one, or remove it.")
    message = (
        f"{side.origin.name} has {counted(int(lacking.sum()), 'object')} with no outline, such as "
        f"{place}. Each counts as its filled box."
    )
    warnings = (*side.warnings, InputWarning("missing-outline", message))
    return replace(side, shapes=masks.filled_with(boxes), warnings=warnings)


def _with_sigmas(
    truth: ObjectColumns, predictions: ObjectColumns, sigmas: Sigmas | None
) -> ObjectColumns:
    from hitmiss.geometry.keypoints import COCO_SIGMAS

    true, predicted = cast("Keypoints", truth.shapes), cast("Keypoints", predictions.shapes)
    if len(true) and len(predicted) and true.joints != predicted.joints:
        raise InputError(
            f"{predictions.origin.place(0)}: has {counted(predicted.joints, 'joint')}, but "
            f"{truth.origin.place(0)} has {true.joints:,}. Give both sides the same joints."
        )
    joints, warnings = true.joints or predicted.joints, truth.warnings
    if sigmas is None and joints not in (0, len(COCO_SIGMAS)):
        sigmas = 1 / joints
        message = (
            f"COCO's sigmas are for 17 joints, so each of these {joints:,} has {sigmas:.4g}, as in "
            f"Ultralytics. That decides how far off a joint may be: set it with {option('sigmas')}."
        )
        warnings += (InputWarning("default-sigmas", message),)
    values = COCO_SIGMAS if sigmas is None else checked_sigmas(sigmas)
    if joints and len(values) not in (1, joints):
        raise InputError(
            f"{option_name('sigmas')} has {len(values):,} values, but there are {joints:,} joints. "
            "Give one for each, or one for all."
        )
    shapes = replace(true, sigmas=values * joints if len(values) == 1 else values)
    return replace(truth, shapes=shapes, warnings=warnings)


def _unused_geometry_warnings(
    truth: ObjectColumns, predictions: ObjectColumns
) -> tuple[InputWarning, ...]:
    """COCO's truth has masks and poses beside its boxes: no news to the owner of a box model."""
    usual = truth.facts.usual_geometries
    sides = ((truth, [truth.shapes]), (predictions, [predictions.shapes, *predictions.more_shapes]))
    holders: dict[str, dict[str, None]] = {}
    for side, held in sides:
        unread = [each for each in side.unread_geometries if side is not truth or each not in usual]
        for geometry in (*(shapes.geometry for shapes in held), *unread):
            if geometry != "box" and len(side):
                holders.setdefault(geometry, {})[side.origin.name] = None
    return tuple(
        InputWarning(
            "geometry",
            f"Upright boxes were scored, but there are {GEOMETRIES[geometry]} in "
            f"{' and '.join(names)}. To score those, give {option('geometry', geometry)}. If boxes "
            f"are meant, {option('geometry', 'box')} says so.",
        )
        for geometry, names in holders.items()
    )
