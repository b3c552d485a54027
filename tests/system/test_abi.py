"""Plugins built against other versions of the SDK run, or are refused by name and version."""
import re
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, pipeline

MAJOR, MINOR = map(int, re.findall(r"#define WEIR_ABI_M\w+ (\d+)", (ROOT / "sdk/weir/plugin.h").read_text()))

# Built with a descriptor and options that end where KNOWN and STRIDE say. The bytes beyond are no zeros, so that a host
# which reads them fails.
ELDER = r"""
#include <weir.h>
struct stamp { int64_t first, second; weir_field *field; };
static weir_status configure(void *self, weir_host *host, weir_setup *setup) {
    ((struct stamp *)self)->field = weir_field_named(host, "sum", WEIR_OPTIONAL);
    return WEIR_OK;
}
static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    struct stamp *stamp = self;
    for (size_t i = 0; i < count; i++)
        weir_emit(host, &rows[i], weir_set(host, rows[i].record, stamp->field, weir_int(stamp->first + stamp->second)));
    return WEIR_OK;
}
const weir_module *weir_entry(uint32_t major, uint32_t minor) {
    static const weir_option options[] = {
        WEIR_OPTION(struct stamp, first, INT, .help = "One", .fallback = "1"),
        WEIR_OPTION(struct stamp, second, INT, .help = "Another", .fallback = "2"),
        {0},
    };
    static weir_option packed[3];
    static weir_plugin plugin;
    static const weir_plugin *const plugins[] = {&plugin, NULL};
    static const weir_module module = {ABI_MAJOR, ABI_MINOR, plugins};
    if (plugin.size)
        return &module;
    memset(packed, 0xA5, sizeof packed);
    for (size_t i = 0; i < 3; i++)
        memcpy((char *)packed + i * STRIDE, &options[i], STRIDE);
    plugin = (weir_plugin){KNOWN, STRIDE, WEIR_TRANSFORM, .name = "stamp", .summary = "Adds a field", .options = packed,
                           .self_size = sizeof(struct stamp), .configure = configure, .process = process};
    memset((char *)&plugin + KNOWN, 0xA5, sizeof plugin - KNOWN);
    return &module;
}
"""


def run_stamp(weir, exit, major=MAJOR, minor=MINOR, known="sizeof(weir_plugin)", stride="sizeof(weir_option)"):
    weir.compile("stamp", ELDER, f"-DABI_MAJOR={major}", f"-DABI_MINOR={minor}", f"-DKNOWN={known}",
                 f"-DSTRIDE={stride}")
    weir.write("in.jsonl", [{"n": 1}])
    return weir.run(pipeline('t = { use = "stamp"; second = 40; };'), exit=exit).stderr


def test_a_plugin_with_smaller_structs_runs(weir):
    run_stamp(weir, 0, minor=0, known="offsetof(weir_plugin,admit)", stride="offsetof(weir_option,choices)")
    assert weir.records() == [{"n": 1, "sum": 41}]


@pytest.mark.parametrize("major, minor", [(MAJOR + 1, 0), (MAJOR - 1, 9), (MAJOR, MINOR + 1)])
def test_another_major_or_a_newer_minor_is_refused(weir, major, minor):
    message = run_stamp(weir, 2, major, minor)
    assert "stamp.so" in message and f"{major}.{minor}" in message and f"{MAJOR}.{MINOR}" in message


def test_a_library_with_no_entry_is_refused(weir):
    weir.compile("stranger", "int answer(void) { return 42; }")
    message = weir.run(pipeline('t = { use = "stranger"; };'), exit=2).stderr
    assert "stranger.so" in message and "weir_entry" in message


def test_a_file_that_is_no_library_is_refused(weir):
    weir.write("plugins/stranger.so", "only text")
    assert "stranger.so" in weir.run(pipeline('t = { use = "stranger"; };'), exit=2).stderr


def test_each_stock_module_exports_only_its_entry(weir):
    modules = sorted((Path(weir.program).parent / "plugins/.libs").glob("*.so"))
    assert len(modules) > 10
    for module in modules:
        symbols = subprocess.check_output(["nm", "--dynamic", "--defined-only", module], text=True).split()[2::3]
        assert symbols == ["weir_entry"], module


def test_the_guides_plugin_runs(weir):
    weir.compile("number", re.search(r"```c\n(.*?)```", (ROOT / "docs/c-plugins.md").read_text(), re.S)[1])
    weir.write("in.jsonl", [{"bus": bus} for bus in "aba"])
    weir.run(pipeline('t = { use = "number"; key = "bus"; };'))
    assert [record["seq"] for record in weir.records()] == [1, 1, 2]


LATECOMER = r"""
#include <weir.h>
static void close_stage(void *self, weir_host *host) {
    weir_pace(host, 1, 1);
    weir_log(host, WEIR_WARNING, "stopping %d, abandoned %d, held up %d, shared %d", weir_stopping(host),
             weir_abandoned(host), weir_held_up(host), *weir_shared(host) != NULL);
    weir_halt(host, "too late");
}
static weir_status process(void *self, weir_host *host, const weir_row *rows, size_t count) {
    return WEIR_OK;
}
static const weir_plugin plugin = {WEIR_DESCRIPTOR, WEIR_TRANSFORM, WEIR_BLOCKS, .name = "latecomer", .summary = "Asks",
                                   .close = close_stage, .process = process};
WEIR_EXPORT(&plugin)
"""


def test_close_may_ask_about_a_run_that_never_began(weir):
    weir.compile("latecomer", LATECOMER)
    weir.write("in.jsonl", [])
    weir.write("pipeline.conf", pipeline('t = { use = "latecomer"; };'))
    assert "stopping 1, abandoned 1, held up 0, shared 0" in weir.command("check", "pipeline.conf").stderr
