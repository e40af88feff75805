"""Renaming, choosing and merging classes, as one table from old class to new."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from hitmiss.base.arrays import Ints
from hitmiss.base.coded import Key, encode, sort_keys
from hitmiss.base.errors import InputError, Notice, sample
from hitmiss.base.options import option_name
from hitmiss.base.spellings import class_name, plain_text
from hitmiss.detection.inputs.scene import Rows, Scene, TruthClasses, class_spellings

Classes: TypeAlias = str | Iterable[Key]
AnyRows = TypeVar("AnyRows", bound=Rows)

TRUTH = "truth"
OBJECT = "object"


@dataclass(frozen=True)
class Narrowing:
    """The three options, which apply in this order."""

    class_map: Mapping[Key, Key | None] = field(default_factory=dict)
    classes: tuple[Key, ...] = ()
    class_agnostic: bool = False

    @property
    def ignores_classes(self) -> bool:
        """Whether it makes no difference which class a prediction has."""
        return self.class_agnostic and not self.class_map and not self.classes

    def covers(self, label: Key) -> bool:
        """Whether a predicted class has a meaning here, even if it has none in the truth."""
        return self.ignores_classes or class_name(label) in self.targets

    @cached_property
    def targets(self) -> dict[str, Key | None]:
        return {class_name(old): new for old, new in self.class_map.items()}

    def renamed(self, label: Key) -> Key | None:
        return self.targets.get(class_name(label), label)

    def settings(self) -> dict[str, Any]:
        return {
            "class_map": {str(old): new for old, new in self.class_map.items()} or None,
            "classes": list(self.classes) or None,
            "class_agnostic": self.class_agnostic,
        }


NO_NARROWING = Narrowing()


def make_narrowing(
    class_map: Any, classes: Classes | None, class_agnostic: bool, encoding: str = "utf-8"
) -> Narrowing:
    if not isinstance(class_agnostic, bool | np.bool_):
        raise InputError(f"{option_name('class_agnostic')} must be True or False.")
    if class_map is not None:
        from hitmiss.formats.class_map import read_class_map

        class_map = read_class_map(class_map, encoding)
    return Narrowing(class_map or {}, _listed(classes), bool(class_agnostic))


class ClassTable(NamedTuple):
    """What becomes of a scene's classes."""

    new_class: Ints
    """For each old class, its position in `labels`, or -1 if it is dropped."""
    labels: tuple[Key, ...]
    truth_classes: TruthClasses

    def groups(self) -> Ints:
        """A number that old classes share only if they become one."""
        apart = len(self.labels) + np.arange(len(self.new_class))
        return np.where(self.new_class < 0, apart, self.new_class)


def class_table(
    labels: tuple[Key, ...], of_truth: TruthClasses, others: Iterable[Key], narrowing: Narrowing
) -> ClassTable:
    """`others` are classes that the predictions declare or use, which `labels` may lack."""
    if narrowing == NO_NARROWING:
        return ClassTable(np.arange(len(labels)), labels, of_truth)
    known = {class_name(label): label for label in (*others, *sorted(of_truth.names), *labels)}
    _require_known(narrowing, known)
    mapped = [_mapped(label, narrowing, known) for label in labels]
    in_truth = _names(map(narrowing.renamed, of_truth.names))
    if narrowing.classes:
        wanted = _wanted(narrowing, in_truth, _names(map(narrowing.renamed, known)))
        mapped = [
            None if new is None or wanted.isdisjoint(class_spellings(new)) else new
            for new in mapped
        ]
    if labels and all(new is None for new in mapped):
        given = (option_name(name) for name in ("class_map", "classes") if getattr(narrowing, name))
        raise InputError(
            f"No class is left after {' and '.join(given)}. Keep one of {sample(labels, 20)}."
        )
    if narrowing.class_agnostic:
        mapped, in_truth = [None if new is None else OBJECT for new in mapped], frozenset([OBJECT])
    new_labels = _in_order(mapped, of_truth.are_declared)
    position = {label: index for index, label in enumerate(new_labels)}
    new_class = np.array([-1 if new is None else position[new] for new in mapped], np.int64)
    return ClassTable(new_class, new_labels, of_truth._replace(names=in_truth))


def narrow(scene: Scene, table: ClassTable) -> Scene:
    """Everything in the scene that has a class follows the table."""
    scene = replace(scene, truth_classes=table.truth_classes)
    if table.labels == scene.labels and (table.new_class == np.arange(len(table.labels))).all():
        return scene

    def moved(rows: AnyRows) -> AnyRows:
        rows = replace(rows, label=table.new_class[rows.label])
        return rows.take(np.flatnonzero(rows.label >= 0)) if (rows.label < 0).any() else rows

    return replace(
        scene,
        labels=table.labels,
        truths=moved(scene.truths),
        predictions=moved(scene.predictions),
        image_labels=None if scene.image_labels is None else moved(scene.image_labels),
        frequencies=_merged_frequencies(scene.frequencies, table),
        notices=(*scene.notices, *_merging_notices(scene, table)),
    )


def _merging_notices(scene: Scene, table: ClassTable) -> tuple[Notice, ...]:
    """What a truth says of one class does not hold for those that merge with it."""
    groups = table.groups()
    is_merged = np.bincount(groups)[groups] > 1
    ancestors = np.unique(scene.truths.label[scene.truths.is_copy])
    if twice := [scene.labels[label] for label in ancestors[is_merged[ancestors]]]:
        raise InputError(
            f"{option_name('hierarchy')} copies objects to {sample(twice)}, so merging such a "
            "class with another could count them twice. Leave out the hierarchy, or the merging."
        )
    message = (
        "A merged class counts as checked on an image if any of its parts was. A prediction of "
        "an unchecked part is then a false alarm, so AP may be too low."
    )
    is_federated = scene.image_labels is not None
    return (Notice("protocol", message),) if is_federated and is_merged.any() else ()


def _listed(classes: Classes | None) -> tuple[Key, ...]:
    if classes is None:
        return ()
    if isinstance(classes, str):
        names = classes.replace("，", ",").replace("、", ",").split(",")
        classes = [name for name in map(plain_text, names) if name]
    given = list(classes) if np.iterable(classes) else [classes]
    listed = tuple(dict.fromkeys(encode(given, option_name("classes")).decode().tolist()))
    if not listed:
        raise InputError(f"{option_name('classes')} lists no class. Name those to keep.")
    return listed


def _names(labels: Iterable[Key | None]) -> frozenset[str]:
    return frozenset(class_name(label) for label in labels if label is not None)


def _mapped(label: Key, narrowing: Narrowing, known: Mapping[str, Key]) -> Key | None:
    """A new name that is a class already is spelt as that class."""
    for name in class_spellings(label):
        if name in narrowing.targets:
            new = narrowing.targets[name]
            return None if new is None else known.get(class_name(new), new)
    return label


def _require_known(narrowing: Narrowing, known: Mapping[str, Key]) -> None:
    if narrowing.class_map:
        from hitmiss.formats.class_map import require_known_classes

        require_known_classes(dict(narrowing.targets.items()), sort_keys(known))


def _wanted(
    narrowing: Narrowing, in_truth: frozenset[str], known: frozenset[str]
) -> frozenset[str]:
    if narrowing.classes == (TRUTH,):
        return in_truth
    if unknown := [label for label in narrowing.classes if class_name(label) not in known]:
        after = f" after {option_name('class_map')}" if narrowing.class_map else ""
        raise InputError(
            f"{option_name('classes')} has {sample(unknown)}, but neither side has such a class"
            f"{after}. Use `{TRUTH}` alone, or some of {sample(sorted(known), 20)}."
        )
    return _names(narrowing.classes)


def _in_order(new: list[Key | None], are_declared: bool) -> tuple[Key, ...]:
    """As in the join: declared classes keep their order, and others are sorted."""
    if not are_declared:
        return tuple(sort_keys({label for label in new if label is not None}))
    return tuple(dict.fromkeys(label for label in new if label is not None))


def _merged_frequencies(ratings: tuple[str, ...], table: ClassTable) -> tuple[str, ...]:
    """Merged classes are as frequent as the most frequent of them."""
    if not ratings:
        return ()
    pairs = zip(table.new_class.tolist(), ratings, strict=True)
    merged = dict(sorted(pairs, key=lambda pair: "rcf".index(pair[1])))
    return tuple(merged[index] for index in range(len(table.labels)))
