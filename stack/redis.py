"""A Redis server with persistence and a generated password."""

import secrets
from pathlib import Path

from spallwatch.stack import install
from spallwatch.stack.ports import LOOPBACK, free_port
from spallwatch.stack.server import Server, write_private


class Redis(Server):
    name = "redis"
    ready_line = "Ready to accept connections"

    def __init__(
        self,
        folder: Path,
        *,
        port: int | None = None,
        log: Path | None = None,
        cache: Path | None = None,
    ) -> None:
        super().__init__(folder, log, cache)
        self.port = port or free_port()
        password_file = self.folder / "password"
        if not password_file.exists():
            write_private(password_file, secrets.token_hex(24))
        self.password = password_file.read_text().strip()
        self.url = f"redis://:{self.password}@{LOOPBACK}:{self.port}/0"
        self.options: dict[str, object] = {
            "bind": LOOPBACK,
            "port": self.port,
            "requirepass": self.password,
            "appendonly": "yes",
            "appendfsync": "everysec",
            "save": '""',
            "maxmemory-policy": "noeviction",
            # A new title would overwrite the environment, by which leftovers are recognised.
            "set-proc-title": "no",
        }

    def configure(self) -> list[str]:
        lines = "".join(f"{option} {value}\n" for option, value in self.options.items())
        write_private(self.folder / "redis.conf", lines)
        return [str(install.redis_server(self.cache)), "redis.conf"]
