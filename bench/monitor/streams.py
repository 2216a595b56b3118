"""Seeded nine-channel streams, and the shifts that the benchmark applies to them."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

CHANNELS = 9
COUPLING = 0.5  # the correlation between neighbouring channels
MIXING = np.linalg.cholesky(COUPLING ** np.abs(np.subtract.outer(range(CHANNELS), range(CHANNELS))))
SHIFTS = ("mean", "variance", "correlation", "drift")


def stream(random, rows, memory, heavy=False, cycle=0, shift=None, start=0):
    """Readings with the given lag-1 correlation. A shift begins at row start."""
    settle = 500
    shape = (settle + rows, CHANNELS)
    noise = random.standard_t(3, shape) / np.sqrt(3) if heavy else random.standard_normal(shape)
    independent = lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[settle:]
    x = independent @ MIXING.T + cycle * np.sin(np.add.outer(np.arange(rows) * 2 * np.pi / 24, range(CHANNELS)))
    some = random.choice(CHANNELS, 3, replace=False)
    if shift == "mean":
        x[start:, some] += 1
    elif shift == "variance":
        x[start:, some] *= 1.5
    elif shift == "correlation":
        x[start:] = independent[start:]
    elif shift == "drift":
        x[start:, some] += np.arange(rows - start)[:, None] / 200
    return pd.DataFrame(x, columns=[f"x{i}" for i in range(CHANNELS)])


def labelled(random, table):
    return table.assign(y=table.sum(axis=1) + random.standard_normal(len(table)))
