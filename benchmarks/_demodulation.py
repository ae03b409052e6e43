"""Three ways to demodulate, on real race faults mixed into other rigs' sound machines."""

import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
from scipy import fft, signal

from benchmarks.harness import Row, duration
from spallwatch.dsp.envelope import envelope_evidence, unpack_spectra
from spallwatch.dsp.envelope_peaks import local_floor
from spallwatch.evaluation import diagnosis_trials as trials
from spallwatch.readers.example import Example
from spallwatch.schemas.measurement import signals

RATE_HZ, STEP_HZ, CELLS = 20_000, 0.5, 1300
BANDS_HZ = ((500, 10_000), (1000, 4000), (2500, 10_000), (5000, 10_000))
Method = Callable[[np.ndarray], np.ndarray]  # one second of samples to spectra, as (bands, CELLS)


def whitened_envelope(window: np.ndarray) -> np.ndarray:
    record = envelope_evidence(window[None], fft.rfft(window[None]), RATE_HZ, 1440, CELLS / 48)
    return unpack_spectra(record)[:-1, :CELLS]


def kurtogram(window: np.ndarray) -> np.ndarray:
    """The squared envelope's spectrum in the band of the highest kurtosis, from 36 bands."""
    spectrum = fft.rfft(window)
    bands = (band for count in (1, 2, 3, 4, 6, 8, 12) for band in np.array_split(spectrum, count))
    envelopes = (np.abs(fft.ifft(band, 4000 * (1 + band.size // 2000))) ** 2 for band in bands)
    best = max((power / power.mean() - 1 for power in envelopes), key=np.var)
    return np.abs(fft.rfft(best, 2 * best.size)[None, :CELLS]) ** 2 / best.size**2


def coherence(window: np.ndarray, size: int = 128, hop: int = 8) -> np.ndarray:
    """Spectral coherence from a short-time FFT, after Antoni's Fast-SC, averaged over bands."""
    taper, rates_hz = signal.windows.hann(size, sym=False), np.arange(CELLS) * STEP_HZ
    frames = fft.rfft(np.lib.stride_tricks.sliding_window_view(window, size)[::hop] * taper)
    frames /= np.sqrt((np.abs(frames) ** 2).mean(axis=0))
    total, gains = np.zeros((CELLS, frames.shape[1]), complex), np.zeros(CELLS)
    for shift in range(int(rates_hz[-1] * size / RATE_HZ) + 2):
        products = frames * np.roll(frames, shift, axis=1).conj()
        turns = np.outer(rates_hz / RATE_HZ - shift / size, np.arange(size))
        gain = np.abs(np.exp(-2j * np.pi * turns) @ taper**2)
        cyclic = fft.fft(products - products.mean(axis=0), 2 * RATE_HZ // hop, axis=0)[:CELLS]
        total, gains = total + cyclic * ((-1) ** shift * gain)[:, None], gains + gain**2
    power, hz = np.abs(total / gains[:, None]) ** 2, fft.rfftfreq(size, 1 / RATE_HZ)
    return np.array([power[:, (hz >= low) & (hz < high)].mean(axis=1) for low, high in BANDS_HZ])


def height_db(spectra: np.ndarray, fault: Example) -> float:
    """The mean height of the fault's first three harmonics, at the best band and slip."""
    assert fault.rpm and fault.orders
    hz = fault.rpm / 60 * fault.orders[fault.fault == "inner"] * np.linspace(0.98, 1.02, 161)
    cells = np.rint(np.outer(hz, (1, 2, 3)) / STEP_HZ).astype(int).clip(0, CELLS - 1)
    heights = [10 * np.log10(row / local_floor(row, 150) + 1e-9)[cells] for row in spectra]
    return float(np.mean(heights, axis=2).max())


def run(data: Path) -> Iterator[Row]:
    examples = trials.labelled(data)
    faults = list(filter(trials.is_race_fault, examples))[::2]
    sound = [one for one in examples if one.fault == "normal"]

    def averaged(method: Method, example: Example, db: float | None = None) -> np.ndarray:
        others = [one for one in sound if one.kind != example.kind]
        under = others[examples.index(example) % len(others)]
        trial = trials.Trial("", rate_hz=RATE_HZ, level_db=db, windows=2)
        read = trials.measurements(example, trial, under)
        joined = np.concatenate([signals(m.samples, m.channels)[0] for m in read])
        windows = joined[: 2 * RATE_HZ].reshape(2, -1)  # A slow shaft's own are longer.
        return np.mean([method(window - window.mean()) for window in windows], axis=0)

    noise = np.random.default_rng(0).standard_normal(RATE_HZ, np.float32)
    for method in (whitened_envelope, kurtogram, coherence):
        # Each method's bar is what the sound machines pass at 3% of the faults' rates.
        alone = [averaged(method, one) for one in sound]
        bar = np.quantile([height_db(*pair) for pair in product(alone, faults)], 0.97)
        found = [
            sum(height_db(averaged(method, f, db), f) > bar for f in faults) for db in (-10, -20)
        ]
        began = time.process_time()
        method(noise)
        seconds = duration(time.process_time() - began)
        said = f"of {len(faults)} faults, {found[0]} show at -10 dB and {found[1]} at -20 dB"
        yield Row(f"{method.__name__.replace('_', ' ')}, 1 s at 20 kHz", seconds, said)
