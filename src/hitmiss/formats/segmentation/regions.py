"""Regions, which are unions of classes, and nnU-Net's dataset.json, which can hold them."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hitmiss.base.categorical import Key, to_key
from hitmiss.base.errors import InputError
from hitmiss.base.language import option_name
from hitmiss.base.names import class_name
from hitmiss.formats.class_names import parse_document, parse_id, suffix_of
from hitmiss.formats.io.decoding import read_text
from hitmiss.formats.io.json_files import read_json
from hitmiss.formats.segmentation.names import ClassNames, read_class_names


def read_regions(source: Any, encoding: str) -> dict[str, list[Key]]:
    """Read each region's name with its classes, from a dict or a file of JSON or YAML.

    >>> read_regions({"kidneys": [2, "3"], "liver": "liver"}, "utf-8")
    {'kidneys': [2, 3], 'liver': ['liver']}
    """
    if not isinstance(source, str | os.PathLike):
        return _checked(source, option_name("regions"))
    path = Path(source)
    text = read_text(path, encoding)
    document = parse_document(text, path, suffix_of(text, path))
    labels = _dataset_labels(document, str(path))
    return _checked(document, str(path)) if labels is None else _foreground(labels)


def read_dataset(path: Path, encoding: str) -> ClassNames | None:
    """Read a dataset.json of nnU-Net or the Medical Segmentation Decathlon, if it is one."""
    if (labels := _dataset_labels(read_json(path, encoding), str(path))) is None:
        return None
    names = {value: str(value) for values in labels.values() for value in values}
    names |= {values[0]: name for name, values in labels.items() if len(values) == 1}
    has_regions = any(len(values) > 1 for values in labels.values())
    return read_class_names(names)._replace(
        regions=_foreground(labels) if has_regions else None, ignored=labels.get("ignore")
    )


def find_dataset(truth: Path, encoding: str) -> ClassNames | None:
    """Read the dataset.json in the truth's folder, or else in the folder above it."""
    folder = Path(os.path.abspath(truth if truth.is_dir() else truth.parent))  # noqa: PTH100
    files = (one / "dataset.json" for one in (folder, folder.parent))
    return next((read_dataset(file, encoding) for file in files if os.path.isfile(file)), None)  # noqa: PTH113


def _dataset_labels(document: Any, source: str) -> dict[str, list[Key]] | None:
    labels = document.get("labels") if isinstance(document, dict) else None
    if not isinstance(labels, dict):
        return None
    if isinstance(labels.get("0"), str) and not labels["0"].startswith("#"):
        # The Decathlon and nnU-Net's first version put the value first.
        if len(set(map(str, labels.values()))) < len(labels):
            labels = {value: f"{name} ({value})" for value, name in labels.items()}
        labels = {str(name): value for value, name in labels.items()}
    has_background = any(value in (0, "0") for value in labels.values())
    return _checked(labels, source) if has_background else None


def _foreground(labels: dict[str, list[Key]]) -> dict[str, list[Key]]:
    return {name: values for name, values in labels.items() if name != "ignore" and values != [0]}


def _checked(document: Any, source: str) -> dict[str, list[Key]]:
    entries = document.items() if isinstance(document, Mapping) else ()
    regions = {class_name(name): _classes(given) for name, given in entries}
    if not regions or not all(regions.values()):
        raise InputError(
            "{source}: must give each region's name a list of classes, such as {example}.",
            source=source,
            example='{"tumour": [1, 2, 3], "core": [2, 3]}',
        )
    return regions


def _classes(given: Any) -> list[Key]:
    """Read one class or a list of them. Anything else gives none."""
    is_list = np.iterable(given) and not isinstance(given, str | Mapping)
    with suppress(InputError):
        classes = [parse_id(class_name(to_key(one))) for one in (given if is_list else [given])]
        return [] if "" in classes else classes
    return []
