import os
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

pytest_plugins = ["servers"]

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public recordings; docs/development.md gives its layout."""
    folder = os.environ.get("SPALLWATCH_DATA")
    if not folder:
        pytest.skip("needs the public recordings: set SPALLWATCH_DATA")
    return Path(folder)
