"""The replacements that were recorded for one bearing position."""

import msgspec
from msgspec.structs import replace

from spallwatch.errors import BadInput
from spallwatch.models.health.history import DAY_US
from spallwatch.models.health.running import RunningTime
from spallwatch.schemas.measurement import to_datetime
from spallwatch.schemas.records import Notice, Replacement

KEPT = 12  # the latest ones, which can be corrected or withdrawn
# Two records this close are of one swap, unless the new bearing has a finding already: the next
# shift, or Monday's, may enter it again.
SAME_SWAP_US = 3 * DAY_US


class Swap(msgspec.Struct):
    record: Replacement
    after: int  # Measurements up to this time are the old bearing's.
    fitted_s: float | None  # the machine's running time then; None until a later one is taken


class Ledger(msgspec.Struct):
    swaps: list[Swap] = []  # oldest first

    @property
    def current(self) -> Swap | None:
        """That of the bearing in place."""
        for swap in reversed(self.swaps):
            if swap.fitted_s is not None:
                return swap
        return None

    def due(self, time: int) -> list[Swap]:
        return [one for one in self.swaps if one.fitted_s is None and one.after < time]

    def life_s(self, swap: Swap, running: RunningTime) -> float:
        """Of the bearing that this swap took out."""
        earlier = [running.at(one.after) for one in self.swaps if one.after < swap.after]
        return running.at(swap.after) - max(earlier, default=0.0)

    def enter(self, notice: Notice, running: RunningTime, worn: bool) -> tuple[Notice, Swap | None]:
        """Returns the notice with its gaps filled in, and the swap as it now stands.

        `worn` says that the bearing in place has a finding. Raises BadInput before any change.
        """
        old = None if notice.action == "replace" else self._named(notice.replacement)
        others = [one for one in self.swaps if one is not old]
        if old:
            was = old.record
            at = was.time if notice.at is None and was.dated else notice.at
            told = {
                "cause": notice.cause or was.cause,
                "work_order": notice.work_order or was.work_order,
            }
            notice = replace(notice, replacement=was.id, at=at, **told)
        if notice.action == "withdraw":
            self.swaps = others
            return notice, None

        record, latest = Replacement.of(notice), running.last_us or 0
        after = latest if notice.at is None else notice.at
        swap = Swap(record, after, running.at(after) if after <= latest else None)
        if old and notice.at in (None, old.after):
            record.time = old.record.time
            swap = replace(old, record=record)
        elif not notice.again:
            for other in others:
                self._check_apart(swap, other, running, worn)
        self.swaps = sorted([*others, swap], key=lambda one: one.after)[-KEPT:]
        return notice, swap

    def _named(self, name: str | None) -> Swap:
        if found := [one for one in self.swaps if name in (None, one.record.id)]:
            return found[-1]
        raise BadInput(
            "There is no such replacement. It may have been withdrawn, be older than the last "
            f"{KEPT}, or have been recorded by a version that could not correct one."
        )

    def _check_apart(self, new: Swap, other: Swap, running: RunningTime, worn: bool) -> None:
        near = abs(new.after - other.after) <= SAME_SWAP_US
        worn_since = worn and other is self.current and new.after > other.after
        unmeasured = min(new.after, other.after) >= (running.last_us or 0)
        if unmeasured or (near and not worn_since):
            was = other.record
            by, how = (
                f" by {was.user}" if was.user else "",
                "failure" if was.failed else "planned change",
            )
            raise BadInput(
                f"A replacement on {to_datetime(was.time):%Y-%m-%d at %H:%M} UTC is already "
                f"recorded{by}, as a {how}. Correct that one, or say that this is another swap."
            )


def life_after(notice: Notice, life: int) -> int:
    """The life of the bearing in place after this notice. 0.2.0's did not say."""
    if notice.life is None:
        return life - 1 if notice.does("replace") else life
    return notice.life
