import logging
import shutil
import sys
import tempfile
from pathlib import Path

import click

from spallwatch.stack.signals import interrupt_once
from tests.harness.own_servers import Servers

from . import injuries
from .suite import COUNTED, choose_faults, disturbed, undisturbed
from .workload import Workload

_FAULTS = {fault.__name__: fault for fault in (*injuries.DRAWN, injuries.long_outage)}


@click.command(context_settings={"show_default": True})
@click.option("--runs", default=20, help="On one broker.")
@click.option("--seed", default=1, help="Of the first run; each further run takes the next.")
@click.option("--faults", "count", default=5, help="In each run.")
@click.option("--only", multiple=True, type=click.Choice(_FAULTS), help="These faults, in order.")
@click.option("--assets", default=40)
@click.option("--measurements", "length", default=260, help="Of each asset, in each run.")
@click.option("--cluster/--no-cluster", default=True, help="End with a run on three brokers.")
@click.option(
    "--no-acknowledgement",
    "reckless",
    is_flag=True,
    help="Remove the runner's wait for the broker's acknowledgement. The suite must then fail.",
)
def main(runs, seed, count, only, assets, length, cluster, reckless):
    """Disturb the pipeline on servers of its own, and check that nothing is lost or changed."""
    interrupt_once()  # so that SIGTERM ends the servers and workers too
    logging.disable(logging.ERROR)  # The Kafka client would report each outage at length.
    folder = Path(tempfile.mkdtemp(prefix="spallwatch-faults-"))
    click.echo(f"Logs and data are in {folder}, and stay there if a run fails.")
    workload, reports = Workload(assets, length, seed=0), []

    def run(servers, seed, faults):
        reports.append(disturbed(servers, workload, expected, seed, faults, reckless))
        click.echo(reports[-1])

    with Servers(folder / "one") as servers:
        expected = undisturbed(servers, workload)
        sizes = (
            f"{len(part):,} {name}" for name, part in expected.parts.items() if " " not in name
        )
        click.echo(f"Undisturbed: {', '.join(sizes)}; commands {dict(workload.commands)}")
        for each in range(seed, seed + runs):
            faults = choose_faults(each, count) + [injuries.long_outage] * (each % 20 == 0)
            run(servers, each, [_FAULTS[name] for name in only] or faults)
    if cluster:
        with Servers(folder / "three", brokers=3) as servers:
            leader = injuries.kill_leader
            run(servers, seed + runs, [leader, injuries.kill_worker, leader])

    failed = sum(bool(report.problems) for report in reports)
    click.echo(
        f"{failed} of {len(reports)} runs failed: {sum(len(r.faults) for r in reports)} faults, "
        f"{len(reports) * workload.measurements:,} measurements. Resumed at most "
        f"{max((r.slowest_resume_s for r in reports), default=0):.1f} s after a server's fault."
    )
    click.echo(", ".join(f"{sum(r.counts[n] for r in reports):,} {n}" for n in COUNTED))
    if not failed:
        shutil.rmtree(folder)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
