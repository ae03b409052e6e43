"""Places in a Kafka log that stay meaningful when the log is restored from an older copy.

A restored log hands out the same offsets again, but its new records arrive later than any that
were read before. So a position holds an arrival time beside its offset.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from kafka import TopicPartition

from spallwatch.store.kafka.clients import Reader

# No broker is restored and restarted this quickly, so a check holds for this long.
CHECK_EVERY_S = 2.0


class Position(NamedTuple):
    """Later positions compare as greater, also across a restore."""

    stamp: int = 0  # the latest arrival time before the offset, in ms; 0 if none is known
    offset: int = 0  # of the next record to read

    def after(self, message: Any) -> "Position":
        # The maximum, since a broker's clock may step back.
        return Position(max(self.stamp, message.timestamp), message.offset + 1)


class Located(NamedTuple):
    """Where a position lies in the log as it is now."""

    position: Position  # from which to read on
    waiting: int  # records after it
    expired: int = 0  # records that retention took before they were read
    restored: bool = False  # the log lacks records that had been read


def locate(
    reader: Reader, positions: Mapping[TopicPartition, Position]
) -> dict[TopicPartition, Located]:
    # The ends come first, so that a record that arrives meanwhile is not passed over.
    ends = reader.ends(positions)
    newer = reader.first_after({p: at.stamp for p, at in positions.items() if at.stamp})
    beginnings = reader.beginnings(positions)
    found = {}
    for partition, (stamp, offset) in positions.items():
        beginning, end = beginnings[partition], ends[partition]
        unread = newer[partition].offset if partition in newer else end
        if unread < offset:
            unread = unread if stamp else beginning
            # A later stamp puts the new position after the old one, though its offset is lower.
            found[partition] = Located(Position(stamp + 1, unread), end - unread, restored=True)
        else:
            unread = max(offset, beginning)
            found[partition] = Located(
                Position(stamp, unread), max(end - unread, 0), unread - offset
            )
    return found


def at_the_end(reader: Reader) -> dict[TopicPartition, Position]:
    """Each partition's present end. Its last record is read for its arrival time."""
    ends, beginnings = reader.ends(), reader.beginnings()
    found = {partition: Position(0, end) for partition, end in ends.items()}
    reader.seek({partition: max(end - 1, beginnings[partition]) for partition, end in ends.items()})
    for message in reader.to_end(ends):
        found[TopicPartition(message.topic, message.partition)] = Position().after(message)
    return found


def committed(reader: Reader) -> dict[TopicPartition, Position]:
    """The positions that Kafka holds for the reader's group. The stamp is the commit's note."""
    return {
        partition: Position(int(note) if note.isdecimal() else 0, offset)
        for partition, (offset, note) in reader.committed().items()
    }
