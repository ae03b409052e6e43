"""The labelled public data under a data folder, in a folder for each rig.

Only here are labels taken from file names, because that is how the publishers give them.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from spallwatch.models.bearings import orders_for
from spallwatch.readers.example import Example
from spallwatch.readers.formats import blamed_on, layouts, open_source
from spallwatch.readers.names import files_in
from spallwatch.readers.options import ReadOptions
from spallwatch.readers.tables import file_list
from spallwatch.readers.tables.table import read_table

MAX_FOLDER_DEPTH = 4  # as in data/pronostia/Learning_set/Bearing1_1
PRONOSTIA_RPM = {"1": 1800.0, "2": 1650.0, "3": 1500.0}  # by operating condition
IMS_RPM = 2000.0
# By test, the bearings that failed, and where.
IMS_FAULTS = {"1": {3: "inner", 4: "ball"}, "2": {1: "outer"}, "3": {3: "outer"}}
# The combined-decision paper's grades. It does not use the 0.028 in faults.
CWRU_SEVERITIES = {"0.007": "incipient", "0.014": "moderate", "0.021": "heavy"}
HIT_SM_RATE_HZ = 51_200.0
HIT_SM_FAULTS = {"Normal": "normal", "IR": "inner", "OR": "outer"}
HIT_SM_SEVERITIES = {"2": "incipient", "5": "moderate", "8": "heavy"}  # degrees of arc
ADI_ORDERS = (3.05, 4.95, 1.99, 0.38)  # Its bearing is not stated; its lines fit these.


def runs(data: Path) -> list[Example]:
    """Each bearing of the run-to-failure tests, also those that survived."""
    return under(data / "pronostia") + under(data / "ims")


def records(data: Path, kind: str | None = None) -> list[Example]:
    """The short recordings of one rig, or of the two that models are trained on.

    ADI's and MFPT's come only by name. Theirs are not all faults of one part of a bearing, and
    MFPT's licence lets no shipped model learn from them.
    """
    if kind in ("adi", "mfpt-field"):
        return (_adi if kind == "adi" else _mfpt_field)(data / kind)
    return [one for rig in ("cwru", "hit-sm") if kind in (None, rig) for one in under(data / rig)]


def under(path: Path) -> list[Example]:
    """The public recordings at or below a folder, under the names that their publishers gave."""
    level, folders = [path if path.name else path.resolve()] if path.is_dir() else [], []
    for _ in range(MAX_FOLDER_DEPTH):
        folders += level
        level = sorted(inner for folder in level for inner in folder.glob("[!.]*/"))
    found = (one for find in (_pronostia, _ims, _cwru, _hit_sm) for f in folders for one in find(f))
    # The challenge publishes some runs twice.
    once = {(one.kind, one.name): one for one in found}.values()
    return [replace(one, orders=orders_for(one.bearing_type or "")) for one in once]


def _pronostia(path: Path) -> Iterator[Example]:
    # Test_set holds runs cut short of their failure; Full_Test_Set has the same ones whole.
    if re.fullmatch(r"Bearing[123]_[1-9]", path.name) and path.parent.name.lower() != "test_set":
        yield Example(
            name=path.name,
            path=path,
            bearing_id=path.name,
            kind="pronostia",
            rpm=PRONOSTIA_RPM[path.name[-3]],
            bearing_type="pronostia",
            failed=True,
        )


def _ims(path: Path) -> Iterator[Example]:
    if not (test := re.fullmatch(r"test([123])|([123])(?:st|nd|rd)_test", path.name)):
        return
    path = next(path.glob("4th_test/txt"), path)  # where the third test is published
    if not (files := files_in(path)) or not layouts.IMS_NAME.match(files[0].name):
        return
    number = test[1] or test[2]
    with blamed_on(files[0]):
        width = len(open_source(files[0], ReadOptions()).channels)
    # A copy with two columns keeps bearings 1 and 3.
    bearings = {2: (1, 3), 4: (1, 2, 3, 4), 8: (1, 1, 2, 2, 3, 3, 4, 4)}.get(width, ())
    for bearing in sorted(set(bearings)):
        name = f"test{number}-bearing{bearing}"
        columns = tuple(str(i) for i, owner in enumerate(bearings, 1) if owner == bearing)
        fault = IMS_FAULTS[number].get(bearing)
        options = ReadOptions(columns=columns, asset=name, rate_hz=layouts.IMS_RATE_HZ, unit="g")
        yield Example(
            name=name,
            path=path,
            options=options,
            bearing_id=name,
            kind="ims",
            rpm=IMS_RPM,
            bearing_type="ZA-2115",
            fault=fault,
            failed=fault is not None,
        )


def _cwru(folder: Path) -> list[Example]:
    listing = folder / "catalog.csv"
    if not listing.is_file() or b"diameter_in" not in listing.read_bytes():  # not CWRU's list
        return []
    labels = ("fault", "bearing", "diagnosable", "diameter_in", "clock_position")
    columns = file_list.COLUMNS | dict.fromkeys(labels, ())
    table = read_table(listing, columns, required=["file", "fault", "bearing"])
    examples = [
        Example(
            name=path.stem,
            path=path,
            # The published 99.mat also holds the variables of record 98.
            options=ReadOptions(columns=("X099_DE_time",) if path.stem == "99" else ()),
            bearing_id=row.values["bearing"],
            kind="cwru",
            rpm=row.positive("rpm"),
            bearing_type="6205",
            fault=row.text("fault"),
            severity=CWRU_SEVERITIES.get(row.text("diameter_in") or ""),
            diagnosable=row.text("diagnosable"),
            clock_position=row.values.get("clock_position") or None,
        )
        for row in table.rows
        if (path := folder / row.values["file"]).is_file()
    ]
    table.check()
    return examples


def _hit_sm(folder: Path) -> list[Example]:
    return [
        Example(
            name=path.stem,
            path=path,
            # Its scale differs from file to file, so the unit is nominal and levels mean nothing.
            options=ReadOptions(rate_hz=HIT_SM_RATE_HZ, unit="g", rpm=float(match[3])),
            bearing_id=f"hit-sm-{match[1]}{match[2]}",
            kind="hit-sm",
            rpm=float(match[3]),
            bearing_type="6205",
            fault=HIT_SM_FAULTS[match[1]],
            severity=HIT_SM_SEVERITIES.get(match[2]),
        )
        for path in sorted(folder.glob("*.mat"))
        if (match := re.fullmatch(r"(Normal|IR|OR)(\d?)_(\d+)", path.stem))
    ]


def _adi(folder: Path) -> list[Example]:
    """Its faults are also `unbalance`, `misalignment` and `bent-shaft`, with sound bearings."""
    if not (listing := folder / "catalog.csv").is_file():
        return []
    columns = file_list.COLUMNS | {"fault": (), "grade": ()}
    table = read_table(listing, columns, required=["file", "fault"])
    examples = [
        Example(
            name=path.stem,
            path=path,
            options=ReadOptions(columns=("1", "2", "3")),
            bearing_id=f"adi-{path.stem.rpartition('_')[0]}",
            kind="adi",
            rpm=row.positive("rpm"),
            orders=ADI_ORDERS,
            fault=row.text("fault"),
            grade=row.text("grade"),
        )
        for row in table.rows
        if (path := folder / row.values["file"]).is_file()
    ]
    table.check()
    return examples


def _mfpt_field(folder: Path) -> list[Example]:
    """Damaged bearings from service. The publisher names no part, so the fault is `bearing`."""
    from scipy.io import loadmat

    return [
        Example(
            name=path.stem,
            path=path,
            options=ReadOptions(
                columns=("bearing.gs",), rate_hz=float(stated["sr"]), unit="g", rpm=rpm
            ),
            bearing_id=f"mfpt-{path.stem}",
            kind="mfpt-field",
            rpm=rpm,
            orders=(stated["outer"], float(stated["inner"]), stated["ball"], stated["cage"]),
            fault="bearing",
        )
        for path in sorted(folder.glob("*.mat"))
        for stated in [loadmat(path, simplify_cells=True)["bearing"]]
        for rpm in [60 * stated["rate"]]
    ]
