"""The command as a process of its own, which is tuned for a quick start and end."""

import atexit
import gc
import sys

from spallwatch.cli.main import main

# These run for months, on large messages, so their garbage must not wait.
_SERVICES = {"dashboard", "bridge", "archive"}


def run() -> None:
    # Imports and a fleet's rows are many objects and no garbage. Walking them again and again
    # would take half of a command's time, and more the larger the fleet.
    if not _SERVICES.intersection(sys.argv[1:2]):
        gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    main()


if __name__ == "__main__":
    run()
