"""Install the package beside other versions of what it needs, and run the pipeline there."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import click

from spallwatch.settings import load_settings
from spallwatch.stack import install
from tests.harness import ROOT
from tests.harness.processes import Kafka, Redis

PYTHONS = ("3.11", "3.12", "3.13", "3.14")
OLDEST_KAFKA, OLDEST_REDIS = "3.6.0", "7.0.0"  # as docs/operations.md names them
LEGS = (*PYTHONS, "lowest", "servers")
ALWAYS = ("tests/recordings/test_stream.py", "tests/unit/test_stored.py")
# What the demo does not reach: the other libraries, and the other requests to the servers.
ALSO = {
    PYTHONS[-1]: ("tests/unit/test_archive.py", "tests/servers/test_dashboard_access.py"),
    "lowest": (
        "tests/unit/test_archive.py",
        "tests/unit/test_readers.py",
        "tests/recordings/test_readers.py",
        "tests/browser/test_signing_in.py",
        "tests/unit/test_sheets.py",
        "tests/servers/test_dashboard_access.py",
        "tests/servers/test_own_kafka.py",
        "tests/servers/test_redis_failover.py",
    ),
    "servers": ("tests/servers/test_operation.py", "tests/servers/test_own_kafka.py"),
}


def run(*command, **options):
    subprocess.run(list(map(str, command)), cwd=ROOT, check=True, **options)


def install_package(leg, wheel, folder):
    """Returns the Python of a new environment that holds the wheel and the tests' tools."""
    version = leg if leg in PYTHONS else PYTHONS[0]
    base = install.conda_package(load_settings().cache, "python", version) / "bin" / "python"
    run("uv", "venv", "--quiet", "--python", base, folder / "venv")
    python = folder / "venv" / "bin" / "python"
    pip = "uv", "pip", "install", "--quiet", "--no-compile-bytecode", "--python", python
    resolution = "lowest-direct" if leg == "lowest" else "highest"
    run(*pip, "--resolution", resolution, "--requirements", "pyproject.toml")
    with (chosen := folder / "chosen.txt").open("w") as file:
        run("uv", "pip", "freeze", "--quiet", "--python", python, stdout=file)
    # The constraints keep the tests' tools from upgrading a dependency.
    run(*pip, "--constraints", chosen, "--group", "dev", wheel)
    return python


def start_oldest_servers(folder, running):
    """Returns the variables that name them."""
    kafka = Kafka(folder / "kafka")
    kafka.pom = folder / "pom.xml"
    pinned = r"(<artifactId>kafka_.*\s*<version>)[^<]+"
    pom, replaced = re.subn(pinned, rf"\g<1>{OLDEST_KAFKA}", install.POM.read_text())
    assert replaced == 1
    kafka.pom.write_text(pom)
    redis = Redis(folder / "redis")
    programs = install.conda_package(redis.cache, "redis-server", OLDEST_REDIS) / "bin"
    install.redis_server = lambda _: programs / "redis-server"
    return {
        "SPALLWATCH_KAFKA": running.enter_context(kafka).address,
        "SPALLWATCH_REDIS": running.enter_context(redis).url,
    }


def check(leg, wheel, tests):
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="spallwatch-")))
        python = install_package(leg, wheel, folder)
        environment = dict(os.environ)
        if leg == "servers":
            environment |= start_oldest_servers(folder, running)
        run(python, "-P", "-m", "spallwatch", "demo", "--headless", env=environment)
        tests = tests or (*ALWAYS, *ALSO.get(leg, ()))
        run(python, "-P", "-m", "pytest", "-q", *tests, env=environment)


@click.command()
@click.argument("legs", nargs=-1, type=click.Choice(LEGS))
@click.option("--test", "tests", multiple=True, help="Run this in place of the usual tests.")
def main(legs, tests):
    """Run the demo, and the recordings in SPALLWATCH_DATA, on these legs or on all of them."""
    results = {}
    with tempfile.TemporaryDirectory(prefix="spallwatch-") as folder:
        run("uv", "build", "--quiet", "--out-dir", folder)
        (wheel,) = Path(folder).glob("*.whl")
        for leg in legs or LEGS:
            click.echo(f"\n== {leg}")
            began = time.monotonic()
            try:
                check(leg, wheel, tests)
                outcome = "passed"
            except Exception as error:  # The other legs still run.
                click.echo(error, err=True)
                outcome = "FAILED"
            results[leg] = outcome, time.monotonic() - began
    click.echo()
    for leg, (outcome, seconds) in results.items():
        click.echo(f"{leg:8} {outcome} in {seconds:.0f} s")
    if not os.environ.get("SPALLWATCH_DATA"):
        click.echo("The recordings were skipped: SPALLWATCH_DATA is not set.")
    sys.exit(any(outcome != "passed" for outcome, _ in results.values()))


if __name__ == "__main__":
    main()
