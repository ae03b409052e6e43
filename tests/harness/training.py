"""A plant's own recordings, to train on."""

import numpy as np

from spallwatch.simulator.machine import Machine

RATE, SAMPLES = 8000, 800
READING = ["--rate", RATE, "--unit", "g", "--window", SAMPLES / RATE]
LIVES = (90, 100, 110)  # measurements, an hour apart


def record(file, fault, seed, windows=12, strength=3.0):
    machine = Machine(
        rate_hz=RATE, samples=SAMPLES * windows, resonance={"inner": 0.3}.get(fault, 0.15)
    )
    np.save(file, machine.window(np.random.default_rng(seed), fault, strength)[0])


def life(count, seed):
    machine, rng = Machine(rate_hz=RATE, samples=SAMPLES), np.random.default_rng(seed)
    return [machine.window(rng, "outer", max(0, 20 - count + n))[0] for n in range(count)]


def write_plant(folder):
    """Three bearings of each of three conditions, and three runs to failure."""
    rows = ["file,bearing_id,fault"]
    for seed, fault in enumerate(["normal", "inner", "outer"] * 3):
        record(folder / f"{seed}.npy", None if fault == "normal" else fault, seed)
        rows.append(f"{seed}.npy,B{seed},{fault}")
    (folder / "faults.csv").write_text("\n".join(rows))
    rows = ["file,bearing_id,failure,interval_s"]
    for count in LIVES:
        (folder / f"run{count}").mkdir()
        for number, window in enumerate(life(count, count)):
            np.save(folder / f"run{count}" / f"{number}.npy", window)
        rows.append(f"run{count},R{count},end,3600")
    (folder / "runs.csv").write_text("\n".join(rows))
    return folder
