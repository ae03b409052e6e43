"""The tables that people keep: asset sheets and training manifests."""

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spallwatch import BadInput, Facts
from spallwatch.models.bearings import orders_for
from spallwatch.readers import ReadOptions, cells
from spallwatch.readers.tables import register
from spallwatch.readers.tables.export import table_file
from spallwatch.readers.tables.manifest import read_manifest
from spallwatch.schemas.measurement import iso
from tests.harness.examples import ASSETS, SHEET


def entries(tmp_path, text, existing=None):
    (path := tmp_path / "assets.csv").write_bytes(text.encode())
    return register.entries(register.read_sheet(path), existing or {})


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        "\ufeffsep=;\r\n"
        + SHEET.replace(",", ";").replace("1780.5", "1.780,5").replace("\n", "\r\n"),
        "Assets, March\n\n" + SHEET.replace("\nfan", "\n,,,\nfan") + "Total,,,,,2770.5\n",
        SHEET.replace("rpm,iso_class,kind", "Speed (RPM), ISO class ,Kind of machine"),
        SHEET.replace("6205,1780.5,medium-rigid,pump,g", "6205.0,1780.5 rpm,Group 2 rigid,PUMP,G"),
        SHEET.replace("Süd,Fan 2", "SU\u0308D,Fan\u00a02").replace("m/s2", "m/s²"),
    ],
)
def test_an_ordinary_sheet_reads_as_the_clean_one(tmp_path, text):
    assert entries(tmp_path, text) == ASSETS


def test_every_bad_row_is_reported(tmp_path):
    bad = ',,,,6205\nx,,,,62O5,"1,780",II\npump-7\ny,,,,,,,,V\nz,,,,,17,80,,pump,g\n'
    with pytest.raises(BadInput) as error:
        entries(tmp_path, SHEET.replace(".5", "") + bad)
    for part in (
        "5 bad rows",
        "row 4: asset: it is empty",
        "row 5: rpm: '1,780' could be 1780 or 1.78",
        "row 5: iso_class: 'II' is not one of medium-rigid",
        "row 5: bearing: the bearing '62O5' is not in the catalogue",
        "row 6: asset: 'pump-7' is also on row 2",
        "row 7: samples in V need the sensor's sensitivity",
        "row 8: it has more cells than the header",
    ):
        assert part in str(error.value)


def test_other_cells_settle_what_a_mark_means(tmp_path):
    found = entries(tmp_path, 'asset,rpm,bearing\n,[rpm],-\na,"2,950","6,205"\nb,"1,780.5",\n')
    assert [(f.rpm, f.bearing) for f in found.values()] == [(2950, "6205"), (1780.5, None)]


def test_a_workbook_gives_merged_cells_to_each_row_and_reports_errors(tmp_path):
    book = openpyxl.Workbook()
    for row in (["site", "asset", "rpm"], ["North", "a", 990], [None, "b", 1480]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(path := tmp_path / "a.xlsx")
    assert register.entries(register.read_sheet(path), {})["b"] == Facts(site="North", rpm=1480)
    book.active["C3"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(BadInput, match="row 3: rpm: '#DIV/0!'"):
        register.entries(register.read_sheet(path), {})


def test_a_sheet_changes_only_its_own_columns(tmp_path):
    [facts] = entries(tmp_path, "asset,bearing,kind\npump-7,pronostia,\n", ASSETS).values()
    assert (facts.orders, facts.kind, facts.rpm) == (orders_for("pronostia"), None, 1780.5)


def test_assets_without_names_are_named_after_their_place(tmp_path):
    assert list(entries(tmp_path, "Site,Machine,Position\nNorth,Pump 7,DE\n")) == [
        "north-pump-7-de"
    ]


texts = st.text("aZ5é中 ,;\"'=+-@|", min_size=1, max_size=8).map(cells.tidy)
texts = texts.filter(lambda text: text not in ("", "-"))
amounts = st.floats(0.001, 100_000)
any_facts = st.builds(
    Facts,
    site=st.none() | texts.map(str.lower),
    position=st.none() | texts,
    rpm=st.none() | amounts,
    sensitivity=st.none() | amounts,
    orders=st.none() | st.tuples(st.floats(1, 4), st.floats(4, 9), amounts, st.floats(0.1, 0.9)),
    method=st.sampled_from(["default", "paper"]),
    pins=st.sampled_from([(), ("012345678e12", "3f2a")]),
)


@given(st.dictionaries(texts, any_facts, max_size=3), st.sampled_from([".csv", ".xlsx"]))
def test_export_then_import_gives_the_same_register(tmp_path_factory, assets, suffix):
    path, assets = tmp_path_factory.getbasetemp() / f"round{suffix}", assets | ASSETS
    with table_file(path, dict.fromkeys(register.EXPORTED, str)) as write:
        for row in register.rows(assets):
            write(row)
    assert register.entries(register.read_sheet(path), {}) == assets


def test_text_in_a_workbook_is_no_formula(tmp_path):
    with table_file(tmp_path / "a.xlsx", {"asset": str}) as write:
        write(["=1+1"])
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").active["A2"].data_type == "s"


@given(st.floats(0, 1e7), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_grouped_number_is_read_whatever_its_marks(value, marks):
    assert cells.number(f"{value:,.2f}".translate(str.maketrans(",.", marks))) == round(value, 2)


@pytest.mark.parametrize(
    "text", ["2024-01-31T10:00+01:00", "31/01/2024 9:00", "1/31/2024 9:00 AM", "31 Jan 2024 09:00"]
)
def test_a_clear_date_is_read_in_any_spelling(text):
    assert iso(cells.instant(text)) == "2024-01-31T09:00:00Z"


@pytest.mark.parametrize("text", ["01/02/2024", "45322", "March", "31 Jan 2024 9:00 CST"])
def test_an_unclear_date_is_refused(text):
    with pytest.raises(ValueError, match="write it as"):
        cells.instant(text)


def test_a_manifest_gives_recordings_with_their_labels(tmp_path):
    (tmp_path / "runs").mkdir()
    for name in "abc":
        np.save(tmp_path / "runs" / name, np.ones(100))
    (path := tmp_path / "labels.csv").write_text(
        "File;Bearing ID;Label;Failure time;Rate\n"
        "runs\\a.npy;B1;Outer race;31.01.2024;12.000\nruns/b.npy;b1;healthy;;\n"
        "runs/c.npy;B2;;end;\n"
    )
    a, b, c = read_manifest(path, ReadOptions(rate_hz=1000, unit="g"))
    assert (a.fault, iso(a.failure_time), a.read().rate_hz) == (
        "outer",
        "2024-01-31T00:00:00Z",
        12_000,
    )
    assert (b.bearing_id, b.fault, b.failed, b.read().rate_hz) == ("B1", "normal", False, 1000)
    assert (c.failed, c.failure_time) == (True, None)
    path.write_text("file,bearing_id,fault\nruns/x.npy,B1,worn\nruns/a.npy,,\n")
    with pytest.raises(BadInput, match=r"(?s)x\.npy does not exist.*'worn'.*row 3: bearing_id"):
        read_manifest(path)
