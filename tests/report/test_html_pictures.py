"""The pictures, outlines and coloured pixels in the mailed file."""

import json
import re

import numpy as np
import pytest
from PIL import Image, ImageDraw

import hitmiss as hm
from hitmiss.report.html import stored
from hitmiss.report.html.cards import thinned
from hitmiss.report.html.pictures import Layers
from hitmiss.report.views import Regions
from tests.report.pages import BLUE, RED, class_folders, data_of, decoded

pytestmark = pytest.mark.usefixtures("few_stops")


@pytest.fixture
def report(tmp_path):
    """Gives the frames."""

    def write(subject):
        subject.to_html(tmp_path / "report.html")
        frames = data_of(tmp_path / "report.html")["frames"].values()
        return sorted(frames, key=lambda frame: frame["index"])

    return write


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    return tmp_path / "images"


def missed_on(folder, names, size=(64, 48), box=(10, 10, 20, 20)):
    """One missed object on each image."""
    images = [
        {"id": number, "file_name": name, "width": size[0], "height": size[1]}
        for number, name in enumerate(names, 1)
    ]
    objects = [
        {"id": one["id"], "image_id": one["id"], "category_id": 1, "bbox": box} for one in images
    ]
    truth = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "cat"}]}
    (folder.parent / "truth.json").write_text(json.dumps(truth), encoding="utf-8")
    (folder.parent / "none.json").write_text("[]", encoding="utf-8")
    return hm.evaluate_detection(
        folder.parent / "truth.json", folder.parent / "none.json", images=folder
    )


def test_missing_and_damaged_images_get_a_placeholder_and_a_warning(report, folder):
    Image.new("RGB", (64, 48), RED).save(folder / "good.png")
    (folder / "cut.png").write_bytes((folder / "good.png").read_bytes()[:60])
    (folder / "text.jpg").write_bytes(b"no image")
    result = missed_on(folder, ["good.png", "cut.png", "text.jpg", "gone.jpg", "x" * 999, "a\0b"])
    with pytest.warns(hm.InputWarning) as caught:
        frames = report(result)
    assert [frame["absent"] for frame in frames] == [
        "",
        *["image damaged"] * 2,
        *["image not found"] * 3,
    ]
    assert decoded(frames[0]["source"]).getpixel((5, 5)) == pytest.approx(RED, abs=8)
    missing, damaged = (str(warning.message) for warning in caught)
    assert re.match(r"\[image-missing\] 3 images .*gone.jpg", missing)
    assert re.match(r"\[image-damaged\] 2 images .*cut.png", damaged)


def test_no_image_is_read_outside_the_folder(report, folder):
    for name in "abcd":
        Image.new("RGB", (64, 48)).save(folder.parent / f"{name}.png")
    (folder / "link.png").symlink_to(folder.parent / "d.png")
    names = ["../a.png", "..\\b.png", str(folder.parent / "c.png"), "link.png"]
    frames = report(missed_on(folder, names))
    assert [frame["source"] for frame in frames] == [None] * 4
    assert frames[-1]["absent"] == "image outside the folder"


@pytest.mark.parametrize("annotated", [(48, 64), (64, 48)])
def test_a_picture_is_turned_as_its_annotations_are_and_loses_its_exif(report, folder, annotated):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (64, 48)).save(folder / "a.jpg", exif=exif)
    picture = decoded(report(missed_on(folder, ["a.jpg"], annotated))[0]["source"])
    assert picture.size == annotated
    assert not picture.getexif()


def test_a_16_bit_image_is_not_clipped_to_white(report, folder):
    ramp = np.tile(np.linspace(1000, 9000, 64).astype(np.uint16), (48, 1))
    Image.fromarray(ramp).save(folder / "a.png")
    picture = decoded(report(missed_on(folder, ["a.png"]))[0]["source"])
    assert picture.getpixel((32, 20))[0] == pytest.approx(128, abs=10)


def test_a_small_object_in_a_large_image_gets_a_sharp_crop(report, folder):
    picture = Image.new("RGB", (3000, 2000), BLUE)
    picture.paste(RED, (2000, 500, 2030, 530))
    picture.save(folder / "a.jpg")
    (frame,) = report(missed_on(folder, ["a.jpg"], picture.size, (2000, 500, 30, 30)))
    (crop,) = (decoded(crop["source"]) for crop in frame["crops"].values())
    assert crop.size == (160, 160)
    assert crop.getpixel((80, 80)) == pytest.approx(RED, abs=30)


@pytest.mark.slow
def test_pictures_stop_at_the_size_limit_and_the_report_says_so(report, folder, monkeypatch):
    noise = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    names = [f"{number}.bmp" for number in range(12)]
    for name in names:
        Image.fromarray(noise).save(folder / name)
    report(missed_on(folder, ["absent.png"]))
    limit = (folder.parent / "report.html").stat().st_size + stored._RESERVE + 300_000
    monkeypatch.setattr(stored, "MAX_BYTES", limit)
    with pytest.warns(hm.InputWarning, match="image-omitted"):
        frames = report(missed_on(folder, names, (640, 480)))
    assert (frames[0]["absent"], frames[-1]["absent"]) == ("", "image left out for size")
    assert (folder.parent / "report.html").stat().st_size <= limit


def test_class_folders_give_each_sample_its_picture(report, tmp_path):
    frames = report(class_folders(tmp_path))
    assert len(frames) > 40
    for frame in frames:
        colour = BLUE if frame["name"].startswith("sea/") else RED
        assert decoded(frame["source"]).getpixel((5, 5)) == pytest.approx(colour, abs=8)


@pytest.mark.parametrize("ids", [["b.png", "a.png"], ["b", "a"], ["x\\deep\\b.png", "a"], None])
def test_a_classifier_s_ids_name_the_files_in_its_images_folder(report, folder, ids):
    (folder / "deep").mkdir()
    for names, colour in ((["deep/b.png", "0.png"], BLUE), (["a.png", "1.png"], RED)):
        for name in names:
            Image.new("RGB", (9, 9), colour).save(folder / name)
    result = hm.evaluate_classification([0, 1], [1, 1], ids=ids, images=folder)
    colours = [decoded(frame["source"]).getpixel((5, 5)) for frame in report(result)]
    assert np.allclose(colours, [BLUE, RED], atol=8)


def test_a_classifier_s_images_folder_must_fit(folder):
    result = hm.evaluate_classification([0, 1], [1, 1], ids=["a", "b"], images=folder)
    assert [warning.code for warning in result.warnings] == ["images-not-found"]
    with pytest.raises(hm.InputError, match=r"nothing.*folder"):
        hm.evaluate_classification([0, 1], [1, 1], images=folder / "nothing")
    with pytest.raises(hm.InputError, match=r"images.*matrix"):
        hm.evaluate_classification([[1, 0], [0, 1]], matrix=True, images=folder)


def points_of(path):
    return [np.array(ring.split(), float).reshape(-1, 2) for ring in re.findall("M([^MZ]*)", path)]


def filled(rings, size=400):
    """With holes, as a browser would stroke them."""
    pixels = np.zeros((size, size), bool)
    for ring in rings:
        picture = Image.new("1", (size, size))
        ImageDraw.Draw(picture).polygon((ring - 0.5).ravel().tolist(), fill=1)
        pixels ^= np.asarray(picture)
    return pixels


def outlines_of(result, tmp_path):
    result.to_html(tmp_path / "report.html")
    return data_of(tmp_path / "report.html")["stored"]["outlines"]


def rings_with_holes(count):
    distances = np.hypot(*np.indices((400, 400)) - 200)
    masks = [(distances > 60) & (distances < 150 + number) for number in range(count)]
    sides = {"images": list(range(count)), "labels": ["ring"] * count, "masks": masks}
    found = hm.Boxes(**sides, scores=[1] * count)
    return masks, hm.evaluate_detection(hm.Boxes(**sides), found, geometry="mask")


def test_a_mask_keeps_its_look_and_its_hole_with_few_points(tmp_path):
    (mask,), result = rings_with_holes(1)
    for outline in outlines_of(result, tmp_path):
        rings = points_of(outline["lines"])
        assert (len(rings), sum(map(len, rings)) < 120) == (2, True)
        assert (filled(rings) & mask).sum() / (filled(rings) | mask).sum() > 0.97


def test_outlines_stop_at_their_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "_OUTLINE_POINTS", 1500)
    is_kept = [one is not None for one in outlines_of(rings_with_holes(4)[1], tmp_path)]
    assert is_kept == [True] * 2 + [False] * 6


def test_thinning_keeps_every_sharp_corner():
    square = np.array([[0, 0], [90, 0], [90, 90], [0, 90], [0, 0]], float)
    steps = np.linspace(0, 4, 401)[7:-1]
    ring = np.column_stack([np.interp(steps, range(5), side) for side in square.T])
    (thin,) = thinned([np.vstack([ring, [[0, 0]]])])
    assert len(thin) <= 8
    assert set(map(tuple, square)) <= set(map(tuple, thin))


def test_a_rotated_box_and_a_skeleton_are_drawn_as_they_are(tmp_path):
    diamond = {"images": [1], "labels": ["ship"], "boxes": [[50, 0, 99, 50, 50, 99, 0, 50]]}
    sides = (hm.Boxes(**diamond, box_format="xyxyxyxy", scores=one) for one in (None, [1]))
    (ring,) = points_of(
        outlines_of(hm.evaluate_detection(*sides, geometry="rotated"), tmp_path)[0]["lines"]
    )
    assert set(map(tuple, ring)) == {(50, 0), (99, 50), (50, 99), (0, 50)}
    joints = np.zeros((1, 17, 3))
    joints[0, [5, 7]] = [20, 30, 2], [40, 50, 2]
    pose = {"images": [1], "labels": ["person"], "boxes": [[0, 0, 99, 99]], "keypoints": joints}
    result = hm.evaluate_detection(
        hm.Boxes(**pose), hm.Boxes(**pose, scores=[1]), geometry="keypoints"
    )
    assert outlines_of(result, tmp_path)[0] == {
        "lines": "M20 30 40 50",
        "joints": "M20 30h0M40 50h0",
    }


def test_a_layer_is_reduced_and_keeps_a_single_highlighted_pixel():
    flags, layers = np.zeros((3000, 2000), bool), Layers()
    flags[1001, 1999] = True
    layers.number(lambda: Regions(flags), 0)
    layers.number(lambda: Regions(np.array([[0, 7, 255]]), {0: "road", 7: "sky", 9: "car"}), 1)
    highlight, classes = layers.describe_all(10**6, 300)
    reds = np.asarray(decoded(highlight["source"]))[..., 0]
    assert (reds.shape, np.argwhere(reds).tolist()) == ((300, 200), [[100, 199]])
    pixels = np.asarray(decoded(classes["source"]))[0]
    drawn = [f"#{bytes(pixel[:3]).hex()}" for pixel in pixels if pixel[3]]
    assert classes["legend"] == list(zip(["road", "sky"], drawn, strict=True))
    assert layers.describe_all(1, 300)[1] is None
