"""No report names a folder that it does not need."""

import json
import pickle
import shutil
from pathlib import Path

import pytest

import hitmiss as hm
from hitmiss.base.errors import format_some
from hitmiss.base.language import Message
from hitmiss.formats.origin import place_in
from hitmiss.report.paths import without_folders
from tests.report.pages import EXAMPLES, STREETS, class_folders, data_of, words_of

pytestmark = pytest.mark.usefixtures("few_stops")

SECRET = "Zelda"
HOME = f"{SECRET} O'{SECRET}"
OUTPUTS = ["--html", "r.html", "--json", "r.json", "--markdown", "r.md", "--latex", "r.tex"]


def detector_files(home):
    """Its images are named by absolute paths, and its scores are cut."""
    truth = json.loads((EXAMPLES / "truth.json").read_bytes())
    for image in truth["images"]:
        image["file_name"] = str(home / "images" / image["file_name"])
    truth["annotations"][0]["id"] = truth["annotations"][1]["id"]
    (home / "truth.json").write_text(json.dumps(truth), encoding="utf-8")
    for name in ("predictions.json", "baseline.json"):
        found = [one for one in json.loads((EXAMPLES / name).read_bytes()) if one["score"] > 0.25]
        (home / name).write_text(json.dumps(found), encoding="utf-8")
    return home / "truth.json", home / "predictions.json"


def classifier_files(home):
    """Its samples share a folder, and one image lies in no class folder."""
    class_folders(home)
    shutil.copy(home / "val/sea/sea00.png", home / "val")
    rows = (home / "scores.csv").read_text(encoding="utf-8").splitlines()[1:]
    table = [f"{SECRET}/{row},{row[:3]}" for row in rows]
    (home / "table.csv").write_text("\n".join(["file,sea,sun,label", *table]), encoding="utf-8")
    return home / "val", home / "scores.csv"


def command(kind, home):
    if kind == "segmentation":
        shutil.copytree(STREETS, home, dirs_exist_ok=True)
        (home / "photos").mkdir()
        shutil.copy(EXAMPLES / "images/001.png", home / "photos/other.png")
        return kind, home / "truth", home / "predictions", "--images", home / "photos"
    if kind in ("folders", "table"):
        files = classifier_files(home)
        if kind == "table":
            files = home / "table.csv", "--images", EXAMPLES / "images" / ".." / "segmentation"
        return "classification", *files, "--cell", "sea", "sun", "--label-issues"
    truth, predictions = detector_files(home)
    return {
        "detection": (kind, truth, predictions, "--cell", "star", "-", "--label-issues"),
        "whole images": ("detection", truth, predictions, "--image-level", "--label-issues"),
        "compare": (kind, truth, home / "baseline.json", predictions, "--resamples", 20),
    }[kind]


def leaking(folder):
    def text_of(path):
        if path.suffix == ".html":
            return words_of(path) + str(data_of(path))
        return path.read_bytes().decode(errors="replace")

    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    return [path.name for path in files if SECRET in text_of(path)]


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in (HOME, "out"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "out")
    return tmp_path / HOME


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["detection", "whole images", "segmentation", "folders", "table", "compare"]
)
def test_no_file_of_the_command_has_the_folder(cli, home, kind):
    plots = ["--plots", "plots"] * (kind == "compare")
    run = cli(*command(kind, home), *OUTPUTS, "--csv", "csv", *plots)
    assert run.code == 0, run.err
    assert json.loads(Path("r.json").read_bytes())["warnings"]
    assert leaking(Path()) == []
    assert HOME in run.err or kind == "table"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hitmiss.InputWarning")
def test_nor_has_any_of_the_library(home):
    detector = hm.evaluate_detection(*detector_files(home))
    classifier = hm.evaluate_classification(*classifier_files(Path("..", HOME)))
    comparison = hm.compare(detector, pickle.loads(pickle.dumps(detector)), resamples=20)
    for number, subject in enumerate((detector, classifier, comparison)):
        subject.to_html(f"{number}.html")
        texts = json.dumps(subject.to_dict()), subject.to_markdown(lang="zh"), subject.to_latex()
        Path(f"{number}.txt").write_text("".join(texts), encoding="utf-8")
        assert SECRET in str(subject.warnings)
    Path("table.txt").write_text(detector.per_image().to_markdown(), encoding="utf-8")
    assert leaking(Path()) == []
    assert detector.per_image()[0]["file_name"].startswith(str(home))


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (r"C:\Users\Li Lei\truth.json", "truth.json"),
        ("my data/labels/", "labels"),
        (place_in("/home/me/labels.zip/1.txt", "line", 3), "1.txt, line 3"),
        (format_some(["/me/a/1.jpg", "/me/b/1.jpg", "me/2.jpg"]), "'a/1.jpg', 'b/1.jpg', '2.jpg'"),
        (format_some([r"C:\my data\1", "/me" * 40 + "/2.png"]), "'1', '2.png'"),
        (Message("Give --names={path}.", path="/my data/names"), 'Give names="names".'),
        ("Stored as text, of /home/me/truth.json: 2 ids.", "Stored as text, of truth.json: 2 ids."),
        (format_some(["tv/monitor", "n/a"]), "'tv/monitor', 'n/a'"),
        ('{"tv": "tv/monitor"}', '{"tv": "tv/monitor"}'),
    ],
)
def test_a_warning_s_paths_are_told_from_its_names(field, expected):
    (warning,) = without_folders([hm.InputWarning("split", "{field}", field=field)])
    assert warning.message == expected


@pytest.mark.parametrize(
    ("models", "names"),
    [
        (["p.csv", "new/p.csv"], ["p.csv", "new/p.csv"]),
        (["a/out/p.csv", "b/out/p.csv", "c/q.csv"], ["a/…/p.csv", "b/…/p.csv", "q.csv"]),
    ],
)
def test_models_keep_only_the_folders_that_tell_them_apart(cli, home, models, names):
    for name in ("truth.csv", *models):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("label\na\nb\n", encoding="utf-8")
    files = (home / name for name in ("truth.csv", *models))
    report = cli("compare", *files, "--resamples", 20, "--json", "-").json
    assert [model["name"] for model in report["models"]] == names


@pytest.mark.slow
def test_the_title_is_the_user_s_words_or_the_file_s_name(cli, home):
    arguments = "detection", *detector_files(home), *OUTPUTS
    cli(*arguments)
    assert "<title>predictions.json ·" in words_of("r.html")
    cli(*arguments, "--title", "Run <7>")
    assert "<title>Run &lt;7&gt; ·" in words_of("r.html")
    assert Path("r.md").read_text(encoding="utf-8").startswith(r"Run \<7>")
    assert "Run <7>" in Path("r.tex").read_text(encoding="utf-8")
