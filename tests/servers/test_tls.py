"""TLS and SASL to Kafka, and TLS with a password to Redis, from the one set of settings."""

import numpy as np
import pytest
import trustme
from cryptography.hazmat.primitives import serialization as pem

from spallwatch.api.client import Client
from spallwatch.stack.ports import LOOPBACK
from spallwatch.store.fleet import FleetView
from tests.harness.processes import Certificate, Kafka, Redis
from tests.harness.servers import wait_for

PASSWORD = "kafka-secret-4711"
LOGINS = [
    ("SSL", None),
    ("SASL_SSL", "PLAIN"),
    ("SASL_SSL", "SCRAM-SHA-512"),
    ("SASL_PLAINTEXT", "SCRAM-SHA-256"),
]


@pytest.fixture(scope="module")
def secured(tmp_path_factory, new_settings):
    """Makes settings for one of the listeners."""
    folder = tmp_path_factory.mktemp("tls")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued = authority.issue_cert(LOOPBACK)
    certificate = Certificate(folder / "chain.pem", folder / "key.pem")
    issued.cert_chain_pems[0].write_to_path(certificate.chain)
    key = pem.load_pem_private_key(issued.private_key_pem.bytes(), None)
    certificate.key.write_bytes(
        key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    )
    with (
        Kafka(folder / "kafka", certificate=certificate, users={"plant": PASSWORD}) as kafka,
        Redis(folder / "redis", certificate=certificate) as redis,
    ):

        def make(protocol="SASL_SSL", mechanism="SCRAM-SHA-512"):
            return new_settings(
                partitions=1,
                kafka=kafka.secure_addresses[protocol],
                kafka_tls="SSL" in protocol,
                kafka_ca=folder / "ca.pem" if "SSL" in protocol else None,
                kafka_mechanism=mechanism,
                kafka_user=mechanism and "plant",
                kafka_password=mechanism and PASSWORD,
                redis=f"rediss://{LOOPBACK}:{redis.port}",
                redis_ca=folder / "ca.pem",
                redis_password=redis.password,
            )

        yield make


@pytest.mark.parametrize(("protocol", "mechanism"), LOGINS)
def test_the_client_and_the_worker_connect(secured, commands, protocol, mechanism):
    settings = secured(protocol, mechanism)
    with Client(settings) as client:
        client.send("pump", np.random.default_rng(0).normal(size=2048), rate_hz=12e3, unit="g")
    worker = commands.start("worker", settings=settings)
    wait_for(lambda: FleetView(settings).row("pump") or worker.poll() is not None, 200, "a result")
    assert next(client.subscribe("rul", start="beginning", idle_s=5))["head"]["asset"] == "pump"
    assert worker.stop() == 0
    assert PASSWORD not in worker.output and settings.redis_password not in worker.output


def test_a_wrong_secret_or_authority_is_refused_and_no_secret_is_shown(secured, commands, tmp_path):
    good = secured()
    trustme.CA().cert_pem.write_to_path(stranger := tmp_path / "stranger.pem")
    in_url = good.redis.replace("//", "//:wrong-secret@")
    mistakes = [
        ({"kafka_password": "wrong-secret"}, "authentication"),
        ({"kafka_password": "wrong-secret", "kafka_mechanism": "PLAIN"}, "authentication"),
        ({"kafka_ca": stranger}, "certificate"),
        ({"redis_ca": stranger}, "certificate"),
        ({"redis_password": "wrong-secret"}, "password"),
        ({"redis": in_url}, "password"),
        ({"redis": good.redis.replace("//", "//:wrong/secret@")}, "not a url"),
    ]
    runs = [(commands.start("status", settings=good.replace(**c)), why) for c, why in mistakes]
    runs.append(
        (commands.start("worker", settings=good.replace(**mistakes[0][0])), "authentication")
    )
    for child, why in runs:
        assert child.wait(120) == 1
        assert why in child.output.lower() and "Traceback" not in child.output
        for secret in ("wrong-secret", "wrong/", "/secret", PASSWORD, good.redis_password):
            assert secret not in child.output
