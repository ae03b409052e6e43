"""Earlier releases, from this repository's history. They run on today's libraries."""

import io
import subprocess
import tarfile
from functools import partial

from spallwatch.stack.install import install_once
from tests.harness import ROOT

RELEASE = "c9e3fa1"  # 0.1.0
LATEST = "64031a0"  # 0.3.0


def release_folder(cache, commit=RELEASE):
    """The folder for PYTHONPATH. Raises CalledProcessError in a clone without that commit."""
    return install_once(cache, f"spallwatch-{commit}", partial(_check_out, commit))


def _check_out(commit, folder):
    for tree in (f"{commit}:core", commit):  # `core/` is `spallwatch` itself.
        done = subprocess.run(["git", "archive", tree], cwd=ROOT, capture_output=True, check=True)
        with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
            archive.extractall(folder / "spallwatch", filter="data")
