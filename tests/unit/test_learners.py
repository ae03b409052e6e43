import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from sklearn.svm import SVC

from spallwatch.errors import BadInput
from spallwatch.models.papers import anfis, c45, elm, vote


def blobs(rows, seed=0):
    """Three faults apart in the first two inputs, and two severities apart in the third."""
    rng = np.random.default_rng(seed)
    fault, severity = rng.integers(3, size=rows), rng.integers(2, size=rows)
    x = rng.normal(0, 0.1, (rows, 4))
    x[:, :3] += np.column_stack([fault == 1, fault == 2, severity])
    faults = np.array(["normal", "inner", "outer"])[fault].tolist()
    return (
        x,
        faults,
        [("light", "heavy")[s] if f else None for f, s in zip(fault, severity, strict=True)],
    )


def test_the_iris_tree_is_the_one_that_j48_prints():
    from sklearn.datasets import load_iris

    iris = load_iris()
    tree = c45.fit(iris.data, iris.target_names[iris.target].tolist())
    assert tree.rules(["sl", "sw", "pl", "pw"]).splitlines() == [
        "pw <= 0.6: setosa (50)",
        "pw > 0.6",
        "|   pw <= 1.7",
        "|   |   pl <= 4.9: versicolor (48/1)",
        "|   |   pl > 4.9",
        "|   |   |   pw <= 1.5: virginica (3)",
        "|   |   |   pw > 1.5: versicolor (3/1)",
        "|   pw > 1.7: virginica (46/1)",
    ]
    assert tree.features == [3, 2]


@pytest.mark.parametrize(("rows", "limit"), [(6, 0.206), (9, 0.143), (1, 0.750)])
def test_a_pure_leaf_is_charged_the_binomial_upper_limit(rows, limit):
    assert c45.pessimistic_errors(rows, 0, 0.25) / rows == pytest.approx(limit, abs=1e-3)


@given(st.integers(0, 10**6), st.integers(1, 120))
def test_any_table_gives_a_sound_tree_that_narrows_to_the_same_answers(seed, rows):
    rng = np.random.default_rng(seed)
    x = rng.integers(6, size=(rows, 4)).astype(float)
    labels = [str(int(v) % 3) for v in x[:, 1] + x[:, 3] // 3 + (rng.random(rows) < 0.2)]
    tree = c45.fit(x, labels)
    tree.check()
    assert tree.narrowed().predict(x[:, tree.features]) == tree.predict(x)
    right = sum(max(node.counts) for node in tree.nodes if node.feature < 0)
    assert sum(a == b for a, b in zip(tree.predict(x), labels, strict=True)) == right


@pytest.mark.parametrize("activation", elm.ACTIVATIONS)
def test_every_activation_learns_a_curve(activation):
    x = np.random.default_rng(0).uniform(10, 20, (600, 1))
    y = np.sin(x[:, 0] / 2)
    model = elm.fit(x[:400], y[:400], neurons=120, activation=activation, ridge=1e-12)
    assert np.sqrt(np.mean((model.predict(x[400:]) - y[400:]) ** 2)) < 0.1


def test_an_elm_with_more_neurons_than_rows_learns_noise_by_heart_unless_ridged():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(60, 2)), rng.normal(size=60)
    assert elm.fit(x, y, neurons=90).predict(x) == pytest.approx(y, abs=1e-6)
    assert elm.fit(x, y, neurons=90, ridge=1e6).predict(x) == pytest.approx(y.mean(), abs=1e-3)


def test_the_premise_gradient_equals_finite_differences():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 3)), rng.normal(size=40)
    model = anfis.fit(x, y, rules=3, epochs=0)
    gradient = anfis.premise_gradient(model, x, y)
    for part, name in enumerate(["centres", "widths"]):
        nudge = np.zeros((3, 3))
        nudge[1, 2] = 1e-6
        up, down = (
            np.sum((replace(model, **{name: getattr(model, name) + d}).predict(x) - y) ** 2) / 2
            for d in (nudge, -nudge)
        )
        assert gradient[part, 1, 2] == pytest.approx((up - down) / 2e-6, rel=1e-4)


def test_hybrid_learning_improves_on_least_squares_alone():
    x = np.random.default_rng(0).normal(size=(300, 2))
    y = np.sinc(x[:, 0]) * np.cos(x[:, 1])
    before, after = (np.mean((anfis.fit(x, y, epochs=n).predict(x) - y) ** 2) for n in (0, 40))
    assert after < before / 2


def test_the_stored_svm_gives_scikit_learns_margins():
    x, faults, _ = blobs(90)
    y = np.array(faults) == "inner"
    theirs = SVC(C=vote.SVM_C, gamma=1 / 4).fit(x, y).decision_function(x + 0.3)
    assert vote.Svm.fit(x, y).margin(x + 0.3) == pytest.approx(theirs, abs=1e-9)


@pytest.fixture(scope="module")
def model():
    return vote.fit(*blobs(150))


def test_the_vote_names_the_fault_then_its_severity(model):
    x, faults, severities = blobs(60, seed=1)
    decisions = model.predict(x)
    assert [(d.fault, d.severity) for d in decisions] == list(zip(faults, severities, strict=True))
    assert decisions[0].votes == {member: [faults[0]] for member in vote.MEMBERS}
    assert decisions == [model.predict(row[None])[0] for row in x]


def test_one_member_is_outvoted_and_two_open_gates_are_a_conflict(model):
    inner, normal, outer = model.faults.gates
    x = np.array([[1.0, 0, 0, 0]])

    def with_outer_gate(gate):
        return replace(model, faults=replace(model.faults, gates=[inner, normal, gate])).predict(x)[
            0
        ]

    outvoted = with_outer_gate(replace(outer, svm=inner.svm))
    assert (outvoted.fault, outvoted.votes["svm"]) == ("inner", ["inner", "outer"])
    assert outvoted.confidence == pytest.approx(2 / 3)
    conflict = with_outer_gate(replace(outer, svm=inner.svm, ann=inner.ann))
    assert (conflict.fault, conflict.severity) == ("unknown", None)


def test_two_rows_and_a_constant_input_are_enough_for_a_vote():
    x = np.array([[0.0, 5], [1, 5]])
    model = vote.fit(x, ["a", "b"])
    model.check()
    assert [d.fault for d in model.predict(x)] == ["a", "b"]


def test_unusable_training_data_is_refused():
    with pytest.raises(BadInput, match="NaN"):
        c45.fit(np.array([[np.nan], [1.0]]), ["a", "b"])
    with pytest.raises(BadInput, match="two classes"):
        vote.fit(np.eye(2), ["a", "a"])
