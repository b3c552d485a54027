"""Plugins that were built against the headers of an earlier SDK go on working."""
import os
import re
import shlex
import subprocess

import pytest

from harness import ROOT

CC = shlex.split(os.environ.get("CC", "cc"))
MAJOR = re.search(r"#define WEIR_ABI_MAJOR (\d+)", (ROOT / "sdk/weir/plugin.h").read_text())[1]
STORED = sorted(ROOT.glob(f"tests/fixtures/sdk-{MAJOR}.*"))
each_stored_sdk = pytest.mark.parametrize("sdk", STORED, ids=lambda folder: folder.name)

# These stand in arrays or inside other structs, or a plugin makes them and does not say their size. Any other struct
# may grow at its end.
FIXED = {"weir_text", "weir_value", "weir_record", "weir_row", "weir_setting", "weir_list", "weir_buffer",
         "weir_state_type", "weir_layout", "weir_held", "weir_decoded", "weir_header", "weir_http_rules"}


def claims_of_struct(keyword, name, body):
    now, then = f"{keyword} {name}", f"{keyword} stored_{name}"
    yield f"{then} {{{body}}};"
    if name in FIXED:
        yield f'_Static_assert(sizeof({now}) == sizeof({then}), "{name} has another size");'
    declarators = re.sub(r"\(\*(\w+)\)\([^;]*", r" \1", body)
    for member in re.findall(r"(\w+)(?:\[\w*\])?[,;]", declarators):
        yield (f"_Static_assert(offsetof({now}, {member}) == offsetof({then}, {member}) && "
               f"__builtin_types_compatible_p(__typeof__((({now} *)0)->{member}), __typeof__((({then} *)0)->{member})),"
               f' "{name}.{member} has moved or has another type");')


def claims(sdk):
    """C that compiles only if each struct member, enumerator and integer constant of this SDK is as it was."""
    code = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in sorted(sdk.glob("weir/*.h"))), flags=re.S)
    constants = re.findall(r"^#define (WEIR_(?!ABI_MINOR)\w+) (\d+u?|INT64_\w+) *$", code, re.M)
    for keyword, name, body in re.findall(r"^(?:typedef )?(struct|union|enum) (\w+) \{(.*?)^\}", code, re.M | re.S):
        if keyword == "enum":
            yield f"enum {{{body.replace('WEIR_', 'STORED_WEIR_')}}};"
            constants += [(constant, f"STORED_{constant}") for constant in re.findall(r"^ *(WEIR_\w+)", body, re.M)]
        else:
            yield from claims_of_struct(keyword, name, body)
    for constant, value in constants:
        yield f'_Static_assert((int64_t){constant} == (int64_t){value}, "{constant} has another value");'


def breaches(stored, present):
    code = "\n".join(["#include <weir.h>", "#include <weir/geo.h>", *claims(stored)])
    done = subprocess.run([*CC, f"-I{present}", "-fsyntax-only", "-xc", "-"], input=code, capture_output=True,
                          text=True)
    return done.stderr if done.returncode else ""


def test_this_major_version_is_stored():
    assert STORED


@each_stored_sdk
def test_the_sdk_has_only_grown(sdk):
    assert breaches(sdk, ROOT / "sdk") == ""


@pytest.mark.parametrize("header, old, new, breach", [
    ("api.h", "} weir_api;", "void (*more)(void); } weir_api;", None),
    ("plugin.h", "} weir_setup;", "int more; } weir_setup;", None),
    ("plugin.h", "} weir_kind;", "WEIR_MORE } weir_kind;", None),
    ("api.h", "    bool (*given)", "void (*more)(void); bool (*given)", "weir_api.given"),
    ("api.h", "(*forget)(weir_host *)", "(*forget)(weir_host *, ...)", "weir_api.forget"),
    ("value.h", "} weir_row;", "int more; } weir_row;", "weir_row has another size"),
    ("plugin.h", "    WEIR_SINK,", "WEIR_MORE, WEIR_SINK,", "WEIR_SINK has another value"),
    ("plugin.h", "WEIR_PADDING 64", "WEIR_PADDING 32", "WEIR_PADDING has another value"),
])
def test_growth_is_told_from_a_breach(weir, header, old, new, breach):
    weir.copy(STORED[0])
    text = weir.text(f"weir/{header}")
    assert old in text
    weir.write(f"weir/{header}", text.replace(old, new))
    found = breaches(STORED[0], weir.folder)
    assert breach in found if breach else not found


@each_stored_sdk
@pytest.mark.parametrize("kind", ["source", "transform", "trigger", "reducer", "format", "sink"])
def test_a_plugin_that_is_built_against_it_passes_its_test(weir, sdk, kind):
    weir.command("new", kind, "elder", "--c")
    subprocess.run([*CC, f"-I{sdk}", "-Werror", "-shared", "-fPIC", "-o", "elder.so", "elder.c"],
                   cwd=weir.folder / "elder", check=True)
    assert "\nok 1 - " in weir.command("test", "elder").stdout
