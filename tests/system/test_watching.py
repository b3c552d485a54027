"""What a running pipeline tells through its socket: weir top, weir tap and the API; and its log."""
import json
import os
import select
import socket
import stat
import subprocess

from harness import PATIENCE, T0, eventually, pipeline
from ui import Ui

LIVE = 'follow = true; time = "ts"; out_of_order = "10s";'


def ask(weir, path, **parameters):
    with socket.socket(socket.AF_UNIX) as connection:
        folder = os.open(weir.folder / "pipeline.state", os.O_PATH)
        try:
            connection.connect(f"/proc/self/fd/{folder}/control")
        finally:
            os.close(folder)
        connection.sendall(json.dumps({"path": path, **parameters}).encode() + b"\n")
        body = connection.makefile().read()
    return body if path == "/metrics" else json.loads(body)


def answers(weir):
    """The socket is there a moment before it takes connections."""
    try:
        return ask(weir, "/healthz")
    except (FileNotFoundError, ConnectionRefusedError):
        return False


def start(weir, conf, records, **options):
    """Waits until every record has been read."""
    weir.write("in.jsonl", records)
    run = weir.start(conf, **options)
    eventually(lambda: answers(weir), "the socket")
    eventually(lambda: ask(weir, "/api/pipeline")["stages"][0]["in"] == len(records), "the records")
    return run


def windows_of(weir, key):
    def look():
        state = ask(weir, "/api/keys", stage="w", key=key).get("state")
        return state and state["windows"]
    return eventually(look, "a window")


def test_a_key_tells_what_its_windows_wait_for(weir):
    window = ('w = { use = "window"; key = ["bus", "door"]; gap = "1m"; aggregate = { n = "count()"; };'
              'triggers = ({ use = "hybrid"; quiet = "1h"; }, { use = "count"; n = 9; }); };')
    start(weir, pipeline(window, LIVE), [{"bus": 7, "ts": T0 + after} for after in (0, 1000, 30_000)])
    eventually(lambda: ask(weir, "/api/keys", stage="w", key=["7", None])["held"] == 1, "one held record")
    assert ask(weir, "/api/keys", stage="w") == {"count": 1, "keys": [["7", None]]}
    [window] = windows_of(weir, [7, None])
    assert (window["start"], window["end"], window["records"]) == (
        "2024-05-01T08:00:00.000Z", "2024-05-01T08:01:01.000Z", 2)
    watermark, quiet, count = window["waiting_for"]
    assert watermark == "the watermark to reach 2024-05-01T08:01:01.000Z, which is 41.0 s ahead of it"
    assert quiet.startswith("hybrid: 3") and count == "the trigger count"
    assert ask(weir, "/api/keys", stage="w", key=["8", None])["state"] is None
    assert ask(weir, "/api/keys", stage="w")["count"] == 1


def test_sliding_windows_are_shown_whole(weir):
    window = 'w = { use = "window"; size = "3m"; slide = "1m"; aggregate = { n = "count()"; }; };'
    start(weir, pipeline(window, LIVE), [{"ts": T0 + 20_000}, {"ts": T0 + 65_000}])
    assert [(window["end"][11:16], window["records"]) for window in windows_of(weir, [])] == [
        ("08:01", 1), ("08:02", 2), ("08:03", 2), ("08:04", 1)]


def test_a_stalled_sink_is_the_bottleneck_and_records_wait_on_its_edge(weir):
    weir.write("in.jsonl", [{"n": n, "pad": "x" * 100} for n in range(60_000)])
    weir.start(pipeline('t = { use = "set"; fields = { m = "n"; }; };', output="-", sink="exactly_once = false;"),
               stdout=subprocess.PIPE)
    eventually(lambda: answers(weir), "the socket")
    eventually(lambda: (seen := ask(weir, "/api/pipeline"))["bottleneck"] == "out" and not seen["keeping_up"]
               and seen["edges"][1]["pressure"] > 0.9 and seen["edges"][0]["pending"] == 0, "the bottleneck")
    seen = ask(weir, "/api/pipeline")
    assert seen["edges"][1]["pending"] == seen["stages"][1]["out"] - seen["stages"][2]["in"] > 0
    assert f'weir_pending_records{{pipeline="pipeline",stage="out",from="t",port=""}} {seen["edges"][1]["pending"]}\n' \
        in ask(weir, "/metrics")
    lines = weir.command("top").stdout.splitlines()
    assert "behind its input" in lines[0] and lines[1] == "The bottleneck is out"
    assert lines[-1].startswith("out ") and lines[-1].endswith(" <-") and len(lines[-1]) <= 80


def test_a_stage_shows_its_rejected_records_and_hides_its_secrets(weir):
    weir.write("check.lua", 'return { options = { pin = { type = "text", secret = true }, site = { type = "text" },'
                            'home = { type = "text" }, api_token = { type = "text" }, more = { type = "value" } },'
                            'process = function(record) error("no " .. record.n, 0) end }')
    stage = ('c = { use = "./check.lua"; pin = "hush"; site = "https://me:hush@example.org/a?key=hush";'
             'home = "${HUSH}"; api_token = "hush"; more = (["Cookie", "hush"], ["a", "b"], "--token=hush",'
             '"--password", "hush", "Authorization: hush", "author == 1"); };')
    start(weir, pipeline(stage, "follow = true;"), [{"n": 1}], env={**os.environ, "HUSH": "hush"})
    seen = eventually(lambda: (seen := ask(weir, "/api/stage", stage="c"))["logs"] and seen, "the log")
    assert seen["options"] == {"use": "./check.lua", "pin": "(hidden)", "home": "${HUSH}", "api_token": "(hidden)",
                               "site": "https://(hidden)@example.org/a?(hidden)",
                               "more": ["(hidden)", ["a", "b"], "(hidden)", "--password", "(hidden)", "(hidden)",
                                        "author == 1"]}
    assert [(error["error"], error["where"], error["record"]) for error in seen["rejected"]] == [
        ("check.lua: no 1", "in.jsonl:1", {"n": 1})]
    assert seen["logs"][0]["message"] == "a record was set aside: check.lua: no 1"


def test_tap_prints_what_passes_from_now_on_until_the_run_stops(weir):
    route = 'r = { use = "route"; routes = { odd = "n % 2 == 1"; }; };'
    run = start(weir, pipeline(route, "follow = true;", 'from = "r.other";'), [{"n": -2}])
    eventually(lambda: ask(weir, "/api/pipeline")["stages"][2]["in"], "the first record")
    taps = [subprocess.Popen([weir.program, "tap", *words], cwd=weir.folder, stdout=subprocess.PIPE,
                             stderr=subprocess.PIPE) for words in (["r.odd"], ["pipeline.conf", "out"])]
    weir.started += taps
    assert [tap.stderr.readline() for tap in taps] == [b"tapping r\n", b"tapping out\n"]
    weir.append("in.jsonl", [{"n": n} for n in range(1000)])
    for tap, first in zip(taps, (1, 0)):
        assert [json.loads(tap.stdout.readline())["n"] for _ in range(500)] == list(range(first, 1000, 2))
    assert 'did you mean "out"' in weir.command("tap", "outt", exit=2).stderr
    assert 'no port "even"' in weir.command("tap", "r.even", "--state", "pipeline.state", exit=2).stderr
    assert stat.S_IMODE((weir.folder / "pipeline.state/control").stat().st_mode) == 0o600
    weir.stop(run)
    assert [tap.wait(PATIENCE) for tap in taps] == [0, 0]
    assert not (weir.folder / "pipeline.state/control").exists()
    assert "no pipeline" in weir.command("top", "pipeline.conf", exit=1).stderr


def test_a_busy_port_does_not_crowd_out_the_tap_on_another(weir):
    start(weir, pipeline(source="follow = true;"), [{}])
    after = ask(weir, "/api/tap", stage="input", port="errors")["next"]
    ask(weir, "/api/tap", stage="input")
    weir.append("in.jsonl", "{}\n" * 30_000 + "broken\n")
    eventually(lambda: ask(weir, "/api/tap", stage="input", port="errors")["next"], "the error")
    news = ask(weir, "/api/tap", stage="input", port="errors", after=after)
    assert (news["skipped"], [item["record"]["raw"] for item in news["items"]]) == (0, ["broken"])
    news = ask(weir, "/api/tap", stage="input", after=0)
    assert news["skipped"] + len(news["items"]) == 30_000


def test_a_health_check_does_not_queue_behind_slow_answers(weir):
    weir.write("s.lua", "return function(record, ctx) ctx.state.n = 1 print('stuck') while true do end end")
    weir.write("in.jsonl", [{"k": 1}])
    stuck = 's = { use = "./s.lua"; key = "k"; timeout = "1h"; };'
    ui = Ui(weir, pipeline(stuck, "follow = true;"))
    eventually(lambda: "stuck" in weir.text("stderr"), "the script")
    slow = [ui.connect() for _ in range(20)]
    for connection in slow:
        connection.request("GET", "/api/keys?stage=s")
    assert ui.json("/healthz") == {"status": "ok"}
    assert len(select.select([connection.sock for connection in slow], [], [], 0)[0]) < len(slow) / 2
    for connection in slow:
        connection.close()


def test_a_second_run_leaves_the_first_its_socket_however_long_the_path(weir):
    state = "s" * 200
    weir.write("in.jsonl", [{"n": 1}])
    weir.start(pipeline(source="follow = true;"), "--state", state)
    eventually(weir.records, "the record")
    weir.run(None, "--state", state, exit=1)
    assert weir.command("top").stdout.startswith("pipeline: running, and keeping up")


def test_top_finds_a_run_whose_file_has_a_mistake(weir):
    run = start(weir, pipeline(source="follow = true;"), [{"n": 1}])
    weir.append("pipeline.conf", "half an edit")
    assert weir.command("top", "pipeline.conf").stdout.startswith("pipeline: ")
    weir.stop(run)
    message = weir.command("top", "pipeline.conf", exit=2).stderr
    assert message.startswith("pipeline.conf:4:") and "--state DIR" in message


def test_a_flood_of_one_error_is_summed_up(weir):
    weir.write("in.jsonl", "".join(f'{{"ts":"time {n}"}}\n' for n in range(3000)) + '{"a":1}\n')
    run = weir.start(pipeline(source=LIVE), "--log-format", "json", "--log-level", "warning")
    eventually(lambda: len(weir.rejected()) == 3001, "the records")
    weir.stop(run)
    entries = [entry for entry in weir.records("stderr") if entry["stage"] == "input"]
    sums = [int(entry["message"].split()[-3]) for entry in entries if entry["message"].endswith("like it)")]
    assert len(entries) < 12 and sum(sums) + len(entries) - len(sums) == 3001
    assert any("is missing" in entry["message"] for entry in entries)
    assert {entry["level"] for entry in weir.records("stderr")} == {"warning"}


def test_a_flood_whose_words_differ_is_summed_up_and_forges_no_line(weir):
    weir.write("s.lua", "return function(record) error(record.word .. '\\nweir: forged', 0) end")
    words = [{"word": "x" * n} for n in range(1, 301)]
    run = start(weir, pipeline('s = { use = "./s.lua"; };', "follow = true;"), words)
    weir.stop(run)
    log = weir.text("stderr")
    assert log.count("a record was set aside") < 60 and "like it)" in log
    assert "\n    weir: forged" in log and "\nweir: forged" not in log


def test_check_draws_the_graph(weir):
    window = 'w = { use = "window"; size = "1s"; aggregate = { n = "count()"; }; };'
    weir.write("pipeline.conf", r'name = "a \"b\"";' + pipeline(window, sink='from = ["w", "w.late"];'))
    lines = [line.strip() for line in weir.command("check", "pipeline.conf", "--dot").stdout.splitlines()]
    assert lines[0] == r'digraph "a \"b\"" {'
    assert [line for line in lines if "->" in line] == [
        '"input" -> "w";', '"w" -> "out";', '"w" -> "out" [label="late"];']
