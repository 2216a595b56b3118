"""Compares the polarity models' probabilities with ONNX Runtime's: agree.py HOLDFAST DIR.

DIR holds the exported models and the ARM builds. Each figure is the RMS
difference over all three horizons, as a share of the probabilities' deviation.
"""
import io
import subprocess
import sys

import numpy as np
import onnxruntime
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

holdfast, work = sys.argv[1:]
machines = {
    "native": [holdfast],
    "Cortex-A53": ["qemu-aarch64", "-cpu", "cortex-a53", f"{work}/holdfast-arm64"],
    "Cortex-A76": ["qemu-aarch64", "-cpu", "cortex-a76", f"{work}/holdfast-arm64"],
    "ARM1176": ["qemu-arm", "-cpu", "arm1176", f"{work}/holdfast-arm"],
}
failed = False
for period, flags in {"daily": ["--days", "1000"], "weekly": ["--days", "7000", "--weekly"]}.items():
    feed = subprocess.check_output([holdfast, "epidemic", "simulate", "--regime", "irregular", "--count", "1", *flags])
    counts = pd.read_csv(io.BytesIO(feed))["count"].to_numpy("float32")
    for name, tolerance in {"model.onnx": 1e-4, "model.int8.onnx": 5e-3}.items():
        path = f"{work}/{period}/{name}"
        session = onnxruntime.InferenceSession(path)
        windows = sliding_window_view(counts, session.get_inputs()[0].shape[1])[..., None]
        expected = np.hstack(session.run(None, {"input": windows})[:3])
        for machine, command in machines.items():
            records = subprocess.check_output([*command, "predict", path, "--probabilities"], input=feed)
            got = pd.read_csv(io.BytesIO(records)).filter(regex="probability.*ing$").to_numpy()[-len(windows):]
            difference = np.sqrt(np.mean((got - expected) ** 2)) / expected.std()
            failed |= not difference < tolerance
            print(f"{period:7} {name:16} {machine:11} {difference:.1e}")
sys.exit(int(failed))
