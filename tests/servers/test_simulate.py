from spallwatch.api.client import Client
from spallwatch.store.setup import prepare


def test_simulate_registers_and_sends_a_fleet_and_never_writes_over_an_asset(settings, commands):
    prepare(settings)
    small = ["simulate", "--assets=2", "--measurements=5", "--samples=128"]
    assert "sim-pump-1: outer fault" in commands.run(*small).stdout
    assert "sim2-pump-1: outer fault" in commands.run(*small, "--speed=1e5").stdout
    refused = commands.run(*small, "--names=sim-", check=False)
    assert refused.returncode and "sim-pump-1 exists already" in refused.stderr

    with Client(settings) as client:
        register = client.catalog.register()
        records = list(client.subscribe("raw", start="beginning", idle_s=2))
    assert len(register) == 4 and register["sim-fan-1"].kind == "simulated"
    assert sorted(record["asset"] for record in records) == sorted([*register] * 5)
