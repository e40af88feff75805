"""How the keys and codes of tables and the JSON report read on screen, in the language in use."""

import re

from hitmiss.base.errors import InputWarning
from hitmiss.base.language import N_, NP_, _, pgettext

# These read the same in every language.
_ABBREVIATIONS = {
    word.lower(): word
    for word in (
        *("AP", "AP50", "AP75", "AR", "AR1", "AR10", "AR50", "AR75", "AUC", "ROC", "FROC", "ECE"),
        *("TP", "FP", "FN", "TN", "F1", "MCC", "IoU", "mIoU", "Dice", "OKS", "NPV"),
        *("HD", "HD95", "ASSD", "NSD", "SD", "PQ", "SQ", "RQ"),
    )
}
_TITLES = frozenset(
    {
        *(N_("precision"), N_("recall"), N_("accuracy"), N_("error rate"), N_("specificity")),
        *(N_("balanced accuracy"), N_("kappa"), N_("hamming loss")),
        *(N_("false positive rate"), N_("false positives per image"), N_("cost")),
        *(N_("support"), N_("negatives"), N_("count"), N_("share"), N_("weight")),
        *(N_("micro"), N_("macro"), N_("weighted")),
        *(N_("AP small"), N_("AP medium"), N_("AP large"), N_("AP gain")),
        *(N_("AR small"), N_("AR medium"), N_("AR large")),
        *(N_("AP rare"), N_("AP common"), N_("AP frequent")),
        *(N_("AP micro"), N_("AP weighted"), N_("ROC AUC micro"), N_("ROC AUC weighted")),
        *(N_("mean Dice"), N_("frequency weighted IoU"), N_("mean accuracy")),
        *(N_("case"), N_("cases"), N_("invented"), N_("median")),
        *(N_("case Dice"), N_("case HD95"), N_("case ASSD"), N_("case NSD")),
        *(N_("PQ things"), N_("SQ things"), N_("RQ things"), N_("truth id"), N_("predicted id")),
        *(N_("PQ stuff"), N_("SQ stuff"), N_("RQ stuff"), N_("pixels")),
        *(N_("name"), N_("class"), N_("label"), N_("image"), N_("file name"), N_("sample")),
        *(N_("truth"), N_("predicted"), N_("truth box"), N_("predicted box"), N_("suggested")),
        *(N_("score"), N_("threshold"), N_("mean score"), N_("hit rate"), N_("suspicion")),
        *(N_("outcome"), N_("type"), N_("kind"), N_("group"), N_("suggested box")),
        *(N_("miss rate"), N_("overkill rate")),
        *(N_("errors"), N_("hits"), N_("confused"), N_("missed"), N_("false alarms")),
        *(N_("metric"), N_("value"), N_("low"), N_("high"), N_("difference")),
        *(N_("model"), N_("baseline"), N_("model value"), N_("baseline value")),
        *(N_("winner"), N_("fixed"), N_("broken"), N_("text")),
        *(N_("rank"), N_("gap"), N_("tied with best"), N_("verdict")),
    }
)
_AVERAGES = {"micro": N_("micro {metric}"), "macro": N_("macro {metric}")}
_SIDES = {"model": N_("model {metric}"), "baseline": N_("baseline {metric}")}
_CODES = frozenset(
    {
        *(NP_("outcome", "hit"), NP_("outcome", "confused")),
        *(NP_("outcome", "missed"), NP_("outcome", "false alarm")),
        *(NP_("type", "class"), NP_("type", "localisation"), NP_("type", "both")),
        *(NP_("type", "duplicate"), NP_("type", "background"), NP_("type", "unseen")),
        *(NP_("kind", "wrong class"), NP_("kind", "missing label"), NP_("kind", "extra label")),
        *(NP_("kind", "badly placed"), NP_("kind", "repeated label")),
        *(NP_("verdict", "better"), NP_("verdict", "worse")),
        *(NP_("verdict", "too close"), NP_("verdict", "too few")),
        *(NP_("ap_rule", "COCO, 101 points"), NP_("ap_rule", "VOC07, 11 points")),
        *(NP_("ap_rule", "VOC, all points"), NP_("ap_rule", "step sum")),
    }
)
# The matrix's "missed" depends on the threshold. This type of error has no box at any score.
_ON_SCREEN = {("type", "missed"): "unseen"}


def metric_title(key: str, beta: float = 1.0) -> str:
    """The title of a metric or a column. One that hitmiss does not know stays as it is.

    >>> metric_title("ap_small"), metric_title("macro.f_score", beta=2)
    ('AP small', 'macro F2')
    """
    average, _dot, metric = key.partition(".")
    if average in _AVERAGES and metric:
        return _(_AVERAGES[average], metric=metric_title(metric, beta))
    side, _underscore, metric = key.partition("_")
    if side in _SIDES and metric not in ("", "value"):
        return _(_SIDES[side], metric=metric_title(metric, beta))
    if top := re.fullmatch(r"top(\d+)_accuracy", key):
        return _("top{k} accuracy", k=top[1])
    words = re.split("[_.]", key.replace("f_score", "\0"))
    title = " ".join(_ABBREVIATIONS.get(word, word) for word in words).replace("\0", f"F{beta:g}")
    return _(title) if title in _TITLES else title


def code_title(column: str, code: str) -> str:
    """One of hitmiss's codes in a column or a setting, such as `outcome`. Other text stays."""
    code = _ON_SCREEN.get((column, code), code)
    return pgettext(column, code) if (column, code) in _CODES else code


def warning_line(warning: InputWarning) -> str:
    return _("warning [{code}]: {message}", code=warning.code, message=warning.message)
