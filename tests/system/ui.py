"""Runs with --ui, and requests to them."""
import http.client
import json
import os
import re

from harness import eventually


class Ui:
    """Starts weir on a port that it picks itself, and waits until it listens."""

    def __init__(self, weir, conf, *arguments, address="0", token=None, **options):
        environment = {name: value for name, value in os.environ.items() if name != "WEIR_UI_TOKEN"}
        if token is not None:
            environment["WEIR_UI_TOKEN"] = token
        weir.write("stderr", "")
        self.process = weir.start(conf, "--ui", address, *arguments, env=environment, **options)
        eventually(lambda: "http://" in weir.text("stderr") or self.process.poll() is not None, "the page's address")
        assert self.process.poll() is None, weir.text("stderr")
        self.port = int(re.search(r"http://\S+:(\d+)/", weir.text("stderr"))[1])
        self.url = f"http://127.0.0.1:{self.port}/"

    def ready(self):
        eventually(lambda: self.request("/readyz").status == 200, "the pipeline to run")
        return self

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port)

    def request(self, path, headers=None, method="GET", body=None):
        """Gives the response, with its body as `text`."""
        connection = self.connect()
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def json(self, path):
        response = self.request(path)
        assert response.status == 200, response.text
        return json.loads(response.text)
