"""Runs `framework_cases.py` in a process of its own, since Ultralytics patches NumPy and torch."""

import os
import subprocess
import sys
from importlib.machinery import PathFinder
from pathlib import Path

import pytest

# Where .ci/run puts them, so that their OpenCV replaces no package of the environment.
FOLDERS = [str(Path(sys.prefix, "frameworks")), *filter(None, sys.path)]


@pytest.mark.slow
def test_real_ultralytics_and_supervision_objects(tmp_path):
    if not all(PathFinder.find_spec(name, FOLDERS) for name in ("ultralytics", "supervision")):
        pytest.skip("Ultralytics and supervision are installed by .ci/run only")
    offline = {
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
        "YOLO_CONFIG_DIR": str(tmp_path),
    }
    cases = Path(__file__).with_name("framework_cases.py")
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", cases],
        cwd=Path(__file__).parents[3],
        env=os.environ | offline | {"PYTHONPATH": os.pathsep.join(FOLDERS)},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert run.returncode == 0, run.stdout[-6000:] + run.stderr[-2000:]
