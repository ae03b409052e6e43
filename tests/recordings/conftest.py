import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public recordings; docs/development.md gives its layout."""
    folder = os.environ.get("SPALLWATCH_DATA")
    if not folder:
        pytest.skip("needs the public recordings: set SPALLWATCH_DATA")
    return Path(folder)
