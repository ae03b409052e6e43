"""Forward the files that a collector puts into a folder."""

import dataclasses
import functools
import logging
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

import msgspec

from spallwatch import readers
from spallwatch.errors import BadInput
from spallwatch.readers.names import check_one_series, in_order
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.limits import MAX_AHEAD_S
from spallwatch.schemas.measurement import SECOND_US, digest, iso, now_us
from spallwatch.services.outages import persist
from spallwatch.services.outlet import Item, Outlet
from spallwatch.settings import Settings
from spallwatch.store import redis

log = logging.getLogger(__name__)

FORMAT = 1
# Sent between two notes of progress: few enough for the first agent to know them as repeats.
_BATCH = 8
_COMPARED_FILES = 24  # enough to see two sensors take turns, when files come one by one
_MAX_PAUSE_S = 5
_SCANS_PER_PAUSE = 5  # so that a huge folder or a slow share is not scanned without a break
_EASTMOST_S = 14 * 3600  # how far a local time can be ahead of UTC


class Stamp(NamedTuple):
    size: int
    modified_ns: int


class _Sent(msgspec.Struct):
    stamp: Stamp | None = None  # once the whole file is sent
    until: int = -1  # the time of its last window sent
    format: int = FORMAT


class Folder:
    """Each subfolder is an asset, unless `pattern` finds the asset's name in a file's path."""

    def __init__(
        self,
        settings: Settings,
        root: Path,
        reading: readers.ReadOptions,
        pattern: re.Pattern[str] | None,
        settle_s: float,
    ) -> None:
        self._settings, self._root, self._reading = settings, root.resolve(), reading
        self._pattern, self._settle_s = pattern, settle_s
        self._outlet = Outlet(settings, "folder")
        self._redis = redis.connect(settings)
        self._key = settings.key("folder", digest(os.fsencode(self._root)))
        self._sent = persist(self._load)
        self._scan_s = 0.0
        self._seen: dict[str, tuple[Stamp, float]] = {}  # unsent files, and since when unchanged
        # Tried again when they or their asset's facts change, and after a restart.
        self._refused: dict[str, tuple[Stamp, Facts]] = {}
        self._early: dict[str, tuple[Stamp, int]] = {}  # held back, and their times
        self._lately: dict[str, dict[str, int]] = defaultdict(dict)  # per asset: name -> start

    def _load(self) -> dict[str, _Sent]:
        with redis.reaching(self._settings):
            notes = self._redis.hgetall(self._key)
        if any(msgspec.json.decode(note)["format"] != FORMAT for note in notes.values()):
            raise BadInput(f"A newer Spallwatch has watched {self._root}: upgrade Spallwatch.")
        return {os.fsdecode(n): msgspec.json.decode(note, type=_Sent) for n, note in notes.items()}

    def _note(self, name: str, sent: _Sent | None) -> None:
        with redis.reaching(self._settings):
            if sent:
                self._redis.hset(self._key, os.fsencode(name), msgspec.json.encode(sent))
                self._sent[name] = sent
            else:
                self._redis.hdel(self._key, os.fsencode(name))
                del self._sent[name]

    def watch(self, *, once: bool = False) -> int:
        """Run until interrupted, or until no file waits. Returns how many were not sent."""
        log.info("Watching %s", self._root)
        # Polled, since collectors write to network shares, which tell of no change.
        while persist(self._round) or not once:
            time.sleep(max(min(self._settle_s / 2, _MAX_PAUSE_S), self._scan_s * _SCANS_PER_PAUSE))
        return len(self._refused) + len(self._early)

    def _round(self) -> bool:
        """Send the files that have settled. Returns whether any others wait."""
        began = time.monotonic()
        found, now = dict(self._files()), time.monotonic()
        self._scan_s = now - began
        # A share that is not mounted looks empty, and is no reason to forget its files.
        filled = {name.rpartition("/")[0] for name in found}
        for name in [n for n in self._sent if n not in found and n.rpartition("/")[0] in filled]:
            self._note(name, None)
        facts = functools.cache(self._outlet.facts)
        self._refused = {
            n: was
            for n, was in self._refused.items()
            if was == (found.get(n), facts(self._asset(n)))
        }
        self._early = {n: one for n, one in self._early.items() if found.get(n) == one[0]}
        seen, self._seen, queues = self._seen, {}, defaultdict(list)
        for name, stamp in found.items():
            if name not in self._refused and self._sent.get(name, _Sent()).stamp != stamp:
                # By our own clock: a copy keeps the old time, and a share has its own.
                self._seen[name] = (
                    seen[name] if seen.get(name, [None])[0] == stamp else (stamp, now)
                )
                queues[self._asset(name)].append(name)
        for asset, names in queues.items():
            # Files wait behind an earlier one that is still growing: after them it would be late.
            names.sort(key=in_order)
            settled = takewhile(lambda name: now - self._seen[name][1] >= self._settle_s, names)
            modified = self._modified(settled)
            starts = {name: self._start(name, asset, modified[name]) for name in modified}
            present, mixed = now_us(), self._mixed(asset, starts)
            for name in sorted(starts, key=starts.__getitem__):
                if mixed:
                    self._refuse(name, asset, mixed, facts(asset))
                    del self._seen[name]
                elif not self._hold_back(name, starts[name], present):
                    self._send(name, asset, modified[name])
                    del self._seen[name]
        return bool(self._seen.keys() - self._early.keys())

    def _mixed(self, asset: str, starts: dict[str, int]) -> str | None:
        """Why these files and the latest before them cannot all be one sensor's, if they cannot."""
        files = self._lately[asset] | starts
        self._lately[asset] = dict(list(files.items())[-_COMPARED_FILES:])
        try:
            check_one_series(list(map(Path, files)), list(files.values()))
        except BadInput as error:
            return f"the folder of {asset!r}: {error}, or tell them apart with --match"
        return None

    def _refuse(self, name: str, asset: str, cause: str, facts: Facts) -> None:
        self._outlet.deliver([Item(name, asset, cause)])
        self._refused[name] = self._seen[name][0], facts

    def _hold_back(self, name: str, start: int, present: int) -> bool:
        """A file read in the wrong time zone may be hours ahead, and would be refused for it."""
        if not MAX_AHEAD_S / 2 < (start - present) / SECOND_US <= _EASTMOST_S:
            self._early.pop(name, None)
            return False
        if name not in self._early:
            advice = "Check the collector's clock, and give its time zone with --zone."
            log.warning("%r is dated %s, and waits until then. %s", name, iso(start), advice)
        self._early[name] = self._seen[name][0], start
        return True

    def _files(self) -> Iterator[tuple[str, Stamp]]:
        for parent, folders, files in os.walk(self._root, onerror=lambda e: log.warning("%s", e)):
            folders[:] = [name for name in folders if not name.startswith(".")]
            place = Path(parent).relative_to(self._root)
            start = f"{place.as_posix()}/" if place.parts else ""
            for file in files:
                name = start + file
                matches = self._pattern is None or self._pattern.search(name)
                # No Path for a known file: a collector may leave hundreds of thousands.
                if matches and (name in self._sent or readers.is_recording(Path(file))):
                    with suppress(FileNotFoundError):
                        status = os.stat(f"{parent}/{file}")  # noqa: PTH116
                        yield name, Stamp(status.st_size, status.st_mtime_ns)

    def _asset(self, name: str) -> str:
        if self._pattern and self._pattern.groups and (match := self._pattern.search(name)):
            return "/".join(filter(None, match.groups()))
        return self._reading.asset or name.rpartition("/")[0] or self._root.name

    def _modified(self, names: Iterable[str]) -> dict[str, int]:
        """The time of files that tell none. Those that share one follow in the names' order."""
        times, last = {}, -1
        for name in sorted(names, key=lambda name: self._seen[name][0].modified_ns):
            times[name] = last = max(self._seen[name][0].modified_ns // 1000, last + 1)
        return times

    def _open(self, name: str, asset: str, modified: int) -> readers.Recording:
        options = dataclasses.replace(self._reading, asset=asset, start=modified)
        return readers.read(self._root / name, options, self._outlet.facts, whole=True)

    def _start(self, name: str, asset: str, modified: int) -> int:
        if name in self._early:
            return self._early[name][1]
        try:
            return next(iter(self._open(name, asset, modified))).time
        except (BadInput, OSError):
            return 0  # `_send` reports it.

    def _send(self, name: str, asset: str, modified: int) -> None:
        stamp, until = self._seen[name][0], self._sent.get(name, _Sent()).until
        count, facts = 0, self._outlet.facts(asset)
        try:
            recording = self._open(name, asset, modified)
            unsent = (record for record in recording if record.time > until)
            while batch := list(islice(unsent, _BATCH)):
                self._outlet.deliver([Item(name, asset, record) for record in batch])
                self._note(name, _Sent(None, until := batch[-1].time))
                count += len(batch)
        except (BadInput, OSError) as error:
            self._refuse(name, asset, str(error), facts)
            return
        self._note(name, _Sent(stamp, until))
        if count:
            log.info("Sent %r as %d measurements of %r", name, count, asset)
        else:
            log.warning("%r has changed, but holds nothing later than what was sent of it", name)
