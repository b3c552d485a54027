"""The manual's commands run, its pipelines are valid, and its links lead somewhere."""
import os
import re

import pytest

from harness import ROOT, T0, pipeline
from manual import PAGES, Shell, blocks_of, exchanges

BLOCKS = list(blocks_of(*PAGES))
SOURCE = '{ use = "generate"; }'


def each_block(condition):
    return pytest.mark.parametrize("block", [block for block in BLOCKS if condition(block)], ids=str)


@pytest.mark.parametrize("page", ["tutorial", "testing", "c-plugins"])
def test_a_reader_can_follow_the_page(weir, page):
    with Shell(weir) as shell:
        for block in blocks_of(ROOT / f"docs/{page}.md"):
            if block.file:
                weir.write(block.file, block.text)
            for command, shown in exchanges(block):
                shell.type(command, shown)


def test_the_overrides_apply_to_the_bus_example(weir):
    weir.copy(ROOT / "examples/bus-stops", without=["*.state", "stops.csv"])
    weir.write("p.conf", weir.text("pipeline.conf"))
    weir.write("today.csv", "bus,door,ts,lat,lon,boarded,alighted\nM41,1,2024-05-01T08:00:00Z,52.5,13.4,1,0\n")
    weir.write("doors.jsonl", [{**record, "speed": 0} for record in weir.records("doors.jsonl")])
    [block] = (block for block in blocks_of(ROOT / "docs/pipelines.md") if block.language == "sh")
    with Shell(weir) as shell:
        for command, _ in exchanges(block):
            shell.type(command)
    assert "top" in weir.text("stops.csv")


def completed(fragment, section):
    """A whole pipeline. A fragment of bare stages goes in `section`, and what it reads from is made up."""
    def has(name):
        return re.search(rf"^{name} = ", fragment, re.M)

    if not any(map(has, ["sources", "transforms", "sinks", "tables", "models"])):
        fragment = f"{section} = {{ {fragment} }};\n"
    inputs = re.findall(r'"(\w+)"', "".join(re.findall(r"from = \[(.*?)\]", fragment))) or ["input"]
    if not has("sources"):
        fragment += "sources = {" + "".join(f"{name} = {SOURCE};" for name in inputs) + "};\n"
    if not has("tables") and 'table = "stops"' in fragment:
        fragment += 'tables = { stops = { use = "file"; path = "stops.csv"; key = "stop_id"; }; };\n'
    if not has("sinks"):
        last = re.findall(r"(\w+) = \{\s*use", fragment.split("transforms = ")[-1].split("\nsources = ")[0])
        reads = f'from = "{last[-1]}";' if len(inputs) > 1 else ""
        fragment += f'sinks = {{ out = {{ use = "file"; path = "-"; {reads} }}; }};\n'
    return fragment


@each_block(lambda block: not block.language and 'use = "' in block.text and "cases = " not in block.text)
def test_the_pipeline_is_valid(weir, block):
    weir.copy(ROOT / "examples/bus-stops", without=["*.state"])
    for other in blocks_of(block.page):
        if other.file:
            weir.write(other.file, other.text)
    for name in re.findall(r'"\./(\w+)\.so"', block.text):
        weir.compile(name, next(other.text for other in BLOCKS if other.language == "c"))
        weir.write(f"{name}.so", (weir.folder / f"plugins/{name}.so").read_bytes())
    for name in re.findall(r'command = \["(?:\./)?([\w-]+)"', block.text):
        weir.write(name, "#!/bin/sh\n").chmod(0o755)
    kinds = weir.command("plugins").stdout
    use = re.search(r'use = "(.*?)"', block.text)[1]
    section = "transforms" if "." in use or re.search(rf"^transform +{use} ", kinds, re.M) else "sources"
    weir.write("pipeline.conf", completed(re.sub(r"(\w+\.)*example\.(org|com)", "localhost", block.text), section))
    variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", block.text), "secret")
    weir.command("check", "pipeline.conf", env={**variables, "PATH": f"{os.environ['PATH']}:{weir.folder}"})


@each_block(lambda block: block.language == "lua")
def test_the_script_is_a_plugin(weir, block):
    weir.write("plugins/script.lua", block.text)
    assert weir.command("plugins", "script", "--plugins", "plugins").stdout.startswith("script (")


def test_each_command_and_flag_that_is_named_exists(weir):
    lines = [command for block in BLOCKS for command, _ in exchanges(block)]
    lines += [span for page in PAGES for span in re.findall(r"`(weir [^`]*)`", page.read_text())]
    named = {}
    for command, rest in re.findall(r"(?:^|/|&& |-u weir )weir ([a-z]+)\b([^|&#\n]*)", "\n".join(lines), re.M):
        named.setdefault(command, set()).update(re.findall(r" (--[a-z-]+)", rest))
    assert "--set" in named["run"]
    for command, flags in named.items():
        assert flags <= {"--help", *re.findall(r"--[a-z-]+", weir.command(command, "--help").stdout)}, command


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere_and_the_readme_lists_each_page():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {path}#{anchor}"
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_diagram_of_the_watermark(weir):
    times = re.findall(r"(\d):(\d\d)", re.search(r"^event time .*", (ROOT / "docs/time.md").read_text(), re.M)[0])
    weir.write("in.jsonl", [{"ts": T0 + (int(minute) * 60 + int(second)) * 1000} for minute, second in times])
    weir.run(pipeline('w = { use = "window"; size = "1m"; aggregate = { n = "count()"; }; };',
                      source='time = "ts"; out_of_order = "10s";'), exit=3)
    assert [record["n"] for record in weir.records()] == [3, 2]
    assert [entry["record"] for entry in weir.rejected()] == [{"ts": T0 + 50_000}]


@pytest.mark.parametrize("label, triggers", [
    ("no trigger", ""),
    ("count", '{ use = "count"; n = 2; }'),
    ("geo_change", '{ use = "geo_change"; field = "stop"; }'),
])
def test_the_diagram_of_triggers(weir, label, triggers):
    row = re.search(rf"^{label}\b.*?(\[.*)", (ROOT / "docs/windows.md").read_text(), re.M)[1]
    weir.write("in.jsonl", [{"ts": T0 + n, "stop": stop} for n, stop in enumerate(re.findall("[AB]", row))])
    weir.run(pipeline(f'w = {{ use = "window"; size = "1m"; triggers = ({triggers}); '
                      'aggregate = { stops = "collect(stop)"; }; };', source='time = "ts";'))
    assert [record["stops"] for record in weir.records()] == [part.split() for part in re.findall(r"\[(.*?)\]", row)]
