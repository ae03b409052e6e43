from spallwatch.evaluation import diagnosis as protocol


def test_the_public_rigs_are_diagnosed(data):
    answers = [protocol.answer(example) for example in protocol.labelled(data)]
    rows = {name: counts for name, *counts in protocol.tally(answers)}
    assert rows["CWRU, diagnosable faults"][1] >= 42
    assert rows["CWRU, all faults"][2] <= 2
    assert rows["HIT-SM faults"][:3] == [18, 18, 0]
    assert rows["Healthy, both rigs"][:3] == [5, 5, 0]
