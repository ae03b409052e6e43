import subprocess
import sys

import pandas as pd


def test_the_numerics_load_no_client_of_any_server():
    script = """
import sys, numpy, spallwatch
from spallwatch.models import vmd
signal = numpy.sin(numpy.arange(4000))
vmd(signal), spallwatch.analyze(signal, rate_hz=2000, unit="g", rpm=1800, bearing="6205")
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "spallwatch.agents.chain" in loaded
    assert not {"faust", "kafka", "aiokafka", "redis"} & set(loaded)


def test_a_command_reads_parquet_without_pandas(tmp_path):
    times = pd.date_range("2020-01-01", periods=5, freq="10min", name="Time")
    pd.DataFrame({"Velocity RMS (mm/s)": 2.0}, times).to_parquet(path := tmp_path / "a.parquet")
    script = """
import atexit, sys
from spallwatch.__main__ import run
atexit.register(lambda: print("pandas" in sys.modules))
run()
"""
    command = [sys.executable, "-c", script, "analyze", path, "--json"]
    *results, loaded = subprocess.check_output(command, text=True).splitlines()
    assert (len(results), loaded) == (5, "False")
