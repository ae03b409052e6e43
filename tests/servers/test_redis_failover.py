"""Two Redis servers behind one address, which moves to the replica when it is promoted."""

import shutil
import socket
import socketserver
import threading
import time
from contextlib import suppress
from select import select
from types import SimpleNamespace

import pytest
from redis import Redis as Direct

from spallwatch.errors import Unavailable
from spallwatch.settings import Settings
from spallwatch.stack.ports import LOOPBACK
from spallwatch.store import redis
from spallwatch.store.checkpoints import Checkpoint, Checkpoints
from spallwatch.store.kafka.positions import Position
from tests.harness.processes import Redis
from tests.harness.servers import wait_for


class Forward(socketserver.BaseRequestHandler):
    """Like DNS or a proxy, it leaves open connections where they are."""

    def handle(self):
        with socket.create_connection((LOOPBACK, self.server.target)) as far, suppress(OSError):
            other = {self.request: far, far: self.request}
            while data := (ready := select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.fixture
def pair(tmp_path):
    old = Redis(tmp_path / "old")
    shutil.copytree(old.folder, tmp_path / "new")  # for the same password
    with (
        old,
        Redis(tmp_path / "new") as new,
        socketserver.ThreadingTCPServer((LOOPBACK, 0), Forward) as address,
    ):
        address.daemon_threads, address.target = True, old.port
        threading.Thread(target=address.serve_forever, daemon=True).start()
        first, second = Direct.from_url(old.url), Direct.from_url(new.url)

        def demote():
            first.replicaof(LOOPBACK, new.port)  # With no password, it never catches up.

        def move_address():
            address.target = new.port

        url = old.url.replace(f":{old.port}/", f":{address.server_address[1]}/")
        yield SimpleNamespace(
            settings=Settings(redis=url),
            new=second,
            new_settings=Settings(redis=new.url),
            demote=demote,
            move_address=move_address,
        )
        address.shutdown()


def test_writers_and_readers_move_to_the_new_primary(pair):
    writer, reader = Checkpoints(pair.settings, "rul"), Checkpoints(pair.settings, "rul")
    before, after = Position(5, 10), Position(9, 20)
    for settings in (pair.settings, pair.new_settings):  # as if it had been replicated
        assert Checkpoints(settings, "rul").commit(0, None, Checkpoint(before))
    assert writer.positions([0]) == reader.positions([0]) == {0: before}
    pair.demote()
    pair.move_address()

    def commits():
        with suppress(Unavailable):
            return writer.commit(0, before, Checkpoint(after))

    wait_for(commits, 10, "a write")
    wait_for(lambda: reader.positions([0]) == {0: after}, 10, "a fresh read")


def test_an_address_that_still_leads_to_the_replica_is_an_outage_until_it_moves(pair):
    client = redis.connect(pair.settings)
    client.set("key", "stale")
    pair.new.set("key", "fresh")
    pair.demote()
    time.sleep(1.1)
    with pytest.raises(Unavailable, match="is a replica"), redis.reaching(pair.settings):
        client.get("key")
    pair.move_address()
    assert client.get("key") == b"fresh"
