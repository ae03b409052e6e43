"""The fleet's latest view: one JSON row per asset, kept by the alert agent."""

import logging

import msgspec

from spallwatch.schemas.records import FleetRow, OpenCase
from spallwatch.settings import Settings
from spallwatch.store import redis

log = logging.getLogger(__name__)


class FleetView:
    """docs/records.md describes a row."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._redis = redis.connect(settings)
        self._rows, self._changes = settings.key("fleet"), settings.key("fleet-changes")

    def row(self, asset: str) -> FleetRow | None:
        with redis.reaching(self._settings):
            row = self._redis.hget(self._rows, asset)
        return _decoded(row)

    def rows(self) -> dict[str, FleetRow]:
        return {asset: row for asset, row in self.changes(0)[1].items() if row}

    def changes(self, since: int) -> tuple[int, dict[str, FleetRow | None]]:
        """A cursor for the next call, and the rows changed since this one. None: it was removed."""
        with redis.reaching(self._settings):
            now, _ = self._redis.time()
            assets = self._redis.zrange(self._changes, since, "+inf", byscore=True)
            rows = self._redis.hmget(self._rows, assets) if assets else []
        return now, {asset.decode(): _decoded(row) for asset, row in zip(assets, rows, strict=True)}

    def cases(self) -> list[OpenCase]:
        """Every open case, with its asset and the asset's facts."""
        return [
            OpenCase(**msgspec.structs.asdict(case), asset=asset, facts=row.facts)
            for asset, row in self.rows().items()
            for case in row.cases.values()
        ]


def _decoded(row: bytes | None) -> FleetRow | None:
    try:
        return msgspec.json.decode(row, type=FleetRow) if row else None
    except msgspec.ValidationError as error:  # One bad row must not hide the rest of the fleet.
        log.warning("A row of the fleet view is left out: %s", error)
        return None
