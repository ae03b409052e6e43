"""Notifications and subscriptions, from alerts written to real Kafka."""

import hashlib
import hmac
import json

import pytest
from inboxes import NAME, Inbox, publish
from servers import wait_for

from spallwatch.errors import BadInput
from spallwatch.notify.receivers import receiver
from spallwatch.stack.ports import LOOPBACK, free_port
from spallwatch.store.setup import prepare

SECRET_PATH = "/T0P-SECRET"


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


TEAMS_PATH = "/workflows/0a1b/triggers/manual/paths/invoke?api-version=1&sig=T0P"
SLACK = "https://hooks.slack.com/services/T000/B000/T0P"


def is_signed(entry):
    """Only a webhook asks for the key. Nothing is sent."""
    asked = []
    receiver(1, entry, lambda: asked.append(entry) or "key")
    return bool(asked)


@pytest.mark.parametrize(
    "entry",
    [
        SLACK,
        f"{SLACK}#level=danger",
        f"https://discord.com/api/webhooks/{'1' * 18}/{'t' * 68}",
        "https://chat.googleapis.com/v1/spaces/AAAA/messages?key=K&token=T0P",
        f"https://a.b.environment.api.powerplatform.com/powerautomate/automations/direct{TEAMS_PATH}",
    ],
)
def test_a_chat_services_own_url_goes_to_apprise(entry):
    assert not is_signed(entry)


@pytest.mark.parametrize(
    "entry",
    [
        "https://example.com/services/T000/B000/T0P",
        "https://mattermost.example.com/hooks/T0P",
        "https://apprise.example.com/notify/T0P",
        "https://notica.usine.example/hook",
        f"https://example.com{TEAMS_PATH}",
        f"https://prod-05.westeurope.logic.azure.com:443{TEAMS_PATH}",
        f"webhook+{SLACK}",
    ],
)
def test_an_ordinary_url_stays_a_signed_webhook(entry):
    assert is_signed(entry)


@pytest.mark.parametrize("entry", [SLACK, f"webhook+{SLACK}"])
def test_a_receiver_keeps_the_position_that_the_first_release_stored(entry):
    assert receiver(1, entry, lambda: "key").name == "notify-ea025cebf3616b9737a7c970"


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
