"""What the notifier does when a receiver, or one of its targets, does not take an alert."""

import json
import ssl

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from spallwatch.stack.ports import LOOPBACK
from spallwatch.store.incidents import Incidents
from spallwatch.store.setup import prepare
from tests.harness.inboxes import Inbox, MailServer, delivery_id, send_alert
from tests.harness.servers import wait_for

SECRET = "T0P"
WAIT_S = 30


@pytest.fixture
def start(settings, commands):
    """Starts a notifier for some receivers, and sends it the alerts 1, 2 and 3."""

    def start(*receivers, **changes):
        prepare(settings)
        chosen = settings.replace(notify=receivers, webhook_secret="key", **changes)
        notifier = commands.start("alerts", "notify", settings=chosen)
        wait_for(lambda: notifier.output.count("Delivering to") == len(receivers))
        for id_ in "123":
            send_alert(settings, id_)
        return notifier

    return start


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context, from a private authority that is trusted as the docs describe."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for variable in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
    return certified_by(authority)


def certified_by(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(LOOPBACK).configure_cert(context)
    return context


def in_turn(*answers):
    """Gives these answers, and then 200."""
    left = list(answers)
    return lambda _: left.pop(0) if left else (200, {})


def assert_reported(settings, notifier, counts):
    """The notifier ends with these counts of undelivered alerts, and has shown no secret."""
    unseen = Incidents(settings).unseen
    wait_for(lambda: sum(one.count for one in unseen()) >= sum(counts.values()), WAIT_S, "reports")
    assert notifier.stop() == 0
    assert {one.source: one.count for one in unseen()} == counts
    assert SECRET not in notifier.output + repr(unseen())


def test_each_mail_address_gets_one_copy_and_none_blocks_the_others(settings, start, tls):
    refusals = {
        "gone": "550 No such user",
        "left": "550 No such user",
        "full": "452 Mailbox full",
        "grey": "451 Greylisted",
    }
    locked_out = {"authenticator": lambda *_: AuthResult(success=False, handled=False)}
    with (
        MailServer(refusals) as server,
        MailServer({}, tls_context=tls, **locked_out) as locked,
    ):
        notifier = start(
            f"mailto://{server.address}?from=s@x.example&to=gone@x.example,ann@x.example,"
            "bob@x.example&cc=Cy <cy@x.example>,left@x.example".replace(" ", "%20"),
            f"mailto://{server.address}?from=s@x.example&to=dee@x.example"
            "&bcc=grey@x.example,full@x.example",
            f"mailtos://s:{SECRET}@{locked.address}?from=s@x.example&to=eve@x.example",
            notify_hold_s=3,
        )
        notifier.wait_for("No delivery to receiver 2")
        del refusals["grey"]
        expected = {name: ["1", "2", "3"] for name in ("ann", "bob", "cy", "dee", "grey")}
        wait_for(lambda: sum(map(len, server.ids.values())) >= 15, WAIT_S, "15 mails")
        assert server.ids == expected
        counts = {
            "receiver 1 (mailto), gone@x.example": 3,
            "receiver 1 (mailto), left@x.example": 3,
            "receiver 2 (mailto), full@x.example": 3,
        }
        assert_reported(settings, notifier, counts)
        assert server.ids == expected
    assert "receiver 3 (mailtos): the mail server refused the login with 535" in notifier.output


def test_a_webhooks_refusal_is_reported_and_its_outage_is_waited_out(settings, start, tls):
    with (
        Inbox(tls=tls, answer=in_turn((422, {}))) as picky,
        Inbox(tls=tls, status=404) as missing,
        Inbox(tls=tls, answer=in_turn((404, {}))) as updating,
        Inbox(tls=tls, answer=in_turn((429, {"Retry-After": "3"}), (503, {}))) as busy,
        Inbox(tls=certified_by(trustme.CA())) as stranger,
    ):
        inboxes = picky, missing, updating, busy, stranger
        notifier = start(*(f"https://{one.address}/{SECRET}" for one in inboxes), notify_hold_s=2)
        wait_for(lambda: all("3" in one.ids for one in (picky, updating, busy)), WAIT_S)
        assert picky.ids == ["1", "2", "3"]
        assert updating.ids == ["1", "1", "2", "3"]
        assert busy.ids == ["1", "1", "1", "2", "3"]
        assert busy.times[1] - busy.times[0] >= 3
        counts = {"receiver 1 (https)": 1, "receiver 2 (https)": 3}
        assert_reported(settings, notifier, counts)
        assert missing.ids[-3:] == ["1", "2", "3"]
    assert not stranger.requests
    assert "receiver 5 (https): its certificate is not trusted" in notifier.output


def test_each_chat_channel_gets_one_copy_and_none_blocks_the_others(settings, start, tls):
    answers = {
        "archived": lambda _: (404, {}),
        "busy": in_turn((429, {"Retry-After": "2"})),
        "ops": in_turn(),
    }
    tries = {channel: [] for channel in answers}

    def answer(body):
        post = json.loads(body)
        tries[post["channel"]].append(delivery_id(post["text"]))
        return answers[post["channel"]](body)

    with Inbox(tls=tls, answer=answer) as chat, Inbox(answer=in_turn((400, {}))) as single:
        notifier = start(
            f"mmosts://{chat.address}/{SECRET}?channels=archived,busy,ops",
            f"json://{single.address}/{SECRET}",
        )
        wait_for(lambda: len(tries["ops"]) >= 3, WAIT_S)
        assert tries == {"archived": list("123"), "busy": list("1123"), "ops": list("123")}
        assert chat.times[3] - chat.times[1] >= 2
        wait_for(lambda: len(single.requests) >= 3, WAIT_S)
        counts = {
            "receiver 1 (mmosts), #archived": 3,
            "receiver 2 (json)": 1,
        }
        assert_reported(settings, notifier, counts)
    assert [delivery_id(json.loads(body)["message"]) for *_, body in single.requests] == list("123")
