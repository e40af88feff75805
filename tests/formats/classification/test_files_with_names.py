"""Class folders, lists of files, and how the samples of two files find each other."""

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.formats.classification.class_folders import holds_class_folders
from tests.classification.helpers import codes, figures, refused, stopped

evaluate = hm.evaluate_classification

FILES = ["cat/b.jpg", "cat/old/a.jpg", "dog/c.PNG", "猫/d.jpg"]
EXPECTED = figures(evaluate(["cat", "cat", "dog", "猫"], ["cat", "dog", "dog", "猫"]))


@pytest.fixture
def folders(tmp_path):
    def make(names, root="test"):
        for name in names:
            (tmp_path / root / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / root / name).touch()
        return tmp_path / root

    return make


@pytest.mark.parametrize(
    "predictions",
    [
        "Filename,Predictions\n猫/d.jpg,猫\ncat\\old\\a.jpg,dog\ncat/b.jpg,cat\ndog/c.PNG,dog",
        "file_path,pred\n/data/test/猫/d.jpg,2\na.jpg,1\nb.jpg,0\nc.png,1",
        "pred,picture\n猫,d\ndog,a\ncat,b\ndog,c",
        "d.jpg 2\na.jpg 1\nb.jpg 0\nc.jpg 1",
    ],
)
def test_each_folder_is_a_class(folders, write, predictions):
    truth = folders([*FILES, "cat/Thumbs.db", "cat/notes.txt", ".cache/x.jpg", "dog/._c.PNG"])
    result = evaluate(truth, write(predictions))
    assert (figures(result), codes(result)) == (EXPECTED, [])
    assert result.outcomes()["sample"].tolist() == FILES
    assert result.slice(["c.PNG"])._samples.pictures.tolist() == [str(truth / "dog" / "c.PNG")]


def test_predictions_without_names_follow_a_loader(folders, write):
    truth = folders(FILES)
    (truth / "cow").mkdir()
    result = evaluate(truth, write("0\n2\n2\n3"))
    assert result.outcomes()["predicted"].tolist() == ["cat", "dog", "dog", "猫"]
    assert codes(result) == ["paired-by-position"]
    assert result.to_dict()["settings"]["class_numbers"] == "sorted folders"


def test_one_score_is_the_second_folders(folders, write):
    result = evaluate(folders(["ng/a.wav", "ok/b.wav"]), write("b.wav 0.8\na.wav 0.1"))
    assert (result.positive, result.summary["roc_auc"]) == ("ok", 1)


def test_predictions_sorted_into_folders(folders):
    sorted_by_model = folders(["cat/b.jpg", "dog/a.jpg", "dog/c.PNG", "猫/d.jpg"], "out")
    assert figures(evaluate(folders(FILES), sorted_by_model)) == EXPECTED


def test_numbered_folders_may_be_counted_as_text(folders, write):
    truth = folders(["1/a.jpg", "10/b.jpg", "2/c.jpg"])
    assert codes(evaluate(truth, write("a.jpg 1\nb.jpg 10\nc.jpg 2"))) == []
    counted = write("a.jpg 0\nb.jpg 1\nc.jpg 2")
    with stopped("folder-order", "names="):
        evaluate(truth, counted)
    assert evaluate(truth, counted, names=["1", "10", "2"]).confusion().accuracy == 1


@pytest.mark.parametrize(
    ("names", "facts"),
    [
        (["train/cat/a.jpg", "val/cat/b.jpg"], "'train', 'val'"),
        (["a.png", "b.png"], ("'a.png', 'b.png'", "cat/1.jpg")),
        (["cat/a.jpg", "dog/a.jpg"], ("'a.jpg'", "'cat/a.jpg', 'dog/a.jpg'")),
        (["cat/a.jpg", "dog/z.jpg"], ("'dog/z.jpg'", "table.csv")),
    ],
)
def test_folders_that_do_not_fit(folders, write, names, facts):
    with refused(facts):
        evaluate(folders(names), write("a.jpg cat\nb.jpg dog"))


def test_class_numbers_in_another_order_than_the_folders(folders, write):
    classes = ["dog", "pig", "cat"]
    truth = folders([f"{classes[row % 3]}/{row}.jpg" for row in range(30)])
    numbers = write("".join(f"{row}.jpg {row % 3}\n" for row in range(30)))
    with stopped("folder-order", ("0: 'dog'", "names=")):
        evaluate(truth, numbers)
    assert evaluate(truth, numbers, names=classes).confusion().accuracy == 1


def test_a_folder_joins_predictions_that_are_in_memory(folders):
    truth = folders(["cat/a.jpg", "dog/b.jpg"])
    for predictions in ({"D:/x/b.jpg": "dog", "D:/x/a.jpg": "cat"}, {"b": 1, "a": 0}, [0, 1]):
        assert evaluate(truth, predictions).confusion().counts.tolist() == [[1, 0], [0, 1]]
    scored = evaluate(truth, y_score={"b.jpg": [0.2, 0.8], "a.jpg": [0.7, 0.3]})
    assert (scored.summary["roc_auc"], "objects in memory" in str(scored)) == (1, True)


def test_an_image_outside_the_folders_is_counted(folders, write):
    truth = folders(["cat/a.jpg", "dog/b.jpg", "c.jpg"])
    assert codes(evaluate(truth, write("a.jpg cat\nb.jpg dog"))) == ["no-class-folder"]


def test_class_folders_are_told_from_a_detectors_data(folders):
    assert holds_class_folders(folders(FILES))
    assert not holds_class_folders(folders(["images/a.jpg", "labels/a.txt"], "yolo"))
    assert not holds_class_folders(folders(["train/a.jpg", "val/b.jpg", "gt.json"], "coco"))


@pytest.mark.parametrize(
    "line",
    ["{} {}", "my photos/{}\t{}", "D:\\x\\{},{}", '"{}";"{}"', "./{}   {}  ", "{} | {}"],
)
@pytest.mark.parametrize("title", ["", "Test set\n\n", "# made today, by hand\n"])
def test_a_file_and_its_label_on_each_line(write, line, title):
    labels = {"a.jpg": "stop sign", "b.c.jpeg": "7", "d.png": "stop sign"}
    truth = write(title + "\n".join(line.format(*pair) for pair in labels.items()), "truth.txt")
    result = evaluate(truth, write("d.png 7\nb.c.jpeg 7\na.jpg stop sign", "model.txt"))
    assert figures(result) == figures(evaluate(["stop sign", 7, "stop sign"], ["stop sign", 7, 7]))


@pytest.mark.parametrize(
    ("predictions", "expected"),
    [
        ("b.jpg 0.75\na.jpg 0.25", {"y_score": [0.25, 0.75]}),
        ("b.jpg;0,75\na.jpg;0,25", {"y_score": [0.25, 0.75]}),
        ("b.jpg 0.25 0.75\na.jpg 1 0", {"y_score": [[1, 0], [0.25, 0.75]]}),
        ("b.jpg,0.25,0.75\na.jpg,1,0", {"y_score": [[1, 0], [0.25, 0.75]]}),
        ('"b.jpg","0.25","0.75"\n"a.jpg","1","0"', {"y_score": [[1, 0], [0.25, 0.75]]}),
        ("b.jpg;0,25;0,75\na.jpg;1;0", {"y_score": [[1, 0], [0.25, 0.75]]}),
        ("b.jpg 1 0.75\na.jpg 1 0.5", {"y_pred": [1, 1], "confidence": [0.5, 0.75]}),
    ],
)
def test_scores_after_the_file(write, predictions, expected):
    result = evaluate(write("a.jpg 0\nb.jpg 1", "truth.txt"), write(predictions))
    assert figures(result) == figures(evaluate([0, 1], **expected))


@pytest.mark.parametrize(
    ("predictions", "facts"),
    [
        ("a.jpg 0\nb.jpg", ("line 2", "'b.jpg'")),
        ("0 a.jpg\n1 b.jpg", ("line 1", "'0 a.jpg'")),
        ("a.jpg 0.5 0.5\nb.jpg n/a 0.5\nc.jpg 0.1 0.9", ("line 2", "'n/a'")),
        ("a.jpg 1 0.5\nb.jpg 0 n/a\nc.jpg 1 0.9", ("line 2", "path pred score")),
        ("a.jpg 3 1\nb.jpg 2 0", 'label_separator=" "'),
        ("a.jpg 0 0.25\nb.jpg 1 0.75", ("line 1", "path pred score")),
        ("a.jpg 0\n./a.jpg 1\nb.jpg 1", ("line 2", "'./a.jpg'")),
    ],
)
def test_lists_that_do_not_fit(write, predictions, facts):
    with refused(facts):
        evaluate(write("a.jpg 0\nb.jpg 1", "truth.txt"), write(predictions))


def test_labels_that_only_look_like_files(write):
    labels = write("Node.js tools\nVue.js tools\nNode.js tools")
    assert evaluate(labels, labels).labels == ["Node.js tools", "Vue.js tools"]


@pytest.mark.parametrize(
    "truth", ['id,tags\na,"1,0"\nb,\nc,2', "a.jpg 1,0\nb.jpg\nc.jpg 2", "1,0\n\n2\n"]
)
def test_several_labels_in_a_cell(write, truth):
    model = write("id,p_0,p_1,p_2\na,0.9,0.1,0\nb,0,0.6,0\nc,0,0,1", "model.csv")
    scores = [[0.9, 0.1, 0], [0, 0.6, 0], [0, 0, 1]]
    expected = figures(evaluate([{0, 1}, set(), {2}], y_score=scores))
    assert figures(evaluate(write(truth), model, label_separator=",")) == expected


def test_the_header_that_pandas_gives_a_series(write):
    files = write("0\n1\n0\n2\n", "truth.csv"), write("0\n2\n0\n2\n", "model.csv")
    with stopped("possible-header", ('truth_column="0"', 'pred_column="0"')):
        evaluate(*files)
    assert evaluate(*files, allow="possible-header").confusion().total == 4
    named = evaluate(*files, truth_column="0", pred_column="0")
    assert (figures(named), codes(named)) == (figures(evaluate([1, 0, 2], [2, 0, 2])), [])
    with refused(("truth.csv, line 1", "header")):
        evaluate(files[0], write("2\n0\n2", "model.txt"))
    assert codes(evaluate(files[0], write("pred\n0\n2\n0\n2"))) == []


def test_a_row_of_totals(write):
    rows = "id,label,pred\n" + "".join(f"s{row},{row % 2},{row % 3 % 2}\n" for row in range(30))
    for word in ("Total", "合计:"):
        with refused(("line 32", repr(word))):
            evaluate(write(f"{rows}{word},15,10"))
    with stopped("totals-row", "line 32"):
        evaluate(write(f"{rows},15,10"))
    assert codes(evaluate(write(f"{rows}s30,7,1"))) == []
    texts = "label,pred\ndate,date\nshop,date\ndate,shop\ntotal,total"
    assert codes(evaluate(write(texts), allow="totals-row")) == ["totals-row"]


@pytest.mark.parametrize("is_confidence", [False, True])
def test_a_models_answer_under_the_name_label(write, is_confidence):
    scores = np.linspace(0.02, 0.98, 24)
    written = np.maximum(scores, 1 - scores) if is_confidence else scores
    rows = [
        f"{row},{int((scores[row] > 0.5) != (row % 6 == 0))},{int(scores[row] > 0.5)},{score}"
        for row, score in enumerate(written)
    ]
    table = write("\n".join(["age,bought,Label,Score", *rows]))
    with stopped("truth-column", ('truth_column="bought"', 'pred_column="Label"')):
        evaluate(table)
    assert codes(evaluate(table, truth_column="Label")) == []
