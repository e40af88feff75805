import numpy as np
import pandas as pd
import pytest

import hitmiss as hm
from tests.classification.helpers import codes, refused, stopped

COUNTS = [[50, 10], [5, 100]]


def read(path, **options):
    return hm.evaluate_classification(path, matrix=True, **options)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("50,10\n5,100\n", [0, 1]),
        ("50  10\n 5 100\n", [0, 1]),
        ("My matrix\n\n50;10\n\n5;100\n", [0, 1]),
        ("50,10,\n5,100,\n", [0, 1]),
        ("Results\n50 10\n5 100\n", [0, 1]),
        ("     yes   no\nyes   50   10\nno     5  100\n", ["yes", "no"]),
        ("0,1\n50,10\n5,100\n", [0, 1]),
        (",3,7\n3,50,10\n7,5,100\n", [3, 7]),
        ("yes,no\n50,10\n5,100\n", ["yes", "no"]),
        ("yes,50,10\nno,5,100\n", ["yes", "no"]),
        (",yes,no\nyes,50,10\nno,5,100\n", ["yes", "no"]),
        (",NO,YES\nyes,10,50\nno,100,5\n", ["yes", "no"]),
        ("yes,no\nyes,50,10\nno,5,100\n", ["yes", "no"]),
        ("no,yes\nyes,10,50\nno,100,5\n", ["yes", "no"]),
        ("Run 3\ntruth \\ predicted\t否\t是\n是\t10\t50\n否\t100\t5\n", ["是", "否"]),
        (",Predicted: a,Predicted: b\nActual: a,50,10\nActual: b,5,100\n", ["a", "b"]),
        (",a,b,Total\na,50,10,60\nb,5,100,105\nTotal,55,110,165\n", ["a", "b"]),
    ],
)
def test_layouts(write, text, labels):
    result = read(write(text))
    assert (result.labels, result.confusion().counts.tolist()) == (labels, COUNTS)


def test_other_files_and_names(write):
    frame = pd.DataFrame(COUNTS, ["a", "b"], ["a", "b"])
    array, workbook, parquet = (write("", f"m.{kind}") for kind in ("npy", "xlsx", "parquet"))
    np.save(array, COUNTS)
    frame.to_excel(workbook)
    frame.to_parquet(parquet, index=False)
    for source in (array, workbook, parquet, frame):
        result = read(source, names=["a", "b"] if source is array else None)
        assert (result.labels, result.confusion().counts.tolist()) == (["a", "b"], COUNTS)


def test_a_cross_table_may_lack_a_class_on_one_side(write):
    table = pd.crosstab(pd.Series(list("abc"), name="y"), pd.Series(list("acc")), margins=True)
    assert (
        read(table).confusion().counts.tolist()
        == read(write(table.to_csv())).confusion().counts.tolist()
    )
    assert read(table).confusion().counts.tolist() == [
        [1, 0, 0],
        [0, 0, 1],
        [0, 0, 1],
    ]


def test_rows_that_look_predicted_must_be_declared(write):
    path = write("predicted \\ truth,a,b\na,50,5\nb,10,100\n")
    with refused('rows="predicted"'):
        read(path)
    assert read(path, rows="predicted").confusion().counts.tolist() == COUNTS


def test_shares_are_no_counts(write):
    path = write("0,9;0,1\n0,25;0,75\n")
    with stopped("normalized-matrix"):
        read(path)
    assert codes(read(path, allow="normalized-matrix")) == ["normalized-matrix"]


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("1,2,3\n4,5,6\n", ("table.csv", "2 rows", "3 counts")),
        ("1,2\n3,-4\n", ("line 2, column 2", "'-4'")),
        (",a,b\na,1,\nb,3,4\n", "line 2, column 3"),
        (",a,b\na,1,x\nb,3,4\n", ("line 2, column 3", "'x'")),
        (",a,b\nc,1,2\nd,3,4\n", ("'c', 'd'", "'a', 'b'")),
        (",a,a\na,1,2\nb,3,4\n", ("table.csv", "'a', 'a'")),
        ('"1,250",2\n3,4\n', ("line 1, column 1", "'1,250'")),
        ("1.250;2\n3;4\n", ("line 1, column 1", "'1.250'")),
        ("oak ash elm\n1 2\n3 4\n", ("line 1", "3 names", "2 classes")),
        ("Run 3\n猫;狗;牛;马\n1;2\n3;4\n", ("line 2", "4 names", "2 classes")),
        ("\t0\t1\t2\t3\na\t1\t2\nb\t3\t4\n", ("line 1", "4 names", "2 classes")),
        ("0,0\n0,0\n", ("table.csv", "zeros")),
        ("1,2\n" * 3000, ("3,000", "2,000")),
    ],
    ids=lambda value: str(value)[:16],
)
def test_faults_name_their_place(write, text, facts):
    with refused(facts):
        read(write(text))


@pytest.mark.parametrize(
    "text",
    [
        "[[108   8]\n [  1  24]]\n",
        "Confusion matrix:\r\narray([[108,   8],\r\n       [  1,  24]], dtype=int64)",
        "tensor([[108.,   8.],\n        [  1.,  24.]])",
        "[\n [108,\n  8],\n [1, 2.4e+01]\n]",
    ],
)
def test_a_printed_matrix(write, text):
    assert read(write(text)).confusion().counts.tolist() == [[108, 8], [1, 24]]


@pytest.mark.parametrize(
    "text",
    ["[[1 ... 2]\n [3 ... 4]]", "[[1 2]\n [3 4]]\n[[1 2]\n [3 4]]", "[[1 2]\n [3]]", "[[1 2]"],
)
def test_a_printed_matrix_must_be_whole_and_alone(write, text):
    with refused(("table.csv", "matrix")):
        read(write(text))
