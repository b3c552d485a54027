"""Reading the pipeline file and the command line."""
import os
import pty
import subprocess

import pytest

from harness import ROOT, pipeline

ONE = [{"n": 1, "speed": 10}]


def mistake(weir, conf, *words, arguments=()):
    weir.write("in.jsonl", ONE)
    stderr = weir.run(conf, *arguments, exit=2).stderr
    for word in words:
        assert word in stderr
    assert not (weir.folder / "out.jsonl").exists() and not (weir.folder / "pipeline.state").exists()


def value_of(weir, literal):
    """What a script is given for an option that is written so."""
    weir.write("in.jsonl", [{}])
    weir.write("show.lua", 'return { options = { v = { type = "value" } },\n'
                           "  process = function(r, ctx) return { v = ctx.options.v } end }")
    weir.run(pipeline(f'show = {{ use = "./show.lua"; v = {literal}; }};'))
    return weir.records()[0]["v"]


@pytest.mark.parametrize("literal, value", [
    ("2147483648", 2147483648), ("5000000000", 5000000000), ("-9223372036854775808", -2**63), ("7L", 7),
    ("0xFFFFFFFF", 4294967295), ("010", 10), ("2.5e3", 2500.0), ("[1, 2.5, \"x\"]", [1, 2.5, "x"]),
    ("[1, 2,]", [1, 2]), ("( 1, { a = TRUE; }, )", [1, {"a": True}]), ('"a" "b"', "ab"),
    ('"# /* // 5000000000 ["', "# /* // 5000000000 ["), ('"a\\"b\\\\"', 'a"b\\'), ('"$${HOME}"', "${HOME}"),
])
def test_values_mean_what_they_say(weir, literal, value):
    assert value_of(weir, literal) == value


@pytest.mark.parametrize("text, words", [
    ("count = 9223372036854775808;", "does not fit in 64 bits"),
    ("size = 10s;", "needs plain double quotes"),
    ("key = 'bus';", "needs plain double quotes"),
    ("key = “bus”;", "needs plain double quotes"),
    ('key = ["a" "b"];', "a comma is missing"),
    ('key = ["a", "b");', "] must come before this )"),
    ('key = "a\\x00";', "\\x00"),
    ('map = { "Stop name" = "x"; };', "pairs"),
    ('map = { gps.lat = "x"; };', "pairs"),
    ('key "bus";', "= is missing"),
    ("key = ;", "a value is missing"),
    ("/* never closed", "never closed"),
    ('key = "a"; key = "b";', "duplicate"),
    ('key = "${WEIR_TEST_UNSET}";', "WEIR_TEST_UNSET is not set"),
    ('sise = "1m";', 'did you mean "size"?'),
    ('size = "1 fortnight";', "size:"),
    ("size = 60;", "size:"),
    ('order = "arival";', 'did you mean "arrival"?'),
    ('from = "inptu";', 'did you mean "input"?'),
    ('from = "input.error";', 'did you mean "errors"?'),
    ('from = "w";', "circle"),
    ('triggers = ( { use = "hybird"; } );', 'did you mean "hybrid"?'),
    ('triggers = "filter";', "is a transform, and a trigger is needed"),
    ('triggers = { use = "count"; m = 1; };', 'did you mean "n"?'),
])
def test_a_mistake_has_its_line_and_cause(weir, text, words):
    mistake(weir, pipeline(f'w = {{ use = "window"; aggregate = {{ n = "count()"; }};\n{text}\n}};'),
            "pipeline.conf:3:", words)


def test_mistakes_in_the_whole(weir):
    mistake(weir, pipeline() + 'sink = {};', "pipeline.conf:4:", 'did you mean "sinks"?')
    mistake(weir, pipeline().replace("out =", "input ="), "pipeline.conf:1:", "also used at pipeline.conf:3")
    mistake(weir, pipeline().split("\n")[0], "needs sinks")
    mistake(weir, "sources = {\n a = { use = \"file\"; };\n", "pipeline.conf:1:", "never closed")
    mistake(weir, pipeline().replace("path", "pth", 1), "pipeline.conf:1:", 'did you mean "path"?')
    mistake(weir, pipeline(source='separator = ";";'), 'unknown option "separator"')
    mistake(weir, pipeline(source='out_of_order = "1s";'), "needs `time`")
    mistake(weir, pipeline(source='time = "t"; time_zone = "Europe/Atlantis";'), "Europe/Atlantis")
    mistake(weir, pipeline(source='model = "Rid";') + 'models = { Ride = { n = "int"; }; };', 'did you mean "Ride"?')
    mistake(weir, pipeline() + 'models = { Ride = { n = "integer"; }; };', "pipeline.conf:4:", "string|int|float")
    mistake(weir, pipeline().replace("{ input", '{ other = { use = "generate"; }; input'), "`from` must say")
    mistake(weir, pipeline('a = { use = "./gone.lua"; };'), "gone.lua", "No such file")
    mistake(weir, pipeline().encode("utf-16"), "not UTF-8")
    mistake(weir, pipeline(source='time = "é";').encode("latin-1"), "pipeline.conf:1:", "not UTF-8")


def test_a_file_as_an_editor_saves_it(weir):
    weir.write("in.jsonl", ONE)
    weir.run("\ufeff" + pipeline().replace("\n", "\r\n") + "# no line end after this")
    assert weir.records() == ONE


def test_includes_start_at_the_including_file_and_keep_their_lines(weir):
    weir.write("parts/in.jsonl", ONE)
    weir.write("parts/source.conf", '\ufeffinput = { use = "file";\n @include "path.conf"\n};')
    weir.write("parts/path.conf", 'path = "in.jsonl"; # no line end')
    conf = 'sources = { @include "parts/source.conf"\n};\nsinks = { out = { use = "file"; path = "out.jsonl"; }; };\n'
    weir.run(conf)
    assert weir.records() == ONE
    weir.write("parts/path.conf", '\n\npath = "in.jsonl"; folow = true;')
    assert "parts/path.conf:3:" in weir.run(exit=2).stderr
    weir.write("parts/path.conf", 'path = "in.jsonl";')
    assert "pipeline.conf:4:" in weir.run(conf + "nme = 1;", exit=2).stderr


@pytest.mark.parametrize("name, words", [(".", "Is a directory"), ("gone.conf", "No such file"),
                                         ("pipeline.conf", "include itself")])
def test_an_include_that_cannot_be_read(weir, name, words):
    mistake(weir, pipeline() + f'@include "{name}"\n', "pipeline.conf:4:", words)


def test_paths_start_at_the_file_but_those_of_set_at_the_current_folder(weir):
    weir.write("odd [name]/in.jsonl", ONE)
    weir.write("mine.jsonl", [{"n": 2}])
    weir.write("odd [name]/p.conf", pipeline(input="i*.jsonl", output="${NAME}.jsonl"))
    weir.command("run", "odd [name]/p.conf", env={"NAME": "first"})
    assert weir.records("odd [name]/first.jsonl") == ONE
    assert (weir.folder / "odd [name]/p.state").is_dir()
    weir.command("run", "odd [name]/p.conf", "--set", "input.path=mine.jsonl", "--set=out.path=second.jsonl",
                 "--state", "else/where")
    assert weir.records("second.jsonl") == [{"n": 2}]
    assert (weir.folder / "else/where").is_dir()


def test_set_reaches_into_groups_and_lists(weir):
    weir.write("in.jsonl", [{"n": n, "a": 1, "b": 2} for n in range(5)])
    conf = pipeline('f = { use = "filter"; where = "false"; };'
                    'w = { use = "window"; triggers = ( { use = "count"; n = 1; } );'
                    '      aggregate = { n = "count()"; }; };')
    weir.run(conf, "--set", "f.where=(n > 0) and (n < 9)", "--set", "w.triggers.1.n=2", "--set", 'w.key=["a", "b"]',
             "--set", "w.aggregate.top=max(n)")
    assert weir.records() == [{"a": 1, "b": 2, "n": 2, "top": 2}, {"a": 1, "b": 2, "n": 2, "top": 4}]


@pytest.mark.parametrize("arguments, words", [
    (["--set", "inptu.path=x"], 'did you mean "input"?'), (["--set", "input.folow=true"], "--set input.folow:"),
    (["--set", "input.follow=yes"], "true or false"), (["--set", "path=x"], "STAGE.OPTION=VALUE"),
    (["--threads", "0"], "--threads"), (["--thread", "2"], 'did you mean "--threads"?'), (["--state"], "--state DIR"),
    (["more.conf"], "weir run FILE"),
])
def test_mistakes_on_the_command_line(weir, arguments, words):
    mistake(weir, pipeline(), words, arguments=arguments)


def test_names_that_libconfig_forbids_are_written_as_pairs(weir):
    weir.write("in.jsonl", [{"Stop name": "Zoo", "n": "12"}])
    weir.run(pipeline('m = { use = "map_fields"; map = ( ["Halte stelle", "Stop name"] ); };',
                      source='types = ( ["n", "int"] );'))
    assert weir.text() == '{"Halte stelle":"Zoo","n":12}\n'


def test_plugins_are_looked_for_in_order(weir):
    weir.write("in.jsonl", [{}])
    conf = pipeline('a = { use = "filter"; };')
    for folder in ("given", "variable", "plugins"):
        weir.write(f"{folder}/filter.lua", f'return function() return {{ from = "{folder}" }} end')
    weir.write("given/file.lua", "return function() end")  # a transform, which hides no source
    environment = {"WEIR_PLUGIN_PATH": "nowhere:variable"}
    for arguments, env, wanted in ((["--plugins", "given"], environment, "given"), ([], environment, "variable"),
                                   ([], {}, "plugins")):
        weir.run(conf, *arguments, env=env)
        assert weir.records() == [{"from": wanted}]


@pytest.mark.parametrize("flag", ["--cluster", "--cluster nats://a:1", "--cluster=nats://a:1", "--cluster env:SERVERS"])
def test_check_takes_a_workers_cluster_flag(weir, flag):
    weir.write("pipeline.conf", pipeline(source='machine = "a";', sink='machine = "a";'))
    wanted = weir.command("check", "pipeline.conf", "--cluster").stdout
    assert weir.command("check", *flag.split(), "pipeline.conf").stdout == wanted


def test_check_touches_nothing_and_tells_the_guarantees(weir):
    weir.write("pipeline.conf", pipeline('w = { use = "window"; size = "1m"; aggregate = { n = "count()"; }; };',
                                         source='time = "ts";'))
    text = weir.command("check", "pipeline.conf").stdout
    assert "window  <- input" in text and "out: exactly once" in text and "do not depend on wall time" in text
    text = weir.command("check", "pipeline.conf", "--set", "input.path=-", "--set", "input.idle=1m").stdout
    assert "out: at most once" in text and "can depend on wall time" in text and "`idle`" in text
    assert os.listdir(weir.folder) == ["pipeline.conf"]


def test_plugins_lists_and_describes(weir):
    assert "trigger    geo_change" in weir.command("plugins").stdout
    text = weir.command("plugins", "file").stdout
    assert "file (source)" in text and "file (sink)" in text and "max_record: size, default 16MB" in text
    assert 'did you mean "window"?' in weir.command("plugins", "windwo", exit=2).stderr


def test_a_plugin_that_is_no_slip_may_need_a_package(weir):
    assert "install" in weir.run(pipeline('t = { use = "elsewhere"; };'), exit=2).stderr
    assert "install" in weir.command("plugins", "elsewhere", exit=2).stderr
    assert "install" not in weir.run(pipeline('t = { use = "fitler"; };'), exit=2).stderr


@pytest.mark.parametrize("words, flagged",
                         [("help run", "run --help"), ("help new", "new -h"), ("version", "--version")])
def test_help_and_version_are_commands_too(weir, words, flagged):
    assert weir.command(*words.split()).stdout == weir.command(*flagged.split()).stdout != ""


def test_the_reference_page_is_current(weir):
    assert weir.command("plugins", "--markdown").stdout == (ROOT / "docs/plugins.md").read_text()


def test_a_terminal_gets_progress_and_a_pipe_does_not(weir):
    weir.write("pipeline.conf", 'sources = { g = { use = "generate"; count = 60; rate = 100; }; };'
                                'sinks = { out = { use = "file"; path = "out.jsonl"; }; };')
    ours, theirs = pty.openpty()
    subprocess.run([weir.program, "run", "pipeline.conf"], cwd=weir.folder, stderr=theirs, check=True)
    shown = os.read(ours, 65536).decode()
    os.close(ours), os.close(theirs)
    assert " read, " in shown and "\r\x1b[K" in shown
    done = weir.run()
    assert "\x1b" not in done.stderr and done.stdout == ""
    assert weir.run(None, "--quiet").stderr == ""
