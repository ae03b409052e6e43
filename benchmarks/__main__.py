"""`python -m benchmarks [NAME...]`: measure Spallwatch beside its peers, on one core."""

import importlib
import os
import pkgutil
import platform
import sys
from pathlib import Path

import click
from rich import box
from rich.console import Console
from rich.markup import escape
from rich.table import Table

_SUPPORT = {"harness", "recordings"}
NAMES = [
    module.name
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if not module.name.startswith("_") and module.name not in _SUPPORT
]
_THREADS = ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")


@click.command(epilog=f"NAME is one of: {', '.join(NAMES)}.")
@click.argument("names", nargs=-1, type=click.Choice(NAMES), metavar="[NAME]...")
@click.option(
    "--data",
    envvar="SPALLWATCH_DATA",
    show_envvar=True,
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder that holds pronostia/, ims/ and cwru/ as they are published.",
)
@click.option("--quick", is_flag=True, help="Fewer windows and rounds, and no long runs.")
def main(names: tuple[str, ...], data: Path, quick: bool) -> None:
    """Run the named benchmarks, or all. Exits with 1 if a target is missed."""
    os.environ.update({f"{library}_NUM_THREADS": "1" for library in _THREADS})
    console = Console(width=None if sys.stdout.isatty() else 200)
    console.print(
        f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} CPUs"
    )
    missed = False
    for name in names or NAMES:
        module = importlib.import_module(f"benchmarks.{name}")
        console.print(f"\n{name}: {(module.__doc__ or '').splitlines()[0]}", markup=False)
        table = Table("Work", "Spallwatch", "Beside", "Ratio (range)", "Target", box=box.MARKDOWN)
        with console.status("measuring"):
            for row in module.run(data, quick):
                verdict = {None: "", True: ": met", False: ": MISSED"}[row.met]
                cells = row.work, row.ours, row.beside, row.ratio, row.target + verdict
                table.add_row(*map(escape, cells))
                missed |= row.met is not None and not row.met
        console.print(table)
    sys.exit(missed)


if __name__ == "__main__":
    main()
