"""What the Kafka and Redis servers share: a folder, a log and a process."""

import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from spallwatch.settings import load_settings
from spallwatch.stack.logs import start_afresh, wait_for_line

STOP_TIMEOUT_S = 30


@dataclass(frozen=True)
class Certificate:
    """A server's TLS certificate chain and its PKCS #8 key, as PEM files."""

    chain: Path
    key: Path


def write_private(path: Path, text: str) -> None:
    """Replaces a file in one step with one that only its owner can read."""
    draft = path.with_name(f"{path.name}.new")
    with open(draft, "w", encoding="utf-8", opener=lambda p, f: os.open(p, f, 0o600)) as file:
        file.write(text)
    draft.replace(path)


class Server(ABC):
    """A server on loopback that keeps its data in `folder`.

    `start` runs it as a child process. A supervisor can run it instead: in `folder`, with the
    command that `prepare` returns and its output in `log`.
    """

    name: str
    ready_line: str

    def __init__(self, folder: Path, log: Path | None, cache: Path | None) -> None:
        self.folder = folder.absolute()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.log = log or self.folder / f"{self.name}.log"
        self.cache = cache or load_settings().cache
        self.process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def configure(self) -> list[str]:
        """Installs the server if need be, writes its files and returns its command."""

    def prepare(self) -> list[str]:
        command = self.configure()
        start_afresh(self.log)
        return command

    def wait_until_ready(self, exited: Callable[[], bool]) -> None:
        wait_for_line(self.log, self.ready_line, exited)

    def launch(self) -> None:
        """Starts the process without waiting for it."""
        command = self.prepare()
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def start(self) -> None:
        try:
            if not self.running:
                self.launch()
            self.wait_until_ready(lambda: not self.running)
        except BaseException:
            self.kill()
            raise

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def stop(self) -> None:
        if self.process is not None:
            self.process.terminate()
            try:
                self.process.wait(STOP_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                self.kill()

    def kill(self) -> None:
        """Ends the process as a crash would."""
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
