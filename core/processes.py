"""Work on several cores, in processes that never outlive the command."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from spallwatch.errors import SpallwatchError


def cores() -> int:
    from joblib import cpu_count  # It heeds the CPU quota of a container.

    return cpu_count()


@contextmanager
def pool(size: int, prepare: Callable[..., object], *given: Any) -> Iterator[ProcessPoolExecutor]:
    """Each process first calls `prepare(*given)`. It may fork, so it is only for our commands."""
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(size, initializer=partial(_begin, prepare, *given)) as executor:
        try:
            yield executor
        except BrokenExecutor:
            raise SpallwatchError("One of its processes was killed, perhaps for memory.") from None
        except BaseException:  # The pool would first finish all its work, even after Ctrl-C.
            for process in set(multiprocessing.active_children()) - others:
                process.kill()
            raise


def _begin(prepare: Callable[..., object], *given: Any) -> None:
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.SIG_DFL)  # Only the command answers these.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    prepare(*given)


def _end_with_parent() -> None:
    """A pool's processes would otherwise wait for ever once it has been killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
