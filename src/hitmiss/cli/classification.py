"""The flags of `hitmiss classification`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from hitmiss.base.errors import InputError, Notice
from hitmiss.cli.flags import Common, option, switch

if TYPE_CHECKING:
    from hitmiss.classification.result import ClassificationResult

_INPUT = "Classifier input"


@dataclass(frozen=True)
class ClassificationFlags:
    """Each field is the keyword of `evaluate_classification` that has its name."""

    truth_column: Annotated[
        str | None, option(_INPUT, "C", "The true labels; for multi-label, a 0/1 column each: a,b.")
    ] = None
    pred_column: Annotated[str | None, option(_INPUT, "C", "The same for predicted labels.")] = None
    score_columns: Annotated[
        str | None,
        option(_INPUT, "C,...", 'The positive class\'s score, or one per class, such as "p_*".'),
    ] = None
    confidence_column: Annotated[
        str | None, option(_INPUT, "C", "The score of whichever class was predicted.")
    ] = None
    weight_column: Annotated[str | None, option(_INPUT, "C", "How much each row counts.")] = None
    id_column: Annotated[
        str | None, option(_INPUT, "C", "The samples' ids, on which two tables join.")
    ] = None
    positive: Annotated[
        str | None, option(_INPUT, "LABEL", "The class that a threshold is about (1 or True).")
    ] = None
    ignore_label: Annotated[
        str | None, option(_INPUT, "LABEL", "Leave out samples with this true label, such as -100.")
    ] = None
    single_label: Annotated[
        bool, switch(_INPUT, "--single-label", "Columns of 0 and 1 are one-hot, not multi-label.")
    ] = False
    label_separator: Annotated[
        str | None, option(_INPUT, "S", 'What parts a sample\'s several labels, such as " ".')
    ] = None
    images: Annotated[
        Path | None, option(_INPUT, "DIR", "The images, named like the ids, for --html or --serve.")
    ] = None
    matrix: Annotated[
        bool, switch(_INPUT, "--matrix", "The file is a ready-made confusion matrix.")
    ] = False
    rows: Annotated[
        str | None, option(_INPUT, "AXIS", "That matrix's rows: truth (default) or predicted.")
    ] = None

    def evaluate(self, paths: list[Path], common: Common) -> "ClassificationResult":
        from hitmiss.classification.evaluate import evaluate_classification

        if self.matrix and len(paths) > 1:
            raise InputError("--matrix takes one file, which holds the whole confusion matrix.")
        return evaluate_classification(
            *paths,
            score=common.typed_score,
            beta=common.beta,
            names=common.names,
            class_map=common.class_map,
            encoding=common.encoding,
            **asdict(self),
        )

    def group(
        self, result: "ClassificationResult", table: Path, attribute: str, common: Common
    ) -> tuple[dict[str | None, "ClassificationResult"], list[Notice]]:
        """A result for each value that `table` gives the samples in its column `attribute`."""
        from hitmiss.formats.classification.attributes import read_attribute
        from hitmiss.formats.classification.roles import TableOptions

        options = TableOptions(id_column=self.id_column, encoding=common.encoding)
        ids = result._samples.ids
        values, is_by_id = read_attribute(table, attribute, ids, options)
        # Arrays and lists have no ids, so their order is meant.
        is_plain = ids is None and result._settings().get("truth_format") != "table"
        message = (
            f"{table} is paired with the samples row by row, since they do not both have an id "
            "column. If their order may differ, name one with --id-column."
        )
        notices = [] if is_by_id or is_plain else [Notice("paired-by-position", message)]
        return result.group_by(values), notices
