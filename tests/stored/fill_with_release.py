"""Runs on an earlier release, whose servers are up: it fills their home as a plant would.

It leaves records waiting on `raw` and `states`, a backup, and in `later.json` what comes next.
"""

import json
import subprocess
import sys
import time

import msgspec

from spallwatch import Client
from spallwatch.models.artefact import Artefact
from spallwatch.schemas import codec
from spallwatch.simulator.fleet import KIND, Fleet
from spallwatch.store.lag import SOURCES, lags

if hasattr(Fleet, "records"):
    from spallwatch.models.rul.life import fit_lives
    from spallwatch.store.fleet import FleetView

    measurements = Fleet.records
else:  # 0.1.0
    from spallwatch.models.life import fit_lives
    from spallwatch.store.fleet import Fleet as FleetView

    measurements = Fleet.measurements

ASSETS, JUDGED, HALF_JUDGED, SENT, LENGTH = 3, 90, 95, 100, 120
COMMAND = [sys.executable, "-P", "-m", "spallwatch"]

fleet = Fleet(size=ASSETS, length=LENGTH, failing=0.3)
records = list(measurements(fleet))
client = Client()
home = client.settings.home


def send(start, stop):
    for record in records[start * ASSETS : stop * ASSETS]:
        client.send_record(record)
    client.flush()


def work(agents):
    with subprocess.Popen([*COMMAND, "worker", "--agents", ",".join(agents)]) as worker:
        for agent in agents:
            while lags(client.settings)[agent].records:
                assert worker.poll() is None
                time.sleep(0.2)
        worker.terminate()


client.register(fleet.facts)
model = Artefact(role="life", model=fit_lives([(9e4, True), (7e4, True)]), kind=KIND)
with client.catalog.change() as draft:
    draft.activate(model)
list(client.subscribe(name="orders", idle_s=0.1))
send(0, JUDGED)
(failing,) = (asset.name for asset in fleet.assets if asset.fault)
client.command(failing, "acknowledge", case="bearing", user="operator")
work(list(SOURCES))
handled = [alert["id"] for alert in client.subscribe(name="orders", idle_s=1)]
subprocess.run([*COMMAND, "archive", "--once"], check=True)
subprocess.run([*COMMAND, "backup", home / "first.backup"], check=True)
rows = FleetView(client.settings).rows()
send(JUDGED, HALF_JUDGED)
work(list(SOURCES)[:3])
send(HALF_JUDGED, SENT)

later = {
    "rows": msgspec.to_builtins(rows),
    "model": model.version,
    "register": client.catalog.configuration().register,
    "handled": handled,
    "judged": JUDGED * ASSETS,
    "waiting": (SENT - JUDGED) * ASSETS,
    "records": [codec.encode(record).hex() for record in records[JUDGED * ASSETS :]],
}
(home / "later.json").write_text(json.dumps(later))
