import dask
import pytest


@pytest.fixture(autouse=True)
def _in_this_thread():
    """Runs that are given no client stay in this process."""
    with dask.config.set(scheduler="synchronous"):
        yield
