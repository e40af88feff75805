"""Every word that the script shows. It fills in the placeholders, and has no words of its own."""

from collections.abc import Mapping

from hitmiss.report.locale import N_, _
from hitmiss.report.views.model import Term

_SENTENCES = {
    "show": N_("Show"),
    "class": N_("Class"),
    "examples": N_("Examples"),
    "nearest": N_("This file holds {shown}, and not {wanted}."),
    "chosenClass": N_("“{name}” is chosen."),
    "someClasses": N_("{shown} of {total} classes."),
    "closeUp": N_(
        "Showing {shown} of {total} classes: the chosen one and those it is most mixed up "
        "with. The other classes' cells are left out."
    ),
    "labelled": N_("{name}: {text}"),
    "cell": "{row} → {column}",
    "emptyCell": N_("Nothing is in this cell."),
    "countsOnly": N_("{total} in this cell. This result holds counts, and no samples."),
    "rightlyAbsent": N_("{total} in this cell. Samples that rightly lack a label are not listed."),
    "someOf": N_("{shown} of {total}"),
    "someOfSum": N_("{shown} shown of a cell that holds {total}"),
    "inOrder": N_("{amount}, {order}"),
    "notFound": N_("not found"),
    "dropped": N_("below the threshold"),
    "someObjects": N_(
        "Drawing {shown} of this image's {total} objects: those near its examples, then the "
        "truth, then the highest scores."
    ),
    "someListed": N_("The list stops at {shown}."),
    "rough": N_("To keep the report small, boxes stand in for some outlines."),
    "picture": N_("Image"),
    "noPicture": N_("No image was given"),
    "layerLeftOut": N_("left out for size"),
    "curvesOf": N_("Curves of “{name}”"),
    "noCurve": N_("This report holds no curve for this class."),
    "prChart": N_("Precision against recall"),
    "scoreChart": N_("Against the score"),
    "rocChart": N_("{title}, AUC {auc}"),
    "frocChart": "FROC",
    "overkillChart": N_("Misses against overkill"),
}


def sentences() -> dict[str, str]:
    return {key: _(sentence) for key, sentence in _SENTENCES.items()}


def titles(terms: Mapping[str, Term]) -> dict[str, str]:
    """Of the charts' axes, and of the rates beside the slider."""
    return {key: term.title for key, term in terms.items()} | {
        "precision": _("Precision"),
        "recall": _("Recall"),
        "rate": _("Rate"),
        "threshold": _("Score threshold"),
        "false_positive_rate": _("False-positive rate"),
        "false_positives_per_image": _("False positives per image"),
        "miss_rate": _("Miss rate"),
        "overkill_rate": _("Overkill rate"),
        "mean_score": _("Mean score"),
        "hit_rate": _("Share that is right"),
        "predictions": _("Predictions"),
    }
