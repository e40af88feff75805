"""What a browser shows of a report, and what a reader does there."""

import numpy as np
import pytest

EXAMPLE = "#examples :is(.gallery > button, tbody > tr)"
"""A card, or a sample that has no picture."""

both_sources = pytest.mark.parametrize("live", [False, True], ids=["file", "live"])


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

    def row_names(self):
        return self.locator("#matrix tbody th").evaluate_all("all => all.map(one => one.title)")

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

    def open_list(self, key):
        holder = f"[data-examples={key}]"
        self.locator(holder).first.evaluate("details => { details.open = true }")
        self.locator(f"{holder} .cards > *").first.wait_for()
        return holder

    def show_all(self, holder):
        while self.is_visible(f"{holder} .more"):
            shown = self.locator(f"{holder} .cards button").count()
            self.click(f"{holder} .more")
            self.locator(f"{holder} .cards button").nth(shown).wait_for()

    def close_image(self):
        self.press("Escape")
        self.wait_for_selector("#viewer", state="hidden")
        self.settle()
