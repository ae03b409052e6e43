"""Formats, folders and the public layouts."""

import h5py
import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

from spallwatch import BadInput
from spallwatch.readers import ORIGIN, ReadOptions, read, source
from spallwatch.readers.formats import matlab, parquet, sound
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.measurement import iso
from tests.harness import saved_signals as saved
from tests.harness.arrays import samples

BARE = {"rate_hz": saved.RATE, "unit": "g"}


def seconds(recording):
    return [(m.time - ORIGIN) / 1e6 for m in recording]


@pytest.mark.parametrize("name", [name for name in saved.FORMATS if name[-3:] != "tsv"])
def test_reading_in_pieces_loses_no_sample(tmp_path, monkeypatch, name):
    for module in (source, parquet, sound):  # The last two hold their own copy of the size.
        monkeypatch.setattr(module, "BLOCK_SAMPLES", 1001)
    monkeypatch.setattr("spallwatch.readers.formats.delimited.BLOCK_CHARACTERS", 100_001)
    saved.FORMATS[name][0](tmp_path / name, x := saved.signal())
    counts = {"unit": "counts", "sensitivity": 1024} if name == "counts.wav" else {}
    assert np.array_equal(samples(read(tmp_path / name, ReadOptions(**BARE | counts))), [x])


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_mat_matrix_is_read_either_way_round(tmp_path, packed, transposed):
    x = np.array([saved.signal(seed=seed) for seed in range(3)], np.float32)
    variables = {"about": {"fs": saved.RATE}, "x": x.T if transposed else x}
    scipy.io.savemat(path := tmp_path / "a.mat", variables, do_compression=packed)
    assert np.array_equal(
        samples(read(path, ReadOptions(unit="g", columns=("3", "x[1]")))), x[[2, 0]]
    )


@pytest.mark.parametrize("packed", [False, True])
def test_the_mat_size_limit_counts_the_unpacked_bytes_of_a_struct(tmp_path, monkeypatch, packed):
    variables = {"fs": saved.RATE, "run": {"x": np.ones(125_000)}}  # 1 MB, or 2 kB packed
    scipy.io.savemat(path := tmp_path / "a.mat", variables, do_compression=packed)
    monkeypatch.setattr(matlab, "MAX_LOADED_BYTES", 1_001_000)
    assert read(path, ReadOptions(unit="g")).count == 125_000 // saved.RATE
    monkeypatch.setattr(matlab, "MAX_LOADED_BYTES", 1_000_000)
    monkeypatch.setattr(scipy.io, "loadmat", None)  # The refusal must come before loading.
    with pytest.raises(BadInput, match=r"holds 0\.001 GB.*-v7\.3"):
        read(path, ReadOptions(unit="g"))


@pytest.mark.parametrize(
    ("length_s", "window_s", "expected"),
    [(0.1, None, [640]), (1.9, None, [12160]), (2.5, None, [6400] * 2), (1, 0.4, [2560] * 2)],
)
def test_a_file_is_cut_into_equal_windows(tmp_path, length_s, window_s, expected):
    np.save(tmp_path / "a.npy", saved.signal(length_s))
    recording = read(tmp_path / "a.npy", ReadOptions(**BARE, window_s=window_s))
    assert [len(m.samples) // 4 for m in recording] == expected
    assert recording.count == len(expected)


@pytest.mark.parametrize(("rpm", "seconds"), [(1200, 1), (600, 2), (380, 4), (100, 12), (37, 25)])
def test_a_slow_shafts_window_holds_twenty_turns(tmp_path, rpm, seconds):
    np.save(path := tmp_path / "slow.npy", np.random.default_rng(0).standard_normal(25_000))
    windows = list(read(path, ReadOptions(rate_hz=1000, unit="g", rpm=rpm)))
    assert [len(one.samples) for one in windows] == [4000 * seconds] * (25 // seconds)


def test_a_bad_window_is_reported_and_skipped(tmp_path, caplog):
    x = saved.signal(3)
    x[7000] = np.nan
    np.save(tmp_path / "a.npy", x)
    recording = read(tmp_path / "a.npy", ReadOptions(**BARE))
    assert (seconds(recording), recording.skipped) == ([0, 2], 1)
    assert "window at 1 s: sample 7001 is NaN" in caplog.text


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"unit": "g"}, "--rate"),
        ({"rate_hz": 1000}, "--unit"),
        ({"rate_hz": 1000, "unit": "V"}, "--sensitivity"),
        ({**BARE, "sensitivity": 100}, "--sensitivity is for volts"),
    ],
)
def test_nothing_is_guessed(tmp_path, given, message):
    np.save(tmp_path / "a.npy", saved.signal())
    with pytest.raises(BadInput, match=message):
        read(tmp_path / "a.npy", ReadOptions(**given))


def test_a_catalog_or_the_register_supplies_what_a_file_lacks(tmp_path):
    np.save(path := tmp_path / "a.npy", saved.signal())
    register = {"a": Facts(rate_hz=1000, unit="mg")}.get
    assert (read(path, None, register).rate_hz, read(path, None, register).unit) == (1000, "mg")
    (tmp_path / "catalog.csv").write_text("File;Sample rate (Hz);RPM\na.npy;3200;1480\n")
    recording = read(path, None, register)
    assert (recording.rate_hz, recording.unit, recording.rpm) == (3200, "mg", 1480)


def test_a_uff_file_offers_only_its_time_responses(tmp_path):
    path, x = tmp_path / "a.uff", saved.signal(1)
    saved.uff(path, x, binary=1, id1="spectrum", func_type=2, abscissa_spec_data_type=18)
    saved.uff(path, x, binary=1, id1="DE")
    saved.uff(path, -x, id1="NDE", abscissa_spacing=0)
    with pytest.raises(BadInput, match=r"1 \(DE \[g\]\), 3 \(NDE \[g\]\)\. Choose with --column"):
        read(path)
    recording = read(path, ReadOptions(columns=("nde",)))
    assert recording.rate_hz == saved.RATE
    assert np.array_equal(samples(recording), [-x])


def test_a_struct_names_and_describes_its_own_signals(tmp_path):
    x = saved.signal(1)
    listed = [{"Name": "force", "Data": 2 * x}, {"Name": "vibration_1", "Data": x}]
    scipy.io.savemat(path := tmp_path / "a.mat", {"run": {"Y": listed}})
    assert np.array_equal(samples(read(path, ReadOptions(**BARE))), [x])
    scipy.io.savemat(path, {"bearing": {"gs": x, "sr": saved.RATE, "rate": 25}})
    assert read(path, ReadOptions(unit="g")).rate_hz == saved.RATE
    scipy.io.savemat(path, {"data": np.column_stack([saved.times(x), x])})
    assert read(path, ReadOptions(unit="g")).rate_hz == saved.RATE


def test_a_mat_file_cannot_point_at_another_file(tmp_path):
    saved.mat_73(tmp_path / "other.mat", saved.signal())
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["x"] = h5py.ExternalLink("other.mat", "run/signal")
    with pytest.raises(BadInput, match="no waveform"):
        read(tmp_path / "a.mat", ReadOptions(**BARE))


@pytest.fixture(scope="module")
def small_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    for name, (write, _) in saved.FORMATS.items():
        write(folder / name, saved.signal(0.02))
    return folder


@given(st.sampled_from(sorted(saved.FORMATS)), st.floats(0, 1))
def test_a_file_cut_short_is_refused_or_gives_true_samples(small_files, name, share):
    whole = (small_files / name).read_bytes()
    (path := small_files / f"cut-{name}").write_bytes(whole[: int(share * len(whole))])
    options = ReadOptions(rate_hz=saved.RATE, unit=None if "tsv" in name else "g")
    expected = samples(read(small_files / name, options))
    try:
        found = samples(read(path, options))[:, :-1]
    except BadInput as error:
        assert share < 1 and path.name in str(error)
    else:
        assert np.array_equal(found, expected[:, : found.size])


def fill(folder, names):
    """Each file's samples are its place in the list."""
    for place, name in enumerate(names):
        np.save(folder / name, np.full(640, place, np.float32))
    return folder


@pytest.mark.parametrize(
    "names",
    [
        ["z_2023-12-31_23-50-00", "a_2024-01-01_00-00-00"],
        ["20231231T235000", "20240101T000000"],
        ["31.12.2023 23.50", "01.01.2024 00.00"],
        ["12-31-2023_2350", "01-01-2024_0000"],
        ["x1704066600", "1704067200000"],
    ],
)
def test_names_give_a_folder_its_order_and_times(tmp_path, names):
    recording = read(fill(tmp_path, names), ReadOptions(**BARE))
    assert [iso(m.time) for m in recording] == ["2023-12-31T23:50:00Z", "2024-01-01T00:00:00Z"]
    assert list(samples(recording)[0, ::640]) == [0, 1]


def test_a_stray_file_does_not_cost_a_folder_its_dates(tmp_path, caplog):
    recording = read(fill(tmp_path, ["2024-01-01", "2024-01-02", "summary"]), ReadOptions(**BARE))
    assert [iso(m.time)[:10] for m in recording] == ["2024-01-01", "2024-01-02"]
    assert "summary.npy: unlike the other files" in caplog.text


def test_names_that_leave_the_order_open_are_refused(tmp_path):
    with pytest.raises(BadInput, match="day or the month"):
        read(fill(tmp_path, ["01-02-2024", "02-01-2024"]), ReadOptions(**BARE))


def test_a_folder_without_times_says_so_until_given_an_interval(tmp_path):
    fill(tmp_path, ["1", "2", "10"])
    (tmp_path / "notes.txt").write_text("greased")
    recording = read(tmp_path, ReadOptions(**BARE))
    assert list(samples(recording)[0, ::640]) == [0, 1, 2]
    assert (recording.timed, seconds(recording)) == (False, [0, 0.1, 0.2])
    recording = read(tmp_path, ReadOptions(**BARE, interval_s=60))
    assert (recording.timed, seconds(recording)) == (True, [0, 60, 120])


def test_times_inside_the_files_go_before_their_names(tmp_path):
    saved.uff(tmp_path / "a.uff", saved.signal(0.1), id3="06-Mar-24 10:00:00")
    saved.uff(tmp_path / "b.uff", saved.signal(0.1), id3="05-Mar-24 10:00:00")
    assert [iso(m.time)[:10] for m in read(tmp_path)] == ["2024-03-05", "2024-03-06"]


def test_a_damaged_file_in_a_folder_is_skipped(tmp_path, caplog):
    (fill(tmp_path, ["1", "2", "3"]) / "1.npy").write_text("damaged")
    assert seconds(read(tmp_path, ReadOptions(**BARE, interval_s=10))) == [10, 20]
    assert "1.npy: damaged" in caplog.text


def test_pronostia_time_follows_the_file_numbers_and_not_the_clock(tmp_path):
    x = saved.signal(0.4)
    for number, hour, separator in ((1, 15, ","), (2, 9, ";"), (4, 15, ",")):
        rows = [(hour, 5, 0, f"{65_664 + i * 39.0625:.5g}", v, -v) for i, v in enumerate(x)]
        text = "\n".join(separator.join(map(str, row)) for row in rows)
        (tmp_path / f"acc_{number:05}.csv").write_text(text)
    (tmp_path / "temp_00001.csv").write_text("9,40,47,5,70.036\n" * 600)
    recording = read(tmp_path)
    assert (recording.rate_hz, recording.unit, seconds(recording)) == (25_600, "g", [0, 10, 30])
    assert np.array_equal(samples(recording), np.tile([x, -x], 3))


@pytest.mark.parametrize("cut", ["9,5,0,100,0.5", "9,5,0,100,0.5,-"])
def test_a_pronostia_file_that_is_cut_short_names_the_row(tmp_path, cut):
    rows = [f"9,5,0,{i * 39.0625:.0f},0.5,-0.5" for i in range(100)]
    (path := tmp_path / "acc_00001.csv").write_text("\n".join([*rows, cut]))
    with pytest.raises(BadInput, match="row 101 is not a clock"):
        list(read(path))


def test_ims_bearings_are_never_mixed(tmp_path):
    (folder := tmp_path / "1st_test").mkdir()
    (folder / "2003.10.22.12.06.24").write_text("1\t2\t3\t4\t5\t6\t7\t8\r\n" * 20_480)
    for columns, message in (((), "--column"), (("2", "3"), "different bearings")):
        with pytest.raises(BadInput, match=message):
            read(folder, ReadOptions(columns=columns))
    [m] = read(folder, ReadOptions(columns=("5", "6")))
    assert (m.asset, iso(m.time)) == ("1st_test-ch5", "2003-10-22T12:06:24Z")
    assert (m.rate_hz, samples([m])[:, 0].tolist()) == (20_480, [5, 6])


def test_a_cwru_file_with_two_records_asks_which(tmp_path):
    x = saved.signal()[:, None]
    variables = {"X098_DE_time": x, "X098RPM": 1772, "X099_DE_time": -x, "X099RPM": 1750}
    scipy.io.savemat(path := tmp_path / "99.mat", variables)
    with pytest.raises(BadInput, match=r"X098_DE_time.*X099_DE_time"):
        read(path, ReadOptions(rate_hz=48_000))
    assert read(path, ReadOptions(rate_hz=48_000, columns=("X099_DE_time",))).rpm == 1750
