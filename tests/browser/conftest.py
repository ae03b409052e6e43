import pytest

from tests.harness.dashboards import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser
