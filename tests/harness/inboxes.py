"""Receivers on loopback, and alerts to send them."""

import email
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from spallwatch.schemas.facts import Facts
from spallwatch.stack.ports import LOOPBACK, free_port
from tests.harness.examples import an_alert
from tests.harness.streams import publish

NAME = '=cmd|"<b>@everyone</b>/..'


class Inbox(ThreadingHTTPServer):
    """Keeps each request. It answers with `status`, or as `answer(body)` says: status, headers."""

    def __init__(self, port=0, status=200, answer=None, tls=None):
        super().__init__((LOOPBACK, port), Handler)
        self.answer = answer or (lambda _: (status, {"Location": "/elsewhere"}))
        self.requests, self.times = [], []
        self.address = f"{LOOPBACK}:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05]).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def ids(self):
        return [headers["Spallwatch-Delivery"] for _, headers, _ in self.requests]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, headers = self.server.answer(body)
        self.server.times.append(time.time())
        self.server.requests.append((self.path, self.headers, body))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class MailServer:
    """Refuses a mailbox with the reply in `refusals`, and keeps the alerts' ids for the others."""

    def __init__(self, refusals, **options):
        self.refusals, self.ids = refusals, {}
        self.controller = Controller(self, LOOPBACK, free_port(), **options)
        self.address = f"{LOOPBACK}:{self.controller.port}"

    def __enter__(self):
        self.controller.start()
        return self

    def __exit__(self, *_):
        self.controller.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if refusal := self.refusals.get(address.partition("@")[0]):
            return refusal
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        text = next(
            part.get_payload(decode=True)
            for part in email.message_from_bytes(envelope.content).walk()
            if part.get_content_type() == "text/plain"
        )
        for address in envelope.rcpt_tos:
            self.ids.setdefault(address.partition("@")[0], []).append(delivery_id(text.decode()))
        return "250 OK"


def delivery_id(text):
    return re.search(r"Delivery:\s(\w+)", text)[1]


def send_alert(settings, id_, site="North", **changes):
    alert = an_alert(
        id=id_,
        case="c0ffee",
        asset=NAME,
        time=1_700_000_000_000_000,
        reason="Loud.\x1b[2J\x9b\nBcc: x",
        facts=Facts(site=site).carried(),
        source=id_,
        **changes,
    )
    publish(settings, "alerts", [alert])
