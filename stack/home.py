"""The folder in which a stack keeps its data, held by one stack at a time."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil
from filelock import FileLock, Timeout

from spallwatch.errors import Unavailable
from spallwatch.stack.ports import free_port
from spallwatch.stack.server import write_private

# Every process of a stack inherits this variable. Unlike a list of process ids, it is never out
# of date and never matches an unrelated process.
MARK = "STARTED_BY_SPALLWATCH_IN"

FAILING_EXITS, FAILING_WITHIN_S = 3, 300  # One exit may be chance. Several have a lasting cause.


class Home:
    """Entering takes the folder and clears up after a stack that was killed."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.logs = self.path / "logs"
        self.mark = {MARK: str(self.path)}
        self._lock = FileLock(self.path / "stack.lock", blocking=False)
        self._addresses = self.path / "stack.json"
        self._exits = self.path / "exits.json"

    def __enter__(self) -> Self:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise Unavailable(
                f"A stack is already running in {self.path}. `spallwatch status` shows it; "
                "for a second one, give another --home."
            ) from None
        self.logs.mkdir(mode=0o700, exist_ok=True)
        self._clear()
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()
        self._lock.release()

    def announce(self, **addresses: str | None) -> None:
        """Tells other commands where the servers are."""
        write_private(self._addresses, json.dumps({"version": 1} | addresses))

    def port(self, name: str, usual: int | None, asked: int | None = None) -> int:
        """A free port: if possible the last run's, since gateways have been pointed at it."""
        file = self.path / f"{name}.port"
        port = free_port(asked, int(file.read_text()) if file.exists() else None, usual)
        write_private(file, str(port))
        return port

    def note_exit(self, program: str) -> None:
        exits = self._recent_exits()
        exits.setdefault(program, []).append(time.time())
        write_private(self._exits, json.dumps(exits))

    def failing(self) -> list[str]:
        """The programs that keep having to be restarted."""
        return [name for name, times in self._recent_exits().items() if len(times) >= FAILING_EXITS]

    def _recent_exits(self) -> dict[str, list[float]]:
        exits = json.loads(self._exits.read_text()) if self._exits.exists() else {}
        since = time.time() - FAILING_WITHIN_S
        return {name: [at for at in times if at > since] for name, times in exits.items()}

    def processes(self) -> list[psutil.Process]:
        """The live processes that a stack started here."""
        return [
            process
            for process in psutil.process_iter(["environ"], ad_value={})
            if (process.info["environ"] or {}).get(MARK) == str(self.path)
            and process.pid != os.getpid()
        ]

    def _clear(self) -> None:
        self._addresses.unlink(missing_ok=True)
        self._exits.unlink(missing_ok=True)
        # Each program recovers from a crash, so it is safe to kill them all.
        while leftovers := self.processes():
            for process in leftovers:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            psutil.wait_procs(leftovers, timeout=3)
