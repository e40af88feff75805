"""The command: arguments in, one library call, report out."""

import sys

from hitmiss import __version__


def main(arguments: list[str] | None = None) -> int:
    """Run the command. The status is 0, 1 for a failed `--require`, or 2 for bad input."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments == ["--version"]:
        # Answered before Typer and NumPy load.
        print(f"hitmiss {__version__}")
        return 0
    from hitmiss.cli.commands import run

    return run(arguments)
