import numpy as np
from vmdpy import VMD

from spallwatch.dsp.vmd import denoise
from tests.harness.arrays import distance


def test_real_windows_are_denoised_as_vmdpy_does_it(data):
    for file in sorted((data / "pronostia" / "Bearing1_1").glob("acc_*.csv"))[::400]:
        for signal in np.loadtxt(file, delimiter=",", usecols=(4, 5)).T:
            theirs = VMD(signal, 2000, 0, 5, 0, 1, 1e-7)[0].sum(axis=0)
            assert distance(denoise(signal.astype(np.float32)), theirs) < 0.005, file
