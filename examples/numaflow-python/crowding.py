import json

from pynumaflow.mapper import MapServer, Message, Messages


def crowding(keys, datum):
    bus = json.loads(datum.value)
    bus["percent"] = round(100 * bus["load"] / bus["seats"])
    return Messages(Message(json.dumps(bus).encode(), tags=["crowded" if bus["percent"] > 90 else "roomy"]))


MapServer(crowding).start()
