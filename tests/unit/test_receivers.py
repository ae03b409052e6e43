"""Which service an entry of `notify` names. Nothing is sent."""

import pytest

from spallwatch.errors import BadInput
from spallwatch.notify.receivers import receiver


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
