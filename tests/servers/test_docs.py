"""Every Python example in the README and the docs runs."""

import re
import subprocess
import sys

import pytest

from spallwatch import Client
from spallwatch.schemas.stages import TOPICS
from spallwatch.stack.commands import child_environment
from tests.harness import ROOT
from tests.harness.servers import Commands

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
