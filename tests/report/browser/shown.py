"""What a browser shows of a report, and what a reader does there."""

import re

import numpy as np
import pytest

EXAMPLE = "#examples :is(.gallery > button, tbody > tr)"
"""A card, or a sample that has no picture."""

WINDOW = {"width": 1280, "height": 800}

_FIRST_STATE = """() => {
  history.replaceState(null, "", "#");
  dispatchEvent(new PopStateEvent("popstate"));
  for (const box of document.querySelectorAll("#surroundings input")) {
    box.checked = box.defaultChecked;
  }
  document.activeElement.blur();
  scrollTo(0, 0);
}"""
_IS_IN_VIEW = """node => {
  const {x, y, width, height} = node.getBoundingClientRect();
  return node.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}"""

both_sources = pytest.mark.parametrize("live", [False, True], ids=["file", "live"])


class Shown:
    """A Playwright page. Each action waits until the report has drawn its effect."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return getattr(self.page, name)

    def settle(self):
        self.wait_for_function("() => document.body.ariaBusy !== 'true'")
        return self

    def start_again(self):
        self.set_viewport_size(WINDOW)
        self.evaluate(_FIRST_STATE)
        return self.settle()

    def go_to(self, hash):
        self.evaluate(
            "hash => new Promise(done => { onhashchange = () => done(); location.hash = hash })",
            hash,
        )
        self.settle()

    def back(self):
        self.evaluate("() => new Promise(done => { onpopstate = () => done(); history.back() })")
        self.settle()

    def next_frames(self):
        self.evaluate(
            "async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame) }"
        )

    def click_at(self, x, y):
        self.mouse.click(x, y)

    def each(self, selector, function):
        """Call a JavaScript function with each element."""
        return self.evaluate(
            f"all => [...document.querySelectorAll(all)].map({function})", selector
        )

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
        return self.each(selector, "node => node.textContent")

    def table(self, selector):
        return self.each(f"{selector} tbody tr", "row => [...row.cells].map(td => td.textContent)")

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
        is_selector = isinstance(target, str)
        return self.each(target, _IS_IN_VIEW)[0] if is_selector else target.evaluate(_IS_IN_VIEW)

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


class ShownInFirefox(Shown):
    """The same through Marionette, for what takes a CSS selector and needs no locator."""

    address = None

    def open(self, address):
        if address != self.address or not self.page.get_url().startswith(address):
            self.page.navigate(address)
            self.address = address
        return self.settle().start_again()

    def evaluate(self, function, argument=None):
        script = f"""const [argument, done] = arguments;
          (async () => ({function})(argument))()
            .then(value => done([value]), error => done(`${{error}}`));"""
        answer = self.page.execute_async_script(script, [argument], sandbox=None)
        assert isinstance(answer, list), answer
        return answer[0]

    def wait_for_function(self, function):
        from marionette_driver import Wait, errors

        # A page that loads anew ends the script.
        wait = Wait(self.page, 30, 0.02, ignored_exceptions=errors.JavascriptException)
        wait.until(lambda page: page.execute_script(f"return ({function})()", sandbox=None))

    def set_viewport_size(self, size):
        """Firefox's window has a least width, so the page gets only a part of it."""
        self.page.set_window_rect(width=WINDOW["width"] + 100, height=WINDOW["height"] + 200)
        with self.page.using_context("chrome"):
            self.page.execute_script(
                """const [maxWidth, maxHeight] = arguments;
                Object.assign(gBrowser.selectedBrowser.style, {maxWidth, maxHeight});""",
                [f"{size['width']}px", f"{size['height']}px"],
            )
        self.wait_for_function(f"() => innerWidth === {size['width']}")

    def click(self, target):
        self.each(target, "(node, index) => index || node.scrollIntoView({block: 'center'})")
        self.page.find_element("css selector", target).click()
        self.settle()

    def click_at(self, x, y):
        pointer = self.page.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        pointer.pointer_move(round(x), round(y)).click().perform()

    def choose(self, control, value):
        self.click(f"{control} [value='{value}']")

    def press(self, *keys):
        from marionette_driver.keys import Keys

        for key in keys:
            code = getattr(Keys, re.sub("(?<=.)(?=[A-Z])", "_", key).upper(), key)
            self.page.actions.sequence("key", "keyboard").key_down(code).key_up(code).perform()
            self.settle()

    def fill(self, control, value):
        self.each(control, "node => { node.focus(); node.select() }")
        self.page.find_element("css selector", control).send_keys(str(value))
        self.settle()
