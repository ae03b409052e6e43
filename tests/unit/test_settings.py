import os

import pytest

from spallwatch import BadInput
from spallwatch.settings import Settings, load_settings


@pytest.fixture(autouse=True)
def config(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("SPALLWATCH_")]:
        monkeypatch.delenv(name)
    (config := tmp_path / "spallwatch.toml").write_text(f"home = '{tmp_path}'\n")
    monkeypatch.setenv("SPALLWATCH_CONFIG", str(config))
    return config


def test_a_flag_beats_a_variable_which_beats_the_file(monkeypatch, config):
    config.write_text("prefix = 'file'\npartitions = 2\ntick_s = 3\n")
    monkeypatch.setenv("SPALLWATCH_PREFIX", "variable")
    monkeypatch.setenv("SPALLWATCH_PARTITIONS", "12")
    settings = load_settings(prefix="flag")
    assert (settings.prefix, settings.partitions, settings.tick_s) == ("flag", 12, 3)


def test_settings_pass_whole_through_the_environment(monkeypatch, tmp_path):
    given = Settings(
        kafka="k:1", redis="r:2", kafka_tls=True, notify=("a://b", "c://d"), home=tmp_path
    )
    for name, value in given.environment().items():
        monkeypatch.setenv(name, value)
    assert load_settings() == given


@pytest.mark.parametrize("line", ["partitons = 3", "partitions = 0", "prefix = 'a.b'"])
def test_a_wrong_setting_is_named(config, line):
    config.write_text(line)
    with pytest.raises(BadInput, match=line.split()[0]):
        load_settings()
