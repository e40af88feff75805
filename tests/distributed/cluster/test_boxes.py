import pickle
from inspect import signature

import numpy as np
import pandas as pd
import pytest

import hitmiss as hm
from hitmiss.distributed import evaluate_detection
from tests.distributed.cluster.helpers import (
    CORNERS,
    as_frames,
    assert_same,
    check,
    codes,
    on_dask,
    partitioned,
    write_parquet,
)
from tests.distributed.helpers import PROTOCOLS, random_images


@pytest.fixture
def frames():
    return as_frames(random_images(0, images=30))


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    ("seed", "classes", "rows_per_task"), [(0, 1, 50), (1, 3, 45), (2, 12, 60), (3, 4, 10**6)]
)
def test_any_partitioning_equals_one_machine_to_the_bit(protocol, seed, classes, rows_per_task):
    rng = np.random.default_rng(seed)
    sides = as_frames(random_images(seed, 30, classes, text_ids=seed % 2), seed)
    cut = [partitioned(frame, [0, *np.sort(rng.integers(0, len(frame), 3))]) for frame in sides]
    result = evaluate_detection(*cut, protocol=protocol, rows_per_task=rows_per_task)
    assert_same(result, hm.evaluate_detection(*sides, protocol=protocol))
    assert result.summary["ap"] > 0


@pytest.mark.parametrize(
    "options",
    [
        {"iou": 0.33, "max_detections": 1, "score": 0.5, "beta": 2},
        {"iou_thresholds": np.linspace(0.1, 0.9, 60), "size_ranges": {"none": (1e7, 1e8)}},
        {"names": ["猫", "dog", "pig", "unseen"], "score": {"猫": 0.75}},
        {"min_size": 40},
        {"nms": 0.1},
        {"min_size": 40, "protocol": "voc"},
    ],
)
def test_options(frames, options):
    check(*frames, **options)


def test_a_cluster_cannot_choose_its_nms(frames):
    with pytest.raises(hm.InputError, match="nms"):
        on_dask(*frames, nms="best")


def test_one_score_for_all_is_ranked_by_image_and_row(frames):
    truth, predictions = frames
    check(truth, predictions.assign(score=1.0), rows_per_task=40)


def test_no_predictions_and_no_objects(frames):
    truth, predictions = frames
    assert check(truth, predictions.iloc[:0]).summary["ap"] == 0
    blank = truth.assign(**dict.fromkeys(["label", *CORNERS], np.nan))
    assert check(blank, predictions).confusion().micro.fp > 0
    assert check(blank, predictions.iloc[:0]).labels == []


def test_images_and_classes_pair_as_on_one_machine(frames):
    truth, predictions = frames
    truth = truth.assign(image=truth["image"].map("val/{:04}.jpg".format))
    shifted = predictions.assign(label=predictions["label"] + 1)
    assert check(truth, shifted, class_offset=-1).summary == pytest.approx(
        hm.evaluate_detection(*frames).summary, nan_ok=True
    )


def test_coordinates_in_0_to_1(frames):
    truth, predictions = (frame.assign(**(frame[CORNERS] / 256)) for frame in frames)
    check(frames[0], predictions, pred_boxes="xyxyn", image_size="256x256")
    # One image's size is not enough, so no part may turn to pixels.
    side = np.where(truth["image"] == 0, 256, np.nan)
    sized = truth.drop(columns="area").assign(image_width=side, image_height=side)
    result = check(sized, predictions, truth_boxes="xyxyn", pred_boxes="xyxyn")
    assert np.isnan(result.summary["ap_small"])


def test_parquet_reads_as_on_one_machine(frames, tmp_path):
    truth, predictions = frames
    corner, far = np.hsplit(predictions[CORNERS].to_numpy(), 2)
    listed = predictions.drop(columns=CORNERS).assign(bbox=list(np.hstack([corner, far - corner])))
    folders, files = zip(
        write_parquet(truth, tmp_path / "真"),
        write_parquet(listed.rename(columns={"score": "Confidence"}), tmp_path / "found", 12),
        strict=True,
    )
    expected = hm.evaluate_detection(*files)
    assert_same(evaluate_detection(*folders), expected)
    assert_same(evaluate_detection(files[0], f"{folders[1]}/*.parquet"), expected)


def test_real_coco_data(data):
    folder = data / "coco-500"
    truth = hm.read_truth(folder / "truth.json")
    found = hm.read_predictions(folder / "yolov8n_pytorch_640.json")
    marks = {"iscrowd": truth.iscrowd, "area": truth.area}, {"score": found.scores}
    true, predicted = (
        pd.DataFrame(frame.boxes, columns=list("xywh")).assign(
            image=frame.images, label=frame.labels, **more
        )
        for frame, more in zip((truth, found), marks, strict=True)
    )
    listed = pd.concat([true, pd.DataFrame({"image": truth.all_images})])
    result = on_dask(listed, predicted, rows_per_task=2000)
    assert result.summary == hm.evaluate_detection(truth, found).summary
    assert result.summary["ap"] == pytest.approx(0.329781, abs=1e-6)
    assert result.confusion().micro.tp == 1910


def test_a_frame_is_computed_once(frames):
    calls = []
    truth, predictions = (partitioned(side, 3) for side in frames)
    counted = predictions.map_partitions(
        lambda frame: calls.append(1) or frame, meta=frames[1].iloc[:0]
    )
    evaluate_detection(truth, counted)
    assert len(calls) == 3


def test_warnings_judge_the_whole_table():
    truth, predictions = as_frames(random_images(1, images=60))
    predictions = predictions.assign(score=predictions["score"] / 2 + 0.3)
    # One of 10 rows in its partition, but under 1% of all.
    predictions.iloc[3, predictions.columns.get_loc("xmax")] = 0
    result = evaluate_detection(partitioned(truth, 2), partitioned(predictions, [10]))
    assert_same(result, hm.evaluate_detection(truth, predictions))
    assert codes(result) == ["inverted-box", "scores-truncated"]
    assert "partition 0, row 3" in result.warnings[0].message


def test_a_wrong_layout_is_diagnosed(frames):
    with pytest.raises(hm.InputError, match="box-format"):
        on_dask(*frames, pred_boxes="cxcywh", rows_per_task=1000)


def broken(frame, column, rows, value):
    frame = frame.astype({column: float})
    frame.iloc[rows, frame.columns.get_loc(column)] = value
    return frame


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: broken(frame, "score", -1, np.nan), r"partition 2, row \d+.*missing or NaN"),
        (lambda frame: broken(frame, "ymin", 0, np.inf), "partition 0, row 0.*infinite"),
        (lambda frame: broken(frame, "image", -1, 5), "does not list: 5.*no option subset"),
        (lambda frame: frame.drop(columns="score"), "has no scores"),
        (lambda frame: frame.drop(columns="xmin"), "has no columns of boxes"),
        (lambda frame: frame.assign(xmax=0), "negative width"),
        (
            lambda frame: frame.assign(
                file_name=np.arange(len(frame)) * 3 // len(frame), image_id=0
            ),
            "id 0",
        ),
    ],
)
def test_bad_rows_are_named(frames, change, message):
    with pytest.raises(hm.InputError, match=message):
        on_dask(frames[0], change(frames[1]))


def test_a_partition_without_scores_is_refused(frames):
    truth, predictions = frames
    unscored = partitioned(broken(predictions, "score", slice(10), np.nan), [10])
    with pytest.raises(hm.InputError, match="partition 0 has no scores"):
        evaluate_detection(partitioned(truth, 1), unscored)


def test_the_limit_per_image_covers_all_partitions(frames):
    crowd = pd.DataFrame(frames[1].iloc[0].to_dict(), index=range(200_001))
    with pytest.raises(hm.InputError, match="200,001 boxes"):
        on_dask(frames[0], crowd)


def test_what_is_not_parquet_is_refused(frames, tmp_path):
    (tmp_path / "truth.json").write_text("{}" * 20, encoding="utf-8")
    (tmp_path / "empty").mkdir()
    for source in ("truth.json", "absent.parquet", "empty"):
        with pytest.raises(hm.InputError, match=f"{source}: cannot be read as Parquet"):
            evaluate_detection(tmp_path / source, tmp_path / source)
    with pytest.raises(hm.InputError, match="from_pandas"):
        evaluate_detection(*frames)
    with pytest.raises(hm.InputError, match="rows_per_task"):
        on_dask(*frames, rows_per_task=0)


def test_a_damaged_later_file_is_an_input_error(frames, tmp_path):
    truth, found = (write_parquet(frame, tmp_path / str(len(frame)))[0] for frame in frames)
    (found / "part.2.parquet").write_bytes(b"cut short")
    with pytest.raises(hm.InputError, match=r"part\.2\.parquet|Parquet"):
        evaluate_detection(truth, found)


def test_the_result_reports_and_says_what_needs_a_single_machine(frames, tmp_path):
    result = pickle.loads(pickle.dumps(on_dask(*frames, score=0.5)))
    single = hm.evaluate_detection(*frames, score=0.5)
    assert_same(result.at(0.5, beta=2), single.at(beta=2))
    assert result.to_flat_dict(per_class=True) == single.to_flat_dict(per_class=True)
    assert "Confusion matrix" in str(result)
    views = {name for name in dir(single) if not name.startswith("_")}
    views -= {"at", "beta", "confusion", "labels", "score", "summary", "task", "warnings"}
    views -= {"changes_from", "to_csv", "to_excel"}
    for name, each in ("cluster", result), ("single", single):
        each.to_csv(tmp_path / name)
    tables = [(tmp_path / name / "classes.csv").read_bytes() for name in ("cluster", "single")]
    assert tables[0] == tables[1]
    assert result.to_markdown(lang="zh") == single.to_markdown(lang="zh")
    for view in views - {"to_dict", "to_flat_dict", "show", "to_text", "to_markdown", "to_latex"}:
        with pytest.raises(hm.InputError, match="needs a single machine"):
            getattr(result, view)()
    for ask in (result.at, result.confusion):
        with pytest.raises(hm.InputError, match="Run it again"):
            ask(0.6)
    with pytest.raises(hm.InputError, match="single machine"):
        hm.compare(result, result)


def test_a_threshold_in_percent_is_warned_of(frames):
    assert "threshold-range" in codes(check(*frames, score=50, allow="threshold-range"))


def test_told_fields_and_an_unused_angle(frames):
    sides = frames[0].assign(angle=30), frames[1].rename(columns={"score": "p"})
    assert "angle-format" in codes(check(*sides, pred_fields="score=p", allow="angle-format"))
    unnamed = frames[1].set_axis(range(7), axis=1)
    check(frames[0], unnamed, pred_fields="image,class,x1,y1,x2,y2,score")


def test_the_classes_of_open_images_need_a_stated_protocol(frames):
    sides = [
        side.assign(label=side["label"].map("/m/0{:.0f}".format, na_action="ignore"))
        for side in frames
    ]
    with pytest.raises(hm.InputError, match='protocol="coco"'):
        on_dask(*sides)
    check(*sides, protocol="coco")


def test_two_spellings_of_an_image_and_ids_with_names(frames):
    truth, predictions = (side.assign(image=side["image"].map("{}.jpg".format)) for side in frames)
    truth["image"] = np.where(np.arange(len(truth)) % 2, "./", "") + truth["image"]
    named = predictions.assign(class_name=predictions["label"].map("c{}".format))
    assert check(truth, named).labels == ["c0", "c1", "c2"]


def test_a_partition_of_true_and_false_is_never_a_class_of_its_own(frames):
    labels = np.where(np.arange(len(frames[1])) < len(frames[1]) - 1, "true", "other")
    with pytest.raises(hm.InputError, match=r"boolean.*'other'"):
        on_dask(frames[0], frames[1].assign(label=labels))


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        *(("protocol", name) for name in ("lvis", "lvis-fixed", "openimages")),
        ("subset", [1]),
        ("images", "pictures"),
        ("pred_format", "coco"),
    ],
)
def test_what_needs_a_single_machine_is_refused_by_name(keyword, value):
    with pytest.raises(hm.InputError, match=f"^{keyword}.* single machine"):
        evaluate_detection("no truth", "no predictions", **{keyword: value})


@pytest.mark.parametrize("task", ["detection", "segmentation", "classification"])
def test_a_cluster_has_the_keywords_of_one_machine(task):
    single, cluster = (
        signature(getattr(module, f"evaluate_{task}")).parameters for module in (hm, hm.distributed)
    )
    arrays = {"y_true", "y_pred", "y_score", "confidence", "sample_weight", "ids"}
    assert all(cluster[name].default == single[name].default for name in single.keys() - arrays)
