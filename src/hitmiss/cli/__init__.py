"""The command: arguments in, one library call, report out."""

import sys

from hitmiss import __version__


def main(arguments: list[str] | None = None) -> int:
    """Run the command.

    The status is 0, 1 for a failed `--require`, 2 for bad input, or 128 plus a signal's number.
    """
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments == ["--version"]:
        # Answered before Typer and NumPy load.
        print(f"hitmiss {__version__}")
        return 0
    from hitmiss.base.errors import InputError
    from hitmiss.base.wording import printable
    from hitmiss.cli.signals import Stopped, stopping_on_signals

    try:
        with stopping_on_signals():
            from hitmiss.cli.commands import run

            return run(arguments)
    except Stopped as stopped:
        return stopped.status
    except InputError as error:
        print(f"error: {printable(error)}", file=sys.stderr)
        return 2
