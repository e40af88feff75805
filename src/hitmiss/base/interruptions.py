"""Steps that Ctrl-C must not leave half done. The command makes other signals act like it."""

from collections.abc import Callable


def finish(step: Callable[[], None]) -> None:
    """Run a short step that can be repeated. An interruption is raised once the step is done."""
    try:
        step()
    except KeyboardInterrupt:
        step()
        raise
