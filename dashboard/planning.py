"""The fleet as the dashboard would show it, read once for a work list or a report."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time
from typing import Any, NamedTuple, Self

from spallwatch.api.alerts import Selection
from spallwatch.api.worklist import Dates, WorkList, plan
from spallwatch.dashboard.board import Board, Entry, doubted, worst_first
from spallwatch.dashboard.pipeline import Pipeline, PipelineStatus
from spallwatch.errors import BadInput
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.measurement import now_us, to_us
from spallwatch.settings import Settings, load_settings


def caveat(status: PipelineStatus) -> str:
    if status.state == "live":
        return ""
    return f"The pipeline is {status.state}, so this may be out of date. {status.message}"


def start_of(when: date | None) -> int | None:
    """A day starts at midnight in UTC, as it does on an asset's page."""
    if when is None:
        return None
    if not isinstance(when, date):
        raise BadInput(f"A shutdown is a date or a datetime, not {when!r}.")
    return to_us(when if isinstance(when, datetime) else datetime.combine(when, time(), UTC))


class Snapshot(NamedTuple):
    entries: Sequence[Entry]  # worst first
    register: Mapping[str, Facts]
    caveat: str

    @classmethod
    def read(cls, settings: Settings, selection: Selection) -> Self:
        board, pipeline = Board(settings), Pipeline(settings)
        catalog = board.catalog
        catalog.layout  # noqa: B018  A wrong prefix is an error, not a fleet with nothing to do.
        chosen = [e for e in board.entries() if selection.covers(e.asset, e.facts.site)]
        if not chosen and (selection.sites or selection.assets):
            raise BadInput("No known asset has that site or name. See `spallwatch assets list`.")
        pipeline.check()
        entries, doubt = worst_first(chosen, now_us()), caveat(pipeline.status())
        return cls(list(map(doubted, entries)) if doubt else entries, catalog.register(), doubt)

    def work_list(self, dates: Dates) -> WorkList:
        return plan(self.entries, self.register, dates, self.caveat)


def work_list(
    shutdown: date,
    *,
    following: date | None = None,
    site: str | None = None,
    settings: Settings | None = None,
    **flags: Any,
) -> WorkList:
    """The running fleet's work around a shutdown. Settings are found as a `Client` finds them."""
    dates = Dates.checked(now_us(), start_of(shutdown), start_of(following))
    settings = settings.replace(**flags) if settings else load_settings(**flags)
    return Snapshot.read(settings, Selection(sites=(site,) if site else ())).work_list(dates)
