"""The command's summary of public data, against the figures that the references stored."""

import json

import pytest

MASK, POSE, LVIS = ("--geometry", "mask"), ("--geometry", "keypoints"), ("--protocol", "lvis")
BOX = ("--geometry", "box")
FIXED = "fixed AP bbox (10000 per class, no image cap)"


@pytest.mark.parametrize(
    ("results", "flags", "stored"),
    [
        ("masks-blood/results.json", MASK, ["expected.json", "segm"]),
        ("coco-100/simulated_masks.json", MASK, ["expected_masks.json", "segm"]),
        ("coco-100/simulated_masks.json", BOX, ["expected_masks.json", "bbox"]),
        (
            "keypoints-coco250/results_a.json",
            POSE,
            ["expected.json", "results_a.json", "keypoints"],
        ),
        (
            "keypoints-coco250/results_b.json",
            POSE,
            ["expected.json", "results_b.json", "keypoints"],
        ),
        ("lvis-50/results.json", (*LVIS, *BOX), ["expected.json", "bbox"]),
        ("lvis-50/results.json", (*LVIS, *MASK), ["expected.json", "segm"]),
        ("lvis-50/results.json", ("--protocol", "lvis-fixed", *BOX), ["expected.json", FIXED]),
    ],
)
def test_the_summary_equals_the_references(data, cli, results, flags, stored):
    folder, (name, *keys) = (data / results).parent, stored
    report = cli("detection", folder / "truth.json", data / results, *flags, "--json", "-").json
    expected = json.loads((folder / name).read_bytes())
    for key in keys:
        expected = expected[key]
    assert list(report["summary"].values()) == pytest.approx(list(expected.values()), abs=1e-6)
    for flag, value in zip(flags[::2], flags[1::2], strict=True):
        assert report["settings"][flag.removeprefix("--")] == value
