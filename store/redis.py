"""Connecting to Redis."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from spallwatch.errors import BadInput, Unavailable
from spallwatch.settings import Settings

TIMEOUT_S = 10


def connect(settings: Settings) -> Any:
    """A client that is safe to share between threads. It connects on first use."""
    url = settings.server("redis")
    url = url if "://" in url else f"redis://{url}"
    if settings.redis_ca and not url.startswith("rediss://"):
        raise BadInput("redis_ca is set, so the redis setting must begin with rediss://")
    try:
        return redis.Redis.from_url(
            url,
            password=settings.redis_password,
            socket_timeout=TIMEOUT_S,
            socket_connect_timeout=TIMEOUT_S,
            retry=Retry(NoBackoff(), 1),  # once, for a connection that a restart has closed
            **({"ssl_ca_certs": str(settings.redis_ca)} if settings.redis_ca else {}),
        )
    except ValueError:  # Its message may quote a part of the password.
        raise BadInput("The redis setting is not a URL such as redis://host:6379/0") from None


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
