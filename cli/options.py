"""The flags that every command with settings shares."""

import functools
from collections.abc import Callable
from typing import Any

import click

_FLAGS = {
    "config": ("FILE", "A TOML file of settings."),
    "kafka": ("HOST:PORT", "Kafka's bootstrap servers. [default: those of `up`]"),
    "redis": ("URL", "The Redis server. [default: that of `up`]"),
    "prefix": ("NAME", "Of topics, consumer groups and Redis keys. [default: spallwatch]"),
    "home": ("DIR", "Where `up` keeps its data."),
}


def with_settings(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags, and pass the command `settings` in their place. Goes next to the `def`."""

    @functools.wraps(function)
    def command(*args: Any, **options: Any) -> Any:
        from spallwatch.settings import load_settings

        flags = {name: options.pop(name) for name in _FLAGS}
        return function(*args, settings=load_settings(**flags), **options)

    for name, (metavar, text) in reversed(_FLAGS.items()):
        command = click.option(f"--{name}", metavar=metavar, help=text)(command)
    return command
