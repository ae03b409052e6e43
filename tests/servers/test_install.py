import socket

import pytest

from spallwatch.errors import Unavailable
from spallwatch.stack import install
from spallwatch.stack.ports import LOOPBACK, free_port
from tests.harness.processes import Redis


def test_a_server_that_cannot_start_shows_its_log(tmp_path):
    with socket.create_server((LOOPBACK, free_port())) as taken:
        redis = Redis(tmp_path, port=taken.getsockname()[1])
        with pytest.raises(Unavailable, match="Address already in use"):
            redis.start()
    assert not redis.running


def test_maven_works_in_the_home_that_the_environment_names(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "Ada's home"))
    home.mkdir()
    (home / ".m2").touch()  # A file in its way stops root too, which permissions would not.
    with pytest.raises(Unavailable, match=r"(?s)cannot write.*Ada's home/\.m2") as raised:
        install.kafka_jars(tmp_path)
    assert "network" not in str(raised.value)
