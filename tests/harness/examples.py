"""Small records for tests, with every field that a test does not name filled in."""

from spallwatch.models.bearings import orders_for
from spallwatch.schemas.facts import Facts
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


SHEET = """asset,site,machine,position,bearing,rpm,iso_class,kind,unit
pump-7,Süd,Pump 7,DE,6205,1780.5,medium-rigid,pump,g
fan-2,Süd,Fan 2,NDE,,990,,fan,m/s2
"""
PUMP = {"site": "Süd", "machine": "Pump 7", "position": "DE", "bearing": "6205", "rpm": 1780.5}
ASSETS = {
    "pump-7": Facts(
        **PUMP, orders=orders_for("6205"), iso_class="medium-rigid", kind="pump", unit="g"
    ),
    "fan-2": Facts(site="Süd", machine="Fan 2", position="NDE", rpm=990, kind="fan", unit="m/s2"),
}
