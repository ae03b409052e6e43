import json
import signal
import socket
import stat
from contextlib import ExitStack

import httpx
import numpy as np
import psutil
import pytest
import redis

from spallwatch.api.client import Client
from spallwatch.schemas.facts import Facts
from spallwatch.settings import Settings, load_settings
from spallwatch.stack.home import Home
from spallwatch.stack.ports import LOOPBACK, free_port
from spallwatch.store.fleet import FleetView
from tests.harness.servers import Commands, wait_for


class Up:
    """`spallwatch up` on servers of its own."""

    def __init__(self, commands, *flags):
        self.commands, self.home = commands, Home(commands.settings.home)
        self.start(*flags)

    def start(self, *flags):
        self.child = self.commands.start("up", *flags)
        self.child.wait_for("Ready.", timeout=200)
        addresses = json.loads((self.home.path / "stack.json").read_text())
        self.settings = Settings(kafka=addresses["kafka"], redis=addresses["redis"])

    def family(self):
        return psutil.Process(self.child.pid).children(recursive=True)

    def process(self, word):
        (found,) = [process for process in self.family() if process.cmdline()[-1] == word]
        return found

    def measure(self, asset, number):
        """Sends a window, and waits until it is that asset's `number`th result."""
        with Client(self.settings) as client:
            client.send(asset, np.random.default_rng(0).normal(size=2048), rate_hz=12e3, unit="g")
        fleet = FleetView(self.settings)
        wait_for(lambda: getattr(fleet.row(asset), "number", None) == number, 100, "its result")


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


@pytest.fixture(scope="module")
def taken():
    with ExitStack() as held:
        ports = [free_port() for _ in range(3)]
        for port in ports:
            held.enter_context(socket.create_server((LOOPBACK, port)))
        yield ports


@pytest.fixture(scope="module")
def running(tmp_path_factory, taken):
    # The name is hard on supervisord's configuration, and on Java's and Redis's.
    home = tmp_path_factory.mktemp("up") / "Werk Süd #1, 100%"
    home.mkdir()
    settings = Settings(home=home, cache=load_settings().cache, partitions=2, session_timeout_s=6)
    with Commands(settings) as commands:
        yield Up(commands, "--port", taken[0], "--kafka-port", taken[1], "--redis-port", taken[2])


@pytest.fixture
def up(running):
    if running.child.poll() is not None:
        running.start()
    return running


def test_it_works_beside_taken_ports_and_prints_the_dashboards_address(up, taken):
    up.measure("pump", 1)
    address = up.child.output.partition("Dashboard")[2].split()[0]
    assert httpx.get(f"{address}healthz", trust_env=False).status_code == 200
    assert not any(f":{port}" in up.child.output for port in taken)


def test_other_commands_find_it_by_its_home(up):
    def well():
        return json.loads(up.commands.run("status", "--json", check=False).stdout)["well"]

    wait_for(well, 200, "status to be well")


def test_every_socket_is_on_loopback(up):
    sockets = [socket for process in up.family() for socket in process.net_connections("inet")]
    assert {socket.laddr.ip for socket in sockets} == {LOOPBACK}
    # Kafka's broker and controller, Redis and the dashboard: no JMX, and none of Faust's.
    assert sum(socket.status == psutil.CONN_LISTEN for socket in sockets) == 4


def test_redis_refuses_a_client_without_the_password(up):
    options = redis.connection.parse_url(up.settings.redis)
    assert redis.Redis(**options).ping()
    with pytest.raises(redis.AuthenticationError):
        redis.Redis(options["host"], options["port"], retry=None).ping()


def test_the_password_is_only_in_files_that_others_cannot_read(up):
    password = (up.home.path / "redis" / "password").read_text()
    assert password not in up.child.output
    assert not any(password in " ".join(process.cmdline()) for process in up.family())
    files = [f for f in up.home.path.rglob("*") if f.is_file() and "data" not in f.parts[-4:]]
    modes = {
        f.name: stat.S_IMODE(f.stat().st_mode) for f in files if password.encode() in f.read_bytes()
    }
    assert modes == dict.fromkeys(["password", "redis.conf", "stack.json"], 0o600)


def test_a_second_up_on_the_same_home_is_refused_and_harms_nothing(up):
    family = up.family()
    refused = up.commands.run("up", check=False)
    assert refused.returncode == 1 and "already running" in refused.stderr
    assert alive(family) == family and (up.home.path / "stack.json").exists()


def test_a_killed_worker_and_a_killed_redis_are_started_again(up):
    up.measure("fan", 1)
    up.process("worker").kill()
    up.child.wait_for("worker-1 ended (terminated by SIGKILL)")
    up.process("redis.conf").kill()
    up.child.wait_for("redis ended")
    wait_for(lambda: (up.home.logs / "redis.log").read_text().count("Ready to accept") == 2)
    up.measure("fan", 2)


def test_ctrl_c_leaves_no_process_and_the_data_outlives_a_change_of_ports(up):
    with Client(up.settings) as client:
        client.register({"motor": Facts(rpm=1480)})
    up.measure("motor", 1)
    family, before = up.family(), up.settings
    up.child.send_signal(signal.SIGINT)
    up.child.send_signal(signal.SIGTERM)  # An impatient second signal changes nothing.
    assert up.child.wait(90) == 0
    assert not alive(family) and not (up.home.path / "stack.json").exists()

    up.start("--kafka-port", free_port(), "--redis-port", free_port())
    assert up.settings.kafka != before.kafka and up.settings.redis != before.redis
    assert Client(up.settings).catalog.register()["motor"].rpm == 1480
    up.measure("motor", 2)


def test_the_next_start_clears_up_after_a_sigkill(up):
    family, before = up.family(), up.settings
    supervisors = psutil.Process(up.child.pid).children()
    up.child.send_signal(signal.SIGSTOP)  # So that it sees nothing of their end.
    for process in (*supervisors, up.child):
        process.kill()
    up.child.wait()
    assert len(alive(family)) >= 2

    up.start("--servers-only")
    assert not alive(family)
    assert up.settings == before  # the same ports and password, for gateways that hold them

    family = up.family()
    up.child.kill()
    wait_for(lambda: not alive(family), 60, "the supervisor to end what it was left with")
