"""A detector as a judge of whole images: NG if there is anything on it, and else OK."""

import csv
import json
import pickle
import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

import hitmiss as hm
from hitmiss.base.language import in_language

BOX, ELSEWHERE, TINY = [0, 0, 50, 50], [60, 60, 100, 100], [0, 0, 4, 4]
IMAGES = 60


def line(seed=0, scale=1.0):
    """Both sides, whether each image is NG, and its best score or NaN."""
    random = np.random.default_rng(seed)
    is_ng = np.arange(IMAGES) % 3 == 0
    images = random.integers(IMAGES, size=70)
    scores = (0.6 * random.random(70) + 0.35 * is_ng[images]).round(1) * scale
    names = np.array([f"{number:02}.jpg" for number in range(IMAGES)])
    truth = hm.Boxes(
        images=names[is_ng], labels=["dent", "scratch"] * 10, boxes=[BOX] * 20, all_images=names
    )
    found = hm.Boxes(
        images=names[images], labels=["dent"] * 70, boxes=[BOX, ELSEWHERE] * 35, scores=scores
    )
    best = np.full(IMAGES, np.nan)
    np.fmax.at(best, images, scores)
    assert np.isnan(best[is_ng]).any()
    assert np.isnan(best[~is_ng]).any()
    return hm.evaluate_detection(truth, found), is_ng, best


@pytest.mark.parametrize("scale", [1, -7])
def test_every_threshold_gives_what_counting_by_hand_gives(scale):
    detector, is_ng, best = line(scale=scale)
    result = detector.image_level()
    assert isinstance(result, hm.ClassificationResult)
    assert (result.labels, result.positive, result.score) == ([False, True], True, detector.score)
    curve, scores = result.overkill_curve(), np.unique(best[~np.isnan(best)])[::-1]
    for points in (curve, result.curve(), result.roc()):
        assert points.thresholds.tolist() == scores.tolist()
    for score in (*scores, 0, -1e300):
        there, rejected = result.at(score), best >= score
        rates = np.mean(~rejected[is_ng]), np.mean(rejected[~is_ng])
        assert (there.miss_rate, there.overkill_rate) == rates
        assert there.outcomes()["predicted"].tolist() == rejected.tolist()
        point = np.count_nonzero(scores >= score) - 1
        assert point < 0 or (curve.miss_rate[point], curve.overkill_rate[point]) == rates


def test_an_image_without_predictions_is_positive_on_no_curve():
    detector, is_ng, best = line()
    result = detector.image_level()
    reachable = np.mean(~np.isnan(best[is_ng]))
    for kind, axis in (("pr", "get_xdata"), ("roc", "get_ydata")):
        ax = result.plot(Figure().add_subplot(), kind=kind)
        assert max(getattr(ax.lines[0], axis)()) == reachable < 1
    ax = result.plot(Figure().add_subplot(), kind="overkill")
    assert min(ax.lines[0].get_ydata()) == pytest.approx(1 - reachable)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Overkill rate", "Miss rate")
    with pytest.raises(hm.InputError, match="recall"):
        result.best_threshold(min_recall=1)
    curve = result.curve()
    ap = (np.diff(curve.recall, prepend=0) * curve.precision).sum()
    auc = roc_auc_score(is_ng, np.nan_to_num(best, nan=-1))
    assert result.summary == pytest.approx({"roc_auc": auc, "ap": ap})
    assert result.roc().auc == pytest.approx(auc)
    whole = {row["metric"]: row["value"] for row in result.intervals(resamples=20)[:12]}
    assert [whole[key] for key in ("ap", "miss_rate", "overkill_rate")] == pytest.approx(
        [ap, result.miss_rate, result.overkill_rate]
    )
    assert np.array_equal(result.outcomes()["score"], best, equal_nan=True)
    assert result.calibration().counts.sum() == np.count_nonzero(~np.isnan(best))
    assert np.isfinite(result.label_issues()["suspicion"]).all()


@pytest.mark.parametrize("cost", [0.2, 1, 10, 1e6])
def test_the_threshold_for_a_cost_is_the_cheapest(cost):
    detector, is_ng, best = line()

    def cost_at(score):
        return np.sum((best >= score) & ~is_ng) + cost * np.sum(~(best >= score) & is_ng)

    chosen = detector.image_level().best_threshold(miss_cost=cost)
    assert cost_at(chosen) == min(map(cost_at, np.arange(-1, 12) / 10))


def test_a_perfect_split_is_perfect_whatever_the_classes_and_places():
    truth = hm.Boxes(images=[1, 2], labels=["a", "b"], boxes=[BOX] * 2, all_images=[1, 2, 3, 4])
    found = hm.Boxes(images=[1, 2], labels=["b", "a"], boxes=[ELSEWHERE] * 2, scores=[0.9, 0.8])
    detector = hm.evaluate_detection(truth, found)
    result = detector.image_level()
    assert (result.miss_rate, result.overkill_rate, result.summary["roc_auc"]) == (0, 0, 1)
    assert detector.roc().auc < 0.5
    by_class = detector.at({"a": 0.85, "b": 0.85}).image_level()
    assert (by_class.score, by_class.miss_rate) == (None, 0.5)
    assert by_class.at(0.5).miss_rate == 0


@pytest.mark.parametrize("protocol", ["coco", "voc"])
def test_only_what_counts_decides(protocol):
    truth = hm.Boxes(
        images=["crowd", "difficult", "tiny", "real"],
        labels=["a"] * 4,
        boxes=[BOX, BOX, TINY, BOX],
        iscrowd=[1, 0, 0, 0],
        difficult=[0, 1, 0, 0],
        all_images=["speck"],
    )
    found = hm.Boxes(
        images=["crowd", "difficult", "tiny", "speck", "real", "real"],
        labels=["a"] * 6,
        boxes=[BOX, BOX, TINY, TINY, TINY, ELSEWHERE],
        scores=[0.9] * 5 + [0.3],
    )
    result = hm.evaluate_detection(truth, found, protocol=protocol, min_size=10).image_level()
    rows = {row["sample"]: row for row in result.outcomes()}
    assert [name for name, row in rows.items() if row["truth"] or row["predicted"]] == ["real"]
    assert rows["real"]["score"] == 0.3
    assert result.to_dict()["settings"]["min_size"] == 10


def test_slices_and_groups_are_results_of_their_own_images(tmp_path):
    detector, _, _ = line()
    result, names = detector.image_level().at(0.5), detector.images[30:]
    expected = detector.slice(names).image_level().at(0.5).to_dict()["confusion"]
    parts = (
        result.slice(names),
        result.slice(np.arange(IMAGES) >= 30),
        result.group_by(dict.fromkeys(names, "late"))["late"],
        pickle.loads(pickle.dumps(result)).slice([name[:2] for name in names]),
    )
    assert [part.to_dict()["confusion"] for part in parts] == [expected] * 4
    (example,) = parts[0]._truth_examples(np.array([0]))
    assert parts[0]._images()[example.image].name == "30.jpg"
    assert example.shapes[0].bounds == tuple(BOX)


@pytest.mark.parametrize(("objects", "predictions"), [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.slow
def test_one_sided_input_has_every_report(objects, predictions, tmp_path):
    def side(rows, **more):
        return hm.Boxes(images=[1] * rows, labels=[0] * rows, boxes=[BOX] * rows, **more)

    truth = side(objects, all_images=[1], names=["dent"])
    result = hm.evaluate_detection(truth, side(predictions, scores=[0.9] * predictions))
    report = result.image_level().to_dict()
    assert report["miss_rate"] == (1 - predictions if objects else None)
    assert report["overkill_rate"] == (None if objects else predictions)
    assert ("needs images without objects" in str(result.image_level())) == bool(objects)
    result.image_level().to_html(tmp_path / "report.html")
    result.image_level().plot(Figure().add_subplot(), kind="overkill")


@pytest.fixture
def files(tmp_path):
    """The truth and two models, as COCO files."""
    paths = [tmp_path / name for name in ("truth.json", "old.json", "new.json")]
    images = [{"id": n, "file_name": f"{n}.jpg", "shift": n % 2} for n in range(IMAGES)]
    objects = [
        {"id": n + 1, "image_id": n, "category_id": 1, "bbox": BOX} for n in range(0, IMAGES, 3)
    ]
    classes = [{"id": 1, "name": "dent"}]
    paths[0].write_text(
        json.dumps({"images": images, "annotations": objects, "categories": classes})
    )
    for seed, path in enumerate(paths[1:]):
        best = enumerate(line(seed)[2].tolist())
        rows = [
            {"image_id": n, "category_id": 1, "bbox": BOX, "score": s} for n, s in best if s == s
        ]
        path.write_text(json.dumps(rows))
    return paths


@pytest.mark.slow
def test_the_command_reports_images_in_every_output(cli, files, tmp_path):
    _, is_ng, best = line()
    flags = "--image-level", "--miss-cost", 3, "--group-by", "shift", "--cell", "True", "False"
    report = cli("detection", *files[:2], *flags, "--json", "-").json
    rejected = best >= report["settings"]["score"]
    missed, overkilled = np.sum(is_ng & ~rejected), np.sum(~is_ng & rejected)
    assert report["settings"]["image_level"]
    assert (report["miss_rate"], report["overkill_rate"]) == (missed / 20, overkilled / 40)
    assert (report["cost"], len(report["examples"])) == (overkilled + 3 * missed, missed)
    assert [group["support"] for group in report["groups"]] == [30, 30]
    last = report["overkill_curve"][-1]
    assert last["miss_rate"] == np.mean(np.isnan(best[is_ng]))
    assert last["score"] == np.nanmin(best[is_ng])
    outputs = "--csv", tmp_path / "csv", "--html", tmp_path / "report.html"
    run = cli("detection", *files[:2], *flags, *outputs, "--require", "miss_rate<0.01")
    assert (run.code, f"{missed} of 20" in run.out) == (1, True)
    with (tmp_path / "csv" / "overkill.csv").open(encoding="utf-8-sig") as file:
        points = list(csv.DictReader(file))
    assert float(points[-1]["overkill_rate"]) == np.mean(~np.isnan(best[~is_ng]))
    assert "Misses against overkill" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_models_are_compared_by_image(cli, files):
    flags = "--image-level", "--resamples", 20
    ranking = cli("compare", *files, *flags, "--json", "-").json["ranking"]
    _, is_ng, best = line(1)
    (new,) = (row for row in ranking if row["model"] == "new")
    assert new["miss_rate"] == pytest.approx(np.mean(~(best[is_ng] >= 0.25)))
    assert "overkill rate" in cli("compare", *files, *flags).out


@pytest.mark.parametrize(
    "flags", [["--threshold-per-class"], ["--scheduler", "local"]], ids=lambda flags: flags[0]
)
def test_it_is_refused_by_name_where_it_cannot_apply(cli, files, flags):
    run = cli("detection", *files[:2], "--image-level", *flags)
    assert (run.code, "--image-level" in run.err, flags[0] in run.err) == (2, True, True)


def test_the_rates_have_their_chinese_names():
    with in_language("zh"):
        text = str(line()[0].image_level())
    assert "漏检率" in text
    assert "过杀率" in text


def test_an_accumulator_s_result_answers_the_same_questions():
    state = hm.DetectionAccumulator(min_size=10)
    for truths, found, score in (([BOX], BOX, 0.4), ([TINY], ELSEWHERE, 0.9), ([BOX], TINY, 0.8)):
        state.update(
            targets=[{"boxes": truths, "labels": [0]}],
            predictions=[{"boxes": [found], "labels": [0], "scores": [score]}],
        )
    for result in (state.compute(), state.compute().image_level()):
        cheapest = result.at(result.best_threshold(miss_cost=5), miss_cost=5)
        assert (cheapest.score, cheapest.to_dict()["cost"]) == (0.4, 6)
        assert re.search(r"0\.4\D+6\D+5 × FN", str(cheapest))
        assert re.search(r"\b10\D+10 pixels", str(cheapest))
    assert state.compute().label_issues()["kind"].tolist() == ["missing label"]
