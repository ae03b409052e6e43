"""The version of what the bridges keep in Redis and in the `streams` topic."""

from spallwatch.errors import SpallwatchError

FORMAT = 1


def check_format(found: int) -> None:
    # Not BadInput, which a bridge would blame on the message or file in hand.
    if found != FORMAT:
        raise SpallwatchError("A newer Spallwatch has run a bridge here: upgrade Spallwatch.")
