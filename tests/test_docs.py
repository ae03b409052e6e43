"""Every Python example in the README and the docs runs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from servers import Commands

from spallwatch import Client
from spallwatch.schemas.stages import TOPICS
from spallwatch.stack.commands import child_environment

ROOT = Path(__file__).parent.parent
EXAMPLES = {
    page.name: "\n".join(blocks)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
}


@pytest.fixture(scope="module")
def pipeline(new_settings):
    """The settings of a running pipeline that has an alert and an archive."""
    settings = new_settings()
    with Commands(settings) as commands:
        commands.start("worker")
        commands.run("simulate", "--assets", "1", "--failing", "1")
        next(Client(settings).subscribe(start="beginning", idle_s=90))
        commands.run("archive", "--once")
        yield settings


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_of_a_page_run_one_after_another(page, pipeline, tmp_path):
    script = re.sub(r"(localhost|127\.0\.0\.1):9092", pipeline.kafka, EXAMPLES[page])
    for topic in TOPICS:
        script = script.replace(f'"spallwatch.{topic}"', f'"{pipeline.topic(topic)}"')
    environment = child_environment(pipeline)
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)


def test_the_numerics_load_no_client_of_any_server():
    script = """
import sys, numpy, spallwatch
from spallwatch.models import vmd
signal = numpy.sin(numpy.arange(4000))
vmd(signal), spallwatch.analyze(signal, rate_hz=2000, unit="g", rpm=1800, bearing="6205")
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "spallwatch.agents.chain" in loaded
    assert not {"faust", "kafka", "aiokafka", "redis"} & set(loaded)
