"""Reading a report: its data from the file, and what a browser shows of it."""

import base64
import gzip
import io
import json
import re
from pathlib import Path

import numpy as np
from PIL import Image

import hitmiss as hm

EXAMPLES = Path(__file__).parents[2] / "examples"
RED, BLUE = (255, 0, 0), (0, 0, 255)


def data_of(path):
    """With `frames` and `layers`, which the file keeps apart."""
    page = Path(path).read_text(encoding="utf-8")
    data, pictures = (
        re.search(f'<script id="{name}"[^>]*>(.*?)</script>', page)[1]
        for name in ("data", "pictures")
    )
    return json.loads(gzip.decompress(base64.b64decode(data))) | json.loads(pictures)


def words_of(path):
    page = Path(path).read_text(encoding="utf-8")
    return (
        page[page.index("<title>") : page.index("<style>")]
        + page[page.index("<body") : page.index('<script id="data"')]
    )


def decoded(source):
    return Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2])))


def shapes(model="predictions", **options):
    """The example detector, with its images."""
    files = EXAMPLES / "truth.json", EXAMPLES / f"{model}.json"
    return hm.evaluate_detection(*files, images=EXAMPLES / "images", **options)


def class_folders(folder, seed=0):
    """A classifier of 60 plain pictures: "sea" is blue and "sun" is red."""
    names = [f"{name}/{name}{number:02}.png" for name in ("sea", "sun") for number in range(30)]
    for name in names:
        (folder / "val" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (48, 32), BLUE if "sea" in name else RED).save(folder / "val" / name)
    scores = np.random.default_rng(seed).random(60) * 0.8 + np.repeat([0, 0.2], 30)
    lines = [
        f"{name},{1 - score:.4f},{score:.4f}" for name, score in zip(names, scores, strict=True)
    ]
    (folder / "scores.csv").write_text("\n".join(["file,sea,sun", *lines]), encoding="utf-8")
    return hm.evaluate_classification(folder / "val", folder / "scores.csv", positive="sun")


class Shown:
    """A Playwright page. Each action waits until the report has drawn its effect."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return getattr(self.page, name)

    def settle(self):
        self.page.wait_for_function("() => document.body.ariaBusy === 'false'")
        return self

    def click(self, target):
        (self.locator(target).first if isinstance(target, str) else target).click()
        self.settle()

    def choose(self, control, value):
        self.select_option(control, value)
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.keyboard.press(key)
            self.settle()

    def fill(self, control, value):
        self.page.fill(control, str(value))
        self.settle()

    def type_score(self, score):
        self.fill("#typed", score)
        self.press("Enter")

    def slide(self, stop):
        """Returns the threshold as the page prints it."""
        self.fill("#score", stop)
        return float(self.input_value("#typed"))

    def texts(self, selector):
        return self.locator(selector).all_text_contents()

    def table(self, selector):
        rows = self.locator(f"{selector} tbody tr")
        return rows.evaluate_all(
            "rows => rows.map(row => [...row.cells].map(td => td.textContent))"
        )

    def counts(self):
        rows = self.table("#matrix")
        return np.array([[int(text.replace(",", "") or 0) for text in row[1:]] for row in rows])

    def cell(self, row, column):
        return self.locator(f"#matrix [data-row='{row}'][data-column='{column}']")

    def cards(self, holder="#examples"):
        return self.locator(f"{holder} .gallery > button")

    def files(self, holder="#examples"):
        return self.cards(holder).evaluate_all("cards => cards.map(card => card.title)")

    def choose_class(self, name):
        self.click(self.locator("#classes").get_by_role("button", name=name, exact=True))

    def dot(self, chart):
        shape = self.locator("#charts .chart").nth(chart).evaluate("node => node.layout.shapes[0]")
        return shape and (shape["xanchor"], shape["yanchor"])

    def is_in_view(self, target):
        """Its middle is on screen, and nothing covers it."""
        return (self.locator(target).first if isinstance(target, str) else target).evaluate(
            """node => {
              const {x, y, width, height} = node.getBoundingClientRect();
              return node.contains(document.elementFromPoint(x + width / 2, y + height / 2));
            }"""
        )
