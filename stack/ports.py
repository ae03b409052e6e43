"""Free ports on the loopback interface."""

import random
import socket

LOOPBACK = "127.0.0.1"
# Below the range that systems use for outgoing connections, one of which could otherwise take
# a server's port while it restarts.
SPARE_PORTS = range(20_000, 32_000)

_handed_out: set[int] = set()


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def free_port(*preferred: int | None) -> int:
    """The first free one of the preferred ports, or else a spare one not handed out before."""
    # A generator of its own, so that processes with the same seed do not pick the same port.
    spare = random.SystemRandom().sample(SPARE_PORTS, 200)
    candidates = [*preferred, *(port for port in spare if port not in _handed_out)]
    port = next(port for port in candidates if port and is_free(port))
    _handed_out.add(port)
    return port
