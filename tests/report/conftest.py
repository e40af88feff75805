import pytest


@pytest.fixture
def few_stops(monkeypatch):
    """Most of a small page's time goes to the slider's hundred stops."""
    monkeypatch.setattr("hitmiss.report.html.model._MAX_STEPS", 4)
