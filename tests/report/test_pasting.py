"""Markdown and LaTeX: the figures of the JSON report, and names that stay text."""

import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

import hitmiss as hm
from tests.report.subjects import AWKWARD, EVERY_KIND, detector, multiclass

EXAMPLES = Path(__file__).parents[2] / "examples"
FILES = [EXAMPLES / name for name in ("truth.json", "baseline.json", "predictions.json")]
NAMES = [
    *AWKWARD,
    *("a|b", "a\\|b", "end\\", "*bold*", "__init__", "snake_case", "`code`", "~~gone~~", "&amp;"),
    *("[x](y)", "![x](y)", "# title", "- item", "1. item", "> quote", "---", "<b>", "猫_狗"),
    *("@someone", "`@a`", "@a#1", "#12", ":cat:", "www.a.example", "50% & {more}", "\\input{a}"),
]


def parsed(markdown):
    """The tables as rows of cells, and the other lines. Fails on any markup within a line."""
    tables, lines, in_table = [], [], False
    for token in MarkdownIt().enable(["table", "strikethrough"]).parse(markdown):
        assert re.fullmatch(
            r"inline|(t\w+|heading|paragraph|bullet_list|list_item)_\w+", token.type
        )
        assert token.tag not in ("h1", "h2")
        assert token.type != "bullet_list_open" or token.level == 0
        if token.type in ("table_open", "table_close"):
            in_table = token.type == "table_open"
            tables += [[]] if in_table else []
        elif token.type == "tr_open":
            tables[-1].append([])
        elif token.type == "inline":
            assert {child.type for child in token.children} <= {"text", "code_inline"}
            text = "".join(child.content for child in token.children)
            (tables[-1][-1] if in_table else lines).append(text)
    return tables, lines


def tabulars(latex):
    bodies = re.findall(r"\\begin\{tabular\}\{(\w+)\}\n(.*?)\\end\{tabular\}", latex, re.DOTALL)
    for columns, body in bodies:
        lines = (line.removesuffix(r" \\") for line in body.splitlines() if line.endswith(r"\\"))
        rows = [line.split(" & ") for line in lines]
        assert {len(row) for row in rows} == {len(columns)}
        yield rows


def test_markdown_holds_the_summary_and_the_class_table():
    result = detector()
    (aps, ars, classes), lines = parsed(result.to_markdown())
    assert aps[1][:2] == [f"{result.summary[key]:.3f}" for key in ("ap", "ap50")]
    assert ars[0][:3] == ["AR1", "AR10", "AR"]
    cat = result.to_dict()["classes"][0]
    assert classes[1][:3] == ["cat", "30", str(cat["tp"])]
    assert [row[0] for row in classes[2:]] == ["dog", "(micro)", "(macro)", "(weighted)"]
    assert "Classes (score ≥ 0.25, IoU ≥ 0.5)" in lines
    assert any("coco" in line for line in lines)


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_both_formats_hold_the_same_tables(kind):
    subject = EVERY_KIND[kind]()
    for lang in ("en", "zh"):
        tables, latex = parsed(subject.to_markdown(lang=lang))[0], subject.to_latex(lang=lang)
        plain = latex.replace("$-$", "-").replace("& --", "& -").replace("\n--", "\n-")
        assert tables
        assert list(tabulars(plain.replace(r"\#", "#"))) == tables
        assert ("ctex" in latex) == (lang == "zh")


@pytest.mark.slow
def test_a_comparison_leads_with_its_ranking():
    models = [detector(seed=seed) for seed in range(len(NAMES[::3]))]
    comparison = hm.compare(*models, names=NAMES[::3], resamples=20)
    ranking = parsed(comparison.to_markdown())[0][0]
    assert [row[1] for row in ranking[1:]] == comparison.ranking["model"].tolist()


def test_names_stay_text_in_markdown_tables():
    result = hm.evaluate_classification(NAMES, NAMES, labels=NAMES)
    classes = parsed(result.to_markdown())[0][1]
    assert [row[0] for row in classes[1:-3]] == NAMES


@pytest.mark.parametrize("first", range(0, len(NAMES), 2))
def test_a_name_stays_text_at_the_start_of_a_sentence_and_a_title(first):
    truth, names = [0, 1] * 20, NAMES[first : first + 2]
    worse, better = (hm.evaluate_classification(truth, said) for said in ([0] * 40, truth))
    comparison = hm.compare(worse, *[better] * len(names), names=["A", *names], resamples=20)
    lines = parsed(comparison.to_markdown())[1]
    for name in names:
        assert f"{name} against A" in lines
        assert any(line.startswith(f"{name} is better than A") for line in lines)


def test_random_punctuation_stays_text_in_markdown():
    choose = random.Random(0).choices
    signs = [*"\\`*_{}[]()<>#+-.!|~$&@:;/=\"' 1a猫", "www.", "://"]
    names = ["".join(choose(signs, k=6)).strip() for _ in range(2000)]
    rows = parsed(hm.Table({"name": names}).to_markdown())[0][0]
    assert [row[0] for row in rows[1:]] == names


def test_what_github_would_link_is_code():
    table = hm.Table({"name": ["@someone", "fix #12", ":cat:", "two\nlines", "snake_case"]})
    cells = [line.strip("| ") for line in table.to_markdown().splitlines()[2:]]
    assert cells == ["`@someone`", "fix `#12`", "`:cat:`", r"two\\nlines", "snake_case"]


@pytest.mark.parametrize(
    ("name", "spelled"),
    [
        ("50% & $5 #1_a", r"50\% \& \$5 \#1\_a"),
        (r"\input{a}", r"\textbackslash{}input\{a\}"),
        ("[red] *", "{[}red{]} {*}"),
        ("^^M~", r"\textasciicircum{}\textasciicircum{}M\textasciitilde{}"),
        ("<a|b>", r"\textless{}a\textbar{}b\textgreater{}"),
        ("a---b", "a-{}-{}-b"),
        ("-1", "-1"),
        ("two\nlines", r"two\textbackslash{}nlines"),
    ],
)
def test_names_stay_text_in_latex(name, spelled):
    latex = hm.Table({"name": [name], "gain": np.array([-0.5])}).to_latex()
    assert f"\n{spelled} & $-$0.500 \\\\\n" in latex


def test_a_name_cannot_leave_a_latex_comment():
    latex = hm.evaluate_classification(["a\n\\b", "c"], ["c", "c"], positive="a\n\\b").to_latex()
    assert any(line.startswith("% ") and r"a\n\b" in line for line in latex.splitlines())
    assert "\n\\b" not in latex.replace("\\begin", "").replace("\\bottomrule", "")


def test_a_table_gives_all_its_rows_and_no_float():
    table = hm.Table({"class": list(map(str, range(50))), "recall": np.full(50, np.nan)})
    assert parsed(table.to_markdown())[0][0][1:] == [[str(row), "-"] for row in range(50)]
    latex = table.to_latex()
    assert len(next(tabulars(latex))) == 51
    assert latex.splitlines()[1:6] == [
        *(r"\begin{tabular}{lr}", r"\toprule", r"class & recall \\", r"\midrule", r"0 & -- \\")
    ]
    assert hm.Table({}).to_markdown().strip() == ""


def test_a_table_does_not_call_an_f_score_f1():
    table = detector(beta=2).curve().to_table(beta=2)
    assert "F" in parsed(table.to_markdown())[0][0][0]
    assert "F1" not in str(table)


def test_a_long_class_table_continues_in_further_floats():
    latex = multiclass(classes=80).to_latex()
    names = [row[0] for rows in tabulars(latex) if rows[0][0] == "class" for row in rows[1:]]
    assert names == [*map(str, range(80)), "(micro)", "(macro)", "(weighted)"]
    assert latex.count(r"\caption{Classes, continued}") == 2


def test_a_matrix_pastes_too():
    matrix = hm.ConfusionMatrix([[5, 1], [2, 7]], labels=["a", "b"])
    assert parsed(matrix.to_markdown())[0][0][1:] == [["a", "5", "1"], ["b", "2", "7"]]


def test_the_command_writes_both_with_warnings_and_requirements(cli, tmp_path):
    paths = [tmp_path / name for name in ("report.md", "report.tex", "report.json")]
    flags = ["--markdown", paths[0], "--latex", paths[1], "--json", paths[2]]
    run = cli("detection", *FILES[::2], *flags, "--max-detections", "1", "--require", "ap>0.9")
    assert run.code == 1
    assert all(f"wrote {path}" in run.err for path in paths)
    markdown, latex, report = (path.read_text(encoding="utf-8") for path in paths)
    tables, lines = parsed(markdown)
    assert tables[0][1][0] == f"{json.loads(report)['summary']['ap']:.3f}"
    assert tables == list(tabulars(latex))
    for start in ("warning [max-detections]: ", "requirement FAILED: ap>0.9"):
        assert any(line.startswith(start) for line in lines)
        assert f"\n% {start}" in latex


def test_standard_output_takes_one_format(cli):
    run = cli("compare", *FILES, "--resamples", "20", "--markdown", "-", "--lang", "zh")
    tables, lines = parsed(run.out)
    assert ([row[1] for row in tables[0]], run.err) == (["模型", "predictions", "baseline"], "")
    assert "按 AP 排名" in lines
    run = cli("detection", *FILES[::2], "--json", "-", "--latex", "-")
    assert (run.code, run.out) == (2, "")
    assert re.search("--json.*--latex", run.err)
