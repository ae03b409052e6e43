"""The quickest way to run a replay: with no server, and its assets shared among the cores."""

import multiprocessing
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from multiprocessing.sharedctypes import Synchronized
from typing import NamedTuple

from spallwatch import processes
from spallwatch.agents.chain import Chain
from spallwatch.agents.compiling import compile_if_new
from spallwatch.archive.history import History
from spallwatch.errors import BadInput
from spallwatch.models.artefact import Artefact
from spallwatch.replay.plan import Course, Plan
from spallwatch.replay.steps import refusal, steps
from spallwatch.schemas.records import Alert

MOST_PROCESSES = 8  # Each takes up to 300 MB.
LEAST_SHARE = 100  # measurements: fewer do not repay a process's start

_done: "Synchronized[int]"  # In each of the pool's processes: the measurements that all have run.


class _Share(NamedTuple):
    """All that one process needs. An asset's results depend on no other asset."""

    history: History
    courses: dict[str, Course]
    end: int
    active: Sequence[str]
    models: dict[str, bytes]  # by version. Pickled, one from an older release would get another.

    def run(self, advance: Callable[[int], object]) -> list[Alert]:
        models = {version: Artefact.from_bytes(file) for version, file in self.models.items()}
        active, alerts = [models[version] for version in self.active], []
        chains = {asset: Chain(artefacts=active, lean=True) for asset in self.courses}
        for step in steps(self.history, self.courses, self.end, advance):
            if isinstance(step, dict):
                for asset, facts in step.items():
                    chains[asset].register(facts, [models[pin] for pin in facts.pins])
                continue
            try:
                if outcome := chains[step.asset].feed(step):
                    alerts += outcome.alerts
            except BadInput as error:
                raise refusal(step.asset, str(error)) from None
        return alerts


def run_in_memory(plan: Plan, advance: Callable[[int], object]) -> list[Alert]:
    """The alerts of the replay, each asset's in order."""
    compile_if_new(may_fork=True)
    models = {version: plan.model(version).to_bytes() for version in {*plan.active, *plan.pins()}}
    end = plan.request.end
    shares = [_Share(plan.history, part, end, plan.active, models) for part in _divided(plan)]
    if len(shares) == 1:
        return shares[0].run(advance)
    done, shown = multiprocessing.Value("q"), 0
    with processes.pool(len(shares), _count_in, done) as pool:
        running = [pool.submit(_run, share) for share in shares]
        waiting = set(running)
        while waiting:
            ended, waiting = wait(waiting, 0.1, FIRST_EXCEPTION)
            for one in ended:
                one.result()  # A refusal ends the others too.
            count = done.get_obj().value  # Without the lock, which a killed process may hold.
            advance(count - shown)
            shown = count
    return [alert for one in running for alert in one.result()]


def _divided(plan: Plan) -> list[dict[str, Course]]:
    """Parts of about equal work. Neighbours stay together, as they are in the archive's files."""
    total, before = plan.warm_up + plan.in_range, 0
    count = max(min(processes.cores(), MOST_PROCESSES, total // LEAST_SHARE), 1)
    parts: dict[int, dict[str, Course]] = defaultdict(dict)
    for asset, course in sorted(plan.courses.items()):
        size = course.warm_up + course.in_range
        parts[(before + size // 2) * count // total][asset] = course
        before += size
    return list(parts.values())


def _count_in(done: "Synchronized[int]") -> None:
    global _done
    _done = done


def _run(share: _Share) -> list[Alert]:
    return share.run(_advance)


def _advance(count: int) -> None:
    with _done.get_lock():
        _done.value += count
