"""Spallwatch's own commands as child processes."""

import os
import sys

from spallwatch.settings import Settings


def connection_only(settings: Settings) -> Settings:
    """Default settings that keep only the cache folder and how to reach the servers."""
    kept = [n for n in Settings.__struct_fields__ if n.startswith(("kafka", "redis", "cache"))]
    return Settings(**{name: getattr(settings, name) for name in kept})


def command_line(*arguments: object) -> list[str]:
    return [sys.executable, "-P", "-m", "spallwatch", *map(str, arguments)]


def child_environment(settings: Settings) -> dict[str, str]:
    """Gives a child these settings, and none from a variable or file that they override."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("SPALLWATCH_")}
    fixed = {"SPALLWATCH_CONFIG": os.devnull, "PYTHONUNBUFFERED": "1"}
    return inherited | settings.environment() | fixed
