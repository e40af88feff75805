"""The page on a local server.

It listens on 127.0.0.1 alone. Every address starts with a random token, the Host header must name
this machine, and an image is asked for by its index, so no request can name a file.
"""

import math
import secrets
import socket
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Any, TextIO

import msgspec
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
from hitmiss.report.html.image_list import ORDERS, OUTCOMES, ImageQuery
from hitmiss.report.html.live import LiveAnswers
from hitmiss.report.html.pictures import ImageUnavailable, without_pillow_warnings
from hitmiss.report.views import Layout, ReportView

_HOST = "127.0.0.1"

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
    """Print the link, and answer until Ctrl-C."""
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
    """Run the server in the block, and give its link.

    It has a thread of its own, since that of a notebook already has an event loop.
    """
    with listen(port) as listener, without_pillow_warnings():
        # Or an answer's body waits 40 ms for the receipt of its header.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token = secrets.token_urlsafe(24)
        application = _application(_Router(LiveAnswers(report, layout)), token)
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
            yield f"http://{_HOST}:{listener.getsockname()[1]}/{token}/", thread
        finally:
            server.should_exit = True
            thread.join()


def listen(port: int | None) -> socket.socket:
    """Open a socket on this port, or on any free one."""
    if port is not None and (type(port) is not int or not 0 <= port <= 65535):
        raise InputError(
            "{option} cannot be {port!r}. Give a number up to 65535.",
            option=option_name("port"),
            port=port,
        )
    try:
        return socket.create_server((_HOST, port or 0))
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise InputError(
            "The port {port} cannot be used ({cause}). Give another with {option}, or leave that "
            "out to get a free one.",
            port=port,
            cause=cause,
            option=option_name("port"),
        ) from None


def _application(router: "_Router", token: str) -> Starlette:
    # The language, and the spelling of options, are those of whoever started the server.
    context = copy_context()

    def respond(request: Request) -> Response:
        given, _slash, question = request.path_params["path"].partition("/")
        if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
            raise HTTPException(403, _("Open the whole link that hitmiss printed."))
        if not _slash:
            return Response(None, 307, {"Location": f"/{token}/"})
        try:
            content, kind = router.answer(question, _Query(request.query_params))
        except InputError as error:
            raise HTTPException(400, str(error)) from None
        return Response(content, headers=_HEADERS, media_type=kind)

    def endpoint(request: Request) -> Response:
        return context.copy().run(respond, request)

    hosts = Middleware(
        TrustedHostMiddleware, allowed_hosts=[_HOST, "localhost"], www_redirect=False
    )
    return Starlette(routes=[Route("/{path:path}", endpoint)], middleware=[hosts])


class _Query:
    """A request's values. Each is checked as it is read."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self.given = given

    def index(self, name: str, length: int = 1 << 40) -> int:
        text = self.given.get(name, "")
        if not (text.isascii() and text.isdecimal() and len(text) < 16 and int(text) < length):
            raise InputError(
                "{name} must be a whole number below {limit}.", name=name, limit=length
            )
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
        raise InputError("{name} must hold finite numbers: {count}.", name=name, count=count)

    def choice(self, name: str, choices: Collection[str]) -> str | None:
        if (text := self.given.get(name)) is not None and text not in choices:
            raise InputError(
                "{name} must be one of: {choices}.", name=name, choices=", ".join(choices)
            )
        return text


class _Router:
    """Checks each request, and passes it to `LiveAnswers`."""

    def __init__(self, answers: LiveAnswers) -> None:
        self._answers, self._page = answers, answers.page
        # A result keeps what it has worked out, which two threads must not do at once.
        self._lock = threading.Lock()

    def answer(self, question: str, values: _Query) -> tuple[bytes, str]:
        """The content and its type."""
        if not question:
            return self._answers.html.encode(), "text/html"
        if question == "alive":
            return b"", "text/plain"
        if question == "picture":
            return self._picture(values)
        with self._lock:
            return msgspec.json.encode(self._data(question, values)), "application/json"

    def _data(self, question: str, values: _Query) -> Any:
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
                image = values.index("image", answers.frames)
                return answers.objects(*self._model_and_score(values), image)
            case "layer":
                return answers.layer(values.index("layer", len(answers.layers)))
        raise HTTPException(404)

    def _model_and_score(self, values: _Query) -> tuple[int, float | None]:
        """Read the model and the score. One without a slider has only the threshold in use."""
        model, score = values.index("model", len(self._page.models)), values.numbers("score", 1)
        return model, score[0] if score and self._page.models[model].has_slider else None

    def _classes(self, values: _Query) -> int:
        return len(self._page.models[values.index("model", len(self._page.models))].matrix.labels)

    def _picture(self, values: _Query) -> tuple[bytes, str]:
        image, box = values.index("image", self._answers.frames), values.numbers("box", 4)
        side = values.index_or_none("side", _LARGEST_SIDE + 1) or _LARGEST_SIDE
        with suppress(ImageUnavailable):
            if picture := self._answers.picture(image, box, side):
                return picture
        raise HTTPException(404)
