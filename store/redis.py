"""Connecting to Redis."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from spallwatch.errors import BadInput, Unavailable
from spallwatch.settings import Settings

TIMEOUT_S = 10
_ROLE_TRUSTED_S = 1.0  # the longest that a connection goes on using a demoted primary


class _PrimaryPool(redis.ConnectionPool):
    """Follows a failover. A demoted primary keeps its connections, and answers with stale data."""

    def get_connection(self, *args: Any, **kwargs: Any) -> Any:
        connection: Any = super().get_connection(*args, **kwargs)
        try:
            if time.monotonic() >= getattr(connection, "role_trusted_until", 0):
                _lead_to_primary(connection)
                connection.role_trusted_until = time.monotonic() + _ROLE_TRUSTED_S
        except BaseException:
            connection.disconnect()
            self.release(connection)
            raise
        return connection


def _lead_to_primary(connection: Any) -> None:
    with suppress(redis.ConnectionError, redis.TimeoutError):
        if not _is_replica(connection):
            return
    connection.disconnect()  # The next command looks the address up again.
    if _is_replica(connection):
        raise redis.ConnectionError("it is a replica, and Spallwatch needs the primary")


def _is_replica(connection: Any) -> bool:
    connection.send_command("HELLO")  # Unlike ROLE and INFO, every account may call it.
    try:
        reply = connection.read_response()
    except redis.ResponseError:  # Some proxies do not know the command.
        return False
    fields = reply if isinstance(reply, dict) else dict(zip(reply[::2], reply[1::2], strict=True))
    return fields.get(b"role") == b"replica"


def connect(settings: Settings) -> Any:
    """A client that is safe to share between threads. It connects on first use."""
    url = settings.server("redis")
    url = url if "://" in url else f"redis://{url}"
    if settings.redis_ca and not url.startswith("rediss://"):
        raise BadInput("redis_ca is set, so the redis setting must begin with rediss://")
    try:
        pool = _PrimaryPool.from_url(
            url,
            password=settings.redis_password,
            socket_timeout=TIMEOUT_S,
            socket_connect_timeout=TIMEOUT_S,
            retry=Retry(NoBackoff(), 1),  # once, for a connection that a restart has closed
            **({"ssl_ca_certs": str(settings.redis_ca)} if settings.redis_ca else {}),
        )
    except ValueError:  # Its message may quote a part of the password.
        raise BadInput("The redis setting is not a URL such as redis://host:6379/0") from None
    return redis.Redis.from_pool(pool)


def address(settings: Settings) -> str:
    """The server's address without its password."""
    url = urlsplit(
        settings.server("redis") if "://" in str(settings.redis) else f"//{settings.redis}"
    )
    return url.netloc.rpartition("@")[2] or url.path


@contextmanager
def reaching(settings: Settings) -> Iterator[None]:
    """Turn the client's errors into Unavailable."""
    try:
        yield
    except redis.RedisError as error:
        raise Unavailable(f"Redis at {address(settings)} is unavailable: {error}") from None


def answers(settings: Settings, pipeline: Any) -> list[Any]:
    """Run a pipeline. A refusal is raised as Redis worded it: the client would quote the data."""
    with reaching(settings):
        found: list[Any] = pipeline.execute(raise_on_error=False)
        for answer in found:
            if isinstance(answer, redis.RedisError):
                raise answer
    return found
