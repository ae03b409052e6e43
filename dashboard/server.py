"""Opens the dashboard's port and serves the application on it."""

import errno
import gc
import socket
from collections.abc import Callable

import uvicorn

from spallwatch.dashboard.app import create_app
from spallwatch.errors import BadInput
from spallwatch.settings import Settings

SHUTDOWN_S = 3


def serve(settings: Settings, port: int | None, say: Callable[[str], None]) -> None:
    """Serve until a stop signal arrives."""
    app, host = create_app(settings), settings.dashboard_host
    chosen = port is not None or settings.dashboard_port != Settings().dashboard_port
    with listen(host, settings.dashboard_port if port is None else port, chosen) as listener:
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        shown = f"[{shown}]" if ":" in shown else shown
        config = uvicorn.Config(
            app,
            log_level="warning",
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=SHUTDOWN_S,
        )
        gc.freeze()  # The collector need not walk the imported libraries during a request.
        say(f"Dashboard: http://{shown}:{listener.getsockname()[1]}/")
        uvicorn.Server(config).run([listener])


def listen(host: str, port: int, chosen: bool) -> socket.socket:
    """If the port is taken and the user has not `chosen` it, use a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise BadInput(f"Cannot listen on {host}, port {port}: {error.strerror}") from None
        if chosen:
            raise BadInput(f"Port {port} is taken. Choose another with --port.") from None
        return listen(host, 0, True)
    # asyncio sets this only on sockets that name their protocol; without it answers wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
