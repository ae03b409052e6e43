import json
import threading
from itertools import groupby

import numpy as np
import pytest

from spallwatch.api.client import Client
from spallwatch.models.artefact import Artefact
from spallwatch.models.papers import c45
from spallwatch.schemas.facts import Facts
from spallwatch.store import redis
from spallwatch.store.setup import open_catalog
from tests.harness.cli import call
from tests.harness.servers import wait_for
from tests.harness.streams import by_id, drain, read

RATE, SAMPLES = 8000.0, 512
ASSETS = [f"pump-{n}" for n in range(4)]


def tree(state, **changes):
    """Says the same of every window, so that a result shows which tree made it."""
    model = c45.Tree([state], 1, [c45.Node([1])])
    facts = {"kind": "pump", "rate_hz": RATE, "samples": SAMPLES, "inputs": ("rms",)}
    return Artefact(role="tree", model=model, **facts | changes)


OLD, NEW = tree("normal"), tree("abnormal")


@pytest.fixture
def models(settings, tmp_path):
    """Runs `spallwatch models`; an artefact among the arguments stands for its file."""

    def as_text(argument):
        if not isinstance(argument, Artefact):
            return str(argument)
        (file := tmp_path / argument.version).write_bytes(argument.to_bytes())
        return str(file)

    def run(*arguments, status=0):
        return call(settings, "models", *map(as_text, arguments), status=status).output

    return run


def active(models):
    listed = json.loads(models("list", "--json"))
    return [entry["version"] for entry in listed if entry["active"] and entry["kind"] == "pump"]


def test_a_rollout_and_its_rollback_under_load_lose_no_measurement(
    settings, commands, models, tmp_path
):
    models("import", OLD, "--activate")
    catalog = open_catalog(settings)
    catalog.update_register(dict.fromkeys(ASSETS, Facts(kind="pump", method="paper")))
    commands.start("worker")
    sent, stop = [], threading.Event()

    def load():
        rng = np.random.default_rng(0)
        with Client(settings) as client:
            while not stop.wait(0.02):
                for asset in ASSETS:
                    sent.append(
                        client.send(asset, rng.normal(size=SAMPLES), rate_hz=RATE, unit="g")
                    )
                client.flush()

    def serving(model):
        def seen():
            latest = {r["head"]["asset"]: r["head"]["models"] for r in read(catalog, "rul")}
            return [one["tree"] for one in latest.values()] == [model.version] * len(ASSETS)

        wait_for(seen, what=f"every asset to be served by {model.version}")

    sender = threading.Thread(target=load)
    sender.start()
    try:
        serving(OLD)
        (tmp_path / "cut").write_bytes(NEW.to_bytes()[:-9])
        assert "damaged" in models("import", tmp_path / "cut", "--activate", status=1)
        assert "not 8000 Hz" in models(
            "import", tree("danger", rate_hz=100.0), "--activate", status=1
        )
        models("import", NEW)
        models("activate", NEW.version[:6])
        serving(NEW)
        assert OLD.version in models("rollback", "tree", "--kind", "pump")
        serving(OLD)
    finally:
        stop.set()
        sender.join()
    drain(settings)

    results = by_id(read(catalog, "rul"))
    assert sorted(results) == sorted(sent)
    assert not read(catalog, "dead-letters")
    for asset in ASSETS:
        own = [record for record in results.values() if record["head"]["asset"] == asset]
        spells = groupby((r["head"]["models"]["tree"], r["health"]["state"]) for r in own)
        old, new = (OLD.version, "normal"), (NEW.version, "abnormal")
        assert [spell for spell, _ in spells] == [old, new, old]


def test_a_model_damaged_in_redis_is_listed_as_such_and_not_activated(settings, models):
    models("import", OLD, "--activate")
    models("import", NEW)
    redis.connect(settings).hset(
        settings.key("catalog"), f"model:{NEW.version}", NEW.to_bytes()[:-1] + b"?"
    )
    assert "damaged" in models("activate", NEW.version, status=1)
    assert "unusable" in models("list")
    assert OLD.version in open_catalog(settings).configuration().active


def test_export_show_force_and_a_rollback_to_nothing(settings, models, tmp_path):
    open_catalog(settings).update_register({"pump-1": Facts(kind="pump", rate_hz=25600)})
    assert "as the register has it" in models("import", OLD, "--activate", status=1)
    assert active(models) == []
    models("import", OLD, "--activate", "--force")
    assert active(models) == [OLD.version]
    assert "always: normal" in models("show", OLD.version)
    models("export", OLD.version, tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == OLD.to_bytes()
    assert "No tree model is active" in models("rollback", OLD.version)
    assert active(models) == []
    assert "There is no model" in models("activate", "zzz", status=1)
