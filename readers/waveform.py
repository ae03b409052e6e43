"""One file's signal with its rate and unit settled, cut into windows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np

from spallwatch.dsp.tachometer import tachometer_rpm
from spallwatch.errors import BadInput
from spallwatch.readers import cells, choice, labels
from spallwatch.readers.clock import GAP_STEPS, Clock, breaks, read_clock, resolution
from spallwatch.readers.labels import RATE_ROUNDING
from spallwatch.readers.options import ReadOptions
from spallwatch.readers.source import Block, Source
from spallwatch.schemas import limits
from spallwatch.schemas.measurement import SECOND_US, check_measurement, measurement
from spallwatch.schemas.records import Measurement
from spallwatch.schemas.units import (
    DISPLACEMENT_UNITS,
    NO_DISPLACEMENT,
    SENSITIVITY_UNITS_PER_UNIT,
    g_per_unit,
    is_velocity,
    unit_name,
)

MAX_FILLED = 1 / 8  # of the samples. With more lost, too little is left to predict them from.
WINDOW_S = 1.0  # resolves 1 Hz
WINDOW_TURNS = 20  # The races of a bearing with eight balls strike 0.05 from whole orders.


@dataclass(frozen=True)
class Segment:
    offset_s: float  # from the first sample of the file
    samples: Block
    rpm: float | None
    problem: str | None


class Waveform:
    """The flags in `given` must agree with the file. `fallback` supplies what neither says."""

    def __init__(self, source: Source, given: ReadOptions, fallback: ReadOptions) -> None:
        self.source = source
        self.filled = 0  # lost samples that have been predicted from their neighbours
        self._tachometer = choice.tachometer(source, given.tachometer, fallback.tachometer)
        self._pulses, self._nameplate_rpm = given.pulses or fallback.pulses, given.rpm
        self.channels = choice.choose(source, given.columns, self._tachometer)
        self.names = [cells.tidy(c.name)[:100] or str(c.number) for c in self.channels]
        first = self.channels[0]
        self._time = choice.companion(first, list(filter(choice.is_time, source.channels)))
        self._speed = choice.companion(first, list(filter(choice.is_speed, source.channels)))
        self._check_tachometer(given)
        self._speed = self._tachometer or self._speed
        self._rows = self.channels + ([self._speed] if self._speed else [])
        self._clock = self._read_clock(given.rate_hz or first.rate_hz or source.stated.rate_hz)
        self.rate_hz = self._rate(given.rate_hz, fallback.rate_hz)
        self.unit, self._gains = self._unit(given, fallback)
        speeds = (first.rpm, source.stated.rpm, fallback.rpm)
        self.rpm = next((rpm for rpm in speeds if rpm is not None), None)
        self.start = first.start or source.stated.start
        if self._clock and self._clock.dated and not (self._time and self._time.start):
            self.start = round(self._clock.first_s * 1e6)

    def _check_tachometer(self, given: ReadOptions) -> None:
        pulses, first = self._tachometer, self.channels[0]
        if given.pulses and not pulses:
            raise BadInput("--pulses needs --tachometer, which names their column")
        if pulses and (pulses.length, pulses.rate_hz) != (first.length, first.rate_hz):
            raise BadInput(
                f"the tachometer {pulses.name} has another length or rate than the signal"
            )

    def _read_clock(self, rate_hz: float | None) -> Clock | None:
        if self._time is None:
            return None
        # With the signal, so that the rows of a slower channel are left out.
        times = next(self.source.blocks([*self._rows, self._time]), np.empty((1, 0)))[-1]
        clock = read_clock(times, self._time.unit, self._time.tick, rate_hz)
        if (
            clock
            and not clock.unit_known
            and rate_hz
            and not _agree(rate_hz, clock.rate_hz, clock.rate_error)
        ):
            return None
        return clock

    def _rate(self, given: float | None, fallback: float | None) -> float:
        stated, clock = self.channels[0].rate_hz or self.source.stated.rate_hz, self._clock
        if stated and given and not _agree(given, stated):
            raise BadInput(f"it states {stated:g} Hz but --rate says {given:g}: leave --rate out")
        rate = given or stated
        if clock and rate and not _agree(rate, clock.rate_hz, clock.rate_error):
            other = "--rate says" if given else "its header says"
            raise BadInput(f"its times give {clock.rate_hz:g} Hz but {other} {rate:g}")
        if clock and not rate and clock.rate_error < RATE_ROUNDING:
            rate = clock.rate_hz
        rate = rate or fallback or self.source.published.rate_hz
        if not rate:
            why = "it states no sample rate"
            if clock:
                why = "its times are too uneven or too rounded to give the sample rate"
            elif self._time:
                why += f", and column {self._time.number} is not a time with a clear unit"
            raise BadInput(f"{why}. Give it with --rate HZ")
        limits.check_rate(rate)
        return rate

    def _unit(self, given: ReadOptions, fallback: ReadOptions) -> tuple[str, Block]:
        """The unit of the windows, and the factor that brings each channel to it."""
        sensitivity = given.sensitivity or fallback.sensitivity
        flag = given.unit and unit_name(given.unit)
        units, factors = [], []
        for channel in self.channels:
            label = channel.unit or self.source.stated.unit
            stated = labels.sensor_unit(label)
            in_g = labels.g_per_label(label)
            if label and not (stated or in_g) and labels.is_unit(label):
                why = (
                    NO_DISPLACEMENT if label.lower() in DISPLACEMENT_UNITS else "it is no vibration"
                )
                raise BadInput(f"its samples are in {label}: {why}")
            # Recorders often leave "V" on a channel that they have scaled, so --unit replaces it.
            firm = in_g or (stated and is_velocity(stated)) or {flag, stated} == {"V", "mV"}
            if flag and flag != stated and firm:
                said = stated or label
                raise BadInput(f"it states {said} but --unit says {flag}: leave --unit out")
            factors.append(in_g if in_g and not stated else 1.0)
            unit = flag or stated or (in_g and "g") or fallback.unit or self.source.published.unit
            if not unit:
                raise BadInput(
                    "it states no unit. Give it with --unit: g, m/s2 or mm/s2; mm/s or in/s; "
                    "or V, mV or counts with --sensitivity"
                )
            if choice.is_velocity(channel) and not is_velocity(unit):
                raise BadInput(
                    f"{channel.name} is a velocity and cannot be read in {unit}. "
                    "If its samples are in mm/s or in/s, say which with --unit"
                )
            units.append(unit_name(unit))
        scaled = not set(units) & set(SENSITIVITY_UNITS_PER_UNIT)
        if given.sensitivity and scaled:
            raise BadInput(f"--sensitivity is for volts or counts, and its unit is {units[0]}")
        if len(set(units)) == 1 and scaled:
            return units[0], np.array(factors)[:, None]
        if any(map(is_velocity, units)):
            raise BadInput(f"its columns are in {' and '.join(units)}: choose one with --column")
        try:
            scales = {"counts": self.source.counts_per_value}
            gains = [g_per_unit(unit, sensitivity) * scales.get(unit, 1) for unit in units]
            return "g", np.multiply(gains, factors)[:, None]
        except BadInput as error:
            raise BadInput(f"{error}. Give it with --sensitivity") from None

    def _sizes(self, window_s: float | None, *, whole: bool) -> tuple[int, int]:
        """The samples in a window, and the shortest length that is cut into windows."""
        largest = limits.MAX_RECORD_BYTES // (4 * len(self.channels)) - 1024
        rpm = self.rpm or self._nameplate_rpm
        usual_s = math.ceil(WINDOW_TURNS * 60 / max(rpm, 1)) if rpm else WINDOW_S
        size = round((window_s or usual_s) * self.rate_hz)
        if window_s is None:
            size = min(size, largest)
            return size, largest if whole else min(2 * size, largest)
        if not limits.MIN_SAMPLES <= size <= largest:
            shortest, longest = limits.MIN_SAMPLES / self.rate_hz, largest / self.rate_hz
            raise BadInput(f"--window must be from {shortest:.3g} to {longest:.3g} s at this rate")
        return size, size

    def count(self, window_s: float | None, *, whole: bool) -> int | None:
        size, cut_from = self._sizes(window_s, whole=whole)
        if (length := self.channels[0].length) is None:
            return 1 if whole and window_s is None else None
        return 1 if length < cut_from else length // size

    def windows(self, window_s: float | None, *, whole: bool) -> Iterator[Segment]:
        """Equal windows of each unbroken stretch. What is left over at its end is dropped."""
        size, cut_from = self._sizes(window_s, whole=whole)
        position = 0
        for began_s, stretch in groupby(self._pieces(), itemgetter(0)):
            held: list[Block] = []
            count = done = 0
            for _, piece in stretch:
                held.append(piece)
                count += piece.shape[1]
                if count >= (size if done else cut_from):
                    block = np.concatenate(held, axis=1) if len(held) > 1 else piece
                    for at in range(0, count - size + 1, size):
                        part = block[:, at : at + size]
                        yield self._window(began_s + done / self.rate_hz, part, position + done)
                        done += size
                    count %= size
                    held = [block[:, block.shape[1] - count :]]
            if not done:
                yield self._window(began_s, np.concatenate(held, axis=1), position)
            position += done + count

    def measurement(self, asset: str, start: int, window: Segment) -> Measurement:
        """The window of a file that starts at that time. BadInput if it cannot be used."""
        if window.problem:
            raise BadInput(window.problem)
        record = measurement(
            asset,
            start + round(window.offset_s * SECOND_US),
            window.samples,
            rate_hz=self.rate_hz,
            unit=self.unit,
            rpm=window.rpm,
            channels=self.names,
        )
        check_measurement(record)
        return record

    def _pieces(self) -> Iterator[tuple[float, Block]]:
        """Blocks of signal, speed and time, each with the time of the last gap before it."""
        rows, clock, stated = self._rows, self._clock, self.source.starts
        first_s = clock.first_s if clock else 0.0
        gap_s, last = GAP_STEPS / self.rate_hz, [first_s]
        began_s = said_s = 0.0
        position = length = 0
        for block in self.source.blocks([*rows, self._time] if clock and self._time else rows):
            if not block.size:
                continue
            starts = {}
            if clock:
                block[-1] *= clock.seconds_per_unit
                block[:, ~np.isfinite(block[-1])] = np.nan  # a sample with no time is lost
                found = breaks(np.concatenate([last, block[-1]]), clock.step_s) - 1
                starts, last = {at: block[-1, at] - first_s for at in found}, [block[-1, -1]]
            end = position + block.shape[1]
            starts |= {at - position: stated.pop(at) for at in list(stated) if position <= at < end}
            position, edges = end, sorted(starts)
            for at, piece in zip([None, *edges], np.split(block, edges, axis=1), strict=True):
                end_s = began_s + length / self.rate_hz
                if at is not None and abs(starts[at] - end_s) > gap_s:
                    # Blocks whose times each start anew are laid end to end.
                    anew = min(abs(starts[at] - said_s), abs(starts[at] + first_s)) < gap_s
                    said_s, length = float(starts[at]), 0
                    began_s = end_s if anew and not (clock and clock.dated) else said_s
                if piece.size:
                    piece = self._filled(piece) if clock and clock.shows_losses else piece
                    length += piece.shape[1]
                    yield began_s, piece

    def _filled(self, piece: Block) -> Block:
        """With its single lost samples predicted. Longer gaps stay, and cost their window."""
        steps = np.diff(piece[-1]) * self.rate_hz
        lost = np.flatnonzero((steps > 1.5) & (steps < 2.5)) + 1
        few = (
            0 < len(lost) <= MAX_FILLED * (len(steps) + len(lost))
            and len(steps) >= limits.MIN_SAMPLES
        )
        if not (few and np.isfinite(piece[: len(self.channels)]).all()):
            return piece
        from spallwatch.dsp.prediction import fill

        piece = np.ascontiguousarray(
            np.insert(piece, lost, (piece[:, lost - 1] + piece[:, lost]) / 2, axis=1)
        )
        for row in piece[: len(self.channels)]:
            fill(row, lost + np.arange(len(lost)))
        self.filled += len(lost)
        return piece

    def _window(self, offset_s: float, block: Block, position: int) -> Segment:
        count, length = len(self.channels), block.shape[1]
        rpm = self.rpm
        if self._tachometer:
            pulses, nameplate_rpm = self._pulses or 1, self._nameplate_rpm
            rpm = tachometer_rpm(block[count], self.rate_hz, pulses, nameplate_rpm) or rpm
        elif self._speed and np.isfinite(speeds := block[count]).all():
            rpm = abs(float(speeds.mean()))
        problem = None
        if not np.isfinite(block[:count]).all():
            at = position + int(np.isfinite(block[:count]).all(axis=0).argmin())
            problem = self.source.bad_cells.get(at, f"sample {at + 1} is NaN or infinite")
        elif not position and self.source.layout != "array" and _is_spectrum(block[0]):
            raise BadInput(f"its values are never negative and mostly small, so {choice.SPECTRUM}")
        elif self._clock:
            expected_s = (length - 1) / self.rate_hz
            error_s = abs(block[-1, -1] - block[-1, 0] - expected_s) - RATE_ROUNDING * expected_s
            if error_s > 0 and error_s > 2 * resolution(block[-1]) > 0:
                problem = f"its times do not keep to {self.rate_hz:g} Hz: samples are missing"
        return Segment(offset_s, block[:count] * self._gains, rpm, problem)


def _is_spectrum(values: Block) -> bool:
    """A waveform swings both ways, about zero or about a bias that is over half its peak."""
    return bool(0 <= 16 * values.min() < 4 * values.mean() < values.max() and np.median(values) > 0)


def _agree(rate: float, other: float, error: float = 0) -> bool:
    return abs(rate - other) <= (RATE_ROUNDING + 2 * error) * other
