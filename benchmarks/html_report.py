"""The HTML report: how long it takes to write, its size, and how fast slider and server answer.

Give any of: writing, labels, masks, memory, file, server. By default all of them.
"""

import json
import sys
import tempfile
import time
import warnings
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import numpy as np
from PIL import Image

import hitmiss as hm
from benchmarks import shape_workloads, workloads
from benchmarks.browser import chromium
from benchmarks.timing import race_processes, report_ratio, run_process
from hitmiss.report.html.server import running
from hitmiss.report.views import Layout

MOST_MEGABYTES = 25
MOST_MILLISECONDS = 100
MOST_SERVER_MILLISECONDS = 200

# From the slider's event until the frame that shows its effect has been drawn.
_MOVE_SLIDER = """async (stop) => {
  const slider = document.getElementById("score");
  const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const start = performance.now();
  slider.value = stop;
  slider.dispatchEvent(new Event("input"));
  do await drawn(); while (document.body.ariaBusy === "true");
  return performance.now() - start;
}"""


def writing(path):
    _against_the_terminal("500,000 boxes", workloads.files(workloads.coco_sized), path, at_most=2.5)


def masks(path):
    arguments = [*workloads.files(shape_workloads.masks), "--geometry", "mask"]
    _against_the_terminal("500,000 masks", arguments, path, at_most=5, rounds=1)


def memory(path):
    files = workloads.files(workloads.coco_sized, images=50_000)
    run = run_process("-m", "hitmiss", "detection", *files, "--html", path)
    print(f"5,000,000 boxes: {run.seconds:.1f} s, {run.megabytes:,.0f} MB of memory")
    report_ratio("memory over 1 GB", run.megabytes / 1000, at_most=1)


def labels(path):
    commands, random = {}, np.random.default_rng(0)
    for count in (1000, 2000):
        truth = random.random((1000, count)) < 0.02
        files = [path.with_name(f"{side}{count}.npy") for side in ("truth", "scores")]
        np.save(files[0], truth)
        np.save(files[1], 0.35 * truth + 0.65 * random.random(truth.shape))
        commands[count] = ["-m", "hitmiss", "classification", *files, "--html", path]
    few, many = (run.seconds for run in race_processes(commands, 3).values())
    print(f"1,000 rows with several labels: {few:.1f} s for 1,000, {many:.1f} s for 2,000")
    report_ratio("1,000 labels over 4 s", few / 4, at_most=1)
    report_ratio("twice the labels", many / few, at_most=2)


def file(path):
    truth, predictions = workloads.files(workloads.coco_sized)
    for title, images in (("without images", None), ("with 5,000 images", _images(truth.parent))):
        result = hm.evaluate_detection(truth, predictions, images=images)
        start = time.perf_counter()
        result.to_html(path)
        seconds, megabytes = time.perf_counter() - start, path.stat().st_size / 1e6
        print(f"500,000 predictions {title}: {megabytes:.1f} MB, written in {seconds:.1f} s")
        report_ratio(f"size over {MOST_MEGABYTES} MB", megabytes / MOST_MEGABYTES, at_most=1)
        _time_slider(path)


def server(_path):
    """Each question comes at a threshold that the server has not met."""
    truth, predictions = workloads.files(workloads.coco_sized)
    result = hm.evaluate_detection(truth, predictions, images=_images(truth.parent))
    questions = {
        "a new threshold, with its curves": ["step?", "curves?"],
        "a page of examples": ["cell?row=80&column=0&start=0&"],
        "the 50th page of examples": ["cell?row=80&column=0&start=980&"],
        "a page of all images": ["images?start=0&"],
        "an image's objects": ["objects?image=7&"],
    }
    scores = iter(10 ** np.random.default_rng(0).uniform(-3.2, 0, 1000))
    print("The server, on 500,000 predictions:")
    with running(result._view(), Layout()) as (link, _thread):
        address = urlsplit(link)
        connection = HTTPConnection(address.hostname, address.port)
        for title, paths in questions.items():
            times = []
            for _ in range(40):
                values, start = f"model=0&score={next(scores)}", time.perf_counter()
                for question in paths:
                    connection.request("GET", address.path + question + values)
                    assert json.load(connection.getresponse())
                times.append(1000 * (time.perf_counter() - start))
            print(f"  {title}: median {median(times):.0f} ms, slowest of 40 {max(times):.0f} ms")
            slowest = max(times) / MOST_SERVER_MILLISECONDS
            report_ratio(f"slowest over {MOST_SERVER_MILLISECONDS} ms", slowest, at_most=1)
        connection.close()


def _against_the_terminal(title, arguments, path, at_most, rounds=5):
    command = ["-m", "hitmiss", "detection", *arguments]
    runs = race_processes({"terminal": command, "html": [*command, "--html", path]}, rounds)
    terminal, html = (run.seconds for run in runs.values())
    megabytes = path.stat().st_size / 1e6
    print(
        f"{title}: {terminal:.2f} s in the terminal, {html:.2f} s with {megabytes:.1f} MB of HTML"
    )
    report_ratio("--html over the terminal report", html / terminal, at_most=at_most)


def _time_slider(path):
    """CPU time is that of the page's own thread. The first stop is a jump, and the rest a drag."""
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.goto(path.as_uri())
        page.wait_for_selector("body[aria-busy=false]")
        page.locator("#matrix").scroll_into_view_if_needed()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def cpu_milliseconds():
            metrics = session.send("Performance.getMetrics")["metrics"]
            return 1000 * next(one["value"] for one in metrics if one["name"] == "ThreadTime")

        for classes, limit in (("20 classes", "20"), ("all 80 classes", "100")):
            page.select_option("#limit", limit)
            # Until the new matrix has been drawn, which is no part of the first stop.
            page.evaluate(_MOVE_SLIDER, page.input_value("#score"))
            page.wait_for_timeout(500)
            wall, clock = [], [cpu_milliseconds()]
            for stop in range(int(page.get_attribute("#score", "max")) + 1):
                wall.append(page.evaluate(_MOVE_SLIDER, stop))
                clock.append(cpu_milliseconds())
            cpu = np.diff(clock)
            print(f"  slider, {classes} in the matrix, {len(wall)} stops:")
            for name, times in (("CPU", cpu), ("wall", wall)):
                print(
                    f"    {name}: median {median(times):.0f} ms, slowest {max(times[1:]):.0f} ms, "
                    f"the jump to the first stop {times[0]:.0f} ms"
                )
            slowest = max(cpu) / MOST_MILLISECONDS
            report_ratio(f"slowest CPU over {MOST_MILLISECONDS} ms", slowest, at_most=1)


def _images(folder):
    """Simulated pictures with as much detail as photographs, so that they do not all fit."""
    folder, random = folder / "images", np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    for number in range(1, 5001):
        if not (path := folder / f"{number:012}.jpg").exists():
            noise = Image.fromarray(random.integers(0, 256, (60, 80, 3), np.uint8))
            noise.resize((workloads.WIDTH, workloads.HEIGHT)).save(path, quality=40)
    return folder


if __name__ == "__main__":
    warnings.simplefilter("ignore", hm.InputWarning)
    parts = {part.__name__: part for part in (writing, labels, masks, memory, file, server)}
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or parts:
            parts[name](Path(folder) / "report.html")
