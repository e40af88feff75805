"""Figures by case, against a plain loop and against MONAI's and nnU-Net's on public data."""

import json
import pickle
from itertools import permutations

import numpy as np
import pytest

import hitmiss as hm
from hitmiss import evaluate_segmentation as evaluate
from tests.classification.helpers import quick_and_full, refused
from tests.segmentation.helpers import blobs, counts

FIGURES = ["dice", "iou", "hd", "hd95", "assd", "nsd", "truth_volume", "predicted_volume"]
SPACING = (2.5, 0.7, 1.0)
TRUTH, SAID = blobs(0, 4, (6, 9, 8), 3)


def surface(mask):
    inside = {tuple(point) for point in np.argwhere(mask)}
    steps = np.vstack([np.eye(mask.ndim, dtype=int), -np.eye(mask.ndim, dtype=int)])
    return np.array([one for one in inside if any(tuple(n) not in inside for n in one + steps)])


def plain_figures(true, said, spacing, tolerance):
    both, either = (true & said).sum(), (true | said).sum()
    unit = np.prod(spacing) / (1000 if true.ndim == 3 else 1)
    distances = [np.linalg.norm(np.multiply(true.shape, spacing))] * 3 + [0]
    if true.any() and said.any():
        pairs = np.linalg.norm((surface(true)[:, None] - surface(said)) * spacing, axis=2)
        joined = np.concatenate(lists := [pairs.min(0), pairs.min(1)])
        hd95 = max(np.percentile(one, 95) for one in lists)
        distances = [joined.max(), hd95, joined.mean(), (joined <= tolerance).mean()]
    overlaps = 2 * both / (true.sum() + said.sum()), both / either
    return [*overlaps, *distances, true.sum() * unit, said.sum() * unit]


def plain_rows(truth, predictions, structures, spacing, tolerance):
    rows = {}
    for case, (true, said) in enumerate(zip(truth, predictions, strict=True)):
        for name, values in structures.items():
            masks = np.isin(true, values), np.isin(said, values) & (true != 255)
            if masks[0].any() or masks[1].any():
                rows[case, name] = plain_figures(*masks, spacing, tolerance)
    return rows


def rows_of(result):
    return {(row["case"], row["class"]): [row[key] for key in FIGURES] for row in result.per_case()}


def assert_same_rows(rows, expected):
    assert list(rows) == list(expected)
    np.testing.assert_allclose(list(rows.values()), list(expected.values()), atol=1e-9)


def accumulated(truth, predictions, **options):
    state = hm.SegmentationAccumulator(**options)
    for true, said in zip(truth, predictions, strict=True):
        state.update(targets=true, predictions=said)
    return pickle.loads(pickle.dumps(state)).compute()


@pytest.mark.parametrize("runs", quick_and_full(4, 120))
def test_random_cases_equal_a_plain_loop(runs):
    for seed in range(runs):
        random, axes = np.random.default_rng(seed), 2 + seed % 2
        shape = random.integers(2, 40 if axes == 2 else 15, axes)
        truth, said = blobs(seed, 3, shape, 4, noise=random.choice([0, 0, 0.01, 0.9]))
        truth[:, 0] = np.where(random.random() < 0.3, 255, truth[:, 0])
        spacing, tolerance = random.choice([0.5, 0.8, 1, 3], axes), random.choice([0, 1, 2.2])
        regions = {"all": [1, 2, 3, 4], "two": [2], "core": [2, 3]} if seed % 3 == 0 else None
        structures = regions or {label: [label] for label in range(1, 5)}
        expected = plain_rows(truth, said, structures, spacing, tolerance)
        options = {"spacing": spacing, "tolerance": tolerance, "regions": regions}
        truth = np.asfortranarray(truth) if seed % 4 == 1 else truth
        result = evaluate(truth, said.astype(np.int16), ignore_label=255, **options)
        assert_same_rows(rows_of(result), expected)
        assert accumulated(truth, said, ignore_label=255, **options).to_dict() == result.to_dict()
        report = result.to_dict()
        assert report["missed_structures"] == sum(not row[-1] for row in expected.values())
        assert report["invented_structures"] == sum(not row[-2] for row in expected.values())
        by_class = [[row for key, row in expected.items() if key[1] == name] for name in structures]
        means = np.mean([np.mean(rows, axis=0) for rows in by_class if rows], axis=0)
        for key in ("dice", "hd95", "assd", "nsd"):
            assert result.summary[f"case_{key}"] == pytest.approx(means[FIGURES.index(key)])


@pytest.mark.parametrize(
    ("folder", "model"),
    [("organs", "pred"), ("spine", "pred"), ("spine", "pred_flipped"), ("spine", "pred_ras")],
)
def test_public_volumes_equal_monai_and_nnunet(data, folder, model):
    folder = data / f"volumes-{folder}"
    expected = json.loads((folder / "expected.json").read_bytes())
    for tolerance in (1, 2):
        report = evaluate(folder / "truth", folder / model, tolerance=tolerance).to_dict()
        names = [row["name"] for row in report["classes"][1:]]
        value_of = dict(zip(names, expected["nnunet"]["mean"], strict=True))
        rows = {(row["case"], value_of[row["class"]]): row for row in report["cases"]}
        for case, grid in expected["grids"].items():
            for value, stored in expected["cases"][case].items():
                voxels = stored["voxels"]
                if not voxels["truth"] + voxels["pred"]:
                    continue
                row, monai = rows.pop((case, value)), stored["monai"]
                millilitres = voxels["truth"] * np.prod(grid["spacing"]) / 1000
                assert row["truth_volume"] == pytest.approx(millilitres, rel=1e-5)
                assert row["nsd"] == pytest.approx(monai[f"nsd_{tolerance}mm"], abs=1e-6)
                for key in ("dice", "iou"):
                    assert row[key] == pytest.approx(stored["medpy"][key], abs=1e-6)
                diagonal = np.linalg.norm(np.multiply(grid["shape"], grid["spacing"]))
                for key in ("hd", "hd95", "assd"):
                    assert row[key] == pytest.approx(min(float(monai[key]), diagonal), abs=1e-3)
        assert not rows
        assert not report["warnings"]
    for row in report["case_classes"]:
        means = expected["nnunet"]["mean"][value_of[row["class"]]]
        assert [row["dice"], row["iou"]] == pytest.approx([means["Dice"], means["IoU"]], abs=1e-6)
    mean = expected["nnunet"]["foreground_mean"]["Dice"]
    assert next(iter(report["summary"].items())) == ("case_dice", pytest.approx(mean, abs=1e-6))


def test_a_missed_structure_never_improves_a_mean():
    truth = np.zeros((3, 5, 5, 5), int)
    truth[:2, 0, 0, 0] = 1
    far, missed, invented = truth.copy(), truth.copy(), truth.copy()
    far[0], missed[0], invented[2] = truth[0, ::-1, ::-1, ::-1], 0, truth[0]
    far, missed, invented = (
        evaluate(truth, said, spacing=SPACING).to_dict() for said in (far, missed, invented)
    )
    assert missed["summary"]["case_hd95"] > far["summary"]["case_hd95"] > 0
    assert (missed["missed_structures"], missed["invented_structures"]) == (1, 0)
    expected = {"cases": 3, "missed": 0, "invented": 1, "dice_median": 1}
    expected |= {"dice": 2 / 3, "dice_sd": 3**-0.5}
    assert {key: invented["case_classes"][0][key] for key in expected} == pytest.approx(expected)


def test_every_missed_structure_is_counted():
    reports = (
        evaluate(*sides, spacing=SPACING).to_dict() for sides in permutations([TRUTH, SAID * 0])
    )
    structures = sum(len(np.unique(case)) - 1 for case in TRUTH)
    found = [(one["missed_structures"], one["invented_structures"]) for one in reports]
    assert found == [(structures, 0), (0, structures)]


def test_three_axes_are_flat_maps_without_a_spacing():
    flat, volume = evaluate(TRUTH[0], SAID[0]), evaluate(TRUTH[0], SAID[0], spacing=SPACING)
    assert (len(flat.images), len(volume.images), counts(flat)) == (6, 1, counts(volume))
    assert "cases" not in flat.to_dict()
    with refused("details=True"):
        flat.per_case()
    detailed = evaluate(TRUTH[0], SAID[0], details=True)
    assert list(detailed.summary.items())[:-4] == list(flat.summary.items())
    structures = {label: [label] for label in (1, 2, 3)}
    assert_same_rows(rows_of(detailed), plain_rows(TRUTH[0], SAID[0], structures, (1, 1), 1))


def test_every_form_of_a_volume_gives_the_same():
    expected = rows_of(evaluate(TRUTH, SAID, spacing=SPACING))
    true_last, said_last = np.eye(4, dtype=np.uint8)[TRUTH], np.eye(4, dtype=np.float32)[SAID]
    for truth, said in (
        (TRUTH[:, None], np.moveaxis(said_last, -1, 1)),
        (np.moveaxis(true_last, -1, 1), said_last),
        (true_last, SAID.astype(float)),
        (TRUTH.tolist(), iter(SAID)),
    ):
        assert rows_of(evaluate(truth, said, spacing="2.5x0.7x1")) == expected
    first = {key: row for key, row in expected.items() if key[0] == 0}
    for truth, said in ((TRUTH[0].tolist(), list(SAID[0])), (TRUTH[0], said_last[0])):
        assert rows_of(evaluate(truth, said, spacing=SPACING)) == first


def test_masks_probabilities_and_class_maps_are_measured_as_they_are_read():
    true, said = TRUTH > 0, SAID > 0
    true[0] = False
    expected = rows_of(evaluate(true, said, spacing=SPACING))
    for run in (evaluate, accumulated):
        for sides in ((true * 255, said), (true, said * 0.5 + 0.2), (true, said * 255)):
            assert rows_of(run(*sides, spacing=SPACING)) == expected
        merged = run(TRUTH * true, SAID, spacing=SPACING, class_map={2: 1, 3: 1})
        assert rows_of(merged) == expected


def test_a_value_that_only_other_cases_explain_is_measured_again():
    truth, said = (np.array([0, 1, 255, 300])[side] for side in (TRUTH, SAID))
    truth[0][truth[0] == 300] = said[0][said[0] == 300] = 0
    expected = rows_of(evaluate(truth, said, spacing=SPACING, ignore_label=None))
    assert (0, 255) in expected
    assert rows_of(evaluate(truth, said, spacing=SPACING)) == expected
    with refused(("image 0", "ignore_label")):
        accumulated(truth, said, spacing=SPACING)


def test_a_lone_slice_has_its_outline_as_its_surface():
    flat = evaluate(TRUTH[:, 3], SAID[:, 3], spacing=SPACING[1:])
    thin = evaluate(TRUTH[:, 3:4], SAID[:, 3:4], spacing=SPACING)
    assert thin.per_case()["nsd"].tolist() == flat.per_case()["nsd"].tolist()


def test_each_batch_may_have_its_own_spacing():
    state, spacings = hm.SegmentationAccumulator(), [SPACING, (1, 1, 4)]
    for case, spacing in enumerate(spacings):
        state.update(targets=TRUTH[case], predictions=SAID[case], spacing=spacing)
    for case, spacing in enumerate(spacings):
        alone = evaluate(TRUTH[case], SAID[case], spacing=spacing)
        assert state.compute().slice([case]).summary == alone.summary
    before = pickle.dumps(state)
    with refused(("targets[0]", "spacing")):
        state.update(targets=TRUTH[0], predictions=SAID[0])
    assert pickle.dumps(state) == before


def test_groups_intervals_and_comparisons_have_the_figures_by_case():
    truth, said = blobs(1, 12, (6, 9, 8), 2)
    result, perfect = (evaluate(truth, one, spacing=SPACING) for one in (said, truth))
    odd = result.group_by(lambda case: case % 2)[1]
    assert odd.summary == evaluate(truth[1::2], said[1::2], spacing=SPACING).summary
    intervals = {(row["metric"], row["class"]): row for row in result.intervals(resamples=50)}
    row = intervals["case_hd95", None]
    assert row["low"] < row["value"] == result.summary["case_hd95"] < row["high"]
    assert intervals["case_dice", 2]["value"] == result.per_class()["case_dice"][2]
    comparison = hm.compare(result, perfect, resamples=50)
    assert (comparison.verdicts[0]["metric"], comparison.verdicts[0]["winner"]) == (
        "case_dice",
        "B",
    )
    assert comparison.class_verdicts["verdict"].tolist() == ["better", "better"]
    with refused("tolerance"):
        hm.compare(result, evaluate(truth, said, spacing=SPACING, tolerance=2))


def test_regions_list_classes_by_name_or_by_value(tmp_path):
    (file := tmp_path / "regions.yaml").write_text("both: [liver, 2]\ncyst: cyst\n")
    names = ["background", "liver", "tumour", "cyst"]
    result = evaluate(TRUTH, SAID, spacing=SPACING, names=names, regions=file)
    expected = plain_rows(TRUTH, SAID, {"both": [1, 2], "cyst": [3]}, SPACING, 1)
    assert_same_rows(rows_of(result), expected)
    assert "both = liver + 2" in str(result)
    assert "both" in hm.compare(result, result, resamples=20).class_differences["class"]


def test_a_comparison_gives_each_region_a_verdict():
    truth = np.zeros((30, 4, 6, 6), int)
    truth[:, :, :2], truth[:, :, 2:4] = 1, 2
    options = {"spacing": SPACING, "regions": {"whole": [1, 2], "core": [2]}}
    old, new = (evaluate(truth, said, **options) for said in (truth, truth.clip(max=1)))
    verdicts = hm.compare(old, new, resamples=20).to_dict()["class_verdicts"]
    is_worse = {row["class"]: row["verdict"] == "worse" for row in verdicts}
    assert is_worse == {"whole": False, "core": True}


@pytest.mark.parametrize(("spacing", "unit"), [(SPACING, "Voxels"), (None, "Pixels")])
def test_the_heading_names_255_only_where_it_is_left_out(spacing, unit):
    clean = np.where(TRUTH[0] == 255, 0, TRUTH[0])
    marked = clean.copy()
    marked[0, 0] = 255
    assert f"{unit} whose true value is 255" in str(evaluate(marked, clean, spacing=spacing))
    result = evaluate(clean, clean, spacing=spacing)
    assert "true value" not in str(result)
    assert result.to_dict()["settings"]["ignore_label"] == 255


@pytest.mark.parametrize(
    ("options", "facts"),
    [
        ({"spacing": (1, 0, 1)}, ("spacing", "(1, 0, 1)")),
        ({"spacing": 1}, "spacing"),
        ({"spacing": "1,a,1"}, "spacing"),
        ({"spacing": (1, 1, np.nan)}, "spacing"),
        ({"spacing": (1, 1)}, ("truth[0]", "(6, 9, 8)", "spacing")),
        ({"tolerance": -1}, ("tolerance", "-1")),
        ({"regions": {"a": []}}, "regions"),
        ({"regions": [1, 2]}, "regions"),
        ({"regions": {"a": [1.5]}}, "regions"),
        ({"regions": {"a": ["liver"]}}, ("'a'", "'liver'")),
        ({"regions": {"a": [9]}, "names": list("abcd")}, ("'a'", "9")),
    ],
)
def test_wrong_options_are_refused(options, facts):
    with refused(facts):
        evaluate(TRUTH, SAID, **{"spacing": SPACING} | options)


def test_volumes_are_never_resized():
    with refused(("predictions[0]", "6x9x7", "6x9x8")):
        evaluate(TRUTH, SAID[..., 1:], spacing=SPACING, resize=True)


def test_cases_without_any_structure_have_undefined_means():
    result = evaluate(TRUTH * 0, SAID * 0, spacing=SPACING)
    assert (result.to_dict()["summary"]["case_dice"], len(result.per_case())) == (None, 0)
    assert "4 cases" in str(result)
