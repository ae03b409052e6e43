"""What an accelerometer on a bearing housing sees, from the physics of the bearing.

A spall is struck once for each rolling element that passes it. The strikes come at the defect's
frequency, with slip, and are hardest in the load zone. Each rings the housing's resonance. Under
them lie the shaft's harmonics, the motor's hum and broadband noise.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from spallwatch.errors import BadInput
from spallwatch.models.bearings import Orders, orders_from_geometry
from spallwatch.schemas.units import G_PER_UNIT
from spallwatch.schemas.vocabulary import Part

FAULTS: tuple[Part, ...] = ("inner", "outer", "ball", "cage")  # Seeded runs rely on the order.

ORDERS_6205 = orders_from_geometry(9, 0.3126, 1.537)

SHAFT_HARMONICS = (1.0, 0.4, 0.15, 0.06)  # of velocity: unbalance, then a little misalignment
SPEED_EXPONENT = 1.2  # bearing vibration grows a little faster than speed
HUM = 0.05  # the motor's line at twice the mains frequency, against the background's RMS
LOAD_ZONE = 0.7  # Stribeck's load distribution factor: a little over half the ring is loaded
UNLOADED = 0.1  # how hard a strike is outside the load zone
STRIKE_SPREAD = 0.2  # standard deviation of the log of a strike's force
ROUGHENING = 0.15  # broadband noise that a worn track adds, against the RMS of its strikes
CROSS_AXIS = 0.6  # what each further channel sees of the strikes, against the one before


@dataclass(frozen=True)
class Machine:
    """One bearing position and how it is sampled. Levels hold at the nominal `rpm`."""

    orders: Orders = ORDERS_6205
    rpm: float = 1800.0
    rate_hz: float = 25_600.0
    samples: int = 8192
    channels: int = 1
    noise_g: float = 0.1  # RMS of the healthy background
    shaft_mm_s: float = 0.7  # RMS velocity at shaft speed
    resonance: float = 0.16  # in cycles per sample, so that it lies in the band at any rate
    damping: float = 0.05
    slip: float = 0.01  # standard deviation of the time between strikes, against its mean
    mains_hz: float = 50.0

    def __post_init__(self) -> None:
        for name in ("rpm", "rate_hz", "samples", "channels", "damping"):
            if not 0 < getattr(self, name) < math.inf:
                raise BadInput(f"a machine's {name} must be above zero, not {getattr(self, name)}")

    def window(
        self,
        rng: np.random.Generator,
        fault: Part | None = None,
        strength: float = 1.0,
        rpm: float | None = None,
    ) -> NDArray[np.float32]:
        """One window in g, of shape (channels, samples).

        `strength` is the RMS of the fault's ringing against that of the healthy background.
        """
        from scipy.fft import irfft, rfft

        rpm = self.rpm if rpm is None else rpm
        level = self.noise_g * (rpm / self.rpm) ** SPEED_EXPONENT
        strength = strength if fault else 0.0
        bins = len(self._background)
        noise = rng.standard_normal((self.channels, 2 * bins), np.float32).view(np.complex64)
        spectra = noise * (self._background * (level * math.hypot(1, ROUGHENING * strength)))
        if fault and strength and rpm:
            ringing = rfft(self._strikes(rng, fault, rpm / 60)) * self._response
            spectra += np.outer(level * strength * CROSS_AXIS ** np.arange(self.channels), ringing)
        return irfft(spectra, self.samples) + self._tones(rng, rpm, level)

    def _strikes(self, rng: np.random.Generator, fault: Part, shaft_hz: float) -> NDArray:
        """The force of the strikes on the sample grid, with a mean square of about one."""
        bpfo, bpfi, bsf, ftf = self.orders
        # Strikes a revolution, and the turns that the defect makes through the load zone in one.
        order, carried = {
            "outer": (bpfo, 0.0),
            "inner": (bpfi, 1.0),
            "ball": (2 * bsf, ftf),
            "cage": (ftf, 0.0),
        }[fault]
        gap = self.rate_hz / (order * shaft_hz)
        count = int(1.1 * self.samples / gap) + 3
        at = gap * (np.cumsum(1 + self.slip * rng.standard_normal(count)) - 1 - rng.random())
        force = rng.lognormal(-(STRIKE_SPREAD**2), STRIKE_SPREAD, count)
        if carried:
            angle = 2 * np.pi * (carried * shaft_hz / self.rate_hz * at + rng.random())
            force *= _load(angle) / _LOAD_RMS
        if fault == "ball":
            force *= np.resize([1.2, 0.75], count)  # the inner race is further from the sensor
        inside = (at >= 0) & (at < self.samples - 0.5)
        where = np.rint(at[inside]).astype(int)
        return np.bincount(where, force[inside] * math.sqrt(gap), self.samples).astype(np.float32)

    def _tones(self, rng: np.random.Generator, rpm: float, level: float) -> NDArray:
        harmonics = rpm / 60 * np.arange(1, len(SHAFT_HARMONICS) + 1)
        velocity = self.shaft_mm_s * rpm / self.rpm * np.array(SHAFT_HARMONICS)
        hz = np.append(harmonics, 2 * self.mains_hz)
        rms = np.append(2 * np.pi * harmonics * velocity * G_PER_UNIT["mm/s2"], HUM * level)
        rms[hz >= self.rate_hz / 2] = 0  # the anti-aliasing filter
        turns = np.outer(hz / self.rate_hz, np.arange(float(self.samples))) + rng.random(
            (len(hz), 1)
        )
        waves = np.sin((2 * np.pi * (turns - np.floor(turns))).astype(np.float32))
        return (math.sqrt(2) * rms).astype(np.float32) @ waves

    @cached_property
    def _response(self) -> NDArray:
        """The acceleration of a damped mass on a spring, with a mean square gain of one."""
        ratio = np.fft.rfftfreq(self.samples) / self.resonance
        response = ratio**2 / (1 - ratio**2 + 2j * self.damping * ratio) / (1 + (ratio / 2) ** 4)
        return _unit_gain(response).astype(np.complex64)

    @cached_property
    def _background(self) -> NDArray:
        """The amplitude spectrum of noise with an RMS of one: a floor, and the resonance."""
        shape = _unit_gain(np.hypot(1, 0.7 * np.abs(self._response)))
        return (shape * math.sqrt(self.samples / 2)).astype(np.float32)


def _unit_gain(response: NDArray) -> NDArray:
    return response / (math.sqrt(np.mean(np.abs(response) ** 2)) or 1)


def _load(angle: NDArray) -> NDArray:
    """Stribeck's load on a ball at this angle from the middle of the load zone."""
    return UNLOADED + np.maximum(1 - (1 - np.cos(angle)) / (2 * LOAD_ZONE), 0) ** 1.5


_LOAD_RMS = math.sqrt(np.mean(_load(np.linspace(0, 2 * np.pi, 360, endpoint=False)) ** 2))
