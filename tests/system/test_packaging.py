"""What is installed beside the program agrees with it. tests/install/run tries the packages themselves."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import ROOT
from scripting import run_script

PACKAGING = ROOT / "packaging"
ANNOTATIONS = (PACKAGING / "lua/weir.lua").read_text()


def flags_by_command(weir):
    commands = re.findall(r"^  weir (\w+)", weir.command("--help").stdout, re.M)
    assert "run" in commands
    return {command: set(re.findall(r"--[a-z-]+", weir.command(command, "--help").stdout)) for command in commands}


def test_each_program_and_module_is_in_one_package(weir):
    build = Path(weir.program).parent
    built = [path.name for path in build.glob("weir*") if path.is_file() and os.access(path, os.X_OK)]
    built += [path.name for path in build.glob("plugins/.libs/*") if path.suffix in (".so", ".module")]
    listed = [Path(line).name for path in PACKAGING.glob("debian/*.install") for line in path.read_text().split()
              if line.startswith(("usr/bin/", "usr/lib/"))]
    assert {"weir", "file.so"} <= set(built)
    assert [name for name in built if listed.count(name) != 1] == [], "list these in packaging/debian/PACKAGE.install"


def test_the_install_page_lists_the_packages():
    cells = re.findall(r"^\| (`weir[^|]*)", (ROOT / "docs/install.md").read_text(), re.M)
    packages = re.findall(r"^Package: (.*)", (PACKAGING / "debian/control").read_text(), re.M)
    assert sorted(re.findall(r"`(.*?)`", "".join(cells))) == sorted(packages)


def test_the_man_page_has_each_command_and_flag(weir):
    page = subprocess.check_output([PACKAGING / "write-man-page", weir.program], text=True)
    sections = re.findall(r"^\.SS weir (\w+)(.*?)(?=^\.S[SH])", re.sub(r"\\f.|\\", "", page), re.M | re.S)
    assert {command: set(re.findall(r"--[a-z-]+", text)) for command, text in sections} == flags_by_command(weir)
    assert "\\fB\\-\\-state\\fI DIR\\fR\nKeep state here" in page


def completions(weir, *words):
    script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _weir "$1" "${*: -1}"; echo "${COMPREPLY[*]}"')
    return set(subprocess.check_output(["bash", "-c", script, PACKAGING / "completion/weir", weir.program, *words],
                                       text=True).split())


def test_each_command_and_flag_is_completed(weir):
    flags = flags_by_command(weir)
    assert {command: completions(weir, command, "--") - {"--help"} for command in completions(weir, "")} == flags


@pytest.mark.parametrize("words, expected", [
    (["--v"], "--version"),
    (["plugins", "geo"], "geo_change"),
    (["new", "tr"], "transform trigger"),
    (["state", ""], "show export reset backup"),
    (["run", "p.conf", "--log-level", ""], "info warning error"),
    (["run", ""], ""),  # which leaves it to the names of files
])
def test_other_words_are_completed(weir, words, expected):
    assert completions(weir, *words) == set(expected.split())


def annotated_fields(name):
    block = re.search(rf"^---@class weir\.{name}\n((?:---.*\n)*)", ANNOTATIONS, re.M)[1]
    return set(re.findall(r"@field (\w+)", block))


def names_in_c(file, pattern):
    return {name for part in re.findall(pattern, (ROOT / "lua" / file).read_text(), re.S)
            for name in re.findall(r'"(\w+)"', part)}


def test_the_annotations_are_the_library_and_ctx(weir):
    [found] = run_script(weir, """
        local function list(prefix, value, names)
          for name, member in pairs(value) do
            names[#names + 1] = prefix .. name
            if type(member) == "table" and prefix == "weir." then list(prefix .. name .. ".", member, names) end
          end
          return names
        end
        return function(_, ctx) return { library = list("weir.", weir, {}), ctx = list("", ctx, {}) } end""", [{}])
    assert set(found["library"]) == set(re.findall(r"^(?:function )?(weir\.[\w.]+)", ANNOTATIONS, re.M))
    computed = names_in_c("context.c", r"static int read_member.*?\n}")
    methods = set(re.findall(r"^function ctx:(\w+)", ANNOTATIONS, re.M))
    assert set(found["ctx"]) | computed == annotated_fields("Context") | methods


def test_the_annotations_have_what_a_script_may_declare():
    members = names_in_c("script.c", r'function_names\[\w+\] = \{.*?\}|(?:read_flag|lua_getfield)\(lua[^)]*\)')
    assert annotated_fields("Plugin") == members | {"options"}
    assert annotated_fields("Option") == names_in_c("options.c", r"known\[\] = \{.*?\}") - {"fallback"}
    assert annotated_fields("Request") == names_in_c("http.c", r"known\[\] = \{.*?\}")
