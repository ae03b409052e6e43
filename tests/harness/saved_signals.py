"""One signal saved in every format."""

from datetime import UTC, datetime

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pyuff
import scipy.io
import scipy.io.wavfile
from nptdms import ChannelObject, TdmsWriter

RATE = 6400
START = datetime(2024, 3, 5, 14, 30, tzinfo=UTC)
STATED = []
RATE_ONLY = ["--unit", "g"]
BARE = ["--rate", str(RATE), "--unit", "g"]


def signal(seconds=2.0, seed=0):
    """In steps of 2**-10 g, which every format holds exactly."""
    t = np.arange(round(seconds * RATE)) / RATE
    noise = np.random.default_rng(seed).normal(0, 0.1, len(t))
    return np.round((0.5 * np.sin(2 * np.pi * 80 * t) + noise) * 1024) / 1024


def times(x):
    return np.arange(len(x)) / RATE


def csv(path, x):
    rows = np.column_stack([times(x), x])
    np.savetxt(path, rows, ["%.6f", "%.10f"], ",", header="Time (s),Acceleration (g)", comments="")


def tsv(path, x):
    rows = np.column_stack([times(x) * 1000, x * 9.80665])
    np.savetxt(path, rows, "%.17g", "\t", header="time_ms\taccel_m_s2", comments="")


def xlsx(path, x):
    book = openpyxl.Workbook(write_only=True)
    book.create_sheet("About").append(["Pump 7"])
    sheet = book.create_sheet("Waveform")
    for row in (["Sample rate", RATE], ["Unit", "g"], [], ["Signal"], *([v] for v in x.tolist())):
        sheet.append(row)
    book.save(path)


def wav_float(path, x):
    scipy.io.wavfile.write(path, RATE, x.astype(np.float32))


def wav_counts(path, x):
    scipy.io.wavfile.write(path, RATE, (x * 1024).astype(np.int16))


def mat(path, x):
    scipy.io.savemat(path, {"vibration": x, "fs": RATE, "unit": "g"}, do_compression=True)


def mat_struct(path, x):
    scipy.io.savemat(path, {"bearing": {"gs": x[:, None], "t": times(x), "units": "g", "load": 3}})


def mat_73(path, x):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["run/signal"] = x[None]
        file["run/Fs"] = [[float(RATE)]]
        file["run/unit"] = np.array([[ord("g")]], np.uint16)
        file["run/unit"].attrs["MATLAB_class"] = np.bytes_("char")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def npy(path, x):
    np.save(path, x.astype(np.float32))


def parquet(path, x):
    ns = int(START.timestamp()) * 10**9 + np.arange(len(x)) * (10**9 // RATE)
    table = {"timestamp": pa.array(ns, pa.timestamp("ns", "UTC")), "acc [g]": x}
    pq.write_table(pa.table(table), path, row_group_size=5000)


def tdms(path, x):
    properties = {
        "wf_increment": 1 / RATE,
        "wf_start_time": START,
        "unit_string": "g",
        "NI_Number_Of_Scales": 1,
        "NI_Scale[0]_Scale_Type": "Linear",
        "NI_Scale[0]_Linear_Slope": 1 / 1024,
        "NI_Scale[0]_Linear_Y_Intercept": -2.0,
    }
    with TdmsWriter(path) as writer:
        for part in np.array_split(((x + 2) * 1024).astype(np.int16), 3):
            writer.write_segment([ChannelObject("Pump", "DE", part, properties)])


def uff(path, x, binary=0, **changes):
    function = {
        "type": 58,
        "binary": binary,
        "id1": "DE",
        "id3": "05-Mar-24 14:30:00",
        "func_type": 1,
        "rsp_node": 1,
        "rsp_dir": 3,
        "ref_node": 0,
        "ref_dir": 0,
        "data": x,
        "x": times(x),
        "abscissa_spacing": 1,
        "abscissa_spec_data_type": 17,
        "ordinate_spec_data_type": 12,
        "orddenom_spec_data_type": 0,
        "ordinate_axis_units_lab": "g",
    }
    pyuff.UFF(str(path)).write_sets(function | changes, "add")


def uff_binary(path, x):
    uff(path, x, binary=1)


# File name -> its writer, and the flags for what the format cannot state.
FORMATS = {
    "a.csv": (csv, STATED),
    "a.tsv": (tsv, STATED),
    "a.xlsx": (xlsx, STATED),
    "float.wav": (wav_float, RATE_ONLY),
    "counts.wav": (wav_counts, ["--unit", "counts", "--sensitivity", "1024"]),
    "a.mat": (mat, STATED),
    "struct.mat": (mat_struct, STATED),
    "v73.mat": (mat_73, STATED),
    "a.npy": (npy, BARE),
    "a.parquet": (parquet, STATED),
    "a.tdms": (tdms, STATED),
    "text.uff": (uff, STATED),
    "binary.uff": (uff_binary, STATED),
}
