"""The faults. Each strikes while the workers have a backlog, and has ended when it returns.

A fault takes the run, the servers, a random generator, and `send`, which sends more work.
"""

import shutil
import signal

from kafka.admin import ConfigResource

from spallwatch.agents.chain import AGENTS
from spallwatch.schemas.limits import MAX_TOPIC_BYTES
from spallwatch.store.kafka import admin

MOST_WORKERS = 3
LONG_OUTAGE_S = 70
# Sends to `alerts` are too rare to be sure that one is refused.
BUSY_TOPICS = [agent.sink for agent in AGENTS[:-1]]


def kill_worker(run, servers, rng, send):
    worker = rng.choice(run.workers)
    worker.kill()
    worker.wait()
    run.workers.remove(worker)
    run.add_worker()
    send()


def freeze_worker(run, servers, rng, send):
    """It wakes, in the middle of a batch, after the others have taken over and moved on."""
    worker = rng.choice(run.workers)
    worker.send_signal(signal.SIGSTOP)
    if len(run.workers) == 1:
        run.add_worker()
    send()
    run.pause(run.settings.session_timeout_s)
    run.catch_up()
    worker.send_signal(signal.SIGCONT)


def add_worker(run, servers, rng, send):
    run.add_worker()
    run.wait(lambda: run.workers[-1].log.stat().st_size, "the new worker to start")
    send()  # so that the partitions move while there is work in them
    run.wait_for_workers()
    if len(run.workers) > MOST_WORKERS:
        run.stop_worker(run.workers[0])


def remove_worker(run, servers, rng, send):
    run.stop_worker(rng.choice(run.workers))
    if not run.workers:
        run.add_worker()
    send()


def kill_kafka(run, servers, rng, send):
    send()
    servers.kafka.kill()
    run.pause(rng.uniform(0, 3))
    servers.kafka.start()


def long_outage(run, servers, rng, send):
    """Both servers are gone for longer than any client's timeout."""
    send()
    servers.kafka.kill()
    servers.redis.kill()
    run.pause(LONG_OUTAGE_S)
    servers.start()


def kill_leader(run, servers, rng, send):
    """The broker stays down while the work goes on; the suite brings it back."""
    with admin(run.settings) as kafka:
        [topic] = kafka.describe_topics([run.settings.topic(rng.choice(BUSY_TOPICS))])
    leader = rng.choice(topic["partitions"])["leader_id"]
    send()
    servers.kafka.brokers[leader].kill()


def lose_redis_writes(run, servers, rng, send):
    """Its files go back to an earlier moment, as after a power cut."""
    redis = servers.redis
    files, earlier = redis.folder / "appendonlydir", redis.folder / "earlier"
    redis.process.send_signal(signal.SIGSTOP)
    shutil.copytree(files, earlier)
    redis.process.send_signal(signal.SIGCONT)
    before = run.fleet.rows()
    send()
    run.wait(lambda: run.fleet.rows() != before, "writes that can be lost")
    redis.kill()
    shutil.rmtree(files)
    earlier.rename(files)
    run.pause(rng.uniform(0, 2))
    redis.start()


def empty_redis(run, servers, rng, send):
    send()
    servers.redis.kill()
    shutil.rmtree(servers.redis.folder / "appendonlydir")
    run.pause(rng.uniform(0, 2))
    servers.redis.start()


def refuse_sends(run, servers, rng, send):
    """One topic takes no record for a while, with an error that clients do not retry."""
    topic = run.settings.topic(rng.choice(BUSY_TOPICS))

    def limit(size):
        with admin(run.settings) as kafka:
            kafka.alter_configs([ConfigResource("topic", topic, {"max.message.bytes": str(size)})])

    limit(1)
    run.pause(0.5)  # A broker applies the change shortly after it has accepted it.
    send()
    run.pause(rng.uniform(2, 4))
    assert run.behind(), f"{topic} refused nothing"
    limit(MAX_TOPIC_BYTES)


OF_WORKERS = (kill_worker, freeze_worker, add_worker, remove_worker)
OF_SERVERS = (kill_kafka, lose_redis_writes, empty_redis, refuse_sends)
