"""A webhook that a test can switch on and off."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


class Listener(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if up := self.server.up:
            self.server.heard.append(body)
        self.server.calls += 1
        self.send_response(204 if up else 503)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def listening():
    with HTTPServer(("127.0.0.1", 0), Listener) as server:
        server.heard, server.up, server.calls = [], False, 0
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()
