"""One simulated asset's life: how its bearing wears, and what happens to its machine and sensor."""

from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from spallwatch.errors import BadInput
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.measurement import measurement
from spallwatch.schemas.records import Measurement
from spallwatch.schemas.vocabulary import Part
from spallwatch.simulator.machine import Machine

SensorFault = Literal["flat", "stuck", "clipped", "unplugged"]
SENSOR_FAULTS: tuple[SensorFault, ...] = get_args(SensorFault)
Circumstance = Literal["running", "stopped", "speed", "silent"] | SensorFault

# A fault's strength at its onset and at failure. The RMS then rises by 1% and twenty times, which
# spans the run-to-failure records of PRONOSTIA and IMS.
FIRST_STRENGTH, LAST_STRENGTH = 0.15, 20.0
LOAD_SPREAD = 0.04  # standard deviation of the log of the level from one window to the next
SPEED_SPREAD = 0.002  # the same for speed: an induction motor's slip follows its load
FLOOR_G = 0.001  # what an industrial accelerometer reads on a machine at rest
CLIP_AT = 0.7  # an amplifier with too much gain saturates at this many standard deviations


@dataclass(frozen=True)
class Episode:
    """A condition that holds for the measurements from `start` up to, but not including, `stop`."""

    condition: Circumstance
    start: int
    stop: int
    speed: float = 1.0  # against the nominal speed, for the condition "speed"
    channel: int | None = None  # the one that a sensor fault affects; None for all


@dataclass(frozen=True)
class Truth:
    """What the simulator planted at one measurement, to judge the results by."""

    condition: Circumstance
    fault: Part | None  # None before the onset
    strength: float  # RMS of the fault's ringing against the healthy background
    remaining: int | None  # measurements until failure; None if it never fails


@dataclass(frozen=True)
class Asset:
    """Measurements are numbered from 0, and each depends on the seed and its number alone."""

    name: str
    machine: Machine = field(default_factory=Machine)
    seed: int = 0
    fault: Part | None = None
    onset: int = 0  # the first measurement with the fault
    failure: int = 1  # where the fault reaches its full strength, and stays
    episodes: tuple[Episode, ...] = ()
    tachometer: bool = True  # whether measurements state the speed
    facts: Facts = field(default_factory=Facts)

    def __post_init__(self) -> None:
        if self.fault and self.failure <= self.onset:
            raise BadInput(f"failure ({self.failure}) must come after the onset ({self.onset})")

    def truth(self, index: int) -> Truth:
        condition = self._episode(index).condition
        remaining = max(self.failure - index, 0) if self.fault else None
        if not self.fault or index < self.onset:
            return Truth(condition, None, 0.0, remaining)
        worn = min((index - self.onset) / (self.failure - self.onset), 1)
        strength = FIRST_STRENGTH * (LAST_STRENGTH / FIRST_STRENGTH) ** worn
        return Truth(condition, self.fault, strength, remaining)

    def measurement(self, index: int, time: int) -> Measurement:
        """The raw record of measurement `index`, taken at `time` (microseconds since 1970)."""
        samples, rpm = self.window(index)
        stated = rpm if self.tachometer else None
        return measurement(
            self.name, time, samples, rate_hz=self.machine.rate_hz, unit="g", rpm=stated
        )

    def window(self, index: int) -> tuple[NDArray[np.float32], float]:
        """What the sensor gives in g, of shape (channels, samples), and the true speed."""
        episode = self._episode(index)
        rng = np.random.default_rng((self.seed, index))
        if episode.condition == "stopped":
            shape = self.machine.channels, self.machine.samples
            return FLOOR_G * rng.standard_normal(shape, np.float32), 0.0
        samples, rpm = self._running(rng, index, episode.speed)
        affected = slice(None) if episode.channel is None else episode.channel
        if episode.condition == "flat":
            samples[affected] = 0
        elif episode.condition == "stuck":  # the gateway sends the same buffer again and again
            frozen = np.random.default_rng((self.seed, episode.start))
            samples[affected] = self._running(frozen, episode.start, 1.0)[0][affected]
        elif episode.condition == "clipped":
            limit = CLIP_AT * samples[affected].std()
            samples[affected] = samples[affected].clip(-limit, limit)
        elif episode.condition == "unplugged":
            samples[affected] = self._open_input(rng)
        return samples, rpm

    def _running(self, rng: np.random.Generator, index: int, speed: float) -> tuple[NDArray, float]:
        truth = self.truth(index)
        rpm = self.machine.rpm * speed * rng.lognormal(0, SPEED_SPREAD)
        samples = self.machine.window(rng, truth.fault, truth.strength, rpm)
        return samples * rng.lognormal(0, LOAD_SPREAD), rpm

    def _open_input(self, rng: np.random.Generator) -> NDArray:
        """An open cable picks up the mains, over the converter's own noise."""
        machine = self.machine
        turns = np.arange(machine.samples) * machine.mains_hz / machine.rate_hz + rng.random()
        hum = 2 * np.sin(2 * np.pi * turns)
        return FLOOR_G * (hum + 0.2 * rng.standard_normal(machine.samples))

    def _episode(self, index: int) -> Episode:
        now = (episode for episode in self.episodes if episode.start <= index < episode.stop)
        return next(now, _RUNNING)


_RUNNING = Episode("running", 0, 0)
