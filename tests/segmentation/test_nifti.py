"""NIfTI files as tools write them, their grids, and nnU-Net's dataset.json."""

import gzip
import json
import shutil
import tracemalloc
from contextlib import suppress
from itertools import permutations, product

import nibabel
import numpy as np
import pytest

import hitmiss as hm
from hitmiss import evaluate_segmentation as evaluate
from tests.classification.helpers import quick_and_full, refused
from tests.segmentation.helpers import AFFINE, blobs, save_volume

TRUTH, SAID = blobs(2, 2, (9, 8, 3), 3)
SPACING = (0.75, 1.5, 3)
EXPECTED = evaluate(TRUTH, SAID, spacing=SPACING).summary


@pytest.fixture
def folders(tmp_path):
    for side, volumes in (("labelsTs", TRUTH), ("pred", SAID)):
        for case, volume in enumerate(volumes):
            save_volume(tmp_path / side / f"case_{case}.nii.gz", volume)
    return tmp_path / "labelsTs", tmp_path / "pred"


def test_folders_archives_files_and_images_give_the_same(folders, tmp_path):
    truth, predictions = folders
    # What nnU-Net leaves beside its predictions, and a plot.
    for name in ("plans.json", "dataset.json", "case_0.npz", "progress.png"):
        (predictions / name).write_text("{}")
    files = [sorted(folder.glob("*.gz")) for folder in folders]
    archives = [shutil.make_archive(tmp_path / "a", kind, predictions) for kind in ("zip", "gztar")]
    images = [list(map(nibabel.load, side)) for side in files]
    for sides in (folders, files, images, (files[0], SAID), *product([truth], archives)):
        assert evaluate(*sides).summary == pytest.approx(EXPECTED)
    assert evaluate(*folders).images == ["case_0", "case_1"]
    assert evaluate(files[0][1], files[1][1]).images == ["case_1"]
    assert evaluate(*folders, subset=["case_1.nii.gz"]).images == ["case_1"]
    assert evaluate(*folders).slice(["case_1.nii.gz"]).images == ["case_1"]


@pytest.mark.parametrize("form", ["float", "stretched", "big-endian", "version 2", "4D", "scores"])
def test_each_way_to_store_labels(folders, form):
    voxels = {"4D": SAID[0][..., None], "scores": np.eye(4)[SAID[0]]}.get(form, SAID[0] * 1.0)
    kind = nibabel.Nifti2Image if form == "version 2" else nibabel.Nifti1Image
    image = kind(voxels, AFFINE, kind.header_class(endianness=">" if form == "big-endian" else "<"))
    image.set_data_dtype({"stretched": np.int16, "big-endian": np.int16}.get(form, voxels.dtype))
    (folders[1] / "case_0.nii.gz").unlink()
    nibabel.save(image, folders[1] / "case_0_pred.nii")
    assert evaluate(*folders).summary == pytest.approx(EXPECTED)


def test_flipped_and_swapped_axes_are_undone():
    truth, said = (nibabel.Nifti1Image(side[0], AFFINE) for side in (TRUTH, SAID))
    expected, turned = evaluate(truth, said).summary, 0
    for turn in product(permutations(range(3)), product((1, -1), repeat=3)):
        report = evaluate(truth, said.as_reoriented(np.transpose(turn))).to_dict()
        assert report["summary"] == expected
        turned += report["inputs"]["reoriented"]
    assert turned == 47


@pytest.mark.parametrize(
    ("voxels", "affine", "facts"),
    [
        (SAID[0], np.eye(4), ("1x1x1", "affine")),
        (SAID[0][::2], AFFINE @ np.diag([2, 1, 1, 1]), ("5x8x3", "9x8x3", "1.5x1.5x3")),
        (SAID[0], AFFINE + 0.08 * np.eye(4, k=3), "0.08 mm"),
    ],
)
def test_other_grids_are_refused_with_both_spacings(folders, voxels, affine, facts):
    save_volume(folders[1] / "case_0.nii.gz", voxels, affine)
    for expected in (facts, ("case_0.nii.gz", "0.75x1.5x3")):
        with refused(expected):
            evaluate(*folders, resize=True)
    save_volume(folders[1] / "case_0.nii.gz", SAID[0], AFFINE + 0.07 * np.eye(4, k=3))
    assert evaluate(*folders).summary == pytest.approx(EXPECTED)


def test_the_spacing_is_in_the_headers_unit_unless_it_is_given():
    truth, said = (nibabel.Nifti1Image(side[0], AFFINE) for side in (TRUTH, SAID))
    millimetres = evaluate(truth, said).summary["case_assd"]
    truth.header.set_xyzt_units("micron", "sec")
    assert evaluate(truth, said).summary["case_assd"] == pytest.approx(millimetres / 1000)
    assert evaluate(truth, said, spacing=SPACING).summary["case_assd"] == pytest.approx(millimetres)
    with refused(("truth", "spacing")):
        evaluate(truth, said, spacing=(1, 1))
    with refused(("predictions", "spacing")):
        evaluate(TRUTH[0, ..., 0], said)


@pytest.mark.parametrize(
    ("shape", "facts"), [((30_000,) * 3, ("30,000", "400,000,000")), ((700,) * 3, "truncated")]
)
def test_a_header_that_claims_too_much_takes_no_memory(folders, shape, facts):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    (folders[0] / "case_0.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(999)))
    tracemalloc.start()
    with refused(facts):
        evaluate(*folders)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_a_wrong_checksum_is_refused(folders):
    data = bytearray((file := folders[1] / "case_1.nii.gz").read_bytes())
    data[-6] ^= 1
    file.write_bytes(data)
    with refused(("case_1.nii.gz", "damaged")):
        evaluate(*folders)


@pytest.mark.parametrize("runs", quick_and_full(30, 1500))
def test_a_damaged_header_is_read_or_refused(tmp_path, capfd, runs):
    file = save_volume(tmp_path / "a.nii", TRUTH[0])
    sound, random, read = file.read_bytes(), np.random.default_rng(0), 0
    for _ in range(runs):
        data = np.frombuffer(sound, np.uint8).copy()
        data[random.integers(352, size=4)] = random.choice([0, 1, 64, 127, 128, 255], 4)
        file.write_bytes(data[: random.choice([None] * 9 + [random.integers(len(data))])])
        with suppress(hm.InputError):
            read += evaluate(file, file).summary["miou"] == 1
    assert 0 < read < runs
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "labels",
    [
        {"background": 0, "liver": 1, "tumour": 2, "cyst": 3},
        {"cyst": 3.0, "tumour": 2.0, "liver": 1.0, "background": 0.0},
        {"0": "background", "1": "liver", "2": "tumour", "3": "cyst"},
    ],
)
def test_dataset_json_names_the_classes(folders, tmp_path, labels):
    (file := tmp_path / "dataset.json").write_text(json.dumps({"name": "x", "labels": labels}))
    for result in (evaluate(*folders), evaluate(TRUTH, SAID, spacing=SPACING, names=file)):
        assert result.labels == ["background", "liver", "tumour", "cyst"]
    assert "dataset.json" in str(evaluate(*folders))
    assert evaluate(*folders, names=list("abcd")).labels == list("abcd")
    file.write_text('{"labels": ["of another tool"]}')
    assert evaluate(*folders).labels == [0, 1, 2, 3]


def test_dataset_json_gives_regions_and_the_ignore_label(folders, tmp_path):
    labels = {"background": 0, "whole": [1, 2], "core": 2, "ignore": 3}
    (file := tmp_path / "dataset.json").write_text(json.dumps({"labels": labels}))
    regions = {"whole": [1, 2], "core": [2]}
    expected = evaluate(TRUTH, SAID, spacing=SPACING, regions=regions, ignore_label=3).summary
    state = hm.SegmentationAccumulator(names=file, spacing=SPACING)
    state.update(targets=TRUTH, predictions=SAID)
    given = evaluate(TRUTH, SAID, spacing=SPACING, regions=file, ignore_label=3)
    for result in (evaluate(*folders), state.compute(), given):
        assert result.summary == pytest.approx(expected)
        assert set(result.per_case()["class"]) == {"whole", "core"}
    assert set(evaluate(*folders, regions={"one": 1}).per_case()["class"]) == {"one"}
