"""`agree`: two sides, of which neither is the truth."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import hitmiss as hm

EXAMPLES = Path(__file__).parents[2] / "examples"
TRUTH, NEW, OLD = (EXAMPLES / f"{name}.json" for name in ("truth", "predictions", "baseline"))
BOX = [0, 0, 10, 10]

pytestmark = pytest.mark.filterwarnings("ignore::hitmiss.InputWarning")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, "utf-8")
    return name


def record(image, label, score, box=BOX):
    return {"image_id": image, "category_id": label, "score": score, "bbox": box}


def both_ways(a, b, **options):
    """The summary, which must be the same with the sides swapped."""
    summary, back = hm.agree(a, b, **options).summary, hm.agree(b, a, **options).summary
    for key in ("count", "only"):
        back[f"{key}_a"], back[f"{key}_b"] = back[f"{key}_b"], back[f"{key}_a"]
    assert back == pytest.approx(summary, nan_ok=True)
    return summary


def plain_agreement(a, b, score=0.25, least=0.5):
    def iou(p, q):
        width, height = (min(p[i] + p[i + 2], q[i] + q[i + 2]) - max(p[i], q[i]) for i in (0, 1))
        shared = max(width, 0) * max(height, 0)
        return shared / (p[2] * p[3] + q[2] * q[3] - shared)

    a, b = ([one for one in side if one["score"] >= score] for side in (a, b))
    pairs = sorted(
        (-iou(p["bbox"], q["bbox"]), abs(p["score"] - q["score"]), i, j)
        for i, p in enumerate(a)
        for j, q in enumerate(b)
        if p["image_id"] == q["image_id"] and p["category_id"] == q["category_id"]
    )
    partner = {}
    for overlap, _gap, i, j in pairs:
        if -overlap >= least and i not in partner and j not in partner.values():
            partner[i] = j
    return 2 * len(partner) / (len(a) + len(b))


@pytest.mark.parametrize("seed", range(8))
def test_crowded_boxes_equal_a_plain_loop(seed):
    rng = np.random.default_rng(seed)

    def side(images):
        rows = rng.integers([0, 1, 1, 0, 0, 4, 4], [images, 4, 10, 4, 4, 8, 8], (60, 7)).tolist()
        return [record(image, label, score / 10, box) for image, label, score, *box in rows]

    a, b, score, iou = side(3), side(4), (0.25, 0.5)[seed % 2], (0.5, 0.3, 0.7)[seed % 3]
    summary = both_ways(a, b, score=score, iou=iou)
    assert summary["agreement"] == plain_agreement(a, b, score, iou)
    paired = 2 * (summary["same"] + summary["changed_class"])
    alone = summary["crossed_threshold"] + summary["only_a"] + summary["only_b"]
    assert paired + alone == summary["count_a"] + summary["count_b"]


def test_each_difference_gets_its_outcome():
    a = [record(1, 1, 0.9), record(2, 1, 0.8), record(3, 1, 0.26), record(4, 1, 0.9)]
    b = [record(1, 1, 0.7, [0, 0, 10, 8]), record(2, 2, 0.8), record(3, 1, 0.24)]
    b += [record(4, 1, 0.01), record(5, 3, 0.5)]
    summary, result = both_ways(a, b), hm.agree(a, b)
    assert summary["agreement"] == 2 / 7
    assert (summary["max_score_change"], summary["min_iou"]) == pytest.approx((0.2, 0.8))
    assert [(row["image"], row["outcome"]) for row in result.differences] == [
        *((2, "changed_class"), (3, "crossed_threshold"), (4, "only_a"), (5, "only_b"))
    ]
    assert list(result.class_changes) == [{"class_a": "1", "class_b": "2", "count": 1}]
    assert result.images["image"].tolist() == [2, 3, 4, 5, 1]


def test_empty_sides():
    assert both_ways([record(1, 1, 0.9)], [])["agreement"] == 0
    nothing = hm.agree([], [], task="detection")
    assert nothing.to_dict()["summary"]["agreement"] is None
    nothing.to_html("page.html")


def test_sides_that_share_no_image_or_class_stop():
    with pytest.raises(hm.InputError) as stop:
        hm.agree([record("a", 1, 0.9)], [record("b", 1, 0.9)])
    assert stop.value.code == "wrong-images"
    with pytest.raises(hm.InputError) as stop:
        hm.agree(["cat", "dog"], [0, 1])
    assert stop.value.code == "disjoint-labels"
    assert both_ways(["cat", "dog"], [0, 1], names=["cat", "dog"])["agreement"] == 1


def test_labels_without_scores():
    write("li/a.txt", "0 0.5 0.5 0.2 0.2\n1 0.2 0.2 0.1 0.1\n")
    write("wang/a.txt", "0 0.51 0.5 0.2 0.2\n")
    write("wang/b.txt", "1 0.5 0.5 0.2 0.2\n")
    assert both_ways("li", "wang")["agreement"] == 0.5
    assert both_ways(TRUTH, TRUTH)["agreement"] == 1
    assert 0.3 < both_ways(TRUTH, NEW)["agreement"] < 1


def test_shapes_decide_and_not_their_boxes():
    def found(**shapes):
        return hm.Boxes(images=[1], labels=[0], scores=[0.9], **shapes)

    upper = np.triu(np.ones((20, 20), bool))
    masks = [found(masks=[mask]) for mask in (upper, upper.T)]
    turned = [found(boxes=[[50, 50, 40, 4, angle]], box_format="xywhd") for angle in (45, -45)]
    joints = np.random.default_rng(0).uniform(0, 100, (1, 17, 2))
    poses = [found(keypoints=each) for each in (joints, joints[:, ::-1])]
    for a, b in (masks, turned, poses):
        assert both_ways(a, a)["agreement"] == both_ways(a, b, geometry="box")["agreement"] == 1
        assert both_ways(a, b)["agreement"] == 0
        hm.agree(a, b).to_html("page.html")
    larger = found(keypoints=joints * 1.05)
    assert 0.5 < both_ways(poses[0], larger)["mean_iou"] < 1


def test_classifiers():
    rng = np.random.default_rng(0)
    a = rng.dirichlet([1, 1, 1], 50)
    b = (a + rng.dirichlet([1, 1, 1], 50)) / 2
    expected = np.mean(a.argmax(axis=1) == b.argmax(axis=1))
    for other in (b, np.log(b), b.argmax(axis=1), b.tolist()):
        assert both_ways(a, other)["agreement"] == expected
    assert both_ways([0.2, 0.49, 0.9], [0.3, 0.51, 0.9])["agreement"] == 2 / 3
    assert both_ways([0.2, 0.49, 0.9], [0.3, 0.51, 0.9], score=0.7)["agreement"] == 1
    assert both_ways({"x": "cat", "y": "dog"}, {"y": "dog", "x": "cat"})["agreement"] == 1
    said = [[{"label": name, "score": 0.9}] for name in ("cat", "dog")]
    assert both_ways(said, ["cat", "cat"])["agreement"] == 0.5


def test_several_labels_per_sample():
    summary = both_ways([[0.9, 0.52], [0.1, 0.1]], [[0.8, 0.48], [0.1, 0.9]])
    assert (summary["agreement"], summary["crossed_threshold"], summary["only_b"]) == (0.5, 1, 1)
    assert both_ways([[1, 1], [0, 1]], [[1, 0], [0, 1]])["agreement"] == 0.8


@pytest.mark.parametrize(
    "header", ["id,label,prob_cat,prob_dog", "id,y_true,prob_cat,prob_dog", "id,y_true,cat,dog"]
)
def test_tables_join_by_id_and_a_column_of_truth_plays_no_part(header):
    a = write("a.csv", f"{header}\nx,cat,0.9,0.1\ny,dog,0.4,0.6\n")
    b = write("b.csv", f"{header}\ny,dog,0.6,0.4\nx,cat,0.8,0.2\n")
    summary = both_ways(a, b)
    assert (summary["agreement"], summary["max_score_change"]) == pytest.approx((0.5, 0.1))
    assert hm.agree(a, b).differences["sample"].tolist() == ["y"]
    assert both_ways(a, write("c.csv", "id,y_true\nx,cat\ny,dog\n"))["agreement"] == 1


def test_label_maps_count_every_pixel():
    a, b = np.array([[[0, 0, 1, 255]]]), np.array([[[0, 1, 1, 255]]])
    assert both_ways(a, b)["agreement"] == 0.75


def test_options_of_another_task_are_refused():
    with pytest.raises(hm.InputError, match="iou"):
        hm.agree([0, 1], [0, 1], iou=0.7)


def test_the_command_writes_every_output_and_gates(cli):
    expected = plain_agreement(*(json.loads(path.read_bytes()) for path in (OLD, NEW)))
    outputs = ("--csv", "tables", "--xlsx", "a.xlsx", "--markdown", "a.md", "--html", "a.html")
    run = cli("agree", OLD, NEW, *outputs, "--json", "-", "--require", "agreement>=0.3")
    assert run.json["summary"]["agreement"] == expected
    assert Path("tables/differences.csv").is_file()
    assert zipfile.is_zipfile("a.xlsx")
    assert all(f"{expected:.3f}" in Path(name).read_text("utf-8") for name in ("a.md", "a.html"))
    assert cli("agree", OLD, NEW, "--require", "agreement>=0.98").code == 1
    assert cli("agree", OLD, NEW, "--require", "*:agreement>=0.98").code == 1
    assert cli("agree", NEW, NEW, "--require", "*:agreement>=1").code == 0
    assert "一致率" in cli("agree", OLD, NEW, "--lang", "zh").out


def test_the_page_has_pictures_and_names_stay_text():
    hm.agree(TRUTH, NEW, images=EXAMPLES / "images").to_html("page.html")
    assert '<image href="data:image/webp' in Path("page.html").read_text("utf-8")
    hm.agree([record('"><i>', "<script>", 0.9)], []).to_html("page.html")
    page = Path("page.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert not any(text in page for text in ("<script>", '"><i>'))


@pytest.mark.parametrize(
    ("run", "expected"), [("pytorch_640", 1), ("onnx_640", 0.888), ("pytorch_320", 0.643)]
)
def test_real_exports(data, run, expected):
    paths = [data / "coco-500" / f"yolov8n_{name}.json" for name in ("pytorch_640", run)]
    agreement = both_ways(*paths)["agreement"]
    assert agreement == plain_agreement(*(json.loads(path.read_bytes()) for path in paths))
    assert round(agreement, 3) == expected


def test_reports_name_no_folder_and_all_hold_the_warnings(cli, tmp_path):
    folder = tmp_path / "customer"
    a, b = (
        write(folder / f"{name}.json", json.dumps([record(str(folder / image), 1, 0.9)]))
        for name, image in (("a", "1.jpg"), ("b", "2.jpg"))
    )
    outputs = ("--json", "r.json", "--html", "r.html", "--markdown", "r.md", "--csv", "tables")
    assert cli("agree", a, b, "--allow", "wrong-images", *outputs).code == 0
    for path in (*tmp_path.glob("r.*"), *tmp_path.glob("tables/*")):
        assert "customer" not in path.read_text("utf-8"), path
    for path in tmp_path.glob("r.*"):
        assert "wrong-images" in path.read_text("utf-8"), path
    assert str(folder / "1.jpg") in hm.agree(a, b, allow="wrong-images").images["image"]


def test_reports_and_panoptic_files_are_sent_to_their_commands(cli):
    assert cli("detection", TRUTH, NEW, "--json", "report.json").code == 0
    run = cli("agree", NEW, "report.json")
    assert (run.code, "--baseline" in run.err) == (2, True)
    run = cli("agree", *(EXAMPLES / "panoptic" / name for name in ("truth.json", "baseline.json")))
    assert (run.code, "hitmiss panoptic" in run.err) == (2, True)
