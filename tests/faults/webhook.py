"""A receiver that notes each alert that the notifier delivers."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from spallwatch.stack.ports import LOOPBACK


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.alerts.append(json.loads(body))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__((LOOPBACK, 0), _Handler)
        self.url, self.alerts = f"http://{LOOPBACK}:{self.server_port}/", []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
