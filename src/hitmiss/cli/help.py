"""What `--help` shows besides the flags' own lines: examples, and no Python type names."""

from typing import Any

from typer.core import TyperCommand, TyperGroup

EXAMPLES = {
    "detection": (
        "hitmiss detection instances_val.json results.json",
        "hitmiss detection data.yaml predictions.json --score best --html report.html",
        "hitmiss detection Annotations/ results/ --protocol voc --cell cat dog",
    ),
    "segmentation": (
        "hitmiss segmentation masks/ predictions/",
        "hitmiss segmentation gtFine/val results/ --resize --html report.html",
        'hitmiss segmentation masks.zip predictions.zip --require "miou>=0.7"',
    ),
    "classification": (
        "hitmiss classification predictions.csv",
        "hitmiss classification labels.npy scores.npy --html report.html",
        "hitmiss classification scores.csv --positive spam --min-precision 0.95",
    ),
    "compare": (
        "hitmiss compare instances_val.json old.json new.json",
        "hitmiss compare labels.csv old.csv new.csv --html comparison.html",
    ),
}


def examples(command: str | None = None) -> str:
    """One command's, or else the first of each. Typer keeps only paragraphs apart."""
    lines = EXAMPLES[command] if command else [lines[0] for lines in EXAMPLES.values()]
    return "\n\n".join(["Examples:", *lines])


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_type_names(super().get_params(ctx))


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_type_names(super().get_params(ctx))


def _without_type_names(parameters: list[Any]) -> list[Any]:
    """Typer writes `<path>` beside arguments and `<bool>` beside switches, with no setting."""
    for parameter in parameters:
        if parameter.param_type_name == "argument" or parameter.metavar is None:
            parameter.display_type_rich = lambda ctx: None
    return parameters
