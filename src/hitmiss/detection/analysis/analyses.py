"""The analyses of one match, each worked out once."""

from dataclasses import dataclass
from functools import cached_property

from hitmiss.detection.analysis.cells import CellFinder
from hitmiss.detection.analysis.curves import threshold_curve
from hitmiss.detection.analysis.error_types import error_table
from hitmiss.detection.analysis.slicing import Slicer
from hitmiss.detection.analysis.summary import Summary, summarize
from hitmiss.detection.analysis.suspects import Suspects, find_suspects
from hitmiss.detection.inputs.diagnosis.repeats import Repeats, find_repeats
from hitmiss.detection.matching.match import Match
from hitmiss.metrics.curves import Curve
from hitmiss.report.table import Table


@dataclass(eq=False)
class Analyses:
    """What depends on no threshold, worked out on first use and shared by `at`'s copies."""

    match: Match

    @cached_property
    def summary(self) -> Summary:
        return summarize(self.match)

    @cached_property
    def finder(self) -> CellFinder:
        return CellFinder(self.match)

    @cached_property
    def slicer(self) -> Slicer:
        return Slicer(self.match)

    @cached_property
    def micro_curve(self) -> Curve:
        return threshold_curve(self.match, None)

    @cached_property
    def error_types(self) -> Table:
        return error_table(self.match)

    @cached_property
    def suspects(self) -> Suspects:
        return find_suspects(self.match)

    @cached_property
    def repeats(self) -> Repeats:
        return find_repeats(self.match.scene)
