"""Signs that a file is still being written."""

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import soundfile
from nptdms import ChannelObject, TdmsWriter
from openpyxl import Workbook

from spallwatch.bridges.unfinished import sign_in_content

X = np.random.default_rng(0).normal(0, 0.1, 3000).round(4)


def _tdms(path):
    with TdmsWriter(path) as writer:
        for part in np.split(X, 3):
            writer.write_segment([ChannelObject("g", "a", part)])


def _mat_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["a"] = X
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3".ljust(124) + b"\0\2IM")


WRITERS = {
    **dict.fromkeys(["a.wav", "a.w64", "a.rf64", "a.flac"], lambda p: soundfile.write(p, X, 8000)),
    "big-endian.wav": lambda path: soundfile.write(path, X, 8000, endian="BIG"),
    "a.npy": lambda path: np.save(path, X),
    "a.mat": lambda path: scipy.io.savemat(path, {"rate": 1.0, "a": X}),
    "packed.mat": lambda path: scipy.io.savemat(path, {"rate": 1.0, "a": X}, do_compression=True),
    "hdf5.mat": _mat_73,
    "a.tdms": _tdms,
    "a.parquet": lambda path: pq.write_table(pa.table({"a": X}), path),
    "a.xlsx": lambda path: Workbook().save(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_that_states_its_length_shows_where_it_is_cut(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    whole = path.read_bytes()
    assert sign_in_content(path) is None
    for size in (0, 3, 20, len(whole) // 2, len(whole) - 2):
        path.write_bytes(whole[:size])
        assert sign_in_content(path), size


@pytest.mark.parametrize("name", ["a.wav", "a.w64", "a.rf64", "a.flac"])
def test_a_recorder_that_has_not_closed_its_file_shows_it(tmp_path, name):
    with soundfile.SoundFile(tmp_path / name, "w", 8000, 1) as sound:
        sound.write(np.tile(X, 4))
        assert sign_in_content(tmp_path / name)
