"""The page on a local server, which answers from the live result."""

import itertools
import math
import secrets
import socket
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import lru_cache
from typing import Any, TextIO

import msgspec
import numpy as np
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hitmiss.base.errors import InputError
from hitmiss.base.language import _, option_name
from hitmiss.base.text import count
from hitmiss.report.html.cards import Cards, in_order
from hitmiss.report.html.gallery import ORDERS, OUTCOMES, Gallery, ImageList, ImageQuery
from hitmiss.report.html.model import MOST_POINTS, ClassCurves
from hitmiss.report.html.page import Page
from hitmiss.report.html.pictures import Absent, Layers, full_copy, quietly, small_copy
from hitmiss.report.views import Box, Cell, Example, Layout, ReportView

BATCH = 20

_OBJECTS = 50_000
_OUTLINE_POINTS = 500_000
_LAYER_SIDE = 2048


class LiveAnswers:
    """A model, a list, an image and a layer are each a position, which the caller has checked."""

    def __init__(self, report: ReportView, layout: Layout) -> None:
        self.page, self.layers, self._images = Page(report, layout), Layers(), report.images
        self.html = self.page.html(self.page.data(None), None)
        self._image_list = None if report.images is None else ImageList(report.images)
        self._curves = lru_cache(4 * len(report.models))(self._curves_of)
        # What the first example would otherwise wait for.
        for model in self.page.models:
            if examples := model.view.examples:
                examples.describe(examples.members(None, 1).keys[:1])

    def step(self, model: int, score: float | None) -> dict[str, Any]:
        chosen = self.page.models[model]
        return chosen.describe_step(chosen.step(score))

    def curves(self, model: int, score: float | None, position: int | None) -> Any:
        curves = self._curves(model, position)
        return curves and curves.describe([self.page.models[model].step(score).counts])

    def cell(self, model: int, score: float | None, cell: Cell, start: int) -> dict[str, Any]:
        chosen, end = self.page.models[model], start + BATCH
        if (examples := chosen.view.examples) is None:
            return self._batch([], False)
        members = examples.members(score, end + 1)
        members = members.take(chosen.matrix.counted_by(cell, members.rows, members.columns))
        keys = in_order(members).keys
        return self._batch(examples.describe(keys[start:end]), len(keys) > end)

    def listed(self, number: int, start: int) -> dict[str, Any]:
        listed, end = self.page.lists[number][0], start + BATCH
        batch = self._batch(listed.examples(slice(start, end)), listed.total > end)
        return batch | {"total": listed.total}

    def images(
        self, model: int, score: float | None, query: ImageQuery, start: int
    ) -> dict[str, Any]:
        chosen, part = self.page.models[model], slice(start, start + BATCH)
        if (examples := chosen.view.examples) is None or self._image_list is None:
            return self._batch([], False)
        matrix = chosen.in_use.counts.matrix
        listed = self._image_list.select(matrix, examples.members(score, None), query)
        keys = {image: listed.key_on(image) for image in listed.images[part].tolist()}
        found = np.array([key for key in keys.values() if key is not None], np.int64)
        described = iter(examples.describe(found))
        shown = [Example(image) if key is None else next(described) for image, key in keys.items()]
        return self._batch(shown, len(listed.images) > part.stop) | {
            "counts": [list(map(count, row)) for row in listed.counts[part].tolist()],
            "total": len(listed.images),
        }

    def objects(self, model: int, score: float | None, image: int) -> dict[str, Any]:
        chosen, cards, images = self.page.models[model], self._cards(), np.array([image])
        examples, described = chosen.view.examples, None
        if examples and (objects := examples.objects(images, images[:0], _OBJECTS)) is not None:
            described = cards.describe_objects(
                objects, images, chosen.step(score).counts.thresholds
            )
        return {
            "objects": described,
            "outlines": cards.outlines.describe(_OUTLINE_POINTS, thin=False),
        }

    def layer(self, number: int) -> dict[str, Any]:
        return self.layers.describe(number, _LAYER_SIDE)

    def picture(self, image: int, box: Box | None, side: int) -> tuple[bytes, str] | None:
        """The file and its type: of the whole image at full size, or of a part at `side` pixels."""
        assert self._images is not None
        gallery = Gallery(self._images)
        frame = gallery.frame(image)
        is_inside = box is None or all(
            0 <= box[axis] < box[axis + 2] <= frame.size[axis] for axis in (0, 1)
        )
        if gallery.pictures is None or not is_inside:
            return None
        picture = gallery.pictures.open(frame.image.file, frame.size)
        if box is None:
            return full_copy(picture), "image/jpeg"
        return small_copy(picture, box, frame.size, side, quality=85), "image/webp"

    def _curves_of(self, model: int, position: int | None) -> ClassCurves | None:
        curves = self.page.models[model].curves
        return curves.of(position, MOST_POINTS) if curves and position in curves else None

    def _cards(self) -> Cards:
        return Cards(self._images, self.page.short_names, self.layers)

    def _batch(self, examples: Sequence[Example], has_more: bool) -> dict[str, Any]:
        cards = self._cards()
        described = cards.describe(examples, itertools.count())
        if cards.gallery:
            cards.gallery.link_pictures()
        return {
            "cards": described,
            "frames": cards.gallery.describe() if cards.gallery else {},
            "outlines": cards.outlines.describe(_OUTLINE_POINTS, thin=False),
            "hasMore": has_more,
        }


# The page on a local server.
# It listens on 127.0.0.1 alone. Every address starts with a random token, the Host header must name
# this machine, and an image is asked for by its index, so no request can name a file.

HOST = "127.0.0.1"

_HEADERS = {
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
    # The token is new in each run, so nothing goes stale.
    "Cache-Control": "private, max-age=3600",
}
_LARGEST_SIDE = 2048


def serve(report: ReportView, layout: Layout, port: int | None, stream: TextIO) -> None:
    """Prints the link, and answers until Ctrl-C."""
    with suppress(KeyboardInterrupt), running(report, layout, port) as (link, thread):
        message = _("Open this link, and press Ctrl-C here to stop: {link}", link=link)
        print(message, file=stream, flush=True)
        # On Windows, only a wait that ends lets Ctrl-C through.
        while thread.is_alive():
            thread.join(0.25)


@contextmanager
def running(
    report: ReportView, layout: Layout, port: int | None = None
) -> Iterator[tuple[str, threading.Thread]]:
    """Gives the link. The server has a thread of its own, since a notebook's has an event loop."""
    with listen(port) as listener, quietly():
        # Or an answer's body waits 40 ms for the receipt of its header.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token = secrets.token_urlsafe(24)
        application = _application(_Questions(LiveAnswers(report, layout)), token)
        config = uvicorn.Config(
            application,
            log_config=None,
            log_level="error",
            access_log=False,
            lifespan="off",
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://{HOST}:{listener.getsockname()[1]}/{token}/", thread
        finally:
            server.should_exit = True
            thread.join()


def listen(port: int | None) -> socket.socket:
    """On any free port, unless one is given."""
    if port is not None and (type(port) is not int or not 0 <= port <= 65535):
        raise InputError(f"{option_name('port')} cannot be {port!r}. Give a number up to 65535.")
    try:
        return socket.create_server((HOST, port or 0))
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise InputError(
            f"The port {port} cannot be used ({cause}). Give another with {option_name('port')}, "
            "or leave that out to get a free one."
        ) from None


def _application(questions: "_Questions", token: str) -> Starlette:
    # The language, and the spelling of options, are those of whoever started the server.
    context = copy_context()

    def respond(request: Request) -> Response:
        given, _slash, question = request.path_params["path"].partition("/")
        if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
            raise HTTPException(403, "Open the whole link that hitmiss printed.")
        if not _slash:
            return Response(None, 307, {"Location": f"/{token}/"})
        content, kind = context.copy().run(
            questions.answer, question, _Values(request.query_params)
        )
        return Response(content, headers=_HEADERS, media_type=kind)

    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"], www_redirect=False)
    return Starlette(routes=[Route("/{path:path}", respond)], middleware=[hosts])


class _Values:
    """A request's values. Each is checked as it is read."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self.given = given

    def index(self, name: str, length: int = 1 << 40) -> int:
        text = self.given.get(name, "")
        if not (text.isascii() and text.isdecimal() and len(text) < 16 and int(text) < length):
            raise HTTPException(400, f"{name} must be a whole number below {length}.")
        return int(text)

    def index_or_none(self, name: str, length: int) -> int | None:
        return self.index(name, length) if name in self.given else None

    def numbers(self, name: str, count: int) -> tuple[float, ...] | None:
        if name not in self.given:
            return None
        with suppress(ValueError):
            numbers = tuple(map(float, self.given[name].split(",")))
            if len(numbers) == count and all(map(math.isfinite, numbers)):
                return numbers
        raise HTTPException(400, f"{name} must hold finite numbers: {count}.")

    def choice(self, name: str, choices: Collection[str]) -> str | None:
        if (text := self.given.get(name)) is not None and text not in choices:
            raise HTTPException(400, f"{name} must be one of: {', '.join(choices)}.")
        return text


class _Questions:
    def __init__(self, answers: LiveAnswers) -> None:
        self._answers, self._page = answers, answers.page
        self._images = 0 if self._page.report.images is None else len(self._page.report.images)
        # A result keeps what it has worked out, which two threads must not do at once.
        self._lock = threading.Lock()

    def answer(self, question: str, values: _Values) -> tuple[bytes, str]:
        """The content and its type."""
        if not question:
            return self._answers.html.encode(), "text/html"
        if question == "picture":
            return self._picture(values)
        try:
            with self._lock:
                return msgspec.json.encode(self._data(question, values)), "application/json"
        except InputError as error:
            raise HTTPException(400, str(error)) from None

    def _data(self, question: str, values: _Values) -> Any:
        answers = self._answers
        match question:
            case "step":
                return answers.step(*self._model_and_score(values))
            case "curves":
                position = values.index_or_none("position", self._classes(values))
                return answers.curves(*self._model_and_score(values), position)
            case "cell":
                cell = values.index("row"), values.index("column")
                return answers.cell(*self._model_and_score(values), cell, values.index("start"))
            case "list":
                number = values.index("list", len(self._page.lists))
                return answers.listed(number, values.index("start"))
            case "images":
                query = ImageQuery(
                    values.given.get("search", ""),
                    values.index_or_none("label", self._classes(values)),
                    values.choice("outcome", OUTCOMES),
                    values.choice("sort", (*ORDERS, *OUTCOMES)) or ORDERS[0],
                )
                return answers.images(*self._model_and_score(values), query, values.index("start"))
            case "objects":
                image = values.index("image", self._images)
                return answers.objects(*self._model_and_score(values), image)
            case "layer":
                return answers.layer(values.index("layer", len(answers.layers)))
        raise HTTPException(404)

    def _model_and_score(self, values: _Values) -> tuple[int, float | None]:
        """A model without a slider has only the threshold in use."""
        model, score = values.index("model", len(self._page.models)), values.numbers("score", 1)
        has_slider = len(self._page.models[model].stops.scores) > 1
        return model, score[0] if score and has_slider else None

    def _classes(self, values: _Values) -> int:
        return len(self._page.models[values.index("model", len(self._page.models))].matrix.labels)

    def _picture(self, values: _Values) -> tuple[bytes, str]:
        image, box = values.index("image", self._images), values.numbers("box", 4)
        side = values.index_or_none("side", _LARGEST_SIDE + 1) or _LARGEST_SIDE
        with suppress(Absent):
            if picture := self._answers.picture(image, box, side):
                return picture
        raise HTTPException(404)
