"""A detector's report in a terminal."""

from hitmiss.base.errors import counted
from hitmiss.base.table import Table
from hitmiss.base.wording import count, figure
from hitmiss.metrics.confusion import ConfusionMatrix
from hitmiss.report.terminal.grid import Lines, View, figure_row, grid, heading, listing, sentence
from hitmiss.report.terminal.matrix import matrix_lines
from hitmiss.report.terminal.sections import (
    Document,
    best_threshold_lines,
    calibration_lines,
    class_lines,
    threshold_in_use,
)

_COLUMNS = ("support", "tp", "fp", "fn", "precision", "recall", "f_score", "ap")


def report_lines(document: Document, matrix: ConfusionMatrix, view: View) -> Lines:
    settings = document["settings"]
    yield from _input_lines(document)
    yield from _summary_lines(document, view)
    yield heading("Classes", f"{threshold_in_use(document)}, IoU >= {settings['iou']:g}")
    yield from class_lines(document, _COLUMNS, view)
    yield from _footnotes(document)
    yield from matrix_lines(matrix, view)
    yield from best_threshold_lines(document)
    if view.details and "error_types" in document:
        yield from _detail_lines(document, view)


def _input_lines(document: Document) -> Lines:
    inputs, settings = document["inputs"], document["settings"]
    sides = [
        counted(inputs[noun + "s"], noun) + (f" ({settings[key]})" if key in settings else "")
        for noun, key in (("truth", "truth_format"), ("prediction", "pred_format"))
    ]
    yield sentence(f"Detection: {counted(inputs['images'], 'image')}, {', '.join(sides)}")


def _summary_lines(document: Document, view: View) -> Lines:
    settings, summary = document["settings"], document["summary"]
    ious = settings["iou_thresholds"]
    rules = f"AP is the mAP: {settings['ap_rule']}; IoU {ious[0]:g}"
    rules += f" to {ious[-1]:g}" if len(ious) > 1 else ""
    rules += f"; cap {cap}" if (cap := settings["max_detections"]) else ""
    yield heading("Summary", rules)
    for prefix in ("ap", "ar"):
        if figures := {name: at for name, at in summary.items() if name.startswith(prefix)}:
            yield from figure_row(figures, view)


def _footnotes(document: Document) -> Lines:
    inputs = document["inputs"]
    yield sentence(
        f"Accuracy {figure(document['accuracy'])}, error rate {figure(document['error_rate'])}."
    )
    yield sentence(
        f"Macro, weighted and AP cover the classes with truth: {document['macro']['classes']:,} "
        f"of {len(document['classes']):,}."
    )
    if any(None in (row["precision"], row["recall"]) for row in document["classes"]):
        yield sentence("A dash is undefined, and counts as 0 in an average.")
    if inputs["ignored_truths"] or inputs["ignored_predictions"]:
        yield sentence(
            f"Ignored, and in no cell: {counted(inputs['ignored_truths'], 'truth')} (crowd or "
            f"difficult), {counted(inputs['ignored_predictions'], 'prediction')}."
        )


def _detail_lines(document: Document, view: View) -> Lines:
    iou = document["settings"]["iou"]
    yield heading("Why AP is lost", f"all scores; the AP at IoU {iou:g} that mending would gain")
    yield from listing(Table._from_rows(document["error_types"]), view)
    roc = document["image_roc"]
    yield heading("ROC per image", "is the class present, by its best score")
    yield sentence(f"AUC: macro {figure(roc['macro'])}, micro {figure(roc['micro'])}.")
    yield heading("FROC", "recall at a budget of false positives")
    yield from grid(
        ["per image", *(f"{point['false_positives_per_image']:g}" for point in document["froc"])],
        [["recall", *(figure(point["recall"]) for point in document["froc"])]],
        view,
    )
    yield from calibration_lines(document, view)
    yield heading("Images with the most errors")
    counts = ("errors", "hits", "confused", "missed", "false_alarms")
    yield from grid(
        ["image", *(name.replace("_", " ") for name in counts)],
        [
            [row["file_name"] or row["image"], *(count(row[name]) for name in counts)]
            for row in document["worst_images"]
        ],
        view,
    )
