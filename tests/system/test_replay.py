"""weir replay"""
from harness import T0, eventually, pipeline

FUSSY = 'return function(r) if r.n % 2 == 0 then error("even") end; return r end'


def replay(weir, exit=0):
    return weir.command("replay", "pipeline.conf", exit=exit).stderr


def test_records_go_on_from_the_stage_that_set_them_aside_and_add_to_the_output(weir):
    weir.write("in.csv", "n\n1\n2\n3\n4\n")
    weir.write("fussy.lua", FUSSY)
    weir.run(pipeline('s = { use = "set"; fields = { n = "n + 10"; }; }; f = { use = "./fussy.lua"; };',
                      input="in.csv", output="out.csv"), exit=3)
    weir.write("fussy.lua", FUSSY.replace("% 2 == 0", "== 14"))
    assert "replay/rejected.jsonl" in replay(weir, exit=3)
    assert weir.text("out.csv") == "n\n11\n13\n12\n"
    [again] = weir.records("pipeline.state/replay/rejected.jsonl")
    assert (again["stage"], again["where"], again["record"]) == ("f", "in.csv:5", {"n": 14})
    weir.write("fussy.lua", "return function(r) return r end")
    replay(weir)
    assert "nothing to replay" in replay(weir, exit=2)
    assert weir.text("out.csv") == "n\n11\n13\n12\n14\n"
    assert len(list((weir.folder / "pipeline.state").glob("replayed-*.jsonl"))) == 2


def test_a_sources_records_are_parsed_once_and_raw_text_can_be_mended(weir):
    weir.write("in.jsonl", '{"n":1,"ts":"01.05.2024"}\n{"n":2,"ts":"01.05.2024"}\n{"n":3,"ts":"01.05.2024"\n')
    weir.write("parse.lua", 'return function(r) assert(r.n ~= 2); r.n = r.n * 10; return r end')
    conf = pipeline(source='parse = "./parse.lua"; time = "ts";')
    weir.run(conf, exit=3)
    weir.write("parse.lua", "return function(r) r.n = r.n * 10; return r end")
    weir.write("pipeline.conf", conf.replace('time =', 'time_format = "%d.%m.%Y"; time ='))
    weir.write("pipeline.state/rejected.jsonl",
               [{**e, "raw": e["raw"] + "}"} if "raw" in e else e for e in weir.rejected()])
    replay(weir)
    assert [record["n"] for record in weir.records()] == [10, 20, 30]


def test_late_records_give_further_results_and_the_stopped_run_goes_on(weir):
    conf = pipeline('w = { use = "window"; size = "1s"; aggregate = { n = "count()"; }; };',
                    source='time = "ts"; follow = true; out_of_order = "0s";') + 'checkpoint = "10ms";'
    weir.write("in.jsonl", [{"ts": T0 + ms} for ms in (0, 1000, 1, 2)])
    process = weir.start(conf)
    eventually(lambda: len(weir.rejected()) == 2)
    assert "locked" in replay(weir, exit=1)
    weir.stop(process)
    replay(weir)
    weir.append("in.jsonl", [{"ts": T0 + 2000}])
    process = weir.start()
    eventually(lambda: len(weir.records()) >= 3)
    weir.stop(process)
    assert [(r["window_start"][17:19], r["n"]) for r in weir.records()] == [("00", 1), ("00", 2), ("01", 1)]


def test_a_replay_that_fails_is_resumed_and_a_bad_line_stops_it_before_it_starts(weir):
    weir.write("in.jsonl", [{"n": 2}, {"n": 4}])
    weir.write("fussy.lua", FUSSY)
    weir.run(pipeline('f = { use = "./fussy.lua"; };') + "restarts = 0;", exit=3)
    lines = weir.text("pipeline.state/rejected.jsonl")
    weir.write("pipeline.state/rejected.jsonl", lines + '{"stage":"gone"}\n')
    assert 'rejected.jsonl:3: there is no stage "gone"' in replay(weir, exit=2)
    weir.write("pipeline.state/rejected.jsonl", lines)
    weir.write("fussy.lua", 'return function(r) if r.n == 4 then weir.fail("down") end; return r end')
    replay(weir, exit=1)
    weir.write("fussy.lua", "return function(r) return r end")
    replay(weir)
    assert weir.records() == [{"n": 2}, {"n": 4}]
