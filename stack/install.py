"""Finds the programs that the stack runs, or installs pinned versions into the user's cache."""

import asyncio
import functools
import hashlib
import os
import re
import shlex
import shutil
import ssl
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from rich.console import Console

from spallwatch.errors import Unavailable

POM = Path(__file__).parent / "data" / "pom.xml"
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
CONDA_PINS = {"openjdk": "25.0.2", "maven": "3.9.16", "redis-server": "8.8.0"}
OLDEST_JAVA = 17  # what a Kafka 4 broker needs
OLDEST_REDIS = 7  # the first with a crash-safe rewrite of the append-only file

_DISK_TROUBLE = re.compile(
    "create local repository|Permission denied|AccessDenied|Read-only file system|No space left"
)

console = Console(stderr=True)


def install_once(cache: Path, name: str, fill: Callable[[Path], None]) -> Path:
    """The cache's folder `name`, filled first unless an earlier install ran to its end.

    It is filled in place, because conda packages have their own path written into them.
    """
    folder = cache / "programs" / name
    complete = folder / ".complete"
    if not complete.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / f"{name}.lock"):
            if not complete.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                complete.touch()
    return folder


@functools.cache
def java(cache: Path) -> Path:
    found = _on_path("java", "-version", r'version "(\d+)', OLDEST_JAVA)
    return found or conda_package(cache, "openjdk") / "lib" / "jvm" / "bin" / "java"


@functools.cache
def redis_server(cache: Path) -> Path:
    found = _on_path("redis-server", "--version", r"v=(\d+)", OLDEST_REDIS)
    return found or conda_package(cache, "redis-server") / "bin" / "redis-server"


def kafka_jars(cache: Path, pom: Path = POM) -> Path:
    """The folder that holds Apache Kafka's jars."""
    name = f"kafka-{hashlib.sha256(pom.read_bytes()).hexdigest()[:8]}"
    return install_once(cache, name, functools.partial(_copy_jars, cache, pom))


def _on_path(name: str, version_flag: str, major: str, oldest: int) -> Path | None:
    """The program on PATH, if its major version is recent enough."""
    path = shutil.which(name)
    if path is None:
        return None
    answer = subprocess.run([path, version_flag], capture_output=True, text=True, errors="replace")
    version = re.search(major, answer.stdout + answer.stderr)
    return Path(path).absolute() if version and int(version[1]) >= oldest else None


def _copy_jars(cache: Path, pom: Path, folder: Path) -> None:
    # Maven is given the Java that was found, so its own copy comes without one.
    maven = shutil.which("mvn") or conda_package(cache, "maven", alone=True) / "bin" / "mvn"
    path = os.pathsep.join([str(java(cache).parent), *os.get_exec_path()])
    environment = os.environ | {"PATH": path}
    environment.pop("JAVA_HOME", None)
    # Java takes the home from the password file, not from HOME. MAVEN_OPTS cannot hold a space.
    home = shlex.quote(f"-Duser.home={Path.home()}")
    environment["JAVA_TOOL_OPTIONS"] = f"{home} {environment.get('JAVA_TOOL_OPTIONS', '')}"
    if java(cache).is_relative_to(cache) and _write_trust_store(folder / "trusted.p12"):
        options = environment.get("MAVEN_OPTS", "")
        environment["MAVEN_OPTS"] = f"-Djavax.net.ssl.trustStore=trusted.p12 {options}"
    shutil.copyfile(pom, folder / POM.name)
    console.print("Installing Apache Kafka with Maven")
    output = []
    with (
        console.status("Resolving") as status,
        subprocess.Popen(
            [maven, "--batch-mode", "--strict-checksums", "-U", COPY_JARS, "-DoutputDirectory=."],
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process,
    ):
        try:
            for line in process.stdout or ():
                output.append(line)
                if jar := re.search(r"Downloading .*/([\w.-]+\.jar)", line):
                    status.update(f"Downloading {jar[1]}")
        except KeyboardInterrupt:  # or it would go on writing after the lock is released
            process.kill()
            raise
    if process.returncode:
        cause = "".join([line for line in output if "ERROR" in line][:2] or output[-5:])
        remedy = _remedy(cause, "Check the network and the mirrors in ~/.m2/settings.xml")
        raise Unavailable(
            f"Maven could not fetch Apache Kafka. {remedy}, or set SPALLWATCH_KAFKA to a broker "
            f"that you run.\n{cause}"
        )


def _remedy(cause: str, for_the_network: str) -> str:
    if _DISK_TROUBLE.search(cause):
        return "It cannot write to the folder named below. Set HOME to a writable folder with room"
    return for_the_network


def _write_trust_store(path: Path) -> bool:
    """Writes the authorities that this machine trusts, if it names any, in Java's format.

    A Java from conda-forge knows only the public ones, and would refuse a company's mirror.
    """
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12

    authorities = ssl.create_default_context().get_ca_certs(binary_form=True)
    with warnings.catch_warnings(action="ignore"):  # about the serial numbers of old roots
        entries = [
            pkcs12.PKCS12Certificate(x509.load_der_x509_certificate(der), b"%d" % number)
            for number, der in enumerate(authorities)
        ]
    if entries:
        path.write_bytes(pkcs12.serialize_java_truststore(entries, NoEncryption()))
    return bool(entries)


def conda_package(cache: Path, name: str, version: str = "", *, alone: bool = False) -> Path:
    """The prefix of a conda-forge package, with its dependencies unless `alone`."""
    version = version or CONDA_PINS[name]

    def fill(prefix: Path) -> None:
        console.print(f"Installing {name} {version} from conda-forge")
        try:
            asyncio.run(_install_conda(name, version, prefix, alone))
        except Exception as error:  # rattler's errors share no base class
            remedy = _remedy(str(error), "Check the network")
            raise Unavailable(
                f"Could not install {name} {version} from conda-forge. {remedy}, "
                f"or install it yourself and put it on PATH.\n{error}"
            ) from error

    return install_once(cache, f"{name}-{version}", fill)


async def _install_conda(name: str, version: str, prefix: Path, alone: bool) -> None:
    import rattler

    # Mirrors, proxies and certificates come from the files that all rattler tools share.
    config = rattler.Config.load_from_default_locations("spallwatch")
    progress = sys.stderr.isatty()
    records = await rattler.solve(
        ["conda-forge"],
        [f"{name} {version}.*"],
        gateway=rattler.Gateway.from_config(config, show_progress=progress),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    if alone:
        records = [record for record in records if record.name.normalized == name]
    await rattler.install(records, prefix, show_progress=progress, config=config)
