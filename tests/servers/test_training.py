import json

from tests.harness.cli import call
from tests.harness.training import READING, write_plant


def test_published_models_serve_only_once_activated(settings, tmp_path):
    runs = write_plant(tmp_path) / "runs.csv"

    def published(*more):
        call(settings, "train", runs, *READING, "--kind", "pump", "--role", "life", *more)
        listed = json.loads(call(settings, "models", "list", "--json").stdout)
        return [entry["active"] for entry in listed if entry["kind"] == "pump"]

    assert published() == [False]
    assert published("--activate") == [True]
