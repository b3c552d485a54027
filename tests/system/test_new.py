"""`weir new` writes plugins that build and run."""
import os
import subprocess

import pytest

from harness import pipeline

OUTPUT = {
    "source": "".join(f'{{"n":{n},"square":{n * n}}}\n' for n in range(1, 6)),
    "transform": "".join(f'{{"n":{n},"distance":{n * 1500}}}\n' for n in range(1, 4)),
    "trigger": '{"events":4,"boarded":10}\n{"events":2,"boarded":11}\n{"events":1,"boarded":7}\n',
    "sink": "".join(f"{n * n:5} {'#' * n * n}\n" for n in range(1, 6)),
    "format": "bus=M41 boarded=3 alighted=0 net=3\nbus=M29 boarded=1 alighted=4 net=-3\n",
    "reducer": '{"bus":0,"mean":50}\n{"bus":1,"mean":37.5}\n',
}


def make_plugin(weir, kind, language, name="my-plugin"):
    weir.command("new", kind, name, f"--{language}")
    if language == "c":
        env = {key: value for key, value in os.environ.items() if key not in ("MAKEFLAGS", "PKG_CONFIG_PATH")}
        subprocess.run(["make", "-s", "-C", weir.folder / name, "CFLAGS=-std=c11 -Wall -Werror"], check=True, env=env)
    return f"{name}/pipeline.conf"


@pytest.mark.parametrize("language", ["c", "lua"])
@pytest.mark.parametrize("kind", OUTPUT)
def test_each_template_runs_and_passes_its_test(weir, kind, language):
    assert weir.command("run", make_plugin(weir, kind, language)).stdout == OUTPUT[kind]
    assert "\nok 1 - my-plugin/my-plugin.test: " in weir.command("test", "my-plugin").stdout


@pytest.mark.parametrize("language", ["c", "lua"])
def test_the_format_sets_bad_lines_aside(weir, language):
    conf = make_plugin(weir, "format", language)
    weir.write("my-plugin/doors.txt", "no pairs\r\n\r\nboarded=2 alighted=1")
    assert weir.command("run", conf, exit=3).stdout == "boarded=2 alighted=1 net=1\n"
    assert [entry["raw"] for entry in weir.records("my-plugin/pipeline.state/rejected.jsonl")] == ["no pairs"]


@pytest.mark.parametrize("language", ["c", "lua"])
def test_the_format_writes_nothing_of_a_record_with_a_separator(weir, language):
    make_plugin(weir, "format", language)
    plugin = "./my-plugin/my-plugin." + {"c": "so", "lua": "lua"}[language]
    weir.write("in.jsonl", '{"a":1}\n{"a":2,"b":"x y"}\n{"a":3,"b=":1}\n{"a":"4=4","b":""}\n{"a":"5\\n"}\n')
    weir.write("words.conf", pipeline(sink=f'format = "{plugin}";', input="in.jsonl", output="-"))
    assert weir.command("run", "words.conf", exit=3).stdout == "a=1\na=4=4 b=\n"


def test_the_c_transform_takes_40_lines_at_most(weir):
    weir.command("new", "--c", "transform", "NAME")
    assert sorted(os.listdir(weir.folder / "NAME")) == ["Makefile", "NAME.c", "NAME.test", "pipeline.conf"]
    assert 10 < weir.text("NAME/NAME.c").count("\n") <= 40


def test_an_existing_folder_is_left_alone(weir):
    weir.write("mine/pipeline.conf", "precious")
    assert "exists" in weir.command("new", "sink", "mine", "--lua", exit=2).stderr
    assert os.listdir(weir.folder / "mine") == ["pipeline.conf"] and weir.text("mine/pipeline.conf") == "precious"


@pytest.mark.parametrize("arguments, cause", [
    ([], "kind and name"),
    (["sink", "--c"], "kind and name"),
    (["sink", "a"], "--lua or --c"),
    (["sink", "a", "--c", "--lua"], "too many"),
    (["sink", "a", "b", "--c"], "too many"),
    (["sink", "a", "--go"], "--go"),
    (["trigerr", "a", "--c"], 'did you mean "trigger"'),
    *((["sink", name, "--c"], "cannot name") for name in ["", "a b", "a/b", "a.so", 'a"', "9", "é", "a" * 65]),
])
def test_a_bad_command_line_writes_nothing(weir, arguments, cause):
    assert cause in weir.command("new", *arguments, exit=2).stderr
    assert not os.listdir(weir.folder)
