"""What all sinks with an outbox do, shown with the http sink."""
import pytest

from endpoints import receiving, sending


@pytest.mark.parametrize("options, body", [('format = "csv";', b"n,to\n1,'=a\n"), ('omit = "to";', b'{"n":1}\n')])
def test_a_refused_record_is_set_aside_whole_and_can_be_replayed(weir, serve, options, body):
    statuses = [400, 200]
    service = serve(lambda call: (statuses.pop(0), b"", {}))
    weir.run(sending(weir, [{"n": 1, "to": "=a"}], "http", f'url = "{service.url}"; {options}'), exit=3)
    assert [error["record"] for error in weir.rejected()] == [{"n": 1, "to": "=a"}]
    weir.command("replay", "pipeline.conf")
    assert [call.body for call in service.calls] == [body, body]


@pytest.mark.parametrize("path, said", [("in.jsonl", "1 record waits in"), ("-", "1 record has not reached")])
def test_only_a_run_that_can_resume_promises_to_deliver_later(weir, serve, path, said):
    service = serve(lambda call: (401, b"", {}))
    weir.write("in.jsonl", [{"n": 1}])
    conf = receiving("file", f'path = "{path}";', sink=f'use = "http"; url = "{service.url}";')
    assert said in weir.run(conf, stdin='{"n":1}', exit=1).stderr
