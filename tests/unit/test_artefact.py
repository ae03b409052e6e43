import subprocess
import sys

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from spallwatch.errors import BadInput
from spallwatch.models.artefact import MAX_BYTES, Artefact
from spallwatch.models.papers import c45, elm, vote

X = np.random.default_rng(0).normal(size=(40, 2))
LABELS = ["abnormal" if value > 0 else "normal" for value in X[:, 0]]
FITS = {
    "tree": lambda: c45.fit(X, LABELS),
    "elm": lambda: elm.fit(X, X[:, 0], neurons=8),
    "vote": lambda: vote.fit(X, [label.replace("abnormal", "inner") for label in LABELS]),
}


def artefact(role="tree", **changes):
    facts = {"kind": "pump", "rate_hz": 25600.0, "samples": 2560, "inputs": ("rms", "peak")}
    return Artefact(**{"role": role, "model": FITS[role](), **facts, **changes})


GOOD = artefact().to_bytes()


@pytest.mark.parametrize("role", FITS)
def test_an_artefact_comes_back_with_the_same_version_and_answers(role):
    before = artefact(role)
    after = Artefact.from_bytes(before.to_bytes())
    assert after.version == before.version == artefact(role).version
    assert after.version != artefact(role, seed=1).version
    assert list(after.model.predict(X)) == list(before.model.predict(X))


def test_models_open_and_run_without_scikit_learn():
    script = """
import sys; sys.modules["sklearn"] = None
import numpy as np
from spallwatch.models.artefact import Artefact
print(Artefact.from_bytes(sys.stdin.buffer.read()).model.predict(np.array([[1.0, 0]]))[0].fault)
"""
    stored = artefact("vote").to_bytes()
    done = subprocess.run([sys.executable, "-c", script], input=stored, capture_output=True)
    assert done.stdout.strip() == b"inner", done.stderr


@given(st.integers(0, len(GOOD) - 1), st.integers(1, 255))
def test_a_changed_byte_or_a_cut_is_refused(at, flip):
    for damaged in (GOOD[:at] + bytes([GOOD[at] ^ flip]) + GOOD[at + 1 :], GOOD[:at]):
        with pytest.raises(BadInput):
            Artefact.from_bytes(damaged)


LOOP = c45.Tree(["a"], 2, [c45.Node([1], 0, 0.0, 0), c45.Node([1])])
REFUSED = {
    "upgrade Spallwatch": msgspec.msgpack.encode({"format": 2, "other": "layout"}),
    "over the limit": bytes(MAX_BYTES + 1),
    "names 1 inputs and takes 2": artefact(inputs=("rms",)).to_bytes(),
    "unknown features: colour": artefact(inputs=("rms", "colour")).to_bytes(),
    "must state its sample rate": artefact(rate_hz=None).to_bytes(),
    "wrong branch": artefact(model=LOOP).to_bytes(),
    "answers fine": artefact(model=c45.fit(X, ["fine"] * len(X))).to_bytes(),
    "missing required field": artefact(model=FITS["elm"]()).to_bytes(),
    "finite": artefact("elm", model=replace(FITS["elm"](), output=np.full(8, np.nan))).to_bytes(),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_an_unfit_artefact_is_refused_with_the_cause(cause):
    with pytest.raises(BadInput, match=cause):
        Artefact.from_bytes(REFUSED[cause])


def test_a_model_suits_only_its_kind_rate_and_window():
    model = artefact()
    assert model.unsuitable("pump", 25600.1, 2560) is None
    assert "'fan'" in model.unsuitable("fan", 25600, 2560)
    assert "no stated kind" in model.unsuitable(None, 25600, 2560)
    assert "12000 Hz" in model.unsuitable("pump", 12000, 2560)
    assert "not 1024" in model.unsuitable("pump", 25600, 1024)
    assert artefact(kind=None).unsuitable("fan", 25600, 2560) is None
