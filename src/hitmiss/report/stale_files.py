"""What an earlier run left in a folder of CSV files or plots.

Nothing is removed: a file with such a name may be the user's own, or wanted beside the new ones.
"""

import re
from pathlib import Path

from hitmiss.base.errors import Notice, sample
from hitmiss.report.files import Staging

_TABLES = (
    "summary|classes|confusion|cells|curves|roc|outcomes|calibration|images|error_types|froc|joints"
    "|overkill|examples|groups|label_issues|intervals|models|ranking|differences|class_differences"
    "|verdicts|class_verdicts|changes"
)
_PLOTS = r"matrix(_\d+)?|pr|score|roc|froc|overkill|ap|iou|errors|reliability|differences|ranking"
_OUTPUT_NAME = re.compile(rf"({_TABLES})\.csv|({_PLOTS})\.(png|svg)")
_NAMED_FILES = 40


def stale_notices(folder: Path, staging: Staging) -> list[Notice]:
    """Names the files that look like outputs, but that this run neither writes nor reads."""
    stale = sorted(
        path.name
        for path in folder.glob("*")
        if _OUTPUT_NAME.fullmatch(path.name) and not staging.uses(path)
    )
    message = (
        f"{folder}: this run did not write {sample(stale, _NAMED_FILES)}. Such files are stale, "
        "and may describe another model. Delete them, or use an empty folder."
    )
    return [Notice("stale-files", message)] if stale else []
