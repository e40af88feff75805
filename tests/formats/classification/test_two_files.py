import io

import numpy as np
import pytest

import hitmiss as hm
from hitmiss.formats.classification import matrices as npy
from tests.classification.helpers import codes, figures, refused, stopped

evaluate = hm.evaluate_classification

TRUTH, SCORES = [1, 0, 0, 1], [0.875, 0.625, 0.125, 0.375]
BOTH = np.c_[1 - np.array(SCORES), SCORES]


def saved(values, save=np.save, **options):
    file = io.BytesIO()
    save(file, np.asarray(values), **options)
    return file.getvalue()


@pytest.fixture
def pair(write):
    def read(truth, predictions, **options):
        return evaluate(write(truth, "truth.txt"), write(predictions, "model.txt"), **options)

    return read


@pytest.mark.parametrize(
    "truth",
    [
        "1\n0\n0\n1\n",
        "\ufeff1\r\n0\r\n\r\n0 \r\n1",
        "1\r0\r0\r1",
        "label\n1\n0\n0\n1\n",
        "Test set\n\nY\n1\n0\n0\n1\n",
        '"1",\n"0",\n"0",\n"1",\n',
        ",label\n0,1\n1,0\n2,0\n3,1\n",
        "PassengerId;Survived\n5;1\n6;0\n7;0\n8;1\n",
        saved(TRUTH, np.savetxt),
        saved(TRUTH, np.savetxt, header="made today"),
        saved(TRUTH),
        saved(np.array(TRUTH, ">f4")[:, None]),
    ],
    ids=lambda content: ascii(content[:20]),
)
def test_forms_of_labels(pair, truth):
    assert figures(pair(truth, "1\n1\n0\n0\n")) == figures(evaluate(TRUTH, [1, 1, 0, 0]))
    assert figures(pair("1\n1\n0\n0\n", truth)) == figures(evaluate([1, 1, 0, 0], TRUTH))


@pytest.mark.parametrize(
    ("content", "scores"),
    [
        (saved(SCORES), SCORES),
        (saved(SCORES, np.savetxt), SCORES),
        ("0,875\n0,625\n0,125\n0,375\n", SCORES),
        ("Score\n0,875\n0,625\n0,125\n0,375\n", SCORES),
        ("id,output\na,0.875\nb,0.625\nc,0.125\nd,0.375\n", SCORES),
        ("label,score\n1,0.875\n0,0.625\n0,0.125\n1,0.375\n", SCORES),
        (saved(np.asfortranarray(BOTH, np.float16)), BOTH),
        (saved(BOTH, np.savetxt), BOTH),
        (saved(BOTH, np.savetxt, delimiter=","), BOTH),
        (saved(BOTH, np.savetxt, delimiter=";", fmt="%g").replace(b".", b","), BOTH),
        (b"0,1\n" + saved(BOTH, np.savetxt, delimiter=","), BOTH),
        (b"p0,p1\n" + saved(BOTH, np.savetxt, delimiter=","), BOTH),
    ],
    ids=lambda content: ascii(content[:20]) if isinstance(content, str | bytes) else "",
)
def test_forms_of_scores(pair, content, scores):
    assert figures(pair("1\n0\n0\n1\n", content)) == figures(evaluate(TRUTH, y_score=scores))


@pytest.mark.parametrize(
    "labels",
    [
        ["stop sign", "red car", "stop sign"],
        ["tench, Tinca tinca", "shark, white shark", "tench, Tinca tinca"],
        ["target", "decoy", "target"],
        ["cat", "target", "dog"],
        ["y", "n", "n"],
        ["NA", "None", "007"],
    ],
)
def test_every_line_is_a_label(pair, labels):
    text = "\n".join(labels)
    assert pair(text, text).outcomes()["truth"].tolist() == labels
    assert pair(saved(labels), text).confusion().accuracy == 1


def test_whole_scores_can_be_named_as_such(write):
    truth, scores = write("1\n0\n0\n", "truth.txt"), write(saved([90, 10, 60]), "scores.npy")
    assert evaluate(truth, y_score=scores, score=50).confusion()[1].precision == 0.5


def test_several_labels_per_sample(pair):
    truth, predicted = [[1, 0, 1], [0, 1, 1]], [[1, 1, 1], [0, 1, 0]]
    expected = figures(evaluate(truth, predicted))
    assert figures(pair(saved(truth), "1 1 1\n0 1 0\n")) == expected
    tables = "id,a,b,c\nx,1,0,1\ny,0,1,1\n", "id,c,b,a\ny,0,1,0\nx,1,1,1\n"
    expected = figures(evaluate(truth, predicted, labels=list("abc")))
    assert figures(pair(*tables, truth_column="a,b,c")) == expected


@pytest.mark.parametrize(
    ("truth_id", "pred_id", "options"),
    [("id", "ID", {}), ("image_id", "id", {}), ("key", "key", {"id_column": "key"})],
)
def test_tables_join_on_their_ids(pair, truth_id, pred_id, options):
    truth = f"{truth_id},label\n007,a\n8,b\n9,c\n"
    result = pair(truth, f"label,{pred_id},conf\nb,8.0,0.2\na,9,0.3\na,007,0.1\n", **options)
    assert [(row["sample"], row["predicted"], row["score"]) for row in result.outcomes()] == [
        ("007", "a", 0.1),
        ("8", "b", 0.2),
        ("9", "a", 0.3),
    ]
    assert (result.slice([8]).confusion().accuracy, codes(result)) == (1, [])


def test_tables_in_another_order_are_not_paired_by_position(pair):
    truth, predictions = "key,label\nx,a\ny,b\n", "key,pred\ny,b\nx,a\n"
    with stopped("index-order", 'id_column="key"'):
        pair(truth, predictions)
    assert pair(truth, predictions, id_column="key").confusion().accuracy == 1
    assert codes(pair(truth, "key,pred\nx,a\ny,b\n")) == ["paired-by-position"]


@pytest.mark.parametrize(
    ("first", "rest"), [("species", "1\n0\n1"), ("0", "a\nb"), ("gold", "tin"), ("Target", "bird")]
)
def test_a_first_line_on_both_sides_may_be_a_header_or_a_sample(pair, first, rest):
    text, rows = f"{first}\n{rest}", len(rest.split())
    with stopped("possible-header", f'truth_column="{first}"'):
        pair(text, text)
    assert pair(text, text, truth_column=first, pred_column=first).confusion().total == rows
    assert pair(text, text, allow="possible-header").confusion().total == rows + 1


@pytest.mark.parametrize(
    ("truth", "predictions", "labels"),
    [
        ("observed\nhidden\nhidden", "hidden\nhidden\nhidden", ["observed", "hidden", "hidden"]),
        ("text\ntext", "image\ntext", ["text", "text"]),
        ("gold\ntin", "pred\ngold\ntin", ["gold", "tin"]),
        ("gold\ntin", "tin", ["tin"]),
        ("actual\ntin", "predicted\ntin", ["tin"]),
        ("Label\ntin", "Label\ntin", ["tin"]),
    ],
)
def test_the_other_files_length_tells_a_first_label_from_a_header(pair, truth, predictions, labels):
    result = pair(truth, predictions)
    assert (result.outcomes()["truth"].tolist(), codes(result)) == (labels, [])


def test_lists_of_labels_stop_and_names_with_commas_do_not(pair):
    with stopped("label-lists", ("truth.txt", 'label_separator=","')):
        pair("cat\ncat,dog\ndog\n", "cat\ndog\ndog\n")
    assert codes(pair(*["cat\ntench, Tinca tinca\ndog\n"] * 2)) == []


@pytest.mark.parametrize(
    ("truth", "predictions", "facts"),
    [
        ("1\n0\n1\n", "1\n0\n", ("3 rows", "model.txt", "truth.txt, line 3")),
        ("1\n0\n1\n", "1\n\n1\n", ("model.txt, line 1", "missing")),
        ("1\n\n0\n1\n", "1\n0\n\n1\n", ("truth.txt, line 1", "model.txt, line 2")),
        ("1\n0\n", "0.3\nnan\n", ("model.txt, line 2", "NaN")),
        ("1\n0\n", "1\nnan\n", ("model.txt, line 2", "missing")),
        ("1\n0\n", saved([0.3, np.nan]), ("model.txt, index 1", "NaN")),
        ("0.3\n0.8\n", "1\n0\n", ("truth.txt", "'0.3'", "score_columns=")),
        (saved(SCORES), saved(TRUTH), ("truth.txt, index 0", "0.875")),
        (saved(BOTH), saved(TRUTH), ("truth.txt, index 0", "0.125", "truth first")),
        ("1\n0\n1\n", "0,0.9\n1,0.2\n2,0.7\n", ("model.txt, line 1", "id,label")),
        ("id,label\n1,a\n2,b\n", "id,pred\n1,a\n3,b\n", ("truth.txt, line 3, column 'id'", "id 2")),
        ("id,label\n1,a\n", "id,pred\n1,a\n3,b\n", ("model.txt, line 3", "id 3")),
        ("id,label\n1,a\n2,b\n", "id,pred\n1,a\n1,b\n", ("model.txt, line 3", "id 1")),
        ("id,y_true\n1,a\n", "id,y_true\n1,a\n", ("model.txt", "pred_column=")),
        ("\n\n", "1\n", ("truth.txt", "no labels")),
        ("1\n", saved(np.array([{"a": 1}]), allow_pickle=True), ("model.txt", "pickle")),
        ("1\n", saved(np.zeros((1, 2, 2))), ("model.txt", "(1, 2, 2)")),
        ("1\n", saved([1j]), "complex"),
        (
            "1\n",
            saved([1]).replace(b"(1,), }" + b" " * 12, b"(9" + b"9" * 12 + b",), }"),
            ("model.txt", ".npy"),
        ),
    ],
    ids=lambda content: ascii(content[:12]),
)
def test_faults_name_their_place(pair, truth, predictions, facts):
    with refused(facts):
        pair(truth, predictions)


class Marker:
    """Creates a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("name", ["labels.npy", "labels.pkl"])
def test_a_pickle_is_never_opened(write, tmp_path, name):
    path = write(saved(np.array([Marker(tmp_path / "opened")]), allow_pickle=True), name)
    with refused("pickle"):
        evaluate(path, path)
    assert not (tmp_path / "opened").exists()


def test_the_limit_on_values(pair, monkeypatch):
    monkeypatch.setattr(npy, "MAX_NPY_VALUES", 7)
    with refused(("model.txt", " 7 ")):
        pair(saved(TRUTH), saved(BOTH))


def test_a_column_cannot_be_chosen_where_there_is_none(pair):
    with refused(("truth.txt", 'weight_column="w"')):
        pair("1\n0\n", "1\n0\n", weight_column="w")
    assert pair("species\na\nb\n", "a\nb\n", truth_column="species").labels == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "facts"),
    [
        ('[\n "cat",\n "dog"\n]', "JSON"),
        ('{"label": 1}\n{"label": 0}', "JSON"),
        ("[0 1 1 2]", "printed list"),
        ("cat\ndog\n".encode("utf-16le"), 'encoding="utf-16le"'),
        ("id label\na,1\nb,0", "truth_column="),
        ("Run 3,May\nsite,label\na,x\na,x", "truth_column="),
        ("0,1,1,0", "4 values"),
        ("cat,dog,dog", "3 values"),
        ("a.jpg,x,cat\nb.jpg,y,dog", "header"),
        ("cat\n#N/A\ndog", ("line 2", "missing")),
    ],
)
def test_what_is_not_a_label_on_each_line(pair, content, facts):
    with refused(facts):
        pair(content, content)


def test_labels_in_brackets(pair):
    assert pair("[0-9]\n[UNK]", "[UNK]\n[UNK]").labels == ["[0-9]", "[UNK]"]


@pytest.mark.parametrize("header", [",0", '"","x"'])
def test_a_series_saved_with_its_index(pair, header):
    result = pair(f"{header}\n0,1\n1,0\n2,1", f"{header}\n0,1\n1,1\n2,1")
    assert result.confusion().counts.tolist() == [[0, 1], [0, 2]]


def test_a_whole_number_however_it_was_typed(pair):
    assert pair("1E+00\n\uff10\n2", "1\n0\n2").confusion().accuracy == 1
