import multiprocessing
import os
import sys
import time

import psutil
import pytest

from spallwatch import processes
from spallwatch.agents import compiling
from tests.harness.servers import wait_for


def test_no_compiler_outlives_a_killed_command(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    with psutil.Popen([sys.executable, "-P", "-m", compiling.__name__], env=environment) as command:
        wait_for(lambda: any(tmp_path.rglob("*.nbc")))
        children = command.children(recursive=True)
        command.kill()
    assert children
    wait_for(lambda: not any(map(_runs, children)))


def _runs(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_ctrl_c_does_not_wait_for_the_pool_to_finish():
    with pytest.raises(KeyboardInterrupt), processes.pool(2, int) as pool:
        pool.submit(time.sleep, 10_000)
        raise KeyboardInterrupt
    assert not multiprocessing.active_children()
