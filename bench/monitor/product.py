"""Drives the holdfast command as a user does, and reads the turbine data."""

import io
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

WEEK = 168


def holdfast(*args, stdin=None):
    done = subprocess.run([os.environ["HOLDFAST"], *map(str, args)], input=stdin, text=True, capture_output=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def train(folder, environments, *flags):
    """Trains on tables or files, exports, and returns the model. A model already there is kept."""
    model = folder / "run" / "model.onnx"
    if not model.exists():
        folder.mkdir(parents=True, exist_ok=True)
        files = []
        for i, environment in enumerate(environments):
            files.append(environment if isinstance(environment, Path) else folder / f"environment{i}.csv")
            if files[-1] is not environment:
                environment.to_csv(files[-1], index=False)
        holdfast("train", *files, "--out", model.parent, *flags)
        holdfast("export", model.parent)
    return model


def predict(model, rows, *flags):
    """The records for a table or a file."""
    if isinstance(rows, Path):
        text = holdfast("predict", model, rows, *flags)
    else:
        text = holdfast("predict", model, "-", *flags, stdin=rows.to_csv(index=False, float_format="%.6g"))
    return pd.read_csv(io.StringIO(text), low_memory=False)


def shifted(records):
    return (records.status == "shift").to_numpy()


def alarms(records):
    """The rows that enter the status shift."""
    return np.flatnonzero(np.diff(shifted(records).astype(int), prepend=0) == 1)


def turbine(year):
    path = Path(os.environ["HOLDFAST_DATA"], "sensors", "gas_turbine", f"gt_{year}.csv")
    return pd.read_csv(path).drop(columns="CO")


def turbine_weeks(rotation):
    """2011-13 with every third week held out: a table for each year to train on, and the held-out rows."""
    years = [turbine(year) for year in (2011, 2012, 2013)]
    held = [year.index // WEEK % 3 == rotation for year in years]
    return [y[~h] for y, h in zip(years, held)], pd.concat([y[h] for y, h in zip(years, held)], ignore_index=True)


def print_table(rows):
    """Prints dictionaries with the same keys as a Markdown table."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print(*("| " + " | ".join(map(str, line)) + " |" for line in lines), "", sep="\n", flush=True)
