"""Send through Apprise, and learn what became of the message at each target.

Apprise tells only whether all of a URL's targets took a message. So this module replaces its
list of the targets that were reached, and hooks into its HTTP and SMTP calls to see the answers.
Importing the module installs the hooks. They act only within `send`.
"""

import re
from collections.abc import Hashable
from contextvars import ContextVar
from dataclasses import replace
from email.utils import parseaddr
from typing import Any

import apprise
import requests
from apprise.plugins.email import base as mail
from apprise.plugins.email.smtp import AppriseSMTPController

from spallwatch.notify.delivery import (
    WHOLE_RECEIVER,
    Cause,
    DeliveryState,
    Failure,
    connection_failure,
    http_failure,
    smtp_failure,
)

# A channel, a user, a phone number or a mail address. Any other target may be a token.
_PUBLIC_NAME = re.compile(r"[#@][\w.-]+|\+\d{7,15}|[\w.+-]+@[\w.-]+")
_UNEXPLAINED = Failure(Cause.OUTAGE, "the service was not reached, or refused")


def service_at(url: str) -> Any:
    """Apprise's plugin for a URL, or None."""
    # After its own time limit Apprise would go on sending in the background, and we would repeat.
    service = apprise.Apprise.instantiate(url, asset=apprise.AppriseAsset(service_timeout=0))
    if service is not None:
        # Retries are ours, and the failure of an optional service would pass for a success.
        service.retry, service.optional = 0, False
    return service


def send(service: Any, state: DeliveryState, **message: Any) -> list[Failure]:
    """Send to the targets that are not settled."""
    attempt = _Attempt(service, state)
    if not isinstance(service, mail.NotifyEmail):  # Its own list leaves out cc and bcc.
        service.is_delivered, service.mark_delivered = attempt.is_delivered, attempt.mark_delivered
    token = _attempt.set(attempt)
    try:
        # Apprise escapes plain text for services that take HTML or Markdown.
        sent = apprise.Apprise(service).notify(body_format=apprise.NotifyFormat.TEXT, **message)
    finally:
        _attempt.reset(token)
    return [] if sent else attempt.failures()


class _Attempt:
    """A plugin asks `is_delivered` before it turns to a target, and marks each that succeeds."""

    def __init__(self, service: Any, state: DeliveryState) -> None:
        self._service, self._state = service, state
        copies = (*getattr(service, "cc", ()), *getattr(service, "bcc", ()))
        self._has_several_targets = len(service) + len(copies) > 1
        self._current: Hashable = WHOLE_RECEIVER
        self._names: dict[Hashable, str] = {}
        self._pieces: list[Hashable] = []
        self._answers: dict[Hashable, Failure] = {}

    def is_delivered(self, key: Any, per_message: bool = False) -> bool:
        target = self._service._slot(key, per_message)
        if type(key) is object:  # Apprise's key for a whole message, or a piece of a long one.
            self._pieces.append(target)
            self._current = target
            return target in self._state.settled
        name = "".join(map(str, key)) if isinstance(key, tuple) else str(key)
        return not self.turn_to(target, name)

    def mark_delivered(self, key: Any, per_message: bool = False) -> None:
        self._state.settled.add(self._service._slot(key, per_message))
        # With one target, a plugin marks the steps of its delivery, such as an icon.
        self._state.reached_some |= self._has_several_targets and type(key) is not object

    def turn_to(self, target: Hashable, name: str) -> bool:
        """The answers that follow are this target's. False if it is settled."""
        if target in self._state.settled:
            return False
        self._current = target
        self._names[target] = name if _PUBLIC_NAME.fullmatch(name) else "one of its targets"
        return True

    def reached(self, target: Hashable) -> None:
        self._state.settled.add(target)
        self._state.reached_some = True

    def hear(self, answer: Failure) -> None:
        """Keep the failure that is reported if the current target is not marked as delivered."""
        self._answers[self._current] = answer

    def failures(self) -> list[Failure]:
        settled = self._state.settled
        targets = [target for target in self._names if target not in settled]
        pieces = [piece for piece in self._pieces if piece not in settled]
        return [
            replace(
                self._answers.get(target, _UNEXPLAINED),
                target=target,
                target_name=self._names.get(target, "") if self._has_several_targets else "",
            )
            for target in targets or pieces or [WHOLE_RECEIVER]
        ]


_attempt: ContextVar[_Attempt | None] = ContextVar("attempt", default=None)
_send_request = requests.Session.send


def _send_request_and_listen(session: Any, request: Any, **options: Any) -> Any:
    if (attempt := _attempt.get()) is None:
        return _send_request(session, request, **options)
    try:
        response = _send_request(session, request, **options)
    except requests.RequestException as error:
        attempt.hear(connection_failure(error))
        raise
    if response.status_code < 300:  # Some services put their refusal in the body.
        attempt.hear(Failure(Cause.SETUP, "the service did not accept it"))
    else:
        attempt.hear(http_failure(response.status_code, response.headers.get("Retry-After")))
    if response.status_code == 429:
        # Some plugins would sleep for as long as they are told, with nothing in the log.
        raise requests.HTTPError(response=response)
    return response


class _MailConnection(AppriseSMTPController):
    """Gives each address an envelope of its own, so each gets one copy and its own answer."""

    def __enter__(self) -> Any:
        try:
            return super().__enter__()
        except OSError as error:
            if attempt := _attempt.get():
                attempt.hear(smtp_failure(error))
            raise

    def sendmail(self, from_addr: str, to_addrs: list[str], message: str) -> bool:
        if (attempt := _attempt.get()) is None:
            return super().sendmail(from_addr, to_addrs, message)
        connection: Any = self._socket
        all_taken = True
        for _, address in map(parseaddr, to_addrs):
            if attempt.turn_to(address, address):
                try:
                    connection.sendmail(from_addr, [address], message)
                    attempt.reached(address)
                except OSError as error:  # which includes every error of smtplib
                    attempt.hear(smtp_failure(error))
                    all_taken = False
        return all_taken


requests.Session.send = _send_request_and_listen  # type: ignore[method-assign, assignment]
mail.AppriseSMTPController = _MailConnection  # type: ignore[misc]
