"""Small records for tests, with every field that a test does not name filled in."""

from spallwatch.schemas.records import Alert, CarriedFacts, Case, FleetRow, Health

_SHARED = {
    "id": "1",
    "asset": "a",
    "time": 0,
    "facts": CarriedFacts(),
    "features": {},
    "models": {},
}
_WARNING = {"kind": "bearing", "level": "warning", "reason": ""}


def an_alert(**fields):
    return Alert(**_SHARED | _WARNING | {"case": "2", "event": "raised", "source": "3"} | fields)


def a_case(**fields):
    return Case(**_WARNING | {"id": "2", "opened": 0} | fields)


def a_fleet_row(**fields):
    window = {"number": 1, "rate_hz": 1000.0, "samples": 64, "channels": ["1"], "register": ""}
    return FleetRow(**_SHARED | window | {"health": Health("normal", "")} | fields)
