"""Leaves each class out of training in turn, and counts the windows that the monitor flags.

usage: unseen.py HOLDFAST WINDOW TRAIN.csv TEST.csv [CLASS...]
The tables have the columns env, recording and y, and then the channels.
"""
import io, subprocess, sys, tempfile

import pandas as pd

program, window, *rest = sys.argv[1:]
train, test = (pd.read_csv(path, dtype=str) for path in rest[:2])


def holdfast(*args):
    return subprocess.run([program, *args], capture_output=True, text=True, check=True).stdout


print("| Left out | Its windows flagged | Known windows flagged |\n|---|---|---|")
for name in rest[2:] or sorted(train.y.unique()):
    with tempfile.TemporaryDirectory() as folder:
        train[train.y != name].to_csv(f"{folder}/train.csv", index=False)
        holdfast("train", f"{folder}/train.csv", "--target", "y", "--task", "classify", "--env", "env", "--group", "recording",
                 "--window", window, "--stride", window, "--out", f"{folder}/run")
        holdfast("export", f"{folder}/run")
        records = pd.read_csv(io.StringIO(holdfast("predict", f"{folder}/run/model.int8.onnx", rest[1], "--group", "recording")))
    flagged, unseen = (records.status != "ok").to_numpy(), (test.y[records.row] == name).to_numpy()
    print(f"| {name} | {flagged[unseen].mean():.0%} | {flagged[~unseen].mean():.1%} |", flush=True)
