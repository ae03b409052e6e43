"""Where notifications go: signed webhooks, and mail or chat through Apprise."""

import hashlib
import hmac
import logging
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import parse_qs

import httpx

from spallwatch.errors import BadInput
from spallwatch.schemas.measurement import digest
from spallwatch.schemas.records import Alert
from spallwatch.schemas.vocabulary import LEVELS
from spallwatch.services.alerts import Selection, headline, plain, to_json, when

TIMEOUT_S = 10
_FILTERS = re.compile(r"#((?:site|asset|level)=[^#]*)\Z")

Deliver = Callable[[Alert], str | None]
"""Sends one alert. Returns why it failed, in words that hold no part of the URL, or None."""


@dataclass(frozen=True)
class Receiver:
    label: str  # for logs: any part of a URL but its scheme may be a secret
    name: str  # of its position in the topic
    selection: Selection
    deliver: Deliver


def receiver(number: int, entry: str, secret: Callable[[], str]) -> Receiver:
    """From an entry of the `notify` setting: a URL, perhaps with #site=...&level=... after it."""
    scheme = re.match(r"(\w{1,20})://", entry)
    label = f"receiver {number}" + (f" ({scheme[1]})" if scheme else "")
    filters = _FILTERS.search(entry)
    url = entry[: filters.start()] if filters else entry
    try:
        selection = _selection(filters[1] if filters else "")
        is_webhook = scheme and scheme[1].lower() in ("http", "https")
        deliver = _webhook(url, secret()) if is_webhook else _apprise(url)
    except BadInput as error:
        raise BadInput(f"The notify setting's {label} cannot be used: {error}.") from None
    # A new password keeps the position.
    name = digest(re.sub(r"(://[^/:@]*):[^/@]*@", r"\1@", entry))
    return Receiver(label, f"notify-{name}", selection, deliver)


def _selection(text: str) -> Selection:
    wanted = parse_qs(text, keep_blank_values=True)
    sites, assets = tuple(wanted.pop("site", ())), tuple(wanted.pop("asset", ()))
    level = wanted.pop("level", ["warning"])[-1].lower()
    if wanted or level not in LEVELS:
        raise BadInput("its filters are site=, asset= and level=warning or level=danger")
    return Selection(sites, assets, level)


def signature(secret: str, timestamp: str, body: bytes) -> str:
    signed = hmac.new(secret.encode(), timestamp.encode() + b"." + body, hashlib.sha256)
    return f"sha256={signed.hexdigest()}"


def _webhook(url: str, secret: str) -> Deliver:
    try:
        valid = bool(httpx.URL(url).host)
    except (httpx.InvalidURL, ValueError):
        valid = False
    if not valid:
        raise BadInput("it is not a valid URL")
    # A redirect would take the alert, and any password, to a place that nobody chose.
    client = httpx.Client(timeout=TIMEOUT_S, follow_redirects=False)

    def deliver(alert: Alert) -> str | None:
        body, timestamp = to_json(alert).encode(), str(int(time.time()))
        headers = {
            "Content-Type": "application/json",
            "Spallwatch-Delivery": alert.id,
            "Spallwatch-Timestamp": timestamp,
            "Spallwatch-Signature": signature(secret, timestamp, body),
        }
        try:
            with client.stream("POST", url, content=body, headers=headers) as response:
                return None if response.is_success else f"it answered {response.status_code}"
        except httpx.HTTPError as error:
            distrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            return "its certificate is not trusted" if distrusted else type(error).__name__

    return deliver


def _apprise(url: str) -> Deliver:
    import apprise

    logging.getLogger("urllib3").setLevel(logging.CRITICAL)  # Its warnings quote URLs.
    service = apprise.Apprise()
    if not service.add(url):
        raise BadInput("it is neither an http(s) URL nor one that Apprise knows")

    def deliver(alert: Alert) -> str | None:
        level = "failure" if alert.level == "danger" else "warning"
        moods = {"raised": level, "escalated": level, "cleared": "success", "resolved": "success"}
        sent = service.notify(
            title=_without_mentions(headline(alert)),
            body=_without_mentions(_message(alert)),
            notify_type=moods.get(alert.event, "info"),
            # Apprise then escapes it for services that take HTML or Markdown.
            body_format=apprise.NotifyFormat.TEXT,
        )
        return None if sent else "the service was not reached, or refused"

    return deliver


def _message(alert: Alert) -> str:
    facts, diagnosis, rul = alert.facts, alert.diagnosis, alert.rul
    place = filter(None, (facts.site, facts.machine, facts.position))
    lines = [alert.reason, f"Asset: {', '.join((alert.asset, *place))}"]
    if alert.kind == "bearing" and alert.event in ("raised", "escalated"):
        if diagnosis:
            lines.append(f"Diagnosis: {diagnosis.reason}")
        if rul:
            hours = [f"{seconds / 3600:,.1f}" for seconds in (rul.seconds, rul.low, rul.high)]
            lines.append("Remaining life: {} running hours ({} to {})".format(*hours))
    lines += [f"Time: {when(alert.time)}", f"Case: {alert.case}", f"Delivery: {alert.id}"]
    return "\n".join(map(plain, lines))


def _without_mentions(text: str) -> str:
    """An asset named @everyone must not call a whole chat."""
    return text.replace("@", "@\N{ZERO WIDTH SPACE}")
