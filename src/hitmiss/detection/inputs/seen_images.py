"""Which images of a whole truth an accumulator has seen."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hitmiss.base.coded import Coded, Key
from hitmiss.base.errors import InputError, Notice, counted, sample
from hitmiss.base.name_pairs import NameList, pair_names
from hitmiss.formats.detection.columns import ObjectColumns


def seen_images(truth: ObjectColumns, ids: Iterable[Key]) -> set[Key]:
    """The truth's images that these ids or file names mean."""
    known = NameList(truth.images.values, truth.origin.name, truth.file_names)
    given = NameList(dict.fromkeys(ids), "predictions")
    truth_of = pair_names(known, given).known_of
    if unknown := [key for key in given.keys if key not in truth_of]:
        raise InputError(
            f"There are predictions for {counted(len(unknown), 'image')} that {truth.origin.name} "
            f"does not list: {sample(unknown)}. Give each image's id or file name as the truth has "
            f"it: {sample(known.keys)}."
        )
    return set(truth_of.values())


def unseen_notice(truth: ObjectColumns, seen: set[Key], gathering: str) -> Notice:
    """`gathering` is the call that joins the ranks."""
    unseen = [key for key in truth.images.values if key not in seen]
    return Notice(
        "images-not-seen",
        f"The figures cover {len(seen):,} of the truth's {len(truth.images.values):,} images. No "
        f"batch held the others ({sample(unseen)}). Give every image to update, also those with "
        f"no predictions; on several ranks, call {gathering} first.",
    )


def without_images(truth: ObjectColumns) -> ObjectColumns:
    none = np.zeros(0, np.int64)
    return replace(truth.take(none), images=Coded(none, ()))
