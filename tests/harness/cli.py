"""Commands that run in the test's own process."""

import json

from click.testing import CliRunner

from spallwatch.cli.main import main
from spallwatch.settings import Settings
from spallwatch.stack.commands import child_environment


def run(*arguments, status=0, environment=None):
    """A `status` of None allows any."""
    result = CliRunner().invoke(
        main, list(map(str, arguments)), env=environment, catch_exceptions=False
    )
    assert status in (None, result.exit_code), result.output
    return result


def call(settings, *arguments, status=0):
    """Runs a command with these settings and no others."""
    unset = {f"SPALLWATCH_{name.upper()}": None for name in Settings.__struct_fields__}
    return run(*arguments, status=status, environment=unset | child_environment(settings))


def problems(settings):
    status = json.loads(call(settings, "status", "--json", status=None).stdout)
    return " ".join(problem["what"] for problem in status["problems"])
