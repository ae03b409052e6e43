import numpy as np
import scipy.io

from spallwatch.readers import ReadOptions, datasets, read
from tests.harness.arrays import samples


def test_each_published_file_is_read(data):
    folder = data / "formats"
    for name in ("plain", "semicolons", "bad-clock"):
        path = folder / f"pronostia-{name}.csv"
        expected = np.loadtxt(path.read_text().replace(";", ",").split(), delimiter=",")[:, 4:]
        assert np.array_equal(samples(read(path)), expected.T.astype(np.float32))
    ims = folder / "2004.02.12.10.32.39"
    found = samples(read(ims, ReadOptions(columns=("4",))))
    assert np.array_equal(found[0], np.loadtxt(ims, np.float32)[:, 3])
    cwru = read(folder / "105.mat", ReadOptions(rate_hz=12_000))
    expected = scipy.io.loadmat(folder / "105.mat")["X105_DE_time"][:120_000].astype(np.float32)
    assert cwru.rpm == 1797
    assert np.array_equal(samples(cwru), expected.T)


def test_the_public_data_is_listed_with_its_labels(data):
    found = {example.name: example for example in datasets.runs(data) + datasets.records(data)}
    assert (found["Bearing2_1"].rpm, found["Bearing1_1"].read().count) == (1650, 2803)
    assert (found["test2-bearing1"].failed, found["test2-bearing3"].failed) == (True, False)
    assert (found["97"].read().rate_hz, found["105"].read().rate_hz) == (48_000, 12_000)
    assert found["130"].bearing_id == found["144"].bearing_id != found["197"].bearing_id
    assert (found["OR8_900"].fault, found["OR8_900"].rpm) == ("outer", 900)
    assert {example.name for example in datasets.under(data)} == set(found)
    assert datasets.under(data / "pronostia/Bearing2_1") == [found["Bearing2_1"]]
