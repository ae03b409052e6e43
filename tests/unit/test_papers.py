from spallwatch.evaluation.harness import PROTOCOLS
from spallwatch.models.artefact import shipped
from tests.harness.cli import run


def test_every_protocol_says_which_data_it_lacks(tmp_path):
    for name in [name for name, entry in PROTOCOLS.items() if entry.needs_data]:
        result = run("evaluate", name, "--data", tmp_path, status=1)
        assert f"Error: {name} needs" in result.output
    assert "holds none of" in run("evaluate", "--data", tmp_path, status=1).output


def test_shipped_models_are_credited_and_only_a_scored_life_model_serves_by_default():
    assert {model.kind for model in shipped()} == {"pronostia", "ims", "cwru"}
    assert all(model.credit and model.data_digest for model in shipped())
    (default,) = [model for model in shipped() if not model.paper_only]
    assert default.scores["pinball"] < default.scores["pinball_age_only"]
