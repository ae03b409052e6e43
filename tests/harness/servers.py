"""Real Kafka and Redis for the tests, started as `spallwatch up` starts them."""

import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from spallwatch.settings import load_settings
from spallwatch.stack.commands import child_environment, command_line, connection_only
from spallwatch.stack.logs import last_lines
from tests.harness.processes import Kafka, Mosquitto, Redis


def wait_for(condition, timeout=90, what=None):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"Waited {timeout} s for {what or condition}")
        time.sleep(0.1)
    return value


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Settings that name the session's servers: those in SPALLWATCH_KAFKA and _REDIS, if set."""
    folder = tmp_path_factory.mktemp("servers")
    # An empty home and file, so that a developer's own stack and receivers are left alone.
    (folder / "empty.toml").touch()
    given = load_settings(folder / "empty.toml", home=str(folder))
    settings = connection_only(given)
    with ExitStack() as running:
        if not given.redis:
            settings = settings.replace(redis=running.enter_context(Redis(folder / "redis")).url)
        if not given.kafka:
            settings = settings.replace(
                kafka=running.enter_context(Kafka(folder / "kafka")).address
            )
        yield settings


@pytest.fixture(scope="session")
def new_settings(servers, tmp_path_factory):
    """Makes settings with a prefix and a home of their own. No topic exists yet."""

    def make(**changes):
        prefix = f"test-{uuid.uuid4().hex[:8]}"
        fresh = {"prefix": prefix, "partitions": 2, "home": tmp_path_factory.mktemp(prefix)}
        return servers.replace(**fresh | changes)

    return make


@pytest.fixture
def settings(new_settings):
    return new_settings()


class Child(subprocess.Popen):
    """A command in the background, with both of its streams in `log`."""

    def __init__(self, arguments, settings, log):
        self.log = log
        with log.open("wb") as file:
            super().__init__(
                command_line(*arguments),
                env=child_environment(settings),
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def wait_for(self, text, timeout=90):
        wait_for(lambda: text in self.output or self.poll() is not None, timeout, repr(text))
        assert text in self.output, f"ended with status {self.returncode} before {text!r}"

    def stop(self, timeout=40):
        """Sends SIGTERM and returns the exit status."""
        self.terminate()
        try:
            return self.wait(timeout)
        finally:
            self.kill()


class Commands:
    """Runs `spallwatch` commands with the given settings, and ends them on leaving."""

    def __init__(self, settings):
        self.settings = settings
        self.children = []

    def run(self, *arguments, settings=None, check=True, timeout=180, input=None):
        done = subprocess.run(
            command_line(*arguments),
            env=child_environment(settings or self.settings),
            input=input or "",
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert done.returncode == 0 or not check, f"{arguments}:\n{done.stdout}{done.stderr}"
        return done

    def start(self, *arguments, settings=None):
        log = self.settings.home / f"{arguments[0]}-{uuid.uuid4().hex[:4]}.log"
        self.children.append(Child(arguments, settings or self.settings, log))
        return self.children[-1]

    def __enter__(self):
        _open_commands.append(self)
        return self

    def __exit__(self, *_):
        _open_commands.remove(self)
        with ThreadPoolExecutor() as pool:
            list(pool.map(Child.stop, self.children))


_open_commands = []


@pytest.fixture
def commands(settings):
    with Commands(settings) as commands:
        yield commands


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Shows the logs of the background commands with a failure."""
    report = yield
    if report.failed:
        for commands in _open_commands:
            home = commands.settings.home
            for log in (*home.glob("*.log"), *home.glob("logs/*.log")):
                report.sections.append((str(log), last_lines(log, 60)))
    return report


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path / "mosquitto") as broker:
        yield broker
