import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from sklearn import metrics

from spallwatch.agents.chain import Chain
from spallwatch.archive.writer import ArchiveWriter
from spallwatch.evaluation import scores, training
from spallwatch.evaluation.corpus import read_examples
from spallwatch.models.artefact import Artefact
from spallwatch.readers import ReadOptions
from spallwatch.readers.tables.manifest import read_manifest
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.measurement import measurement, to_us
from spallwatch.schemas.records import Command
from tests.harness.cli import run
from tests.harness.training import LIVES, RATE, READING, SAMPLES, life, record, write_plant

START = datetime(2024, 3, 1, tzinfo=UTC)


def models_in(folder):
    found = [Artefact.from_bytes(file.read_bytes()) for file in folder.iterdir()]
    return {model.role: model for model in found}


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    return write_plant(tmp_path_factory.mktemp("plant"))


def train(manifest, output, *more, status=0):
    return run(
        "train", manifest, *READING, "--kind", "Pump", "--output", output, *more, status=status
    )


def test_a_vote_from_a_manifest_names_the_fault_of_a_new_bearing(plant, tmp_path):
    result = train(plant / "faults.csv", tmp_path / "out")
    (vote,) = models_in(tmp_path / "out").values()
    assert (vote.role, vote.kind, vote.rate_hz, vote.samples) == ("vote", "pump", RATE, SAMPLES)
    assert vote.scores["bearings_scored"] == 9
    assert vote.scores["right_percent"] > 90
    assert "No life model" in result.stdout
    assert "right_percent" in result.stdout.partition("scores on bearings left out")[2]

    record(tmp_path / "new.npy", "inner", seed=99)
    (file,) = (tmp_path / "out").iterdir()
    lines = run("analyze", tmp_path / "new.npy", *READING, "--model", file, "--json").stdout
    verdict = json.loads(lines.splitlines()[-1])
    assert (verdict["diagnosis"]["fault"], verdict["models"]) == ("inner", {"vote": vote.version})


def test_the_same_seed_gives_the_same_version(plant, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        train(plant / "runs.csv", tmp_path / name, "--seed", seed, "--role", "elm")
    a, b, c = (models_in(tmp_path / name)["elm"] for name in "abc")
    assert a.version == b.version
    assert a.data_digest == c.data_digest
    assert not np.array_equal(a.model.weights, c.model.weights)


def test_scores_expose_labels_that_only_name_the_recording(tmp_path):
    """Each bearing has its own level and an arbitrary label, which no other can teach."""
    rows = ["file,bearing_id,fault"]
    for n in range(8):
        np.save(tmp_path / f"{n}.npy", np.random.default_rng(n).normal(0, 1.5**n, SAMPLES * 12))
        rows.append(f"{n}.npy,B{n},{('inner', 'outer')[n % 2]}")
    (tmp_path / "m.csv").write_text("\n".join(rows))
    train(tmp_path / "m.csv", tmp_path / "out")
    assert models_in(tmp_path / "out")["vote"].scores["right_percent"] < 50


def test_runs_to_failure_give_a_life_model_and_an_elm_on_the_trees_features(plant, tmp_path):
    train(plant / "runs.csv", tmp_path)
    models = models_in(tmp_path)
    assert set(models) == {"life", "tree", "elm"}
    assert models["life"].model.scale_s / 3600 == pytest.approx(np.mean(LIVES), rel=0.1)
    assert models["elm"].inputs == models["tree"].inputs
    assert models["elm"].model.target_range == (0, (max(LIVES) - 1) * 3600)
    assert models["tree"].scores["right_percent"] > 95
    assert "<=" in run("models", "show", next(tmp_path.glob("*tree*"))).stdout


def dated_track(plant, tmp_path, failure_h):
    failure = START + timedelta(hours=failure_h)
    rows = [
        f"{plant}/run90/{n}.npy,B,{(START + timedelta(hours=n)).isoformat()},{failure.isoformat()}"
        for n in reversed(range(90))
    ]
    (tmp_path / "m.csv").write_text("\n".join(["file,bearing_id,time,failure", *rows]))
    examples = read_manifest(tmp_path / "m.csv", ReadOptions(rate_hz=RATE, unit="g"))
    return read_examples(examples, lambda step: None)[0]


@pytest.mark.parametrize(("failure_h", "rows"), [(80, 81), (91, 90), (200, 90)])
def test_dated_files_make_one_life_that_ends_at_its_failure(plant, tmp_path, failure_h, rows):
    track = dated_track(plant, tmp_path, failure_h)
    assert (track.remaining_s / 3600).tolist() == [failure_h - n for n in range(rows)]
    assert (
        training.train("life", [track], training.TrainingPlan()).model.scale_s == failure_h * 3600
    )


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ("file,bearing_id,fault\n0.npy,a,normal\n3.npy,b,normal", "at least two values of `fault`"),
        ("file,bearing_id,failure\nrun90,a,end", "its recordings have no times"),
        ("file,bearing_id,failure\nrun90,a,2024-01-01 10:00", "have no dates"),
        (
            "file,bearing_id,fault,window_s\n0.npy,a,normal,\n1.npy,b,inner,0.2",
            "one sample rate and window",
        ),
        ("file,bearing_id,fault,kind\n0.npy,a,normal,fan", "no recording of kind 'pump'"),
    ],
)
def test_what_cannot_be_trained_on_is_named(plant, tmp_path, manifest, cause):
    (plant / "bad.csv").write_text(manifest)
    assert cause in train(plant / "bad.csv", tmp_path, status=1).output
    assert not list(tmp_path.iterdir())


def test_the_kind_is_never_inferred(plant, tmp_path):
    assert "--kind" in run("train", plant / "runs.csv", "--output", tmp_path, status=2).output


def test_the_archive_gives_failures_and_survivors(tmp_path, monkeypatch):
    monkeypatch.setenv("SPALLWATCH_ARCHIVE", str(tmp_path / "archive"))
    with ArchiveWriter(tmp_path / "archive") as writer:
        for count, kind, failed in ((90, "pump", True), (100, "pump", False), (110, "fan", True)):
            asset, chain = f"a{count}", Chain(Facts(kind=kind))
            for hour, window in enumerate(life(count, count)):
                time = START + timedelta(hours=hour)
                outcome = chain.feed(measurement(asset, time, window, rate_hz=RATE, unit="g"))
                writer.add(outcome.denoised)
                writer.add(outcome.rul)
            later = to_us(time) + 1
            command = Command(id="c", asset=asset, time=later, action="replace", failed=failed)
            writer.add(chain.feed(command).rul)
        writer.commit()
    run("train", "--archive", "--kind", "pump", "--output", tmp_path / "out")
    models = models_in(tmp_path / "out")
    assert (models["life"].model.failures, models["life"].model.survivors) == (1, 1)
    assert models["elm"].model.target_range == (0, 89 * 3600)


def test_the_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth, said = rng.choice(list("abc"), (2, 200)).tolist()
    matrix = scores.confusion(truth, said, "abc")
    assert matrix.tolist() == metrics.confusion_matrix(truth, said).tolist()
    assert scores.kappa(matrix) == pytest.approx(metrics.cohen_kappa_score(truth, said))
    a, b = rng.normal(size=(2, 50))
    assert scores.r_squared(a, b) == pytest.approx(metrics.r2_score(a, b))
    folds = scores.stratified_folds(truth, 4, seed=0)
    assert all(np.ptp(np.bincount(folds[np.array(truth) == name])) <= 1 for name in "abc")
