"""Label maps in files, folders and archives."""

import os
import pickle
import shutil
import struct
import zipfile
import zlib
from threading import Thread

import numpy as np
import pytest
from PIL import Image

import hitmiss as hm
from hitmiss import evaluate_segmentation as evaluate
from hitmiss.formats.segmentation import images
from tests.classification.helpers import assert_mentions, refused
from tests.segmentation.helpers import codes, counts, random_pairs, save, save_pairs

TRUTH, SAID = random_pairs(1, 3)
EXPECTED = counts(evaluate(TRUTH, SAID))
LABELS = [[0, 1, 2], [2, 1, 0]]


def png(width, height, depth, colour_type, rows):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows, 1)) + chunk(b"IEND", b"")
    )


@pytest.mark.parametrize(
    ("suffix", "dtype", "options"),
    [
        (".png", np.uint8, {}),
        (".PNG", np.uint8, {"palette": True, "transparency": 0}),
        (".png", np.uint16, {}),
        (".tif", np.uint8, {"compression": "tiff_lzw", "palette": True}),
        (".tiff", np.uint16, {"compression": "tiff_adobe_deflate"}),
        (".tif", np.int32, {}),
        (".tif", np.float32, {}),
        (".bmp", np.uint8, {"palette": True}),
        (".gif", np.uint8, {"palette": True, "optimize": False}),
        (".npy", np.int64, {}),
    ],
)
def test_every_kind_of_file(tmp_path, suffix, dtype, options):
    truth, said = ([one.astype(dtype) for one in side] for side in (TRUTH, SAID))
    result = evaluate(*save_pairs(tmp_path, truth, said, suffix, **options))
    assert (counts(result), result.images) == (EXPECTED, ["image0", "image1", "image2"])


def test_sixteen_bits_keep_their_values(tmp_path):
    file = save(tmp_path / "a.png", np.array([[0, 300, 65535]], np.uint16))
    assert evaluate(file, file, ignore_label=65535).labels == [0, 300]


@pytest.mark.parametrize("mode", ["1", "LA", "RGB", "RGBA"])
def test_black_and_white_in_any_mode(tmp_path, mode):
    mask = np.array([[0, 255, 255]], np.uint8)
    Image.fromarray(mask).convert(mode).save(tmp_path / "a.png")
    assert counts(evaluate(tmp_path / "a.png", mask)) == [[1, 0], [0, 2]]


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_a_tiff_that_shows_zero_as_white_keeps_its_stored_values(tmp_path, dtype):
    mask = np.array([[0, 1, 1]], dtype)
    file = save(tmp_path / "a.tif", mask)
    black_is_zero = struct.pack("<HHIH", 262, 3, 1, 1)
    assert black_is_zero in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(black_is_zero, black_is_zero[:-2] + b"\0\0"))
    assert counts(evaluate(file, mask)) == [[1, 0], [0, 2]]


@pytest.mark.parametrize("bits", [2, 4])
def test_a_grey_png_of_few_bits_keeps_its_stored_values(tmp_path, bits):
    labels = np.arange(1 << bits, dtype=np.uint8)[None]
    row = np.packbits(np.unpackbits(labels.T, axis=1)[:, -bits:]).tobytes()
    (tmp_path / "a.png").write_bytes(png(labels.size, 1, bits, 0, b"\0" + row))
    assert counts(evaluate(tmp_path / "a.png", labels)) == np.eye(labels.size).tolist()


@pytest.mark.parametrize("mode", ["P", "1"])
def test_a_bmp_in_black_and_white(tmp_path, mode):
    mask = TRUTH[0] == 1
    picture = Image.fromarray(mask if mode == "1" else mask.astype(np.uint8))
    if mode == "P":
        picture.putpalette([0, 0, 0, 255, 255, 255])
    picture.save(tmp_path / "a.bmp")
    assert evaluate(tmp_path / "a.bmp", mask).summary["dice"] == 1


@pytest.mark.parametrize("suffix", [".gif", ".png"])
def test_a_grey_map_that_was_renumbered_as_it_was_saved(tmp_path, suffix):
    labels = np.array([[0, 9, 9, 4, 20]], np.uint8)
    picture = Image.fromarray(labels)
    (picture if suffix == ".gif" else picture.quantize()).save(tmp_path / f"a{suffix}")
    result = evaluate(tmp_path / f"a{suffix}", labels)
    assert (result.labels, result.summary["miou"]) == ([0, 4, 9, 20], 1)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("suffix", [".png", ".npy"])
@pytest.mark.parametrize(
    "names",
    [
        "name,r,g,b\na,0,0,0\nb,1,1,1\nc,2,2,2",
        '["a", "b", "c"]',
        "a: [0, 0, 0]\nb: '#010101'\nc: [2, 2, 2]",
    ],
)
def test_pipes_have_no_suffix_and_are_read_once(tmp_path, suffix, names):
    data = save(tmp_path / f"a{suffix}", LABELS).read_bytes()
    for name, content in (("truth", data), ("said", data), ("names", names.encode())):
        os.mkfifo(tmp_path / name)
        Thread(target=(tmp_path / name).write_bytes, args=[content], daemon=True).start()
    result = evaluate(tmp_path / "truth", tmp_path / "said", names=tmp_path / "names")
    assert (result.labels, result.summary["miou"]) == (list("abc"), 1)
    assert result._sources.read(result._cells, 0) is not None


def test_npy_files_may_hold_scores_or_a_whole_batch(tmp_path):
    scores = np.eye(3)[LABELS].transpose(2, 0, 1) - 0.5
    folders = save_pairs(tmp_path, [np.array(LABELS)], [scores], ".npy")
    assert evaluate(*folders).summary["miou"] == 1
    truth = save(tmp_path / "labels.npy", np.array([LABELS] * 4))
    result = evaluate(truth, save(tmp_path / "logits.npy", np.array([scores] * 4)))
    assert (result.images, result.summary["miou"]) == ([0, 1, 2, 3], 1)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
@pytest.mark.parametrize("suffix", [".png", ".npy"])
def test_archives(tmp_path, kind, suffix):
    folders = save_pairs(tmp_path, TRUTH, SAID, suffix)
    archives = [shutil.make_archive(one, kind, tmp_path, one.name) for one in folders]
    result = evaluate(*archives)
    assert counts(result) == EXPECTED
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_lists_of_files_pair_by_name_or_else_by_position(tmp_path):
    truth, said = (sorted(one.iterdir()) for one in save_pairs(tmp_path, TRUTH, SAID))
    assert (
        counts(evaluate(truth, list(map(str, said[::-1]))))
        == counts(evaluate(truth, SAID))
        == EXPECTED
    )


@pytest.mark.parametrize(
    ("true_names", "predicted_names", "expected"),
    [
        (["a.png", "b.png"], ["a.npy", "b.tif"], ["a", "b"]),
        (["a_mask.png", "b_mask.png"], ["a_pred.png", "b.jpg.png"], ["a", "b"]),
        (["a.png", "b.png"], ["a-unet.png", "b-unet.png"], ["a", "b"]),
        (["day/1.png", "night/1.png"], ["out/day/1.png", "out/night/1.png"], ["day/1", "night/1"]),
        (["a.png", "a_mask.png"], ["a.png", "a_mask.png"], ["a", "a_mask"]),
        (["图 1.png", "图 2.png"], ["图 1.png", "图 2.png"], ["图 1", "图 2"]),
    ],
)
def test_files_pair_by_name(tmp_path, true_names, predicted_names, expected):
    for side, names in (("truth", true_names), ("pred", predicted_names)):
        for value, name in enumerate(names):
            save(tmp_path / side / name, [[value]])
        (tmp_path / side / "Thumbs.db").write_bytes(b"x")
    save(tmp_path / "truth" / (expected[0] + ".jpg"), [[9]])
    result = evaluate(tmp_path / "truth", tmp_path / "pred")
    assert (result.images, counts(result)) == (expected, [[1, 0], [0, 1]])


def test_cityscapes(tmp_path):
    truth, said = tmp_path / "gtFine" / "val", tmp_path / "pred"
    for value, name in enumerate(["bonn/bonn_000000_000019", "ulm/ulm_000001_000019"]):
        for kind in ("labelIds", "instanceIds", "color"):
            save(truth / f"{name}_gtFine_{kind}.png", [[7 + value]])
        save(truth / f"{name}_gtFine_labelTrainIds.png", [[value]])
        save(said / f"{name.split('/')[1]}_leftImg8bit.png", [[value]])
    result = evaluate(truth, said)
    assert (counts(result), codes(result)) == ([[1, 0], [0, 1]], [])
    assert result.to_dict()["settings"]["cityscapes_files"] == "labelTrainIds"
    assert "labelTrainIds" in str(result)
    own = [save(truth / "own.png", [[0]]), save(said / "own.png", [[0]])]
    assert "own" in evaluate(truth, said).images
    for file in own:
        file.unlink()
    picture = "leftImg8bit/val/ulm/ulm_000001_000019_leftImg8bit.png"
    for part in (
        result.slice([picture]),
        result.group_by({picture: "x"})["x"],
        evaluate(truth, said, subset=[picture]),
    ):
        assert part.images == ["ulm/ulm_000001_000019"]
    for file in truth.rglob("*labelTrainIds.png"):
        file.unlink()
    result = evaluate(truth, said)
    assert (counts(result), codes(result)) == ([[1, 0], [0, 1]], [])
    assert result.to_dict()["settings"]["cityscapes_label_ids"] == ["truth"]
    assert evaluate(truth, said, ignore_label="none").labels == [0, 1, 7, 8]


def test_a_subset_needs_only_its_own_pairs(tmp_path):
    truth, said = save_pairs(tmp_path, TRUTH, SAID)
    (said / "image1.png").rename(said / "other.png")
    (tmp_path / "val.txt").write_text("image2\r\nimage0.jpg\n")
    result = evaluate(truth, said, subset=tmp_path / "val.txt")
    assert counts(result) == counts(evaluate(TRUTH[::2], SAID[::2]))
    assert result.to_dict()["settings"]["subset"] is True
    with refused(("subset", "'image9'")):
        evaluate(truth, said, subset=["image0", "image9"])


def spoiled(file, change):
    file.write_bytes(change(file.read_bytes()))


def as_jpeg(file):
    file.unlink()
    save(file.with_suffix(".jpg"), SAID[1])


def replaced(file, suffix, pixels, **options):
    file.unlink()
    save(file.with_suffix(suffix), pixels, **options)


FAULTS = {
    ("1 image", "subset="): lambda file: file.unlink(),
    "image1b.png": lambda file: file.rename(file.with_name("image1b.png")),
    ("1 prediction", "image11.png"): lambda file: save(file.with_name("image11.png"), [[0]]),
    ("image1.npy", "image1.png"): lambda file: save(file.with_suffix(".npy"), SAID[1]),
    ("3x2", "resize=True"): lambda file: save(file, LABELS),
    ("image1.jpg", "JPEG"): as_jpeg,
    ("image1.png", "JPEG"): lambda file: save(file, SAID[1], format="JPEG"),
    ("image1.tif", "JPEG"): lambda file: replaced(file, ".tif", SAID[1], compression="jpeg"),
    ("x 0, y 0", "1.5"): lambda file: replaced(file, ".tif", SAID[1] * np.float32(0) + 1.5),
    "fractions": lambda file: replaced(file, ".tif", SAID[1] * np.float32(0) + 0.5),
    "value 8": lambda file: save(file, SAID[1] * 0 + 8),
    ("colour", "names="): lambda file: save(file, np.dstack([SAID[1], SAID[1], SAID[1] + 1])),
    "transparency": lambda file: save(file, np.dstack([SAID[1] * 0, SAID[1]])),
    "damaged": lambda file: spoiled(file, lambda data: data[:-20]),
    ("damaged", "checksum"): lambda file: spoiled(
        file, lambda data: data[:-14] + b"??" + data[-12:]
    ),
    "TIFF, BMP": lambda file: file.write_bytes(b""),
    "16-bit RGB": lambda file: file.write_bytes(png(1, 1, 16, 2, bytes(7))),
    ("50,000", "400,000,000"): lambda file: file.write_bytes(png(50_000, 50_000, 8, 0, b"")),
    "pages": lambda file: replaced(
        file, ".tif", SAID[1], save_all=True, append_images=[Image.fromarray(SAID[1])]
    ),
    "pickle": lambda file: replaced(file, ".npy", SAID[1].astype(object)),
    ("class numbers", "U3"): lambda file: replaced(file, ".npy", SAID[1].astype(str)),
}


@pytest.mark.parametrize("facts", FAULTS, ids=str)
def test_each_fault_names_its_file(tmp_path, facts):
    truth, said = save_pairs(tmp_path, TRUTH, SAID)
    FAULTS[facts](said / "image1.png")
    with pytest.raises(hm.InputError) as raised:
        evaluate(truth, said, names=list("abcdefgh"))
    assert_mentions(raised.value, facts)
    assert_mentions(raised.value, "image1")


def test_a_folder_without_maps_or_a_wrong_path(tmp_path):
    with refused((str(tmp_path), "PNG")):
        evaluate(tmp_path, tmp_path)
    with refused(str(tmp_path / "nothing")):
        evaluate(tmp_path / "nothing", tmp_path)


def test_a_zip_that_unpacks_past_the_limit_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("a.npy", bytes(65 << 20))
    with refused(("a.zip", "limit")):
        evaluate(tmp_path / "a.zip", tmp_path / "a.zip")


@pytest.mark.slow
def test_a_map_of_14000_by_14000(tmp_path):
    (tmp_path / "a.png").write_bytes(
        png(14_000, 14_000, 1, 0, (bytes(1001) + b"\xff" * 750) * 14_000)
    )
    result = evaluate(tmp_path / "a.png", np.broadcast_to(np.uint8(1), (14_000, 14_000)))
    assert counts(result) == [[0, 8000 * 14_000], [0, 6000 * 14_000]]


def test_a_tiff_past_pillows_own_limit(tmp_path, monkeypatch):
    file = save(tmp_path / "a.tif", np.ones((30, 30), np.uint8), compression="tiff_lzw")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    monkeypatch.setattr(images, "_PILLOW_LIMIT", 50)
    assert (counts(evaluate(file, file)), Image.MAX_IMAGE_PIXELS) == ([[900]], 100)
