"""A damaged file gives a result or one clear error. One with checksums gives no wrong result."""

import random
import shutil
from contextlib import suppress

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.formats.segmentation.names import read_class_names
from tests.classification.helpers import quick_and_full
from tests.segmentation.helpers import counts, random_pairs, save
from tests.segmentation.test_colours import FILES

(LABELS,), _ = random_pairs(3, 1)


def mutations(data, seed, number):
    chance = random.Random(seed)
    for _ in range(number):
        # Half of them fall in the header.
        start = chance.randrange(len(data) if chance.random() < 0.5 else min(len(data), 130))
        stop = start + chance.choice([0, 1, 1, 1, 4, len(data)])
        noise = chance.choice([b"", b"\0", b"\xff" * 4, b"9", chance.randbytes(1)])
        yield (
            data[:start] + (noise if chance.random() < 0.5 else noise[: stop - start]) + data[stop:]
        )


@pytest.mark.parametrize(
    ("suffix", "options", "archive"),
    [
        (".png", {"palette": True}, None),
        (".tif", {}, None),
        (".tif", {"compression": "tiff_lzw"}, None),
        (".bmp", {}, None),
        (".gif", {}, None),
        (".npy", {}, None),
        (".npy", {}, "zip"),
        (".npy", {}, "gztar"),
        (".png", {}, "tar"),
    ],
)
@pytest.mark.parametrize("trials", quick_and_full(12, 120))
def test_damaged_maps(tmp_path, suffix, options, archive, trials):
    file = save(tmp_path / "maps" / f"a{suffix}", LABELS, **options)
    if archive:
        file = tmp_path / shutil.make_archive(tmp_path / "packed", archive, file.parent)
    truth = {"a": LABELS} if archive else LABELS
    expected, refused = counts(hm.evaluate_segmentation(truth, file, ignore_label=255)), 0
    for data in mutations(file.read_bytes(), suffix, trials):
        file.write_bytes(data)
        try:
            result = hm.evaluate_segmentation(truth, file, ignore_label=255)
        except hm.InputError as error:
            refused += file.name in str(error) or pytest.fail(str(error))
        else:
            assert counts(result) == expected or not (archive or suffix == ".png")
    assert refused > trials / 6


@pytest.mark.parametrize(("name", "text"), FILES, ids=range(len(FILES)))
@pytest.mark.parametrize("trials", quick_and_full(4, 60))
def test_damaged_lists_of_colours(tmp_path, name, text, trials):
    for data in mutations(text.encode(), text, trials):
        (tmp_path / name).write_bytes(data)
        with suppress(hm.InputError):
            names, colours, *_ = read_class_names(tmp_path / name)
            assert set(colours.values()) <= set(names)
            assert np.all(np.array(list(colours)) < 1 << 24)
