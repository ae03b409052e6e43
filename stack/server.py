"""What the Kafka and Redis servers share: a folder and a log."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from spallwatch.settings import load_settings
from spallwatch.stack.logs import start_afresh, wait_for_line

STOP_TIMEOUT_S = 30


def write_private(path: Path, text: str) -> None:
    """Replaces a file in one step with one that only its owner can read."""
    draft = path.with_name(f"{path.name}.new")
    with open(draft, "w", encoding="utf-8", opener=lambda p, f: os.open(p, f, 0o600)) as file:
        file.write(text)
    draft.replace(path)


class Server(ABC):
    """A server on loopback that keeps its data in `folder`.

    A supervisor runs it in `folder`, with the command that `prepare` returns
    and its output in `log`.
    """

    name: str
    ready_line: str

    def __init__(self, folder: Path, log: Path | None = None, cache: Path | None = None) -> None:
        self.folder = folder.absolute()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.log = log or self.folder / f"{self.name}.log"
        self.cache = cache or load_settings().cache

    @abstractmethod
    def configure(self) -> list[str]:
        """Installs the server if need be, writes its files and returns its command."""

    def prepare(self) -> list[str]:
        command = self.configure()
        start_afresh(self.log)
        return command

    def wait_until_ready(self, exited: Callable[[], bool]) -> None:
        wait_for_line(self.log, self.ready_line, exited)
