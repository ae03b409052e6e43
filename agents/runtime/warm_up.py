"""Have the kernels ready before a worker joins a group, where compiling would look like a stall."""

import subprocess
import sys

import numpy as np
from numba.core import event

from spallwatch.agents.chain import Chain
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.measurement import measurement


class _NotCached(Exception):
    pass


class _RefuseToCompile(event.Listener):
    def on_start(self, _: object) -> None:
        raise _NotCached

    def on_end(self, _: object) -> None:
        pass


def warm_up() -> None:
    try:
        with event.install_listener("numba:compile", _RefuseToCompile()):
            _run_stages()
    except _NotCached:
        # The compiler never gives back its 150 MB, so another process fills the cache.
        subprocess.run([sys.executable, "-P", "-m", __name__], check=True)
        _run_stages()


def _run_stages() -> None:
    chain = Chain(Facts(rpm=1800, orders=(3.6, 5.4, 2.4, 0.4)))
    for number, window in enumerate(np.random.default_rng(0).normal(size=(3, 2, 4096))):
        chain.feed(measurement("warm-up", number, window, rate_hz=12_000, unit="g"))


if __name__ == "__main__":
    _run_stages()
