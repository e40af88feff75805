"""The report's data, read back from the file and held to the library at every stop."""

import base64
import io
import json
import re

import numpy as np
import pytest
from PIL import Image

import hitmiss as hm
from hitmiss.report import html
from hitmiss.report.html import model as model_part
from tests.report.subjects import EVERY_KIND, binary, detector, multiclass, multilabel

RED, BLUE = (255, 0, 0), (0, 0, 255)


@pytest.fixture
def report(tmp_path):
    def write(subject):
        subject.to_html(tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        return json.loads(re.search('type="application/json">(.*?)</script>', page)[1])

    return write


def rows_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def examples_in(model, stop, cell):
    return [
        example
        for example in rows_of(model["examples"])
        if example["first"] <= stop <= example["last"]
        and (example["row"], example["column"]) == (cell["row"], cell["column"])
    ]


def box_of(box):
    return box and [round(value, 1) for value in box]


def test_each_stop_of_a_detector_has_the_library_s_cells_and_examples(report):
    result = detector(["cat", "dog", "pig"], objects=200)
    (model,) = report(result)["models"]
    names = [*result.labels, None]
    assert len(model["stops"]) == 102
    for at, stop in list(enumerate(model["stops"]))[::5]:
        matrix, cells = result.confusion(stop["score"]), rows_of(stop["cells"])
        assert [cell["count"] for cell in cells] == matrix.counts[matrix.counts > 0].tolist()
        for cell in cells:
            sides = {"truth": names[cell["row"]], "predicted": names[cell["column"]]}
            expected = result.examples(**sides, score=stop["score"])[:20]
            assert [(e["truthBox"], e["predictedBox"]) for e in examples_in(model, at, cell)] == [
                (box_of(row["truth_box"]), box_of(row["predicted_box"])) for row in expected
            ]


@pytest.mark.parametrize("make", [binary, multiclass, multilabel, EVERY_KIND["logits"]])
def test_each_stop_of_a_classifier_has_the_library_s_examples(report, make):
    result = make()
    (model,) = report(result)["models"]
    for at, stop in list(enumerate(model["stops"]))[::9]:
        for cell in rows_of(stop["cells"]):
            truth, predicted = result.labels[cell["row"]], cell["column"]
            if model["multilabel"]:
                if predicted == 3:
                    continue
                truth, predicted = [(truth, truth), (truth, None), (None, truth)][predicted]
            expected = result.examples(truth=truth, predicted=predicted, score=stop["score"])
            assert len(expected) == cell["count"]
            shown = [int(example["fields"]["sample"]) for example in examples_in(model, at, cell)]
            assert shown == expected["sample"][:20].tolist()


def test_the_point_on_a_thinned_curve_is_exact_at_every_stop(report):
    result = detector(objects=1500)
    (model,) = report(result)["models"]
    curve = model["curves"]["default"]["pr"]
    assert len(curve["recall"]) < len(result.curve()) / 2
    for stop, at in zip(model["stops"][:-1], curve["atStop"], strict=False):
        micro = result.confusion(stop["score"]).micro
        assert curve["precision"][at] == round(micro.precision, 4)
        assert curve["recall"][at] == round(micro.recall, 4)
    assert curve["atStop"][-1] == -1


def test_the_slider_stops_at_the_best_threshold_and_at_the_one_in_use(report):
    result = detector(score=0.123)
    (model,) = report(result)["models"]
    assert model["stops"][model["start"]]["score"] == 0.123
    assert model["stops"][model["best"]]["score"] == result.best_threshold()


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_every_kind_of_result_opens_at_its_own_figures(report, kind):
    subject = EVERY_KIND[kind]()
    document = subject.to_dict(details=False)
    pairs = zip(report(subject)["models"], document.get("models", [document]), strict=True)
    for model, expected in pairs:
        shown = model["stops"][model["start"]]["classes"]
        for name in ("tp", "fp", "fn"):
            assert shown[name] == [row[name] for row in expected["classes"]]


def test_too_many_examples_become_fewer_per_cell(report, monkeypatch):
    monkeypatch.setattr(model_part, "_EXAMPLES", 50)
    (model,) = report(multiclass())["models"]
    assert model["examplesPerCell"] == 2
    cells = rows_of(model["stops"][0]["cells"])
    assert all(len(examples_in(model, 0, cell)) == min(2, cell["count"]) for cell in cells)


def test_when_one_example_each_is_too_many_the_largest_cells_keep_theirs(report, monkeypatch):
    monkeypatch.setattr(model_part, "_EXAMPLES", 8)
    (model,) = report(detector(range(5), objects=200, score=0.7))["models"]
    cells = rows_of(model["stops"][model["start"]]["cells"])
    assert examples_in(model, model["start"], max(cells, key=lambda cell: cell["count"]))


def test_many_classes_get_fewer_stops(report):
    (model,) = report(detector(range(2000), objects=2000))["models"]
    assert 5 <= len(model["stops"]) <= 25


def test_a_failure_leaves_the_earlier_report_as_it_was(tmp_path, monkeypatch):
    path = tmp_path / "report.html"
    path.write_bytes(b"earlier")

    def fill_the_disk(self, content):
        self.write_text("half", encoding="utf-8")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(type(path), "write_bytes", fill_the_disk)
    with pytest.raises(hm.InputError, match="No space left"):
        detector().to_html(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"earlier"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    return tmp_path / "images"


def missed_on(folder, names, size=(64, 48), box=(10, 10, 20, 20)):
    """One missed object on each image."""
    images = [
        {"id": at, "file_name": name, "width": size[0], "height": size[1]}
        for at, name in enumerate(names, 1)
    ]
    objects = [
        {"id": at["id"], "image_id": at["id"], "category_id": 1, "bbox": box} for at in images
    ]
    truth = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "cat"}]}
    (folder.parent / "truth.json").write_text(json.dumps(truth), encoding="utf-8")
    (folder.parent / "none.json").write_text("[]", encoding="utf-8")
    return hm.evaluate_detection(
        folder.parent / "truth.json", folder.parent / "none.json", images=folder
    )


def decoded(source):
    return Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2])))


def test_missing_and_damaged_images_get_a_placeholder_and_a_warning(report, folder):
    Image.new("RGB", (64, 48), RED).save(folder / "good.png")
    (folder / "cut.png").write_bytes((folder / "good.png").read_bytes()[:60])
    (folder / "text.jpg").write_bytes(b"no image")
    result = missed_on(folder, ["good.png", "cut.png", "text.jpg", "gone.jpg", "x" * 999, "a\0b"])
    with pytest.warns(hm.InputWarning) as caught:
        frames = report(result)["frames"]
    assert [frame["absent"] for frame in frames] == [None, *["damaged"] * 2, *["missing"] * 3]
    assert decoded(frames[0]["source"]).getpixel((5, 5)) == pytest.approx(RED, abs=8)
    missing, damaged = (str(warning.message) for warning in caught)
    assert re.match(r"\[image-missing\] 3 images .*gone.jpg", missing)
    assert re.match(r"\[image-damaged\] 2 images .*cut.png", damaged)


def test_no_image_is_read_outside_the_folder(report, folder):
    for name in "abcd":
        Image.new("RGB", (64, 48)).save(folder.parent / f"{name}.png")
    (folder / "link.png").symlink_to(folder.parent / "d.png")
    names = ["../a.png", "..\\b.png", str(folder.parent / "c.png"), "link.png"]
    frames = report(missed_on(folder, names))["frames"]
    assert [frame["source"] for frame in frames] == [None] * 4
    assert frames[-1]["absent"] == "outside"


@pytest.mark.parametrize("annotated", [(48, 64), (64, 48)])
def test_a_picture_is_turned_as_its_annotations_are_and_loses_its_exif(report, folder, annotated):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (64, 48)).save(folder / "a.jpg", exif=exif)
    picture = decoded(report(missed_on(folder, ["a.jpg"], annotated))["frames"][0]["source"])
    assert picture.size == annotated
    assert not picture.getexif()


def test_a_16_bit_image_is_not_clipped_to_white(report, folder):
    ramp = np.tile(np.linspace(1000, 9000, 64).astype(np.uint16), (48, 1))
    Image.fromarray(ramp).save(folder / "a.png")
    picture = decoded(report(missed_on(folder, ["a.png"]))["frames"][0]["source"])
    assert picture.getpixel((32, 20))[0] == pytest.approx(128, abs=10)


def test_a_small_object_in_a_large_image_gets_a_sharp_crop(report, folder):
    picture = Image.new("RGB", (3000, 2000), BLUE)
    picture.paste(RED, (2000, 500, 2030, 530))
    picture.save(folder / "a.jpg")
    data = report(missed_on(folder, ["a.jpg"], picture.size, (2000, 500, 30, 30)))
    (window,) = data["models"][0]["examples"]["window"]
    crop = decoded(data["frames"][0]["crops"][",".join(map(str, window))]["source"])
    assert crop.size == (160, 160)
    assert crop.getpixel((80, 80)) == pytest.approx(RED, abs=30)


def test_pictures_stop_at_the_size_limit_and_the_report_says_so(report, folder, monkeypatch):
    noise = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    names = [f"{number}.bmp" for number in range(12)]
    for name in names:
        Image.fromarray(noise).save(folder / name)
    report(missed_on(folder, ["absent.png"]))
    limit = (folder.parent / "report.html").stat().st_size + html._RESERVE + 300_000
    monkeypatch.setattr(html, "MAX_BYTES", limit)
    with pytest.warns(hm.InputWarning, match="image-omitted"):
        frames = report(missed_on(folder, names, (640, 480)))["frames"]
    assert (frames[0]["absent"], frames[-1]["absent"]) == (None, "omitted")
    assert (folder.parent / "report.html").stat().st_size <= limit
