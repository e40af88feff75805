"""What reports draw of cases: box plots, and the slices with the most error."""

import io
import json
from urllib.request import urlopen

import nibabel
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import hitmiss as hm
from hitmiss.report.html.server import running
from hitmiss.report.views import Layout
from tests.report.pages import data_of
from tests.segmentation.helpers import blobs

TRUTH = np.zeros((6, 6, 6), np.uint8)
TRUTH[3:, 3:, 1:5] = 1
SAID = TRUTH.copy()
SAID[5, 5, 1] = SAID[4:, 5, 3] = 0


def worst_cases(result):
    sections = {one.key: one for one in result._view().models["model"].sections()}
    return sections["worst_cases"].blocks[0].examples(slice(None))


@pytest.mark.parametrize("turn", [[[0, 1], [1, 1], [2, 1]], [[2, -1], [0, -1], [1, 1]]])
def test_a_case_opens_upright_on_the_slice_with_the_most_error(turn):
    sides = (nibabel.Nifti1Image(one, np.eye(4)).as_reoriented(turn) for one in (TRUTH, SAID))
    (example,) = worst_cases(hm.evaluate_segmentation(*sides))
    truth, _said, errors = (layer.read() for layer in example.layers)
    assert example.fields["slice"] == "4 / 6"
    # The front is at the top, and the patient's right on the left.
    assert np.argwhere(errors.codes).tolist() == [[0, 0], [0, 1]]
    assert (truth.codes.sum(), truth.codes[:3, :3].all(), truth.names) == (9, True, {1: "1"})


@pytest.mark.slow
def test_the_slice_lies_over_its_scan_in_the_file_and_when_served(tmp_path):
    # Only the truth's voxels of the worst slice are bright, and the scan is stored flipped.
    scan = TRUTH * (np.arange(6) == 3) * np.int16(200) + np.int16(50)
    flipped = nibabel.Nifti1Image(scan, np.eye(4)).as_reoriented([[0, -1], [1, -1], [2, -1]])
    nibabel.save(flipped, tmp_path / "a_0000.nii.gz")
    sides = ({"a": nibabel.Nifti1Image(one, np.eye(4))} for one in (TRUTH, SAID))
    result = hm.evaluate_segmentation(*sides, images=tmp_path)
    result.to_html(tmp_path / "report.html")
    frame = worst_cases(result)[0].image
    assert data_of(tmp_path / "report.html")["frames"][str(frame)]["source"]
    assert 'class="spread"' in (tmp_path / "report.html").read_text("utf-8")
    with running(result._view(), Layout()) as (address, *_rest):
        with urlopen(f"{address}list?list=0&start=0") as answer:
            assert list(json.load(answer)["frames"]) == [str(frame)]
        with urlopen(f"{address}picture?image={frame}") as answer:
            greys = np.asarray(Image.open(io.BytesIO(answer.read())).convert("L"))
    assert ((greys > 20) == (TRUTH[::-1, ::-1, 3].T > 0)).all()
    nibabel.save(flipped.slicer[1:], tmp_path / "a_0000.nii.gz")
    with pytest.warns(hm.InputWarning, match="image-damaged"):
        result.to_html(tmp_path / "report.html")


def test_thick_slices_are_shown_as_they_were_taken_and_keep_their_shape():
    (example,) = worst_cases(hm.evaluate_segmentation(TRUTH, SAID, spacing=(2, 5, 1)))
    errors = example.layers[2].read().codes
    assert (example.fields["slice"], errors.shape, errors.sum()) == ("6 / 6", (6, 12), 3)


def test_a_comparison_never_draws_a_longer_distance_as_a_gain():
    truth, said = blobs(0, 12, (6, 9, 8), 2)
    both = [hm.evaluate_segmentation(truth, one, spacing=(2, 1, 1)) for one in (truth, said)]
    blocks = hm.compare(*both, resamples=20)._view().sections()[-1].blocks
    table = next(one for one in blocks if getattr(one, "intervals", ()))
    drawn = dict(zip((row[0].lower() for row in table.rows), table.intervals, strict=True))
    assert drawn["case dice"].high < 0
    assert np.isnan([drawn["case hd95"], drawn["case assd"]]).all()


def test_flat_maps_open_their_worst_cases_too():
    examples = worst_cases(hm.evaluate_segmentation(TRUTH, SAID, details=True))
    assert [(one.image, one.layers[2].read().codes.sum()) for one in examples] == [
        (5, 2),
        (4, 1),
        (3, 0),
    ]


@pytest.mark.parametrize("figure", ["dice", "hd95"])
def test_a_box_plot_has_each_case_and_the_medians(figure):
    result = hm.evaluate_segmentation(*blobs(0, 7, (6, 9, 8), 3), spacing=(2, 1, 1))
    ax = result.plot(Figure().add_subplot(), kind=f"case_{figure}")
    drawn = {one.get_gid(): one for one in ax.collections}
    assert sorted(drawn["cases"].get_offsets()[:, 0]) == sorted(result.per_case()[figure])
    names = [label.get_text() for label in ax.get_yticklabels()]
    medians = dict(zip(names, (one[0, 0] for one in drawn["medians"].get_segments()), strict=True))
    rows = result.to_dict()["case_classes"]
    assert medians == pytest.approx({row["class"]: row[f"{figure}_median"] for row in rows})


@pytest.mark.slow
def test_every_kind_of_result_has_a_page_and_plots(tmp_path):
    truth, said = blobs(0, 3, (6, 9, 8), 2)
    said[0, 0, 0, 0], state = 7, hm.SegmentationAccumulator(spacing=(2, 1, 1))
    state.update(targets=truth, predictions=said)
    both = [hm.evaluate_segmentation(truth, one, spacing=(2, 1, 1)) for one in (truth, said)]
    for report in (state.compute(), both[1], hm.compare(*both, resamples=20)):
        report.to_html(tmp_path / "report.html", lang="zh")
        assert any(one["cards"] for one in data_of(tmp_path / "report.html")["stored"]["lists"])
        assert len(report.plot(Figure().add_subplot(), kind="case_hd95").get_yticklabels()) == 3
