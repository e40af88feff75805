"""The hand-over from objects that users hold to the code that shows them."""


class Printable:
    """Prints as a table in a terminal."""

    def __str__(self) -> str:
        from hitmiss.report.terminal import as_text

        return as_text(self)
