"""Compile the stages' kernels on several cores, the first time that they are needed.

Each job calls some kernels on a made-up input, which leaves them in Numba's cache. No job needs
another's result. A kernel that none of them reaches is compiled where it is first called.
"""

import gc
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import as_completed

import click
import numpy as np
import scipy.fft
from numba.core import event

from spallwatch import processes
from spallwatch.dsp import envelope, levels, peaks, statistics, vmd
from spallwatch.models.diagnosis.evidence import examine
from spallwatch.models.diagnosis.family import is_sideband
from spallwatch.models.diagnosis.known import Known
from spallwatch.models.diagnosis.spectra import AveragedSpectra
from spallwatch.models.health import orders
from spallwatch.models.health.baseline import NAMES, Baseline
from spallwatch.models.health.shaft import Shaft
from spallwatch.models.limits import DEFAULT
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.records import Envelope, Head, Peaks

MOST_PROCESSES = 4  # Each takes 300 MB, and the longest job is a third of the work.

FACTS = Facts(rpm=1800, orders=(3.6, 5.4, 2.4, 0.4))
_RATE_HZ, _SAMPLES, _RPM = 12_000.0, 1024, 1800.0


class _NotCached(Exception):
    pass


class _RefuseToCompile(event.Listener):
    def on_start(self, started: event.Event) -> None:
        # A caller's other threads may be compiling functions of their own.
        if started.data["dispatcher"].py_func.__module__.startswith("spallwatch."):
            raise _NotCached

    def on_end(self, _: object) -> None:
        pass


def runs_from_cache(work: Callable[[], object]) -> bool:
    """Do the work, unless it comes to a kernel that has yet to be compiled."""
    try:
        with event.install_listener("numba:compile", _RefuseToCompile()):
            work()
    except _NotCached:
        return False
    return True


def compile_if_new(*, with_vmd: bool = True, may_fork: bool = False) -> None:
    """The compiler never gives back its 150 MB, so it runs in other processes.

    Only a command of ours `may_fork`, which saves importing everything again.
    """
    if runs_from_cache(JOBS[-1]) and (not with_vmd or runs_from_cache(_vmd)):
        return
    if may_fork:
        compile_all(with_vmd=with_vmd)
    else:
        subprocess.run([sys.executable, "-P", "-m", __name__], check=True)


def compile_all(*, with_vmd: bool = True) -> None:
    jobs = [job for job in JOBS if with_vmd or job is not _vmd]
    label, hidden = "Compiling for this machine, only this once", not sys.stderr.isatty()
    with (
        click.progressbar(length=len(jobs), label=label, file=sys.stderr, hidden=hidden) as bar,
        # The compiler makes many objects, and its processes end soon.
        processes.pool(min(processes.cores(), MOST_PROCESSES), gc.disable) as pool,
    ):
        for job in as_completed([pool.submit(_with_room, job) for job in jobs]):
            job.result()
            bar.update(1)


def _with_room(job: Callable[[], None]) -> None:
    """Its large frame makes Python set aside a stack that all of the compiler's calls fit in.

    Python otherwise maps and unmaps 16 KB each time that a deep call crosses the stack's end.
    """
    job()


_with_room.__code__ = _with_room.__code__.replace(co_stacksize=2**16)


def _window() -> np.ndarray:
    return np.random.default_rng(0).normal(size=(2, _SAMPLES)).astype(np.float32)


def _head() -> Head:
    return Head(
        id="",
        asset="",
        number=0,
        time=0,
        rate_hz=_RATE_HZ,
        samples=_SAMPLES,
        channels=["x"],
        rpm=_RPM,
        facts=FACTS.carried(),
        register="",
        models={},
    )


def _diagnosis() -> None:
    codes, averaged = np.full((2, 480), 100, np.uint8), AveragedSpectra()
    codes[:, 72::72] = 180  # an outer race's lines, at 20 cells to an order
    for _ in range(2):
        averaged.add(Envelope(20.0, [500.0, 6000.0] * 2, codes.tobytes(), b""), _RPM, 1.0)
    examine(averaged, Known.of(_head(), FACTS.build()))
    is_sideband(1.0, 1.0, 1.0, 1.0)


def _orders() -> None:
    lines = peaks.unpack(Peaks(b"", bytes(4 * (peaks.OCTAVES + 1)), b""), 1)
    Shaft().find(lines.spectrum, _head(), FACTS.build(), DEFAULT)
    orders.read(lines, np.ones(1), 1.0, _RPM / 60, 0, 0)


def _baseline() -> None:
    values = np.zeros((1, len(NAMES)))
    Baseline.of(["x"]).compare(_head(), values, DEFAULT, learn_up_to=1, harmless=True, confirm=1)


def _envelope() -> None:
    envelope.envelope_evidence(_window(), scipy.fft.rfft(_window()), _RATE_HZ, _RPM, 24.0)


def _peaks() -> None:
    peaks.peaks(scipy.fft.rfft(_window()), _SAMPLES, _RATE_HZ)


def _levels() -> None:
    levels.levels(_window(), scipy.fft.rfft(_window()), _RATE_HZ, _RPM)


def _vmd() -> None:
    vmd.denoise(_window())


def _statistics() -> None:
    statistics.statistics(_window())


# The longest come first, so that the processes end together.
JOBS = (_diagnosis, _envelope, _orders, _baseline, _peaks, _levels, _vmd, _statistics)

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    compile_all()
