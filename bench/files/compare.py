"""Times loading files for training beside pandas: compare.py LOADER WORK_DIR.

Each time is CPU time, the best of three taken in turn. Both leave out
starting the program. GNU time measures memory.
"""
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

loader, work = sys.argv[1], Path(sys.argv[2])
AIR, POWER = ["temp", "hum", "pressure"], ["volts", "amps", "watts", "hertz"]


def write(kind, rows, path):
    names = AIR + POWER + ["y"]
    table = pd.DataFrame(np.random.default_rng(rows).normal(50, 10, (rows, len(names))).round(2), columns=names)
    minutes = np.datetime64("2024-01-01T00:00:00") + np.arange(rows) * np.timedelta64(60, "s")
    if kind == "csv":
        table.assign(time=minutes.astype(str)).to_csv(path, index=False)
    elif kind == "long":  # one sensor after another, each a second after the last
        parts = [pd.DataFrame({"sensor": name, "value": table[name], "time": (minutes + np.timedelta64(i, "s")).astype(str)}) for i, name in enumerate(names)]
        pd.concat(parts).to_csv(path, index=False)
    else:
        objects = [json.dumps({"time": t, "air": {n: r[n] for n in AIR}, "power": {n: r[n] for n in POWER}, "y": r["y"]})
                   for t, r in zip(minutes.astype(str), table.to_dict("records"))]
        path.write_text("\n".join(objects) + "\n" if kind == "nested" else "[" + ", ".join(objects) + "]")


def run(command):
    done = subprocess.run(["time", "-f", "%M", *command], capture_output=True, text=True, check=True)
    return [float(word) for word in done.stdout.split()] + [int(done.stderr.split()[-1]) / 1024]


work.mkdir(parents=True, exist_ok=True)
print("| File | Rows | Seconds | pandas | Speed | Peak MiB | pandas |\n|---|---|---|---|---|---|---|")
for kind in ("csv", "long", "nested", "array"):
    for rows in (30_000, 300_000):
        path = work / f"{kind}-{rows}"
        if not path.exists():
            write(kind, rows, path)
        rounds = [(run([loader, path]), run([sys.executable, Path(__file__).with_name("peer.py"), kind, path])) for _ in range(3)]
        ours, peer = (min(side) for side in zip(*rounds))
        assert ours[1] == peer[1] == rows and abs(ours[2] / peer[2] - 1) < 1e-6, (kind, ours, peer)
        print(f"| {kind} | {rows:,} | {ours[0]:.3f} | {peer[0]:.3f} | {peer[0] / ours[0]:.1f}× | {ours[3]:.0f} | {peer[3]:.0f} |", flush=True)
