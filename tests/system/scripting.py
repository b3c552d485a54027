"""Runs Lua scripts as stages."""
from harness import pipeline


def step(options="", **around):
    """A pipeline whose one transform is step.lua."""
    return pipeline(f'step = {{ use = "./step.lua"; {options} }};', **around)


def run_script(weir, script, records, options="", *arguments, exit=0, **around):
    """The records that come out of a transform."""
    weir.write("step.lua", script)
    weir.write("in.jsonl", records)
    weir.run(step(options, **around), *arguments, exit=exit)
    return weir.records()


def run_body(weir, body, records, *others, **named):
    """The same for the body of a function of `r` and `ctx`, which starts on line 2 and returns `r` by default."""
    return run_script(weir, f"return function(r, ctx)\ndo {body} end\nreturn r\nend", records, *others, **named)


def errors(weir):
    return [entry["error"] for entry in weir.rejected()]
