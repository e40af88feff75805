"""The HTML report of 500,000 predictions: its size, and how fast its slider answers."""

import time
import warnings
from statistics import median

import numpy as np
from PIL import Image

import hitmiss as hm
from benchmarks import workloads
from benchmarks.browser import chromium
from benchmarks.timing import report_ratio

MOST_MEGABYTES = 25
MOST_MILLISECONDS = 100

# From the slider's event until the frame that shows its effect has been drawn.
_TIME_EVERY_STOP = """async () => {
  const slider = document.getElementById("score");
  const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const times = [];
  for (let stop = 0; stop <= slider.max; stop++) {
    const start = performance.now();
    slider.value = stop;
    slider.dispatchEvent(new Event("input"));
    await drawn();
    times.push(performance.now() - start);
  }
  return times;
}"""


def main():
    truth, predictions = workloads.files(workloads.coco_sized)
    path = truth.with_name("report.html")
    for title, images in (("without images", None), ("with 5,000 images", _images(truth.parent))):
        result = hm.evaluate_detection(truth, predictions, images=images)
        start = time.perf_counter()
        result.to_html(path)
        seconds, megabytes = time.perf_counter() - start, path.stat().st_size / 1e6
        print(f"500,000 predictions {title}: {megabytes:.1f} MB, written in {seconds:.1f} s")
        report_ratio(f"size over {MOST_MEGABYTES} MB", megabytes / MOST_MEGABYTES, at_most=1)
        _time_slider(path)


def _time_slider(path):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.goto(path.as_uri())
        page.locator("#matrix").scroll_into_view_if_needed()
        for classes, limit in (("20 classes", "20"), ("all 80 classes", "100")):
            page.select_option("#limit", limit)
            page.wait_for_timeout(500)
            times = page.evaluate(_TIME_EVERY_STOP)
            print(
                f"  slider, {classes} in the matrix: median {median(times):.0f} ms, "
                f"slowest of {len(times)} stops {max(times):.0f} ms"
            )
            slowest = max(times) / MOST_MILLISECONDS
            report_ratio(f"slowest over {MOST_MILLISECONDS} ms", slowest, at_most=1)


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
    main()
