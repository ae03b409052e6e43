import subprocess
import sys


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
