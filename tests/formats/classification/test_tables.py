import io

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import hitmiss as hm
from tests.classification.helpers import codes, figures, refused

evaluate = hm.evaluate_classification

CLEAN = "id,y_true,y_pred,score\na,猫,猫,0.875\nb,狗,猫,0.625\nc,狗,狗,0.125\nd,猫,狗,0.375\n"
EXPECTED = figures(
    evaluate(list("猫狗狗猫"), list("猫猫狗狗"), [0.875, 0.625, 0.125, 0.375], positive="猫")
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
LINES = CLEAN.splitlines()

VARIATIONS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": SEMICOLONS,
    "decimal commas with tabs": SEMICOLONS.replace(";", "\t"),
    "quoted": "\n".join('"' + line.replace(";", '","') + '"' for line in SEMICOLONS.splitlines()),
    "title": "Results, run 3\n\n" + CLEAN,
    "wide title": "Model,resnet,date,today\n" + CLEAN,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "empty cells": CLEAN.replace("\nc", "\n,,,\nc") + ",,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "header case": CLEAN.replace("y_true,y_pred,score", "True Label, PREDICTED ,Score"),
    "Chinese header": CLEAN.replace(LINES[0], "编号,真实标签,预测标签,概率"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "joined files": "\n".join([*LINES[:3], LINES[0], *LINES[3:]]),
    "pandas index": pd.read_csv(io.StringIO(CLEAN)).to_csv(),
    "percentages": CLEAN.replace("0.875", "87.5%"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_ordinary_variations_give_the_clean_result(write, name):
    assert figures(evaluate(write(VARIATIONS[name]), positive="猫")) == EXPECTED


def test_another_encoding_must_be_named(write):
    path = write(CLEAN, encoding="gbk")
    assert figures(evaluate(path, positive="猫", encoding="gbk")) == EXPECTED
    with refused('encoding="gbk"'):
        evaluate(path)


def test_parquet_workbooks_and_data_frames(write):
    frame = pd.read_csv(io.StringIO(CLEAN))
    parquet, workbook = write("", "t.parquet"), write("", "t.xlsx")
    frame.to_parquet(parquet)
    frame.to_excel(workbook, startrow=2, startcol=1)
    for source in (parquet, workbook, frame, pl.DataFrame(frame.to_dict("list"))):
        assert figures(evaluate(source, positive="猫")) == EXPECTED


def test_a_column_of_lists_holds_a_score_per_class(tmp_path):
    path = tmp_path / "lists.parquet"
    rows = "(0, [0.7, 0.2, 0.1]::DOUBLE[]), (2, [0.1, 0.8, 0.1])"
    duckdb.sql(f"FROM (VALUES {rows}) AS t(label, probs)").write_parquet(str(path))
    assert evaluate(path).outcomes()["predicted"].tolist() == [0, 1]
    with refused("row 1, column 'probs'"):
        evaluate(pd.DataFrame({"label": [0, 1], "probs": [[0.1, 0.9], [0.5]]}))


def test_labels_that_look_missing_or_numeric_are_ordinary(write):
    result = evaluate(write("truth,pred\nNA,NA\nNone,None\n007,007\n"))
    assert (result.labels, result.confusion().accuracy) == (["007", "NA", "None"], 1)
    assert evaluate(write("truth,pred\n1,1.0\n1,1\n")).labels == [1]
    assert evaluate(write("truth,pred\n2.1,2.1\n2.2,2.1\n")).labels == ["2.1", "2.2"]
    assert evaluate(write("truth,pred\nTRUE,True\nfalse,True\n")).positive is True


@pytest.mark.parametrize(
    "header",
    [
        "prob_dog,prob_cat,prob_pig",
        "P(dog),P(cat),P(pig)",
        "Dog,Cat,Pig",
        "dog_score,cat_score,pig_score",
    ],
)
def test_a_column_of_scores_per_class(write, header):
    rows = "cat,0.1,0.7,0.2\ndog,0.3,0.1,0.6\npig,0,0,1\n"
    result = evaluate(write(f"label,{header}\n{rows}"))
    assert result.labels == ["dog", "cat", "pig"]
    assert result.outcomes()["predicted"].tolist() == ["cat", "pig", "pig"]


def test_a_lone_score_among_more_classes_is_a_confidence(write):
    result = evaluate(write("label,pred,score\na,a,0.9\nb,c,0.6\n"))
    assert result.to_dict()["settings"]["columns"]["confidence"] == ["score"]
    assert result.calibration().ece == pytest.approx(0.35)


def test_chosen_columns(write):
    path = write("a,prediction,label,m1,m2,weight\n1,0.9,x,0,1,3\n0,0.8,y,1,0,1\n")
    result = evaluate(path, truth_column="A", score_columns="prediction", weight_column="weight")
    assert (result.confusion().accuracy, codes(result)) == (0.75, [])
    for columns in ("m1,m2", "m*", ["m1", "m2"]):
        frame = pd.read_csv(path).drop(columns="prediction")
        result = evaluate(frame, truth_column="label", score_columns=columns, labels=["y", "x"])
        assert (result.confusion().accuracy, codes(result)[0]) == (1, "unused-weights")


def test_several_labels_per_sample(write):
    path = write("cat,dog,p_dog,p_cat\n1,1,0.9,0.2\n0,1,0.8,0.1\n")
    matrix = evaluate(path, truth_column="cat,dog").confusion()
    assert (matrix["cat"].recall, matrix["dog"].recall) == (0, 1)


@pytest.mark.parametrize(
    ("text", "options", "facts"),
    [
        (CLEAN, {"truth_column": "gold"}, ("'gold'", "'id', 'y_true', 'y_pred', 'score'")),
        ("a,b\n1,1\n", {}, ("'a', 'b'", "truth_column=")),
        ("label,b\n1,1\n", {}, ("'label', 'b'", "pred_column=")),
        ("label,target,pred\n1,1,1\n", {}, ("'label', 'target'", "truth_column=")),
        ("truth,pred,pred\n1,1,1\n", {}, "'pred', 'pred'"),
        ("truth,pred\n1,1\n\n,0\n", {}, ("line 4, column 'truth'", "missing")),
        ("truth,pred\n1,1\n0,nan\n", {}, ("line 3, column 'pred'", "missing")),
        ("truth,pred\n1,1\n0,NA\n", {}, ("line 3, column 'pred'", "missing")),
        ("truth,score\n1,0.1\n0,NaN\n", {}, ("line 3, column 'score'", "NaN")),
        ("truth,score\n1,0.1\n0,high\n", {}, ("line 3, column 'score'", "'high'")),
        ("truth,pred,sample_weight\n1,1,1\n0,0,-1\n", {}, ("line 3, column 'sample_weight'", "-1")),
        ("truth,pred\n1,0.91\n0,0.23\n", {}, ("'0.23'", "score_columns=")),
        ("truth,pred\n1,1\n0\n1,1\n", {}, ("line 3", "1 cell")),
        ("truth,score\n1,0,9\n0,0,2\n", {}, ("line 2", "3 cells")),
        ('truth,pred\n1,"1\n0,0\n1,1\n', {}, ("line 2", "quote")),
        ("label,cat,dog,pig\ncat,1,0,0\ndog,0,0,1\n", {}, "score_columns="),
        ("truth,pred\n", {}, ("table.csv", "no rows")),
        ("", {}, ("table.csv", "empty")),
    ],
)
def test_faults_name_their_place(write, text, options, facts):
    with refused(facts):
        evaluate(write(text), **options)


def test_arrays_do_not_mix_with_a_table(write):
    with refused(("sample_weight", "file")):
        evaluate(write(CLEAN), sample_weight=np.ones(4))


SHARES = np.linspace(0.02, 0.98, 20)
CHURN = pd.DataFrame({"y_true": np.arange(20) % 4 // 3, "y_pred": (SHARES > 0.4) * 1, "age": 30})


@pytest.mark.parametrize("name", ["predict_proba", "Churn probability", "p", "阳性概率", "output"])
def test_probabilities_under_any_name(name):
    result = evaluate(CHURN.assign(**{name: SHARES, "share_paid": SHARES[::-1] ** 2 % 0.1}))
    assert result.summary == evaluate(CHURN["y_true"], y_score=SHARES).summary
    assert (result.to_dict()["settings"]["columns"]["scores"], codes(result)) == ([name], [])


@pytest.mark.parametrize(
    "columns",
    [
        {"prob_0": 1 - SHARES},
        {"prob_stays": 1 - SHARES},
        {"credit_score": SHARES * 800},
        {"prob_old": SHARES, "prob_new": SHARES},
    ],
)
def test_a_column_that_may_hold_scores_is_not_dropped_in_silence(columns):
    result = evaluate(CHURN.assign(**columns))
    assert (result.summary, codes(result)) == ({}, ["unused-columns"])
    assert all(name in result.warnings[0].message for name in columns)


def test_a_probability_among_more_classes_is_a_confidence(write):
    result = evaluate(write("label,pred,max_prob\na,a,0.9\nb,c,0.6\n"))
    assert result.calibration().ece == pytest.approx(0.35)
