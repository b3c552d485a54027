"""The page in real Chromium, and /metrics under promtool. Every test also fails on an error in the
browser's console and on a request to another origin."""
import itertools
import re
import subprocess

import pytest

from chromium import chromium, playwright
from harness import PATIENCE, T0, eventually
from ui import Ui
from watched import serving, start_stops

expect = playwright.expect
expect.set_options(timeout=PATIENCE * 1000)

LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
TOKEN = "open+sesame/0123456789=="
HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=2</script>'

BUSES = """
checkpoint = "100ms";
sources = { doors = { use = "file"; path = "in.jsonl"; follow = true; time = "ts"; out_of_order = "1s"; }; };
transforms = {
  stops = { use = "window"; key = "bus"; gap = "1m"; triggers = ( { use = "geo_change"; } );
            aggregate = { n = "count()"; }; };
};
sinks = { report = { use = "file"; path = "out.jsonl"; }; };
"""

# Two sources, ports, a merge, two edges between one pair of stages, and an edge that skips ranks.
TANGLE = """
sources = { east = { use = "generate"; rate = 40; }; west = { use = "generate"; rate = 20; }; };
transforms = {
  sort = { use = "route"; from = "east"; routes = { odd = "n % 2 == 1"; tenth = "n % 10 == 0"; }; };
  odds = { use = "set"; from = "sort.odd"; fields = { half = "n / 2"; }; };
  evens = { use = "filter"; from = ["sort.tenth", "sort.other"]; where = "n > 0"; };
  merged_under_a_name_that_is_far_too_long = { use = "filter"; from = ["odds", "evens", "west"]; where = "n > 0"; };
};
sinks = {
  all = { use = "file"; from = ["merged_under_a_name_that_is_far_too_long", "sort.tenth"]; path = "all.jsonl"; };
  raw = { use = "file"; from = "east"; path = "raw.jsonl"; };
};
"""


def door(bus, second, lat=52.52, **more):
    return {"bus": bus, "ts": T0 + 1000 * second, "lat": lat, "lon": 13.405, **more}


def start_buses(weir, records=(), **options):
    weir.write("in.jsonl", list(records))
    return Ui(weir, BUSES, **options)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser, weir):
    """Errors that match its `tolerated` pattern are let pass."""
    with browser.new_context(viewport=LAPTOP) as context:
        page, errors = context.new_page(), []
        page.urls, page.tolerated = [], "^$"
        page.on("console", lambda message: message.type in ("error", "warning") and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: page.urls.append(request.url))
        yield page
    assert [error for error in errors if not re.search(page.tolerated, error)] == []
    assert len({url.split("/")[2] for url in page.urls}) == 1


def node(page, name):
    return page.locator(f'.node[title="{name}"]')


def card(page, question):
    return page.locator(".card", has_text=question)


def open_tab(page, name):
    page.locator(".tabs a", has_text=name).click()
    expect(page.locator(".tabs [aria-current]")).to_contain_text(name)
    return page.locator(".tab")


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")


def overlap(a, b):
    return all(a[at] < b[at] + b[size] and b[at] < a[at] + a[size] for at, size in (("x", "width"), ("y", "height")))


@pytest.mark.parametrize("size, axis", [(LAPTOP, "x"), (PHONE, "y")], ids=["laptop", "phone"])
def test_the_graph_runs_one_way_and_nothing_in_it_overlaps(weir, page, size, axis):
    ui = Ui(weir, TANGLE)
    page.set_viewport_size(size)
    page.goto(ui.url)
    expect(page.locator(".node")).to_have_count(8)
    expect(page.locator(".edge")).to_have_count(10)
    expect(page.get_by_label("sort.odd to odds")).to_contain_text(re.compile(r"odd[1-9][\d.]*/s\d+ pending"))
    expect(card(page, "Is it keeping up?").locator(".answer")).to_have_text("Yes")
    boxes = [box.bounding_box() for box in page.locator(".node, .edge").all()]
    assert not any(overlap(a, b) for a, b in itertools.combinations(boxes, 2))
    for edge in ui.json("/api/pipeline")["edges"]:
        assert node(page, edge["from"]).bounding_box()[axis] < node(page, edge["to"]).bounding_box()[axis]
    assert not scrolls_sideways(page)


def test_a_stage_opens_by_keyboard_and_shows_its_details(weir, page):
    page.goto(start_buses(weir, [door("a", 0), door("a", 5)]).url)
    expect(page.locator("#stage h2")).to_have_text("stops")
    for _ in range(10):
        page.keyboard.press("Tab")
        if page.locator(".node:focus").count():
            break
    page.keyboard.press("Enter")
    expect(page.locator("#stage h2")).to_have_text("doors")
    expect(page.locator(".facts")).to_contain_text(re.compile("Out2.*Watermark, UTC2024-05-01 08:00:03"))
    expect(page.locator(".chart .line").first).to_have_attribute("d", re.compile(r"L.*L"))
    expect(node(page, "doors")).to_be_focused()
    expect(card(page, "Last checkpoint").locator(".answer")).to_have_text(re.compile(r"[\d.]+ [µm]?s"))
    expect(open_tab(page, "Options")).to_contain_text('out_of_order"1s"')


def test_a_window_tells_what_it_waits_for_and_the_plot_where_it_fired(weir, page):
    page.goto(start_buses(weir).url)
    expect(page.locator(".tab")).to_contain_text("No key has any state now")
    weir.append("in.jsonl", [door("a", 0), door(9007199254740993, 1), door("a", 2, 52.53), door("a", 3, 52.53),
                             door("b & c", 4), door("clock", 10)])
    expect(card(page, "What do windows wait for?")).to_contain_text(re.compile("08:00:08.*held by doors"))
    page.locator(".picker a", has_text="9007199254740993").click()
    expect(page.locator(".key")).to_contain_text(re.compile("9007199254740993.*08:00:01 to .*08:01:01.*1 record"))
    expect(page.locator(".waits")).to_contain_text("watermark")
    page.get_by_label("Value of bus").fill("b & c")
    page.keyboard.press("Enter")
    expect(page.locator(".key")).to_contain_text(re.compile("b & c.*08:00:04 to .*08:01:04"))
    page.get_by_label("Value of bus").fill("nobody")
    page.keyboard.press("Enter")
    expect(page.locator(".key")).to_contain_text("Nothing is open for this key")
    expect(page.locator('.map .fired[d^="M"]')).to_have_count(1)


def test_a_slow_stage_is_the_bottleneck_behind_a_pressed_edge(weir, page):
    weir.write("slow.lua", 'return function(record) weir.sleep("50ms") return record end')
    page.goto(Ui(weir, """sources = { flood = { use = "generate"; }; };
                          transforms = { slow = { use = "./slow.lua"; }; };
                          sinks = { out = { use = "file"; path = "out.jsonl"; }; };""").url)
    expect(page.locator(".edge.pressed")).to_have_attribute("title", re.compile(r"flood to slow: .*, [1-9]\S* pending"))
    expect(page.locator(".node", has_text="bottleneck")).to_have_attribute("title", "slow")
    expect(card(page, "Is it keeping up?")).to_contain_text(re.compile("No.*The bottleneck is slow"))


def test_records_stay_text_keep_their_digits_and_fit_a_phone(weir, page):
    page.set_viewport_size(PHONE)
    page.goto(start_buses(weir).url + "#stage=doors")
    expect(page.locator(".tab")).to_contain_text("Waiting for the next record")
    weir.append("in.jsonl", f'{{"id":9007199254740993,"7":52.520000,"ts":{T0},"bus":"\\"}},<b>","lat":1,"lon":1}}\n')
    expect(page.locator(".tab code")).to_contain_text('{"id": 9007199254740993, "7": 52.520000, "ts"')
    weir.append("in.jsonl", [door(HOSTILE, 1, **{HOSTILE: "x" * 5000}), door("clock", 9)])
    weir.append("in.jsonl", f"{HOSTILE}\n")
    expect(page.locator(".tab")).to_contain_text("<script>document.title=2</script>")
    assert not scrolls_sideways(page)
    expect(card(page, "What was rejected?")).to_contain_text(re.compile("1 record.*Last by doors: .+"))
    expect(open_tab(page, "Rejected").locator("code")).to_contain_text("<img src=x")
    assert not scrolls_sideways(page)
    node(page, "stops").click()
    page.locator(".picker a", has_text=HOSTILE).click()
    expect(page.locator(".key h3")).to_have_text(HOSTILE)
    expect(page.locator(".map")).to_contain_text(HOSTILE)
    assert not scrolls_sideways(page)
    assert page.locator("main img, main script").count() == 0 and page.title().endswith("running · weir")


def test_a_folder_is_listed_with_what_has_failed_or_been_refused(weir, page):
    counting = 'sources = { a = { use = "%s"; rate = 5; }; }; sinks = { b = { use = "file"; path = "%s"; }; };'
    weir.write("blocked.conf", counting % ("generate", "blocked.conf/out.jsonl"))
    weir.write("good.conf", counting % ("generate", "out.jsonl"))
    weir.write("typo.conf", counting % ("genrate", "other.jsonl"))
    page.goto(Ui(weir, None, "--watch", path=".").url)
    pipelines, alert = page.locator("#pipelines a"), page.get_by_role("alert")
    expect(pipelines).to_contain_text(["blockedfailed", "goodrunning", "typoinvalid"])
    expect(alert).to_contain_text(re.compile("The pipeline has failed.*Not a directory"))
    pipelines.nth(2).click()
    expect(alert).to_contain_text('did you mean "generate"?')
    pipelines.nth(1).click()
    expect(alert).to_be_empty()
    weir.append("good.conf", "}")
    expect(alert).to_contain_text(re.compile("An edit was refused.*good.conf:1: "))
    expect(card(page, "Is it keeping up?").locator(".answer")).to_have_text("Yes")


def test_a_token_is_asked_for_or_taken_from_the_address(weir, page):
    page.tolerated = "status of 401"
    ui = start_buses(weir, token=TOKEN)
    page.goto(ui.url)
    page.get_by_label("WEIR_UI_TOKEN").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("That token is wrong")
    page.get_by_label("WEIR_UI_TOKEN").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(node(page, "stops")).to_be_visible()

    page.evaluate("sessionStorage.clear()")
    page.goto("about:blank")
    page.goto(f"{ui.url}#token={TOKEN}&stage=report")
    expect(page.locator("#stage h2")).to_have_text("report")
    assert page.url == f"{ui.url}#stage=report"
    assert not any("sesame" in url.split("#")[0] for url in page.urls)


def test_it_rests_while_hidden_and_says_when_weir_has_gone(weir, page):
    page.tolerated = "net::ERR_"
    ui = start_buses(weir).ready()
    page.clock.install()
    page.goto(ui.url)
    expect(node(page, "stops")).to_be_visible()
    # A headless tab is never hidden.
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")
    page.wait_for_timeout(300)
    rounds = sum("api/pipelines" in url for url in page.urls)
    page.clock.run_for(5000)
    page.wait_for_timeout(100)
    assert sum("api/pipelines" in url for url in page.urls) == rounds

    weir.stop(ui.process)
    page.evaluate("delete document.hidden; document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.get_by_role("alert")).to_contain_text("weir is not answering")
    expect(node(page, "stops")).to_be_visible()
    start_buses(weir, address=ui.port)
    expect(page.get_by_role("alert")).to_be_empty()


def check_with_promtool(metrics):
    done = subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_promtool_accepts_the_metrics(weir):
    ui = start_buses(weir, [door("a", 0), door("a", 5)])
    eventually(lambda: 'stage="stops"' in ui.request("/metrics").text and ui.json("/api/pipeline")["checkpoints"])
    check_with_promtool(ui.request("/metrics").text)


def test_a_worker_shows_the_cluster_and_its_own_share(weir, page):
    with serving(weir) as server:
        here, there = start_stops(weir, server)
        page.goto(there.url)
        workers = page.get_by_label("Workers").locator("li")
        expect(workers).to_have_text([re.compile(r"^here-\w+input.*stops 2 of 4 shards, key groups \d+–\d+.*out$"),
                                      re.compile(r"^there-\w+this workerstops 2 of 4 shards, key groups \d")])
        expect(page.get_by_label("Buffers").locator("tbody tr")).to_have_text(["stopsinput0", "outstops0"])
        expect(page.locator("#cluster .facts")).to_contain_text(re.compile(r"Workers2Wanted\d"))
        expect(node(page, "input")).to_contain_text("on other workers")
        expect(page.locator("#stage .facts")).to_contain_text("Shards here2 of 4")
        expect(page.locator(".windows > li")).to_have_count(1)
        page.get_by_label("Value of bus").fill(here.json("/api/keys?stage=stops")["keys"][0][0])
        page.keyboard.press("Enter")
        expect(page.locator(".key")).to_contain_text(f"the worker {here.json('/api/pipeline')['worker']} has")
        page.set_viewport_size(PHONE)
        eventually(lambda: not scrolls_sideways(page))
        check_with_promtool(eventually(lambda: "key_groups{" in (text := here.request("/metrics").text) and text))

        page.tolerated = "503"
    expect(page.locator("#cluster")).to_contain_text("The cluster's figures are missing: JetStream at")
