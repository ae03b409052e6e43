import csv
import json
import re
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import pyarrow.parquet as pq
import pytest

from spallwatch import BadInput, analyze
from spallwatch.models.artefact import Artefact
from spallwatch.models.health.detection import Detection
from spallwatch.models.health.detectors import DETECTORS
from spallwatch.models.papers import c45
from spallwatch.models.rul import life
from spallwatch.simulator.machine import Machine
from tests.harness import cli
from tests.harness import saved_signals as saved

run = partial(cli.run, "analyze")


def lines(*words):
    return [json.loads(line) for line in run(*words, "--json").stdout.splitlines()]


@pytest.fixture
def wave(tmp_path):
    saved.csv(path := tmp_path / "pump-7.csv", saved.signal(3))
    return path


@pytest.mark.parametrize("name", saved.FORMATS)
def test_one_signal_gives_the_same_features_in_every_format(tmp_path, name):
    write, flags = saved.FORMATS[name]
    write(tmp_path / name, x := saved.signal())
    found = lines(tmp_path / name, *flags)
    expected = analyze(x, rate_hz=saved.RATE, unit="g")
    assert [line["rate_hz"] for line in found] == [saved.RATE] * 2
    assert found[1]["features"]["rms"] == pytest.approx(np.sqrt(np.mean(x[saved.RATE :] ** 2)))
    for line, result in zip(found, expected, strict=True):
        assert line["features"] == pytest.approx(result.features, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("name", ["a.parquet", "a.tdms", "text.uff", "binary.uff"])
def test_the_time_comes_from_a_file_that_has_one(tmp_path, name):
    saved.FORMATS[name][0](tmp_path / name, saved.signal())
    found = [line["time"] for line in lines(tmp_path / name)]
    assert found == ["2024-03-05T14:30:00Z", "2024-03-05T14:30:01Z"]


@pytest.mark.parametrize(
    ("unit", "per_g", "sensitivity"),
    [("g", 1, None), ("m/s2", 9.80665, None), ("mm/s²", 9806.65, None), ("V", 0.1, 100)],
)
def test_a_sine_gives_its_velocity_within_one_percent(unit, per_g, sensitivity):
    sine = 0.2 * np.sin(2 * np.pi * 47.3 * np.arange(12_800) / 12_800)
    [result] = analyze(sine * per_g, rate_hz=12_800, unit=unit, sensitivity=sensitivity)
    expected_mm_s = 0.2 * 9806.65 / (2 * np.pi * 47.3) / np.sqrt(2)
    assert result.velocity_mm_s == pytest.approx(expected_mm_s, rel=0.01)


def test_a_line_has_the_fixed_keys(wave):
    first, _, last = lines(wave)
    assert list(last)[:7] == ["asset", "time", "features", "state", "rul", "diagnosis", "alerts"]
    assert (last["findings"], last["profile"]["name"]) == ([], "default")
    assert (first["asset"], first["time"]) == ("pump-7", "2000-01-01T00:00:00Z")
    assert (last["state"], last["rul"], last["diagnosis"]) == ("learning", None, None)


def test_a_verdict_in_words_is_the_same_without_vmd(tmp_path, monkeypatch):
    machine, rng = Machine(), np.random.default_rng(0)
    np.save(path := tmp_path / "a.npy", machine.window(rng, "outer", 3, machine.rpm)[0])
    flags = "--rate", machine.rate_hz, "--unit", "g", "--rpm", machine.rpm, "--window", 0.1
    whole = run(path, *flags, "--export", tmp_path / "results.csv").stdout
    monkeypatch.delattr("spallwatch.agents.denoise.denoise")
    assert "Vibration" in whole and run(path, *flags).stdout == whole


def test_a_line_depends_only_on_the_past(wave, tmp_path):
    (tmp_path / "short").mkdir()
    saved.csv(short := tmp_path / "short" / wave.name, saved.signal(3)[: 2 * saved.RATE])
    assert lines(short) == lines(wave)[:2]


def test_the_verdict_names_a_fault_and_the_report_holds_it(tmp_path):
    machine = Machine(samples=3 * 25_600)
    np.save(path := tmp_path / "fan.npy", machine.window(np.random.default_rng(1), "outer", 3))
    flags = ["--rate", 25_600, "--unit", "g", "--rpm", 1800, "--bearing", "6205"]
    text = run(path, *flags, "--report", tmp_path / "fan.html").stdout
    assert re.match(r"fan: (abnormal|danger): bearing fault \(outer race", text)
    assert "Outer race" in (tmp_path / "fan.html").read_text()
    assert "--rpm and --bearing" in " ".join(run(path, *flags[:4]).stdout.split())


def test_a_named_model_sets_the_window_and_is_used_or_refused(wave, tmp_path):
    model = c45.fit(np.array([[0.0], [0.01], [0.05], [1.0]]), ["normal"] * 2 + ["danger"] * 2)
    tree = Artefact(
        role="tree", model=model, kind="fan", rate_hz=6400.0, samples=3200, inputs=("rms",)
    )
    (file := tmp_path / "tree.swm").write_bytes(tree.to_bytes())
    found = lines(wave, "--model", file, "--method", "paper")
    assert [(line["state"], line["models"]) for line in found] == [
        ("danger", {"tree": tree.version})
    ] * 6
    assert lines(wave, "--model", file) == found
    assert "kind 'fan'" in run(wave, "--model", file, "--kind", "pump", status=1).stderr
    assert "3200 samples" in run(wave, "--model", file, "--window", 1, status=1).stderr


def test_no_life_is_estimated_from_files_without_times(tmp_path):
    (folder := tmp_path / "fan").mkdir()
    for number in range(3):
        np.save(folder / str(number), saved.signal(0.5, seed=number))
    lives = Artefact(role="life", model=life.fit_lives([(9e5, True), (7e5, True)]), kind="fan")
    (file := tmp_path / "life.swm").write_bytes(lives.to_bytes())
    last = lines(folder, *saved.BARE, "--model", file)[-1]
    assert last["rul"] is None
    assert "--interval" in last["no_rul"]
    assert lines(folder, *saved.BARE, "--model", file, "--interval", 600)[-1]["rul"]["seconds"] > 0


def test_exports_hold_the_results_and_keep_names_as_text(wave, tmp_path):
    expected = [line["features"]["rms"] for line in lines(wave)]
    for name in ("out.csv", "out.parquet"):
        run(wave, "--asset", "=1+1", "--export", tmp_path / name)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["rms"]) for row in rows] == expected
    assert rows[0]["asset"] == "'=1+1"
    table = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert (table["rms"], table["asset"][0]) == (expected, "=1+1")


def test_figures_leave_out_gravity_and_name_each_recordings_channels(tmp_path):
    t = np.arange(6400) / 6400
    sine, noise = np.sin(2 * np.pi * 400 * t), np.random.default_rng(0).normal(0, 1e-3, t.size)
    columns = np.column_stack([t, 0.2 * sine + noise, 1 + 0.1 * sine - noise])
    head = "Time (s),horizontal (g),vertical (g)"
    np.savetxt(two := tmp_path / "two.csv", columns, delimiter=",", header=head, comments="")
    one, out = tmp_path / "one.csv", tmp_path / "out.parquet"
    np.savetxt(one, columns[:, :2], delimiter=",", header="Time (s),axial (g)", comments="")
    text = run(two, "--column", "all").stdout
    assert re.search(
        r"Channel vertical.*: 0\.0707 g RMS, peak 0\.10\d g, crest factor 1\.[45]", text
    )
    run(one, two, "--column", "all", "--export", out)
    table = pq.read_table(out).to_pydict()
    assert table["rms_g:axial"] == [pytest.approx(0.2 / np.sqrt(2), rel=0.01), None]
    assert table["rms_g:vertical"] == [None, pytest.approx(0.1 / np.sqrt(2), rel=0.01)]


def test_a_machine_fault_heads_the_verdict_and_is_exported(wave, tmp_path):
    DETECTORS.append(lambda _: [Detection("misalignment", "warning", {"2x": 9.0})])
    try:
        text = run(wave, "--export", out := tmp_path / "out.parquet").stdout
    finally:
        DETECTORS.pop()
    assert text.startswith("pump-7: abnormal: misalignment\n") and "align the shafts" in text
    assert not re.search("replace|spare|No action", text)
    last = pq.read_table(out).to_pylist()[-1]
    assert last["findings"] == "misalignment warning" and "align the shafts" in last["advice"]


def test_the_chance_of_failing_is_given_for_a_span_or_a_date(wave, tmp_path):
    lives = Artefact(role="life", model=life.fit_lives([(9e5, True), (7e5, True)]), kind="fan")
    (file := tmp_path / "life.swm").write_bytes(lives.to_bytes())
    flags = [wave, "--model", file]
    assert re.search(r"Chance that the bearing fails: \d+% within", run(*flags).stdout)
    median_s = lines(*flags)[-1]["rul"]["seconds"]
    date = (datetime(2024, 1, 1, 0, 0, 2) + timedelta(seconds=round(median_s))).isoformat()
    for before in (f"{median_s:.0f}s", date):
        dated = [*flags, "--start", "2024-01-01", "--before", before]
        assert lines(*dated)[-1]["failure_chance"] == pytest.approx(0.5, abs=1e-3)
        assert "fails: 50%" in run(*dated).stdout
    assert "has no dates" in run(*flags, "--before", date, status=1).stderr


def test_an_export_never_replaces_a_recording_or_a_good_export(wave, tmp_path):
    assert "would replace a recording" in run(wave, "--export", wave, status=1).stderr
    (out := tmp_path / "out.csv").write_text("earlier")
    run(tmp_path / "missing.csv", "--export", out, status=1)
    assert out.read_text() == "earlier"


def test_one_unreadable_path_does_not_stop_the_others(wave, tmp_path):
    (tmp_path / "bad.wav").write_text("no sound")
    done = run(tmp_path / "bad.wav", wave, "--json", status=1)
    assert len(done.stdout.splitlines()) == 3
    assert "bad.wav: damaged" in done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--orders", "107,162,70,12"], "multiples of shaft speed"),
        (["--orders", "3,5"], "four numbers"),
        (["--bearing", "62O5"], "not in the catalogue"),
        (["--iso-class", "II"], "medium-rigid"),
        (["--window", "0.001"], "--window must be from"),
        (["--rate", "1000"], "give 6400 Hz but --rate says 1000"),
        (["--unit", "m/s2"], "states g but --unit says m/s2"),
        (["--start", "01/02/2024"], "day, month and year"),
    ],
)
def test_a_bad_flag_is_named(wave, flags, message):
    assert message in run(wave, *flags, status=1).stderr


@pytest.mark.parametrize(
    ("samples", "message"),
    [(np.ones((4000, 2)), "shape"), (np.full(4000, np.nan), "NaN"), (np.ones(9), "at least 64")],
)
def test_a_bad_array_is_refused(samples, message):
    with pytest.raises(BadInput, match=message):
        analyze(samples, rate_hz=4000, unit="g")


def test_each_channel_of_an_array_has_its_features():
    x = saved.signal(1)
    [result] = analyze([x, 2 * x], rate_hz=saved.RATE, unit="g")
    assert result.other_channels[0].features["rms"] == pytest.approx(2 * result.features["rms"])


def test_a_short_signal_of_a_damaged_bearing_has_a_finding_with_advice():
    machine = Machine(samples=3 * 25_600)
    signal = machine.window(np.random.default_rng(0), "outer", 3)
    last = analyze(signal, rate_hz=25_600, unit="g", rpm=1800, bearing="6205")[-1]
    (finding,) = last.findings
    assert (last.state, finding.fault, finding.level) == ("abnormal", "bearing", "warning")
    assert "outer race" in finding.reason and "Inspect the bearing" in finding.advice
    assert json.loads(last.json())["findings"][0]["advice"] == finding.advice
