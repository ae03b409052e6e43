import pytest


@pytest.fixture(scope="session")
def servers():
    pytest.fail("A test that needs Kafka or Redis belongs in tests/servers.")
