import pytest

from hitmiss.base.names import (
    canonical_spellings,
    normalize_name,
    normalize_path,
    spelling_warnings,
)
from hitmiss.inputs.images import KeyList, find_keys, pair_names, values_by_key
from tests.formats.helpers import refusal

NAMED = KeyList([7, 8, 9], "the truth", {7: "day/1.jpg", 8: "night/1.jpg", 9: "b.jpg"})


def paired(known, given):
    known = known if isinstance(known, KeyList) else KeyList(known, "the truth")
    return pair_names(known, KeyList(given, "the list")).known_of


def test_each_name_joins_on_its_own():
    given = ["a.jpg", "b.JPG", "imgs\\c.jpg", "cafe\u0301", "other.jpg"]
    known = ["a.jpg", "b.jpg", "c.jpg", "caf\xe9.jpg"]
    assert paired(known, given) == dict(zip(given, known, strict=False))


def test_ids_and_file_names_may_be_mixed():
    assert paired(NAMED, [7, "night/1", "b.png"]) == {7: 7, "night/1": 8, "b.png": 9}
    # 1 would be an unclear stem, but the list holds ids.
    assert paired(NAMED, [1, "7", "b"]) == {"7": 7, "b": 9}
    assert "'day/1.jpg', 'night/1.jpg'" in refusal(paired, NAMED, [1])


def test_a_longer_list_may_hold_the_same_name_in_other_folders():
    known = ["val/cat/1.jpg", "val/dog/1.jpg"]
    given = ["train/cat/1.jpg", "train/bird/1.jpg", *known]
    assert paired(known, given) == {name: name for name in known}
    assert "'val/cat/1.jpg', 'val/dog/1.jpg'" in refusal(paired, known, given[:-1])


def test_two_extensions_are_two_files():
    assert paired(["x/a.jpg"], ["a.png", "a.JPG", "a"]) == {"a.JPG": "x/a.jpg", "a": "x/a.jpg"}
    assert "'a.png', 'a.jpg'" in refusal(paired, ["a"], ["a.png", "a.jpg"])


def test_a_stem_may_end_like_an_image():
    stems, files = ["b.png", "b", "c"], ["x/b.png.jpg", "x/b.jpg", "x/c.jpg"]
    assert paired(stems, files) == dict(zip(files, stems, strict=True))
    assert paired(files, stems) == dict(zip(stems, files, strict=True))
    assert paired(["x/b.png", "x/b.png.jpg"], ["b.png"]) == {"b.png": "x/b.png"}


@pytest.mark.parametrize(
    ("known", "given"),
    [
        (["im1.jpg", "im2.jpg"], ["im1_pred", "im2_pred"]),
        (["21_manual1.gif", "22_manual1.gif"], ["21_test.tif", "22_test.tif"]),
        (["a_0000.png", "b_0000.png"], ["a.png", "b.png"]),
        (["im1", "im11", "im2"], ["im1预测", "im11预测"]),
        (["cat_day", "dog_day", "cat_night"], ["cat_day (out)", "dog_day (out)"]),
        (["day/1.jpg", "night/1.jpg"], ["x\\day\\1-out.png", "x\\night\\1-out.png"]),
        (["a.jpg", "b.jpg"], ["a.jpg.out", "b.jpg.out"]),
        ([1, 2], ["001_det", "002_det"]),
        (["a", "b"], ["a_pred"]),
    ],
)
def test_names_pair_after_a_constant_ending(known, given):
    assert paired(known, given) == dict(zip(given, known, strict=False))


@pytest.mark.parametrize(
    ("known", "given"),
    [
        (["a_1", "b_1"], ["a_2", "b_2"]),
        (["im1", "im2"], ["im10", "im20"]),
        (["im_cat"], ["im_dog"]),
        (["a", "b"], ["a_pred", "b_out"]),
        (["a", "b", "c"], ["a_pred", "x_pred", "y_pred"]),
        ([], ["a_pred"]),
    ],
)
def test_other_endings_are_other_images(known, given):
    assert paired(known, given) == {}


def test_an_ending_stays_where_any_name_fits_with_it():
    assert paired(["a", "b", "a_flip"], ["a_flip", "b_flip"]) == {"a_flip": "a_flip"}


def test_a_slice_needs_every_name():
    assert find_keys(NAMED, KeyList(["b", 7], "slice")) == [9, 7]
    assert "'c'" in refusal(find_keys, NAMED, KeyList(["b", "c"], "slice"))


def test_values_go_under_the_known_keys():
    assert values_by_key(NAMED, {"./b.jpg": "x", "b.jpg": "x", 7.0: "y"}, "t") == {9: "x", 7: "y"}
    assert "'x' and 'y'" in refusal(values_by_key, NAMED, {"./b.jpg": "x", "b.jpg": "y"}, "t")
    assert values_by_key(NAMED, {float("nan"): "x", 8: "y"}, "t") == {8: "y"}
    assert "'c'" in refusal(values_by_key, NAMED, {"c": "x"}, "t")


def test_a_table_of_values_is_never_shifted_in_silence():
    known = KeyList([0, 1], "the truth", {0: "1.jpg", 1: "2.jpg"})
    assert "1.jpg" in refusal(values_by_key, known, {1: "x", 2: "y"}, "t")
    assert values_by_key(known, {0: "x", 1: "y", 2: "z"}, "t") == {0: "x", 1: "y"}


def test_spellings_of_one_path():
    same = ["v\\a.jpg", "./v/a.jpg", "v//a.jpg"]
    others = ["v/a.jpg", "/v/a.jpg", "../v/a.jpg", "v/a.png", "V/a.jpg"]
    assert canonical_spellings(same + others, normalize_path) == dict.fromkeys(same, "v/a.jpg")
    assert canonical_spellings(["cafe\u0301", "caf\xe9"], normalize_name) == {
        "cafe\u0301": "caf\xe9"
    }


@pytest.mark.parametrize(
    ("classes", "warned"),
    [
        (["cat", "Cat"], True),
        (["cat", "cat."], True),
        (["猫", "猫。", "小猫", "小猫。"], True),
        (["v1.0", "v10", "c", "c++"], False),
        (["stop sign", "stop_sign"], True),
        (["cat", "cat ", "cats"], False),
        (["a", "A", "1-2", "12", 12], False),
    ],
)
def test_classes_that_differ_only_in_spelling(classes, warned):
    assert bool(spelling_warnings(classes, "t.csv", "")) == warned
