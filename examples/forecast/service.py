"""service.py [PORT]: made-up forecasts. Each town's first request fails, and Lübben's never end."""
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

FORECASTS = {
    "Berlin": {"sky": "sun", "temperature": 21},
    "Bad Saarow": {"sky": "cloud", "temperature": 18},
    "Potsdam": {"sky": "rain", "temperature": 16},
}
asked = set()


class Forecast(BaseHTTPRequestHandler):
    def do_GET(self):
        town = parse_qs(urlsplit(self.path).query)["town"][0]
        if town not in FORECASTS:
            threading.Event().wait()
        if town not in asked:
            asked.add(town)
            self.send_error(503)
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(FORECASTS[town]).encode())


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8642), Forecast)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
