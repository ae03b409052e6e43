import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from spallwatch.errors import Unavailable
from spallwatch.stack import install


def put_on_path(monkeypatch, folder, name, script):
    program = folder / name
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return program


def test_installs_at_the_same_time_fill_the_folder_once(tmp_path):
    fills = []

    def fill(folder):
        fills.append(folder)
        time.sleep(0.2)
        (folder / "program").write_text("whole")

    def use(_):
        return (install.install_once(tmp_path, "tool", fill) / "program").read_text()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(use, range(4))) == ["whole"] * 4
    assert len(fills) == 1


def test_an_interrupted_install_is_done_again_from_nothing(tmp_path):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        install.install_once(tmp_path, "tool", interrupted)
    folder = install.install_once(tmp_path, "tool", lambda folder: (folder / "whole").touch())
    assert [file.name for file in folder.glob("[!.]*")] == ["whole"]


@pytest.mark.parametrize(
    ("banner", "suits"),
    [
        ('openjdk version "17.0.15" 2025-04-15', True),
        ('openjdk version "25" 2025-09-16', True),
        ('openjdk version "11.0.2" 2019-01-15', False),
        ('java version "1.8.0_472"', False),
        ("Unable to locate a Java Runtime.", False),
    ],
)
def test_java_on_the_path_is_used_only_if_kafka_runs_on_it(tmp_path, monkeypatch, banner, suits):
    on_path = put_on_path(monkeypatch, tmp_path, "java", f"echo '{banner}' >&2")
    pinned = install.install_once(tmp_path, f"openjdk-{install.CONDA_PINS['openjdk']}", print)
    assert install.java(tmp_path) == (on_path if suits else pinned / "lib/jvm/bin/java")


def test_a_failed_download_gives_the_cause_and_the_remedy(tmp_path, monkeypatch):
    put_on_path(monkeypatch, tmp_path, "java", "echo 'version \"21\"'")
    put_on_path(monkeypatch, tmp_path, "mvn", "echo '[ERROR] mirror is down'; exit 1")
    with pytest.raises(Unavailable, match=r"(?s)settings\.xml.*mirror is down"):
        install.kafka_jars(tmp_path)
