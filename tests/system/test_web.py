"""The server behind --ui: what it serves, and to whom. tests/interop/page has the page in a browser."""
import contextlib
import json
import re
import socket
from pathlib import Path

import pytest

from harness import ROOT, T0, eventually
from ui import Ui

CONF = ('checkpoint = "100ms";\n'
        'sources = { numbers = { use = "generate"; rate = 10; }; };\n'
        'sinks = { out = { use = "file"; path = "out.jsonl"; }; };\n')
TOKEN = "open+sesame/0123456789=="
BEARER = {"Authorization": f"Bearer {TOKEN}"}
PRIVATE = ["/api/pipelines", "/api/pipeline", "/metrics"]


@pytest.fixture
def ui(weir):
    started = Ui(weir, CONF).ready()
    yield started
    weir.stop(started.process)


def statuses(ui, headers, paths=("/", "/api/pipelines", "/metrics")):
    return {ui.request(path, headers).status for path in paths}


def test_every_file_of_the_page_is_served_as_it_is(ui):
    types = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
    for file in (ROOT / "core/web/page").iterdir():
        response = ui.request("/" if file.name == "index.html" else f"/{file.name}")
        assert response.text == file.read_text("utf-8"), file.name
        assert response.headers.get_content_type() == types[file.suffix]
    assert statuses(ui, {}, ["/pipeline.conf", "/../pipeline.conf", "/%2e%2e/main.js", "/main.js/", "*"]) == {404}


def test_every_response_forbids_foreign_content_sniffing_and_frames(ui):
    for path, headers in ("/", {}), ("/api/pipelines", {}), ("/nothing", {}), ("/", {"Host": "other.example"}):
        response = ui.request(path, headers)
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert response.headers["X-Content-Type-Options"] == "nosniff"
        assert response.headers["Cache-Control"] == "no-store"
        assert "Access-Control-Allow-Origin" not in response.headers


def test_only_get_and_head_are_taken(ui):
    head = ui.request("/", method="HEAD")
    assert (head.status, head.text) == (200, "")
    assert int(head.headers["Content-Length"]) == len(ui.request("/").text.encode())
    for method in "POST", "PUT", "DELETE", "OPTIONS":
        response = ui.request("/api/pipelines", method=method)
        assert (response.status, response.headers["Allow"]) == (405, "GET, HEAD")
    assert ui.request("/api/pipelines", {"Content-Length": "5"}).status == 413


def test_parameters_are_decoded_and_a_connection_lasts(ui):
    with contextlib.closing(ui.connect()) as connection:
        for _ in range(2):
            connection.request("GET", "/api/stage?stage=%6Eumbers")
            response = connection.getresponse()
            assert json.load(response)["name"] == "numbers" and not response.will_close


def test_only_local_names_are_answered_at_any_port(ui):
    for host in "localhost", "LocalHost:9", "127.0.0.1:9", "127.8.9.1", "[::1]:9":
        assert statuses(ui, {"Host": host}) == {200}, host
    for host in (f"other.example:{ui.port}", "localhost.other.example", "127.0.0.1.other.example", "192.0.2.1",
                 "[2001:db8::1]", "[::1", ":80", "x" * 300):
        assert statuses(ui, {"Host": host}) == {403}, host
    assert "localhost" in json.loads(ui.request("/", {"Host": "other.example"}).text)["error"]


def test_only_its_own_page_is_answered(ui):
    assert statuses(ui, {"Origin": ui.url.rstrip("/")}) == {200}
    assert statuses(ui, {"Origin": "http://localhost:9", "Host": "localhost:9"}) == {200}
    assert statuses(ui, {"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}) == {200}
    for origin in "http://other.example", "null", "http://127.0.0.1:9", f"{ui.url[:-1]}.other.example":
        assert statuses(ui, {"Origin": origin}) == {403}, origin
        assert statuses(ui, {"Origin": origin, "Sec-Fetch-Site": "same-site"}) == {403}, origin


def test_a_token_guards_all_but_the_page_and_health(weir):
    ui = Ui(weir, CONF, token=TOKEN).ready()
    assert statuses(ui, {}, ["/", "/main.js", "/healthz"]) == {200}
    assert statuses(ui, BEARER, PRIVATE) == {200}
    assert statuses(ui, {"Authorization": f"bearer {TOKEN}", "Host": "weir.example"}, PRIVATE) == {200}
    assert statuses(ui, {**BEARER, "Origin": "http://other.example"}, PRIVATE) == {403}
    assert statuses(ui, {}, [*PRIVATE, f"/metrics?token={TOKEN}", "/healthz/../metrics", "/nothing"]) == {401}
    for wrong in TOKEN, f"Basic {TOKEN}", *(f"Bearer {text}" for text in ("", TOKEN[:-1], f"{TOKEN}=", TOKEN.upper())):
        assert statuses(ui, {"Authorization": wrong}, PRIVATE) == {401}, wrong
    assert ui.request("/metrics").headers["WWW-Authenticate"] == "Bearer"
    weir.stop(ui.process)
    assert TOKEN not in weir.text("stderr")


def test_it_listens_on_loopback_unless_told_and_given_a_token(weir):
    weir.stop(Ui(weir, CONF).ready().process)
    assert "http://127.0.0.1:" in weir.text("stderr")
    ui = Ui(weir, CONF, address="0.0.0.0:0", token=TOKEN)
    assert (ui.request("/metrics").status, ui.request("/metrics", BEARER).status) == (401, 200)


@pytest.mark.parametrize("address, token, message", [
    ("0.0.0.0:0", "", "needs a token: set WEIR_UI_TOKEN"),
    ("0", "two words", "WEIR_UI_TOKEN must be printable ASCII"),
    ("65536", "", '"65536" is no address'),
    ("localhost:", "", "is no address"),
    ("::1:80", "", "[IPV6]:PORT"),
])
def test_nothing_runs_with_a_bad_address_or_token(weir, address, token, message):
    assert message in weir.run(CONF, "--ui", address, env={"WEIR_UI_TOKEN": token}, exit=2).stderr
    assert not (weir.folder / "out.jsonl").exists()


def test_a_port_in_use_is_named(weir):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        stderr = weir.run(CONF, "--ui", port, exit=2).stderr
    assert f"cannot listen on 127.0.0.1:{port}: Address already in use" in stderr


def test_silent_connections_are_limited_and_do_not_hold_up_the_end(weir):
    ui = Ui(weir, CONF)
    eventually(weir.records)
    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(socket.create_connection(("127.0.0.1", ui.port))) for _ in range(65)]
        assert silent[64].recv(1) == b""
        silent[0].sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        assert re.match(rb"HTTP/1\.[01] 200", silent[0].recv(100))
        weir.stop(ui.process)


def test_every_stage_has_a_watermark_and_an_ended_source_holds_none_back(weir):
    weir.write("in.jsonl", [{"ts": T0}])
    ui = Ui(weir, """sources = { live = { use = "file"; path = "in.jsonl"; follow = true; time = "ts"; };
                                 once = { use = "generate"; count = 0; }; };
                     transforms = { minutes = { use = "window"; from = ["once", "live"]; size = "1m";
                                                aggregate = { n = "count()"; }; }; };
                     sinks = { out = { use = "file"; from = "minutes"; path = "out.jsonl"; }; };""")
    active = ("2024-05-01T07:59:54.999Z", False)
    eventually(lambda: {stage["name"]: (stage["watermark"], stage["idle"])
                        for stage in ui.json("/api/pipeline")["stages"]}
               == {"live": active, "once": (None, True), "minutes": active, "out": active})


def test_the_library_is_loaded_only_for_the_page(weir):
    def has_library(process):
        return "libmicrohttpd" in Path(f"/proc/{process.pid}/maps").read_text()

    plain = weir.start(CONF)
    eventually(weir.records)
    assert not has_library(plain)
    weir.stop(plain)
    assert has_library(Ui(weir, CONF).process)
