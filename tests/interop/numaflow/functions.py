"""Functions on pynumaflow. The first argument chooses one."""
import asyncio
import json
import os
import sqlite3
import sys
import time
from datetime import datetime, timezone
from pathlib import Path

from pynumaflow import batchmapper, mapper, mapstreamer, reducer, reducestreamer, sinker, sourcer


def encoded(value):
    return json.dumps(value).encode()


def millis(moment):
    return round(moment.replace(tzinfo=timezone.utc).timestamp() * 1000)


def described(keys, datum):
    return {"keys": keys, "time": millis(datum.event_time), "headers": datum.headers}


def obey(kind, keys, datum):
    """The messages that a record's `give` asks for, or else the record with what came with it."""
    record = json.loads(datum.value)
    if "sleep" in record:
        time.sleep(record["sleep"])
    if "read" in record:
        record["read"] = json.loads(Path("/var/numaflow/side-inputs", record["read"]).read_text())
    if "list" in record:
        record["list"] = sorted(os.listdir(record["list"]))
    if "give" not in record:
        return [kind.Message(encoded(record | described(keys, datum)), keys)]
    return [kind.Message(item["value"].encode("latin-1"), item.get("keys"), item.get("tags"))
            for item in record["give"]]


def unary(keys, datum):
    return mapper.Messages(*obey(mapper, keys, datum))


async def asynchronous(keys, datum):
    return unary(keys, datum)


async def batch(data):
    answers = [batchmapper.BatchResponse.with_msgs(datum.id, obey(batchmapper, datum.keys, datum))
               async for datum in data if b"forget" not in datum.value]
    return batchmapper.BatchResponses(*reversed(answers))


async def stream(keys, datum):
    for message in obey(mapstreamer, keys, datum):
        yield message


async def summary(keys, data, metadata):
    rows = [(json.loads(datum.value)["n"], millis(datum.event_time)) async for datum in data]
    window = metadata.interval_window
    return {"keys": keys, "rows": sorted(rows), "span": [millis(window.start), millis(window.end)]}


async def reduce(keys, data, metadata):
    result = await summary(keys, data, metadata)
    return reducer.Messages(reducer.Message(encoded(result)),
                            reducer.Message(encoded({"size": len(result["rows"])}), ["new"], ["sizes"]),
                            reducer.Message.to_drop())


async def reduce_stream(keys, data, output, metadata):
    result = await summary(keys, data, metadata)
    await output.put(reducestreamer.Message(encoded(result)))
    await output.put(reducestreamer.Message(encoded({"size": len(result["rows"])}), ["new"], ["sizes"]))


class Counter(sourcer.Sourcer):
    """Gives numbers up to the size of the file "wanted". The size of "acked" is its position."""

    async def read_handler(self, request, output):
        first = os.path.getsize("acked")
        for n in range(first, min(os.path.getsize("wanted"), first + request.num_records)):
            await output.put(sourcer.Message(encoded({"n": n}), sourcer.Offset(b"%d" % n, 3),
                                             datetime.fromtimestamp(1_714_550_400 + n, timezone.utc),
                                             [f"bus-{n % 2}"], {"via": "depot"}))

    async def ack_handler(self, request):
        if os.path.exists("die"):
            os.remove("die")
            os._exit(1)
        await asyncio.sleep(0.02)  # so that kills fall between storing and acknowledging
        assert request.offsets[-1].partition_id == 3
        os.truncate("acked", int(request.offsets[-1].offset) + 1)

    async def nack_handler(self, request):
        pass

    async def pending_handler(self):
        return sourcer.PendingResponse(-1)

    async def active_partitions_handler(self):
        return sourcer.PartitionsResponse([3])


failed_once = set()


def sink(data):
    """Stores each id once, unless the record's `answer` asks for something else."""
    responses = sinker.Responses()
    with sqlite3.connect("sink.db") as store:
        store.execute("pragma synchronous = off")
        for datum in data:
            record = json.loads(datum.value)
            answer = record.get("answer")
            if answer == "raise":
                raise KeyError("no such stop")
            if answer == "fallback":
                responses.append(sinker.Response.as_fallback(datum.id))
            elif answer == "fail" or (answer == "fail once" and datum.id not in failed_once):
                failed_once.add(datum.id)
                responses.append(sinker.Response.as_failure(datum.id, "the depot is closed"))
            else:
                store.execute("insert or ignore into stored values (?, ?)",
                              (datum.id, json.dumps(record | {"sunk": described(datum.keys, datum)})))
                responses.append(sinker.Response.as_success(datum.id))
    return responses


SERVERS = {
    "unary": lambda: mapper.MapServer(unary),
    "async": lambda: mapper.MapAsyncServer(asynchronous),
    "multiproc": lambda: mapper.MapMultiprocServer(unary, server_count=2),
    "batch": lambda: batchmapper.BatchMapAsyncServer(batch),
    "stream": lambda: mapstreamer.MapStreamAsyncServer(stream),
    "reduce": lambda: reducer.ReduceAsyncServer(reduce),
    "reducestream": lambda: reducestreamer.ReduceStreamAsyncServer(reduce_stream),
    "source": lambda: sourcer.SourceAsyncServer(Counter()),
    "sink": lambda: sinker.SinkServer(sink),
    "here": lambda: batchmapper.BatchMapAsyncServer(batch, sock_path=os.path.abspath("any.sock"),
                                                    server_info_file="info"),
}

if __name__ == "__main__":
    SERVERS[sys.argv[1]]().start()
