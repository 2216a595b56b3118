"""Times holdfast predict beside pandas with ONNX Runtime: compare.py HOLDFAST WORK_DIR.

Each time is a whole process, the best of three taken in turn. The peer writes
only predictions, and has no monitor.
"""
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pandas as pd

holdfast, work = sys.argv[1], Path(sys.argv[2])
ROWS, CHANNELS = 1_000_000, 9


def readings(rows, seed):
    values = np.random.default_rng(seed).normal(size=(rows, CHANNELS))
    return pd.DataFrame((values + 5) * np.geomspace(1, 200, CHANNELS)).add_prefix("sensor")


def prepare():
    work.mkdir(parents=True, exist_ok=True)
    training = readings(5000, 1)
    training["y"] = np.sin(training.sensor0) + training.sensor1 * training.sensor2 / 10
    training.to_csv(work / "train.csv", index=False)
    subprocess.run([holdfast, "train", work / "train.csv", "--net", "mlp", "--method", "erm", "--out", work], check=True, capture_output=True)
    subprocess.run([holdfast, "export", work], check=True, capture_output=True)
    bare = onnx.load(work / "model.onnx")
    del bare.metadata_props[:]
    onnx.save(bare, work / "bare.onnx")
    readings(ROWS, 2).to_csv(work / "rows.csv", index=False, float_format="%.5g")


def run(name, command):
    """Returns the wall and CPU seconds of one run, whose output is kept."""
    with open(work / f"{name}.out", "w") as out:
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=out).pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def peak_mib(command):
    """Asks GNU time, as a child's own figure includes the process that forked it."""
    report = subprocess.run(["time", "-f", "%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return int(report.stderr.split()[-1]) / 1024


if not (work / "rows.csv").exists():
    prepare()
rows = work / "rows.csv"
commands = {
    "pandas and ONNX Runtime": [sys.executable, Path(__file__).with_name("peer.py"), work / "model.onnx", rows],
    "predict, no monitor": [holdfast, "predict", work / "bare.onnx", rows],
    "predict, monitored": [holdfast, "predict", work / "model.onnx", rows],
}
rounds = [{name: run(name, command) for name, command in commands.items()} for _ in range(3)]
best = {name: min(one[name] for one in rounds) for name in commands}
peer = next(iter(commands))
expected = pd.read_csv(work / f"{peer}.out").prediction
print("| Program | Seconds | CPU seconds | Peak MiB | Speed |\n|---|---|---|---|---|")
for name, (wall, cpu) in best.items():
    answers = pd.read_csv(work / f"{name}.out", usecols=["prediction"]).prediction
    assert len(answers) == ROWS and np.sqrt(np.mean((answers - expected) ** 2)) < 1e-4 * expected.std(), name
    print(f"| {name} | {wall:.2f} | {cpu:.2f} | {peak_mib(commands[name]):.0f} | {best[peer][0] / wall:.1f}× |")
