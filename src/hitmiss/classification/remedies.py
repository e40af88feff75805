"""How messages name the inputs that the library takes in two ways, and the command in one."""

from hitmiss.base.options import option


def scores_option() -> str:
    return _either("y_score", "score_columns")


def confidence_option() -> str:
    return _either("confidence", "confidence_column")


def classes_option() -> str:
    return _either("labels", "names")


def _either(keyword: str, flagged: str) -> str:
    """`y_score= or score_columns=` in the library, and `--score-columns` for the command."""
    spellings = [option(keyword, flag=option(flagged)), option(flagged)]
    return " or ".join(dict.fromkeys(spellings))
