import socket

import pytest

from spallwatch.dashboard.access import Access
from spallwatch.dashboard.server import listen
from spallwatch.errors import BadInput
from spallwatch.settings import Settings


def test_other_addresses_need_a_long_token():
    with pytest.raises(BadInput, match="SPALLWATCH_DASHBOARD_TOKEN"):
        Access(Settings(dashboard_host="0.0.0.0"))
    with pytest.raises(BadInput, match="16 characters"):
        Access(Settings(dashboard_host="0.0.0.0", dashboard_token="short"))


def test_only_a_port_that_nobody_chose_gives_way():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with listen("127.0.0.1", port, chosen=False) as other:
            assert other.getsockname()[1] != port
        with pytest.raises(BadInput, match=f"Port {port} is taken"):
            listen("127.0.0.1", port, chosen=True)
