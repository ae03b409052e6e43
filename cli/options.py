"""What the commands share: the kinds of value, the settings' flags and the catalog."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spallwatch.settings import Settings, load_settings

if TYPE_CHECKING:
    from spallwatch.store.catalog import Catalog

Callback = Callable[..., Any]

ANY_PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
POSITIVE = click.FloatRange(0, min_open=True)

SETTINGS_FLAGS = {
    "config": ("FILE", "A TOML file of settings."),
    "kafka": ("HOST:PORT", "Kafka's bootstrap servers. [default: those of `up`]"),
    "redis": ("URL", "The Redis server. [default: that of `up`]"),
    "prefix": ("NAME", "Of topics, consumer groups and Redis keys. [default: spallwatch]"),
    "home": ("DIR", "Where `up` keeps its data."),
}


def add_flags(command: Callback, flags: dict[str, tuple[str, str]], **more: Any) -> Callback:
    """A flag for each name, metavar and help text. `more` has further keywords for some names."""
    for name, (metavar, text) in reversed(flags.items()):
        flag = "--" + name.removesuffix("_hz").removesuffix("_s").replace("_", "-")
        add = click.option(flag, name, metavar=metavar, help=text, **more.get(name, {}))
        command = add(command)
    return command


def with_settings(function: Callback) -> Callback:
    """Add the flags, and pass the command `settings` in their place. Goes next to the `def`."""

    @functools.wraps(function)
    def command(**options: Any) -> Any:
        flags = {name: options.pop(name) for name in SETTINGS_FLAGS}
        return function(settings=load_settings(**flags), **options)

    return add_flags(command, SETTINGS_FLAGS)


def open_catalog(settings: Settings) -> "Catalog":
    """Imports Kafka's client only when called, so that `--help` starts without it."""
    from spallwatch.store import setup

    return setup.open_catalog(settings)
