"""Operators' commands."""

from typing import Literal, get_args

from spallwatch.errors import BadInput
from spallwatch.schemas.codec import Record
from spallwatch.schemas.limits import MAX_TEXT_LENGTH, check_name
from spallwatch.schemas.measurement import check_time

Action = Literal["acknowledge", "mute", "resolve", "replace", "retire"]


def check_command(record: Record) -> None:
    check_name(record["asset"])
    check_name(record["id"], "command id")
    check_time(record["time"])
    action = record["action"]
    if action not in get_args(Action):
        raise BadInput(f"{action[:40]!r} is none of the actions: {', '.join(get_args(Action))}")
    needs = {"acknowledge": ["case"], "mute": ["case", "until"], "resolve": ["case", "cause"]}
    for name in needs.get(action, ()):
        if not record[name]:
            raise BadInput(f"{action} needs a value for {name}")
    if record["until"] is not None:
        check_time(record["until"])
    for name in ("case", "cause", "user"):
        if len(record[name] or "") > MAX_TEXT_LENGTH:
            raise BadInput(f"the {name} is longer than {MAX_TEXT_LENGTH} characters")
