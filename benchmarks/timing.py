"""Timing rivals in turn, so that a slow spell of the machine falls on all alike."""

import os
import random
import subprocess
import sys
import time
from contextlib import suppress
from statistics import median
from typing import NamedTuple

# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
seconds = time.perf_counter() - start
print(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""
_ENVIRONMENT = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def run_process(*arguments):
    """One fresh Python process: its wall time, peak memory and standard output. Needs Unix."""
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=_ENVIRONMENT)
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr}")
    output, _, last_line = done.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, last_line.split())
    return Measured(seconds, peak / 1e6, output)


def joint_megabytes(*arguments):
    """The most memory that a fresh process and its children hold at once. Looking takes time."""
    import psutil

    command, peak = [sys.executable, *map(str, arguments)], 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen(command, env=_ENVIRONMENT, **quiet)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.002)
    return peak / 1e6


def race_processes(commands, rounds=7):
    """Name to Python arguments in, name to medians out.

    An untimed round compiles bytecode, and adds up the memory of all processes.
    """
    joint = {name: joint_megabytes(*command) for name, command in commands.items()}
    runs = {name: [] for name in commands}
    for name in _turns(commands, rounds):
        runs[name].append(run_process(*commands[name]))
    return {
        name: Measured(
            median(run.seconds for run in timed),
            max(median(run.megabytes for run in timed), joint[name]),
            timed[-1].output,
        )
        for name, timed in runs.items()
    }


def race_calls(calls, rounds=7):
    """Name to function in, name to median seconds out."""
    seconds = {name: [] for name in calls}
    for name in _turns(calls, rounds):
        start = time.perf_counter()
        calls[name]()
        seconds[name].append(time.perf_counter() - start)
    return {name: median(times) for name, times in seconds.items()}


def _turns(names, rounds):
    """Each round has its own order, so that no rival always inherits the same one's caches."""
    shuffler = random.Random(0)
    return [name for _ in range(rounds) for name in shuffler.sample(list(names), len(names))]


def report_ratio(what, ratio, *, at_most=None, at_least=None):
    met = ratio <= at_most if at_least is None else ratio >= at_least
    target = f"at most {at_most:g}" if at_least is None else f"at least {at_least:g}"
    print(f"  {what}: {ratio:.2f}x (target {target}: {'met' if met else 'MISSED'})", flush=True)
