"""A bearing's defect frequencies, in multiples of shaft speed, from its geometry or its name."""

import difflib
import math
import re
from functools import cache
from pathlib import Path

import msgspec

from spallwatch.errors import BadInput

Orders = tuple[float, float, float, float]
"""BPFO, BPFI, BSF and FTF. BSF is the rolling element's spin, not twice that."""

SHIPPED_BEARINGS = Path(__file__).parent / "data" / "bearings.toml"

_MAKER = re.compile("^(?:SKF|FAG|INA|NSK|NTN|SNR|KOYO|NACHI|TIMKEN|REXNORD|LDK|ZKL|NKE|FEMTO)+")
# Seals, shields, cages, snap rings and clearances: none of them changes the raceways.
_SUFFIX = re.compile(
    "2?(?:RS[HLR1]?|RZ|ZR|Z|HRS|BRS)|DDU?|DU|VV|LL[BHU]|L[BHU]|NSE9?|EE|C[2-5MN]|JEM|NR|TN[9H]|TVH"
)
_GEOMETRY = re.compile(r"[\d.]+(?:\s*,\s*[\d.]+){2,3}")


class BearingSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One table of a catalogue file."""

    elements: int | None = None
    element_diameter: float | None = None
    pitch_diameter: float | None = None
    contact_angle_deg: float = 0.0
    orders: Orders | None = None
    source: str = ""


def orders_from_geometry(
    elements: float, element_diameter: float, pitch_diameter: float, contact_angle_deg: float = 0.0
) -> Orders:
    """The orders of a bearing whose inner ring turns, with `elements` balls or rollers a row.

    With r = (d / D) cos(angle): FTF = (1 - r) / 2, BPFO = n FTF, BPFI = n - BPFO and
    BSF = (D / 2d)(1 - r^2).
    """
    if not (3 <= elements <= 1000 and elements == int(elements)):
        raise BadInput(f"a bearing has a whole number of 3 to 1000 elements, not {elements:g}")
    if not 0 < element_diameter < pitch_diameter < math.inf:
        raise BadInput(
            f"the element diameter ({element_diameter:g}) must be above zero and below the "
            f"pitch diameter ({pitch_diameter:g}), in the same unit"
        )
    if not 0 <= contact_angle_deg <= 90:
        raise BadInput(f"the contact angle must be 0 to 90 degrees, not {contact_angle_deg:g}")
    ratio = element_diameter / pitch_diameter * math.cos(math.radians(contact_angle_deg))
    ftf = (1 - ratio) / 2
    bsf = pitch_diameter / (2 * element_diameter) * (1 - ratio**2)
    return elements * ftf, elements * (1 - ftf), bsf, ftf


def orders_for(name: str, path: Path | str | None = None) -> Orders:
    """The orders of a bearing given by designation, or as "elements,diameter,pitch[,angle]".

    `path` is the user's own catalogue, whose entries go before the shipped ones.

    >>> [round(order, 3) for order in orders_for("SKF 6205-2RS")]
    [3.585, 5.415, 2.357, 0.398]
    """
    if _GEOMETRY.fullmatch(name.strip()):
        try:
            numbers = [float(part) for part in name.split(",")]
        except ValueError:
            raise BadInput(f"the bearing geometry {name!r} is not a list of numbers") from None
        return orders_from_geometry(*numbers)
    known = known_bearings(path)
    names = {_plain(entry): entry for entry in known}
    plain = _plain(name)
    bare = _MAKER.sub("", plain)
    for spelling in (plain, bare):
        for key in sorted(names, key=len, reverse=True):
            if spelling.startswith(key) and not _SUFFIX.sub("", spelling[len(key) :]):
                return known[names[key]]
    near = [names[key] for key in difflib.get_close_matches(bare, names, n=5, cutoff=0.5)]
    choices = f"Nearest: {', '.join(near)}" if near else f"Known: {', '.join(list(known)[:20])}"
    raise BadInput(
        f"the bearing {name!r} is not in the catalogue. {choices}. For another, give its orders, "
        "or its geometry as ELEMENTS,ELEMENT_DIAMETER,PITCH_DIAMETER[,CONTACT_ANGLE], or add it "
        "to the file that the `bearings` setting names"
    )


def known_bearings(path: Path | str | None = None) -> dict[str, Orders]:
    """Every bearing known by name: the shipped ones, then those of the user's file."""
    return _shipped() | (_read(Path(path)) if path else {})


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.upper())


@cache
def _shipped() -> dict[str, Orders]:
    return _read(SHIPPED_BEARINGS)


def _read(path: Path) -> dict[str, Orders]:
    try:
        tables = msgspec.toml.decode(path.read_text("utf-8-sig"))
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise BadInput(f"cannot read the bearing catalogue {path}: {error}") from None
    known = {}
    for name, table in tables.items():
        try:
            known[name] = _orders(msgspec.convert(table, BearingSpec))
        except (BadInput, msgspec.ValidationError) as error:
            raise BadInput(f"{path}, bearing {name!r}: {error}") from None
    return known


def _orders(entry: BearingSpec) -> Orders:
    if entry.orders is not None:
        if not all(0 < order < math.inf for order in entry.orders):
            raise BadInput("orders must be above zero")
        return entry.orders
    if entry.elements is None or entry.element_diameter is None or entry.pitch_diameter is None:
        raise BadInput("give orders, or elements, element_diameter and pitch_diameter")
    return orders_from_geometry(
        entry.elements, entry.element_diameter, entry.pitch_diameter, entry.contact_angle_deg
    )
