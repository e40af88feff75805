"""The local server: whom it answers, what it refuses, and how it starts and stops."""

import io
import json
import re
import signal
import socket
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from PIL import Image

import hitmiss as hm
from hitmiss.report.html import server
from hitmiss.report.views import Layout
from tests.report.pages import EXAMPLES, data_of, shapes
from tests.report.subjects import EVERY_KIND

FILES = ["detection", str(EXAMPLES / "truth.json"), str(EXAMPLES / "predictions.json")]


def get(link, question="", *, path=None, method="GET", **headers):
    address = urlsplit(link)
    connection = HTTPConnection(address.hostname, address.port, timeout=30)
    try:
        connection.request(method, path or address.path + question, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


@pytest.fixture(scope="module")
def link():
    with server.running(shapes()._view(), Layout()) as (link, _thread):
        yield link


def test_it_listens_on_this_machine_alone_with_a_new_token_each_time(link):
    with server.listen(None) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"
    with server.running(EVERY_KIND["one hit"]()._view(), Layout()) as (other, _thread):
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", other)
        assert get(other, path=urlsplit(link).path)[0] == 403
        assert get(other)[0] == 200


@pytest.mark.parametrize("path", ["/", "/step?model=0", "/picture?image=0", "/%C3%A9/", "/x/step"])
def test_a_request_without_the_token_is_refused(link, path):
    status, body = get(link, path=path)
    assert (status, b"link" in body, len(body) < 100) == (403, True, True)


def test_another_host_is_refused(link):
    for host in ("example.test", "127.0.0.1.example.test", "localhost.example.test:80", ""):
        assert get(link, Host=host)[0] == 400
    # A forwarded port has another number.
    assert get(link, Host="localhost:9")[0] == 200
    assert get(link, method="POST")[0] == 405


@pytest.mark.parametrize(
    "question",
    [
        *(
            f"picture?image={index}"
            for index in ("60", "-1", "1.0", "", "001.png", "../truth.json")
        ),
        *("picture?image=%D9%A1", "picture?image=" + "9" * 5000, "picture?image=0&side=99999"),
        *("picture?image=0&box=1,2", "picture?image=0&box=0,0,nan,9", "objects?model=0&image=60"),
        *("step", "step?model=1", "step?model=0&score=inf", "step?model=0&score=high"),
        *("curves?model=0&position=5", "cell?model=0&row=0&column=0&start=-1", "layer?layer=0"),
        *("list?list=9&start=0", "images?model=0&start=0&sort=size"),
    ],
    ids=lambda question: question[:40],
)
def test_a_bad_index_or_value_is_refused(link, question):
    status, body = get(link, question)
    assert (status, b" must " in body) == (400, True)


@pytest.mark.parametrize(
    "question", ["001.png", "picture/001.png", "picture?image=0&box=0,0,1e9,9"]
)
def test_nothing_is_served_by_its_name_or_beyond_its_edge(link, question):
    assert get(link, question)[0] == 404


def test_a_picture_is_the_image_at_full_size(link):
    served = Image.open(io.BytesIO(get(link, "picture?image=3")[1]))
    with Image.open(EXAMPLES / "images/004.png") as original:
        assert served.size == original.size
        assert served.getpixel((1, 1)) == pytest.approx(
            original.convert("RGB").getpixel((1, 1)), abs=6
        )


def with_layers(cards, picture_of):
    """Each source numbers the layers in the order in which it meets them."""
    return [
        [*card[:3], [(picture_of(layer), title) for layer, title in card[3]], *card[4:]]
        for card in cards
    ]


@pytest.mark.slow
@pytest.mark.parametrize("kind", EVERY_KIND)
def test_every_kind_of_result_gets_the_file_s_answers(kind, tmp_path):
    subject = EVERY_KIND[kind]()
    subject.to_html(tmp_path / "report.html")
    data = data_of(tmp_path / "report.html")
    model, stored = data["models"][0], data["stored"]["models"][0]
    with server.running(subject._view(), Layout()) as (link, _thread):

        def ask(question):
            status, body = get(link, question)
            assert status == 200, body
            return json.loads(body)

        for stop in {model["start"], len(model["stops"]) // 3}:
            score = model["stops"][stop]
            values = "model=0" + f"&score={score}" * (score is not None)
            assert ask(f"step?{values}") == stored["steps"][stop]
            assert bool(ask(f"curves?{values}")) == ("all" in stored["curves"])
            assert "cards" in ask(f"images?{values}&start=0")
            for cell, spans in list(stored["cells"].items())[:4]:
                batch = ask("cell?{}&row={}&column={}&start=0".format(values, *cell.split(",")))
                there = [
                    stored["cards"][card] for card, first, last in spans if first <= stop <= last
                ]
                asked = with_layers(batch["cards"], lambda layer: ask(f"layer?layer={layer}"))
                assert asked == with_layers(there, data["layers"].__getitem__)


def test_a_port_in_use_is_one_clear_error_before_anything_is_read(cli, link):
    port = urlsplit(link).port
    run = cli("detection", "absent.json", "absent.json", "--serve", "--port", port)
    assert (run.code, run.out) == (2, "")
    assert re.fullmatch(rf"error: .*{port}.*--port.*\n", run.err)
    with pytest.raises(hm.InputError, match=rf"{port}.* port"):
        shapes().serve(port=port)


@pytest.mark.parametrize(
    ("flags", "facts"),
    [
        (["--port", "8000"], "--port.*--serve"),
        (["--serve", "--port", "70000"], "--port.*70000"),
        (["--serve", "--scheduler", "local"], "--serve.*--scheduler"),
    ],
)
def test_flags_that_cannot_serve_are_refused(cli, flags, facts):
    run = cli(*FILES, *flags)
    assert (run.code, bool(re.search(facts, run.err))) == (2, True)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C is no signal there")
@pytest.mark.parametrize("is_command", [True, False])
def test_it_prints_its_link_and_ctrl_c_stops_it_cleanly(is_command):
    start = "import signal, sys, hitmiss.cli; signal.signal(2, signal.default_int_handler); "
    call = "hitmiss.evaluate_classification([0, 1], [1, 1]).serve(lang='zh')"
    if is_command:
        call = f"sys.exit(hitmiss.cli.main({[*FILES, '--serve', '--lang', 'zh']}))"
    with subprocess.Popen(
        [sys.executable, "-X", "utf8", "-c", start + call],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    ) as process:
        try:
            link = next(
                found[0] for line in process.stdout if (found := re.search(r"http\S+", line))
            )
            assert "精确率" in get(link, "step?model=0")[1].decode()
            page = get(link)[1].decode()
            assert '<html lang="zh-Hans">' in page
            assert "<h2>混淆矩阵</h2>" in page
        finally:
            process.send_signal(signal.SIGINT)
        rest = process.communicate(timeout=30)[0]
    assert "Traceback" not in rest
    assert process.returncode == (130 if is_command else 0)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(link).port))
