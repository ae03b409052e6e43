"""The denoised signal against vmdpy's on real windows: RMS of the difference, against RMS.

vmdpy fills the Nyquist bin with a copy of its neighbour, so that component is left out of both.
Its stopping rule is absolute: it stops before the modes have settled on quiet windows, and now
and then on a plateau. Each window that misses the target is therefore compared a second time,
with vmdpy run to rest, and the row says so.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import recordings
from benchmarks.harness import Row
from benchmarks.vmd import LONG, PEER_TOLERANCE, PEERS, run_peer
from spallwatch.dsp.vmd import denoise

TARGET = 0.005


def run(data: Path, quick: bool) -> Iterator[Row]:
    share = 20 if quick else 1
    sets = [
        ("PRONOSTIA", recordings.pronostia(data, 500 // share), "vmdpy"),
        ("CWRU", recordings.cwru(data, 60 // share, 12_000), "vmdpy"),
        ("IMS", recordings.ims(data, 20 // share), "vmdpy"),
    ]
    if not quick:  # fast-vmdpy has vmdpy's arithmetic without its gigabytes of history
        sets.append(("CWRU, joined", recordings.cwru(data, 2, LONG), "fast-vmdpy"))
    for name, measurements, peer in sets:
        windows = measurements.reshape(-1, measurements.shape[-1])
        errors = np.array([_error(window, peer, PEER_TOLERANCE) for window in windows])
        missed = windows[errors > TARGET]
        work = f"{name}, {len(windows):,} windows of {windows.shape[1]:,}"
        figures = f"median {np.median(errors):.3%}, worst {errors.max():.3%}"
        yield Row(work, figures, peer, target=f"{TARGET:.1%}", met=not len(missed))
        if len(missed):
            worst = max(_error(window, peer, 0.0) for window in missed)
            yield Row(f"The {len(missed)} that missed", f"worst {worst:.3%}", f"{peer} run to rest")


def _error(window: np.ndarray, peer: str, tolerance: float) -> float:
    theirs = run_peer(PEERS[peer], window.astype(np.float64), tolerance).sum(axis=0)
    difference = _without_nyquist(denoise(window) - theirs)
    return float(np.linalg.norm(difference) / np.linalg.norm(_without_nyquist(theirs)))


def _without_nyquist(signal: np.ndarray) -> np.ndarray:
    wave = np.resize([1.0, -1.0], len(signal))
    return signal - wave * (signal @ wave) / len(signal)
