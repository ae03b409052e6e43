"""Reading the logs of the stack's programs."""

import time
from collections.abc import Callable
from pathlib import Path

from spallwatch.errors import Unavailable

START_TIMEOUT_S = 1800  # after a crash a server reads its data back before it answers


def start_afresh(log: Path) -> None:
    """Sets the last run's log aside, so that its ready line is not taken for this run's."""
    if log.exists():
        log.replace(f"{log}.previous")
    log.touch()


def wait_for_line(log: Path, text: str, exited: Callable[[], bool]) -> str:
    """Waits for a program to say `text`, and returns the rest of that line.

    It reads the log because another program might be the one that answers on the port.
    """
    deadline = time.monotonic() + START_TIMEOUT_S
    while True:
        _, found, rest = _read(log).partition(text)
        if found and "\n" in rest:
            return rest.partition("\n")[0]
        if exited() or time.monotonic() > deadline:
            raise Unavailable(f"{log.stem} did not start. The end of {log}:\n{last_lines(log)}")
        time.sleep(0.05)


def last_lines(log: Path, count: int = 15) -> str:
    return "\n".join(_read(log).splitlines()[-count:])


def _read(log: Path) -> str:
    try:
        return log.read_text(errors="replace")
    except FileNotFoundError:  # It is being rotated.
        return ""
