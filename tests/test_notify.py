"""Notifications and subscriptions, from alerts written to real Kafka."""

import hashlib
import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec
import pytest
from servers import wait_for

from spallwatch.errors import BadInput
from spallwatch.schemas import codec
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.records import Alert
from spallwatch.services.receivers import receiver
from spallwatch.stack.ports import LOOPBACK, free_port
from spallwatch.store.kafka import Writer
from spallwatch.store.setup import prepare

NAME = '=cmd|"<b>@everyone</b>/..'
SECRET_PATH = "/T0P-SECRET"


class Inbox(ThreadingHTTPServer):
    """A receiver that keeps each request, and gives `status` as its answer."""

    def __init__(self, port=0, status=200):
        super().__init__((LOOPBACK, port), Handler)
        self.status, self.requests = status, []
        self.address = f"{LOOPBACK}:{self.server_port}"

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
        self.server.requests.append((self.path, self.headers, body))
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


def publish(settings, id_, site="North", **changes):
    alert = dict.fromkeys(("muted_until", "user", "diagnosis", "rul", "register")) | {
        "type": "Alert",
        "id": id_,
        "case": "c0ffee",
        "asset": NAME,
        "time": 1_700_000_000_000_000,
        "kind": "bearing",
        "event": "raised",
        "level": "warning",
        "reason": "Loud.\x1b[2J\x9b\nBcc: x",
        "facts": Facts(site=site).carried(),
        "source": id_,
        "features": {},
        "models": {},
    }
    with Writer(settings) as writer:
        writer.send(
            "alerts", 0, NAME.encode(), codec.encode(msgspec.convert(alert | changes, Alert))
        )


def test_a_dead_receiver_holds_up_no_other_and_gets_everything_afterwards(settings, commands):
    prepare(settings)
    port = free_port()
    with Inbox() as sound, Inbox(status=307) as moved, Inbox() as chat:
        receivers = (
            f"http://{LOOPBACK}:{port}{SECRET_PATH}",
            f"http://user:T0P@{moved.address}{SECRET_PATH}",
            f"http://{sound.address}/",
            f"json://{chat.address}{SECRET_PATH}?format=html#level=danger&site=north",
        )
        settings = settings.replace(notify=receivers, webhook_secret="key")
        first = commands.start("alerts", "notify", settings=settings)
        wait_for(lambda: first.output.count("Delivering to") == 4, what="the receivers")
        publish(settings, "1")
        publish(settings, "1")
        publish(settings, "muted", event="cleared", muted_until=1_800_000_000_000_000)
        publish(settings, "2", site="South", level="danger")
        publish(settings, "3", level="danger")
        wait_for(lambda: len(sound.ids) == 3 and chat.requests and len(moved.ids) > 1)
        assert first.stop() == 0

        publish(settings, "4")
        second = commands.start("alerts", "notify", settings=settings)
        second.wait_for("No delivery to receiver 1")
        with Inbox(port) as revived:
            wait_for(lambda: len(revived.ids) == len(sound.ids) == 4)
        assert revived.ids == sound.ids == ["1", "2", "3", "4"]

    assert {path for path, _, _ in moved.requests} == {SECRET_PATH}
    assert "T0P" not in first.output + second.output
    _, headers, body = revived.requests[0]
    signed = hmac.new(b"key", f"{headers['Spallwatch-Timestamp']}.".encode() + body, hashlib.sha256)
    assert headers["Spallwatch-Signature"] == f"sha256={signed.hexdigest()}"
    assert (json.loads(body)["asset"], json.loads(body)["time"]) == (NAME, "2023-11-14T22:13:20Z")
    ((_, _, body),) = chat.requests
    message = json.loads(body)["message"]
    assert "&lt;b&gt;" in message
    assert not [text for text in ("<b>", "@everyone", "\x1b") if text in message]


@pytest.mark.parametrize("entry", ["nosuch://T0P", "http://", "http://localhost/T0P#level=high"])
def test_a_wrong_receiver_is_named_without_its_secret(entry):
    with pytest.raises(BadInput, match="receiver 1") as refusal:
        receiver(1, entry, lambda: "key")
    assert "T0P" not in str(refusal.value)


def test_a_named_watcher_resumes_and_users_text_cannot_steer_the_terminal(settings, commands):
    prepare(settings)
    publish(settings, "1")
    watch = "alerts", "watch", "--name", "desk", "--idle", "1", "--from-beginning"
    (line,) = commands.run(*watch).stdout.splitlines()
    assert line.isprintable()
    assert f"{NAME}: bearing warning raised. Loud.\\x1b[2J" in line
    publish(settings, "2", site="South")
    publish(settings, "3")
    (line,) = commands.run(*watch, "--json", "--site", "nor*").stdout.splitlines()
    assert line.isprintable()
    assert json.loads(line)["id"] == "3"
