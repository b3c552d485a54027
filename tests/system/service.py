"""A web service on the loopback interface, which answers as a test tells it to."""
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    disable_nagle_algorithm = True

    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = Call(self.command, self.path, self.headers, body, self.client_address[1])
        self.server.calls.append(call)
        answer = self.server.answer(call)
        if answer is None:
            self.close_connection = True
            return
        status, content, headers = answer if isinstance(answer, tuple) else (200, answer, {})
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any

    def log_message(self, *arguments):
        pass


class Call:
    def __init__(self, method, path, headers, body, connection):
        self.method, self.path, self.headers, self.body, self.connection = method, path, headers, body, connection
        self.query = dict(parse_qsl(urlsplit(path).query, keep_blank_values=True))
        self.time = time.monotonic()

    @property
    def n(self):
        return int(self.query["n"])


class Service(ThreadingHTTPServer):
    """`answer(call)` gives JSON, bytes, (status, either of those, headers), or None to hang up."""
    request_queue_size = 1024

    def __init__(self, answer, certificate=None):
        super().__init__(("127.0.0.1", 0), Request)
        self.answer, self.calls, self.closing = answer, [], threading.Event()
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def hang(self, call=None):
        """An answer that never comes."""
        self.closing.wait()

    def handle_error(self, request, client_address):
        """Clients that give up are what the tests are about."""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
