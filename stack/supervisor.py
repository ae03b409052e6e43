"""Runs programs under supervisord, which restarts whatever exits and rotates the logs."""

import os
import re
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from spallwatch.stack.home import Home
from spallwatch.stack.server import STOP_TIMEOUT_S

# There is no control section, so supervisord opens no socket. One group, so that its programs
# stop together. `startsecs=0` makes every exit a restart, never a failed start to give up on.
HEAD = """\
[supervisord]
nodaemon=true
logfile={devnull}
logfile_maxbytes=0
pidfile=%(here)s/{name}.pid
minfds=256
minprocs=1
[group:{name}]
programs={programs}
"""
PROGRAM = """\
[program:{name}]
command={command}
autorestart=true
startsecs=0
stopwaitsecs={stop_s}
killasgroup=true
redirect_stderr=true
stdout_logfile=%(ENV_STACK_LOGS)s/{name}.log
stdout_logfile_maxbytes=10MB
stdout_logfile_backups=3
stderr_logfile=NONE
"""


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[str]
    folder: str | None = None  # where it runs, inside the home; by default where we do
    metrics_port: int | None = None  # in place of the settings' own


class Supervisor:
    """Calls `on_exit(program, how)`, from another thread, when a program has to be restarted."""

    def __init__(
        self,
        home: Home,
        name: str,
        programs: Sequence[Program],
        environment: Mapping[str, str],
        on_exit: Callable[[str, str], None],
    ) -> None:
        text = HEAD.format(
            name=name, devnull=os.devnull, programs=",".join(program.name for program in programs)
        )
        for program in programs:
            # An empty pair of quotes keeps " #" and " ;" in a path from starting a comment.
            command = re.sub("([#;])", r"''\1", shlex.join(program.command)).replace("%", "%%")
            text += PROGRAM.format(name=program.name, command=command, stop_s=STOP_TIMEOUT_S)
            if program.folder:
                text += f"directory=%(here)s/{program.folder}\n"
            if program.metrics_port:
                text += f'environment=SPALLWATCH_METRICS_PORT="{program.metrics_port}"\n'
        config = home.path / f"{name}.conf"
        config.write_text(text, encoding="utf-8")
        self._on_exit = on_exit
        self._stopping = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, "--configuration", config],
            # Supervisord expands the name of a log file twice.
            env={**environment, **home.mark, "STACK_LOGS": str(home.logs).replace("%", "%%")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,  # Ctrl-C reaches only the stack, which stops things in order
        )
        self.last_words = ""
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    @property
    def running(self) -> bool:
        return self._listener.is_alive()

    def _listen(self) -> None:
        for line in self._process.stdout or ():
            self.last_words = (self.last_words + line)[-500:]
            exited = re.search(r"exited: (\S+) \(([^;]*)", line)
            if exited and not self._stopping:
                with suppress(OSError):  # A full disk or a closed terminal must not end the stack.
                    self._on_exit(exited[1], exited[2])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        with self._process:  # closes the pipes and waits
            self._process.terminate()
            self._listener.join()


def _stop_with_parent() -> None:
    """The parent holds standard input open, so this returns even if it ends by SIGKILL."""
    os.read(0, 1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # A log line into the broken pipe would end it.
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    from supervisor.supervisord import main

    threading.Thread(target=_stop_with_parent, daemon=True).start()
    main()
