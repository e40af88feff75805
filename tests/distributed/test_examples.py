import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(example):
    command = [sys.executable, "-X", "utf8", EXAMPLES / example]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout


def test_the_validation_loop():
    pytest.importorskip("torch")
    output = output_of("torch_validation.py")
    assert "25 images, 50 truths" in output
    # The small squares overlap by 0.81 and the large by 0.93: 7 and 9 of the 10 thresholds.
    assert "'val/ap': 0.8," in output


def test_the_dask_run():
    output = output_of("dask_run.py")
    assert "2,000 images, 2,000 truths" in output
    assert "Confusion matrix" in output
