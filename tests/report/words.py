"""Finding the English that is left in a Chinese report."""

import re
from html import unescape

from hitmiss.base.language import _, in_language

NAMES = {"cat", "dog", "circle", "hexagon", "square", "star", "triangle", "baseline", "predictions"}
NAMES |= {"False", "True"}
CODES = {"coco", "voc", "dota", "arrays", "xywh", "xyxy", "xyxyxyxy", "png", "csv", "json"}
# Chinese texts write these in Latin letters too.
TERMS = {"Top", "Dice", "Kappa", "sigma", "exp", "cov", "var", "logits", "softmax", "sigmoid"}


def english_in(text, subject=None):
    """The English words, but for those of the warnings' messages."""
    text = unescape(text)
    for warning in getattr(subject, "warnings", ()):
        with in_language("zh"):
            message = r"\s*".join(map(re.escape, _(warning.message).replace(" ", "")))
        text = re.sub(rf"\[{warning.code}\]|{message}", "", text)
    # A flag or keyword is typed as it is. Abbreviations such as AP, IoU and mAP are no words.
    text = re.sub(r"--[a-z-]+|[a-z_]+=", "", text)
    words = re.findall(r"(?<![A-Za-z])[A-Za-z][a-z]+(?![A-Za-z])", text)
    return set(words) - NAMES - CODES - TERMS
