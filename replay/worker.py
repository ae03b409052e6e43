"""The program that a replay runs: a worker that ends with the replay, however that ends."""

import os
import threading

from spallwatch.agents.runtime.worker import run
from spallwatch.logs import start_logging
from spallwatch.schemas.stages import SOURCES
from spallwatch.settings import load_settings


def _end_with_parent() -> None:
    os.read(0, 1)  # The parent holds the pipe open, so this returns even after its SIGKILL.
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    start_logging()
    os._exit(run(load_settings(), list(SOURCES)))
