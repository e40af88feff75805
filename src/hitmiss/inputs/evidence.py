"""What happens when hitmiss notices something in the input: the run stops, or it is noted.

Where the input itself shows what is right, hitmiss decides, and the heading says so. That needs no
code. Each check words its own message, beside the facts that it gathers.
"""

from collections.abc import Collection, Iterable
from enum import Enum
from functools import reduce

from hitmiss.base.errors import InputError, InputWarning
from hitmiss.base.language import Message


class Outcome(Enum):
    STOP = "stop"
    """The figures would very likely be wrong, and only the user knows the fix."""
    STOP_UNLESS_TRAINING = "stop, but not in an accumulator"
    """The same, on evidence that an untrained model can give too."""
    NOTE = "note"
    """The figures are right for the input as it is."""


_CODES = {
    Outcome.STOP: """
        angle-format area-mismatch box-format class-order colour-order folder-order ignore-label
        image-labels image-numbering index-order instance-maps joint-order label-lists
        masks-as-labels merged-scores normalized-matrix other-skeleton possible-header
        resized-frame run-order score-columns scored-truth sigma-range similar-labels
        threshold-range totals-row truth-column wrong-images class-offset
    """,
    Outcome.STOP_UNLESS_TRAINING: """
        disjoint-labels grey-levels images-without-predictions label-offset other-numbering
        positive-class score-is-confidence scores-as-labels
    """,
    Outcome.NOTE: """
        annotation-id cap-changed cap-unused class-spelling ignore-field image-damaged
        image-missing image-omitted image-outside image-sizes images-not-found images-not-seen
        inverted-box labels-without-image max-detections missing-font missing-outline
        no-class-folder nothing-fits numbers-as-names one-class one-hot other-shapes out-of-range
        paired-by-position protocol repeated-image repeated-sample repeated-truth rows-without-box
        scores-truncated several-annotations several-sheets sheet-too-large skipped-lines split
        stale-files stray-pixels unknown-class unlabelled-images unused-columns unused-label
        unused-weights
    """,
}
OUTCOMES = {code: outcome for outcome, codes in _CODES.items() for code in codes.split()}


def stop_on_evidence(
    warnings: Iterable[InputWarning], allow: Collection[str], *, in_training: bool = False
) -> None:
    """Raise `InputError` for the warnings whose code stops a run, unless `allow` lists it."""
    stopping = {Outcome.STOP} if in_training else {Outcome.STOP, Outcome.STOP_UNLESS_TRAINING}
    stops = [
        each for each in warnings if OUTCOMES.get(each.code) in stopping and each.code not in allow
    ]
    if not stops:
        return
    evidence = reduce(
        lambda first, second: Message("{first} {second}", first=first, second=second),
        (Message("[{code}] {message}", code=each.code, message=each.message) for each in stops),
    )
    error = InputError(
        "{evidence} If the input is right as it is, give --allow={codes}.",
        evidence=evidence,
        codes=",".join(dict.fromkeys(each.code for each in stops)),
    )
    error.code = stops[0].code
    raise error


def checked_codes(codes: str | Iterable[str]) -> tuple[str, ...]:
    """Check the codes of `allow`. Each text may hold several, with commas between them."""
    texts = [codes] if isinstance(codes, str) or not isinstance(codes, Iterable) else codes
    listed = {code.strip().lower() for text in texts for code in str(text).split(",")} - {""}
    if unknown := sorted(listed - OUTCOMES.keys()):
        raise InputError(
            "--allow has {code!r}, which is no code. Give the one in the message's brackets.",
            code=unknown[0],
        )
    return tuple(sorted(listed))
