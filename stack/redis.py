"""A Redis server with persistence and a generated password."""

import secrets
import shutil
from pathlib import Path

from spallwatch.stack import install
from spallwatch.stack.ports import LOOPBACK, free_port
from spallwatch.stack.server import Certificate, Server, write_private


class Redis(Server):
    """With a certificate it speaks only TLS."""

    name = "redis"
    ready_line = "Ready to accept connections"

    def __init__(
        self,
        folder: Path,
        *,
        port: int | None = None,
        certificate: Certificate | None = None,
        log: Path | None = None,
        cache: Path | None = None,
    ) -> None:
        super().__init__(folder, log, cache)
        self.port = port or free_port()
        self.certificate = certificate
        password_file = self.folder / "password"
        if not password_file.exists():
            write_private(password_file, secrets.token_hex(24))
        self.password = password_file.read_text().strip()

    @property
    def url(self) -> str:
        """The address, with the password in it."""
        scheme = "rediss" if self.certificate else "redis"
        return f"{scheme}://:{self.password}@{LOOPBACK}:{self.port}/0"

    def configure(self) -> list[str]:
        options: dict[str, object] = {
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
        if self.certificate:
            write_private(self.folder / "key.pem", self.certificate.key.read_text())
            shutil.copy(self.certificate.chain, self.folder / "chain.pem")
            options |= {
                "port": 0,
                "tls-port": self.port,
                "tls-cert-file": "chain.pem",
                "tls-key-file": "key.pem",
                "tls-auth-clients": "no",
            }
        lines = "".join(f"{option} {value}\n" for option, value in options.items())
        write_private(self.folder / "redis.conf", lines)
        return [str(install.redis_server(self.cache)), "redis.conf"]
