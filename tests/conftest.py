import gc
import os
import subprocess
import sys

import pytest
from hypothesis import settings as hypothesis_settings

from spallwatch.stack import ports

# As in a command. It must come before NumPy's import, whose threads would spin beside the tests.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(50_000)

pytest.register_assert_rewrite("tests.harness")
pytest_plugins = ["tests.harness.servers"]

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
hypothesis_settings.load_profile("seeded")

FOLDERS = ("faults", "servers", "browser", "recordings", "unit")  # the slowest first
PORTS_EACH = 500


def pytest_configure(config):
    # Each process has ports of its own, below those that `spallwatch up` picks, so that no other
    # takes the port of a server that is down for a while.
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):
        first = 10_000 + int(worker.removeprefix("gw")) % 20 * PORTS_EACH
        ports.SPARE_PORTS = range(first, first + PORTS_EACH)


def pytest_collection_modifyitems(items):
    """Short files go last, so that the processes end together."""
    items.sort(key=lambda item: FOLDERS.index(item.path.parent.name))
    gc.freeze()  # The collector need not walk all that the tests have imported.


def pytest_xdist_setupnodes():
    """Compiles the kernels once, where every process would otherwise compile them for itself."""
    subprocess.run([sys.executable, "-P", "-m", "spallwatch.agents.runtime.warm_up"], check=True)
