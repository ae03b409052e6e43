"""The faults. Each strikes while the workers have a backlog, and has ended when it returns.

A fault takes the run, the servers, a random generator, and `send`, which sends more work.
"""

import signal

from kafka.admin import ConfigResource

from spallwatch.agents.chain import AGENTS
from spallwatch.schemas.limits import MAX_TOPIC_BYTES
from spallwatch.store import redis
from spallwatch.store.kafka.clients import Reader, admin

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
    """Its files go back to an earlier moment, as after a power cut or a restore."""
    before = run.fleet.rows()
    send()
    run.wait(lambda: run.fleet.rows() != before, "writes that can be lost")
    servers.put_back(servers.redis)
    run.restored.add("Redis")


def empty_redis(run, servers, rng, send):
    send()
    servers.empty_redis()
    run.restored.add("Redis")


def expire_samples(run, servers, rng, send):
    """Retention takes the samples that every reader has. No later fault can replay them."""
    with Reader(run.settings, "raw", "denoised") as reader:
        ends = reader.ends()
    run.settle()
    with admin(run.settings) as kafka:
        kafka.delete_records(ends)
    run.renumbered = True  # If Redis goes back before this, the first agent's count does too.
    send()


def restore_redis_after_expiry(run, servers, rng, send):
    send()
    expire_samples(run, servers, rng, lambda: None)
    rng.choice([servers.empty_redis, lambda: servers.put_back(servers.redis)])()
    run.restored.add("Redis")


def restore_kafka(run, servers, rng, send):
    """Redis is kept. What only Kafka held would be lost with it, so the readers catch up first."""
    send()
    run.settle()
    servers.put_back(servers.kafka)
    run.restored.add("Kafka")


def restore_both(run, servers, rng, send):
    """The archive is kept, and the gateways send again what the servers no longer have."""
    send()
    run.settle()
    servers.put_back(servers.redis, servers.kafka)
    run.restored |= {"Kafka", "Redis"}
    run.resent, run.sent, sent = True, run.copied_at, run.sent
    run.send(sent / len(run.workload.rounds))


def refuse_redis_writes(run, servers, rng, send):
    """Redis is out of memory for a while."""
    server = redis.connect(run.settings)
    send()
    server.config_set("maxmemory", 1)
    run.pause(rng.uniform(2, 4))
    server.config_set("maxmemory", 0)


def kill_archive(run, servers, rng, send):
    send()
    run.services["archive"].kill()
    run.services["archive"].wait()
    run.start_service("archive")


def forget_notifier(run, servers, rng, send):
    """While the notifier is down, Kafka forgets its offsets, as it does after a quiet week."""
    notifier = run.services.pop("notifier")
    notifier.kill()
    notifier.wait()
    with admin(run.settings) as kafka:
        groups = [group["group_id"] for group in kafka.list_groups()]
        kafka.delete_groups([g for g in groups if g.startswith(run.settings.topic("subscriber"))])
    send()
    run.catch_up()
    run.start_service("notifier")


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
OF_COPIES = (lose_redis_writes, restore_redis_after_expiry, restore_kafka, restore_both)
OF_SERVERS = (
    kill_kafka,
    empty_redis,
    refuse_sends,
    refuse_redis_writes,
    expire_samples,
    *OF_COPIES,
)
OF_SERVICES = (kill_archive, forget_notifier)
DRAWN = OF_SERVERS + OF_SERVICES + OF_WORKERS
