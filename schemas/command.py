"""Operators' commands."""

from spallwatch.errors import BadInput
from spallwatch.schemas.limits import MAX_TEXT_LENGTH, check_name
from spallwatch.schemas.measurement import check_time
from spallwatch.schemas.records import Command
from spallwatch.schemas.vocabulary import ACTIONS, Action


def check_command(record: Command) -> Action:
    """Raise BadInput unless the command is complete and within the limits. Returns its action."""
    check_name(record.asset)
    check_name(record.id, "command id")
    check_time(record.time)
    action = record.action
    if action not in ACTIONS:
        raise BadInput(f"{action[:40]!r} is none of the actions: {', '.join(ACTIONS)}")
    needs = {"acknowledge": ["case"], "mute": ["case", "until"], "resolve": ["case", "cause"]}
    for name in needs.get(action, ()):
        if not getattr(record, name):
            raise BadInput(f"{action} needs a value for {name}")
    if record.until is not None:
        check_time(record.until)
    for name in ("case", "cause", "user"):
        if len(getattr(record, name) or "") > MAX_TEXT_LENGTH:
            raise BadInput(f"the {name} is longer than {MAX_TEXT_LENGTH} characters")
    return action
