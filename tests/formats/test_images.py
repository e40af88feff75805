import pytest

import hitmiss as hm
from hitmiss.formats.io.images import read_sizes
from tests.formats import helpers
from tests.formats.helpers import assert_refusal, reading_warnings, refusal, write, write_image


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize(("orientation", "size"), [(1, (30, 20)), (3, (30, 20)), (6, (20, 30))])
def test_sizes_honour_exif_rotation(tmp_path, suffix, orientation, size):
    write_image(tmp_path / f"a.{suffix}", (30, 20), orientation)
    assert read_sizes(tmp_path, {1: f"a.{suffix}"}) == {1: size}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_an_image_too_large_to_decode_still_gives_its_size(tmp_path, monkeypatch, suffix):
    write_image(tmp_path / f"a.{suffix}", (30, 20), orientation=6)
    monkeypatch.setattr("PIL.Image.MAX_IMAGE_PIXELS", 10)
    assert read_sizes(tmp_path, {1: f"a.{suffix}"}) == {1: (20, 30)}


def test_a_broken_image_stops_only_what_needs_its_size(tmp_path):
    truth = helpers.yolo_dataset(tmp_path / "set")
    write(tmp_path / "set/images/val/a.jpg", "not a picture")
    result = hm.evaluate_detection(truth, helpers.yolo(tmp_path / "p", scored=True))
    assert result.summary["ap"] == pytest.approx(1)
    assert "'a.jpg'" in helpers.warnings_of(result)["image-sizes"]
    pixels = helpers.exact_predictions()
    assert "'a.jpg'" in refusal(hm.evaluate_detection, truth, pixels)
    assert hm.evaluate_detection(truth, pixels, image_size=helpers.SIZE).summary["ap"] > 0.99


@pytest.mark.parametrize("size", ["640", "0x5", "ax3", "nanx3", (1, 2, 3), 640])
def test_bad_sizes(size):
    assert_refusal(["image_size", repr(size)], hm.read_truth, [], image_size=size)


@pytest.mark.parametrize("writer", helpers.WRITERS)
def test_a_folder_of_images_serves_every_format(tmp_path, writer):
    folder = tmp_path / "pictures"
    for name in "deep/a.PNG", "deep/b.jpg":
        write_image(folder / name)
    truth = writer(tmp_path / "truth")
    result = hm.evaluate_detection(truth, helpers.yolo(tmp_path / "p", scored=True), images=folder)
    columns = hm.read_truth(truth, images=folder)._columns
    assert result.summary["ap"] == pytest.approx(1)
    assert columns.image_folder == folder
    assert sorted(columns.image_files.values()) == ["deep/a.PNG", "deep/b.jpg"]


def test_a_wrong_folder_of_images_is_told(tmp_path):
    truth = helpers.coco(tmp_path)
    assert_refusal(["nowhere"], hm.read_truth, truth, images=tmp_path / "nowhere")
    assert "'a.jpg'" in reading_warnings(hm.read_truth(truth, images=tmp_path))["images-not-found"]
