"""What collectors and their users really hand over, where a misreading would be silent."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
from click.testing import CliRunner

from spallwatch import BadInput, analyze
from spallwatch.cli.analyze import command
from spallwatch.readers import ORIGIN, ReadOptions, read
from spallwatch.readers.tables import register
from spallwatch.schemas.measurement import iso, signals
from spallwatch.schemas.units import g_per_unit

RATE = 1000
X = np.random.default_rng(0).normal(0, 0.1, RATE).round(4)
BARE = ReadOptions(rate_hz=RATE, unit="g")


def write(path, header, rows, encoding="utf-8"):
    path.write_text("\n".join([header, *map(str, rows)]) + "\n", encoding)
    return path


def folder(path, names):
    for name in names:
        write(path / f"{name}.csv", "accel", X[:100])
    return path


def in_g(recording):
    [record] = recording
    return signals(record.samples, record.channels)[0] * g_per_unit(record.unit)


@pytest.mark.parametrize(
    ("unit", "per_g", "encoding"),
    [("in/s^2", 386.0886, "utf-8"), ("ft/sec²", 32.17405, "utf-8"), ("m/s²", 9.80665, "cp1252")],
)
def test_a_stated_acceleration_is_never_taken_for_g(tmp_path, unit, per_g, encoding):
    path = write(tmp_path / "a.csv", f"Amplitude [{unit}]", X * per_g, encoding)
    assert in_g(read(path, ReadOptions(rate_hz=RATE))) == pytest.approx(X, rel=1e-5)
    with pytest.raises(BadInput, match="leave --unit out"):
        read(path, BARE)


def test_volts_are_not_taken_for_millivolts(tmp_path):
    path = write(tmp_path / "a.csv", "Voltage (V)", X)
    with pytest.raises(BadInput, match="states V"):
        read(path, ReadOptions(rate_hz=RATE, unit="mV", sensitivity=100))


@pytest.mark.parametrize("tag", [lambda i: "xy"[i % 2], lambda i: i % 3, lambda i: "ab"[i // 500]])
def test_the_rows_of_several_sensors_are_refused(tmp_path, tag):
    path = write(tmp_path / "a.csv", "Channel,accel", (f"{tag(i)},{x}" for i, x in enumerate(X)))
    with pytest.raises(BadInput, match="'Channel' shows several signals"):
        list(read(path, BARE))


@pytest.mark.parametrize(
    ("heading", "cell"), [("X", lambda i: i / RATE), ("Sample", int), ("Sensor", lambda i: 7)]
)
def test_a_counter_or_a_sensors_number_is_not_the_signal(tmp_path, heading, cell):
    path = write(tmp_path / "a.csv", f"{heading},Y", (f"{cell(i)},{x}" for i, x in enumerate(X)))
    assert in_g(read(path, BARE)) == pytest.approx(X)


def test_a_parquet_file_may_name_one_sensor_only(tmp_path):
    pq.write_table(pa.table({"axis": ["x"] * RATE, "a": X}), path := tmp_path / "a.parquet")
    assert in_g(read(path, BARE)) == pytest.approx(X)
    pq.write_table(pa.table({"axis": ["x", "y"] * (RATE // 2), "a": X}), path)
    with pytest.raises(BadInput, match="'axis' shows several signals"):
        list(read(path, BARE))


def test_a_lost_value_in_a_lone_column_is_reported(tmp_path):
    with pytest.raises(BadInput, match="sample 501"):
        list(read(write(tmp_path / "a.csv", "accel", [*X[:500], '""', *X[500:]]), BARE))


def test_a_column_of_dates_counts_with_the_clock(tmp_path):
    rows = (f"{day}.03.2026;09:0{day}:00.{i:03};{x}" for day in (1, 2) for i, x in enumerate(X))
    recording = read(write(tmp_path / "a.csv", "Date;Time;accel_g", rows), ReadOptions())
    assert [iso(m.time)[:16] for m in recording] == ["2026-03-01T09:01", "2026-03-02T09:02"]


@pytest.mark.parametrize(
    "names",
    [
        ["p 2026-01-05 09-30-00 AM", "p 2026-01-05 01-30-00 PM", "p 2026-02-02 12-30-00 AM"],
        ["p 5-Jan-2026 9.30", "p 05-JAN-2026 13.30", "p 2-Feb-2026 0.30"],
        ["January 5, 2026 9-30am", "January 5, 2026 1-30pm", "February 2, 2026 12-30am"],
    ],
)
def test_names_with_months_and_a_twelve_hour_clock_give_the_times(tmp_path, names):
    times = [iso(m.time)[5:16] for m in read(folder(tmp_path, names), BARE)]
    assert times == ["01-05T09:30", "01-05T13:30", "02-02T00:30"]


@pytest.mark.parametrize(
    "pair",
    [
        ("de_2026-01-0{}", "nde_2026-01-0{}"),
        ("pump1_2026-01-0{}_09-00", "pump2_2026-01-0{}_09-05"),
        ("2026-01-0{}_ch1", "2026-01-0{}_ch2"),
        ("de_00{}", "nde_00{}"),
    ],
)
def test_a_folder_of_two_sensors_is_refused(tmp_path, pair):
    with pytest.raises(BadInput, match="several series"):
        read(folder(tmp_path, [name.format(n) for name in pair for n in range(1, 6)]), BARE)


@pytest.mark.parametrize(
    "name",
    [
        lambda n: f"{'old' if n < 9 else 'new'}_2026-01-{n:02}",
        lambda n: f"{n}_{('day', 'night')[n % 2]}",
        lambda n: f"2026-01-{n // 4 + 1:02}_run{n % 4}",
        lambda n: f"2026-01-{n:02}_{n * 40503 % 4096:03x}",
    ],
)
def test_one_sensors_files_may_differ_in_name(tmp_path, name):
    assert len(list(read(folder(tmp_path, map(name, range(1, 29))), BARE))) == 28


@pytest.mark.parametrize(("step", "interval_s"), [(10, None), (10, 100), (1, None), (1, 100)])
def test_every_tenth_pronostia_file_keeps_its_time(tmp_path, step, interval_s):
    for n in range(6):
        hour, (minute, second) = 15 if n == 5 else 9, divmod(100 * n, 60)
        rows = [f"{hour},{minute},{second},{i * 39.0625:.0f},{x},{x}" for i, x in enumerate(X)]
        write(tmp_path / f"acc_{1 + n * step:05}.csv", rows[0], rows[1:])
    recording = read(tmp_path, ReadOptions(interval_s=interval_s))
    assert [(m.time - ORIGIN) / 1e6 for m in recording] == [0, 100, 200, 300, 400, 500]


def test_a_stray_variable_does_not_hide_a_cwru_file(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"ans": X * 2, "X099_DE_time": X})
    assert in_g(read(path, ReadOptions(rate_hz=RATE))) == pytest.approx(X)


def test_the_verdict_leaves_gravity_out_of_the_vibration(tmp_path):
    path = write(tmp_path / "a.csv", "z (g)", X + 1)
    assert f" {X.std():.3g} g RMS" in CliRunner().invoke(command, [str(path), "--rate=1000"]).output


def test_an_array_is_analysed_with_values_as_numpy_gives_them():
    x = np.random.default_rng(0).normal(0, 0.1, 10_000)
    plain = analyze(x, rate_hz=10_000.0, unit="g", rpm=1480.0, bearing="6205")
    rate_hz, rpm = np.int64(10_000), np.float64(1480)
    assert len(plain) == 1
    assert analyze(x[:, None], rate_hz=rate_hz, unit="g", rpm=rpm, bearing=6205) == plain
    with pytest.raises(BadInput, match="masked"):
        analyze(np.ma.masked_greater(x, 0.2), rate_hz=10_000, unit="g")
    with pytest.raises(BadInput, match=r"none\.swm: cannot be read"):
        analyze(x, rate_hz=10_000, unit="g", models="none.swm")


@pytest.mark.parametrize("rows", [[",Hz,kHz,[min]", "a,25,25.6,10"], ["a,25 Hz,25.6 kHz,10 min"]])
def test_a_sheets_numbers_are_read_in_the_units_that_it_states(tmp_path, rows):
    table = register.read_sheet(write(tmp_path / "a.csv", "asset,speed,rate,interval", rows))
    facts = register.entries(table, {}, None)["a"]
    assert (facts.rpm, facts.rate_hz, facts.interval_s) == (1500, 25_600, 600)


def test_a_sheets_column_in_a_foreign_unit_is_refused(tmp_path):
    table = register.read_sheet(write(tmp_path / "a.csv", "asset,speed", [",m/s", "a,3"]))
    with pytest.raises(BadInput, match="says m/s, not rpm"):
        register.entries(table, {}, None)
